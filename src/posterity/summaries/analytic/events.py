"""The probability of an event that cuts one quantity in one or more places."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array, Numbers
from ...estimate import Estimate
from ...graph import bijectors
from ...graph.expressions import Constant, Elementwise, sides_of
from ...graph.law import Law, Measured
from ...graph.rewrite import peel, push_indices, same
from ...graph.variable import Kind, Variable
from .mapped import Derived
from .reading import allowed, read_law
from .results import to_estimate

MOST_PAIRS = 2500  # of two mixtures' components; "auto" leaves more to Monte Carlo


class Cut(NamedTuple):
    """The event `quantity > at`, or `quantity >= at` if it is `closed`."""

    quantity: Variable
    at: Numbers
    closed: bool

    def tail(self, law: Law, upper: bool) -> Measured:
        step_down = self.closed and law.has_atoms
        return law.measure_tail(np.nextafter(self.at, -np.inf) if step_down else self.at, upper)


# An event's truth, given that of each cut.
Formula = Callable[[Sequence[bool | Array]], bool | Array]


def _comparison(event: Elementwise, cuts: list[Cut]) -> Formula:
    left, right, below, equal, above = sides_of(event)
    at: Numbers = 0.0
    if isinstance(right, Constant):
        at = right.value
    else:
        left = Elementwise(np.subtract, (left, right), Kind.REAL)

    def cut(closed: bool) -> Formula:
        number = len(cuts)
        if isinstance(left, Elementwise) and left.function is np.absolute:
            cuts.extend([Cut(left.parents[0], at, closed), Cut(left.parents[0], -at, not closed)])
            return lambda truths: truths[number] | (truths[number + 1] ^ True)
        cuts.append(Cut(left, at, closed))
        return lambda truths: truths[number]

    # The event's truth flips at each cut that the quantity passes.
    if below != above:
        passes = cut(closed=equal == above)
        return lambda truths: passes(truths) ^ below
    reaches, passes = cut(True), cut(False)
    return lambda truths: (reaches(truths) & (passes(truths) ^ True)) ^ below


def _formula(event: Variable, cuts: list[Cut]) -> Formula | None:
    """Also appends the cuts that the formula refers to."""
    if not isinstance(event, Elementwise):
        return None
    if event.is_comparison:
        return _comparison(event, cuts)
    if not event.operation.takes_events:
        return None
    operands = [each for parent in event.parents if (each := _formula(parent, cuts))]
    if len(operands) < len(event.parents):
        return None
    return lambda truths: event.function(*(operand(truths) for operand in operands))


def _between_cuts(formula: Formula, cuts: list[Cut], laws: list[Law]) -> Measured:
    """Adds up the stretches between neighbouring cuts on which the formula holds."""
    rising, tails = [], []
    for cut, law in zip(cuts, laws, strict=True):
        chain = [step for each in peel(cut.quantity)[1] for step in each.steps() or ()]
        rising.append(bijectors.rising(tuple(chain)))
        tails.append([cut.tail(law, upper) for upper in (False, True)])
    # Each cut's probabilities below and above it, on the axis of the quantity that they share.
    sides: list[tuple[Numbers, Numbers]] = [
        (np.where(up, low.value, high.value), np.where(up, high.value, low.value))
        for up, (low, high) in zip(rising, tails, strict=True)
    ]
    odds = [np.log(below) - np.log(above) for below, above in sides]
    total: Numbers = 0.0
    for i, (below, above) in enumerate([(0.0, 1.0), *sides], -1):  # the start of each stretch
        next_below, next_above, truths = np.ones(()), np.zeros(()), []
        for j, (up, (own_below, own_above)) in enumerate(zip(rising, sides, strict=True)):
            is_later = i < 0 or (odds[j] >= odds[i] if j > i else odds[j] > odds[i])
            next_below = np.minimum(next_below, np.where(is_later, own_below, 1.0))
            next_above = np.maximum(next_above, own_above * is_later)
            truths.append(is_later != up)
        mass = np.where(next_below < above, next_below - below, above - next_above)
        total = total + mass * formula(truths)
    # A stretch takes its mass from the smaller tails, unless it spans the middle.
    error = sum(
        np.where(total < 0.01, np.where(low.value < high.value, low.error, high.error), worse)
        for low, high in tails
        for worse in [np.maximum(low.error, high.error)]
    )
    evaluations = sum(each.evaluations for pair in tails for each in pair)
    return Measured(np.clip(total, 0.0, 1.0), error, evaluations)


def _has_masses(law: Law) -> bool:
    """Whether each value has the exact mass of one count. A map may round several to the same."""
    return law.discrete and law.method == "exact" and not isinstance(law, Derived)


def measure_probability(event: Variable, method: str) -> tuple[Measured, str] | None:
    """The probability, and the route that it counts as."""
    cuts: list[Cut] = []
    formula = _formula(push_indices(event), cuts)
    if formula is None:
        return None
    if not all(same(peel(cuts[0].quantity)[0], peel(cut.quantity)[0]) for cut in cuts[1:]):
        return None
    most_pairs = MOST_PAIRS if method == "auto" else np.inf
    laws = [law for cut in cuts if (law := allowed(read_law(cut.quantity, most_pairs), method))]
    if len(laws) < len(cuts):
        return None
    if len(cuts) == 1:
        measured = cuts[0].tail(laws[0], bool(formula([True])))
    elif len(cuts) == 2 and getattr(event, "function", None) is np.equal and _has_masses(laws[0]):
        measured = Measured(laws[0].pdf(cuts[0].at))
    else:
        measured = _between_cuts(formula, cuts, laws)
    return measured, laws[0].method


@np.errstate(all="ignore")
def probability(event: Variable, method: str, tol: float | None) -> Estimate | None:
    found = measure_probability(event, method)
    return found and to_estimate(*found, event.shape, method, tol, possible=(0.0, 1.0))
