"""The locations and scales of priors that depend on other parameters, for the chains' centring."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.tape.target import Target
from .._typing import Array
from ..distributions import Distribution
from ..graph.dependence import ancestry
from ..graph.expressions import as_variable
from ..graph.summand import Summand
from ..graph.variable import Expression
from .coordinates import Coordinate
from .lowering import compile_sum
from .parameters import Parameter, Parameters, Unknown
from .problem import Problem

# What families call the location and the scale of a coordinate, by the parameter's bounds.
NAMES = {
    (-math.inf, math.inf): [("mean", "sd"), ("loc", "scale"), ("shift", "scale")],
    (0.0, math.inf): [("mean_log", "sd_log")],
}


class Level(NamedTuple):
    """Coordinates whose priors' locations and scales are functions of the `parents`.

    `link` takes the parents and then a weight for each slot, and is the weighted sum of the slots.
    So its gradient gives the slots' values, and also carries their adjoints back to the parents.
    """

    link: Target
    rows: Array
    parents: Array
    location_slots: Array  # one for each of the rows
    scale_slots: Array


def levels_of(problem: Problem) -> list[Level]:
    """Parents come before their children."""
    levels = []
    for each in problem.parameters.parents_first:
        prior = problem.priors[each.name]
        if prior is not None and prior.parents and not each.transform:
            levels += [_level(problem, *part) for part in _locations_and_scales(each, prior)]
    return [level for level in levels if level is not None]


def _locations_and_scales(
    parameter: Parameter, prior: Distribution
) -> Iterator[tuple[Array, Expression, Expression]]:
    rows = np.arange(parameter.offset, parameter.rows.stop).reshape(parameter.shape)
    given = prior.parameters
    for location, scale in NAMES.get(parameter.ends, ()) if type(parameter.ends) is tuple else ():
        if location in given and scale in given:
            yield rows, given[location], given[scale]


def _level(problem: Problem, rows: Array, location: Expression, scale: Expression) -> Level | None:
    parts = [as_variable("a prior's parameter", x) for x in (location, scale)]
    used = set(ancestry(parts))
    inputs = [copy.copy(each) for each in problem.parameters if each.free in used]
    parents = [row for each in inputs for row in range(each.offset, each.rows.stop)]
    slots, sums, count = [], [], 0
    for part in parts:
        coordinates = [Coordinate("a weight", -math.inf, math.inf)] * part.size
        weights = Unknown("weights", part.shape, part.labels, ())
        inputs.append(Parameter(weights, 0, coordinates))
        sums.append(Summand(weights * part))
        own = np.arange(count, count := count + part.size).reshape(part.shape)
        slots.append(np.broadcast_to(own, rows.shape).flatten())
    count = 0
    for each in inputs:
        each.offset, count = count, count + len(each.coordinates)
    joined = Parameters(inputs)
    link = Target(joined.coordinates, (compile_sum(sums, joined),), jacobian=False)
    if not (parents and link.exact_gradient):
        return None
    return Level(link, rows.flatten(), np.array(parents), *slots)
