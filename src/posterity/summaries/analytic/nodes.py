"""Quadrature nodes for the mean of a smooth function of one quantity."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from ...distributions.cores import peak_of
from ...distributions.mixture import MixtureLaw
from ...graph.law import Law, Values
from .mapped import MappedCount, on_core, parts

STRETCH = 3.0  # the axis is even within about this many widths of the peak, and geometric beyond
SIDES = np.array([[-1.0], [1.0]])
TRIALS = np.linspace(0, 1, 17)[:, None, None]


class Nodes(NamedTuple):
    """Each field has the shape (nodes, entries), or (nodes, 1)."""

    values: Floats
    weights: Floats
    coarse: Floats  # the weights of a rule of half the nodes
    edge: Floats  # the weights of the outermost nodes, and 0 elsewhere


def _reaches(core: Law, middle: Values, width: Values, depth: float) -> Floats:
    """How far down and up the axis the density stays above exp(-depth)."""
    near, ratio = np.full((2, 1), 0.1), 7000.0
    for _ in range(2):
        trials = near * ratio**TRIALS
        heights = core.logpdf(middle + width * np.sinh(SIDES * trials)) + trials + np.log(width)
        near = np.where(heights > -depth, trials, near).max(axis=0)
        ratio **= 1 / (len(TRIALS) - 1)
    return near


def _trapezoid(law: Law, depth: float, count: int) -> Nodes:
    """A trapezoid rule under a sinh map, which converges geometrically."""
    mapped = on_core(law)
    middle, width = peak_of(mapped.base)
    width = STRETCH * width
    down, up = _reaches(mapped.base, middle, width, depth)
    w = np.linspace(-down, up, count + 1)
    v = middle + width * np.sinh(w)
    logs = mapped.base.logpdf(v) + np.log(np.cosh(w))
    weights = np.exp(logs - logs.max(axis=0))
    coarse, edge = np.zeros((2, *weights.shape))
    weights /= weights.sum(axis=0)
    coarse[::2], edge[[0, -1]] = weights[::2] / weights[::2].sum(axis=0), weights[[0, -1]]
    return Nodes(mapped.forward(v), weights, coarse, edge)


def _discrete(law: Law, depth: float, count: int) -> Nodes | None:
    counts = parts(law)[0]
    first, last = (counts.quantile(np.exp(-depth), upper) for upper in (False, True))
    if not np.all(last - first <= count):
        return None
    every_k = first + np.arange(np.max(last - first) + 1)[:, None]
    k, weights = np.minimum(every_k, last), counts.pdf(every_k) * (every_k <= last)
    weights /= weights.sum(axis=0)
    least, most = counts.support()
    edge = weights * (((k == first) & (k > least)) | ((k == last) & (k < most)))
    return Nodes(law.forward(k) if isinstance(law, MappedCount) else k, weights, weights, edge)


def continuous_nodes(law: Law, depth: float, count: int) -> Nodes:
    if not isinstance(law, MixtureLaw):
        return _trapezoid(law, depth, count)
    pieces = []
    for share, component in zip(law.weights, law.components, strict=True):
        values, *weights = continuous_nodes(component, depth, count)
        scaled = (share * each for each in weights)
        pieces.append(np.broadcast_arrays(values, *scaled, np.empty(law.shape))[:-1])
    return Nodes(*map(np.concatenate, zip(*pieces, strict=True)))


def nodes_of(law: Law, depth: float, count: int) -> Nodes | None:
    """About `count` nodes, out to where the density is exp(-depth); None if a count needs more.

    The law has at most one axis. All simple maps of one quantity get the same weights.
    """
    return (_discrete if law.discrete else continuous_nodes)(law, depth, count)
