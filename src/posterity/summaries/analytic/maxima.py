"""Which of several independent continuous arms is the best, whatever their laws.

Arrays and laws are laid out as in `arms`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from ..._kernels.laws import laws as kernels
from ..._typing import Array, Floats
from ...graph import bijectors
from ...graph.bijectors import EXPIT, NEGATE, Affine, Chain, Curve
from ...graph.law import Law
from .arms import PROMISED_ERROR, Contest
from .mapped import Blend, unconstrained, weighted_components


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


def general_contest(laws: Sequence[Law], leaders: Array, present: Array, highest: bool) -> Contest:
    """A leader of -1 has no finite mean, and no regret is sought."""
    count, size = present.shape
    shape, flip = (count // len(laws), size), () if highest else (NEGATE,)

    # Each arm's rough place and scale, which only steer the choice of the axis.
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
