"""The posterior mean of a smooth function, on a grid that adapts to that function."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._kernels.quadrature.posterior import MOST_NODES, Failure, Quadrature, Stopped
from ..._typing import Floats
from ...errors import ComputationError
from ...estimate import Estimate
from ...graph import Variable
from ...graph.plan import Function
from ...summaries.analytic.smooth import steep_arguments
from .failures import Unsettled, refusal

if TYPE_CHECKING:
    from .posterior import GridPosterior

MOST_VALUES = 2**24  # of a function with many entries, over all nodes
# Unless digits were asked for, a mean whose new nodes would take longer is left to draws.
MOST_TIME, NODE_TIME = 5e8, 100.0  # in nanoseconds, by the problem's own estimate of its cost
# An argument, or a phase, that varies less over the fit's nodes hides nothing between them.
STEEP, FAST = 100.0, 30.0
SLOWER = (1.4, 2.0, 2.8, 4.0)  # a grid notices a wave within a fifth of its highest frequency
# On a grid that can no longer adapt, a mean is left to draws if its error is over so many times
# the usual one. The estimate of a large error is not to be trusted.
HELD_SLACK = 100.0
# In three dimensions, a mean that lies far out in a tail can take millions of nodes. Unless more
# digits were asked for, one that needs over so many is found to a looser relative error.
QUICK_NODES, USUAL_RTOL, LOOSE_RTOL = 2**17, 1e-8, 1e-4
TOO_HEAVY = "the mean does not exist, or its tail is too heavy to sum"
CAUSES = {"the function is NaN": Failure.IS_NAN, TOO_HEAVY: Failure.OVERFLOWS}

Integrand = Callable[[Floats], Floats]


def _guides(source: Variable, steps: Sequence[Variable], fitted: Quadrature) -> list[Variable]:
    """Functions that show the grid what it would step over.

    A step such as exp or expit makes a narrow feature where a steep argument passes 0. The nodes
    may all miss it, but not the wide shoulders of a Lorentzian in that argument. And a wave that
    goes through a whole period between nodes looks smooth, while slower ones then do not.
    """

    def varying(arguments: list[Variable], least: float) -> list[Variable]:
        values = Function(arguments, [source])(fitted.points) if arguments else []
        pairs = zip(arguments, values, strict=True)
        return [x for x, at_nodes in pairs if not np.all(np.ptp(at_nodes, axis=-1) <= least)]

    # A parameter's own map to its bounds is resolved with the posterior.
    steep = [x for x in steep_arguments(steps) if not all(p is source for p in x.parents)]
    phases = [step.parents[0] for step in steps if step.operation and step.operation.oscillates]
    slower = [x / ratio for x in varying(phases, FAST) for ratio in SLOWER]
    waves = [2 + cast(Variable, np.cos(x)) for x in slower]
    return [*(1 / (100 + x * x) for x in varying(steep, STEEP)), *waves]


@np.errstate(all="ignore")
def expectation(
    source: GridPosterior, function: Integrand, tol: float, steps: Sequence[Variable], floor: float
) -> Estimate | None:
    """None if the function is too rough, or has too many entries, for quadrature."""
    fitted = source.current()
    shape = np.shape(function(fitted.origin[:, None]))[:-1]
    if not 0 < math.prod(shape) * fitted.size <= MOST_VALUES:
        return None

    def integrate(guides: list[Variable]) -> Estimate | None:
        guiding = Function(guides, [source]) if guides else None
        count = sum(x.size for x in guides)

        def rows(points: Floats) -> Floats:
            values = np.broadcast_to(function(points), (*shape, points.shape[1]))
            return np.concatenate([values, *guiding(points)], axis=None) if guiding else values

        most_nodes = min(MOST_NODES, MOST_VALUES // (math.prod(shape) + count))
        if tol == math.inf:
            affordable = int(MOST_TIME / (NODE_TIME + source.problem.cost))
            most_nodes = min(most_nodes, max(affordable, 16 * fitted.size))
        quick_nodes, found, rtol = max(QUICK_NODES, 4 * fitted.size), None, 0.0
        may_loosen = len(fitted.origin) == 3 and tol == math.inf and source.rtol >= USUAL_RTOL
        if may_loosen and not guides and quick_nodes < most_nodes:
            rtol = LOOSE_RTOL
            with suppress(Stopped):
                found = fitted.means(rows, count, tol, floor, quick_nodes, 0.0)
        try:
            found = found or fitted.means(rows, count, tol, floor, most_nodes, rtol)
            means, errors, spreads, failures, nodes = found
        except Stopped as stopped:
            error = refusal(stopped, source.problem, source.rtol, f"{TOO_HEAVY},")
            if isinstance(error, Unsettled):  # the function is only too rough, so draws may serve
                return None
            raise error from None
        is_held = fitted.density is None
        if is_held and (guides or np.any(errors > HELD_SLACK * source.rtol * spreads)):
            return None
        estimate = Estimate(means.reshape(shape), errors.reshape(shape), "quadrature", nodes)
        causes = CAUSES.items() if failures.any() else ()
        return estimate.refusing({why: (failures & bit != 0).reshape(shape) for why, bit in causes})

    if guides := _guides(source, steps, fitted):
        # Guides lead further out than the mean may need, to where a formula can fail.
        with suppress(ComputationError):
            return integrate(guides)
    return integrate([])
