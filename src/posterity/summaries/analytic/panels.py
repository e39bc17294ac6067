"""Many integrals at once, each over its own Gauss panels, which split until they are resolved."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..._typing import Array, Floats
from ...graph.law import Measured, Values

NODES = 20
MOST_SPLITS = 50
MOST_PANELS = 200  # of one integral in one round; only noise in the integrand needs more
NEGLIGIBLE = 1e-290
# Distances from a peak, in its widths, that part its core and each depth of its tails.
_REACHES = np.array([1.5, 2.5, 3.5, 4.5, 7.0, 14.0, 40.0, 120.0, 350.0, 700.0])
LADDER = np.concatenate([-_REACHES[::-1], [0.0], _REACHES])[:, np.newaxis]


@cache
def rule() -> Floats:
    """Rows: the nodes; their weights; what gives the last two terms of the Legendre series
    through them; and for each node, the weights of the integral up to it."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(NODES)
    series = (np.arange(NODES) + 0.5)[:, None] * legendre.legvander(nodes, NODES - 1).T * weights
    partial = legendre.legval(nodes, legendre.legint(series, lbnd=-1)).T
    return np.ascontiguousarray(np.vstack([nodes, weights, series[-2:], partial]))


def _twice(values: Array) -> Array:
    return np.concatenate([values, values])


def integrate(
    integrand: Callable[[Floats, Array], Floats], breaks: Floats, rtol: Values, atol: Values
) -> Measured:
    """The integrals of `integrand(x, numbers of the integrals)`.

    Each column of `breaks` has the limits of one integral and points near its features, unsorted.
    """
    count = breaks.shape[1]
    breaks = np.sort(breaks, axis=0)
    gap, owner = np.nonzero(breaks[:-1] < breaks[1:])
    left, right = breaks[gap, owner], breaks[gap + 1, owner]
    total, error, evaluations = np.zeros(count), np.zeros(count), 0
    unsplit = None
    for splits in range(MOST_SPLITS + 1):
        half = right / 2 - left / 2
        values = integrand(left + half + half * rule()[0, :, None], owner)
        evaluations += values.size
        mass, *last_terms = half * (rule()[1:4] @ values)
        doubt = np.abs(last_terms).sum(axis=0)
        if unsplit is not None:
            # The change from the whole to its halves is the sharper test, but can vanish by luck.
            change = np.abs(unsplit - mass.reshape(2, -1).sum(axis=0))
            doubt = np.minimum(np.maximum(_twice(change), 1e-3 * doubt), doubt)
        allowed = rtol * np.abs(total + np.bincount(owner, mass, count)) + atol
        split = (doubt > allowed[owner] / 8) & (splits < MOST_SPLITS)
        split &= (np.bincount(owner, split, count) < MOST_PANELS)[owner]
        total += np.bincount(owner[~split], mass[~split], count)
        error += np.bincount(owner[~split], doubt[~split], count)
        if not split.any():
            break
        middle, unsplit, owner = (left + half)[split], mass[split], _twice(owner[split])
        left, right = np.concatenate([left[split], middle]), np.concatenate([middle, right[split]])
    return Measured(total, error, evaluations)
