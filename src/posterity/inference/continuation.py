"""A model's log density, continued to where doubles, or its formula, cannot follow it."""

from __future__ import annotations

from collections.abc import Sequence

from .._kernels.integrate.continuation import ContinuedDensity
from .._kernels.tape.target import Target
from ..model.coordinates import Reach
from ..model.problem import Problem
from .modes import noisy_ends as noisy_ends

NoisyEnd = tuple[int, float, float, float]


def _widened(problem: Problem) -> Target:
    """Under normalized priors, a parameter whose own value no term reads may leave the doubles."""
    target = problem.target
    if not problem.normalized:
        return target
    coordinates = tuple(
        coordinate if target.reads_natural(axis) else coordinate._replace(reach=Reach.LOGS)
        for axis, coordinate in enumerate(target.coordinates)
    )
    return target if coordinates == target.coordinates else Target(coordinates, target.terms)


def continued(problem: Problem, ends: Sequence[NoisyEnd], to_bounds: bool) -> ContinuedDensity:
    """The problem's log density, continued past `ends`, and near its bounds if `to_bounds`."""
    return ContinuedDensity(_widened(problem) if to_bounds else problem.target, to_bounds, ends)
