"""The proposal for importance sampling of normal scores: a defensive mixture (Hesterberg, 1995).

Its first part widens about one score at a time, which finds the single large jumps that make heavy
tails. The next two widen them all, which finds joint events. Further parts are standard normals
with shifted means.
"""

import math

import numpy as np

from ..._kernels.random import samplers
from ..._typing import Array, Floats, Numbers, Shape
from ...graph import Block, Variable
from ...graph.tails import bounded

NEAR_SD, FAR_SD, FAR_SHARE = 4.0, 12.0, 0.25  # of a single widened score
JOINT_SDS = (2.0, 3.5)  # of all the scores, in the second and third parts
MOST_WEIGHT = 100.0  # above any that the mixture gives
LEAST_GAIN = 1e-4  # the share of the mean that keeps a shift
FEWEST_ELITE = 30  # the effective draws that a shift is fitted to


def _widening(squares: Floats, sd: float, count: int = 1) -> Floats:
    """The density of `count` normal scores with this sd, over that of standard ones."""
    return np.exp(squares * ((1 - sd**-2) / 2) - count * math.log(sd))


class Scores(Variable):
    """Normal scores from the mixture, clipped at `limit`, and then their weight, on the first axis.

    Each entry of the `batch` has its own mixture: `shifts` has the shape (entries, parts, scores).
    """

    is_random = True

    def __init__(self, shifts: Floats, batch: Shape, limit: float) -> None:
        self.shifts, self.limit, self.shape = shifts, limit, (shifts.shape[2] + 1, *batch)

    def weights(self) -> Variable:
        weights = self[-1]
        weights.tail_bound = bounded(0.0, MOST_WEIGHT)
        return weights

    def _shifting(self, z: Floats) -> Floats:
        """The log density of each shifted part, over that of standard scores."""
        return np.asarray(self.shifts @ z - np.vecdot(self.shifts, self.shifts)[..., None] / 2)

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        entries, parts, count = self.shifts.shape
        shape, rate = (entries, count, block.size), 1 / (count + 1)
        shares = np.array([0.4, 0.05, 0.05, *[0.5 / parts] * parts] if parts else [0.5, 0.25, 0.25])
        z = samplers.normal.draw(block.key.child(0), shape, (0.0, 1.0), 1)
        tickets = samplers.uniform.draw(block.key.child(1), shape, (0.0, 1 / rate), 1)
        choices = samplers.uniform.draw(block.key.child(2), (block.size,), (0.0, 1.0), 1)
        part = (choices >= np.cumsum(shares[:-1, None], axis=0)).sum(axis=0, dtype=np.uint16)
        jumps = np.flatnonzero((tickets < 1) & (part == 0))
        z.ravel()[jumps] *= np.where(tickets.ravel()[jumps] < FAR_SHARE, FAR_SD, NEAR_SD)
        z *= np.take([1, *JOINT_SDS, 1], part, mode="clip")
        if parts:
            z += self.shifts.mT @ (part == np.arange(3, 3 + parts)[:, None]).astype(float)

        squares = z * z
        single = (1 - FAR_SHARE) * _widening(squares, NEAR_SD)
        single += FAR_SHARE * _widening(squares, FAR_SD)
        ratio = shares[0] * (1 - rate + rate * single).prod(axis=1)
        ratio += shares[1] * sum(_widening(squares.sum(axis=1), sd, count) for sd in JOINT_SDS)
        if parts:
            ratio += shares[3] * np.exp(self._shifting(z)).sum(axis=1)
        scores = z.clip(-self.limit, self.limit).swapaxes(0, 1)
        return np.concatenate([scores, 1 / ratio[None]]).reshape(*self.shape, -1)

    def refitted(self, z: Floats, gains: Floats) -> Floats:
        """New shifts by the cross-entropy method, for the gains (entries, draws) of the scores z.

        Each shift moves to the gains that lie nearest it, and one is added for those near none. A
        shift that gains next to nothing in every entry is dropped.
        """
        z, gains = z[..., gains.any(axis=0)], gains[:, None, gains.any(axis=0)]
        closeness = np.concatenate([self._shifting(z), np.zeros(gains.shape)], axis=1)
        parts = np.arange(closeness.shape[1])[:, None]
        own = gains * (closeness.argmax(axis=1, keepdims=True) == parts)
        own = own[:, np.any(own.sum(axis=2) > LEAST_GAIN * gains.sum(axis=2), axis=0)]
        own /= own.max(axis=2, keepdims=True, initial=np.finfo(float).tiny)
        # The gains' squares give the shift that lowers the variance most. Lower powers take
        # smaller steps, so the highest is taken that leaves enough effective draws.
        weights = own**0.1
        for power in (0.25, 0.5, 1.0, 2.0):
            shares = own**power
            is_enough = shares.sum(axis=2) ** 2 >= FEWEST_ELITE * np.vecdot(shares, shares)
            weights[is_enough] = shares[is_enough]
        return np.asarray(weights @ z.mT / np.maximum(weights.sum(axis=2, keepdims=True), 1.0))
