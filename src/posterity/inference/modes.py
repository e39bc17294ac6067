"""The search for a posterior's modes, from spread-out starts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from operator import itemgetter

import numpy as np
from scipy import special

from .._kernels.optimize.newton import Climber
from .._kernels.optimize.rays import rises
from .._kernels.tape.target import Target
from .._typing import Array, Floats
from ..errors import ComputationError
from ..model.coordinates import LOG_LIMIT
from ..model.model import Model
from .noise import rounding_at
from .summit import Mode, finish, require_proper

COARSE = 1e-2  # the second difference at which a climb looks
NEGLIGIBLE = 100.0  # a summit this far below the best takes no part
# (pairs of rays from a mode, points on each) by dimension, for a quick and a thorough search.
RAYS = {1: ((1, 64), (1, 160)), 2: ((4, 12), (10, 24)), 3: ((12, 12), (48, 18))}
MOST_RISES = 4
WAY = np.geomspace(0.01, 1, 32)  # the shares of the way to a rise at which rounding is measured
HEIGHT = itemgetter(0)
PRIMES = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71]


def _scatter(dimension: int, count: int) -> Array:
    """Points that fill the unit cube evenly, in columns."""
    return np.outer(np.sqrt(PRIMES[:dimension]), np.arange(1, count + 1)) % 1


@cache
def _directions(dimension: int, pairs: int) -> Floats:
    """Evenly spread unit vectors in columns, in opposite pairs."""
    if dimension <= 2:
        angles = math.pi * (np.arange(pairs) + 0.5) / pairs
        units = np.array([np.sin(angles), np.cos(angles)])[:dimension]
    else:
        units = special.ndtri(_scatter(dimension, pairs))
        units /= np.linalg.norm(units, axis=0)
    return np.stack([units, -units], axis=-1).reshape(dimension, -1)


@cache
def _starts(dimension: int) -> Floats:
    """In units of the guessed spread."""
    ring = 2 * math.sqrt(dimension) * _directions(dimension, min(dimension, 3))
    return np.column_stack([np.zeros(dimension), ring])


@cache
def _rays(dimension: int, thorough: bool) -> tuple[Floats, tuple[float, ...]]:
    """Directions among a mode's own axes, and distances in sd."""
    pairs, points = RAYS[min(dimension, 3)][thorough]
    return _directions(dimension, pairs), tuple(np.geomspace(1, 600, points).tolist())


def _anywhere(target: Target, centre: Floats, spread: Floats, far: bool) -> Floats:
    """Points at every distance from the centre, for a density that is 0 near it."""
    signed = 2 * _scatter(target.dimension, 8192) - 1
    in_logs, in_reals = (7.3, 700.0) if far else (4.0, 30.0)
    reach = np.array([[in_logs if c.bounded else in_reals] for c in target.coordinates])
    scales = np.array([[0.05], [0.2], [1.0], [1.0]])[np.arange(8192) % 4].T
    with np.errstate(over="ignore"):
        return np.asarray(centre[:, None] + spread[:, None] * np.sinh(reach * scales * signed))


def climb_from(target: Target, start: Floats, spread: Sequence[float]) -> Mode:
    """The summit that a climb from `start` reaches."""
    (height,) = target(start[:, None])
    if height == -math.inf:
        raise ValueError("the density is 0 at start; choose another, or leave it out")
    climber = Climber(target)
    climber.start(start, height, spread)
    climber.climb(COARSE)
    return finish(target, climber)


def _live_starts(target: Target, centre: Floats, spread: Floats) -> list[tuple[float, Floats]]:
    """(height, point) for a few points at which the density is positive."""
    starts = centre[:, None] + spread[:, None] * _starts(target.dimension)
    heights = target(starts, strict=False).tolist()
    if max(heights) == -math.inf:
        for far in (False, True):
            wider = _anywhere(target, centre, spread, far)
            found = target(wider, strict=False)
            if found.max() > -math.inf:
                break
        else:
            target(starts)  # names a NaN or an exception, if that is the cause
            raise ComputationError(
                "the density is 0 at every point that was tried; check that the priors allow the "
                "data, or give bounds that say where it is positive"
            )
        best = np.argsort(-found)[: len(heights)]
        starts, heights = wider[:, best], found[best].tolist()
    return [each for each in zip(heights, starts.T, strict=True) if each[0] > -math.inf]


def _among_coarse_doubles(target: Target, point: Floats) -> bool:
    """Whether a parameter is so near a bound such as 1 that its rounding makes false summits."""
    ends = target.trusted
    return bool(np.any((np.abs(ends) < LOG_LIMIT) & (np.abs(ends - point[:, None]) < 10)))


def _credible(target: Target, mode: Mode, point: Floats) -> bool:
    """Whether the formula keeps its digits on the way. If not, what lies beyond is an artefact."""
    return bool(rounding_at(target, mode.point, np.outer(point - mode.point, WAY)).max() < 1)


def _at_landmarks(model: Model, target: Target, mode: Mode) -> Iterator[tuple[float, Floats]]:
    """(height, point) where this mode would lie if one coordinate were held at a landmark."""
    for row, u in model.problem().landmarks:
        own = mode.scale[row] / (sd := mode.sds[row])
        point = mode.point + mode.scale @ own * np.clip((u - mode.point[row]) / sd, -10, 10)
        point[row] = u
        if (height := target(point[:, None], strict=False)[0]) > -math.inf:
            yield height, point


def search(model: Model, target: Target, thorough: bool) -> list[Mode]:
    """The summits that matter, the highest first. Some may lie at the end of a coordinate."""
    centre, spread = np.array(model.problem().guesses).T
    pending = sorted(_live_starts(target, centre, spread), key=HEIGHT)
    climber, widths, top = Climber(target), spread.tolist(), -math.inf
    modes: list[Mode] = []

    def leads_back(height: float, start: Floats) -> bool:
        """Starts a climb. A quick search trusts a straight way up where its rays are dense."""
        climber.start(start, height, widths)
        return not thorough and target.dimension <= 2 and climber.nears_a_summit(math.inf)

    while pending:
        if leads_back(*pending.pop()):
            continue
        if not climber.climb(COARSE) or climber.log_density < top - 2 * NEGLIGIBLE:
            continue
        mode = finish(target, climber)
        if model.problem().log_concave:
            return [mode]
        if mode.log_density < top + 1 and _among_coarse_doubles(target, mode.point):
            continue
        if any(mode.repeats(known) for known in modes):
            continue
        modes.append(mode)
        top = max(top, mode.log_density)
        if mode.sound:
            climber.remember(mode.point, mode.sds)
            found = rises(target, mode, *_rays(target.dimension, thorough))
            found.sort(key=HEIGHT, reverse=True)
            credible = (
                rise for rise in found if leads_back(*rise) or _credible(target, mode, rise[1])
            )
            pending += reversed(list(islice(credible, MOST_RISES)))
            pending += _at_landmarks(model, target, mode)
    modes.sort(key=lambda mode: -mode.log_density)
    return [mode for mode in modes if mode.log_density >= top - NEGLIGIBLE]


def find_modes(model: Model) -> list[Mode]:
    """The modes in the unconstrained space, the highest first; an improper posterior raises."""
    modes = search(model, model.problem().target, thorough=True)
    for mode in modes:
        require_proper(mode, model.problem().coordinates, model.problem().guesses)
    return modes
