"""Simple maps, as chains of monotone steps.

A chain is simplified as it grows, so that `log(2 * exp(u))` is `u + log 2` and never passes through
a number that has underflowed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._typing import Array, Shape
from .batches import take_values
from .law import Values


def every(condition: Any) -> bool:
    """`np.all`, without its microseconds."""
    if isinstance(condition, np.ndarray):
        condition = np.count_nonzero(condition) == condition.size
    return bool(condition)


class Affine(NamedTuple):
    scale: Values = 1.0
    shift: Values = 0.0

    def __call__(self, x: Values) -> Values:
        return x * self.scale + self.shift

    def undo(self, y: Values) -> Values:
        return (y - self.shift) / self.scale

    def log_slope(self, x: Values) -> Values:
        return np.log(np.abs(self.scale))

    @property
    def inverse(self) -> Affine:
        return Affine(1 / self.scale, -self.shift / self.scale)


class Curve(Enum):
    """The increasing steps. Opposite numbers are inverses."""

    EXP, LOG = 1, -1
    EXPM1, LOG1P = 2, -2
    LOG_EXPIT, LOGIT_EXP = 3, -3

    def __call__(self, x: Values) -> Values:
        """Beyond its domain, a curve keeps the value at the end."""
        return CURVES[self][0](x)

    def formula(self, x: Any) -> Any:
        """The curve in plain ufuncs, which take Variables too, and give NaN beyond its domain."""
        return CURVES[self][2](x)

    def undo(self, y: Values) -> Values:
        return self.inverse(y)

    def log_slope(self, x: Values) -> Values:
        return CURVES[self][1](x)

    @property
    def inverse(self) -> Curve:
        return Curve(-self.value)


def _log_one_minus_exp(x: Values) -> Values:
    return np.log(np.abs(np.expm1(np.minimum(x, 0.0))))


def _logit_exp(x: Any) -> Any:
    return x - np.log(-np.expm1(x))


# Each curve's function, the log of its slope, and its formula.
CURVES: dict[Curve, tuple[Any, Any, Any]] = {
    Curve.EXP: (np.exp, np.positive, np.exp),
    Curve.LOG: (lambda x: np.log(np.maximum(x, 0.0)), lambda x: -np.log(x), np.log),
    Curve.EXPM1: (np.expm1, np.positive, np.expm1),
    Curve.LOG1P: (lambda x: np.log1p(np.maximum(x, -1.0)), lambda x: -np.log1p(x), np.log1p),
    Curve.LOG_EXPIT: (special.log_expit, lambda x: special.log_expit(-x), special.log_expit),
    Curve.LOGIT_EXP: (
        lambda x: x - _log_one_minus_exp(x),
        lambda x: -_log_one_minus_exp(x),
        _logit_exp,
    ),
}

Step = Affine | Curve
Chain = tuple[Step, ...]
NEGATE = Affine(-1.0)
EXPIT: Chain = (Curve.LOG_EXPIT, Curve.EXP)


def split_affine(chain: Chain) -> tuple[Chain, Affine]:
    """The chain without its last affine step, and that step, which may be the identity."""
    return (chain[:-1], chain[-1]) if chain and isinstance(chain[-1], Affine) else (chain, Affine())


def _append(chain: Chain, step: Step) -> Chain:
    inner, (scale, shift) = split_affine(chain)
    if isinstance(step, Affine):
        scale, shift = scale * step.scale, step(shift)
        if every(scale == 1) and every(shift == 0):
            return inner
        if inner[-2:] == EXPIT and every(shift == -scale):  # 1 - expit(u) = expit(-u)
            return extend(inner[:-2], (NEGATE, *EXPIT, Affine(shift)))
        return (*inner, Affine(scale, shift))
    if len(inner) == len(chain):
        return chain[:-1] if chain and chain[-1] is step.inverse else (*chain, step)
    if step is Curve.LOG and every(shift == 0) and every(scale > 0):
        return extend(inner, (step, Affine(1.0, np.log(scale))))
    if step is Curve.LOG1P and inner[-2:] == EXPIT and every(shift == 0) and every(scale == -1):
        return extend(chain, (Affine(1.0, 1.0), Curve.LOG))
    return (*chain, step)


def extend(chain: Chain, steps: Iterable[Step]) -> Chain:
    for step in steps:
        chain = _append(chain, step)
    return chain


def inverse(chain: Chain) -> Chain:
    return tuple(step.inverse for step in reversed(chain))


def forward(chain: Chain, x: Values) -> Values:
    for step in chain:
        x = step(x)
    return x


def backward(chain: Chain, y: Values) -> Values:
    for step in reversed(chain):
        y = step.undo(y)
    return y


def log_slope(chain: Chain, x: Values) -> Values:
    total = 0.0
    for step in chain:
        total, x = total + step.log_slope(x), step(x)
    return total


def rising(chain: Chain) -> Any:
    """Whether the chain increases: one bool if its entries agree, else an array."""
    result: Any = True
    for step in chain:
        if isinstance(step, Affine):
            result = result == (step.scale > 0)
    if isinstance(result, np.ndarray) and result.any() != result.all():
        return result
    return every(result)


def take_chain(chain: Chain, shape: Shape, positions: Array) -> Chain:
    return tuple(
        Affine(*(take_values(each, shape, positions) for each in step))
        if isinstance(step, Affine)
        else step
        for step in chain
    )


def power(exponent: Values) -> Chain:
    return Curve.LOG, Affine(exponent), Curve.EXP


class Operation(NamedTuple):
    """A ufunc as the user wrote it, with a constant for any other operand."""

    function: Any
    constant: Values = None
    constant_first: bool = False

    def __call__(self, x: Values) -> Values:
        if self.constant is None:
            return self.function(x)
        return self.function(*((self.constant, x) if self.constant_first else (x, self.constant)))

    def steps(self, negative: bool = False) -> Chain | None:
        """The same map as a chain, on `negative` numbers or on any that it can take."""
        function, constant = self.function, self.constant
        if constant is None and function is not np.reciprocal:
            return UNARY.get(function)
        if function is np.add:
            return (Affine(1.0, constant),)
        if function is np.subtract:
            return (Affine(-1.0, constant) if self.constant_first else Affine(1.0, -constant),)
        if function is np.multiply:
            return (Affine(constant),)
        if function is np.divide and not self.constant_first:
            return (Affine(np.reciprocal(constant)),)
        if function in (np.divide, np.reciprocal):
            sign = Affine(-1.0 if negative else 1.0)
            return sign, *power(-1.0), sign, Affine(1.0 if constant is None else constant)
        if function in (np.power, np.float_power):
            return (Affine(np.log(constant)), Curve.EXP) if self.constant_first else power(constant)
        return None


UNARY: dict[Any, Chain] = {
    np.positive: (),
    np.negative: (NEGATE,),
    np.exp: (Curve.EXP,),
    np.exp2: (Affine(math.log(2)), Curve.EXP),
    np.expm1: (Curve.EXPM1,),
    np.log: (Curve.LOG,),
    np.log2: (Curve.LOG, Affine(1 / math.log(2))),
    np.log10: (Curve.LOG, Affine(1 / math.log(10))),
    np.log1p: (Curve.LOG1P,),
    np.sqrt: power(0.5),
    np.cbrt: power(1 / 3),
    np.square: power(2.0),
    special.expit: EXPIT,
    special.log_expit: (Curve.LOG_EXPIT,),
    special.logit: inverse(EXPIT),
}
