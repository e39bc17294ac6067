"""The Model class."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import ANY, common_shape, numbers
from .._kernels.target import Target, Term
from .._typing import Numbers, Numeric
from ..distributions import Distribution
from ..variables import Variable
from .coordinates import Coordinate, checked_bounds
from .functions import function_term

if TYPE_CHECKING:
    from .fit import Fit


class Model:
    """Priors, a likelihood and data."""

    _coordinates: tuple[Coordinate, ...]
    _normalized: bool  # whether the evidence is a probability of the data

    @staticmethod
    def from_log_density(
        f: Any,
        bounds: Mapping[str, tuple[Numeric, Numeric]],
        vectorized: bool = False,
        normalized: bool = False,
    ) -> Model:
        """The model whose log posterior is `f`, up to a constant.

        Parameters
        ----------
        f : callable or scipy.LowLevelCallable
            Takes the parameters in the order of `bounds`, on their own scales, and is only called
            strictly within the bounds. It may return ``-inf``. A LowLevelCallable has the
            signature ``double (int, double *, void *)``, and runs without Python.
        bounds : dict
            Each parameter's name and its ``(low, high)``, which may be infinite.
        vectorized : bool
            Whether `f` takes an array of values for each parameter, and returns one for each point.
        normalized : bool
            Whether `f` is a normalized log prior plus the full log likelihood, as Bayes factors need.

        Examples
        --------
        >>> model = Model.from_log_density(lambda p: 13 * np.log(p * (1 - p)), {"p": (0, 1)})
        >>> model.names
        ('p',)
        """
        return FunctionModel(f, bounds, vectorized, normalized)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters, in the order that arrays such as a Laplace fit's `mode` have."""
        return tuple(coordinate.name for coordinate in self._coordinates)

    def log_density(self, /, **parameters: Numeric) -> Numbers:
        """The log prior plus the log likelihood, with their constants and without any Jacobian.

        Arrays of points broadcast. Outside the parameters' bounds it is ``-inf``.
        """
        if set(parameters) != set(self.names):
            raise TypeError(f"log_density needs {list(self.names)}, but got {list(parameters)}")
        given = {name: numbers(name, parameters[name], ANY) for name in self.names}
        shape = common_shape(given)
        result = np.full(shape, -np.inf)
        return result

    def _target(self) -> Target:
        """The log posterior in the unconstrained space, with the Jacobian."""
        return self._compiled

    @cached_property
    def _compiled(self) -> Target:
        return Target(self._coordinates, self._terms())

    def _terms(self) -> tuple[Term, ...]:
        raise NotImplementedError

    def _guess(self) -> list[tuple[float, float]]:
        """Where each unconstrained coordinate may lie, and how far from there."""
        return [(0.0, 1.0)] * len(self._coordinates)

    def _predictive(self, fit: Fit) -> Distribution:
        raise TypeError("a model from a log density has no likelihood to predict with")

    def _groups(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have groups")

    def _population(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have a population of groups")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.names)}>"


class FunctionModel(Model):
    def __init__(self, f: Any, bounds: Mapping[str, Any], vectorized: bool, normalized: bool):
        coordinates = []
        for name, pair in by_name("bounds", bounds).items():
            if np.shape(pair) != (2,):
                raise ValueError(f"bounds[{name!r}] must be a pair (low, high), not {pair!r}")
            coordinates.append(Coordinate(name, *checked_bounds(f"bounds[{name!r}]", *pair)))
        self._coordinates = tuple(coordinates)
        self._function, self._vectorized, self._normalized = f, vectorized, normalized
        self._target()

    def _terms(self) -> tuple[Term, ...]:
        return (function_term(self._function, self.names, self._vectorized),)


def by_name(label: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"{label} must be a dict with an entry for each parameter's name")
    return dict(given)
