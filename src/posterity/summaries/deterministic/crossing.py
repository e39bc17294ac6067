"""The probability that one core lies beyond a simple map of another, independent one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._kernels.two_arms import exceeds
from ..._typing import Array, Floats, Shape
from ...distributions.beta import BetaLaw
from ...distributions.gamma import GammaLaw
from ...distributions.student_t import StudentTLaw
from ...variables.law import Law, Measured, Values
from . import steps
from .batches import take_chain, take_law, take_values
from .cores import STANDARD_NORMAL, LogGamma, LogitBeta, peak_of, rounding_of
from .mapped import Mapped, either_side
from .panels import LADDER, NEGLIGIBLE, integrate, rule
from .steps import EXPIT, Affine, Chain, Curve, every

STUDENT, GAMMA, BETA = range(3)  # the kernels' families
COMPILED_AT_ONCE = 2**14
INTEGRALS_AT_ONCE = 256
UNSETTLED_FROM = 1e-6  # a relative error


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
    inner, outer = steps.split_affine(chain)
    if family != STUDENT and inner[-1:] == (Curve.EXP,):
        logs, (power, log_scale) = steps.split_affine(inner[:-1])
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


def compiled(core: Law, bound: Mapped, upper: bool, shape: Shape) -> Measured | None:
    """P(core > bound) if `upper`, for two of one family that differ by scale and shift."""
    ours, theirs = compiled_family(core), compiled_family(bound.base)
    if ours is None or theirs is None or (family := ours[0]) != theirs[0]:
        return None
    affine = as_affine(steps.extend(bound.chain, STANDARD[family]), family)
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


def landmarks(core: Law, chain: Chain) -> list[Floats]:
    """Points along a core's axis, its ends included, as values of `chain`'s argument."""
    middle, width = peak_of(core)
    ends = np.array([[-np.inf], [np.inf]])
    return [steps.backward(chain, each) for each in (middle + width * np.sinh(LADDER), ends)]


def average(
    function: Callable[[Floats, Array], Floats],
    core: Law,
    count: int,
    marks: list[Floats],
    rtol: Values,
    atol: Values,
    limits: Sequence[Values] = (-np.inf, np.inf),
) -> Measured:
    """`count` integrals of `function(v, their numbers)` times the core's density at v.

    `marks` are near the function's features. The axis is asinh of the distance from the peak.
    """
    middle, width = peak_of(core)
    breaks = np.empty((2 + len(LADDER) + sum(map(len, marks)), count))
    row = 2 + len(LADDER)
    breaks[0], breaks[1] = limits
    for each in marks:
        breaks[row : row + len(each)], row = each, row + len(each)
    breaks = np.arcsinh((breaks - middle) / width).clip(-700, 700)
    breaks[2 : 2 + len(LADDER)] = LADDER
    breaks = np.minimum(np.fmax(breaks, breaks[0]), breaks[1])

    def integrand(w: Floats, owner: Array) -> Floats:
        at, spread = (take_values(each, (count,), owner) for each in (middle, width))
        v = at + spread * np.sinh(w)
        values: Floats = np.exp(
            take_law(core, (count,), owner).logpdf(v) + np.log(spread * np.cosh(w))
        )
        alive = values.any(axis=0)  # tails are costly, and most far panels have no density
        density = values[:, alive]
        values[:, alive] = np.where(density > 0, density * function(v[:, alive], owner[alive]), 0.0)
        return values

    return integrate(integrand, breaks, rtol, atol)


def _beyond_axis(core: Law) -> Values:
    middle, width = peak_of(core)
    reach = width * np.sinh(LADDER.max())
    return core.tail(middle - reach, False) + core.tail(middle + reach, True)


def inherited_error(core: Law) -> Values:
    return core.probability_error(peak_of(core)[0])


def tail_at(core: Law, bound: Chain, upper: Any, count: int) -> Callable[[Floats, Array], Floats]:
    """The core's tail at `bound(v)`, as a function for `average`."""

    def tail(v: Floats, owner: Array) -> Floats:
        law, sides = take_law(core, (count,), owner), take_values(upper, (count,), owner)
        cut = steps.forward(take_chain(bound, (count,), owner), v)
        return np.asarray(either_side(lambda side: Measured(law.tail(cut, side)), sides).value)

    return tail


def integrated(
    core: Law,
    bound: Mapped,
    upper: Any,
    limits: tuple[Values, Values],
    noise: Values,
    shape: Shape,
    rows: Array,
) -> Measured:
    """P(core > bound, and the bound's own core is within the limits) at flat `rows` of `shape`.

    Where `upper` is false, the first inequality is reversed. `noise` is the relative error that
    rounding along the bound's chain can cause.
    """
    value, error, evaluations = np.empty(len(rows)), np.empty(len(rows)), 0
    for first in range(0, len(rows), INTEGRALS_AT_ONCE):
        part = slice(first, first + INTEGRALS_AT_ONCE)
        count = len(rows[part])
        ours, theirs = (take_law(law, shape, rows[part]) for law in (core, bound.base))
        chain = take_chain(bound.chain, shape, rows[part])
        sides, *ends = (take_values(each, shape, rows[part]) for each in (upper, *limits))
        rounding = rounding_of(ours) + rounding_of(theirs) + take_values(noise, shape, rows[part])
        found, doubt, used = average(
            tail_at(ours, chain, sides, count),
            *(theirs, count, landmarks(ours, chain), rounding, NEGLIGIBLE, ends),
        )
        # Far out, a shift of the axis changes the probability faster.
        doubt += rounding * found * (1 - 0.1 * np.log(found + NEGLIGIBLE)) + NEGLIGIBLE
        doubt += _beyond_axis(theirs)
        settled = (doubt <= UNSETTLED_FROM * found + 1e3 * NEGLIGIBLE) & (rounding < UNSETTLED_FROM)
        doubt[~settled] = np.inf
        value[part], error[part] = found, doubt + inherited_error(ours) + inherited_error(theirs)
        evaluations += used
    return Measured(value, error, evaluations)
