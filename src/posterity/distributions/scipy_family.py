"""SciPy's distributions, in its frozen and its newer style."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._typing import Array, Numbers, Rng, Shape
from ..graph.variable import Kind
from .base import Distribution
from .family import ScalarFamily
from .form import Form

# Each function's name in the frozen style, and in the newer.
NEWER = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf", "isf": "iccdf"}


def is_scipy(value: object) -> bool:
    """Whether it is a SciPy distribution of single numbers, with its parameters set."""
    from_stats = any(kind.__module__.startswith("scipy.stats") for kind in type(value).__mro__)
    return from_stats and (hasattr(value, "dist") or hasattr(value, "iccdf"))


class _Copy:
    """A shallow copy of a SciPy distribution, which gives its law when called.

    It keeps the class and the attributes apart, because `copy` and `pickle` turn any
    ``stats.Normal`` into the standard one.
    """

    def __init__(self, distribution: Any) -> None:
        self.kind, self.state = type(distribution), dict(vars(distribution))

    def __call__(self, zeros: Numbers = 0.0) -> ScipyLaw:
        original = object.__new__(self.kind)
        vars(original).update(self.state)
        if hasattr(original, "reset_cache"):  # which holds methods of the object that was copied
            original.reset_cache()
        return ScipyLaw(original, zeros)


class ScipyLaw(ScalarFamily):
    """Moments are left to quadrature, since SciPy's may come from an integral with no error."""

    original: Any
    zeros: Numbers = 0.0  # in the law's shape, since every entry is alike

    def __post_init__(self) -> None:
        self.parameters = (self.zeros,)
        kinds = type(getattr(self.original, "dist", self.original)).__mro__
        names = {kind.__name__ for kind in kinds}
        self.discrete = self.closed_support = bool(names & {"rv_discrete", "DiscreteDistribution"})

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copy(self.original), (self.zeros,)

    def take(self, positions: Array) -> ScipyLaw:
        return ScipyLaw(self.original, np.zeros(positions.shape))

    def _call(self, name: str, x: Numbers) -> Numbers:
        name = name if hasattr(self.original, "dist") else NEWER.get(name, name)
        return np.asarray(getattr(self.original, name)(np.asarray(x, float)), float) + self.zeros

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        levels = samplers.uniform.draw(rng, batch, (0.0, 1.0), workers)
        with np.errstate(all="ignore"):
            return np.asarray(self._call("ppf", levels), np.int64 if self.discrete else float)

    def support(self) -> tuple[Numbers, Numbers]:
        low, high = self.original.support()
        return float(low), float(high)

    def logpdf(self, x: Numbers) -> Numbers:
        result = self._call("logpmf" if self.discrete else "logpdf", x)
        return np.fmax(result, -np.inf)  # far out, some of SciPy's formulas give inf - inf

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._call("sf" if upper else "cdf", np.floor(x) if self.discrete else x)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._call("logsf" if upper else "logcdf", np.floor(x) if self.discrete else x)

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._call("isf" if upper else "ppf", q)


class FromScipy(Distribution):
    """What `from_scipy` returns."""

    def __init__(self, original: Any) -> None:
        super().__init__(Form(_Copy(original), ()))
        self._name = getattr(getattr(original, "dist", None), "name", type(original).__name__)

    def __repr__(self) -> str:
        return f"from_scipy({self._name})"


def from_scipy(distribution: Any) -> Distribution:
    """A SciPy distribution as a Variable, which is as accurate as SciPy's functions are.

    Parameters
    ----------
    distribution
        A frozen one such as ``stats.skewnorm(4)``, or one in the newer style such as
        ``stats.Normal(mu=0, sigma=2)``. Each parameter is one number; `iid` makes a batch.

    Examples
    --------
    >>> from scipy import stats
    >>> round(from_scipy(stats.rayleigh(scale=2)).cdf(2), 4)
    0.3935
    """
    if not is_scipy(distribution):
        raise TypeError(
            "from_scipy needs a SciPy distribution of single numbers with its parameters set, such "
            f"as stats.skewnorm(4), not {distribution!r:.60}"
        )
    low, _ = distribution.support()
    if np.ndim(low):
        raise ValueError(
            "from_scipy needs one number for each parameter; join several with po.stack"
        )
    if np.isnan(low):
        raise ValueError("the parameters of the SciPy distribution are outside their domain")
    wrapped = FromScipy(distribution)
    median = wrapped.family.rough_quantile(0.5, False)  # type: ignore[attr-defined]
    listed = getattr(getattr(distribution, "dist", distribution), "xk", 0.0)
    if wrapped.kind is Kind.DISCRETE and (median % 1 or np.any(listed % 1)):
        raise ValueError("a discrete SciPy distribution must take whole numbers; use po.Discrete")
    return wrapped
