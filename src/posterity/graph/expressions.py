"""Constants, and elementwise functions of Variables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from .._inputs import ANY, LARGEST, NON_NEGATIVE, common_shape, numbers, shape_of
from .._labels import Labels, common_labels, labels_of
from .._typing import Array, Numbers
from . import bijectors, tails
from .bijectors import CURVE_UFUNCS, EXPIT, Affine, Chain, Curve
from .operations import Function, Operation, Smoothness, choose, operation_of
from .passes import OnNodes, fold
from .ranges import UNIT, Range
from .tails import Tails
from .variable import Block, Expression, Kind, Recipe, Variable, implements

if TYPE_CHECKING:
    from .analysis import Analysis

RECIPROCAL = bijectors.power(-1.0)
_ATOMS = OnNodes[bool]("_known_atoms")


def as_floats(draws: Any) -> Any:
    return draws if isinstance(draws, float) else np.asarray(draws, float)


class Constant(Variable):
    """Numbers within an expression."""

    kind = Kind.DISCRETE  # so that arithmetic on it and on counts is discrete

    def __init__(self, value: Numbers, labels: Labels = ()) -> None:
        self.value, self.labels = value, labels
        self.shape = shape_of(value)

    def draw_block(self, block: Block, *parents: Array) -> Any:
        return self.value if isinstance(self.value, float) else self.value[..., np.newaxis]

    def range_given(self, *parents: Range) -> Range:
        return Range.spanning(self.value, self.value)


def as_variable(name: str, value: object) -> Variable:
    """A Variable as it is, and a user's numbers checked and copied."""
    if isinstance(value, Variable):
        return value
    if isinstance(value, (float, int)) and -LARGEST <= value <= LARGEST:
        return Constant(float(value))
    checked = numbers(name, value, ANY, keep=True)
    return Constant(checked, () if isinstance(checked, float) else labels_of(value))


def kind_of_function_of(*operands: Variable) -> Kind:
    return Kind.REAL if Kind.REAL in [each.kind for each in operands] else Kind.DISCRETE


def _passing_atoms(node: Variable) -> tuple[Variable, ...]:
    return () if node.is_random else node.parents


def _may_have_atoms(node: Variable) -> bool:
    """Whether its structure suggests that some single value has positive probability."""
    if node.kind is not Kind.REAL or node.is_random:
        return node.kind is not Kind.REAL or not (node.is_continuous or node.is_stored)
    inherited = [_ATOMS[each] for each in node.parents]
    if node.operation is None:
        return any(inherited)
    return node.operation.smoothness is not Smoothness.SMOOTH or all(inherited)


class Elementwise(Variable):
    """`function(*operands)`, for a function that broadcasts as a ufunc does."""

    is_entrywise = True

    def __init__(self, function: Function, operands: tuple[Variable, ...], kind: Kind) -> None:
        self.function, self.parents, self.kind = function, operands, kind
        self.is_comparison = kind is Kind.EVENT and operation_of(function).is_comparison
        for operand in operands:
            if operand.labels or (operand.shape and self.shape not in ((), operand.shape)):
                named = {f"operand {i}": x for i, x in enumerate(operands, 1)}
                self.shape, self.labels = common_shape(named), common_labels(named)
                break
            self.shape = self.shape or operand.shape

    @property
    def operation(self) -> Operation:  # type: ignore[override]
        return operation_of(self.function)

    def draw_block(self, block: Block, *parents: Array) -> Any:
        operation = self.operation
        if operation.takes_events or self.function is choose:
            return self.function(*parents)
        # A kernel may round otherwise than NumPy, and so move log(min(x, 3)) off np.log(3).
        if operation.kernel and not fold(self, _may_have_atoms, _ATOMS, _passing_atoms):
            return operation.kernel(*map(as_floats, parents))
        return self.function(*map(as_floats, parents))

    def range_given(self, *parents: Range) -> Range:
        return UNIT if self.kind is Kind.EVENT else self.operation.range(*parents)

    def tails_given(self, analysis: Analysis) -> Tails:
        rule = self.operation.tail_rule
        if rule is None or self.kind is Kind.EVENT:
            return super().tails_given(analysis)
        first, *others = self.parents
        if self.function is np.multiply and (factor := _ratio(first, others[0])) is not None:
            square = tails.raised(analysis.tails(others[0]), 2.0)
            return tails.multiply(True, analysis.tails(factor), square)
        independent = all(analysis.independent(first, other) for other in others)
        return rule(independent, *map(analysis.tails, self.parents))

    def shortcut(self) -> Recipe | None:
        return self.parents[0].transformed_recipe(self.function)


def kernel(ufunc: Function, *arguments: Expression) -> Variable:
    """`ufunc` of Variables and checked numbers, which are not copied."""
    return Elementwise(
        ufunc, tuple(x if isinstance(x, Variable) else Constant(x) for x in arguments), Kind.REAL
    )


def call(ufunc: Function, *arguments: Expression) -> Any:
    """`ufunc(*arguments)`: numbers for numbers, and a `kernel` if any argument is a Variable."""
    for argument in arguments:
        if isinstance(argument, Variable):
            return kernel(ufunc, *arguments)
    return ufunc(*arguments)


def argument_of(function: Function, value: object) -> Variable | None:
    """x, if `value` is `function(x)`."""
    return value.parents[0] if isinstance(value, Variable) and value.function is function else None


class UnaryMap(NamedTuple):
    """An elementwise function of one Variable, with a constant for any other operand."""

    function: Function
    constant: Numbers | None = None
    constant_first: bool = False

    def __call__(self, x: Numbers) -> Array:
        operands = [x] if self.constant is None else [x, self.constant]
        return np.asarray(self.function(*operands[:: -1 if self.constant_first else 1]))[()]

    def steps(self, negative: bool = False) -> Chain | None:
        """The same map as a bijector, on `negative` numbers or on any that it can take."""
        bijector = operation_of(self.function).bijector
        if callable(bijector):
            assert self.constant is not None
            bijector = bijector(self.constant, self.constant_first)
        divides = self.function is np.reciprocal or (
            self.function is np.divide and self.constant_first
        )
        if negative and divides and bijector:  # an odd function
            return bijectors.NEGATE, *bijector, bijectors.NEGATE
        return bijector


def as_unary_map(
    function: Function, operands: Sequence[Variable]
) -> tuple[UnaryMap, Variable] | None:
    """The map and its argument, if only one of these operands is not a constant."""
    first, last = operands[0], operands[-1]
    if len(operands) == 1:
        return UnaryMap(function), first
    if len(operands) == 2 and isinstance(last, Constant):
        return UnaryMap(function, last.value), first
    if len(operands) == 2 and isinstance(first, Constant):
        return UnaryMap(function, first.value, True), last
    return None


class Sides(NamedTuple):
    """A comparison with any constant on its right, and its truth in each of the three cases."""

    left: Variable
    right: Variable
    below: bool
    equal: bool
    above: bool


@cache
def _truths(comparison: Function) -> list[bool]:
    return [bool(comparison(left, 0.0)) for left in (-1.0, 0.0, 1.0)]


def sides_of(comparison: Variable) -> Sides:
    (left, right), (below, equal, above) = comparison.parents, _truths(comparison.function)
    if isinstance(left, Constant):
        return Sides(right, left, above, equal, below)
    return Sides(left, right, below, equal, above)


def _ratio(multiple: Variable, x: Variable) -> Numbers | None:
    """c, if `multiple` is written as x, -x or c * x. Its product with x then has one sign."""
    if multiple.function in (np.negative, np.multiply):
        found = as_unary_map(multiple.function, multiple.parents)
        if found and found[1] is x:
            return found[0](1.0)
    return 1.0 if multiple is x else None


def _through(chain: Chain, x: Variable) -> Variable | None:
    """A bijector's value at x, unless one of its steps has no ufunc."""
    for step in chain:
        if isinstance(step, Affine):
            x = x if step.scale == 1 else x * step.scale
            x = x + step.shift if step.shift else x
        elif step not in CURVE_UFUNCS:
            return None
        else:
            x = call_ufunc(CURVE_UFUNCS[step], x)
    return x


def _simplified(function: Function, operands: Sequence[Variable]) -> Variable | None:
    """A log of an exponential, or 1 - expit(x), without the overflow or rounding in between."""
    if (node := operands[-1]).operation is None:
        return None
    inner, outer, x = node.operation.bijector, operation_of(function).bijector, node.parents[-1]
    if function is np.subtract:
        return call_ufunc(special.expit, -x) if inner == EXPIT and _is_one(operands[0]) else None
    if node.function is np.divide and _is_one(node.parents[0]):
        inner = RECIPROCAL
    if not (isinstance(inner, tuple) and inner[-1:] == (Curve.EXP,)):
        return None
    if not (isinstance(outer, tuple) and outer[:1] == (Curve.LOG,)):
        return None
    # A power's chain starts with a log, so it holds for negative x only if the result fails there.
    if inner[0] is Curve.LOG and (inner != RECIPROCAL or Curve.EXP in outer):
        return None
    return _through(bijectors.extend(inner, outer), x)


def _is_one(x: Variable) -> bool:
    return isinstance(x, Constant) and not x.shape and x.value == 1


def known_factor(value: Any) -> tuple[Numbers, Any]:
    """(c, x), where `value` is c times x and c is finite and not negative."""
    if isinstance(value, Elementwise) and value.function is np.multiply:
        for factor, rest in (value.parents, value.parents[::-1]):
            if isinstance(factor, Constant) and NON_NEGATIVE.holds(factor.value):
                return factor.value, rest
    return 1.0, value


def _require_event(operation: str, operand: Variable) -> None:
    if isinstance(operand, Constant) and np.isin(operand.value, (0, 1)).all():
        return
    if operand.kind is not Kind.EVENT:
        raise TypeError(
            f"{operation} needs events, such as `x > 0`; mind the brackets in `(x > 0) & (y > 0)`"
        )


@cache
def _gives_booleans(ufunc: np.ufunc) -> bool:
    doubles = "d" * ufunc.nin
    if ufunc.signature or not {f"{doubles}->d", f"{doubles}->?"} & set(ufunc.types):
        raise TypeError(f"{ufunc.__name__} does not map real numbers to one number; see po.apply")
    return f"{doubles}->?" in ufunc.types


@implements(np.ufunc)
def call_ufunc(ufunc: np.ufunc, *inputs: object) -> Variable:
    operands = tuple([as_variable("operand", value) for value in inputs])
    operation = operation_of(ufunc)
    if operation.takes_events:
        for operand in operands:
            _require_event("each of &, | and ~", operand)
        return Elementwise(operation.function, operands, Kind.EVENT)
    if _gives_booleans(ufunc):
        return Elementwise(ufunc, operands, Kind.EVENT)
    may_cancel = operation.bijector is not None and (len(operands) == 1 or ufunc is np.subtract)
    if may_cancel and (simplified := _simplified(ufunc, operands)) is not None:
        return simplified
    return Elementwise(ufunc, operands, operation.gives or kind_of_function_of(*operands))


@implements(np.where)
def where(condition: object, *choices: object) -> Variable:
    if len(choices) != 2:
        raise TypeError(
            "np.where of a Variable needs a condition and the two values to choose from"
        )
    event = as_variable("condition", condition)
    if event.kind is Kind.DISCRETE and not isinstance(event, Constant):  # such as a Bernoulli
        event = event != 0
    _require_event("the condition of np.where", event)
    either = as_variable("x", choices[0]), as_variable("y", choices[1])
    both_events = all(choice.kind is Kind.EVENT for choice in either)
    kind = Kind.EVENT if both_events else kind_of_function_of(*either)
    return Elementwise(choose, (event, *either), kind)


@implements(np.clip)
def clip(x: object, a_min: object = None, a_max: object = None) -> Variable:
    clipped = as_variable("x", x) if a_min is None else call_ufunc(np.maximum, x, a_min)
    return clipped if a_max is None else call_ufunc(np.minimum, clipped, a_max)
