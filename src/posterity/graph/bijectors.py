"""Simple maps, as chains of monotone steps.

A chain is simplified as it grows, so that `log(2 * exp(u))` is `u + log 2` and never passes through
a number that has underflowed. csrc/laws/bijectors.pxi evaluates chains on numbers.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._typing import Numbers


def every(condition: object) -> bool:
    """`np.all`, without its microseconds."""
    if isinstance(condition, np.ndarray):
        condition = np.count_nonzero(condition) == condition.size
    return bool(condition)


class Affine(NamedTuple):
    scale: Numbers = 1.0
    shift: Numbers = 0.0

    def __call__(self, x: Numbers) -> Numbers:
        return x * self.scale + self.shift

    @property
    def inverse(self) -> Affine:
        return Affine(1 / self.scale, -self.shift / self.scale)


class Curve(IntEnum):
    """The increasing steps. Opposite numbers are inverses."""

    EXP, LOG = 1, -1
    EXPM1, LOG1P = 2, -2
    LOG_EXPIT, LOGIT_EXP = 3, -3

    @property
    def inverse(self) -> Curve:
        return Curve(-self)


CURVE_UFUNCS: dict[Curve, np.ufunc] = {
    Curve.EXP: np.exp,
    Curve.LOG: np.log,
    Curve.EXPM1: np.expm1,
    Curve.LOG1P: np.log1p,
    Curve.LOG_EXPIT: special.log_expit,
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
        if inner is not chain:
            step = Affine(scale * step.scale, step(shift))
        scale, shift = step
        if every(scale == 1) and every(shift == 0):
            return inner
        if inner[-2:] == EXPIT and every(shift == -scale):  # 1 - expit(u) = expit(-u)
            return extend(inner[:-2], (NEGATE, *EXPIT, Affine(shift)))
        return (*inner, step)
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
