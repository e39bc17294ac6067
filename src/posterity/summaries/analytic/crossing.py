"""Sets up the integral for P(X > g(Y)), where X and Y are independent and unconstrained."""

from __future__ import annotations

import numpy as np

from ..._kernels.integrate.crossing import REACH, Loop, integrate_crossing
from ..._kernels.integrate.panels import Callback, Integrand
from ..._typing import Array, Floats, Numbers
from ...graph.batches import flatten, take, take_law
from ...graph.bijectors import Affine
from ...graph.law import Law, Measured
from .combined import NEGLIGIBLE
from .mapped import Mapped, either_side

UNSETTLED_FROM = 1e-6  # a relative error


def _integrand(law: Law, count: int, upper: bool | Array | None) -> Integrand:
    """Each entry's tail on the side `upper`, or for None its log density."""
    if (kernels := law.kernels()) is not None:
        if upper is None:
            return Loop(kernels.log_density, flatten((count,), *kernels.parameters).T)
        return Loop(kernels.tail, flatten((count,), *kernels.parameters, upper, 0.0).T)

    def evaluate(x: Floats, owners: Array) -> Numbers:
        entries = take_law(law, (count,), owners)
        if upper is None:
            return np.transpose(entries.logpdf(x.T))
        sides = take(upper, (count,), owners) if isinstance(upper, np.ndarray) else upper
        return np.transpose(either_side(lambda side: Measured(entries.tail(x.T, side)), sides)[0])

    return Callback(evaluate)


def integrated(
    law: Law,
    bound: Mapped,
    upper: bool | Array,
    limits: tuple[Numbers, Numbers],
    noise: Numbers,
    count: int,
) -> Measured:
    """P(X > g(Y), and Y is within the limits) for `count` entries, where g(Y) has the law `bound`.

    Where `upper` is false, the first inequality is reversed. `noise` is the relative error that
    rounding within g can cause.
    """
    other, peaks = bound.base, (law.peak(), bound.base.peak())
    rtol = noise + sum(1e-13 + 3e-16 * (1 + np.abs(middle)) / width for middle, width in peaks)
    codes = [0 if isinstance(step, Affine) else step.value for step in bound.chain]
    steps = [step if isinstance(step, Affine) else Affine() for step in bound.chain]
    table = flatten((count,), *peaks[0], *peaks[1], *limits, rtol, *sum(steps, ()))
    value, error, evaluations = integrate_crossing(
        _integrand(law, count, upper), _integrand(other, count, None), codes, table.T, NEGLIGIBLE
    )
    # Far out, a shift of the axis changes the probability faster.
    error = error + rtol * value * (1 - 0.1 * np.log(value + NEGLIGIBLE)) + NEGLIGIBLE
    middle, width = peaks[1]
    error += other.tail(middle - REACH * width, False) + other.tail(middle + REACH * width, True)
    error[~((error <= UNSETTLED_FROM * value + 1e3 * NEGLIGIBLE) & (rtol < UNSETTLED_FROM))] = (
        np.inf
    )
    error += law.probability_error(peaks[0][0]) + other.probability_error(middle)
    return Measured(value, error, evaluations)
