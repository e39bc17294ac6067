"""Where a formula loses its digits, as a difference of log gammas does at huge arguments."""

import math

import numpy as np

from .._kernels.tape.target import Target
from .._typing import Array, Floats

STENCIL = 1 + 1.37e-5 * np.arange(7)  # too fine for any true shape to show in fourth differences


def rounding_at(target: Target, origin: Floats, offsets: Array) -> Floats:
    """The error of the log density at each column of `offsets`, beyond what its size explains."""
    points = origin[:, None, None] + offsets[:, :, None] * STENCIL
    heights = target(points.reshape(len(origin), -1), strict=False).reshape(points.shape[1:])
    with np.errstate(all="ignore"):
        noise = np.abs(np.diff(heights, 4)).mean(axis=1) / math.sqrt(70)  # 8 choose 4
        return np.asarray(np.fmax(noise - 1e-12 * np.abs(heights).max(axis=1), 0.0))
