"""A model's log density, continued to where doubles, or its formula, cannot follow it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .._kernels.integrate.continuation import ContinuedDensity
from .._kernels.optimize.noise import rounding_at
from .._kernels.tape.target import Target
from ..model.coordinates import Reach
from ..model.problem import Problem
from .modes import Mode

TAIL = np.geomspace(6, 100, 40)  # the distances at which a user's formula is checked, in sds
SPENT = 45.0  # this far below the peak, its rounding no longer matters
NOISY = 1e-5


class NoisyEnd(NamedTuple):
    """The place along a coordinate u at which a formula begins to lose its digits."""

    axis: int
    sign: float
    place: float  # the value of sign * u
    gap: float  # between the points from which the density is continued


def noisy_ends(problem: Problem, modes: Sequence[Mode]) -> list[NoisyEnd]:
    """Probes a user's own formula outwards from its mode, if it has only one."""
    if not problem.black_box or len(modes) > 1:
        return []
    target, mode, ends = problem.target, modes[0], []
    for (axis, step), sign in product(enumerate(np.diag(mode.sds)), (-1.0, 1.0)):
        offsets = np.outer(sign * step, TAIL)
        values = target(mode.point[:, None] + offsets, strict=False)
        offsets = offsets[:, np.minimum.accumulate(values) > mode.log_density - SPENT]
        noisy = rounding_at(target, mode.point, offsets) > max(NOISY, 100 * mode.rounding)
        if noisy.any():
            distance = TAIL[noisy.argmax()] * step[axis]
            ends.append(NoisyEnd(axis, sign, sign * mode.point[axis] + distance, distance / 12))
    return ends


def _widened(problem: Problem) -> Target:
    """Under normalized priors, a parameter whose own value no term reads may leave the doubles."""
    target = problem.target
    if not problem.normalized:
        return target
    coordinates = tuple(
        coordinate if target.reads_natural(axis) else coordinate._replace(reach=Reach.LOGS)
        for axis, coordinate in enumerate(target.coordinates)
    )
    return target if coordinates == target.coordinates else Target(coordinates, target.terms)


def continued(problem: Problem, ends: Sequence[NoisyEnd], to_bounds: bool) -> ContinuedDensity:
    """The problem's log density, continued past `ends`, and near its bounds if `to_bounds`."""
    return ContinuedDensity(_widened(problem) if to_bounds else problem.target, to_bounds, ends)
