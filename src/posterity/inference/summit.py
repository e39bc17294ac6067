"""What a climb has reached: a smooth peak, a rough one, or no end at all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.optimize.newton import Climber
from .._kernels.tape.target import Target
from .._typing import Array, Floats
from ..errors import ComputationError
from ..model.coordinates import Coordinate, name_values

FINE = 1e-6  # a second difference small enough to follow a narrow curved ridge
WORST_HESSIAN = 1e-2  # relative error
WORST_ROUNDING = 0.03
FLAT_RIDGE = 1e11  # in length over width; rounding makes an endless ridge look about 1e15 long
CRAWL_STEPS = 300
RUNGS = 4.0 ** np.arange(-20, 1)
UNFINISHED = (
    "the search for a mode was still rising when it gave up: the posterior is improper, or has a "
    "very narrow curved ridge, which other parameters may straighten"
)


class Mode(NamedTuple):
    """A local maximum in the unconstrained space."""

    point: Floats
    log_density: float
    scale: Floats  # covariance = scale @ scale.T; the columns are conjugate axes, one sd long
    rounding: float  # the typical absolute rounding error of the log density within one sd
    # If not, the Hessian is singular or absent (a kink, a wall, a flat top), and the columns of
    # `scale` are only about as long as it takes the log density to fall by a half.
    smooth: bool = True
    escape: Floats | None = None  # a direction in which the density never falls

    @property
    def covariance(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.scale @ self.scale.T

    @property
    def sds(self) -> Floats:
        """Along each coordinate. They stay in range where the covariance does not."""
        return np.asarray(np.hypot.reduce(self.scale, axis=1, initial=0.0))

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the integral around it."""
        log_volume = float(np.linalg.slogdet(self.scale)[1])
        return self.log_density + log_volume + len(self.point) * math.log(2 * math.pi) / 2

    @property
    def sound(self) -> bool:
        """Whether the density falls on every side, and doubles can resolve that."""
        if not self.smooth and np.any(np.abs(self.scale).max(axis=1) < np.spacing(abs(self.point))):
            return False
        return self.escape is None and self.rounding < WORST_ROUNDING

    def repeats(self, other: Mode) -> bool:
        if not (self.sound and other.sound):
            return False

        def distance_in(mode: Mode) -> float:
            return float(np.abs(np.linalg.lstsq(mode.scale, self.point - other.point)[0]).max())

        if self.smooth and other.smooth:  # a spike may stand near the top of a wide mode
            return distance_in(other) < 0.1 and distance_in(self) < 1.0
        return distance_in(other) < 1.0


def finish(target: Target, climber: Climber) -> Mode:
    """Takes a climb that has stopped to the very top, and describes that."""
    climber.measure_rounding()
    if not climber.refine() < WORST_HESSIAN:
        climber.climb(max(FINE, min(1e3 * climber.rounding, 1e-2)))
        climber.measure_rounding()
        if not climber.refine() < WORST_HESSIAN:
            with np.errstate(all="ignore"):
                return _survey(target, climber)
    return Mode(climber.point, climber.log_density, climber.scale, climber.rounding)


def _ladder(target: Target, point: Floats, steps: Floats, rungs: Array) -> tuple[Floats, Floats]:
    """Points at multiples of each step (a column), and the log density there."""
    points = point[:, None, None] + steps[:, :, None] * rungs
    heights = target(points.reshape(len(point), -1), strict=False)
    return points, heights.reshape(points.shape[1:])


def _reach(target: Target, point: Floats, height: float, steps: Floats) -> Floats:
    """The multiple of each step at which the density has fallen; inf if it never does."""
    least, most = target.trusted.T[:, :, None]
    to_edge = np.where(steps, (np.where(steps > 0, most, least) - point[:, None]) / steps, np.inf)
    to_edge = (1 - 1e-12) * to_edge.min(axis=0)[:, None]
    reach, level = np.full(steps.shape[1], np.inf), np.arange(steps.shape[1])
    # A little further each time, so that no formula is asked about needlessly wild values.
    for powers in np.array_split(np.arange(-60, 1024), [58, 63, 68, 76, 128]):
        rungs = np.minimum(2.0**powers, to_edge[level])
        # Doubles may end before a steep singularity has fallen far.
        drop = np.where(rungs > to_edge[level] / 4, 0.02, 0.5)
        fallen = _ladder(target, point, steps[:, level], rungs)[1] < height - drop
        done = fallen.any(axis=1)
        reach[level[done]] = 2.0 ** (powers[fallen[done].argmax(axis=1)] - 0.5)
        level = level[~done]
    return reach


def _crawl(target: Target, point: Floats, height: float, axes: Floats) -> tuple[Floats, float]:
    """A search without derivatives, which goes on along the kinks and walls that stop Newton's."""
    generator, origin, misses = np.random.default_rng(0), point, 0
    widths = np.diag(np.abs(axes).sum(axis=1))
    for _ in range(CRAWL_STEPS):
        oblique = axes @ generator.standard_normal((len(point), 2 * len(point) - 2))
        steps = np.c_[widths, axes, oblique, point - origin]
        points, heights = _ladder(target, point, np.c_[steps, -steps], RUNGS)
        points, heights, best = points.reshape(len(point), -1), heights.ravel(), heights.argmax()
        misses = 0 if heights[best] > height + 1e-12 * (1 + abs(height)) else misses + 1
        if heights[best] > height:
            point, height = points[:, best], float(heights[best])
        if misses == 3:
            return point, height
    raise ComputationError(UNFINISHED)


def _survey(target: Target, climber: Climber) -> Mode:
    """Describes a summit that has no usable Hessian."""
    point, height, d = climber.point, climber.log_density, target.dimension
    axes = climber.scale
    for last in (False, True):
        steps = np.c_[np.diag(np.abs(axes).max(axis=1)), axes]
        steps = np.c_[steps, -steps]
        reach = _reach(target, point, height, steps)
        if reach.max() == math.inf:
            return Mode(point, height, axes, climber.rounding, False, steps[:, reach.argmax()])
        lengths = reach.reshape(2, 2, d).max(axis=0)
        upright, oblique = steps[:, :d] * lengths[0], axes * lengths[1]
        stretch = np.abs(oblique) / upright.diagonal()[:, None]
        if stretch.max() > FLAT_RIDGE:
            ridge = np.where(stretch > math.sqrt(FLAT_RIDGE), oblique, 0.0)
            escape = ridge[:, stretch.max(axis=0).argmax()]
            return Mode(point, height, axes, climber.rounding, False, escape)
        # Newton's axes may have collapsed against a wall; those that span more are the better.
        with_more = np.linalg.slogdet(upright)[1] + 1 > np.linalg.slogdet(oblique)[1]
        axes = upright if with_more else oblique
        if climber.exhausted:
            raise ComputationError(UNFINISHED)
        if not last:
            point, height = _crawl(target, point, height, axes)
    return Mode(point, height, axes, climber.rounding, False)


def require_proper(
    mode: Mode, coordinates: Sequence[Coordinate], guesses: Sequence[tuple[float, float]]
) -> None:
    """Raises if this summit shows that the density has no finite integral, or none in doubles."""
    if mode.sound:
        return
    improper = "the posterior is improper"
    if mode.escape is not None:
        moves = [
            c.approaching(bool(u > 0)) for c, u in zip(coordinates, mode.escape, strict=True) if u
        ]
        raise ComputationError(f"{improper}: its density does not fall as {' and '.join(moves)}")
    moved = [
        (abs(u - centre), c.approaching(bool(u > centre)))
        for c, u, (centre, _) in zip(coordinates, mode.point, guesses, strict=True)
        if c.bounded and abs(u - centre) > 15
    ]
    if moved:
        raise ComputationError(
            f"{improper}, or too narrow for double precision: its density does not fall as "
            f"{max(moved)[1]}"
        )
    values = [c.constrain(u) for c, u in zip(coordinates, mode.point, strict=True)]
    raise ComputationError(
        f"the log density has rounding errors of about {mode.rounding:.1g} near "
        f"{name_values([c.name for c in coordinates], values)}, so either {improper} or it is too "
        "narrow for double precision"
    )
