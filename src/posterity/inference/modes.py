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

# An unsound maximum is ignored if its log mass is this far below that of a sound mode. With proper
# priors it is a spike, such as a mixture's component that shrinks onto one observation. With others
# it may be an endless level tail, whose true mass is infinite.
SPIKE_MARGIN, TAIL_MARGIN = 20.0, 100.0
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
        target(
            np.array(problem.guesses)[:, :1]
        )  # names a NaN or an exception, if that is the cause
        raise ComputationError(
            "the density is 0 at every point that was tried; check that the priors allow the "
            "data, or give bounds that say where it is positive"
        )
    if too_many and thorough:
        raise ComputationError(
            "the posterior has thousands of modes that hold mass; use narrower priors, or put "
            "exchangeable parameters in order"
        )
    return [Mode(*fields) for fields in found]


def maximize(problem: Problem, target: Target, start: Floats, held: dict[int, float]) -> Mode:
    """The maximum that `start` leads to. Both leave out the rows that are `held` at a value."""
    from .._kernels.optimize import search as kernel

    widths = np.array(
        [spread for row, (_, spread) in enumerate(problem.guesses) if row not in held]
    )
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
    """Whether an unsound maximum is negligible beside a sound one."""
    margin = SPIKE_MARGIN if problem.normalized else TAIL_MARGIN
    return any(other.sound and mode.log_mass < other.log_mass - margin for other in modes)


def describe_point(coordinates: Sequence[Coordinate], point: Floats) -> str:
    values = [c.constrain(u) for c, u in zip(coordinates, point, strict=True)]
    return name_values([c.name for c in coordinates][:10], values[:10]) + ", ..." * (
        len(values) > 10
    )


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
