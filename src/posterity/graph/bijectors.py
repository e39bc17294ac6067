"""Simple maps, as chains of monotone steps.

A chain is simplified as it grows, so that `log(2 * exp(u))` is `u + log 2` and never passes through
a number that has underflowed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._typing import Numbers


def every(condition: Any) -> bool:
    """`np.all`, without its microseconds."""
    if isinstance(condition, np.ndarray):
        condition = np.count_nonzero(condition) == condition.size
    return bool(condition)


class Affine(NamedTuple):
    scale: Numbers = 1.0
    shift: Numbers = 0.0

    def __call__(self, x: Numbers) -> Numbers:
        return x * self.scale + self.shift

    def undo(self, y: Numbers) -> Numbers:
        return (y - self.shift) / self.scale

    def log_slope(self, x: Numbers) -> Numbers:
        return np.log(np.abs(self.scale))

    @property
    def inverse(self) -> Affine:
        return Affine(1 / self.scale, -self.shift / self.scale)


def _log_one_minus_exp(x: Numbers) -> Numbers:
    return np.log(np.abs(np.expm1(np.minimum(x, 0.0))))


class Curve(Enum):
    """The increasing steps. Opposite numbers are inverses."""

    EXP, LOG = 1, -1
    EXPM1, LOG1P = 2, -2
    LOG_EXPIT, LOGIT_EXP = 3, -3

    @property
    def ufunc(self) -> np.ufunc | None:
        return _CURVES[self][0]

    def __call__(self, x: Numbers) -> Numbers:
        """Beyond its domain, a curve keeps the value at the end."""
        ufunc, least, _ = _CURVES[self]
        if ufunc is None:
            return x - _log_one_minus_exp(x)
        result: Numbers = ufunc(x if least is None else np.maximum(x, least))
        return result

    def undo(self, y: Numbers) -> Numbers:
        return self.inverse(y)

    def log_slope(self, x: Numbers) -> Numbers:
        return _CURVES[self][2](x)

    @property
    def inverse(self) -> Curve:
        return Curve(-self.value)


# Each curve's ufunc, the lower end of its domain, and the log of its slope.
_CURVES: dict[Curve, tuple[np.ufunc | None, float | None, Callable[[Numbers], Numbers]]] = {
    Curve.EXP: (np.exp, None, np.positive),
    Curve.LOG: (np.log, 0.0, lambda x: -np.log(x)),
    Curve.EXPM1: (np.expm1, None, np.positive),
    Curve.LOG1P: (np.log1p, -1.0, lambda x: -np.log1p(x)),
    Curve.LOG_EXPIT: (special.log_expit, None, lambda x: special.log_expit(-x)),
    Curve.LOGIT_EXP: (None, None, lambda x: -_log_one_minus_exp(x)),
}

Step = Affine | Curve
Chain = tuple[Step, ...]
IDENTITY, NEGATE = Affine(), Affine(-1.0)
EXPIT: Chain = (Curve.LOG_EXPIT, Curve.EXP)


def split_affine(chain: Chain) -> tuple[Chain, Affine]:
    """The chain without its last affine step, and that step, which may be the identity."""
    return (chain[:-1], chain[-1]) if chain and isinstance(chain[-1], Affine) else (chain, IDENTITY)


def _append(chain: Chain, step: Step) -> Chain:
    inner, (scale, shift) = split_affine(chain)
    if isinstance(step, Affine):
        scale, shift = step if inner is chain else (scale * step.scale, step(shift))
        if every(scale == 1) and every(shift == 0):
            return inner
        if inner[-2:] == EXPIT and every(shift == -scale):  # 1 - expit(u) = expit(-u)
            return extend(inner[:-2], (NEGATE, *EXPIT, Affine(shift)))
        return (*inner, Affine(scale, shift))
    if inner is chain:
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


def forward(chain: Chain, x: Numbers) -> Numbers:
    for step in chain:
        x = step(x)
    return x


def backward(chain: Chain, y: Numbers) -> Numbers:
    for step in reversed(chain):
        y = step.undo(y)
    return y


def log_slope(chain: Chain, x: Numbers) -> Numbers:
    total: Numbers = 0.0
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


def power(exponent: Numbers) -> Chain:
    return Curve.LOG, Affine(exponent), Curve.EXP
