"""A distribution's method as a Variable."""

from typing import Any

import numpy as np

from .._inputs import PROBABILITY, numbers
from .._typing import Array, Shape
from ..graph.expressions import kind_of_function_of
from ..graph.variable import Block, Kind, Variable
from .form import Form, as_parents, draws_inside, draws_outside


class Conditional(Variable):
    """A Family's `method` as a function of `values`: the parameters, then any argument."""

    def __init__(
        self,
        form: Form,
        method: str,
        options: dict[str, bool],
        values: tuple[Any, ...],
        shape: Shape,
        event_rank: int,
        steps: bool,
    ) -> None:
        self.form, self.method, self.options = form, method, options
        self.shape, self.event_rank = shape, event_rank
        self.parents, self.is_bounded = as_parents(values), method == "tail"
        self.kind = Kind.DISCRETE if steps else kind_of_function_of(*self.parents)

    def draw_block(self, block: Block, *parents: Any) -> Array:
        count = len(self.form.parameters)
        arguments = [draws_inside(x, self.event_rank) for x in parents[count:]]
        if self.method == "quantile":
            numbers("q", arguments[0], PROBABILITY)
        law = self.form.given_draws(parents[:count])
        result = getattr(law, self.method)(*arguments, **self.options)
        if not arguments:
            result = draws_outside(result, self.event_rank)
        return np.broadcast_to(result, (*self.shape, block.size))
