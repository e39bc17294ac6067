"""Where Markov chains start, and which of them are not worth continuing."""

from __future__ import annotations

import math

import numpy as np

from ..._kernels.mcmc.chains import JUMP_DEGREES
from ..._kernels.optimize import search as kernel
from ..._kernels.random import samplers
from ..._kernels.random.stream import Key
from ..._typing import Array, Floats
from ...errors import ComputationError
from ...model.problem import Problem
from ..modes import Mode, search, unsound_error
from ..proposal import Proposal

MOST_SEARCHED = 32  # in more dimensions, the search for modes finds no more than the chains do
NEGLIGIBLE = 25.0  # a mode's log mass below that of the greatest
SHORT_VECTOR = 8


def _with_mass(modes: list[Mode]) -> list[Mode]:
    sound = [mode for mode in modes if mode.sound]
    return [mode for mode in sound if mode.log_mass > sound[0].log_mass - NEGLIGIBLE]


def modes_with_mass(problem: Problem) -> list[Mode]:
    """None of them, if they would not describe the posterior, as in a funnel."""
    if len(problem.coordinates) > MOST_SEARCHED * (4 if problem.log_concave else 1):
        return []
    modes = search(problem, problem.target, thorough=True)
    if modes[0].escape is not None and not problem.normalized:
        raise unsound_error(problem, modes[0])
    kept = _with_mass(modes)
    return kept if len(kept) > 1 or (modes[0].sound and modes[0].smooth) else []


def around_modes(
    problem: Problem, modes: list[Mode], key: Key, count: int
) -> tuple[Floats, Proposal]:
    """Starts, which are columns, and the mixture that they were drawn from."""
    mixture = Proposal.at_modes(modes, JUMP_DEGREES)
    points = mixture.draw(key, count)
    is_low = problem.target(points, False) < modes[-1].log_density - 20 - 3 * len(points)
    return np.where(is_low, mixture.centres[0], points), mixture


def dispersed(problem: Problem, key: Key, count: int) -> Floats:
    """Starts whose widths range from about 1, for vague priors, to those of the priors."""
    centres, spreads = np.array(problem.guesses).T[..., None]
    narrow, points = np.minimum(spreads, 1.0), np.empty((len(centres), 0))
    widths = narrow * (spreads / narrow) ** (np.linspace(0, 1, count) ** 2)
    for attempt in range(40):  # ever wider and ever narrower, in turn
        offsets = samplers.uniform.draw(key.child(attempt), widths.shape, (-1.0, 1.0), 1)
        tried = centres + widths * offsets * 2.0 ** (attempt // 2 * (-0.5 if attempt % 2 else 0.5))
        points = np.hstack([points, tried[:, problem.target(tried, False) > -np.inf]])
        if points.shape[1] >= count:
            break
    if not points.size:
        search(problem, problem.target, thorough=False)  # which may name the cause
        raise ComputationError("the density is 0 at every start; check the priors' ranges")
    return points[:, np.arange(count) % points.shape[1]]


def with_other_modes(problem: Problem, points: Floats, centred: list[int]) -> Floats:
    """The chains' points, some moved to any modes that show with the groups' effects held still.

    A hierarchy has no joint mode to search for, but its other parameters may have several.
    """
    short = [each.rows for each in problem.parameters if len(each.coordinates) <= SHORT_VECTOR]
    rows = sorted({i for each in short for i in range(len(points))[each]} - set(centred))
    held = {row: u for row, u in enumerate(points[:, 0].tolist()) if row not in rows}
    if not 0 < len(rows) <= MOST_SEARCHED:
        return points
    guesses = [problem.guesses[row] for row in rows]
    landmarks = [(rows.index(row), u) for row, u in problem.landmarks if row in rows]
    found, _ = kernel.search(problem.target, guesses, landmarks, False, False, held)
    modes, points = _with_mass(found), points.copy()
    for chain in range(1, points.shape[1], 2) if len(modes) > 1 else ():
        points[:, chain] = points[:, 0]
        points[rows, chain] = modes[chain // 2 % len(modes)].point
    return points


def replacing_strays(draws: Floats, centred: list[int]) -> Array:
    """The chain that each one should continue: itself, unless it is stuck or holds no mass."""
    d, densities = draws.shape[1] - 2, draws[:, -1].mean(axis=0)
    chains = np.arange(len(densities))
    # A low density counts only if the region is not so much wider as to make up for it.
    masses = densities + np.delete(np.log(draws[:, :d].std(axis=0)), centred, axis=0).sum(axis=0)
    moves = np.isfinite(masses) & (draws[0, -1] != draws[-1, -1])
    if not moves.any():
        return chains
    best = chains[moves][densities[moves].argmax()]
    gaps = np.minimum(densities[best] - densities, masses[best] - masses)
    kept = moves & (gaps < 12 + 5 * math.sqrt(d / len(draws)))
    return np.where(kept, chains, np.resize(chains[kept], len(chains)))
