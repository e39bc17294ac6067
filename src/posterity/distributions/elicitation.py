"""Parameters from two quantiles, as an expert states a prior."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import logit, ndtri

from .._inputs import OPEN_PROBABILITY, Domain, first_entry, numbers, paired_shape, scalar
from .._kernels.distributions import quantiles as inverse
from .._kernels.optimize.roots import find_roots
from .._labels import Labels, common_labels
from .._typing import Array, Floats, Numbers, Numeric
from ..errors import ComputationError

Quantile = tuple[float, Numbers]
SHAPE_RANGE = (1e-10, 1e15)


def quantile_labels(quantiles: Mapping[float, Numeric]) -> Labels:
    return common_labels({f"quantiles[{p}]": x for p, x in quantiles.items()})


def two_quantiles(quantiles: Mapping[float, Numeric], domain: Domain) -> tuple[Quantile, Quantile]:
    """The (probability, value) pairs, lower first."""
    if not isinstance(quantiles, Mapping):
        raise TypeError("quantiles must be a dict such as {0.05: low, 0.95: high}")
    if len(quantiles) != 2:
        raise ValueError(f"two parameters need exactly two quantiles, not {len(quantiles)}")
    by_level = {scalar("probability", p, OPEN_PROBABILITY): x for p, x in quantiles.items()}
    named = {
        f"quantiles[{p}]": numbers(f"quantiles[{p}]", by_level[p], domain) for p in sorted(by_level)
    }
    paired_shape(named, tables=True)
    quantile_labels(quantiles)
    (low_name, low), (high_name, high) = named.items()
    disordered = np.asarray(low >= high)
    if disordered.any():
        raise ValueError(
            f"{first_entry(low_name, low, disordered)} must be below "
            f"{first_entry(high_name, high, disordered)}"
        )
    return (min(by_level), low), (max(by_level), high)


@np.errstate(all="ignore")  # an infinite sd is refused by name
def normal_through(lower: Quantile, upper: Quantile) -> tuple[Numbers, Numbers]:
    sd = (upper[1] - lower[1]) / (ndtri(upper[0]) - ndtri(lower[0]))
    return lower[1] - sd * ndtri(lower[0]), sd


def _shape_for(
    width_at: Callable[[Floats, Array], Floats], width: Floats, z_width: float
) -> Floats:
    """The shapes at which two quantiles are `width` apart on the log or the logit scale."""

    def excess(log_shape: Floats, rows: Array) -> Floats:
        return np.log(width[rows] / np.maximum(width_at(np.exp(log_shape), rows), 0.0))

    low, high = map(math.log, SHAPE_RANGE)
    start = np.log(z_width / width * (z_width / width + 0.5))
    roots, _, _ = find_roots(excess, start.clip(low + 1, high - 1), 0.6, low, high, 1e-14)
    if not np.all((low + 1e-6 < roots) & (roots < high - 1e-6)):
        raise ComputationError(
            "no shape from {:g} to {:g} gives these quantiles; they are too close together or too "
            "far apart".format(*SHAPE_RANGE)
        )
    return np.exp(roots)


@np.errstate(all="ignore")
def gamma_through(lower: Quantile, upper: Quantile) -> tuple[Floats, Floats]:
    levels, width = np.array([[lower[0]], [upper[0]]]), np.log(upper[1]) - np.log(lower[1])

    def width_at(shape: Floats, _: Array) -> Floats:
        low, high = inverse.log_gamma(levels, shape, 0.0)
        return np.asarray(high - low)

    shape = _shape_for(width_at, width.ravel(), np.ptp(ndtri(levels))).reshape(width.shape)
    return shape, inverse.gamma(upper[0], shape, upper[1], 0.0)


@np.errstate(all="ignore")
def beta_through(lower: Quantile, upper: Quantile) -> tuple[Floats, Floats]:
    width = logit(upper[1]) - logit(lower[1])
    top, z = (logit(upper[1]) + 0 * width).ravel(), ndtri(upper[0])
    # b / a, as last found. Each search for b starts from it.
    ratio = np.exp(-top + width.ravel() * z / (z - ndtri(lower[0])))

    def b_for(a: Floats, rows: Array) -> Floats:
        """The b that gives the wanted upper quantile, for each a."""

        def excess(log_b: Floats, inner: Array) -> Floats:
            reached = inverse.logit_beta(upper[0], a[inner], np.exp(log_b), 0.0)
            return np.asarray(np.arcsinh(top[rows[inner]] - reached))

        b = np.exp(find_roots(excess, np.log(a * ratio[rows]), 1.0, -700.0, 700.0, 1e-15)[0])
        ratio[rows] = b / a
        return b

    def width_at(a: Floats, rows: Array) -> Floats:
        return np.asarray(top[rows] - inverse.logit_beta(lower[0], a, b_for(a, rows), 0.0))

    a = _shape_for(width_at, width.ravel(), z - ndtri(lower[0]))
    return a.reshape(width.shape), b_for(a, np.arange(len(a))).reshape(width.shape)
