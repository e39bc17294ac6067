"""The words for a grid that does not settle."""

from ..._kernels.integrate.grid import Outcome
from ..._kernels.integrate.posterior import MOST_STEPS, Stopped
from ...errors import ComputationError
from ...model.problem import Problem

TOO_HEAVY = "the mean does not exist, or its tail is too heavy to sum"


class Unsettled(ComputationError):
    """Quadrature has failed where another method may not."""


def _direction(stopped: Stopped, problem: Problem) -> str:
    _, parameter, upwards = stopped.args
    return problem.coordinates[int(parameter)].approaching(upwards)


def _beyond_doubles(stopped: Stopped, problem: Problem) -> ComputationError:
    return ComputationError(
        f"too much lies beyond the reach of doubles as {_direction(stopped, problem)}, "
        "and the density there is no power law; reparametrize the model, or loosen rtol"
    )


def failed_fit(
    stopped: Stopped, problem: Problem, rtol: float, most_nodes: int
) -> ComputationError:
    """It is Unsettled if the fault may lie with this method rather than with the posterior."""
    outcome = stopped.args[0]
    if outcome == Outcome.BEYOND_DOUBLES:
        return _beyond_doubles(stopped, problem)
    if outcome == Outcome.UNBOUNDED:
        direction = _direction(stopped, problem)
        if problem.normalized:
            return Unsettled(
                f"quadrature cannot follow the posterior's tail as {direction}; use firmer priors"
            )
        return ComputationError(
            f"the posterior is improper, or nearly so: its mass does not run out as {direction}"
        )
    need = f"{most_nodes:,} nodes"
    if outcome == Outcome.TOO_MANY_STEPS:
        need = f"{MOST_STEPS:,} steps to one side of the mode"
    return Unsettled(
        f"quadrature did not reach rtol = {rtol:g}: it needs over {need}. The posterior may be "
        "improper, have a jump, a kink or a thin curved ridge, or its formula may lose its digits "
        "far out; loosen rtol or use po.importance"
    )


def failed_mean(stopped: Stopped, problem: Problem) -> ComputationError | None:
    """None if the function is only too rough for a grid, so that draws may serve."""
    if stopped.args[0] == Outcome.UNBOUNDED:
        return ComputationError(f"{TOO_HEAVY}, as {_direction(stopped, problem)}")
    return _beyond_doubles(stopped, problem) if stopped.args[0] == Outcome.BEYOND_DOUBLES else None
