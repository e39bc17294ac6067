"""The search for a posterior's modes."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from .._kernels.climb import Climber
from .._kernels.target import Target
from .._typing import Floats
from ..errors import ComputationError
from .model import Model

# The second differences at which a climb looks; the finer one follows a narrow curved ridge.
COARSE, FINE = 1e-2, 1e-6
WORST_HESSIAN = 1e-2  # relative error
LADDER = 2.0 ** np.arange(-30, 60)
NEGLIGIBLE = 100.0  # a mode this far below the best, in log mass, is dropped


class Mode(NamedTuple):
    """A local maximum in the unconstrained space."""

    point: Floats
    log_density: float
    scale: Floats  # covariance = scale @ scale.T; the columns are conjugate axes, one sd long
    rounding: float  # the typical absolute rounding error of the log density within one sd
    # If not, the Hessian is singular or absent (a kink, a wall, a flat top), and the columns of
    # `scale` are only about as long as it takes the log density to fall by a half.
    smooth: bool

    @property
    def covariance(self) -> Floats:
        return self.scale @ self.scale.T

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the integral around it."""
        log_volume = float(np.linalg.slogdet(self.scale)[1])
        return self.log_density + log_volume + len(self.point) * math.log(2 * math.pi) / 2


@cache
def directions(dimension: int, count: int) -> Floats:
    """Evenly spread unit vectors in columns, in opposite pairs."""
    ratios = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71])
    spread = special.ndtri(np.outer(ratios[:dimension], np.arange(1, count // 2 + 1)) % 1)
    units = np.linalg.qr(spread.T)[0].T
    units /= np.linalg.norm(units, axis=0)
    return np.stack([units, -units], axis=-1).reshape(dimension, -1)


def finish(climber: Climber) -> Mode:
    climber.measure_rounding()
    smooth = climber.refine() < WORST_HESSIAN
    if not smooth:
        climber.climb(max(FINE, 1e3 * climber.rounding))
        smooth = climber.refine() < WORST_HESSIAN
    return Mode(climber.point, climber.log_density, climber.scale, climber.rounding, smooth)


def find_mode(target: Target, start: Floats) -> Mode:
    """The mode that a climb from `start` reaches."""
    climber = Climber(target)
    climber.start(start, target(np.reshape(start, (-1, 1)))[0], np.ones(len(start)))
    climber.climb(COARSE)
    return finish(climber)


def find_modes(model: Model) -> list[Mode]:
    """The modes that climbs from spread-out starts reach, the highest first.

    Raises ComputationError if the density rises, or stays level, without end.
    """
    target = model._target()
    centre, spread = np.array(model._guess()).T
    d = target.dimension
    starts = centre[:, None] + 3 * spread[:, None] * np.c_[np.zeros(d), directions(d, 2 * d + 2)]
    climber, modes = Climber(target), []
    for start, height in zip(starts.T, target(starts, strict=False), strict=True):
        if height > -math.inf:
            climber.start(start, height, spread)
            climber.climb(COARSE)
            if all(
                np.abs(np.linalg.solve(m.scale, climber.point - m.point)).max() > 1 for m in modes
            ):
                modes.append(finish(climber))
    if not modes:
        target(starts)
        raise ComputationError("the density is 0 at every point that was tried")
    return sorted(modes, key=lambda mode: -mode.log_density)
