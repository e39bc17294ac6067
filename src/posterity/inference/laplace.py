"""The normal approximation at a posterior's mode."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Literal

import numpy as np

from .._kernels.random import samplers
from .._typing import Array, Floats
from ..distributions.normal import NormalLaw
from ..errors import ComputationError, ignoring_underflow
from ..estimate import Estimate
from ..graph import Block, Law, Variable
from ..model.fit import ExactFit, Fit
from ..model.model import Model, require_model
from ..model.problem import Problem
from ..summaries import Summary
from .laplace_check import LaplaceCheck
from .maximum import Start, highest_maximum, local_maxima, require_untransformed
from .modes import Mode, describe_point, sound_modes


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
