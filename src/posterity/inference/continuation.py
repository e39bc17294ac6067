"""A model's log density, continued to where doubles, or its formula, cannot follow it."""

from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._kernels.tape.target import Target
from .._typing import Floats
from ..model.coordinates import LOG_LIMIT, Coordinate, Reach
from ..model.model import Model
from .noise import rounding_at
from .summit import Mode

# This far inside the trusted range, rounding moves the distance to a bound by 1e-8 of itself.
COARSE_ZONE = 18.0
TAIL = np.geomspace(6, 100, 40)  # the distances at which a user's formula is checked, in sds
SPENT = 45.0  # this far below the peak, its rounding no longer matters
NOISY = 1e-5


class End(NamedTuple):
    """One end of a coordinate u, in terms of sign * u."""

    axis: int
    sign: float
    plain: float  # up to here the density is taken as it comes
    trusted: float
    rounded: bool  # whether the parameter's doubles are coarse there, as they are next to 1
    gap: float  # between the points that fix the line, unless they are rounded


def ends_of(axis: int, coordinate: Coordinate) -> list[End]:
    ends = []
    for sign, limit in zip((-1.0, 1.0), coordinate.trusted, strict=True):
        trusted = sign * limit
        rounded = trusted < LOG_LIMIT
        plain = trusted - COARSE_ZONE * rounded
        if coordinate.high - coordinate.low < np.inf:  # the two zones must not overlap
            plain = max(plain, 1.0)
        gap = trusted / 4 if coordinate.reach is Reach.LOGS else 50.0
        ends.append(End(axis, sign, plain, trusted, rounded, gap))
    return ends


def noisy_ends(model: Model, modes: list[Mode]) -> list[End]:
    """Ends at the places along each coordinate where a formula begins to lose its digits."""
    if not model.problem().black_box or len(modes) > 1:
        return []
    target, mode, ends = model.problem().target, modes[0], []
    for (axis, step), sign in product(enumerate(np.diag(mode.sds)), (-1.0, 1.0)):
        offsets = np.outer(sign * step, TAIL)
        heights = target(mode.point[:, None] + offsets, strict=False)
        offsets = offsets[:, np.minimum.accumulate(heights) > mode.log_density - SPENT]
        noisy = rounding_at(target, mode.point, offsets) > max(NOISY, 100 * mode.rounding)
        if noisy.any():
            distance = TAIL[noisy.argmax()] * step[axis]
            plain = sign * mode.point[axis] + distance
            ends.append(End(axis, sign, plain, plain + 1, False, distance / 12))
    return ends


class Continued:
    """A power law at a bound is a straight line in the unconstrained log density.

    So a point near a bound is reached along a line from points that doubles hold exactly, and
    the curvature there is the doubt about it. So is a point beyond where a user's formula keeps
    its digits.
    """

    def __init__(self, model: Model, modes: list[Mode], to_bounds: bool = True) -> None:
        self.model, self.to_bounds = model, to_bounds
        ends = [
            end
            for axis, coordinate in enumerate(self.target.coordinates)
            if coordinate.bounded and to_bounds
            for end in ends_of(axis, coordinate)
        ]
        ends += noisy_ends(model, modes)
        ends.sort(key=lambda end: -end.plain)  # the innermost on each side stands
        self.ends = list({(end.axis, end.sign): end for end in ends}.values())

    @cached_property
    def target(self) -> Target:
        """A parameter whose own value no term reads may leave the range of doubles."""
        target = self.model.problem().target
        if not (self.to_bounds and self.model.problem().normalized):
            return target
        coordinates = tuple(
            coordinate if target.reads_natural(axis) else coordinate._replace(reach=Reach.LOGS)
            for axis, coordinate in enumerate(target.coordinates)
        )
        return Target(coordinates, target.terms)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "target"}

    def __call__(self, points: Floats, strict: bool = True) -> tuple[Floats, Floats | None]:
        """The log density at (d, n) points, and its doubt unless there is none."""
        passed = [end for end in self.ends if (end.sign * points[end.axis] > end.plain).any()]
        if not passed:
            return self.target(points, strict), None
        with np.errstate(all="ignore"):
            values, doubts = self._continued(points, passed, strict)
        return values, doubts if doubts.any() else None

    def _continued(self, points: Floats, ends: list[End], strict: bool) -> tuple[Floats, Floats]:
        if not ends:
            return self.target(points, strict), np.zeros(points.shape[1])
        end, *others = ends
        beyond = np.flatnonzero(end.sign * points[end.axis] > end.plain)
        outside = points[:, beyond]
        u, count = outside[end.axis], points.shape[1]
        anchors = self._anchors(end, u)
        moved = np.concatenate([points, outside, outside], axis=1)
        moved[end.axis, beyond], moved[end.axis, count:] = anchors[0], anchors[1:].ravel()
        found, inherited = self._continued(moved, others, strict)
        values, doubts = found[:count], inherited[:count]
        heights = np.concatenate([values[beyond], found[count:]]).reshape(3, -1)
        slopes = (heights[1:] - heights[:-1]) / (anchors[1:] - anchors[:-1])
        turn = np.abs(slopes[1] - slopes[0])
        if not end.rounded:  # terms the size of u cancel in a height, and leave their rounding
            turn = np.maximum(turn - 4 * np.spacing(np.abs(anchors[0])) / end.gap, 0.0)
        bend = turn / (anchors[2] - anchors[0])
        line = heights[0] + slopes[0] * (u - anchors[0])
        values[beyond] = np.where(np.isfinite(line), line, -np.inf)
        doubt = np.abs(bend * (u - anchors[0]) * (u - anchors[1])) + doubts[beyond]
        # The slope's own rounding may not show in the bend.
        doubt += np.abs(np.spacing(anchors[0]) * (u - anchors[0]) / (anchors[1] - anchors[0]))
        if end.rounded:  # the points just short of the zone hold about `slope` of its mass
            doubt += np.minimum(np.abs(slopes[0]), 1.0) * np.exp(-COARSE_ZONE) / 2
        doubts[beyond] = np.fmin(doubt, 1.0)
        return values, doubts

    def _anchors(self, end: End, u: Floats) -> Floats:
        """Three values near each u, going inwards, at which the parameter is not rounded."""
        first = np.minimum(end.sign * u, end.trusted - 1)
        gap = np.maximum(1e-3, 2 * np.exp(first - end.trusted)) if end.rounded else end.gap
        anchors: Floats = end.sign * (first - gap * np.arange(3.0)[:, None])
        if end.rounded:
            coordinate = self.model.problem().coordinates[end.axis]
            anchors = coordinate.unconstrain(coordinate.constrain(anchors))
        return anchors
