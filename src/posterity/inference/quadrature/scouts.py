"""A look around each known mode, in its own scale, for others behind a trough too deep to cross."""

from functools import cache

import numpy as np

from ..._kernels.target import Target
from ..._typing import Floats
from ..modes import Mode, find_mode

# By dimension: the number of rays, and the distances along them in sds.
RAYS = {1: 2, 2: 16, 3: 80}
DISTANCES = {1: np.geomspace(5, 1000, 60), 2: np.geomspace(7, 40, 8), 3: np.geomspace(7, 40, 8)}
MOST_CLIMBS = 16
EXPLAINED = 10.0  # a rise within this many sds of another mode is that mode's


@cache
def offsets(dimension: int) -> Floats:
    """The shape is (dimension, rays * distances)."""
    turn = np.arange(RAYS[dimension])
    if dimension == 3:  # a spiral by the golden angle covers the sphere evenly
        height, angle = (2 * turn + 1) / len(turn) - 1, turn * np.pi * (3 - 5**0.5)
        radius = np.sqrt(1 - height**2)
        rays = [radius * np.cos(angle), radius * np.sin(angle), height]
    else:
        angle = 2 * np.pi * turn / len(turn)
        rays = [np.cos(angle), np.sin(angle)][:dimension]
    return np.multiply.outer(rays, DISTANCES[dimension]).reshape(dimension, -1)


def sds_from(mode: Mode, point: Floats) -> float:
    return float(np.linalg.norm(np.linalg.solve(mode.scale, point - mode.point)))


def with_neighbours(target: Target, modes: list[Mode]) -> list[Mode]:
    """`modes`, and those that climbs reach from where the density rises along a ray from one."""
    modes, climbs = list(modes), 0
    for mode in modes:  # which grows
        points = mode.point[:, None] + mode.scale @ offsets(target.dimension)
        heights = target(points, False)
        rising = np.zeros(len(heights), bool)
        rising[1:] = heights[1:] > heights[:-1] + 100 * mode.rounding
        rising[:: len(DISTANCES[target.dimension])] = False
        for start in points[:, rising].T[np.argsort(-heights[rising])]:
            if climbs == MOST_CLIMBS:
                return modes
            if all(other is mode or sds_from(other, start) > EXPLAINED for other in modes):
                found, climbs = find_mode(target, start), climbs + 1
                if any(sds_from(other, found.point) < 1 for other in modes):
                    break  # a curved ridge, which the grid will follow
                modes.append(found)
    return modes
