"""Cores as the arms that the compiled quadratures take, and the crossing of two such arms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._kernels.integrate.two_arms import exceeds
from ..._typing import Shape
from ...distributions.beta import BetaLaw
from ...distributions.cores import STANDARD_NORMAL, LogGamma, LogitBeta
from ...distributions.gamma import GammaLaw
from ...distributions.student_t import StudentTLaw
from ...graph import bijectors
from ...graph.bijectors import EXPIT, Affine, Chain, Curve, every
from ...graph.law import Law, Measured, Values
from .mapped import Mapped
from .panels import rule

STUDENT, GAMMA, BETA = range(3)  # the kernels' families
COMPILED_AT_ONCE = 2**14


def compiled_family(core: Law) -> tuple[int, Values, Values] | None:
    """The kernels' family of this core, and its two shapes."""
    if isinstance(core, LogitBeta):
        return BETA, core.a, core.b
    if isinstance(core, LogGamma):
        return GAMMA, core.a, core.a
    if isinstance(core, StudentTLaw):
        return STUDENT, core.df, 0.0
    return (STUDENT, math.inf, 0.0) if core is STANDARD_NORMAL else None


# From each family's core to its standard variable.
STANDARD: dict[int, Chain] = {STUDENT: (), GAMMA: (Curve.EXP,), BETA: EXPIT}


def as_affine(chain: Chain, family: int) -> Affine | None:
    """The map of the standard variable that is this chain of the core, if it is affine."""
    inner, outer = bijectors.split_affine(chain)
    if family != STUDENT and inner[-1:] == (Curve.EXP,):
        logs, (power, log_scale) = bijectors.split_affine(inner[:-1])
        if every(power == 1):
            inner, outer = (*logs, Curve.EXP), Affine(outer.scale * np.exp(log_scale), outer.shift)
    matches = len(inner) == len(STANDARD[family]) and inner == STANDARD[family]
    return outer if matches and (family == STUDENT or every(outer.scale > 0)) else None


def _on_shared_axis(family: int, x: Any, y: Any, scale: Values, shift: Values) -> list[Any]:
    """The kernel's fields for X and for scale Y + shift, given their shapes `x` and `y`."""
    if family == STUDENT:  # the narrower sits at 0, where the axis has the most digits
        origin = shift * (abs(scale) < 1)
        return [(*x, -origin, 1.0, 0.0, 0.0, 0.0), (*y, shift - origin, abs(scale), 0.0, 0.0, 0.0)]
    # The axis covers what both can take.
    x_below, y_below = shift * (shift > 0), -shift * (shift < 0) / scale
    if family == GAMMA:
        unit = 1 + x[0]
        return [
            (*shapes, below, stretch, 0.0, _mass_below(GammaLaw(shapes[0], 1.0), below), 0.0)
            for shapes, below, stretch in ((x, x_below, unit), (y, y_below, unit / scale))
        ]
    excess = (scale - 1) + shift
    x_above, y_above = -excess * (excess < 0), excess * (excess > 0) / scale
    width = np.minimum(1.0, scale + shift) - x_below
    return [
        (
            a,
            b,
            below,
            stretch,
            above,
            _mass_below(BetaLaw(a, b), below),
            _mass_below(BetaLaw(b, a), above),
        )
        for (a, b), below, stretch, above in (
            (x, x_below, width, x_above),
            (y, y_below, width / scale, y_above),
        )
    ]


def _mass_below(law: Law, x: Values) -> Values:
    return 0.0 if every(x == 0) else law.tail(x, False)


def compiled_crossing(core: Law, bound: Mapped, upper: bool, shape: Shape) -> Measured | None:
    """P(core > bound) if `upper`, for two of one family that differ by scale and shift."""
    ours, theirs = compiled_family(core), compiled_family(bound.base)
    if ours is None or theirs is None or (family := ours[0]) != theirs[0]:
        return None
    affine = as_affine(bijectors.extend(bound.chain, STANDARD[family]), family)
    if affine is None:
        return None
    arms = _on_shared_axis(family, ours[1:], theirs[1:], *affine)[:: 1 if upper else -1]
    if not shape:
        value, error, nodes = exceeds(family, rule(), np.array(arms)[..., None]).ravel()
        return Measured(value, error, int(nodes))
    table = np.empty((2, 7, *shape))
    for arm, number in np.ndindex(2, 7):
        table[arm, number] = arms[arm][number]
    table = table.reshape(2, 7, -1)
    results = np.empty((3, table.shape[-1]))
    for first in range(0, table.shape[-1], COMPILED_AT_ONCE):
        part = np.s_[..., first : first + COMPILED_AT_ONCE]
        results[part] = exceeds(family, rule(), np.ascontiguousarray(table[part]))
    return Measured(results[0].reshape(shape), results[1].reshape(shape), int(results[2].sum()))
