"""The words for a grid that does not settle."""

from ..._kernels.quadrature.posterior import Outcome, Stopped
from ...errors import ComputationError
from ...model.problem import Problem


class Unsettled(ComputationError):
    """Quadrature has failed where another method may not."""


def refusal(
    stopped: Stopped, problem: Problem, rtol: float, unbounded: str = ""
) -> ComputationError:
    """It is Unsettled if the fault may lie with this method rather than with the posterior.

    `unbounded` is the cause if the terms do not die away, unless they are the posterior's own mass.
    """
    outcome, parameter, upwards, limit = stopped.args
    direction = problem.coordinates[parameter].approaching(upwards)
    if outcome == Outcome.BEYOND_DOUBLES:
        return ComputationError(
            f"too much lies beyond the reach of doubles as {direction}, "
            "and the density there is no power law; reparametrize the model, or loosen rtol"
        )
    if outcome == Outcome.UNBOUNDED:
        if unbounded or not problem.normalized:
            improper = "the posterior is improper, or nearly so: its mass does not run out"
            return ComputationError(f"{unbounded or improper} as {direction}")
        return Unsettled(
            f"quadrature cannot follow the posterior's tail as {direction}; use firmer priors"
        )
    unit = "nodes" if outcome == Outcome.TOO_MANY_NODES else "steps to one side of the mode"
    return Unsettled(
        f"quadrature did not reach rtol = {rtol:g}: it needs over {limit:,} {unit}. The posterior "
        "may be improper, have a jump, a kink or a thin curved ridge, or its formula may lose its "
        "digits far out; loosen rtol or use po.importance"
    )
