"""Moments of a smooth function of one or two distributions, by nested sums and integrals.

A continuous source is integrated over w, where its unconstrained form has the value
location + STRETCH * width * sinh(w). Most integrands need only evenly spaced nodes in w, a quarter
as many as Gauss panels take to vouch for the same accuracy. The rest get adaptive panels.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate.panels import integrate
from ..._typing import Floats, Numbers
from ...graph.arrays import Indexed
from ...graph.dependence import ancestry, independent
from ...graph.expressions import Constant
from ...graph.law import Law
from ...graph.rewrite import peel, push_indices, same
from ...graph.variable import Variable
from .formulas import Moments
from .mapped import is_unconstrained, parts, unconstrained, value_at
from .reading import single_law
from .smooth import NoRouteError, is_smooth, smooth_function, steep_arguments

STRETCH = 3.0  # the axis is even within about this many widths of the peak, and geometric beyond
FURTHEST = 700.0  # on that axis
TOLERANCE = 1e-11
# Log weights: of the last nodes that always count, of those that show whether a tail has ended,
# and of the last that can count.
BULK, FAR, LAST = -45.0, -500.0, -650.0
EVEN_STEPS = (64, 128)  # of the rules that are tried before the panels
MOST_SPLITS, MOST_PANELS = 24, 32
MOST_TERMS = {1: 2**15, 2: 2**10}  # of a sum over a count, by the number of sources
PANEL_NODES = 256  # about how many one integral takes
POINTS_AT_ONCE = 2**17


class Nodes(NamedTuple):
    """Each field has the shape (nodes, entries), or (nodes, 1)."""

    values: Numbers
    log_weights: Numbers
    unconstrained: Numbers


def _leaves_of(law: Law) -> list[Law]:
    """The components of a continuous mixture, which are integrated side by side."""
    nested = () if law.discrete else law.components
    return [leaf for each in nested for leaf in _leaves_of(each)] or [law]


def _has_nodes(law: Law) -> bool:
    return law.has_atoms == law.discrete and all(
        each.method == "exact" and (each.discrete or is_unconstrained(unconstrained(each)))
        for each in _leaves_of(law)
    )


def _nodes(law: Law, points: Floats) -> Nodes:
    """At these counts, or at these values of w for each component in turn."""
    if law.discrete:
        counts = parts(law)[0]
        k = np.minimum(points, counts.support()[1])
        return Nodes(value_at(law, k), counts.logpdf(points), k)
    if law.components:
        pieces = []
        for weight, component in zip(law.weights, law.components, strict=True):
            values, logs, v = _nodes(component, points)
            fields = np.broadcast_arrays(values, logs + np.log(weight), v, np.empty(law.shape))
            pieces.append(fields[:3])
        return Nodes(*map(np.concatenate, zip(*pieces, strict=True)))
    mapped = unconstrained(law)
    middle, width = mapped.base.peak()
    v = middle + STRETCH * width * np.sinh(points)
    logs = mapped.base.logpdf(v) + np.log(STRETCH * width * np.cosh(points))
    return Nodes(mapped.forward(v), logs, v)


def _span(law: Law, log_tail: float) -> list[Numbers]:
    """The counts, or the values of w, between which all but two such tails lie."""
    if law.discrete:
        return [parts(law)[0].quantile(math.exp(log_tail), upper) for upper in (False, True)]
    low: Numbers = -0.5
    high: Numbers = 0.5
    for base in (unconstrained(each).base for each in _leaves_of(law)):
        middle, width = base.peak()
        down, up = (base.quantile(math.exp(log_tail), upper) - middle for upper in (False, True))
        low = np.fmin(low, np.arcsinh(down / (STRETCH * width)))
        high = np.fmax(high, np.arcsinh(up / (STRETCH * width)))
    return [np.maximum(low, -FURTHEST), np.minimum(high, FURTHEST)]


def _correlation(x: Variable, y: Variable) -> Numbers:
    """That of two jointly normal entries, or 0 if x and y are independent."""
    if independent(x, y):
        return 0.0
    if isinstance(x, Indexed) and isinstance(y, Indexed) and x.parents[0] is y.parents[0]:
        correlation = x.parents[0].normal_correlation(x.positions, y.positions)
        if correlation is not None:
            return correlation.clip(-1, 1)
    raise NoRouteError


class Expectation:
    """An expression with at most one axis, as a function of monotone maps of its sources.

    Its integrands have the shape (outputs, entries, outer nodes, inner nodes). The outputs are
    the scaled powers of the deviation from a first guess at the mean, and then a Lorentzian in
    each steep argument. Those have wide shoulders, which lead the panels to any narrow feature.
    """

    def __init__(self, x: Variable, order: int, steps: int | None) -> None:
        """`steps` is the number of even steps in w, or None for panels that the entries share."""
        self.entries, self.order, self.steps, self.evaluations = x.size, order, steps, 0
        self.sources: list[Variable] = []
        self.leaves: dict[Variable, tuple[Law, int]] = {}  # with the number of each one's source
        between, pending = [], [x]
        while pending:
            node = pending.pop()
            if isinstance(node, Constant) or node in self.leaves:
                continue
            if (law := single_law(node)) and _has_nodes(law):
                self.leaves[node] = law, self._number(peel(node)[0])
            elif node.is_entrywise and is_smooth(node):
                between.append(node)
                pending += node.parents
            else:
                raise NoRouteError
        if len(self.sources) not in MOST_TERMS:
            raise NoRouteError
        self.correlation = _correlation(*self.sources) if len(self.sources) == 2 else 0.0
        # Simplifying a density's formula may reach past a leaf, to the source beneath it.
        steep = [
            each
            for each in steep_arguments(between)
            if not any(
                node.is_random and node not in self.leaves
                for node in ancestry((each,), self.leaves)
            )
        ]
        self.function = smooth_function(x, between, list(self.leaves), steep)
        self.outputs = order + len(steep)
        self.laws = {axis: law for law, axis in self.leaves.values()}
        self.scales: tuple[Floats, Floats, Floats] | None = None
        self.far = np.zeros(x.size)  # the largest term at the end of a tail

    def _number(self, source: Variable) -> int:
        if not any(same(source, known) for known in self.sources):
            self.sources.append(source)
        return next(i for i, known in enumerate(self.sources) if same(source, known))

    @cached_property
    def spans(self) -> dict[int, list[Numbers]]:
        """Panels reach further by themselves; a sum beside them takes every count at once."""
        return {
            axis: _span(law, LAST if law.discrete and not self.steps else BULK)
            for axis, law in self.laws.items()
        }

    def usual_points(self) -> float:
        """About how many one entry takes."""
        points = 1.0
        for axis, law in self.laws.items():
            if not law.discrete:
                points *= (self.steps or PANEL_NODES) * len(_leaves_of(law))
                continue
            terms = np.max(self.spans[axis][1] - self.spans[axis][0], initial=0) + 1
            if not terms <= MOST_TERMS[len(self.laws)] * (1 if self.steps else 4):
                raise NoRouteError
            points *= terms
        return points

    def _nodes_on(self, axis: int, points: Floats) -> tuple[dict[Variable, Nodes], Floats]:
        """The nodes of each leaf of one source, and their log weights with the entries first."""
        nodes = {leaf: _nodes(law, points) for leaf, (law, at) in self.leaves.items() if at == axis}
        logs = next(iter(nodes.values())).log_weights
        return nodes, np.fmax(np.transpose(logs), -np.inf, order="C")

    def _outputs(self, nodes: dict[Variable, Nodes], outer_logs: Floats, logs: Floats) -> Floats:
        """The integrands at these nodes of each leaf, before they are weighted."""
        shape, values = (self.entries, outer_logs.shape[1], logs.shape[2]), []
        for leaf, (law, axis) in self.leaves.items():
            at = np.expand_dims(np.transpose(nodes[leaf].values), len(self.laws) - axis)
            if axis and np.any(rho := self.correlation):
                first = np.asarray(next(iter(nodes.values())).unconstrained)[:, None]
                mixed = first * rho + nodes[leaf].unconstrained * np.sqrt((1 - rho) * (1 + rho))
                at = np.moveaxis(np.asarray(unconstrained(law).forward(mixed)), -1, 0)
            at = np.broadcast_to(at, (len(at), *shape[1:])).reshape(len(at), -1)
            values.append(at if len(at) > 1 else at[0])
        result, steep = self.function(*values)
        result = result.reshape(-1, *shape[1:])
        self.evaluations += math.prod(shape)
        if self.scales is None:
            rows, columns = (slice(None, None, min(4, 1 + length // 32)) for length in shape[1:])
            log_weights = outer_logs[:, rows] + logs[..., columns]
            self.scales = self._first_guess(result[:, rows, columns], log_weights)
        (centre, spread, unit), outputs = self.scales, np.empty((self.outputs, *shape))
        np.divide(np.subtract(result, centre, out=outputs[0]), unit, out=outputs[0])
        if self.order == 2:
            np.multiply(outputs[0], outputs[0] * (unit / spread), out=outputs[1])
        for output, argument in zip(outputs[self.order :], steep, strict=True):
            output.reshape(self.entries, -1)[:] = 1 / (100 + argument * argument)
        return outputs

    def _first_guess(self, values: Floats, log_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, the mean absolute deviation, and a unit of which TOLERANCE covers rounding."""
        weights = np.exp(log_weights)
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        values = np.where(np.isfinite(values) & (log_weights > BULK), values, 0.0)
        centre = (weights * values).sum(axis=(1, 2), keepdims=True)
        spread = (weights * np.abs(values - centre)).sum(axis=(1, 2), keepdims=True)
        # A narrow feature that these nodes have missed must not overflow once it is found.
        spread += np.spacing(np.abs(centre)) + 1e-140 * (self.outputs > self.order)
        return centre, spread, spread + 4e-4 * np.abs(centre)

    def _masked(self, terms: Floats, logs: Floats, outer_logs: Floats) -> Floats:
        """The weighted terms without those beyond the range of doubles. Notes the last of them."""
        if logs.min() > FAR and np.abs(terms).max() < 1e100:
            return terms
        finite = np.isfinite(terms)
        if np.any(~finite & (logs > BULK)):
            raise NoRouteError
        terms = np.where(finite & (logs > LAST), terms, 0.0)
        sizes = np.abs(terms[self.order - 1]) * np.exp(outer_logs)
        is_far = (logs < FAR) | (np.log(sizes) - logs > -FAR)
        self.far = np.fmax(self.far, np.where(is_far, sizes, 0.0).max(axis=(1, 2)))
        return terms

    def _integrate(
        self, axis: int, terms_at: Callable[[Floats], Floats], rtol: Floats, atol: Floats
    ) -> Floats:
        """Over one source: the integrals, their errors and those of their absolute values."""
        law, (low, high), shape = self.laws[axis], self.spans[axis], atol.shape
        if law.discrete:
            least, most = parts(law)[0].support()
            k = low + np.arange(np.max(high - low) + 1)[:, None]
            sizes = np.abs(terms := terms_at(k))
            edges = sizes[..., 0] * (k[0] > least)[:, None]
            edges += sizes[..., -1] * (k[-1] < most)[:, None]
            is_moment = rtol == TOLERANCE
            return np.array([terms.sum(axis=-1), 300 * edges * is_moment, sizes.sum(axis=-1)])

        def summed_over_components(w: Floats) -> Floats:
            terms = terms_at(w).reshape(*shape, -1, len(w))
            return terms.sum(axis=-2) if terms.shape[-2] > 1 else terms[..., 0, :]

        if self.steps:  # the error is the change from every other node, and what lies beyond
            step = np.atleast_1d(high - low) / self.steps
            terms = summed_over_components(low + step * np.arange(self.steps + 1)[:, None])
            ones, signs = np.ones(self.steps + 1), np.resize([1.0, -1.0], self.steps + 1)
            edges = 300 * (abs(terms[..., 0]) + abs(terms[..., -1])) * (rtol == TOLERANCE)
            sums = terms @ ones, abs(terms @ signs) + edges, np.abs(terms, out=terms) @ ones
            return np.array([each * step[:, None] for each in sums])
        low, high = np.min(low), np.max(high)
        totals, _ = integrate(
            lambda w, _: summed_over_components(w.reshape(-1, 1)),
            np.clip([[low, -2.5, 0.0, 2.5, high]], low, high),
            np.broadcast_to(rtol, shape).ravel(),
            *(atol.ravel(), atol.size, MOST_SPLITS, MOST_PANELS, FURTHEST),
        )
        return totals.reshape(3, *shape)

    def _totals(self) -> tuple[Floats, Floats]:
        """The results of `_integrate` over all sources, and the errors that were allowed."""
        is_moment = (np.arange(self.outputs) < self.order)[:, None, None]
        # Two even rules can agree by luck about a feature that neither resolves.
        rtol = np.where(is_moment, TOLERANCE, 1e-6 if self.steps else 1e-3)
        atol = np.where(is_moment, TOLERANCE, 1e-30) + np.zeros((self.entries, 1))
        powers = np.where(is_moment, 1.0, 0.25)[..., None]  # features count even far out

        def inner(outer: dict[Variable, Nodes], outer_logs: Floats) -> Floats:
            def terms_at(points: Floats) -> Floats:
                nodes, logs = self._nodes_on(len(self.laws) - 1, points)
                terms = self._outputs(outer | nodes, outer_logs, logs := logs[:, None])
                terms *= np.exp(powers * logs)
                return terms if self.steps else self._masked(terms, logs + outer_logs, outer_logs)

            allowed = atol * np.exp(-powers * outer_logs)[..., 0]
            return self._integrate(len(self.laws) - 1, terms_at, rtol, allowed)

        def outer_terms(points: Floats) -> Floats:
            if len(points) > PANEL_NODES and not self.laws[0].discrete:  # to bound the memory
                halves = [outer_terms(half) for half in np.array_split(points, 2)]
                blocks = len(_leaves_of(self.laws[0]))
                return np.concatenate([h.reshape(*h.shape[:-1], blocks, -1) for h in halves], -1)
            nodes, logs = self._nodes_on(0, points)
            return (inner(nodes, logs[..., None]) * np.exp(powers[..., 0] * logs))[..., None, :]

        if len(self.laws) == 1:
            totals = inner({}, np.zeros((1, 1, 1)))
        else:  # the inner errors and sizes are integrated too, but refine nothing
            unlimited = np.full(atol.shape, np.inf)
            sums, errors, _ = self._integrate(
                0, outer_terms, rtol, np.array([atol, unlimited, unlimited])
            )
            totals = np.array([sums[0], sums[1] + errors[0], sums[2]])
        return totals[..., 0], (rtol * totals[2] + atol)[..., 0]

    def moments(self) -> Floats:
        """The four numbers of Moments, as rows."""
        (sums, errors, sizes), allowed = self._totals()
        assert self.scales is not None
        centre, spread, unit = (each.ravel() for each in self.scales)
        resolved, last = (
            np.all(errors <= (1 if self.steps else 30) * allowed, axis=0),
            self.order - 1,
        )
        errors = errors + 3e-14 * sizes + 300 * self.far
        mean, mean_error = centre + unit * sums[0], unit * errors[0] + 4e-15 * np.abs(centre)
        # The variance and its error, over unit * spread.
        variance = np.maximum(sums[last] - sums[0] ** 2 * (unit / spread), 0.0)
        error = errors[last] + 2 * np.abs(sums[0]) * errors[0] * (unit / spread)
        scale = np.sqrt(unit) * np.sqrt(spread)
        sd_error = scale * np.fmin(error / np.sqrt(variance), np.sqrt(error))
        found = np.array(
            [mean, scale * np.sqrt(variance), mean_error, sd_error + 4e-15 * np.abs(centre)]
        )
        found[2:, ~resolved] = np.inf
        too_heavy = self.far > 1e-14 * (sizes[last] + 1)
        found[:2, too_heavy], found[2:, too_heavy] = np.nan, 0.0
        return found


def integrated_moments(x: Variable, order: int) -> Moments | None:
    """The mean, and for `order` 2 the standard deviation too; None unless x is smooth."""
    results, evaluations, left = np.empty((4, x.size)), 0, np.arange(x.size)
    try:
        for steps in (*EVEN_STEPS, None):
            part = Expectation(x, order, steps)
            stride = max(1, int(POINTS_AT_ONCE / part.usual_points()))
            for first in range(0, len(left), stride):
                rows = left[first : first + stride]
                if x.ndim > 1 or len(rows) < x.size:
                    part = Expectation(push_indices(Indexed(x, rows)), order, steps)
                results[:, rows] = part.moments()
                evaluations += part.evaluations
            if not len(left := left[~np.isfinite(results[2, left])]):
                break
    except NoRouteError:
        return None
    mean, sd, mean_error, sd_error = results.reshape(4, *x.shape)
    return Moments(mean, sd, mean_error, sd_error, evaluations)
