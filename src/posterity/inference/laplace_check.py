"""The comparison of a normal approximation with the posterior that it stands for."""

import math
from functools import cached_property

import numpy as np

from .._kernels.random import samplers
from .._kernels.random.stream import key_from
from .._typing import Floats
from ..errors import ComputationError, ignoring_underflow, warn
from ..model.problem import Problem
from .modes import Mode
from .smoothing import pareto_smooth

PARETO_DRAWS, MOMENT_DRAWS = 10_000, 4000
OTHER_MODE_MATTERS = 0.01  # as a share of the mass of the one that was fitted
# At either limit a nominal 2.5% tail holds about 6.5% of the posterior.
WORST_SHIFT, WORST_SD_RATIO = 0.4, 1.3


class LaplaceCheck:
    """Checks of the approximation at `modes[0]`. Each is made on first use, with a fixed seed."""

    def __init__(self, problem: Problem, modes: list[Mode], natural: bool) -> None:
        self.problem, self.mode, self.natural, self.warned = problem, modes[0], natural, False
        least = self.mode.log_mass + math.log(OTHER_MODE_MATTERS)
        self.misses_a_mode = any(other.log_mass > least for other in modes[1:])

    def warn_once(self) -> None:
        if not self.warned and self.fault:
            self.warned = True
            warn(f"this Laplace fit is {self.fault}; use po.fit")

    @cached_property
    @ignoring_underflow
    def pareto_k(self) -> float:
        if self.misses_a_mode:
            return math.inf
        log_ratios = self._log_ratios(self._normal_draws(PARETO_DRAWS))
        return pareto_smooth(log_ratios, resolution=1e-5 + 100 * self.mode.rounding)[1]

    @cached_property
    @ignoring_underflow
    def fault(self) -> str | None:
        """In words, how the approximation is far off; None if it is not."""
        if self.misses_a_mode:
            return "far off: another mode is left out"
        try:
            shifts, log_sds, power, error = self._tempered_moments()
        except ComputationError as failure:  # the approximation itself needs no more calls
            return f"unchecked, since {failure}"
        # Each excess is over its limit and 4 standard errors, and is in units of the limit.
        too_shifted = (np.abs(shifts) - 4 * error) / WORST_SHIFT
        too_scaled = (np.abs(log_sds) - 3 * error) / math.log(WORST_SD_RATIO)
        row = int(np.maximum(too_shifted, too_scaled).argmax())
        faults = ["shifted"] if too_shifted[row] > power else []
        if too_scaled[row] > power:
            faults.append("too narrow" if log_sds[row] > 0 else "too wide")
        name = self.problem.coordinates[row].name
        return f"far off: {' and '.join(faults)} in {name}" if faults else None

    def _tempered_moments(self) -> tuple[Floats, Floats, float, float]:
        """Each coordinate's mean and log sd by importance sampling, in the approximation's units.

        In many dimensions small misfits add up to uneven weights, so the ratios are raised to a
        power that leaves a tenth of the draws effective. The changes in the moments shrink by about
        that power, which is returned with their standard error.
        """
        d = len(self.mode.point)
        z, widening = self._normal_draws(MOMENT_DRAWS), 1 + 2 / math.sqrt(d)
        z[:, ::2] *= widening  # so that half of the draws can show a heavy tail
        wide_over_normal = (1 - widening**-2) * np.square(z).sum(axis=0) / 2 - d * math.log(
            widening
        )
        to_normal, log_ratios = -np.logaddexp(0, wide_over_normal), self._log_ratios(z)
        log_ratios = np.maximum(log_ratios, -1e300)
        for power in 0.5 ** np.arange(12):
            log_weights = to_normal + power * log_ratios
            weights = np.exp(log_weights - log_weights.max())
            weights /= weights.sum()
            if weights @ weights < 10 / MOMENT_DRAWS:
                break
        standard = (self.mode.scale / self.mode.sds[:, None]) @ z
        means = standard @ weights
        variances = np.square(standard - means[:, None]) @ weights
        error = math.sqrt(min(weights @ weights, 10 / MOMENT_DRAWS))
        return means, np.log(np.maximum(variances, 1e-300)) / 2, float(power), error

    def _normal_draws(self, count: int) -> Floats:
        return samplers.normal.draw(key_from(0), (len(self.mode.point), count), (0.0, 1.0), 1)

    def _log_ratios(self, z: Floats) -> Floats:
        """The log of posterior over approximation at `point + scale @ z`; it is 0 at the mode."""
        points, target = self.mode.point[:, None] + self.mode.scale @ z, self.problem.target
        if self.natural:
            target = self.problem.without_jacobian()
            for row, c in zip(points, self.problem.coordinates, strict=True):
                row[:] = c.unconstrain(np.clip(row, c.low, c.high))
        log_densities = target(points, strict=False)
        return np.asarray(log_densities - self.mode.log_density + np.square(z).sum(axis=0) / 2)
