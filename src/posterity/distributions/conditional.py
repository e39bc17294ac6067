"""A distribution's method as a Variable."""

from functools import partial

import numpy as np

from .._inputs import PROBABILITY, numbers
from .._labels import Labels
from .._typing import Array, Numbers, Shape
from ..graph.analysis import Analysis, range_of
from ..graph.expressions import Constant, kind_of_function_of
from ..graph.passes import ancestry
from ..graph.ranges import ANYWHERE, UNIT, Range
from ..graph.tails import Tails, power_law
from ..graph.variable import Block, Expression, Kind, Variable, implements
from .base import Distribution
from .family import traced
from .form import as_parents, draws_inside, draws_outside
from .guards import guarded, unguarded

RANGES = {"tail": UNIT, "log_tail": Range(high=0.0)}
RANGES |= dict.fromkeys(("pdf", "var", "std"), Range(0.0))


@implements("conditional")
class Conditional(Variable):
    """A Family's `method` as a function of the parameters, and then of any argument `x`."""

    def __init__(
        self,
        distribution: Distribution,
        method: str,
        options: dict[str, bool],
        x: tuple[Expression, ...],
        shape: Shape,
        labels: Labels,
    ) -> None:
        self.form, self.method, self.options = distribution.form, method, options
        self.shape, self.labels, self.event_rank = shape, labels, len(distribution.event_shape)
        self.parents = as_parents((*distribution.arguments, *x))
        self.is_entrywise = not self.event_rank
        steps = method in ("quantile", "mode") and distribution.kind is Kind.DISCRETE
        self.kind = Kind.DISCRETE if steps else kind_of_function_of(*self.parents)

    def _operands(self) -> tuple[list[Expression], list[Expression]]:
        """The parameters and the arguments, with constants as numbers."""
        values = [each.value if isinstance(each, Constant) else each for each in self.parents]
        return values[: len(self.form.parameters)], values[len(self.form.parameters) :]

    def range_given(self, *parents: Range) -> Range:
        return RANGES.get(self.method, ANYWHERE)

    def tails_given(self, analysis: Analysis) -> Tails:
        """A density's mean is the marginal density, which is finite."""
        return Tails(upper=power_law(1.01, attained=False)) if self.method == "pdf" else Tails()

    @property
    def is_smooth(self) -> bool:
        """Whether it is a smooth function of its parents."""
        parameters, arguments = self._operands()
        if self.method == "quantile":
            return self.kind is Kind.REAL
        if not arguments:
            return self.method != "mode"
        # The ends of a support are kinks, so neither they nor the argument may move.
        law = self.form.build(*parameters)
        moving = any(isinstance(end, Variable) and end.kind is Kind.REAL for end in law.support())
        return not moving and not law.has_kinks and not isinstance(arguments[0], Variable)

    def expression(self) -> Variable | None:
        """The same function in kernels, with NaN for a parameter outside its domain.

        None if the family's formula needs numbers.
        """
        parameters, arguments = self._operands()
        method = getattr(self.form.guarded(parameters, {}), self.method)
        return traced(partial(method, **self.options), self.shape, *arguments)

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        count = len(self.form.parameters)
        arguments = [draws_inside(x, self.event_rank) for x in parents[count:]]
        if self.method == "quantile":
            numbers("q", arguments[0], PROBABILITY)
        law = self.form.given_draws(parents[:count])
        result = getattr(law, self.method)(*arguments, **self.options)
        if result is None:  # a moment without a formula, which takes a quadrature for each draw
            at_draws = Distribution(self.form, *self.form.with_draws_inside(parents))
            result = getattr(at_draws, self.method)()
        if not arguments:
            result = draws_outside(result, self.event_rank)
        return np.broadcast_to(result, (*self.shape, block.size))


def conditional_moments(x: Distribution, order: int) -> list[Variable] | None:
    """Its mean given its parameters, and for `order` 2 its variance, as formulas in them.

    None if there are none, or if they would not show that a parameter has left its domain.
    """
    bounds = {parent: range_of(parent) for parent in x.parents}
    family, found = x.form.guarded(x.arguments, bounds), []
    for formula in (family.mean, family.var)[:order]:
        # Adding 0 turns a family's None, for no formula, into a failure to trace.
        if (moment := traced(lambda f: f() + 0.0, x.shape, formula)) is None:
            return None
        found.append(moment)
    checked = {unguarded(node) for node in ancestry(found) if unguarded(node) is not node}
    for (name, domain, _), parent in zip(x.form.parameters, x.arguments, strict=True):
        if guarded(name, parent, domain, bounds) is not parent and parent not in checked:
            return None
    return found
