"""Moments of an expression from those of its parts, by linearity, independence and conditioning."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import cast

import numpy as np

from ..._inputs import POSITIVE
from ..._typing import Floats, Numbers
from ...distributions.base import Distribution
from ...distributions.conditional import conditional_moments
from ...distributions.family import Family
from ...distributions.form import Form
from ...distributions.mixture import Mixture
from ...graph.analysis import (
    ARRAY_STEPS,
    Analysis,
    is_whole,
    own_smoothness,
    pole_of,
    range_of,
    tails_of,
)
from ...graph.arrays import Indexed, MatrixProduct, Stacked
from ...graph.bijectors import every
from ...graph.expressions import Constant, Elementwise, call_ufunc
from ...graph.law import Law
from ...graph.operations import Smoothness, choose
from ...graph.passes import ancestry
from ...graph.plan import NO_KEY
from ...graph.rewrite import MOST_NODES, narrowed, push_indices, same
from ...graph.variable import Block, Kind, Variable
from .events import measure_probability
from .expectation import integrated_moments
from .formulas import Moments, closed_moments, mixed, sd_error_from
from .reading import read_law, single_law
from .smooth import has_own_nodes, on_own_nodes

ROUNDING = 2e-14
# A divisor is clear of 0 if its density there, per spread, is that of a normal tail below 1e-15.
NEGLIGIBLE_DENSITY = 8e-15
MOST_ENTRIES_ANALYSED = 200  # one by one, in a batch where some tails are heavy
MOST_PAIRS = 100  # of components, in a divisor that combines two mixtures


def _sum(a: Moments, b: Moments, sign: float = 1.0) -> Moments:
    """The standard deviation is that for independent terms."""
    mean_error = a.mean_error + b.mean_error + ROUNDING * (np.abs(a.mean) + np.abs(b.mean))
    return Moments(
        a.mean + sign * b.mean, np.hypot(a.sd, b.sd), mean_error, a.sd_error + b.sd_error
    )


def _product(a: Moments, b: Moments) -> Moments:
    """Of independent factors. One that is surely 0 cancels even a moment that does not exist."""
    a_error, b_error = (each.mean_error + ROUNDING * np.abs(each.mean) for each in (a, b))
    a_size, b_size = np.hypot(a.mean, a.sd), np.hypot(b.mean, b.sd)
    numbers = (
        a.mean * b.mean,
        np.hypot(np.where(a.sd, a.sd * b_size, 0.0), np.where(a.mean, a.mean * b.sd, 0.0)),
        a_error * np.abs(b.mean) + b_error * np.abs(a.mean),
        a.sd_error * b_size + b.sd_error * a_size + a_error * b.sd + b_error * a.sd,
    )
    mean, sd, mean_error, sd_error = (
        np.where((a_size == 0) | (b_size == 0), 0.0, each) for each in numbers
    )
    return Moments(mean, sd, mean_error, sd_error)


def _with_law(law: Law) -> Variable:
    return Distribution(Form(partial(copy, cast(Family, law)), ())).broadcast_to(law.shape)


def _random_parts(x: Variable) -> list[Variable]:
    nodes = ancestry([x], parents_of=lambda node: node.parents * isinstance(node, Elementwise))
    return [node for node in nodes if not isinstance(node, Constant | Elementwise)]


def _has_pole(x: Elementwise) -> bool:
    """Whether every entry divides by a quantity with density or mass at 0."""
    divisor, first, last = pole_of(x), x.parents[0], x.parents[-1]
    if x.function is np.divide:
        # A function of just the divisor's random parts may share its zero, as in sin(x) / x.
        ours, theirs = _random_parts(first), _random_parts(last)
        divides = not all(
            any(same(part, other) for other in others)
            for parts, others in ((ours, theirs), (theirs, ours))
            for part in parts
        )
    elif x.function is np.power:
        divides = isinstance(last, Constant) and bool(np.all(last.value <= -1))
    else:
        divides = x.function is np.reciprocal
    if not divides or divisor is None or (law := read_law(divisor, MOST_PAIRS)) is None:
        return False
    if law.has_atoms:
        return law.discrete and bool(np.all(law.pdf(np.float64(0)) > 1e-15))
    low, high = law.support()
    if not np.all((low < 0) & (high > 0)):
        return False
    spread = law.quantile(0.15, True) / 2 - law.quantile(0.15, False) / 2
    return bool(np.all(law.pdf(np.float64(0)) * spread > NEGLIGIBLE_DENSITY))


def existence(x: Variable, order: int) -> tuple[Floats, Floats]:
    """Each entry's tail index, and its `infinite_moment`."""
    classes = [whole := tails_of(x)]
    is_heavy = whole.tail_index <= order and whole.size.exps < np.inf
    is_mixed = is_heavy and not whole.infinite_moment(order)
    if is_mixed and 0 < x.size <= MOST_ENTRIES_ANALYSED:
        entries = [x[index] for index in np.ndindex(x.shape)] if x.shape else [x]
        classes = [tails_of(narrowed(push_indices(each), 2)) for each in entries]
    facts = [(each.tail_index, each.infinite_moment(order)) for each in classes]
    indices, moments = np.broadcast_to(np.transpose(facts), (2, x.size))
    return indices, moments


class Propagation:
    """Takes an expression apart, down to the parts that a formula or a quadrature serves whole."""

    def __init__(self, x: Variable) -> None:
        self.analysis, self.evaluations = Analysis(), 0
        self.node_count = len(ancestry((x,)))
        self.known: dict[tuple[Variable, int], Moments | None] = {}

    def moments(self, x: Variable, order: int) -> Moments | None:
        """For `order` 1, the standard deviation is 0 for a constant, and otherwise unknown."""
        if isinstance(x, Constant):
            return Moments(x.value, 0.0)
        is_small = max(len(self.known), self.node_count) <= MOST_NODES  # for recursion
        if is_small and (x, order) not in self.known:
            self.known[x, order] = None
            found = self._of_independent_operands(x, order) or self._of_whole(x, order)
            self.evaluations += found.evaluations if found else 0
            found = found or self._of_other_steps(x, order)
            self.known[x, order] = found._replace(sd=np.nan) if found and order == 1 else found
        return self.known.get((x, order))

    def _each(self, order: int, *operands: Variable) -> list[Moments]:
        """The moments of them all, or nothing."""
        found = []
        for operand in operands:
            if (moments := self.moments(operand, order)) is None:
                return []
            found.append(moments)
        return found

    def _of_whole(self, x: Variable, order: int) -> Moments | None:
        """Of a monotone map of one distribution, or of a smooth function of two or of one fit."""
        if has_own_nodes(x):
            mean = on_own_nodes(x, "mean", None)
            sd = mean if mean is None or order == 1 else on_own_nodes(x, "std", None)
            if mean is None or sd is None:
                return None
            return Moments(mean.value, sd.value, mean.error, sd.error, sd.evaluations)
        law = single_law(x)
        closed = law and closed_moments(law, order)
        if closed and (order == 1 or every(closed.sd_error < np.inf)):
            return closed
        # The nodes may end long before a divergence begins, so the structure is asked first.
        tails = self.analysis.tails(x)
        if tails.infinite_moment(order):  # beside an infinite sd, any finite mean will do
            return Moments(np.float64(tails.infinite_moment(1)), np.inf)
        found = integrated_moments(x, order)
        if found and tails.tail_index <= order:  # which may be so in only some entries of a batch
            means, sds = (existence(x, each)[1].reshape(x.shape) for each in (1, order))
            found = found._replace(
                mean=np.where(means, means, found.mean), sd=np.where(sds, sds, found.sd)
            )
        if found and np.isnan(found.mean).any() and tails.tail_index > order:
            return None  # the moment exists, but lies beyond the nodes
        if closed and found:  # the formula stands in the entries where it keeps its digits
            known = closed.sd_error < np.inf
            sds, errors = np.where(known, closed.sd, found.sd), np.where(known, 0, found.sd_error)
            return closed._replace(sd=sds, sd_error=errors, evaluations=found.evaluations)
        return found

    def _of_independent_operands(self, x: Variable, order: int) -> Moments | None:
        if not isinstance(x, Elementwise):
            return None
        function, first, last = x.function, x.parents[0], x.parents[-1]
        if function is np.negative:
            function, last = np.multiply, Constant(-1.0)
        if function not in (np.add, np.subtract, np.multiply, np.divide):
            return None
        if not self.analysis.independent(first, last):
            return None
        if function is np.divide:
            last = (
                Constant(np.reciprocal(last.value))
                if isinstance(last, Constant)
                else call_ufunc(np.reciprocal, last)
            )
        if not (found := self._each(order, first, last)):
            return None
        if function is np.add or function is np.subtract:
            return _sum(found[0], found[1], 1.0 if function is np.add else -1.0)
        product = _product(*found)
        for factor, other in zip((first, last), found[::-1], strict=True):
            if np.isinf(other.mean).any() and not isinstance(factor, Constant):
                # An infinite mean needs a factor of one sign.
                low, high = law.support() if (law := single_law(factor)) else range_of(factor)
                undefined = np.isinf(other.mean) & (low < 0) & (high > 0)
                product = product._replace(mean=np.where(undefined, np.nan, product.mean))
        return product

    def _of_other_steps(self, x: Variable, order: int) -> Moments | None:
        whole = x.parents[0] if isinstance(x, Indexed) else x
        if (law := x.marginal()) and law.components:  # no one rule takes atoms and densities
            parts = x.parts if isinstance(x, Mixture) else map(_with_law, law.components)
            found = self._each(order, *parts)
            return mixed(law.weights, found) if found else None
        if isinstance(whole, Distribution):
            return self._by_conditioning(x, whole, order)
        if x.kind is Kind.EVENT and (measured := measure_probability(x, "auto")):
            p, error, _ = measured[0]
            sd = np.sqrt(p * (1 - p))
            return Moments(p, sd, error, sd_error_from(sd, error))
        if isinstance(x, ARRAY_STEPS) and own_smoothness(x) is Smoothness.SMOOTH:
            return self._of_linear_map(x, order)
        if not isinstance(x, Elementwise):
            return None
        if _has_pole(x):
            return Moments(np.nan, np.nan)
        if x.function is np.exp and x.parents[0].function in (np.add, np.subtract):
            return self._of_exponential_of_sum(x.parents[0], order)
        if x.function is choose:
            return self._of_choice(*x.parents, order=order)
        if order == 1 and (x.function is np.add or x.function is np.subtract):
            terms = self._each(1, *x.parents)
            # The infinite parts of dependent terms could cancel.
            if terms and np.all(np.isfinite(terms[0].mean) | np.isfinite(terms[1].mean)):
                return _sum(terms[0], terms[1], 1.0 if x.function is np.add else -1.0)
        return None

    def _of_exponential_of_sum(self, total: Variable, order: int) -> Moments | None:
        """As a product, if the terms are independent and no factor overflows."""
        first, last = total.parents
        last = last if total.function is np.add else -last
        if not self.analysis.independent(first, last):
            return None
        factors = (
            Constant(np.exp(term.value)) if isinstance(term, Constant) else call_ufunc(np.exp, term)
            for term in (first, last)
        )
        found = self._each(order, *factors)
        is_sound = found and all(POSITIVE.holds(each.mean) for each in found)
        return _product(*found) if is_sound else None

    def _of_choice(self, event: Variable, *choices: Variable, order: int) -> Moments | None:
        """Of np.where, as a mixture, if the event is independent of what it chooses between."""
        if not all(self.analysis.independent(event, each) for each in choices):
            return None
        opposite = Constant(1 - event.value) if isinstance(event, Constant) else ~event
        if not (found := self._each(order, event, opposite, *choices)):
            return None
        chosen, other = _product(found[0], found[2]), _product(found[1], found[3])
        sd = mixed([each.mean for each in found[:2]], found[2:]).sd
        return _sum(chosen, other)._replace(sd=sd)

    def _of_linear_map(self, x: Variable, order: int) -> Moments | None:
        """Of indexing, stacking, sums over a batch, and products with a known matrix."""
        uncertain = [each for each in x.parents if not isinstance(each, Constant)]
        adds = not isinstance(x, Indexed | Stacked)
        independent = adds and self.analysis.has_independent_entries(uncertain[0])
        if adds and (len(uncertain) > 1 or (order == 2 and not independent)):
            return None
        if not (found := self._each(order, *map(push_indices, x.parents))):
            return None

        def through(field: Callable[[Moments], Numbers], of_matrix: np.ufunc) -> Numbers:
            values = [
                of_matrix(own.mean)
                if isinstance(x, MatrixProduct) and isinstance(parent, Constant)
                else np.broadcast_to(field(own), parent.shape)
                for parent, own in zip(x.parents, found, strict=True)
            ]
            block = Block(NO_KEY, 1, {}, 1)
            return x.draw_block(block, *(each[..., None] for each in values))[..., 0]

        mean = through(lambda own: own.mean, np.positive)
        if adds and not np.isfinite(mean).all() and (len(found) > 1 or not independent):
            return None
        error = through(lambda own: own.mean_error + ROUNDING * np.abs(own.mean), np.abs)
        sd = np.sqrt(through(lambda own: np.square(own.sd), np.square))
        change = through(lambda own: own.sd_error * (2 * own.sd + own.sd_error), np.square)
        return Moments(mean, sd, error, sd_error_from(sd, change))

    def _by_conditioning(self, x: Variable, whole: Distribution, order: int) -> Moments | None:
        """Of entries of a distribution whose parameters are uncertain, by the tower rule."""
        if not (whole.parents and whole.has_independent_entries) or whole.form.check:
            return None
        named = zip(whole.form.parameters, whole.parents, strict=True)
        if any(parameter.domain.whole and not is_whole(value) for parameter, value in named):
            return None
        # A parameter that may leave its domain is guarded, which leaves the question to draws.
        if (formulas := conditional_moments(whole, order)) is None:
            return None
        given = [
            push_indices(Indexed(each, x.positions) if isinstance(x, Indexed) else each)
            for each in formulas
        ]
        mean = self.moments(given[0], order)
        if mean is None or order == 1:
            return mean
        if (variance := self.moments(given[1], 1)) is None:
            return None
        sd, error = np.sqrt(variance.mean), variance.mean_error
        return _sum(mean, Moments(0.0, sd, 0.0, sd_error_from(sd, error)))
