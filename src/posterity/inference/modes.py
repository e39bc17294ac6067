"""The modes of a posterior: what the compiled search finds, and what to say if it finds none."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._kernels.optimize import search as kernel
from .._kernels.optimize.search import Mode as Mode
from .._kernels.tape.target import Target, name_values
from .._typing import Floats
from ..errors import ComputationError
from ..model.coordinates import Coordinate
from ..model.problem import Problem

FAR_LOG = 15.0  # a log or a logit this far from its prior's centre is heading for the bound
MOST_SEARCHED = 32  # in more dimensions, the search for modes finds no more than the chains do
FEW_GIVEN, MOST_GIVEN = 8, 64  # combinations of discrete values, under which modes are sought
COSTLY = 2000.0  # nanoseconds a point, from which the search saves points rather than steps


def search(problem: Problem, target: Target, thorough: bool) -> list[Mode]:
    """The significant local maxima of `target`, sound or not, the greatest mass first."""
    concave = problem.log_concave
    costly = concave and problem.cost > COSTLY
    starts = _conditional_modes(problem)
    modes, too_many = kernel.search(
        target, problem.guesses, problem.landmarks, concave, thorough, costly=costly, starts=starts
    )
    if not modes:
        target(np.array(problem.guesses)[:, :1])  # names a NaN or an exception, if there is one
        raise ComputationError(
            "the density is 0 at every point that was tried; check that the priors allow the "
            "data, or give bounds that say where it is positive"
        )
    if too_many and thorough:
        raise ComputationError(
            "the posterior has thousands of modes that hold mass; use narrower priors, or put "
            "exchangeable parameters in order"
        )
    if problem.normalized and not any(mode.sound for mode in modes):
        modes += _beside_funnel(problem, target, modes[0])
    return modes


def _conditional_modes(problem: Problem) -> Floats | None:
    """A mode given each combination of discrete values, as the sum over them may have a peak there.

    Of many combinations, it takes some that are evenly spread. A few will do if they move no prior,
    since the search then covers the priors' range. The highest mode comes first.
    """
    if (each := problem.combinations) is None or len(problem.guesses) > MOST_SEARCHED:
        return None
    centres, spreads = np.array([*problem.guesses, *[(0.0, 1.0)] * len(each.shape)]).T
    d, modes = len(problem.guesses), []
    may_move = any(prior is not None and prior.parents for prior in problem.priors.values())
    spaced = np.linspace(0, len(each) - 1, MOST_GIVEN if may_move else FEW_GIVEN).astype(int)
    for values in each.table.T[np.unique(spaced)]:
        centres[d:] = values
        with suppress(ComputationError):  # the search itself reports any that matters
            modes.append(
                kernel.maximize(problem.unsummed, centres, spreads, dict(enumerate(values, d)))
            )
    sound = sorted((x for x in modes if x and x.sound), key=lambda mode: -mode.log_density)
    return np.array([mode.point[:d] for mode in sound]).reshape(-1, d)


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
    mode = maximize(problem, target, maximize(problem, target, point, held).point, {})
    return [mode] if mode.smooth and mode.sound else []


def maximize(problem: Problem, target: Target, start: Floats, held: dict[int, float]) -> Mode:
    """The maximum that `start` leads to, with the rows in `held` kept at its values."""
    if mode := kernel.maximize(target, start, np.array(problem.guesses)[:, 1], held):
        return mode
    raise ValueError("the density is 0 at start; choose another, or leave it out")


def noisy_ends(problem: Problem, modes: list[Mode]) -> list[tuple[int, float, float, float]]:
    """Where a user's own formula with a single mode loses its digits, for a ContinuedDensity."""
    is_probed = problem.black_box and len(modes) == 1
    return kernel.noisy_ends(problem.target, modes[0]) if is_probed else []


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
    return name_values([c.name for c in coordinates], values)


def bound_approached(problem: Problem, mode: Mode) -> str | None:
    """In words, the bound that a maximum has gone furthest towards without reaching it."""
    furthest, words = FAR_LOG, None
    for c, u, (centre, _) in zip(problem.coordinates, mode.point, problem.guesses, strict=True):
        if c.bounded and furthest < abs(u - centre) < np.inf:
            furthest, words = abs(u - centre), c.approaching(bool(u > centre))
    return words


def unsound_error(problem: Problem, mode: Mode) -> ComputationError:
    """Says why a maximum is no mode."""
    improper = problem.or_improper
    if not mode.converged:
        return ComputationError(
            f"the search for a mode was still rising when it gave up: the posterior {improper}has "
            "a funnel or a very narrow curved ridge, which other parameters may straighten"
        )
    if mode.escape is not None:
        pairs = zip(problem.coordinates, mode.escape, strict=True)
        moves = " and ".join([c.approaching(bool(u > 0)) for c, u in pairs if u][:3])
        cause = "has no mode" if problem.normalized else "is improper"
        return ComputationError(f"the posterior {cause}: its density does not fall as {moves}")
    cause = f"the posterior {improper}is too narrow for double precision"
    if move := bound_approached(problem, mode):
        return ComputationError(f"{cause}: its density does not fall as {move}")
    return ComputationError(
        f"{cause}: its log density has rounding errors of about {mode.rounding:.1g} near "
        f"{describe_point(problem.coordinates, mode.point)}"
    )
