"""SciPy's distributions, in its frozen and its newer style."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs import ANY, WHOLE
from .._kernels.random.stream import key_from
from .._typing import Array, Numbers, Shape
from ..errors import ComputationError, brief
from ..graph.batches import take
from ..graph.bijectors import every
from ..graph.variable import Kind
from .base import Distribution
from .discrete import Discrete
from .family import MOST_ATOMS, ScalarFamily, Seed
from .form import form_of

# Each function's name in the frozen style, and in the newer.
NEWER = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf", "isf": "iccdf", "var": "variance"}
GENERIC = "rv_generic", "rv_continuous", "rv_discrete"
FEW_LEVELS = 16  # SciPy's generic ppf searches for one level at a time


def _is_table(value: object) -> bool:
    """Whether it is a histogram or a list of values, which has no parameters to set."""
    return type(value).__name__ in ("rv_histogram", "rv_sample")


def is_scipy(value: object) -> bool:
    """Whether it is a SciPy distribution of single numbers, with its parameters set."""
    from_stats = any(kind.__module__.startswith("scipy.stats") for kind in type(value).__mro__)
    return from_stats and (hasattr(value, "dist") or hasattr(value, "iccdf") or _is_table(value))


class _Copy:
    """A shallow copy of a SciPy distribution, which gives its law when called.

    It keeps the class and the attributes apart, because `copy` and `pickle` turn any
    ``stats.Normal`` into the standard one.
    """

    def __init__(self, distribution: object) -> None:
        self.kind, self.state = type(distribution), dict(vars(distribution))

    def __call__(self, *values: Numbers) -> ScipyLaw:
        original = object.__new__(self.kind)
        vars(original).update(self.state)
        if hasattr(original, "reset_cache"):  # which holds methods of the object that was copied
            original.reset_cache()
        return ScipyLaw(original, *values)


class ScipyLaw(ScalarFamily):
    """Calls SciPy. The last of its parameters is zeros, which give results the batch's shape."""

    tail_cost = 10.0  # many of SciPy's tails are themselves integrals

    def __init__(self, original: Any, *values: Numbers) -> None:
        self.original, self.parameters = original, values
        self.source = getattr(original, "dist", original)
        kinds = {kind.__name__ for kind in type(self.source).__mro__}
        self.discrete = self.closed_support = bool(kinds & {"rv_discrete", "DiscreteDistribution"})

    def __reduce__(self) -> tuple[object, ...]:
        return _Copy(self.original), self.parameters

    def take(self, positions: Array) -> ScipyLaw:
        return ScipyLaw(self.original, *(take(x, self.shape, positions) for x in self.parameters))

    def _method(self, name: str, *x: Numbers, **options: object) -> Any:
        if self.source is self.original:
            return getattr(self.source, NEWER.get(name, name))(*x, **options)
        values, count = self.parameters, len(self.original.args)
        if name == "rvs" and self.discrete:  # whose samplers refuse a count that is a float
            values = tuple(np.asarray(v, int) if WHOLE.holds(v) else v for v in values)
        named = dict(zip(self.original.kwds, values[count:], strict=False))
        return getattr(self.source, name)(*x, *values[:count], **named, **options)

    def _call(self, name: str, *x: Numbers) -> Numbers:
        result = self._method(name, *(np.asarray(each, float) for each in x))
        return np.asarray(result, float) + self.parameters[-1]

    def support(self) -> tuple[Numbers, Numbers]:
        low, high = (np.asarray(end, float)[()] for end in self._method("support"))
        return low, high

    @np.errstate(all="ignore")
    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        if not (self._defines("_rvs") or self._defines("_ppf")):
            return super().draw(rng, batch, workers)
        key = key_from(rng)
        generator = np.random.default_rng([key.low, key.high])
        if self.source is self.original:
            draws = self.source.sample(batch, rng=generator)
        else:
            draws = self._method("rvs", size=batch, random_state=generator)
        return np.asarray(draws, np.int64 if self.discrete else float)

    def logpdf(self, x: Numbers) -> Numbers:
        result = self._call("logpmf" if self.discrete else "logpdf", x)
        return np.fmax(result, -np.inf)  # far out, some of SciPy's formulas give inf - inf

    def _tail(self, name: str, x: Numbers, limits: tuple[float, float]) -> Numbers:
        """Where SciPy's formula gives NaN, far out, the tail takes its limit on that side."""
        if self.discrete and not self._defines("_cdf") and np.any((x > MOST_ATOMS) & (x < np.inf)):
            raise ComputationError(f"SciPy has no formula for this tail beyond {MOST_ATOMS:,}")
        result = self._call(name, np.floor(x) if self.discrete else x)
        if (failed := np.isnan(result) & ~np.isnan(x)).any():
            return np.where(failed, np.where(x < self._call("median"), *limits), result)
        return result

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._tail("sf", x, (1, 0)) if upper else self._tail("cdf", x, (0, 1))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        name, limits = ("logsf", (0, -np.inf)) if upper else ("logcdf", (-np.inf, 0))
        # SciPy's generic logs add no digits, and search for the median at each point.
        return (
            self._tail(name, x, limits) if self._defines(f"_{name}") else super().log_tail(x, upper)
        )

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        if self._defines("_ppf") or (not self.discrete and np.size(q) <= FEW_LEVELS):
            return self._call("isf" if upper else "ppf", q)
        return super().rough_quantile(q, upper) if self.discrete else self._call("median")

    def _defines(self, method: str) -> bool:
        """Whether a frozen distribution has its own formula, and no generic sum or search."""
        own = [kind for kind in type(self.source).__mro__ if kind.__name__ not in GENERIC]
        return self.source is self.original or any(method in vars(kind) for kind in own)

    def _moment(self, name: str) -> Numbers | None:
        """SciPy's moment, but None for a finite one of a density, as quadrature gives its error."""
        if self.discrete or _is_table(self.source):
            return self._call(name)
        if self.source is self.original or not self._defines("_stats"):
            return None
        value = self._call(name)
        # SciPy also gives inf for the mean of some laws with a heavy lower tail.
        has_mean = (self.support()[0] > -np.inf) | np.isfinite(self._call("mean"))
        return value if every((value == np.inf) & has_mean) else None

    def mean(self) -> Numbers | None:
        return self._moment("mean")

    def var(self) -> Numbers | None:
        return np.inf if every(self.mean() == np.inf) else self._moment("var")


class FromScipy(Distribution):
    """What `from_scipy` returns."""

    def __init__(self, original: Any) -> None:
        frozen = hasattr(original, "dist")
        given = [*original.args, *original.kwds.values()] if frozen else []
        names = {f"parameter {place}": ANY for place in range(len(given) + 1)}
        super().__init__(form_of(_Copy(original), None, **names), *given, 0.0)
        self._name = getattr(getattr(original, "dist", None), "name", type(original).__name__)

    def __repr__(self) -> str:
        return f"from_scipy({self._name})"


def from_scipy(distribution: Any) -> Distribution:
    """A SciPy distribution as a Variable, which is as accurate as SciPy's functions are.

    Parameters
    ----------
    distribution
        A frozen one such as ``stats.skewnorm(4)``, or one in the newer style such as
        ``stats.Normal(mu=0, sigma=2)``. A frozen one's parameters may be arrays.

    Examples
    --------
    >>> from scipy import stats
    >>> round(from_scipy(stats.rayleigh(scale=2)).cdf(2), 4)
    0.3935
    """
    if not is_scipy(distribution):
        raise TypeError(
            "from_scipy needs a SciPy distribution of single numbers with its parameters set, such "
            f"as stats.skewnorm(4), not {brief(distribution)}"
        )
    distribution = distribution() if _is_table(distribution) else distribution
    source, (low, _) = getattr(distribution, "dist", None), distribution.support()
    if getattr(source, "name", None) == "vonmises":
        raise ValueError("stats.vonmises repeats along the whole line; use stats.vonmises_line")
    if source is not None and hasattr(source, "xk"):
        return Discrete(source.xk + (low - source.xk[0]), source.pk)
    if np.ndim(low) and not hasattr(distribution, "dist"):
        raise ValueError("in SciPy's newer style, each parameter must be one number; see po.stack")
    if np.isnan(low).any():
        raise ValueError("the parameters of the SciPy distribution are outside their domain")
    wrapped = FromScipy(distribution)
    if wrapped.kind is Kind.DISCRETE and np.any(distribution.median() % 1):
        raise ValueError("a discrete SciPy distribution must take whole numbers; use po.Discrete")
    return wrapped
