"""Where Markov chains start, and the centring that they take for crossed effects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._kernels.mcmc.chains import CHAIN_COUNT, JUMP_DEGREES, Ensemble
from .._kernels.optimize import search as kernel
from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._typing import Floats
from ..errors import ComputationError
from ..model.hierarchy import Level, Link
from ..model.problem import Problem
from .importance import proposal_at
from .modes import MOST_SEARCHED, Mode, search, unsound_error

NEGLIGIBLE = 25.0  # a mode's log mass below that of the greatest
SHORT_VECTOR = 8
MOST_CROSSED, MOST_DIMENSIONS = 128, 400  # effects in all the turned groups, and in the model
FLAT = 1e30  # a prior's scale that leaves a coordinate to its estimate alone


def start(ensemble: Ensemble, problem: Problem, key: Key) -> None:
    """Puts the chains around the modes, or else lets them find the mass from far apart."""
    if modes := [] if ensemble.levels else _modes_with_mass(problem):
        lowest = modes[-1].log_density - 20 - 3 * len(problem.coordinates)
        ensemble.start(proposal_at(modes, JUMP_DEGREES), lowest, key)
        return
    widths = [min(spread, 1.0) for _, spread in problem.guesses]
    points = ensemble.settle(_dispersed(problem, key), widths)
    if ensemble.levels:
        ensemble.move(_with_other_modes(problem, points, ensemble.levels))


def _with_mass(modes: list[Mode]) -> list[Mode]:
    sound = [mode for mode in modes if mode.sound]
    return [mode for mode in sound if mode.log_mass > sound[0].log_mass - NEGLIGIBLE]


def _modes_with_mass(problem: Problem) -> list[Mode]:
    """None of them, if they would not describe the posterior, as in a funnel."""
    if len(problem.coordinates) > MOST_SEARCHED * (4 if problem.log_concave else 1):
        return []
    modes = search(problem, problem.target, thorough=True)
    if modes[0].escape is not None and not problem.normalized:
        raise unsound_error(problem, modes[0])
    kept = _with_mass(modes)
    return kept if len(kept) > 1 or (modes[0].sound and modes[0].smooth) else []


def _dispersed(problem: Problem, key: Key) -> Floats:
    """Starts whose widths range from about 1, for vague priors, to those of the priors."""
    centres, spreads = np.array(problem.guesses).T[..., None]
    narrow, points = np.minimum(spreads, 1.0), np.empty((len(centres), 0))
    widths = narrow * (spreads / narrow) ** (np.linspace(0, 1, CHAIN_COUNT) ** 2)
    for attempt in range(40):  # ever wider and ever narrower, in turn
        offsets = samplers.uniform.draw(key.child(attempt), widths.shape, (-1.0, 1.0), 1)
        tried = centres + widths * offsets * 2.0 ** (attempt // 2 * (-0.5 if attempt % 2 else 0.5))
        points = np.hstack([points, tried[:, problem.target(tried, False) > -np.inf]])
        if points.shape[1] >= CHAIN_COUNT:
            break
    if not points.size:
        search(problem, problem.target, thorough=False)  # which may name the cause
        raise ComputationError("the density is 0 at every start; check the priors' ranges")
    return points[:, np.arange(CHAIN_COUNT) % points.shape[1]].copy()


def _with_other_modes(problem: Problem, points: Floats, levels: list[Level]) -> Floats:
    """The chains' points, some moved to any modes that show with the groups' effects held still.

    A hierarchy has no joint mode to search for, but its other parameters may have several.
    """
    short = [each.rows for each in problem.parameters if len(each.coordinates) <= SHORT_VECTOR]
    rows = sorted({i for each in short for i in range(len(points))[each]} - _centred_rows(levels))
    held = {row: u for row, u in enumerate(points[:, 0].tolist()) if row not in rows}
    if not 0 < len(rows) <= MOST_SEARCHED:
        return points
    guesses = [problem.guesses[row] for row in rows]
    landmarks = [(rows.index(row), u) for row, u in problem.landmarks if row in rows]
    found, _ = kernel.search(problem.target, guesses, landmarks, False, False, held)
    modes = _with_mass(found)
    for chain in range(1, CHAIN_COUNT, 2) if len(modes) > 1 else ():
        points[:, chain] = points[:, 0]
        points[rows, chain] = modes[chain // 2 % len(modes)].point
    return points


def _centred_rows(levels: list[Level]) -> set[int]:
    return {row for level in levels for row in level.rows.tolist()}


def crossed_levels(problem: Problem, levels: list[Level]) -> tuple[list[Level], int]:
    """The levels for csrc/mcmc/crossed.pxi, and how many at their front it turns, which may be 0.

    Those are the small groups of normal effects, and then all other coordinates but their scales.
    """
    parameters, d, centred = problem.parameters, len(problem.coordinates), _centred_rows(levels)
    turned: list[Level] = []
    shifts, sources = {}, np.empty(0, np.intp)
    for level in sorted(levels, key=lambda level: len(level.rows)):
        size = len(level.rows)
        if not level.normal or len(sources) + size > MOST_CROSSED or d > MOST_DIMENSIONS:
            continue
        link = Link(parameters, 0.0, level.normal[1].sum())
        if centred.isdisjoint(link.parents.tolist()):
            turned.append(replace(Level.of(link, level.rows), axes=np.eye(size), sources=sources))
            sources = np.concatenate([sources, level.rows])
            # What is left of the level adds the location to the group's deviations.
            shift = Link(parameters, level.normal[0], 1.0)
            slots, zeros = np.full_like(level.scale_slots, shift.slots[1]), np.zeros(size)
            shifts[level] = Level(
                shift, level.rows, level.location_slots, slots, zeros, zeros, False
            )
    if not turned:
        return levels, 0
    held = {row for level in turned for row in (*level.rows, *level.link.parents)}
    others = np.array([row for row in range(d) if row not in held], np.intp)
    rest = Level.of(Link(parameters, 0.0, FLAT), others)
    turned.append(replace(rest, information=np.ones(len(others)), sources=sources))
    for level in turned:
        assert level.sources is not None
        level.adapts, level.coupling = False, np.zeros((len(level.rows), len(level.sources)))
    return [*turned, *(shifts.get(level, level) for level in levels)], len(turned)
