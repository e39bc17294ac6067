"""Joint draws from a grid: a random node, moved by a random jitter.

Jitter alone would widen the posterior. But a sum of uniforms has a B-spline for its density, so
with the right coefficients in place of the weights, the draws follow a spline through the density.
"""

import numpy as np
from numpy.polynomial.polynomial import polypow

from ..._kernels import samplers
from ..._kernels.lattice import Lattice
from ..._typing import Floats
from ...variables import Block
from .grid import MAX_NODES, Grid

UNIFORMS = 6  # a quintic spline
# The jitter multiplies the spectrum by (s / asin(s))**UNIFORMS, where s**2 acts as minus a quarter
# of the second difference. These are the first terms of the series that undoes it.
SHARPEN = polypow([1, 1 / 6, 3 / 40, 5 / 112, 35 / 1152], UNIFORMS)[:5]
ROUGHNESS = 1e-6  # the mass that sharpening may leave in doubt, along each axis


def sharpened(lattice: Lattice, weights: Floats, axis: int) -> tuple[Floats, float]:
    """The coefficients along one axis, and the mass that is in doubt."""
    before, after = lattice.neighbours[2 * axis : 2 * axis + 2]
    result = weights.copy()
    power = np.append(weights, 0.0)  # a missing neighbour has the index -1
    for coefficient in SHARPEN[1:]:
        power[:-1] = (2 * power[:-1] - power[before] - power[after]) / 4
        result += coefficient * power[:-1]
    # The last term's running sum is what it does to probabilities: about as much as it is itself.
    return result, float(np.abs(power).sum() / 100 - result[result < 0].sum())


class JointSampler:
    def __init__(self, grid: Grid) -> None:
        for axis in range(grid.lattice.dimension):
            while (
                2 * grid.lattice.size <= MAX_NODES
                and sharpened(grid.lattice, grid.shares, axis)[1] > ROUGHNESS
            ):
                grid = grid.halved(axis, grid.lattice.weights, 0.0)
        weights = grid.shares
        for axis in range(grid.lattice.dimension):
            weights = sharpened(grid.lattice, weights, axis)[0]
        self.cumulative = np.cumsum(np.maximum(weights, 0.0))
        self.indices = grid.lattice.indices()
        self.frame = grid.frame

    def draw(self, block: Block) -> Floats:
        frame, dimension = self.frame, len(self.indices)
        shape = (1 + dimension * UNIFORMS, block.size)
        uniforms = samplers.uniform.draw(block.key, shape, (0.0, 1.0), block.workers)
        nodes = np.searchsorted(self.cumulative, uniforms[0] * self.cumulative[-1])
        jitter = uniforms[1:].reshape(dimension, UNIFORMS, block.size).sum(axis=1) - UNIFORMS / 2
        places = self.indices[:, nodes] + jitter
        points = np.repeat(frame.origin[:, None], block.size, axis=1)
        for axis, stretch in enumerate(frame.stretches):
            points += frame.axes[:, axis, None] * stretch.positions(
                places[axis] * frame.steps[axis]
            )
        return points
