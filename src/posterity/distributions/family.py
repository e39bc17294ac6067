"""The mathematics of a distribution, apart from its life as a Variable.

A Family's annotated fields are its parameters. In a model those are Variables, and its formulas
then build expressions for the tape, provided that they use only ufuncs and `np.where`. A formula
that needs numbers still works, through a slower call back into Python. Formulas are annotated as
for numbers, since Variables stand in for those.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias, dataclass_transform

import numpy as np

from .._kernels.distributions import densities, quantiles, tails
from .._kernels.laws.laws import find_mode
from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._kernels.statistics.scans import joint_shape
from .._typing import Array, Floats, Numbers, Rng, Shape
from ..graph.batches import take, take_law
from ..graph.bijectors import Chain, every
from ..graph.expressions import Constant, call
from ..graph.law import Kernels, Law
from ..graph.tails import UNKNOWN, Decay, Tails, like_size, power_law
from ..graph.variable import Expression, Variable
from . import bulk
from .guards import log_overflow
from .observations import Rows, Sample, Summand
from .transformed import unconstrained_by_support

NEGLIGIBLE = 1e-15
MOST_ATOMS = 10**7  # that are listed
ATOM_BONUS = 1e4  # added to a log probability, so that an atom outranks any density

# The tail classes of a parameter, or of an expression in the parameters.
TailsOf: TypeAlias = Callable[[Expression], Tails]
Seed: TypeAlias = "Key | Rng"
# Draws, from a seed, the shape of their batch and the most threads to use.
Draw: TypeAlias = Callable[[Seed, Shape, int | None], Array]


@dataclass_transform(eq_default=False)
class Family(ABC):
    """What a distribution provides. Values have any event axis last."""

    discrete = False
    bounds: ClassVar[tuple[Numbers, Numbers]] = (-np.inf, np.inf)  # the support, if it is fixed
    closed_support = False  # whether data may lie on an end, where the density is then finite
    is_log_concave = False  # whether it is so on the whole line
    has_kinks = False  # whether the density has any within the support
    resolves_bounds = False  # whether `log_prior` is right where x rounds onto a bound other than 0

    def __init_subclass__(cls) -> None:
        if cls.__annotations__ and "__init__" not in vars(cls):
            dataclass(cls, eq=False, repr=False)

    def __post_init__(self) -> None:
        self.parameters: tuple[Numbers, ...] = tuple(vars(self).values())

    @abstractmethod
    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array: ...

    @abstractmethod
    def logpdf(self, x: Numbers) -> Numbers: ...

    def marginal(self, positions: Array | None) -> Law | None:
        """The law of the entries at these flat positions, or of them all, if it is known."""
        return None

    @property
    def is_numeric(self) -> bool:
        """Whether no parameter is a Variable."""
        return all(getattr(x, "is_numeric", not isinstance(x, Variable)) for x in self.parameters)

    def mean(self) -> Any:
        """None without a formula. A family that has one also defines `var` or `std`."""
        return None

    def var(self) -> Any:
        sd = None if type(self).std is Family.std else self.std()
        return None if sd is None else np.square(sd)

    def std(self) -> Any:
        return None if (variance := self.var()) is None else np.sqrt(variance)

    def mode(self) -> Numbers | None:
        """NaN where no one value is the likeliest; None if it is not known."""
        return None

    def atoms(self) -> Floats | None:
        """All the values that its entries take, in order, if those are finitely many."""
        low, high = self.support()
        if not self.discrete or not self.is_numeric or not np.max(high) - np.min(low) < MOST_ATOMS:
            return None
        return np.arange(np.min(low), np.max(high) + 1)

    def is_atom(self, x: Numbers) -> Array | bool:
        """Whether `logpdf` at x is the log of a probability, rather than of a density."""
        return self.discrete

    def support(self) -> tuple[Numbers, Numbers]:
        return self.bounds

    def pdf(self, x: Numbers) -> Numbers:
        return np.exp(self.logpdf(x))

    def draw_of(self, function: object) -> Draw | None:
        """What gives `function` of the same draws without underflow, if there is such a way."""
        return None

    def tail_classes(self, of: TailsOf) -> Tails:
        """How quickly its tails fall, which tells which moments of an expression in it exist."""
        low, high = self.support()
        is_bounded = all(isinstance(x, Variable) or np.isfinite(x).all() for x in (low, high))
        return like_size(False, of(low), of(high)) if is_bounded else Tails()

    def log_prior(self, x: Numbers) -> Numbers:
        """`logpdf` at a model's parameter, which is exp(u) or expit(u) if it is bounded."""
        return self.logpdf(x)

    def landmarks(self) -> list[float]:
        """Values at which this prior may give the posterior a mode that no search would find."""
        return []

    def impossible(self, data: Floats) -> tuple[Array, str] | None:
        """Which data cannot occur although they lie within the support's ends, and why."""
        if self.discrete:
            return np.floor(data) != data, "must be a whole number under"
        return None

    def reduced(self, rows: Rows) -> list[Summand] | None:
        """The log likelihood in a quicker or more exact form than a log density for each row."""
        return self.pooled(rows.sample) if rows.share_parameters else None

    def pooled(self, sample: Sample) -> list[Summand] | None:
        """The log likelihood from sufficient statistics, for scalar parameters."""
        return None

    def pooled_survival(self, sample: Sample) -> list[Summand] | None:
        """As `pooled`, for units that are known only to exceed their values."""
        return None


class ScalarFamily(Family, Law):
    """A family of single numbers. It needs `logpdf` or a `name`, and `tail` or `log_tail`."""

    # The name of its kernel in `densities`, and of any that it has in `samplers` and `partials`.
    name = ""
    ends_with_scale = False  # whether the last parameter is a scale, which a log link may overflow

    @property
    def sampler(self) -> samplers.Sampler | None:
        """Without one, draws invert the cdf."""
        return getattr(samplers, self.name, None)

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return joint_shape(*self.parameters)

    def take(self, positions: Array) -> Self:
        def entries(each: Numbers | Law) -> Numbers | Law:
            if isinstance(each, Law):
                return take_law(each, self.shape, positions)
            return each if isinstance(each, bool) else take(each, self.shape, positions)

        return type(self)(*map(entries, self.parameters))

    def marginal(self, positions: Array | None) -> Law | None:
        return self if positions is None else self.take(positions)

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        if sampler := self.sampler:
            return sampler.draw(rng, batch, self.parameters, workers)
        levels = samplers.uniform.draw(rng, batch, (0.0, 1.0), workers)
        with np.errstate(all="ignore"):
            if self.shape or levels.size < bulk.MANY:
                draws = self.quantile(levels, False)
            else:
                draws = bulk.evaluate(self, "quantile", levels, (), upper=False)
        return np.asarray(draws, np.int64 if self.discrete else float)

    def draw_of(self, function: object) -> Draw | None:
        sampler = getattr(samplers, f"log_{self.name}", None) if function is np.log else None
        return sampler and (
            lambda rng, batch, most: sampler.draw(rng, batch, self.parameters, most)
        )

    def logpdf(self, x: Numbers) -> Numbers:
        result = call(getattr(densities, self.name), x, *self.parameters)
        overflow = log_overflow(self.parameters[-1]) if self.ends_with_scale else None
        return result if overflow is None else result - overflow

    def mode(self) -> Numbers:
        return search_mode(self)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return refined_near_zero(np.log(self.tail(x, upper)), self, x, upper)

    def unconstrained(self) -> tuple[Law, Chain]:
        return unconstrained_by_support(self)


class CompiledTails(ScalarFamily):
    """A family that has kernels of its `name` in `tails` and `quantiles` too."""

    is_unimodal = True

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return call(getattr(tails, self.name), x, *self.parameters, 1.0 * upper, 0.0)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return call(getattr(tails, self.name), x, *self.parameters, 1.0 * upper, 1.0)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return call(getattr(quantiles, self.name), q, *self.parameters, 1.0 * upper)

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.quantile(q, upper)

    def kernels(self) -> Kernels:
        log_density, tail = getattr(densities, self.name), getattr(tails, self.name)
        return Kernels(log_density, tail, self.parameters, getattr(quantiles, self.name))


class VectorFamily(Family):
    """A family of vectors, whose `entries` have a known law."""

    @property
    @abstractmethod
    def entries(self) -> ScalarFamily: ...

    def marginal(self, positions: Array | None) -> Law | None:
        return self.entries.marginal(positions)

    def mean(self) -> Numbers:
        return self.entries.mean()

    def var(self) -> Numbers:
        return self.entries.var()


def refined_near_zero(logs: Numbers, law: Law, x: Numbers, upper: bool) -> Numbers:
    """A law's log tails at x, with those near 0 taken from the other tail, which has the digits.

    An expression stays as it is, since a likelihood needs no relative accuracy there.
    """
    if isinstance(logs, Variable) or not np.any(near_zero := logs > -1e-3):
        return logs
    if law.shape or not (isinstance(x, np.ndarray) and isinstance(logs, np.ndarray)):
        return np.where(near_zero, np.log1p(-law.tail(x, not upper)), logs)
    logs[near_zero] = np.log1p(-law.tail(x[near_zero], not upper))
    return logs


def jumps_over(law: Law, x: Numbers, q: Numbers, upper: bool) -> Array:
    """Whether the tail first reaches the level q by a jump at x, which is then the quantile."""
    before, at = law.tail(np.nextafter(x, -np.inf), upper), law.tail(x, upper)
    return np.asarray((at <= q) & (q < before) if upper else (before < q) & (q <= at))


def search_where(unknown: Array, law: Law, q: Numbers, upper: bool, x: Floats) -> Floats:
    """Fills in the `unknown` entries of the quantiles x by a search."""
    if len(places := np.flatnonzero(unknown)):
        rest = take_law(law, x.shape, places)
        x.put(places, Law.quantile(rest, take(q, x.shape, places), upper))
    return x


def _unmixed(law: Law) -> list[Law]:
    """The components of a mixture and of any mixtures within it, or else the law itself."""
    return [part for each in law.components for part in _unmixed(each)] or [law]


def search_mode(law: Any) -> Numbers:
    """The likeliest among quantiles of each component, refined between its neighbours."""
    laws, first_axis = _unmixed(law.marginal(None) or law), (-1,) + (1,) * len(law.shape)
    levels = np.linspace(0.0, 1.0, 1 + 2 * min(64, 1 + 512 // len(laws))).reshape(first_axis)
    grids = [np.broadcast_to(x.quantile(levels, False), (len(levels), *law.shape)) for x in laws]

    def score(x: Floats) -> Numbers:
        return law.logpdf(x) + ATOM_BONUS * law.is_atom(x)

    return find_mode(score, np.concatenate(grids), law.discrete)


def decay_towards_zero(law: Law) -> Decay:
    """The tail of 1 / |x| where x may take either sign. A NEGLIGIBLE chance of one is ignored."""
    rarer = np.minimum(law.tail(0.0, False), law.tail(0.0, True))
    if every((rarer > NEGLIGIBLE) & np.isfinite(law.logpdf(0.0))):
        return power_law(1.0)
    if every(rarer < NEGLIGIBLE):
        nearest = min(np.abs(law.quantile(NEGLIGIBLE, side)).min() for side in (False, True))
        return Decay(0, 0, float(1 / nearest), True)
    return UNKNOWN


def traced(formula: Callable[..., Any], shape: Shape, *arguments: object) -> Variable | None:
    """A formula in Variables as an expression of this shape, or None if it needs numbers.

    It is None too where the formula gives None, as for a moment that has no closed form.
    """
    try:
        with np.errstate(all="ignore"):
            result = formula(*arguments)
    except (TypeError, AttributeError, ValueError):  # the last is for a branch that gives NaN
        return None
    if result is None:
        return None
    if not isinstance(result, Variable):
        return Constant(np.broadcast_to(result, shape).astype(float) if shape else float(result))
    return result if result.shape == shape else result + np.zeros(shape)
