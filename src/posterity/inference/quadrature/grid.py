"""A trapezoid rule on a stretched lattice, which grows and refines until a sum is settled."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate.frame import Stretch, place
from ..._kernels.integrate.lattice import LARGEST_INDEX, Lattice
from ..._typing import Array, Floats
from ...errors import ComputationError
from ..continuation import Continued

MAX_NODES = 2**22
FARTHEST = 1e40  # in widths of the main mode; a tail like |x|**-1.3 is spent by then
# By dimension: a term is followed outwards while it exceeds this share of the tolerance per unit
# of volume. The share falls if the ends still add up to too much.
CUTOFF = {1: 0.01, 2: 0.04, 3: 0.02}
# By dimension: the most that the sum is believed to improve on the sum at twice the step.
MOST_GAIN = {1: 1.0, 2: 1e3, 3: 1e3}
ENDS_SHARE = 0.3  # of the tolerance
LARGE, PATCH_SHARE = 10_000, 0.02  # a large grid's small patches grow to this share of it


class Unbounded(ComputationError):
    """A sum's terms do not die away."""


class Unsettled(ComputationError):
    """A sum needs more nodes than it may have."""


class Frame(NamedTuple):
    """The node with index i lies at origin + axes @ z, where z[j] = stretches[j](i[j] steps[j])."""

    density: Continued
    origin: Floats
    axes: Floats
    stretches: tuple[Stretch, ...]
    steps: tuple[float, ...]

    def place(self, keys: Array) -> tuple[Floats, Floats, float]:
        return place(keys, self.stretches, self.steps, self.origin, self.axes)

    def weigh(self, keys: Array) -> Patch:
        points, log_volumes, farthest = self.place(keys)
        values, doubts = self.density(points)
        return Patch(self, keys, values + log_volumes, doubts is not None, farthest)

    @property
    def longest_steps(self) -> tuple[float, ...]:
        """The most nodes that a run gains at once: far out, they go e**1.5 times as far."""
        return tuple(
            1.5 * stretch.span / step
            for stretch, step in zip(self.stretches, self.steps, strict=True)
        )


class Patch(NamedTuple):
    """Some new nodes."""

    frame: Frame
    keys: Array
    log_weights: Floats
    in_doubt: bool  # whether the density had to be continued to any of them
    farthest: float  # the largest |z|


class Grid(NamedTuple):
    """Nodes and their weights. It never changes, so threads may share it."""

    frame: Frame
    lattice: Lattice
    in_doubt: bool

    @property
    def points(self) -> Floats:
        return self.frame.place(self.lattice.keys)[0]

    @property
    def shares(self) -> Floats:
        """The weights, adding up to 1."""
        return self.lattice.weights / self.lattice.total

    @property
    def log_integral(self) -> float:
        frame, lattice = self.frame, self.lattice
        log_cell = float(np.linalg.slogdet(frame.axes * frame.steps)[1])
        return lattice.peak + math.log(lattice.total) + log_cell

    def _adding(self, own_keys: Array, patch: Patch, importance: Floats) -> Grid:
        if patch.farthest > FARTHEST:
            raise Unbounded(self.escape(importance))
        lattice = self.lattice.joined(own_keys, patch.keys, patch.log_weights)
        if lattice.largest_index > LARGEST_INDEX:
            raise Unsettled(f"it needs over {LARGEST_INDEX:,} steps to one side of the mode")
        return Grid(patch.frame, lattice, self.in_doubt or patch.in_doubt)

    def _require_room(self, keys: Array, most_nodes: int) -> None:
        if self.lattice.size + len(keys) > most_nodes:
            raise Unsettled(f"it needs over {most_nodes:,} nodes")

    def grown(self, importance: Floats, threshold: float, most_nodes: int) -> Grid | None:
        """With its runs continued where `importance` exceeds `threshold`, if any needs that."""
        lattice = self.lattice
        keys = lattice.frontier(importance, threshold, self.frame.longest_steps)
        if not len(keys):
            return None
        self._require_room(keys, most_nodes)
        patch = self.frame.weigh(keys)
        if lattice.size > LARGE and len(keys) < PATCH_SHARE * lattice.size:
            patch = self._followed(patch, lattice.log_weights[importance > threshold].min())
        return self._adding(lattice.keys, patch, importance)

    def _followed(self, patch: Patch, least_log_weight: float) -> Patch:
        """Grows a patch by itself: a thin ridge gains a few nodes a pass, and passes are costly."""
        known, frame = self.lattice.keys, self.frame
        nodes = Lattice(self.lattice.dimension, patch.keys, patch.log_weights)
        while nodes.size < PATCH_SHARE * len(known) and nodes.largest_index <= LARGEST_INDEX:
            keys = nodes.frontier(
                nodes.weights, math.exp(min(least_log_weight - nodes.peak, 0)), frame.longest_steps
            )
            keys = keys[known.take(known.searchsorted(keys), mode="clip") != keys]
            if not len(keys) or patch.farthest > FARTHEST:
                break
            more = frame.weigh(keys)
            nodes = nodes.joined(nodes.keys, keys, more.log_weights)
            in_doubt = patch.in_doubt or more.in_doubt
            patch = Patch(frame, nodes.keys, nodes.log_weights, in_doubt, more.farthest)
        return patch

    def halved(
        self, axis: int, importance: Floats, threshold: float, most_nodes: int = MAX_NODES
    ) -> Grid:
        """With half the step along one axis, wherever `importance` exceeds `threshold`."""
        steps = tuple(step / 2 if i == axis else step for i, step in enumerate(self.frame.steps))
        own_keys, keys = self.lattice.halving(axis, importance, threshold)
        self._require_room(keys, most_nodes)
        return self._adding(own_keys, self.frame._replace(steps=steps).weigh(keys), importance)

    def escape(self, importance: Floats) -> str:
        """In words, the direction in which the important nodes have gone farthest."""
        frame = self.frame
        offsets = self.points[:, importance >= 1e-6 * importance.max()] - frame.origin[:, None]
        offsets /= np.abs(frame.axes).max(axis=1, keepdims=True)
        axis, node = np.unravel_index(np.abs(offsets).argmax(), offsets.shape)
        return (
            frame.density.model.problem()
            .coordinates[axis]
            .approaching(bool(offsets[axis, node] > 0))
        )


def settle(
    grid: Grid,
    integrand: Callable[[Grid], Floats],
    most_nodes: int = MAX_NODES,
    depth: float = 1.0,
) -> tuple[Grid, Floats]:
    """A grid on which each row of `integrand(grid)` sums with an error below 1, and those errors.

    A `depth` below 1 follows the tails that much further down.
    """
    dimension = grid.lattice.dimension
    cutoff = depth * CUTOFF[dimension]
    coarse_axes: list[int] = []
    while True:
        frame, terms = grid.frame, integrand(grid)
        importance = np.abs(terms) if terms.ndim == 1 else np.abs(terms).max(axis=0)
        threshold = cutoff * math.prod(frame.steps)
        if coarse_axes:
            # Going a little past the threshold usually saves a batch at the new rows' ends.
            grid = grid.halved(coarse_axes.pop(), importance, threshold / 30, most_nodes)
            continue
        if grown := grid.grown(importance, threshold, most_nodes):
            grid = grown
            continue
        errors = grid.lattice.errors(terms, frame.longest_steps, MOST_GAIN[dimension])
        *aliasing, ends = errors.max(axis=0).tolist()
        if sum(aliasing) + ends <= 1:
            return grid, errors.sum(axis=1) + doubt(grid, terms)
        if ends > ENDS_SHARE:
            cutoff *= ENDS_SHARE / (2 * ends)
        else:
            coarse_axes = [i for i, error in enumerate(aliasing) if error >= (1 - ends) / dimension]


def doubt(grid: Grid, terms: Floats) -> Floats | float:
    """The error from nodes at which the density was continued."""
    doubts = grid.frame.density(grid.points)[1] if grid.in_doubt else None
    if doubts is None:
        return 0.0
    errors = np.abs(np.atleast_2d(terms)) * doubts
    total: Floats = errors.sum(axis=1)
    if total.max() > 1:
        raise ComputationError(
            f"too much lies beyond the reach of doubles as {grid.escape(errors.max(axis=0))}, "
            "and the density there is no power law; reparametrize the model, or loosen rtol"
        )
    return total


def weights_in_units_of(tolerance: float) -> Callable[[Grid], Floats]:
    """The integrand of the posterior itself."""
    return lambda grid: grid.lattice.weights * (1 / (tolerance * grid.lattice.total))
