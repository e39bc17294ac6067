"""Which of several independent quantities is the largest, or the smallest.

Arrays here have the arms on the first axis and the experiments on the second. Laws come in a list,
with either one for each arm or one for all of them, and broadcast to those shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate import contest
from ..._kernels.integrate.panels import rule
from ..._kernels.laws import laws as kernels
from ..._kernels.threads import map_on_threads
from ..._typing import Array, Floats
from ...graph import bijectors
from ...graph.bijectors import EXPIT, NEGATE, Affine, Chain, Curve
from ...graph.law import Law
from .arms import BETA, FAMILIES, GAMMA, STUDENT, as_affine
from .mapped import Blend, unconstrained, weighted_components

ARMS_AT_ONCE = 2**13  # a few milliseconds of the kernel's work, which repays a thread
PROMISED_ERROR = 1e-9  # of a probability, apart from the error of the arms' own tails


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


@cache
def _lobatto_rule() -> Floats:
    """Rows: the nodes, from 0 to 1; their weights; what gives the last two terms of the Legendre
    series through them; and for each node, the slopes of its Lagrange polynomial."""
    legendre, degree = np.polynomial.legendre, kernels.LOBATTO_NODES - 1
    nodes = np.r_[-1, legendre.Legendre.basis(degree).deriv().roots().real, 1]
    series = np.linalg.inv(legendre.legvander(nodes, degree))
    slopes = 2 * legendre.legval(nodes, legendre.legder(series))
    return np.ascontiguousarray(np.vstack([(nodes + 1) / 2, series[0], series[-2:], slopes]))


def _mapped(law: Law, last: Chain) -> Law:
    """The law with `last` applied to the unconstrained form of each of its components."""
    if law.components:
        return Blend(law.weights, [_mapped(each, last) for each in law.components])
    return unconstrained(law).then(*last)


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
    shape, flip = (count // len(laws), size), () if highest else (NEGATE,)

    # Each arm's rough place and scale, which steer only the choice of the axis.
    rough, ends = np.empty((3, len(laws), *shape)), []
    for number, law in enumerate(laws):
        parts = [unconstrained(part).then(*flip) for _, part in weighted_components(law)]
        ends += [np.broadcast_to(end, shape) for part in parts for end in part.support()]
        middle, width = (first := parts[0]).base.peak()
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

    found, lead = np.zeros((size, count + 2, 2)), np.maximum(leaders, 0)
    for axis in _axes(np.concatenate(ends), centre, np.where(spread > 0, spread, 1.0)):
        on_axis = [_mapped(law, flip + bijectors.inverse(axis)) for law in laws]
        found += kernels.Contest(_lobatto_rule(), on_axis, axis, present, lead, floors).run()
    (best, regret), (errors, regret_error) = ((each[:count], each[count]) for each in found.T)
    inherited = count * found[:, -1, 1]
    rounding = (rounding * present).max(axis=0)
    error = errors.max(axis=0) + abs(1 - best.sum(axis=0)) + rounding
    return Contest(
        best,
        np.where(error <= PROMISED_ERROR + inherited, error + inherited, np.inf),
        np.where(leaders < 0, np.nan, regret),
        regret_error + 5 * (inherited + rounding) * (widest + 2 * regret),
    )
