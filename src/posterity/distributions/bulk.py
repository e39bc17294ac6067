"""Evaluates a law with one parameter set at many arguments: in blocks, and counts from a table."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._inputs import OPEN_PROBABILITY, WHOLE
from .._kernels.distributions.tables import search_rows
from .._typing import Array, Floats, Shape
from ..graph.plan import BLOCK_VALUES

MANY = 500  # from this many arguments, a table can repay itself


def evaluate(law: Any, method: str, x: Array, event_shape: Shape, **options: bool) -> Floats:
    """A method of a Family, block by block so that its temporary arrays stay in the cache."""
    function = partial(getattr(law, method), **options)
    if law.discrete and not event_shape:
        if method == "quantile":
            function = partial(_search, law, upper=options["upper"])
        else:
            function = partial(_look_up, function)
    points, length = x.reshape(-1, *event_shape), BLOCK_VALUES // math.prod(event_shape) + 1
    if len(points) <= length:
        result: Floats = function(points)
    else:
        result = np.empty(len(points))
        for start in range(0, len(points), length):
            result[start : start + length] = function(points[start : start + length])
    return result.reshape(x.shape[: x.ndim - len(event_shape)])


def _look_up(function: Callable[[Floats], Floats], k: Floats) -> Floats:
    """Looks masses or tails up among those of the counts that `k` spans, if those are few."""
    least, most = k.min(), k.max()
    if most - least > k.size / 2 or not WHOLE.holds(k):
        return function(k)
    return function(np.arange(least, most + 1)).take((k - least).astype(np.intp))


def _search(law: Any, q: Floats, upper: bool) -> Any:
    """Finds quantiles among the tails of the counts that the levels span, if those are few."""
    first, last = np.sort(law.quantile(np.array([q.min(), q.max()]), upper))
    if not (OPEN_PROBABILITY.holds(q) and last - first < 2 * q.size):  # a search takes two tails
        return law.quantile(q, upper)
    return first + search_rows(law.tail(np.arange(first, last, 1.0), upper), q, upper)
