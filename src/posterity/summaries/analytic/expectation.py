"""Moments of a smooth function of one or two distributions, by nested sums and integrals.

Most integrands need only evenly spaced nodes, a quarter as many as Gauss panels take to vouch for
the same accuracy. The rest get adaptive panels.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..._kernels.integrate.panels import integrate
from ..._typing import Array, Floats
from ...graph.arrays import Indexed
from ...graph.rewrite import push_indices
from ...graph.variable import Variable
from .formulas import Moments, sd_error_from
from .mapped import parts
from .smooth import NoRouteError
from .sources import FURTHEST, Nodes, SmoothExpression, components_of, span

TOLERANCE = 1e-11
# Log weights: of the last nodes that always count, of those that show whether a tail has ended,
# and of the last that can count.
BULK, FAR, LAST = -45.0, -500.0, -650.0
EVEN_STEPS = (64, 128)  # of the rules that are tried before the panels
MOST_SPLITS, MOST_PANELS = 24, 64
MOST_FEATURES = 16  # entries that share panels, if each may have a narrow feature of its own
MOST_TERMS = {1: 2**15, 2: 2**10}  # of a sum over a count, by the number of sources
LEAST_SPREAD = 1e-140  # of an expression that may have a narrow feature
PANEL_NODES = 256  # about how many one integral takes
POINTS_AT_ONCE = 2**17
MOST_MIXTURE_POINTS = 2**22  # of one entry; two mixtures take a grid for each pair of components
NO_NODES = Nodes({}, np.zeros((1, 1, 1)), np.zeros((1, 1, 1)))

# Weighted terms at some points; with panels, also given the integral that each point belongs to.
Terms = Callable[[Floats, Array | None], Floats]


class Expectation:
    """One attempt at the moments of an expression, by one rule.

    Its integrands have the shape (outputs, entries, outer nodes, inner nodes). The outputs are
    the scaled powers of the deviation from a first guess at the mean, and then a Lorentzian in
    each steep argument. Those have wide shoulders, which lead the panels to any narrow feature.
    Panels also integrate the density itself, to show that they have found all of it.
    """

    def __init__(self, expression: SmoothExpression, order: int, steps: int | None) -> None:
        """`steps` is the number of even steps, or None for panels that the entries share."""
        self.expression, self.order, self.steps, self.evaluations = expression, order, steps, 0
        self.entries, self.laws = expression.entries, expression.laws
        self.outputs = order + len(expression.steep) + (not steps)
        # Panels reach further by themselves; a sum beside them takes every count at once.
        self.spans = {
            axis: span(law, LAST if law.discrete and not steps else BULK)
            for axis, law in self.laws.items()
        }
        self.scales: tuple[Floats, Floats, Floats] | None = None
        self.far = np.zeros(self.entries)  # the largest term at the end of a tail
        self.has_mass = np.ones(self.entries, bool)
        self.narrowest = 1.0  # of the panels

    def usual_points(self) -> float:
        """About how many one entry takes."""
        points = 1.0
        for axis, law in self.laws.items():
            if not law.discrete:
                points *= (self.steps or PANEL_NODES) * len(components_of(law))
                continue
            terms = np.max(self.spans[axis][1] - self.spans[axis][0], initial=0) + 1
            if not terms <= MOST_TERMS[len(self.laws)] * (1 if self.steps else 4):
                raise NoRouteError
            points *= terms
        if points > MOST_MIXTURE_POINTS and any(law.components for law in self.laws.values()):
            raise NoRouteError
        return points

    def _nodes(self, axis: int, points: Floats) -> Nodes:
        nodes = self.expression.nodes(axis, points)
        if self.steps and not self.laws[axis].discrete:
            # Deviations from the first guess vanish just as well on nodes that miss the mass.
            mass = np.exp(nodes.log_weights).sum(axis=(1, 2)) * (points[1] - points[0])
            self.has_mass &= np.abs(mass - 1) < 1e-6
        return nodes

    def _outputs(self, outer: Nodes, inner: Nodes) -> Floats:
        """The integrands at these nodes, before they are weighted."""
        shape = self.entries, outer.log_weights.shape[1], inner.log_weights.shape[2]
        result, steep = self.expression.evaluate(outer, inner, shape[1:])
        self.evaluations += math.prod(shape)
        if self.scales is None:  # from a share of the nodes
            rows, columns = (slice(None, None, min(4, 1 + length // 32)) for length in shape[1:])
            logs = outer.log_weights[:, rows, columns] + inner.log_weights[..., columns]
            self.scales = self._first_guess(result[:, rows, columns], logs)
        (centre, spread, unit), outputs = self.scales, np.empty((self.outputs, *shape))
        np.divide(np.subtract(result, centre, out=outputs[0]), unit, out=outputs[0])
        if self.order == 2:
            np.multiply(outputs[0], outputs[0] * (unit / spread), out=outputs[1])
        for output, argument in zip(outputs[self.order :], steep, strict=False):
            output.reshape(self.entries, -1)[:] = 1 / (100 + argument * argument)
        if not self.steps:
            outputs[-1] = 1.0
        return outputs

    def _first_guess(self, values: Floats, log_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, the mean absolute deviation, and a unit of which TOLERANCE covers rounding."""
        weights = np.exp(log_weights)
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        values = np.where(np.isfinite(values) & (log_weights > BULK), values, 0.0)
        centre = (weights * values).sum(axis=(1, 2), keepdims=True)
        spread = (weights * np.abs(values - centre)).sum(axis=(1, 2), keepdims=True)
        # A narrow feature that these nodes have missed must not overflow once it is found.
        spread += np.spacing(np.abs(centre)) + LEAST_SPREAD * bool(self.expression.steep)
        return centre, spread, spread + 4e-4 * np.abs(centre)

    def _masked(self, terms: Floats, logs: Floats, outer_logs: Floats) -> Floats:
        """The weighted terms without those beyond the range of doubles. Notes the last of them."""
        logs = logs + outer_logs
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

    def _integrate(self, axis: int, terms_at: Terms, rtol: Floats, atol: Floats) -> Floats:
        """Over one source: the integrals, their errors and those of their absolute values."""
        law, (low, high), shape = self.laws[axis], self.spans[axis], atol.shape
        if law.discrete:
            least, most = parts(law)[0].support()
            k = low + np.arange(np.max(high - low) + 1)[:, None]
            sizes = np.abs(terms := terms_at(k, None))
            edges = sizes[..., 0] * (k[0] > least)[:, None]
            edges += sizes[..., -1] * (k[-1] < most)[:, None]
            is_moment = rtol == TOLERANCE
            return np.array([terms.sum(axis=-1), 300 * edges * is_moment, sizes.sum(axis=-1)])

        def summed_over_components(w: Floats, owners: Array | None = None) -> Floats:
            terms = terms_at(w, owners)
            terms = terms.reshape(*terms.shape[:-1], -1, len(w))
            return terms.sum(axis=-2) if terms.shape[-2] > 1 else terms[..., 0, :]

        if self.steps:  # the error is the change from every other node, and what lies beyond
            step = np.atleast_1d(high - low) / self.steps
            terms = summed_over_components(low + step * np.arange(self.steps + 1)[:, None])
            ones, signs = np.ones(self.steps + 1), np.resize([1.0, -1.0], self.steps + 1)
            edges = 300 * (abs(terms[..., 0]) + abs(terms[..., -1])) * (rtol == TOLERANCE)
            sums = terms @ ones, abs(terms @ signs) + edges, np.abs(terms, out=terms) @ ones
            return np.array([each * step[:, None] for each in sums])

        def integrand(w: Floats, owners: Array) -> Floats:
            self.narrowest = min(self.narrowest, np.min(w[:, -1] - w[:, 0]))
            return summed_over_components(w.reshape(-1, 1), owners.repeat(w.shape[1]))

        # Each outer node has its own panels, since a feature may move with it.
        count, low, high = shape[-1], np.min(low), np.max(high)
        breaks = np.clip([[low, -2.5, 0.0, 2.5, high]] * count, low, high)
        relative, absolute = (
            np.broadcast_to(each, shape).reshape(-1, count).T for each in (rtol, atol)
        )
        totals, _ = integrate(
            integrand,
            breaks,
            relative,
            absolute,
            atol.size // count,
            MOST_SPLITS,
            MOST_PANELS,
            FURTHEST,
        )
        return totals.swapaxes(1, 2).reshape(3, *shape)

    def _totals(self) -> tuple[Floats, Floats]:
        """The results of `_integrate` over all sources, and the errors that were allowed."""
        is_moment = (np.arange(self.outputs) < self.order)[:, None, None]
        # Two even rules can agree by luck about a feature that neither resolves.
        rtol = np.where(is_moment, TOLERANCE, 1e-6 if self.steps else 1e-3)
        atol = np.where(is_moment, TOLERANCE, 1e-30) + np.zeros((self.entries, 1))
        powers = np.where(is_moment, 1.0, 0.25)[..., None]  # features count even far out
        if not self.steps:
            powers[-1] = 1.0

        def over_inner(outer: Nodes) -> Floats:
            def terms_at(points: Floats, owners: Array | None) -> Floats:
                inner = self._nodes(len(self.laws) - 1, points)
                logs = inner.log_weights
                own = outer if owners is None else outer.gathered(np.resize(owners, logs.shape[2]))
                terms = self._outputs(own, inner)
                terms *= np.exp(powers * logs)
                return terms if self.steps else self._masked(terms, logs, own.log_weights)

            allowed = atol * np.exp(-powers * outer.log_weights)[..., 0]
            return self._integrate(len(self.laws) - 1, terms_at, rtol, allowed)

        def outer_terms(points: Floats, _: Array | None) -> Floats:
            outer = self._nodes(0, points)
            return (over_inner(outer) * np.exp(powers * outer.log_weights)[..., 0])[..., None, :]

        if len(self.laws) == 1:
            totals = over_inner(NO_NODES)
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
        resolved = np.all(errors <= (1 if self.steps else 30) * allowed, axis=0)
        if not self.steps:
            self.has_mass &= np.abs(sums[-1] - 1) < 1e-6 + errors[-1]
        last = self.order - 1
        # The nodes are rounded, which shifts a narrow feature among them. The mass of a Lorentzian
        # shows the width of an entry's own feature, where the panels may be another entry's.
        width = np.maximum(self.narrowest, 100 * sizes[self.order :].min(axis=0, initial=1.0))
        errors = errors + (3e-14 + 4e-15 / width) * sizes + 300 * self.far
        mean, mean_error = centre + unit * sums[0], unit * errors[0] + 4e-15 * np.abs(centre)
        if self.expression.steep:  # where it is flat on every node, it may vary beyond them
            mean_error += np.where(sizes[0] == 0, math.exp(BULK), TOLERANCE * LEAST_SPREAD)
        # The variance and its error, over unit * spread.
        variance = np.maximum(sums[last] - sums[0] ** 2 * (unit / spread), 0.0)
        error = errors[last] + 2 * np.abs(sums[0]) * errors[0] * (unit / spread)
        scale = np.sqrt(unit) * np.sqrt(spread)
        if self.expression.steep:  # a spread far below LEAST_SPREAD is lost in the tolerance
            error += TOLERANCE * (LEAST_SPREAD / scale) ** 2
        sd_error = scale * sd_error_from(np.sqrt(variance), error)
        found = np.array(
            [mean, scale * np.sqrt(variance), mean_error, sd_error + 4e-15 * np.abs(centre)]
        )
        found[2:, ~(resolved & self.has_mass)] = np.inf
        too_heavy = self.far > 1e-14 * (sizes[last] + 1)
        found[:2, too_heavy], found[2:, too_heavy] = np.nan, 0.0
        return found


def integrated_moments(x: Variable, order: int) -> Moments | None:
    """The mean, and for `order` 2 the standard deviation too; None unless x is smooth."""
    results, evaluations, left = np.empty((4, x.size)), 0, np.arange(x.size)
    try:
        whole = SmoothExpression(x)
        for steps in (*EVEN_STEPS, None):
            part = Expectation(whole, order, steps)
            stride = max(1, int(POINTS_AT_ONCE / part.usual_points()))
            stride = min(stride, MOST_FEATURES) if whole.steep and not steps else stride
            for first in range(0, len(left), stride):
                rows = left[first : first + stride]
                if x.ndim > 1 or len(rows) < x.size:
                    part = Expectation(
                        SmoothExpression(push_indices(Indexed(x, rows))), order, steps
                    )
                results[:, rows] = part.moments()
                evaluations += part.evaluations
            if not len(left := left[~np.isfinite(results[2, left])]):
                break
    except NoRouteError:
        return None
    mean, sd, mean_error, sd_error = results.reshape(4, *x.shape)
    return Moments(mean, sd, mean_error, sd_error, evaluations)
