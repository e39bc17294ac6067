"""Parameters from two quantiles, as an expert states a prior."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar, Self

import numpy as np
from scipy.special import logit, ndtri

from .._inputs import OPEN_PROBABILITY, Domain, numbers, paired_shape, scalar
from .._kernels.distributions import quantiles as inverse
from .._kernels.optimize.roots import find_roots
from .._labels import Labels, common_labels
from .._typing import Array, Floats, Numbers, Numeric
from ..errors import ComputationError
from .base import Distribution
from .form import require_below

Quantile = tuple[float, Numbers]
SHAPE_RANGE = (1e-10, 1e15)


class Elicited(Distribution):
    """A distribution with two parameters, which two quantiles determine."""

    # The parameters by name, from the lower and the upper Quantile.
    through: ClassVar[Callable[[Quantile, Quantile], dict[str, Numeric]]]
    domain: ClassVar[Domain]  # of its quantiles

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The distribution of this family with two given quantiles.

        Examples
        --------
        >>> import posterity as po
        >>> round(po.Gamma.from_quantiles({0.05: 2, 0.95: 9}).cdf(9), 9)
        0.95
        """
        lower, upper, labels = _two_quantiles(quantiles, cls.domain)
        with np.errstate(all="ignore"):  # an infinite parameter is refused by name
            return cls(**cls.through(lower, upper)).labelled(labels)


def _two_quantiles(quantiles: Numeric, domain: Domain) -> tuple[Quantile, Quantile, Labels]:
    """The (probability, value) pairs, lower first, and the values' labels."""
    if not isinstance(quantiles, Mapping):
        raise TypeError("quantiles must be a dict such as {0.05: low, 0.95: high}")
    if len(quantiles) != 2:
        raise ValueError(f"two parameters need exactly two quantiles, not {len(quantiles)}")
    by_level = {scalar("probability", p, OPEN_PROBABILITY): x for p, x in quantiles.items()}
    given = {f"quantiles[{p}]": by_level[p] for p in sorted(by_level)}
    named = {name: numbers(name, x, domain) for name, x in given.items()}
    paired_shape(named, tables=True)
    labels = common_labels(given)
    (low_name, low), (high_name, high) = named.items()
    require_below(low_name, low, high_name, high)
    return (min(by_level), low), (max(by_level), high), labels


def normal_through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
    sd = (upper[1] - lower[1]) / (ndtri(upper[0]) - ndtri(lower[0]))
    return {"mean": lower[1] - sd * ndtri(lower[0]), "sd": sd}


def lognormal_through(*quantiles: Quantile) -> dict[str, Numbers]:
    of_log = normal_through(*((p, np.log(x)) for p, x in quantiles))
    return {"mean_log": of_log["mean"], "sd_log": of_log["sd"]}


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


def gamma_through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
    levels, width = np.array([[lower[0]], [upper[0]]]), np.log(upper[1]) - np.log(lower[1])

    def width_at(shape: Floats, _: Array) -> Floats:
        low, high = inverse.log_gamma(levels, shape, 0.0)
        return np.asarray(high - low)

    shape = _shape_for(width_at, width.ravel(), np.ptp(ndtri(levels))).reshape(width.shape)
    return {"shape": shape, "rate": inverse.gamma(upper[0], shape, upper[1], 0.0)}


def beta_through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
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
    return {"a": a.reshape(width.shape), "b": b_for(a, np.arange(len(a))).reshape(width.shape)}
