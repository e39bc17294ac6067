"""Every fact about each elementwise operation, in one record an operation."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from .._kernels.distributions import likelihoods
from .._kernels.special import functions
from .._typing import Array, Numbers
from . import bijectors, ranges, tails
from .bijectors import EXPIT, NEGATE, Affine, Chain, Curve
from .ranges import ANYWHERE, UNIT, Range, image

Function: TypeAlias = Callable[..., Any]  # it broadcasts as a ufunc does
LOG_2, LOG_10 = math.log(2), math.log(10)
ROOT_PI, LOG_ROOT_TAU = math.sqrt(math.pi), math.log(math.tau) / 2


class Kind(Enum):
    EVENT = "event"  # drawn as booleans
    DISCRETE = "discrete"  # takes separate values
    REAL = "real"


class Smoothness(IntEnum):
    JUMPS = 0  # or nothing is known
    KINKS = 1
    SMOOTH = 2  # wherever it is defined, and away from its pole


@dataclass(frozen=True, eq=False)
class Operation:
    """What is known about an elementwise function. The defaults claim nothing."""

    function: Function
    # For each operand, the partial derivative as a function of (result, *operands), or None if it
    # is not known. They are written with ufuncs, so they take arrays and Variables alike.
    partials: tuple[Function | None, ...] = ()
    smoothness: Smoothness = Smoothness.JUMPS
    pole: int | None = None  # the operand that must keep one sign for it to be smooth
    saturates: bool = False  # whether it makes a narrow feature of a steep first operand
    oscillates: bool = False  # whether it repeats each time its operand gains 2 pi
    breaks: tuple[float, ...] | None = None  # it is monotone in each operand between these points
    limits: Range | Callable[..., Range] = ANYWHERE  # without breaks; or from the operands' ranges
    # The same map as monotone steps, which gives its inverse. With two operands, a function of
    # (the constant one, whether that comes first).
    bijector: Chain | Callable[[Numbers, bool], Chain] | None = None
    # The result's Tails, from (whether the operands are independent, *their Tails).
    tail_rule: Callable[..., tails.Tails] | None = None
    gives: Kind | None = None  # whatever its operands are
    keeps_whole: bool = False  # whether whole operands give a whole result
    takes_events: bool = False
    is_comparison: bool = False
    kernel: np.ufunc | None = None  # a quicker loop, which sets no floating-point flags

    def range(self, *operands: Range) -> Range:
        if self.breaks is not None:
            return image(self.function, self.breaks, *operands)
        return self.limits(*operands) if callable(self.limits) else self.limits


OPERATIONS: dict[Function, Operation] = {}


def define(operation: Operation, *aliases: Function) -> None:
    """Makes an operation known to every analysis, the tape and its gradient."""
    OPERATIONS[operation.function] = operation
    OPERATIONS.update((alias, replace(operation, function=alias)) for alias in aliases)


def operation_of(function: Function) -> Operation:
    return OPERATIONS.get(function) or Operation(function)


def choose(condition: Array, if_true: Numbers, if_false: Numbers) -> Array:
    """`np.where`, which gives floats unless both choices are events."""
    chosen = np.where(condition, if_true, if_false)
    return chosen if chosen.dtype == np.bool_ else chosen.astype(float, copy=False)


def zero(*_: object) -> float:
    """The partial derivative of a step function, or by an operand that is a flag."""
    return 0.0


def one(*_: object) -> float:
    return 1.0


def smooth(function: Function, *partials: Function | None, **facts: Any) -> None:
    """Defines a smooth operation."""
    define(Operation(function, partials, Smoothness.SMOOTH, **facts))


def _monotone(function: Function, partial: Function, **facts: Any) -> None:
    smooth(function, partial, **{"breaks": (), **facts})


def _power(function: np.ufunc, exponent: float, partial: Function, **facts: Any) -> None:
    facts["tail_rule"] = lambda _, x: tails.raised(x, exponent)
    smooth(function, partial, breaks=(0.0,), bijector=bijectors.power(exponent), **facts)


def _kinked(function: np.ufunc, *partials: Function, alias: np.ufunc, **facts: Any) -> None:
    facts |= {"breaks": (0.0,), "keeps_whole": True}
    define(Operation(function, partials, Smoothness.KINKS, **facts), alias)


def _step(function: np.ufunc, gives: Kind, **facts: Any) -> None:
    define(Operation(function, (zero,) * function.nin, gives=gives, **facts))


# Arithmetic
smooth(
    np.add,
    one,
    one,
    breaks=(),
    keeps_whole=True,
    tail_rule=tails.add,
    bijector=lambda c, first: (Affine(1.0, c),),
)
smooth(
    np.subtract,
    one,
    lambda y, a, b: -1.0,
    breaks=(),
    keeps_whole=True,
    tail_rule=tails.subtract,
    bijector=lambda c, first: (Affine(-1.0, c) if first else Affine(1.0, -c),),
)
smooth(
    np.multiply,
    lambda y, a, b: b,
    lambda y, a, b: a,
    breaks=(0.0,),
    keeps_whole=True,
    tail_rule=tails.multiply,
    bijector=lambda c, first: (Affine(c),),
)
smooth(
    np.divide,
    lambda y, a, b: 1 / b,
    lambda y, a, b: -y / b,
    breaks=(0.0,),
    pole=1,
    tail_rule=tails.divide,
    bijector=lambda c, first: (
        (*bijectors.power(-1.0), Affine(c)) if first else (Affine(np.reciprocal(c)),)
    ),
)
for _raise in (np.power, np.float_power):
    smooth(
        _raise,
        lambda y, a, b: b * a ** (b - (b != 0)),
        lambda y, a, b: y * np.log(a + (y == 0)),
        limits=ranges.power,
        pole=0,
        tail_rule=tails.power,
        bijector=lambda c, first: (Affine(np.log(c)), Curve.EXP) if first else bijectors.power(c),
    )
_monotone(np.positive, one, keeps_whole=True, tail_rule=tails.like_first, bijector=())
_monotone(
    np.negative, lambda y, x: -1.0, keeps_whole=True, tail_rule=tails.negative, bijector=(NEGATE,)
)
_power(np.reciprocal, -1.0, lambda y, x: -y * y, pole=0)
_power(np.square, 2.0, lambda y, x: 2 * x, keeps_whole=True)
_power(np.sqrt, 0.5, lambda y, x: 0.5 / y)
_power(np.cbrt, 1 / 3, lambda y, x: 1 / (3 * y * y), pole=0)
smooth(
    np.hypot,
    lambda y, a, b: a / y,
    lambda y, a, b: b / y,
    limits=Range(0.0),
    pole=0,
    tail_rule=tails.like_size,
)

# Exponentials and logarithms
_monotone(
    np.exp,
    lambda y, x: y,
    saturates=True,
    tail_rule=tails.exp,
    bijector=(Curve.EXP,),
    kernel=functions.exp,
)
_monotone(
    np.exp2,
    lambda y, x: y * LOG_2,
    saturates=True,
    tail_rule=lambda _, x: tails.exp(True, tails.scaled(x, LOG_2)),
    bijector=(Affine(LOG_2), Curve.EXP),
)
_monotone(
    np.expm1,
    lambda y, x: np.exp(x),
    saturates=True,
    tail_rule=lambda _, x: tails.like_first(True, tails.exp(True, x)),
    bijector=(Curve.EXPM1,),
)
smooth(
    np.log,
    lambda y, x: 1 / x,
    breaks=(0.0,),
    tail_rule=tails.log,
    bijector=(Curve.LOG,),
    kernel=functions.log,
)
for _log, _base in ((np.log2, LOG_2), (np.log10, LOG_10)):
    smooth(
        _log,
        lambda y, x, base=_base: 1 / (x * base),
        breaks=(0.0,),
        tail_rule=lambda _, x, base=_base: tails.scaled(tails.log(True, x), 1 / base),
        bijector=(Curve.LOG, Affine(1 / _base)),
    )
smooth(
    np.log1p,
    lambda y, x: 1 / (1 + x),
    breaks=(-1.0,),
    tail_rule=tails.log1p,
    bijector=(Curve.LOG1P,),
    kernel=functions.log1p,
)
smooth(
    np.logaddexp,
    lambda y, a, b: np.exp(a - y),
    lambda y, a, b: np.exp(b - y),
    breaks=(),
    saturates=True,
    tail_rule=tails.like_size,
    kernel=functions.log_add_exp,
)
smooth(special.xlogy, lambda y, a, b: np.log(b), lambda y, a, b: a / (b + (a == 0)))
smooth(special.xlog1py, lambda y, a, b: np.log1p(b), lambda y, a, b: a / (1 + b + (a == 0)))
smooth(special.entr, lambda y, x: -1 - np.log(x), breaks=(0.0, 1 / math.e))

# Sigmoids and their inverses
_monotone(
    special.expit,
    lambda y, x: y * special.expit(-x),
    saturates=True,
    tail_rule=lambda _, x: tails.exp(True, x),
    bijector=EXPIT,
    kernel=likelihoods.expit,
)
_monotone(
    special.log_expit,
    lambda y, x: special.expit(-x),
    saturates=True,
    tail_rule=tails.like_first,
    bijector=(Curve.LOG_EXPIT,),
    kernel=likelihoods.log_expit,
)
smooth(
    special.logit,
    lambda y, x: 1 / (x * (1 - x)),
    breaks=(0.0, 1.0),
    bijector=bijectors.inverse(EXPIT),
)
_monotone(special.ndtr, lambda y, x: np.exp(-x * x / 2 - LOG_ROOT_TAU), saturates=True)
_monotone(
    special.log_ndtr,
    lambda y, x: math.sqrt(2) / ROOT_PI / special.erfcx(-x / math.sqrt(2)),
    saturates=True,
)
smooth(special.ndtri, lambda y, x: np.exp(y * y / 2 + LOG_ROOT_TAU), breaks=(0.0, 1.0))
_monotone(special.erf, lambda y, x: 2 / ROOT_PI * np.exp(-x * x), saturates=True)
_monotone(special.erfc, lambda y, x: -2 / ROOT_PI * np.exp(-x * x), saturates=True)
_monotone(special.erfcx, lambda y, x: 2 * (x * y - 1 / ROOT_PI))

# Circular and hyperbolic functions
smooth(np.sin, lambda y, x: np.cos(x), limits=Range(-1.0, 1.0), oscillates=True)
smooth(np.cos, lambda y, x: -np.sin(x), limits=Range(-1.0, 1.0), oscillates=True)
define(Operation(np.tan, (lambda y, x: 1 + y * y,)))
smooth(np.arcsin, lambda y, x: 1 / np.sqrt((1 - x) * (1 + x)), breaks=(-1.0, 1.0))
smooth(np.arccos, lambda y, x: -1 / np.sqrt((1 - x) * (1 + x)), breaks=(-1.0, 1.0))
_monotone(np.arctan, lambda y, x: 1 / (1 + x * x))
define(
    Operation(
        np.arctan2,
        (lambda y, a, b: b / (a * a + b * b), lambda y, a, b: -a / (a * a + b * b)),
        limits=Range(-math.pi, math.pi),
    )
)
_monotone(np.sinh, lambda y, x: np.cosh(x))
smooth(np.cosh, lambda y, x: np.sinh(x), breaks=(0.0,))
_monotone(np.tanh, lambda y, x: np.cosh(x) ** -2, saturates=True)
_monotone(np.arcsinh, lambda y, x: 1 / np.hypot(1.0, x))
smooth(np.arccosh, lambda y, x: 1 / np.sqrt((x - 1) * (x + 1)), breaks=(1.0,))
smooth(np.arctanh, lambda y, x: 1 / ((1 - x) * (1 + x)), breaks=(-1.0, 1.0))

# The gamma function and its relatives
smooth(special.gamma, lambda y, x: y * special.digamma(x), pole=0)
smooth(special.gammaln, lambda y, x: special.digamma(x), pole=0)
smooth(special.digamma, None, pole=0)
smooth(
    special.betaln,
    lambda y, a, b: special.digamma(a) - special.digamma(a + b),
    lambda y, a, b: special.digamma(b) - special.digamma(a + b),
    pole=0,
)

# Kinks and choices
_kinked(np.absolute, lambda y, x: np.sign(x), alias=np.fabs, tail_rule=tails.absolute)
_OF_THE_EXTREME = (lambda y, a, b: 1.0 * (y == a), lambda y, a, b: 1.0 * (y != a))
_kinked(np.maximum, *_OF_THE_EXTREME, alias=np.fmax, tail_rule=tails.maximum)
_kinked(np.minimum, *_OF_THE_EXTREME, alias=np.fmin, tail_rule=tails.minimum)
define(
    Operation(
        choose,
        (zero, lambda y, c, a, b: 1.0 * c, lambda y, c, a, b: 1.0 - c),
        breaks=(),
        tail_rule=tails.choose,
        keeps_whole=True,
    )
)

# Steps
for _rounding in (np.floor, np.ceil, np.rint, np.trunc, np.sign):
    _step(_rounding, Kind.DISCRETE, breaks=(), tail_rule=tails.like_first)
_step(np.floor_divide, Kind.DISCRETE, tail_rule=lambda *x: tails.like_first(True, tails.divide(*x)))
_step(np.heaviside, Kind.DISCRETE, breaks=(0.0,))
define(
    Operation(
        np.remainder, (one, lambda y, a, b: -(a // b)), limits=ranges.remainder, keeps_whole=True
    )
)
RELATIONS = np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal
for _relation in RELATIONS:
    _step(_relation, Kind.EVENT, limits=UNIT, is_comparison=True)
for _logic, _bitwise in (
    (np.logical_and, np.bitwise_and),
    (np.logical_or, np.bitwise_or),
    (np.logical_xor, np.bitwise_xor),
    (np.logical_not, np.invert),
):
    _step(_logic, Kind.EVENT, limits=UNIT, takes_events=True)
    OPERATIONS[_bitwise] = OPERATIONS[_logic]  # `array & event` arrives as the bitwise ufunc
