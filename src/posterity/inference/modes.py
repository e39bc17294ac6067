"""The modes of a posterior: what the compiled search finds, and what to say if it finds none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.tape.target import Target
from .._typing import Floats
from ..errors import ComputationError
from ..model.coordinates import Coordinate, name_values
from ..model.problem import Problem

FAR_LOG = 15.0  # a log or a logit this far from its prior's centre is heading for the bound


class Mode(NamedTuple):
    """A local maximum in the unconstrained space."""

    point: Floats
    log_density: float
    scale: Floats  # covariance = scale @ scale.T; the columns are conjugate axes, one sd long
    sds: Floats  # along each coordinate; they stay in range where the covariance overflows
    log_mass: float  # Laplace's approximation to the log of the integral around it
    rounding: float  # the typical absolute rounding error of the log density within one sd
    # If not smooth, the Hessian is singular or absent (a kink, a wall, a flat top), and the columns
    # of `scale` are only about as long as it takes the log density to fall by a half.
    smooth: bool
    sound: bool  # whether the density falls on every side, and doubles can resolve that
    converged: bool  # if not, the search was still rising when it gave up
    escape: Floats | None  # a direction in which the density never falls


def search(problem: Problem, target: Target, thorough: bool) -> list[Mode]:
    """The local maxima of `target` that matter, sound or not, the greatest mass first."""
    from .._kernels.optimize import search as kernel  # loads LAPACK, which takes 30 ms

    found, too_many = kernel.search(
        target, problem.guesses, problem.landmarks, problem.log_concave, thorough
    )
    if not found:
        centre = np.array(problem.guesses)[:, :1]
        target(centre)  # names a NaN or an exception, if that is the cause
        raise ComputationError(
            "the density is 0 at every point that was tried; check that the priors allow the "
            "data, or give bounds that say where it is positive"
        )
    if too_many and thorough:
        raise ComputationError(
            "the posterior has thousands of modes that hold mass; use narrower priors, or put "
            "exchangeable parameters in order"
        )
    modes = [Mode(*fields) for fields in found]
    if problem.normalized and not any(mode.sound for mode in modes):
        modes += _beside_funnel(problem, target, modes[0])
    return modes


def _beside_funnel(problem: Problem, target: Target, funnel: Mode) -> list[Mode]:
    """A smooth mode that the search missed by running into a funnel, if there is one.

    Group effects start alike, which draws their scale to 0 before they have seen the data. So they
    are first fitted with such scales held at the centre of their priors.
    """
    point = np.array([centre for centre, _ in problem.guesses])
    bounded = np.array([coordinate.bounded for coordinate in problem.coordinates])
    is_held = bounded & (np.abs(funnel.point - point) > FAR_LOG)
    if is_held.all() or not is_held.any() or target(point[:, None], strict=False)[0] == -np.inf:
        return []
    held = {int(row): point[row] for row in np.flatnonzero(is_held)}
    point[~is_held] = maximize(problem, target, point[~is_held], held).point
    mode = maximize(problem, target, point, {})
    return [mode] if mode.smooth and mode.sound else []


def maximize(problem: Problem, target: Target, start: Floats, held: dict[int, float]) -> Mode:
    """The maximum that `start` leads to. Both leave out the rows that are `held` at a value."""
    from .._kernels.optimize import search as kernel

    widths = np.delete(np.array(problem.guesses)[:, 1], list(held))
    fields = kernel.maximize(target, start, widths, held)
    if fields is None:
        raise ValueError("the density is 0 at start; choose another, or leave it out")
    return Mode(*fields)


def find_modes(problem: Problem) -> list[Mode]:
    """The modes that hold mass, the greatest first. It raises if the density has no proper top."""
    return sound_modes(problem, search(problem, problem.target, thorough=True))


def sound_modes(problem: Problem, modes: list[Mode]) -> list[Mode]:
    """Those that are sound. It raises if the others cannot be ignored."""
    serious = [mode for mode in modes if not (mode.sound or is_spurious(problem, mode, modes))]
    if serious:
        raise unsound_error(problem, max(serious, key=lambda mode: mode.log_density))
    return [mode for mode in modes if mode.sound]


def is_spurious(problem: Problem, mode: Mode, modes: list[Mode]) -> bool:
    """Whether a maximum that is no mode, such as a spike, is negligible beside a sound one."""
    best = max((other for other in modes if other.sound), key=lambda m: m.log_mass, default=None)
    if best is None:
        return False
    # A spike, such as a mixture's component that shrinks onto one observation, narrows in other
    # coordinates as its scale goes to a bound. Proper priors leave no mass so near one anyway.
    if bound_approached(problem, mode) and (problem.normalized or any(mode.sds < 1e-4 * best.sds)):
        return True
    # Under other priors it may be a level tail, whose true mass is infinite.
    return mode.log_mass < best.log_mass - (20.0 if problem.normalized else 100.0)


def describe_point(coordinates: Sequence[Coordinate], point: Floats) -> str:
    values = [c.constrain(u) for c, u in zip(coordinates, point, strict=True)]
    first = name_values([c.name for c in coordinates[:10]], values[:10])
    return first if len(values) <= 10 else f"{first}, ..."


def bound_approached(problem: Problem, mode: Mode, rows: Sequence[int] | None = None) -> str | None:
    """In words, the bound that a maximum in these rows, or in all, has gone furthest towards."""
    furthest, words = FAR_LOG, None
    for row, u in zip(rows or range(len(mode.point)), mode.point.tolist(), strict=True):
        coordinate, offset = problem.coordinates[row], u - problem.guesses[row][0]
        if coordinate.bounded and abs(offset) > furthest:
            furthest, words = abs(offset), coordinate.approaching(offset > 0)
    return words


def unsound_error(
    problem: Problem, mode: Mode, rows: Sequence[int] | None = None
) -> ComputationError:
    """Says why a maximum in these rows, or in all, is no mode."""
    coordinates = [problem.coordinates[row] for row in rows or range(len(mode.point))]
    improper = "" if problem.normalized else "is improper, or "
    if not mode.converged:
        return ComputationError(
            f"the search for a mode was still rising when it gave up: the posterior {improper}has "
            "a funnel or a very narrow curved ridge, which other parameters may straighten"
        )
    if mode.escape is not None:
        pairs = zip(coordinates, mode.escape, strict=True)
        moves = " and ".join([c.approaching(bool(u > 0)) for c, u in pairs if u][:3])
        cause = "has no mode" if problem.normalized else "is improper"
        return ComputationError(f"the posterior {cause}: its density does not fall as {moves}")
    cause = f"the posterior {improper}is too narrow for double precision"
    if move := bound_approached(problem, mode, rows):
        return ComputationError(f"{cause}: its density does not fall as {move}")
    return ComputationError(
        f"{cause}: its log density has rounding errors of about {mode.rounding:.1g} near "
        f"{describe_point(coordinates, mode.point)}"
    )
