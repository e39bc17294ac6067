"""Quantiles, intervals and regions."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs import OPEN_PROBABILITY, numbers, scalar
from .._typing import Floats, Numeric, Rng
from ..estimate import Estimate
from . import analytic
from .monte_carlo.order import quantiles, shortest_interval
from .monte_carlo.region import densest_region
from .routes import DEFAULT_DRAWS, Method, Subject, as_quantity, settings


def quantiles_of(subject: Subject, levels: Floats) -> Estimate:
    def without_draws() -> Estimate | None:
        return analytic.quantiles(subject.x, levels, subject.method, subject.settings.tol)

    return subject.answer(without_draws, quantiles, levels)


def quantile(
    x: Any,
    q: Numeric,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> Estimate:
    """The quantiles of each entry of `x`, with the axes of `q` last.

    The keywords are those of `mean`. Discrete values are not interpolated. From draws, the error
    is infinite where too few of them lie beyond the quantile to bound it.

    Examples
    --------
    >>> import posterity as po
    >>> po.quantile(po.Poisson(4), [0.1, 0.5, 0.9])
    [2, 4, 7] (exact)
    """
    x, levels = as_quantity(x), np.asarray(numbers("q", q, OPEN_PROBABILITY))
    chosen = settings(draws, rng, workers, progress, tol)
    found = quantiles_of(Subject(x, method, chosen), levels.ravel())
    if levels.ndim == 1:
        return found
    shape = x.shape + levels.shape
    return replace(found, value=found.value.reshape(shape), error=found.error.reshape(shape))


def equal_tails(prob: float) -> tuple[float, float]:
    prob = scalar("prob", prob, OPEN_PROBABILITY)
    # 1 - 0.95 is a little over 0.05, which could move a discrete quantile by a whole step.
    tail = float(f"{(1 - prob) / 2:.12g}")
    return tail, 1 - tail


def interval(
    x: Any,
    prob: float = 0.95,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> Estimate:
    """The interval that holds `prob` of each entry of `x` and leaves equal tails.

    Its two ends lie on the last axis. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.interval(po.Uniform(0, 100), 0.9)
    [5, 95] (exact)
    """
    chosen = settings(draws, rng, workers, progress, tol)
    return quantiles_of(Subject(as_quantity(x), method, chosen), np.array(equal_tails(prob)))


def hdi(
    x: Any,
    prob: float = 0.95,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> Estimate:
    """The shortest interval that holds `prob` of each entry of `x`.

    Its two ends lie on the last axis. With several modes it can span a valley: see `hdr`. The
    keywords are those of `mean`. From draws, the ends converge only as draws**(-1/3).

    Examples
    --------
    >>> import posterity as po
    >>> po.hdi(po.Beta(1, 2), 0.99).value.round(9).tolist()
    [0.0, 0.9]
    """
    x, prob = as_quantity(x), scalar("prob", prob, OPEN_PROBABILITY)
    subject = Subject(x, method, settings(draws, rng, workers, progress))
    return subject.answer(
        lambda: analytic.shortest_interval(x, prob, method), shortest_interval, prob
    )


def hdr(
    x: Any,
    prob: float = 0.95,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> Estimate:
    """The highest-density region that holds `prob` of a scalar `x`: one row for each piece.

    The keywords are those of `mean`. From draws, modes count as separate only where the valley
    between them is too deep to be noise.

    Examples
    --------
    >>> import posterity as po
    >>> twins = po.Mixture([po.Normal(-5, 1), po.Normal(5, 1)], [0.5, 0.5])
    >>> po.hdr(twins).value.round(2).tolist()
    [[-6.96, -3.04], [3.04, 6.96]]
    """
    x, prob = as_quantity(x), scalar("prob", prob, OPEN_PROBABILITY)
    if x.shape:
        raise ValueError(f"po.hdr takes a scalar, not shape {x.shape}; index it, or use po.hdi")
    subject = Subject(x, method, settings(draws, rng, workers, progress))
    return subject.answer(lambda: analytic.densest_region(x, prob, method), densest_region, prob)
