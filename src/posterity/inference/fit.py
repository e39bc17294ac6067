"""What every fit offers, whichever method made it."""

from __future__ import annotations

import html
import math
from functools import cached_property
from typing import Any

from ..distributions import Distribution
from ..errors import brief, holding_warnings
from ..estimate import Estimate
from ..graph import Variable
from ..graph.analysis import Analysis
from ..graph.tails import UNKNOWN
from ..model.model import Model
from ..model.problem import Problem
from ..summaries import Summary, summary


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

    def __init__(
        self, model: Model, problem: Problem, joint: Variable, log_evidence: Estimate | None
    ) -> None:
        """`joint` holds the unconstrained coordinates, and has the shape (d,).

        A subclass that gives no `log_evidence` finds it on first use.
        """
        self.model, self.problem, self.joint = model, problem.freeze(), joint
        if log_evidence is not None:
            self.log_evidence = log_evidence

    @cached_property
    def unconstrained(self) -> tuple[Variable, ...]:
        """Each unconstrained coordinate."""
        return tuple(self.joint)

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        variables = self.problem.parameters.variables(self.joint)
        for name, prior in self.problem.priors.items():
            variables[name].title = name
            if prior is None or self.joint.is_approximate:
                continue
            # Data make no tail heavier, except towards a scale of 0. Beside an improper prior they
            # may change the index of a power law.
            tails = Analysis(prior).tails(prior).bounds()
            if self.problem.normalized or tails.tail_index == math.inf:
                variables[name].tail_bound = tails._replace(inverse=UNKNOWN)
        return variables

    @cached_property
    def _groups(self) -> Variable:
        return self.model.groups_from(self)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return self.problem.names

    def __getitem__(self, name: str) -> Variable:
        if name not in self._parameters:
            raise KeyError(f"{name!r} is not among the parameters, {list(self.names)}")
        return self._parameters[name]

    def predictive(self) -> Distribution:
        """The distribution of new data: the likelihood, with this fit's parameters.

        For a dict of data it is a dict of distributions.
        """
        self._require_support()
        return self.model.predictive_from(self)

    def groups(self) -> Variable:
        """Each group's own rate or effect, for the models of `posterity.models`."""
        self._require_support()
        return self._groups

    def population(self) -> Variable:
        """The rate or effect of a new group, another at each call; see `groups`."""
        self._require_support()
        return self.model.population_from(self)

    def summary(self, **options: Any) -> Summary:
        """A table of the parameters; the keywords are those of `posterity.summary`."""
        return summary(self, **options)

    def _require_support(self) -> None:
        """Raises if the parameters can leave their bounds."""

    def _notes(self) -> list[str]:
        return []

    def _report(self) -> tuple[Summary, list[str]]:
        """The table, and the lines below it. Printing warns of nothing, but explains each NaN."""
        with holding_warnings() as causes:
            table = self.summary(rng=0)
        return table, ["; ".join([f"log evidence {self.log_evidence}", *self._notes()]), *causes]

    def __repr__(self) -> str:
        table, lines = self._report()
        return "\n".join([repr(table), *lines])

    def _repr_html_(self) -> str:
        table, lines = self._report()
        return table._repr_html_() + "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def require_fit(label: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(f"{label} must be a fit, such as po.fit(model), not {brief(fit)}")
