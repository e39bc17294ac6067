"""What priors bring to a model: its parameters, places to start from, and terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels.tape.tape import Tape
from .._snapshot import Snapshot
from ..distributions import Distribution
from ..distributions.derived import as_distribution
from ..distributions.observations import Summand
from ..distributions.scipy_family import from_scipy, is_scipy
from ..distributions.summands import log_prior
from ..graph import Law, Variable
from ..graph.expressions import Constant
from ..graph.identity import substitute
from ..graph.passes import ancestry
from .coordinates import Coordinate
from .discrete import Combinations, UnknownValue
from .functions import UserFunction
from .lowering import HoldsTapes, compile_sum
from .parameters import Parameter, Parameters
from .placement import TRANSFORMS, parameter_of, scalar_parameter
from .transforms import Correlation

MOST_COORDINATES = 2000


class Formula(NamedTuple):
    """What a model reads of a `Density`, which it never integrates."""

    log_density: Callable[[Any], Any]
    support: tuple[float, float]
    normalized: bool

    def __reduce__(self) -> tuple[object, ...]:
        return _received, (Snapshot(self.log_density), self.support, self.normalized)

    def __repr__(self) -> str:
        name = getattr(self.log_density, "__name__", "function")
        return f"Density({name}, low={self.support[0]:g}, high={self.support[1]:g})"


def _received(copy: Snapshot[Any], support: tuple[float, float], normalized: bool) -> Formula:
    return Formula(copy.value, support, normalized)


Prior: TypeAlias = Distribution | Formula


class Priors(HoldsTapes):
    """Priors by name, with the parameters that they define.

    `narrowed` gives some scalar parameters tighter bounds than their priors have.
    """

    def __init__(
        self, given: Mapping[str, Any], narrowed: Mapping[str, tuple[float, float]] = {}
    ) -> None:
        self.given = given
        priors = {name: _checked(name, given) for name in given}
        if (count := sum(map(_count_coordinates, priors.values()))) > MOST_COORDINATES:
            raise ValueError(
                f"a model has at most {MOST_COORDINATES:,} parameters, counting each entry, but "
                f"this has {count:,}; the models of po.models integrate any number of groups out"
            )
        self.normalized = all(prior.normalized for prior in priors.values())
        # The priors in terms of the parameters; None for a Density.
        self.distributions: dict[str, Distribution | None] = dict.fromkeys(given)
        # The Variables that are known to stay within bounds, and so need no guard there.
        self.bounds: dict[Variable, tuple[float, float]] = {}
        read: list[Parameter] = []
        for name in _parents_first(given, priors):
            read.append(self._parameter(name, priors[name], narrowed.get(name), read))
        self.parameters = Parameters(read, tuple(given))
        discrete = [x.free for x in self.parameters if isinstance(x.free, UnknownValue)]
        self.combinations = Combinations(discrete) if discrete else None
        self.landmarks: list[tuple[int, float]] = []  # (row, u) where there may be a narrow mode
        self.log_densities: dict[str, Variable] = {}  # of all but the `functions`
        self.functions: list[UserFunction] = []
        for each in read:
            own = self.distributions[each.name]
            self._add_term(priors[each.name] if own is None else own, each)

    def _parameter(
        self, name: str, prior: Prior, ends: tuple[float, float] | None, earlier: list[Parameter]
    ) -> Parameter:
        if isinstance(prior, Formula):
            parameter = scalar_parameter(Coordinate(name, *(ends or prior.support)))
        else:
            values = {self.given[x.name]: x.value for x in earlier} if prior.parents else {}
            values.pop(prior, None)  # one object may be listed twice
            self.distributions[name] = own = substitute(prior, values) if prior.parents else prior
            if not prior.is_continuous:
                free = UnknownValue(name, prior)
                self.bounds[free] = free.values[0], free.values[-1]
                return Parameter(free, [Coordinate(name)])
            if ends:
                parameter = scalar_parameter(Coordinate(name, *ends))
            else:
                parameter = parameter_of(name, own, earlier)
        if isinstance(parameter.ends, tuple):
            self.bounds[parameter.natural] = parameter.ends
        return parameter

    @cached_property
    def tapes(self) -> tuple[Tape, ...]:
        """The log Jacobian of any transforms, and then the log prior."""
        jacobians = [Summand(each) for each in self.parameters.log_jacobians]
        tabulated = self.combinations.independent if self.combinations else {}
        densities = [Summand(x) for name, x in self.log_densities.items() if name not in tabulated]
        sums = [jacobians, densities] if jacobians else [densities]
        return tuple([compile_sum(summands, self.parameters) for summands in sums])

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether the prior is known to be so in the coordinates, with or without the Jacobian."""
        for each in self.parameters:
            prior = self.distributions[each.name]
            law: Any = None if prior is None else prior.law
            if law is None or each.is_transformed or not isinstance(each.ends, tuple):
                return False
            if each.ends == (0, math.inf) and isinstance(law, Law):  # the log Jacobian is linear
                law = law.unconstrained()[0]
            elif each.coordinates[0].bounded:
                return False
            if not getattr(law, "is_log_concave", False):
                return False
        return True

    def _add_term(self, prior: Prior, parameter: Parameter) -> None:
        if isinstance(prior, Formula):
            if (expression := _traced(prior, parameter)) is None:
                self.functions.append(_as_function(prior, parameter))
                return
        elif isinstance(parameter.transform, Correlation):  # which has the determinant at hand
            law: Any = prior.form.guarded(prior.arguments, self.bounds)
            log_determinant = Correlation.log_slack(parameter.free).sum(axis=-1)
            expression = (law.concentration - 1) * log_determinant - law.log_normalizer()
        else:
            expression = log_prior(prior, parameter.value, self.bounds)
            if prior.law is not None and (landmarks := prior.law.landmarks()):
                self.landmarks += [
                    (row, float(coordinate.unconstrain(x)))
                    for row, coordinate in enumerate(parameter.coordinates, parameter.offset)
                    for x in landmarks
                    if coordinate.low < x < coordinate.high and not parameter.transform
                ]
        self.log_densities[parameter.name] = expression


def read_priors(given: Mapping[str, Any]) -> Priors:
    """The Priors, which are remembered if each is a compiled family of plain numbers.

    Many small models are often built in a loop, and reading them would be a third of its time.
    """
    key: list[object] = []
    for name, prior in given.items():
        law = prior.law if isinstance(prior, Distribution) and not prior.shape else None
        if not getattr(law, "name", "") or not all(type(x) is float for x in prior.arguments):
            return Priors(given)
        key.append((name, type(prior), prior.form.build, prior.arguments))
    remembered = _remembered(tuple(key))
    if not remembered:
        remembered.append(Priors(given))
    return remembered[0]


@lru_cache(maxsize=8)
def _remembered(key: object) -> list[Priors]:
    return []


def _checked(name: str, given: Mapping[str, Any]) -> Prior:
    prior = given[name]
    if isinstance(formula := getattr(prior, "formula", prior), Formula):
        return prior if getattr(prior, "shape", ()) else formula
    if not isinstance(prior, Distribution):
        others = {x for x in given.values() if isinstance(x, Variable) and x is not prior}
        prior = from_scipy(prior) if is_scipy(prior) else as_distribution(prior, others)
    if prior is None:
        raise TypeError(
            f"priors[{name!r}] must be a distribution or a po.Density, not {given[name]!r}"
        )
    if prior.shape and not _count_coordinates(prior):
        raise ValueError(f"priors[{name!r}] leaves nothing unknown; leave it out")
    checked: Distribution = prior
    return checked


def _count_coordinates(prior: Prior) -> int:
    if isinstance(prior, Formula) or not prior.shape:
        return 1
    return math.prod(TRANSFORMS[prior.constraint].free_shape(prior.shape))


def _parents_first(given: Mapping[str, Any], priors: Mapping[str, Any]) -> list[str]:
    """The names, with each prior after those that it takes as its parameters."""
    dependent = {name: x for name, x in given.items() if isinstance(x, Variable) and x.parents}
    if not dependent:
        return list(given)
    names: dict[Variable, list[str]] = {}
    for name, prior in given.items():
        if isinstance(prior, Variable):
            names.setdefault(prior, []).append(name)
    for name in dependent:
        for parent in ancestry(priors[name].parents, names):
            if parent.is_random and parent not in names:
                raise ValueError(
                    f"priors[{name!r}] depends on {parent!r}, which is not listed; add that very "
                    "object to the priors, under a name of its own"
                )
            if len(twice := names.get(parent, [])) > 1:
                raise ValueError(
                    f"priors[{name!r}] depends on {parent!r}, which is listed as both {twice[0]!r} "
                    f"and {twice[1]!r}; make a separate distribution for each"
                )
    later = [name for node in ancestry(dependent.values()) for name in names.get(node, ())]
    return [name for name in given if name not in later] + later


def _traced(prior: Formula, parameter: Parameter) -> Variable | None:
    """The log density as an expression, unless its function needs numbers."""
    try:
        traced = prior.log_density(parameter.natural)
    except Exception:
        return None
    if isinstance(traced, Real):
        return Constant(float(traced))
    if not isinstance(traced, Variable) or traced.shape:
        return None
    if any(node.is_random and node is not parameter.free for node in ancestry((traced,))):
        raise ValueError(f"{prior!r} is random; a log density must be an ordinary function")
    return traced


def _as_function(prior: Formula, parameter: Parameter) -> UserFunction:
    """The term of a function that needs numbers. It gets arrays if it takes them."""
    try:
        with np.errstate(all="ignore"):
            trial = prior.log_density(parameter.coordinates[0].constrain(np.zeros(2)))
        vectorized = np.shape(trial) == (2,)
    except Exception:
        vectorized = False
    return UserFunction(prior.log_density, [parameter.name], parameter.rows, vectorized)
