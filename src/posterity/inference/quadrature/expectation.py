"""The posterior mean of a smooth function, on a grid that adapts to that function."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ..._kernels.integrate.expectation import Failure
from ..._kernels.integrate.posterior import MOST_NODES, Quadrature, Stopped
from ..._typing import Floats, Shape
from ...errors import ComputationError
from ...estimate import Estimate
from ...graph import Variable
from ...graph.plan import Function
from ...summaries.analytic.smooth import steep_arguments
from .failures import TOO_HEAVY, failed_mean
from .grid import FittedGrid

MOST_VALUES = 2**24  # of a function with many entries, over all nodes
# An argument, or a phase, that varies less over the fit's nodes hides nothing between them.
STEEP, FAST = 100.0, 30.0
SLOWER = (1.4, 2.0, 2.8, 4.0)  # a grid notices a wave within a fifth of its highest frequency
# On a grid that can no longer adapt, a mean is left to draws if its error is over so many times
# the usual one. The estimate of a large error is not to be trusted.
HELD_SLACK = 100.0
CAUSES = {"the function is NaN": Failure.IS_NAN, TOO_HEAVY: Failure.OVERFLOWS}

Integrand = Callable[[Floats], Floats]


def _guides(
    source: Variable, steps: Sequence[Variable], quadrature: Quadrature
) -> tuple[Integrand, int] | None:
    """Functions that show the grid what it would step over, and their number.

    A step such as exp or expit makes a narrow feature where a steep argument passes 0. The nodes
    may all miss it, but not the wide shoulders of a Lorentzian in that argument. And a wave that
    goes through a whole period between nodes looks smooth, while slower ones then do not.
    """
    # A parameter's own map to its bounds is resolved with the posterior.
    steep = [x for x in steep_arguments(steps) if not all(p is source for p in x.parents)]
    phases = [step.parents[0] for step in steps if step.operation and step.operation.oscillates]
    if not (steep or phases):
        return None
    function = Function([*steep, *phases], [source])

    def arguments(points: Floats) -> list[Floats]:
        return [np.reshape(each, (-1, np.shape(each)[-1])) for each in function(points)]

    varying = [
        ~(np.ptp(values, axis=1) <= (STEEP if number < len(steep) else FAST))
        for number, values in enumerate(arguments(quadrature.points))
    ]

    def guides(points: Floats) -> Floats:
        chosen = [each[rows] for each, rows in zip(arguments(points), varying, strict=True)]
        lorentzians = [1 / (100 + each * each) for each in chosen[: len(steep)]]
        waves = [2 + np.cos(each / ratio) for each in chosen[len(steep) :] for ratio in SLOWER]
        return np.concatenate([each for each in lorentzians + waves if len(each)])

    if not any(rows.any() for rows in varying):
        return None
    return guides, len(guides(np.repeat(quadrature.origin[:, None], 2, axis=1)))


def _integrate(
    grid: FittedGrid,
    quadrature: Quadrature,
    rows: Integrand,
    shape: Shape,
    guides: int,
    tol: float,
) -> Estimate | None:
    most_nodes = min(MOST_NODES, MOST_VALUES // (math.prod(shape) + guides))
    try:
        means, errors, spreads, failures, nodes = quadrature.means(rows, guides, tol, most_nodes)
    except Stopped as stopped:
        if refusal := failed_mean(stopped, grid.problem):
            raise refusal from None
        return None
    if quadrature.density is None and np.any(errors > HELD_SLACK * grid.rtol * spreads):
        return None
    estimate = Estimate(means.reshape(shape), errors.reshape(shape), "quadrature", nodes)
    if not failures.any():
        return estimate
    return estimate.refusing(
        {cause: (failures & bit != 0).reshape(shape) for cause, bit in CAUSES.items()}
    )


@np.errstate(all="ignore")
def expectation(
    source: Variable, grid: FittedGrid, function: Integrand, tol: float, steps: Sequence[Variable]
) -> Estimate | None:
    """None if the function is too rough, or has too many entries, for quadrature."""
    quadrature = grid.current()
    shape = np.shape(function(quadrature.origin[:, None]))[:-1]
    if not 0 < math.prod(shape) * quadrature.size <= MOST_VALUES:
        return None

    def rows(points: Floats) -> Floats:
        nodes = points.shape[1]
        return np.broadcast_to(function(points), (*shape, nodes)).reshape(-1, nodes)

    if found := _guides(source, steps, quadrature):
        if quadrature.density is None:
            return None
        guides, count = found
        # Guides lead further out than the mean may need, to where a formula can fail.
        with suppress(ComputationError):
            return _integrate(
                grid, quadrature, lambda x: np.concatenate([rows(x), guides(x)]), shape, count, tol
            )
    return _integrate(grid, quadrature, rows, shape, 0, tol)
