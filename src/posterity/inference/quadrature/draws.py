"""Joint draws from a grid: a random node, moved by a random jitter.

Jitter alone would widen the posterior. But a sum of uniforms has a B-spline for its density, so
with the right coefficients in place of the weights, the draws follow a spline through the density.
"""

import numpy as np
from numpy.polynomial.polynomial import polypow

from ..._kernels.integrate.lattice import Lattice
from ..._kernels.random import samplers
from ..._typing import Array, Floats
from ...graph import Block
from .grid import MAX_NODES, Grid

UNIFORMS = 6  # a quintic spline
# The jitter multiplies the spectrum by (s / asin(s))**UNIFORMS, where s**2 acts as minus a quarter
# of the second difference. These are the first terms of the series that undoes it.
SHARPEN = polypow([1, 1 / 6, 3 / 40, 5 / 112, 35 / 1152], UNIFORMS)[:5]
ROUGHNESS = 1e-6  # the mass that sharpening may leave in doubt, along each axis
SLOTS = 2**15  # of a table that settles most choices of a node without a search


def sharpened(lattice: Lattice, weights: Floats, axis: int) -> tuple[Floats, float]:
    """The coefficients along one axis, and the mass that is in doubt."""
    before, after = lattice.neighbours[2 * axis : 2 * axis + 2]
    result = weights.copy()
    power = np.append(weights, 0.0)  # a missing neighbour has the index -1
    for coefficient in SHARPEN[1:]:
        power[:-1] = (2 * power[:-1] - power[before] - power[after]) / 4
        result += coefficient * power[:-1]
    # The terms left out move probabilities by far less than the last one moves the weights.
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
        self.cumulative /= self.cumulative[-1]
        self.guide = self.cumulative.searchsorted(np.linspace(0, 1, SLOTS + 1))
        self.indices = grid.lattice.indices() - UNIFORMS / 2
        self.frame = grid.frame

    def _nodes(self, uniforms: Floats) -> Array:
        slots = (uniforms * SLOTS).astype(np.intp)
        nodes: Array = self.guide.take(slots)
        shared = np.flatnonzero(nodes != self.guide.take(slots + 1, mode="clip"))
        nodes[shared] = self.cumulative.searchsorted(uniforms[shared])
        return nodes

    def draw(self, block: Block) -> Floats:
        frame, dimension = self.frame, len(self.indices)
        shape = (1 + dimension * UNIFORMS, block.size)
        uniforms = samplers.uniform.draw(block.key, shape, (0.0, 1.0), block.workers)
        places = uniforms[1:].reshape(dimension, UNIFORMS, block.size).sum(axis=1)
        places += self.indices.take(self._nodes(uniforms[0]), axis=1)
        points = np.repeat(frame.origin[:, None], block.size, axis=1)
        for axis, stretch in enumerate(frame.stretches):
            points += frame.axes[:, axis, None] * stretch.positions(
                places[axis] * frame.steps[axis]
            )
        return points
