"""Fitting a model by quadrature."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..._inputs import Domain, scalar
from ..._kernels.quadrature.posterior import MOST_NODES, Outcome, Quadrature, Stopped
from ..._typing import Floats
from ...errors import ComputationError, ignoring_underflow
from ...estimate import Estimate
from ...model.fit import ExactFit, Fit
from ...model.model import Model, require_model
from ...model.problem import Problem
from ..modes import Mode, find_modes, noisy_ends
from .failures import Unsettled, refusal
from .posterior import GridPosterior, NoisyEnds, continued

MAX_DIMENSION = 3
DEFAULT_RTOL = 1e-8
TOLERANCE = Domain(1e-14, 0.1, "from 1e-14 to 0.1")
LOOSEST = 1e-3  # a coarser grid would cost little less, and could miss a part of the posterior
NEGLIGIBLE_MODE = 1e-8  # of the tolerance

# Pairs of a tolerance, or None for the default, and the most nodes that it may take.
Attempts = Sequence[tuple[float | None, int]]
# For a posterior that no other method will take. One axis can reach the second across a jump.
DESPITE_JUMPS: Attempts = (None, MOST_NODES), (3e-5, 2**20), (LOOSEST, MOST_NODES)
Table = tuple[Floats, Floats, int]


class QuadratureFit(Fit):
    """A posterior held on a grid, whose summaries are deterministic wherever they can be."""

    method = "quadrature"
    joint: GridPosterior

    def __init__(self, model: Model, problem: Problem, fitted: Quadrature, ends: NoisyEnds) -> None:
        joint = GridPosterior(fitted, problem, ends)
        log_evidence = Estimate(*fitted.log_evidence, self.method, fitted.size)
        super().__init__(model, joint.problem, joint, log_evidence)

    def table(self, levels: Floats) -> Table | None:
        """Each parameter's mean, sd and quantiles at once, for `summary`.

        Returns the values and their errors, of shape (2 + len(levels), parameters), and the nodes
        that they took; or None if any of them needs another route, or does not exist.
        """
        if not any(each.shape or each.is_transformed for each in self.problem.parameters):
            with suppress(ComputationError):  # each question then meets it, or not, by itself
                return self.joint.current().table(levels)
        return None


@ignoring_underflow
def quadrature(model: Model, rtol: float | None = None) -> QuadratureFit:
    """The posterior of a model with 1 to 3 parameters, by adaptive numerical integration.

    It needs no start, box or scale, and follows skew, long tails, curved ridges, singularities at
    the bounds, and every mode that a search from spread-out starts finds.

    Parameters
    ----------
    model : Model
    rtol : float, optional
        The relative error wanted in the evidence and in moments, and the absolute error in
        probabilities. The default is 1e-8, or what the log density's rounding allows.

    Raises
    ------
    ComputationError
        If the posterior is improper, or 4,194,304 nodes do not reach the tolerance.

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), [13])
    >>> round(po.quadrature(model).log_evidence.value, 7)  # log(1 / 17)
    -2.8332133
    """
    require_model(model)
    problem = model.problem()
    if not problem.coordinates:
        return ExactFit(model, problem)  # type: ignore[return-value]
    if len(problem.coordinates) > MAX_DIMENSION:
        raise ValueError(
            f"quadrature takes 1 to {MAX_DIMENSION} parameters, but this model has "
            f"{len(problem.coordinates)}; use po.importance"
        )
    if rtol is not None:
        rtol = min(scalar("rtol", rtol, TOLERANCE), LOOSEST)
    return integrate(model, problem, [(rtol, MOST_NODES)])


def integrate(
    model: Model, problem: Problem, attempts: Attempts, for_table: bool = False
) -> QuadratureFit:
    """By the first attempt that settles. Raises Unsettled if another method may do better."""
    modes, reached = find_modes(problem), 0.0
    for wanted, most_nodes in attempts:
        kept, rtol, rounding = _within_tolerance(modes, wanted and max(wanted, reached))
        ends = noisy_ends(problem, kept)
        fitted = Quadrature(continued(problem, ends), kept, problem.funnel, rtol, rounding)
        try:
            fitted.fit(most_nodes, for_table)
            return QuadratureFit(model, problem, fitted, ends)
        except Stopped as stopped:
            error, reached = refusal(stopped, problem, rtol), rtol
            is_beyond = stopped.args[0] == Outcome.BEYOND_DOUBLES
        if not (is_beyond or isinstance(error, Unsettled)):
            break
    if is_beyond and len(attempts) > 1 and rtol < LOOSEST:  # no other method reaches further
        return integrate(model, problem, [(LOOSEST, most_nodes)], for_table)
    raise error


def _within_tolerance(modes: list[Mode], rtol: float | None) -> tuple[list[Mode], float, float]:
    """The modes that matter at `rtol`; that or its default; and the log density's rounding."""
    least = modes[0].log_mass + math.log(NEGLIGIBLE_MODE * (rtol or DEFAULT_RTOL))
    modes = [mode for mode in modes if mode.log_mass >= least]
    # Rounding in a constant term does not average out, so count several times the typical error.
    rounding = 4 * max(mode.rounding for mode in modes)
    rtol = rtol or max(DEFAULT_RTOL, 4 * rounding)
    if not 2 * rounding <= rtol <= TOLERANCE.high:
        raise ComputationError(
            f"the log density's own rounding, about {rounding:.1g}, is too large for "
            f"rtol = {min(rtol, TOLERANCE.high):g}"
        )
    return modes, rtol, rounding
