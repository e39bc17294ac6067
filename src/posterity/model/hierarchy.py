"""The locations and scales of priors that depend on other parameters, for the chains' centring."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.tape.target import Target
from .._typing import Array, Floats
from ..distributions import Distribution
from ..distributions.observations import Summand
from ..graph import Variable
from ..graph.expressions import as_variable
from ..graph.passes import ancestry
from ..graph.variable import Expression
from .coordinates import Coordinate
from .lowering import HoldsTapes, compile_sum
from .parameters import Parameter, Parameters, Unknown
from .problem import Problem
from .transforms import POSITIVE, REALS, UNIT

MOST_CORRELATED = 32  # entries of a vector; the Cholesky factor's cost grows as their cube


def _as_given(location: Expression, scale: Expression) -> tuple[Expression, Expression]:
    return location, scale


def _log_gamma_sd(*shapes: Expression) -> Expression:
    """Roughly that of a sum of the logs of gamma variables."""
    return np.sqrt(sum((1 + 1 / shape) / shape for shape in shapes))


# A coordinate's rough location and scale, by its bounds and the names of its prior's parameters.
RULES: dict[tuple[object, str, str], Callable[..., tuple[Expression, Expression]]] = {
    (REALS, "mean", "sd"): _as_given,
    (POSITIVE, "mean_log", "sd_log"): _as_given,
    (REALS, "loc", "scale"): _as_given,
    (REALS, "shift", "scale"): _as_given,
    (POSITIVE, "shape", "rate"): lambda shape, rate: (np.log(shape / rate), _log_gamma_sd(shape)),
    (UNIT, "a", "b"): lambda a, b: (np.log(a / b), _log_gamma_sd(a, b)),
}
NORMAL_SCALES = ("sd", "sd_log")  # those of the rules under which the coordinate is just normal


class Link(HoldsTapes):
    """Some expressions, whose entries are its slots, as functions of the coordinates `parents`.

    `target` takes the parents and then a weight for each slot, and is the slots' weighted sum.
    So its gradient gives their values, and also carries their adjoints back to the parents.
    """

    def __init__(self, parameters: Parameters, *parts: Expression) -> None:
        variables = [as_variable("a prior's parameter", part) for part in parts]
        used = set(ancestry(variables))
        inputs = [copy.copy(each) for each in parameters if each.free in used]
        self.parents = np.array([i for x in inputs for i in range(x.offset, x.rows.stop)], np.intp)
        self.slots: list[Array] = []  # for each part, in its shape
        self._sums, count = [], 0
        for part in variables:
            weights = Unknown(f"the weights {len(inputs)}", part.shape, part.labels, ())
            inputs.append(Parameter(weights, [Coordinate("a weight")] * part.size))
            self._sums.append(Summand(weights * part))
            self.slots.append(np.arange(count, count := count + part.size).reshape(part.shape))
        self._inputs = Parameters(inputs, tuple([each.name for each in inputs]))

    @cached_property
    def target(self) -> Target:
        tape = compile_sum(self._sums, self._inputs)
        return Target(self._inputs.coordinates, (tape,), jacobian=False)


@dataclass(eq=False)
class Level:
    """Coordinates that the chains move as standard scores; csrc/mcmc/level.pxd has the map."""

    link: Link
    rows: Array
    location_slots: Array  # one for each row
    scale_slots: Array  # for each row its scale, or its row of its vector's Cholesky factor
    information: Floats  # with which the data estimate each row
    estimates: Floats
    adapts: bool = True  # whether `Centred.refit` finds those two
    # The location and the scale, if the rows are normal and all have that one scale.
    normal: tuple[Expression, Variable] | None = None
    axes: Floats | None = None  # if set, the entries lie along these rows, and not the coordinates
    sources: Array | None = None  # if set, `coupling` times these coordinates adds to the estimates
    coupling: Floats | None = None

    @classmethod
    def of(cls, link: Link, rows: Array) -> Level:
        """From a link of the location, and of the scale or each column of a Cholesky factor."""
        location, *columns = link.slots
        scales = np.zeros((*rows.shape, len(columns)), np.intp)
        for j, column in enumerate(columns):
            scales[np.s_[..., j:, j] if len(columns) > 1 else np.s_[..., 0]] = column
        locations = np.broadcast_to(location, rows.shape).flatten()
        sites = np.zeros((2, rows.size))
        return cls(link, rows.flatten(), locations, scales.reshape(-1, len(columns)), *sites)


def levels_of(problem: Problem) -> list[Level]:
    """Parents come before their children."""
    levels = []
    for each in problem.parameters.parents_first:
        prior = problem.priors[each.name]
        if prior is None or not prior.parents or each.transform or type(each.ends) is not tuple:
            continue
        if any(x.is_random and not x.is_continuous for x in ancestry((prior,))):
            continue  # a discrete parent is summed out, so the prior has no one location
        if parts := _location_and_scales(each.ends, prior):
            rows = np.arange(each.offset, each.rows.stop).reshape(each.shape)
            level, scale = Level.of(Link(problem.parameters, *parts), rows), parts[1]
            is_normal = any(name in prior.parameters for name in NORMAL_SCALES)
            if is_normal and isinstance(scale, Variable) and scale.size == 1:
                level.normal = parts[0], scale
            if level.link.target.exact_gradient:
                levels.append(level)
    return levels


def _location_and_scales(ends: tuple[float, float], prior: Distribution) -> Sequence[Expression]:
    given = prior.parameters
    for (bounds, first, second), rule in RULES.items():
        if ends == bounds and first in given and second in given:
            return rule(given[first], given[second])
    if "cov" not in given or prior.shape[-1] > MOST_CORRELATED:
        return ()
    parts, cov = [given["mean"]], given["cov"]
    for _ in range(prior.shape[-1]):
        parts.append(column := cov[..., 0] / np.sqrt(cov[..., :1, 0]))
        if column.shape[-1] > 1:
            cov = cov[..., 1:, 1:] - column[..., 1:, np.newaxis] * column[..., np.newaxis, 1:]
    return parts
