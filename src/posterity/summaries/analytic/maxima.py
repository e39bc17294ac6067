"""Which of several independent quantities is the largest, or the smallest.

Arrays here have the arms on the first axis and the experiments on the second. Laws come in a list,
with either one for each arm or one for all of them, and broadcast to those shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate import contest, general_contest
from ..._kernels.integrate.panels import rule
from ..._kernels.threads import map_on_threads
from ..._typing import Array, Floats, Numbers
from ...graph import bijectors
from ...graph.batches import take_law, take_values
from ...graph.bijectors import EXPIT, NEGATE, Affine, Chain, Curve
from ...graph.law import Law
from .arms import BETA, FAMILIES, GAMMA, STUDENT, as_affine
from .mapped import Mapped, unconstrained

ARMS_AT_ONCE = 2**13  # a few milliseconds of the kernel's work, which repays a thread
PROMISED_ERROR = 1e-9  # of a probability, apart from the error of the arms' own tails
LOG_STEEPEST = np.log(1e300)


class Contest(NamedTuple):
    best: Floats  # each arm's probability of being best
    error: Floats  # of any of those, or inf if the quadrature did not converge
    regret: Floats  # the expected loss from choosing the leader, the arm with the best mean
    regret_error: Floats


def compiled_contest(
    laws: Sequence[Law], gaps: Floats, present: Array, highest: bool, workers: int | None
) -> Contest | None:
    """None unless the arms are of one family. `gaps` are their means' distances from the best."""
    table, families = np.zeros((len(present), 6, present.shape[1])), set()
    for block, law in zip(np.split(table, len(laws)), map(unconstrained, laws), strict=True):
        form = law.base.standard_form()
        affine = form and as_affine(law.chain, FAMILIES[form[0]])
        if not (form and affine):
            return None
        families.add(FAMILIES[form[0]])
        block[:, 0], block[:, 1], block[:, 2] = *form[1:], affine.shift
        block[:, 3] = np.abs(affine.scale)
    family, shift, scale = families.pop(), table[:, 2], table[:, 3]
    unit, table[:, 5] = scale[0].copy(), present
    if families or (family != STUDENT and np.any(shift != shift[0])):
        return None
    if family == BETA and np.any(scale != unit):
        return None
    # The axis has the most digits near 0, so the leader or the first arm's mode is put there.
    if family == STUDENT:
        side = 1 if highest else -1
        leader = side * np.where(present, side * shift, -np.inf).max(axis=0)
        shift[...], scale[...] = (shift - leader) / unit, scale / unit
    else:
        unit *= np.maximum(table[0, 0], 1.0) if family == GAMMA else 1.0
        shift[...], scale[...] = 0.0, unit / scale

    def run(first: int) -> Floats:
        piece = np.ascontiguousarray(table[..., first : first + stride])
        return contest.best(family, rule(), piece, highest)

    stride = max(8, ARMS_AT_ONCE // len(table))
    results = np.hstack(list(map_on_threads(run, range(0, max(len(unit), 1), stride), workers)))
    best, (error, lift, lift_error) = results[:-3], results[-3:]
    return Contest(
        best,
        np.where(error <= PROMISED_ERROR, error, np.inf),
        unit * lift - (gaps * best).sum(axis=0),
        unit * lift_error + error * gaps.max(axis=0),
    )


def _components(law: Law, last: Chain) -> list[tuple[Numbers, Mapped]]:
    """The weight and unconstrained form of each part of a mixture, with `last` applied to it."""
    if not law.components:
        mapped = unconstrained(law)
        return [(1.0, Mapped(mapped.base, bijectors.extend(mapped.chain, last)))]
    return [
        (weight * share, part)
        for weight, component in zip(law.weights, law.components, strict=True)
        for share, part in _components(component, last)
    ]


def _axes(ends: Floats, centre: Floats, spread: Floats) -> list[Chain]:
    """Maps from the whole line onto stretches that together cover all the arms' values.

    Arms that share an end of their supports can crowd together there more closely than doubles
    resolve, so the line is cut at such ends, and approaches them logarithmically.
    """
    shared = [end for end in np.unique(ends[:, 0]) if (ends == end).sum(axis=0).min() > 1]
    cuts = [float(end) for end in shared if np.isfinite(end)]
    if not cuts:
        return [(Affine(spread), Affine(1.0, centre))]
    axes: list[Chain] = [(*EXPIT, Affine(b - a), Affine(1.0, a)) for a, b in pairwise(cuts)]
    if ends.min() < cuts[0]:
        axes.append((NEGATE, Curve.EXP, Affine(-1.0, cuts[0])))
    if ends.max() > cuts[-1]:
        axes.append((Curve.EXP, Affine(1.0, cuts[-1])))
    return axes


def general(laws: Sequence[Law], leaders: Array, present: Array, highest: bool) -> Contest:
    """For any continuous arms. A leader of -1 has no finite mean, and no regret is sought."""
    count, size = present.shape
    shape, lead = (count // len(laws), size), np.maximum(leaders, 0)
    arms = [_components(law, () if highest else (NEGATE,)) for law in laws]
    inherited = np.zeros(size)  # the error of the arms' own tails

    def tail(parts: list[tuple[Numbers, Mapped]], at: Array, u: Floats, upper: bool) -> Floats:
        total = np.zeros((*at.shape[:-1], u.shape[-1]))
        for weight, part in parts:
            value, error, _ = take_law(part, shape, at).measure_tail(u, upper)
            total += take_values(weight, shape, at) * value
            if part.method != "exact":
                worst = np.broadcast_to(error, total.shape).max(axis=-1, keepdims=True)
                np.maximum.at(inherited, at % size, count * worst)
        return total

    def evaluate(
        axis: Chain, on_axis: list[list[tuple[Numbers, Mapped]]], u: Floats, owner: Array
    ) -> tuple[Floats, Floats, Floats]:
        at = (np.arange(shape[0])[:, None] * size + owner)[..., None]
        tails = np.concatenate([tail(parts, at, u, True) for parts in on_axis])
        leader_cdf, (law, row) = np.empty(u.shape), np.divmod(lead[owner], shape[0])
        for number in np.unique(law):
            own = law == number
            leader_cdf[own] = tail(on_axis[number], (row * size + owner)[own, None], u[own], False)
        log_slope = bijectors.log_slope(bijectors.take_chain(axis, (size,), owner[:, None]), u)
        slope = np.exp(np.minimum(log_slope + 0 * u, LOG_STEEPEST))
        return tails * present[:, owner, None], leader_cdf, slope

    # Each arm's rough place and scale, which steer only the choice of the axis.
    rough, ends = np.empty((3, len(laws), *shape)), []
    for number, parts in enumerate(arms):
        ends += [np.broadcast_to(end, shape) for _, part in parts for end in part.support()]
        middle, width = (first := parts[0][1]).base.peak()
        rough[0, number] = first.forward(middle)
        rough[1, number] = np.abs(first.forward(middle + width) - first.forward(middle - width))
        rough[2, number] = 1e-13 + 3e-16 * (1 + np.abs(middle)) / width  # rounding on the axis
    centres, spreads, rounding = np.nan_to_num(rough.reshape(3, count, size), posinf=0, neginf=0)
    # The axis has the most digits at its centre, which goes to the narrowest arm that can win.
    surely_reached = np.where(present, centres - 5 * spreads, -np.inf).max(axis=0)
    contends = present & (centres + 5 * spreads >= surely_reached)
    narrowest = np.where(contends, spreads, np.inf).argmin(axis=0), range(size)
    centre, spread = centres[narrowest], spreads[narrowest]
    widest = (spreads * present).max(axis=0)
    floors = np.where(leaders < 0, np.inf, 5e-13 * widest)

    found = np.zeros((size, count + 1, 2))
    for axis in _axes(np.concatenate(ends), centre, np.where(spread > 0, spread, 1.0)):
        last = (*(() if highest else (NEGATE,)), *bijectors.inverse(axis))
        on_axis = [_components(law, last) for law in laws]
        found += general_contest.largest(partial(evaluate, axis, on_axis), count, lead, floors)
    (best, regret), (errors, regret_error) = ((each[:-1], each[-1]) for each in found.T)
    rounding = (rounding * present).max(axis=0)
    error = errors.max(axis=0) + abs(1 - best.sum(axis=0)) + rounding
    return Contest(
        best,
        np.where(error <= PROMISED_ERROR + inherited, error + inherited, np.inf),
        np.where(leaders < 0, np.nan, regret),
        regret_error + 5 * (inherited + rounding) * (widest + 2 * regret),
    )
