"""The mode of the posterior on the parameters' own scales."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .._inputs import broadcasts_to, numbers
from .._kernels.optimize.search import EndlessSpike, follow_to_bounds
from .._kernels.tape.target import Target
from .._labels import common_labels
from .._typing import Floats, Numeric
from ..errors import ComputationError, ignoring_underflow
from ..model.coordinates import Coordinate, Reach
from ..model.model import Model, require_model
from ..model.parameters import Parameter
from ..model.problem import Problem
from .modes import Mode, is_spurious, maximize, search, unsound_error

Start = Mapping[str, Numeric] | None
UNDERFLOW = 800.0  # a log or a logit at which a value is exactly on its bound


@dataclass(frozen=True, eq=False, repr=False)
class MapEstimate(Mapping[str, float | Floats]):
    """The most probable value of each parameter, by name: a number, or an array of its shape.

    Attributes
    ----------
    log_density : float
        As `Model.log_density` has it, but summed over any discrete parameters if there are others;
        ``inf`` if the density grows without limit towards a bound.
    on_boundary : bool
        Whether any parameter is on a bound.
    """

    _values: dict[str, float | Floats]
    log_density: float
    on_boundary: bool

    def __getitem__(self, name: str) -> float | Floats:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        with np.printoptions(formatter={"float": "{:.8g}".format}, threshold=20):
            listed = ", ".join(f"{name}={np.array2string(np.array(x))}" for name, x in self.items())
        return f"MapEstimate({listed}){' on the boundary' if self.on_boundary else ''}"


def local_maxima(problem: Problem, target: Target, start: Start) -> list[Mode]:
    """The one that `start` leads to, or else all that a search finds, the highest first."""
    if start is None:
        return sorted(search(problem, target, thorough=False), key=lambda mode: -mode.log_density)
    if not isinstance(start, Mapping) or not start.keys() <= set(problem.names):
        raise ValueError(f"start must be a dict whose names are among {list(problem.names)}")
    require_untransformed([problem.parameters[name] for name in start], "start")
    point = np.array([centre for centre, _ in problem.guesses])
    for name, given in start.items():
        point[problem.parameters[name].rows] = _unconstrained(problem.parameters[name], given)
    return [maximize(problem, target, point, {})]


def _unconstrained(parameter: Parameter, given: Numeric) -> list[float]:
    """The coordinates of a parameter's start."""
    label = f"start[{parameter.name!r}]"
    values = numbers(label, given)
    common_labels({label: given, "its prior": parameter.free})
    if not broadcasts_to(np.shape(values), parameter.shape):
        raise ValueError(
            f"{label} has shape {np.shape(values)}, but the parameter has shape {parameter.shape}"
        )
    entries = np.broadcast_to(values, parameter.shape).flat
    pairs = list(zip(parameter.coordinates, entries, strict=True))
    for c, value in pairs:
        if not c.low < value < c.high:
            raise ValueError(
                f"start: {c.name} = {value:g} must be strictly between {c.low:g} and {c.high:g}"
            )
    return [np.clip(c.unconstrain(value), *c.trusted) for c, value in pairs]


def require_untransformed(parameters: Iterable[Parameter], option: str) -> None:
    for each in parameters:
        if each.is_transformed:
            raise ValueError(
                f"{option} cannot serve {each.name}, which is discrete, or whose entries constrain "
                "one another or depend on another parameter; leave it out"
            )


def highest_maximum(problem: Problem, target: Target, modes: list[Mode]) -> Mode:
    """The first of the `local_maxima` without the Jacobian that is no spurious spike.

    Its coordinates are infinite where it lies on a bound.
    """
    widths, coordinates = np.array(problem.guesses)[:, 1], problem.coordinates
    for mode in modes:
        try:
            best = mode if mode.smooth else follow_to_bounds(target, mode, widths)
        except EndlessSpike as spike:
            (row, upper), improper = spike.args, problem.or_improper
            cause = (
                f"the posterior {improper}has an endless spike: its density grows without "
                f"limit as {coordinates[row].approaching(upper)}"
            )
        else:
            if best.sound:
                return best
            pairs = zip(coordinates, best.point.tolist(), strict=True)
            moves = " and ".join(c.approaching(u > 0) for c, u in pairs if math.isinf(u))
            cause = f"the density rises as {moves}, and there " if moves else ""
            cause += str(unsound_error(problem, best))
        if not is_spurious(problem, mode, modes):
            break
    raise ComputationError(cause)


def _with_edges(problem: Problem) -> Target:
    """The density without the Jacobian, in which a transform's logs and logits count as bounded.

    So the search can follow a maximum to a share of 0, or to a tie among ordered entries.
    """
    target = problem.without_jacobian()
    coordinates = list(target.coordinates)
    for each in problem.parameters:
        if each.transform:
            pairs = zip(each.coordinates, each.transform.ranges(each.free.shape), strict=True)
            coordinates[each.rows] = [Coordinate(c.name, *ends, Reach.DOUBLES) for c, ends in pairs]
    return Target(tuple(coordinates), target.terms, jacobian=False)


@ignoring_underflow
def map_estimate(model: Model, start: Start = None) -> MapEstimate:
    """The mode of `Model.log_density`: the maximum a posteriori estimate.

    Parameters
    ----------
    model : Model
    start : dict, optional
        Values by name from which to go uphill. Without it, the result is the highest mode that a
        search of the priors' range finds.

    Examples
    --------
    >>> import posterity as po
    >>> po.map_estimate(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), 13))
    MapEstimate(p=0.8125)
    >>> po.map_estimate(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(2, p), 0))
    MapEstimate(p=0) on the boundary
    """
    require_model(model)
    problem = model.problem()
    if not problem.coordinates:
        best = problem.parameters.unflatten(problem.completed([]))
        return MapEstimate(best, float(model.log_density(**best)), False)
    target = _with_edges(problem)
    mode = highest_maximum(problem, target, local_maxima(problem, target, start))
    natural = [
        float(c.constrain(math.copysign(UNDERFLOW, u) if math.isinf(u) else u))
        for c, u in zip(problem.coordinates, mode.point.tolist(), strict=True)
    ]
    values = problem.parameters.unflatten(problem.completed(natural))
    return MapEstimate(values, mode.log_density, bool(np.isinf(mode.point).any()))
