"""What every fit offers, whichever method made it."""

from __future__ import annotations

from typing import Any

from ..distributions import Distribution
from ..estimate import Estimate
from ..variables import Variable
from .model import Model


class Fit:
    """A model's posterior. ``fit[name]`` is a parameter, as a Variable on its own scale.

    Attributes
    ----------
    model : Model
    method : str
    log_evidence : Estimate
        The log of the integral of prior times likelihood.
    """

    method: str

    def __init__(self, model: Model, joint: Variable, log_evidence: Estimate) -> None:
        """`joint` holds the unconstrained coordinates, and has the shape (d,)."""
        self.model, self.log_evidence, self._joint = model, log_evidence, joint
        self._free = tuple(joint)
        self._parameters = {
            coordinate.name: coordinate.constrain(free)
            for coordinate, free in zip(model._coordinates, self._free, strict=True)
        }

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return self.model.names

    def __getitem__(self, name: str) -> Variable:
        if name not in self._parameters:
            raise KeyError(f"{name!r} is not among the parameters, {list(self.names)}")
        parameter: Variable = self._parameters[name]
        return parameter

    def predictive(self) -> Distribution:
        """The distribution of new data: the likelihood, with this fit's parameters."""
        return self.model._predictive(self)

    def groups(self) -> Variable:
        """Each group's own rate or effect, for the models of `posterity.models`."""
        return self.model._groups(self)

    def population(self) -> Variable:
        """The rate or effect of a new group, for the models of `posterity.models`."""
        return self.model._population(self)

    def summary(self, **options: Any) -> Any:
        """A table of the parameters; the keywords are those of `posterity.summary`."""
        from ..summaries import summary

        return summary(self._parameters, **options)
