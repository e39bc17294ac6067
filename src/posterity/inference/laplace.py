"""The normal approximation at a posterior's mode, and its comparison with the posterior."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from scipy.special import softmax

from .._kernels.random import samplers
from .._kernels.random.stream import key_from
from .._typing import Array, Floats
from ..distributions.normal import NormalLaw
from ..errors import ComputationError, ignoring_underflow, warn
from ..estimate import Estimate
from ..graph import Block, Law, Variable
from ..model.fit import ExactFit, Fit
from ..model.model import Model, require_model
from ..model.problem import Problem
from ..summaries import Summary
from .maximum import Start, highest_maximum, local_maxima, require_untransformed
from .modes import Mode, describe_point, sound_modes
from .smoothing import pareto_smooth

PARETO_DRAWS, MOMENT_DRAWS = 10_000, 4000
PILOT_DRAWS = 200  # they come first for a costly model, whose many data often make it nearly normal
COSTLY = 200.0  # nanoseconds a point
OTHER_MODE_MATTERS = 0.01  # as a share of the mass of the one that was fitted
# At either limit a nominal 2.5% tail holds about 6.5% of the posterior.
LIMITS = np.array([[0.4], [math.log(1.3)]])  # of the shift in sds, and of the log ratio of the sds
ERRORS = np.array([[4], [3]])  # the standard errors by which each must pass its limit
POWERS = np.append(0.5 ** np.arange(12), 0.0)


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
            if self.problem.cost > COSTLY:
                excess, error, power = self._discrepancies(PILOT_DRAWS)
                if power == 1 and np.all(np.abs(excess) + error < 1):
                    return None
            excess, error, power = self._discrepancies(MOMENT_DRAWS)
        except ComputationError as failure:  # the approximation itself needs no more calls
            return f"unchecked, since {failure}"
        sure = np.abs(excess) - error
        row = int(sure.max(axis=0).argmax())
        words = "shifted", "too narrow" if excess[1, row] > 0 else "too wide"
        faults = " and ".join(compress(words, sure[:, row] > power))
        return f"far off: {faults} in {self.problem.coordinates[row].name}" if faults else None

    def _discrepancies(self, count: int) -> tuple[Floats, Floats, float]:
        """Each coordinate's shift and log sd ratio by importance sampling, in units of LIMITS.

        In many dimensions small misfits add up to uneven weights, so the ratios are raised to a
        power that leaves a tenth of the draws effective, and the discrepancies shrink by about as
        much. Returns them, a bound on their error, and that power.
        """
        d = len(self.mode.point)
        z, widening = self._normal_draws(count), 1 + 2 / math.sqrt(d)
        z[:, ::2] *= widening  # so that half of the draws can show a heavy tail
        wide = (1 - widening**-2) * np.square(z).sum(axis=0) / 2 - d * math.log(widening)
        logs = POWERS[:, None] * np.maximum(self._log_ratios(z), -1e300) - np.logaddexp(0, wide)
        weights = softmax(logs, axis=1)
        chosen = np.argmax(np.append(np.square(weights[:-2]).sum(axis=1) < 10 / count, True))
        # The moments at the power 0 are known, so those weights serve as a control variate.
        weights, standard = weights[[chosen, -1]].T, (self.mode.scale / self.mode.sds[:, None]) @ z
        means = standard @ weights
        log_sds = np.log(np.maximum(np.square(standard) @ weights - means**2, 1e-300)) / 2
        error = math.sqrt(min(np.square(weights @ [1, -1]).sum(), 10 / count))
        changes = np.array([means, log_sds]) @ [1, -1]
        return changes / LIMITS, error * ERRORS / LIMITS, POWERS[chosen]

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


class Approximation(Variable):
    """`point + scale @ z` for standard normal z, which holds at any correlation."""

    is_random = is_continuous = is_approximate = True

    def __init__(self, mode: Mode, check: LaplaceCheck) -> None:
        self.mode, self.shape, self.check = mode, mode.point.shape, check

    def draw_block(self, block: Block, *parents: Array) -> Array:
        shape = (self.size, block.size)
        draws: Array = self.mode.scale @ samplers.normal.draw(
            block.key, shape, (0.0, 1.0), block.workers
        )
        return draws + self.mode.point[:, None]

    def marginal(self) -> Law:
        return NormalLaw(self.mode.point, self.mode.sds)

    def normal_correlation(self, first: Array, second: Array) -> Floats:
        directions = self.mode.scale / self.mode.sds[:, None]
        return np.asarray((directions[first] * directions[second]).sum(axis=-1))

    def check_approximation(self) -> None:
        self.check.warn_once()


class LaplaceFit(Fit):
    """A normal approximation. Its summaries describe that, and not the posterior's true shape.

    At its first summary or print it is compared with the posterior, and warns if it is far off.

    Attributes
    ----------
    space : str
    mode, cov : ndarray
        The mean and the covariance in that space, over the entries of the parameters in order.
    """

    method = "laplace"

    def __init__(
        self, model: Model, problem: Problem, modes: list[Mode], space: str, evaluations: int
    ) -> None:
        best, problem = modes[0], problem.freeze()
        self.space, self.mode = space, best.point.copy()
        with np.errstate(over="ignore"):
            self.cov = best.scale @ best.scale.T
        self._check = LaplaceCheck(problem, modes, space == "natural")
        log_evidence = Estimate(best.log_mass, math.nan, self.method, evaluations)
        super().__init__(model, problem, Approximation(best, self._check), log_evidence)

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        if self.space == "natural":
            return {each.name: each.part_of(self.joint) for each in self.problem.parameters}
        return super()._parameters

    def _require_support(self) -> None:
        if self.space == "natural":
            raise ValueError(
                "a Laplace fit in the natural space can leave the parameters' bounds, so nothing "
                "can be predicted from it; use space='unconstrained'"
            )

    @property
    def pareto_k(self) -> float:
        """How heavy the tail of posterior over approximation is; computed on first use.

        Above 0.7 the approximation misses a part of the posterior; a low value does not show that
        it is close. It is ``inf`` if another mode holds mass that matters.
        """
        return self._check.pareto_k

    def _notes(self) -> list[str]:
        return [f"{self.space} space", self._check.fault or "checked: close to the posterior"]

    def _report(self) -> tuple[Summary, list[str]]:
        self._check.warn_once()
        return super()._report()


def _in_natural_space(problem: Problem, mode: Mode) -> Mode:
    """A mode of the density without the Jacobian, where the Hessian transforms as a tensor."""
    pairs = list(zip(problem.coordinates, mode.point.tolist(), strict=True))
    log_slopes = np.array([c.log_jacobian(u) for c, u in pairs])
    slopes = np.copysign(np.exp(log_slopes), [c.ends[1] - c.ends[0] for c, _ in pairs])
    return mode._replace(
        point=np.array([c.constrain(u) for c, u in pairs]),
        scale=slopes[:, None] * mode.scale,
        sds=np.abs(slopes) * mode.sds,
        log_mass=mode.log_mass + float(log_slopes.sum()),
    )


@ignoring_underflow
def laplace(
    model: Model, space: Literal["unconstrained", "natural"] = "unconstrained", start: Start = None
) -> LaplaceFit:
    """The normal approximation that has the posterior's mode and its curvature there.

    Parameters
    ----------
    model : Model
    space : str
        ``"unconstrained"`` fits the logs and logits of bounded parameters, with the Jacobian.
        ``"natural"`` is the textbook form, whose draws can leave the bounds.
    start : dict, optional
        Values by name, on the parameters' own scales, from which to go uphill. Without it, the fit
        is at the highest mode that a search of the priors' range finds.

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    >>> po.std(po.laplace(model, space="natural")["p"])
    0.0975781 (Laplace approximation)
    """
    require_model(model)
    if space not in ("unconstrained", "natural"):
        raise ValueError(f"space = {space!r} must be 'unconstrained' or 'natural'")
    problem = model.problem()
    if not problem.coordinates:
        return ExactFit(model, problem)  # type: ignore[return-value]
    return laplace_of(model, problem, space, start)


def laplace_of(model: Model, problem: Problem, space: str, start: Start = None) -> LaplaceFit:
    natural = space == "natural"
    if natural:
        require_untransformed(problem.parameters, "space='natural'")
    target = problem.without_jacobian() if natural else problem.target
    before = target.evaluations
    modes = local_maxima(problem, target, start)
    if natural:
        best = highest_maximum(problem, target, modes)
        if (rows := np.flatnonzero(np.isinf(best.point))).size:
            place = describe_point([problem.coordinates[row] for row in rows], best.point[rows])
            raise ComputationError(
                f"the mode is on the boundary, at {place}, where no normal approximation holds; "
                "use space='unconstrained' or po.fit"
            )
        modes = [mode for mode in modes if mode.sound]
    else:
        best, *_ = modes = sound_modes(problem, modes)
    if not best.smooth:
        raise ComputationError(
            "the Hessian is not negative definite at the mode, "
            f"{describe_point(problem.coordinates, best.point)}: the top is flat, sharp, against a "
            "wall or on a narrow curved ridge; use po.fit"
        )
    if natural:
        modes = [_in_natural_space(problem, mode) for mode in modes]
    return LaplaceFit(model, problem, modes, space, target.evaluations - before)
