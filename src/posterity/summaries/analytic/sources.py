"""Reads an expression as a smooth function of one or two distributions, and evaluates it on nodes.

A count's nodes are its values. A continuous source's are values of w, at which its unconstrained
form is location + STRETCH * width * sinh(w).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._typing import Array, Floats, Numbers, Shape
from ...graph.arrays import Indexed
from ...graph.dependence import ancestry, independent
from ...graph.expressions import Constant
from ...graph.law import Law
from ...graph.rewrite import peel, same
from ...graph.variable import Variable
from .mapped import is_unconstrained, parts, unconstrained, value_at
from .reading import single_law
from .smooth import NoRouteError, is_smooth, smooth_function, steep_arguments

STRETCH = 3.0  # the axis is even within about this many widths of the peak, and geometric beyond
FURTHEST = 700.0  # on that axis


class Nodes(NamedTuple):
    """Those of one source. Every array broadcasts to (entries, outer nodes, inner nodes)."""

    values: dict[Variable, Floats]  # of each of its leaves
    log_weights: Floats
    unconstrained: Floats

    def gathered(self, rows: Array) -> Nodes:
        """These of the outer nodes, laid along the inner axis."""
        values = {leaf: each[:, None, rows, 0] for leaf, each in self.values.items()}
        return Nodes(values, *(each[:, None, rows, 0] for each in self[1:]))


def components_of(law: Law) -> list[Law]:
    """Those of a continuous mixture, which are integrated side by side."""
    nested = () if law.discrete else law.components
    return [leaf for each in nested for leaf in components_of(each)] or [law]


def _has_nodes(law: Law) -> bool:
    return law.has_atoms == law.discrete and all(
        each.method == "exact" and (each.discrete or is_unconstrained(unconstrained(each)))
        for each in components_of(law)
    )


def _at(law: Law, points: Floats) -> list[Numbers]:
    """The values, log weights and unconstrained values, for each component in turn."""
    if law.discrete:
        counts = parts(law)[0]
        k = np.minimum(points, counts.support()[1])
        return [value_at(law, k), counts.logpdf(points), k]
    if law.components:
        pieces = []
        for weight, component in zip(law.weights, law.components, strict=True):
            values, logs, v = _at(component, points)
            pieces.append(
                np.broadcast_arrays(values, logs + np.log(weight), v, np.empty(law.shape))
            )
        return [np.concatenate([piece[field] for piece in pieces]) for field in range(3)]
    mapped = unconstrained(law)
    middle, width = mapped.base.peak()
    v = middle + STRETCH * width * np.sinh(points)
    return [mapped.forward(v), mapped.base.logpdf(v) + np.log(STRETCH * width * np.cosh(points)), v]


def span(law: Law, log_tail: float) -> list[Numbers]:
    """The counts, or the values of w, between which all but two such tails lie."""
    if law.discrete:
        return [parts(law)[0].quantile(math.exp(log_tail), upper) for upper in (False, True)]
    low: Numbers = -0.5
    high: Numbers = 0.5
    for base in (unconstrained(each).base for each in components_of(law)):
        middle, width = base.peak()
        down, up = (base.quantile(math.exp(log_tail), upper) - middle for upper in (False, True))
        low = np.fmin(low, np.arcsinh(down / (STRETCH * width)))
        high = np.fmax(high, np.arcsinh(up / (STRETCH * width)))
    # A quantile may round to an end of the support, which says nothing of where the mass lies.
    return [np.where(low > -FURTHEST, low, -4.0), np.where(high < FURTHEST, high, 4.0)]


def _correlation(x: Variable, y: Variable) -> Numbers:
    """That of two jointly normal entries, or 0 if x and y are independent."""
    if independent(x, y):
        return 0.0
    if isinstance(x, Indexed) and isinstance(y, Indexed) and x.parents[0] is y.parents[0]:
        correlation = x.parents[0].normal_correlation(x.positions, y.positions)
        if correlation is not None:
            return correlation.clip(-1, 1)
    raise NoRouteError


class SmoothExpression:
    """An expression with at most one axis, as a function of its leaves: maps of its sources."""

    def __init__(self, x: Variable) -> None:
        self.entries = x.size
        self.sources: list[Variable] = []
        self.leaves: dict[Variable, tuple[Law, int]] = {}  # with the number of each one's source
        within: list[Variable] = []
        between, pending = [], [x]
        while pending:
            node = pending.pop()
            if isinstance(node, Constant) or node in self.leaves:
                continue
            if (law := single_law(node)) and _has_nodes(law):
                source = peel(node)[0]
                self.leaves[node] = law, self._number(source)
                # A steep argument within a leaf becomes a leaf too, so that it can be watched.
                found = [] if law.discrete else steep_arguments(ancestry((node,), {source}))
                within, pending = within + found, pending + found
            elif node.is_entrywise and is_smooth(node):
                between.append(node)
                pending += node.parents
            else:
                raise NoRouteError
        if len(self.sources) not in (1, 2):
            raise NoRouteError
        self.correlation = _correlation(*self.sources) if len(self.sources) == 2 else 0.0
        self.steep = list(
            filter(self._rests_on_leaves, dict.fromkeys(steep_arguments(between) + within))
        )
        self.function = smooth_function(x, between, list(self.leaves), self.steep)
        self.laws = {axis: law for law, axis in self.leaves.values()}

    def _number(self, source: Variable) -> int:
        if not any(same(source, known) for known in self.sources):
            self.sources.append(source)
        return next(i for i, known in enumerate(self.sources) if same(source, known))

    def _rests_on_leaves(self, x: Variable) -> bool:
        """Simplifying a density's formula may reach past a leaf, to the source beneath it."""
        return all(
            node in self.leaves or not node.is_random for node in ancestry((x,), self.leaves)
        )

    def nodes(self, axis: int, points: Floats) -> Nodes:
        """Those of one source, at points of shape (nodes, entries or 1). The last one is inner."""
        own = {leaf: _at(law, points) for leaf, (law, at) in self.leaves.items() if at == axis}
        place = np.s_[:, None] if axis == len(self.sources) - 1 else np.s_[..., None]
        _, logs, v = next(iter(own.values()))
        values = {leaf: np.transpose(fields[0])[place] for leaf, fields in own.items()}
        logs = np.fmax(np.transpose(logs), -np.inf, order="C")
        return Nodes(values, logs[place], np.transpose(v)[place])

    def evaluate(self, outer: Nodes, inner: Nodes, grid: Shape) -> tuple[Floats, list[Array]]:
        """Its values, of shape (entries or 1, *grid), and its steep arguments with a flat grid."""
        given = outer.values | inner.values
        if np.any(rho := self.correlation):
            mixed = outer.unconstrained.T * rho + inner.unconstrained.T * np.sqrt(
                (1 - rho) * (1 + rho)
            )
            for leaf in inner.values:
                given[leaf] = np.transpose(unconstrained(self.leaves[leaf][0]).forward(mixed))
        flat = (
            np.broadcast_to(given[leaf], (len(given[leaf]), *grid)).reshape(len(given[leaf]), -1)
            for leaf in self.leaves
        )
        result, steep = self.function(*(each if len(each) > 1 else each[0] for each in flat))
        return result.reshape(-1, *grid), steep
