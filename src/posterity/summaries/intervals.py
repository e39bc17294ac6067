"""Quantiles, intervals and regions."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from .._inputs import OPEN_PROBABILITY, numbers, scalar
from .._typing import Numeric
from ..estimate import Estimate
from . import analytic
from .arguments import Options, Quantity, RouteOptions, listing_options
from .monte_carlo.order import densest_region, shortest_interval
from .routes import subject_for


@listing_options
def quantile(x: Quantity, q: Numeric, **options: Unpack[Options]) -> Estimate:
    """The quantiles of each entry of `x`, with the axes of `q` last.

    The keywords are those of `mean`. Discrete values are not interpolated. From draws, the error
    is infinite where too few of them lie beyond the quantile to bound it.

    Examples
    --------
    >>> import posterity as po
    >>> po.quantile(po.Poisson(4), [0.1, 0.5, 0.9])
    [2, 4, 7] (exact)
    """
    levels = np.asarray(numbers("q", q, OPEN_PROBABILITY))
    subject = subject_for(quantile, x, options)
    found = subject.quantiles(levels.ravel())
    if levels.ndim == 1:
        return found
    shape = subject.x.shape + levels.shape
    return replace(found, value=found.value.reshape(shape), error=found.error.reshape(shape))


def equal_tails(prob: float) -> tuple[float, float]:
    """The levels of the quantiles that enclose this probability."""
    prob = scalar("prob", prob, OPEN_PROBABILITY)
    # 1 - 0.95 is a little over 0.05, which could move a discrete quantile by a whole step.
    tail = float(f"{(1 - prob) / 2:.12g}")
    return tail, 1 - tail


@listing_options
def interval(x: Quantity, prob: float = 0.95, **options: Unpack[Options]) -> Estimate:
    """The interval that holds `prob` of each entry of `x` and leaves equal tails.

    Its two ends lie on the last axis. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.interval(po.Uniform(0, 100), 0.9)
    [5, 95] (exact)
    """
    return subject_for(interval, x, options).quantiles(np.array(equal_tails(prob)))


@listing_options
def hdi(x: Quantity, prob: float = 0.95, **options: Unpack[RouteOptions]) -> Estimate:
    """The shortest interval that holds `prob` of each entry of `x`.

    Its two ends lie on the last axis. With several modes it can span a valley: see `hdr`. The
    keywords are those of `mean`. From draws, the ends converge only as draws**(-1/3).

    Examples
    --------
    >>> import posterity as po
    >>> po.hdi(po.Beta(1, 2), 0.99).value.round(9).tolist()
    [0.0, 0.9]
    """
    return subject_for(hdi, x, options).order_statistic(
        analytic.shortest_interval, shortest_interval, scalar("prob", prob, OPEN_PROBABILITY)
    )


@listing_options
def hdr(x: Quantity, prob: float = 0.95, **options: Unpack[RouteOptions]) -> Estimate:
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
    subject = subject_for(hdr, x, options)
    if shape := subject.x.shape:
        raise ValueError(f"po.hdr takes a scalar, not shape {shape}; index it, or use po.hdi")
    return subject.order_statistic(
        analytic.densest_region, densest_region, scalar("prob", prob, OPEN_PROBABILITY)
    )
