"""The normal approximation at a posterior's mode."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._kernels.random import samplers
from .._kernels.random.stream import key_from
from .._typing import Array, Floats
from ..distributions.normal import NormalLaw
from ..errors import ComputationError
from ..estimate import Estimate
from ..graph import Block, Law, Variable
from ..model.coordinates import name_values
from ..model.model import Model, require_model
from .fit import Fit
from .maximum import Start, highest, summits, without_jacobian
from .smoothing import pareto_smooth
from .summit import Mode, require_proper

CHECK_DRAWS = 10_000
OTHER_MODE_MATTERS = 0.01  # as a share of the mass of the one that was fitted


class Approximation(Variable):
    """`point + scale @ z` for standard normal z, which holds at any correlation."""

    is_random = is_continuous = is_approximate = True

    def __init__(self, mode: Mode) -> None:
        self.mode, self.shape = mode, mode.point.shape

    def draw_block(self, block: Block, *parents: Any) -> Array:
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


class LaplaceFit(Fit):
    """A normal approximation. Its summaries describe that, and not the posterior's true shape.

    Attributes
    ----------
    space : str
    mode, cov : ndarray
        The mean and the covariance in that space, in the order of `names`.
    """

    method = "laplace"

    def __init__(self, model: Model, modes: list[Mode], space: str, evaluations: int) -> None:
        self.space, self._modes = space, modes
        self.mode, self.cov = modes[0].point.copy(), modes[0].covariance
        log_evidence = Estimate(modes[0].log_mass, math.nan, self.method, evaluations)
        super().__init__(model, Approximation(modes[0]), log_evidence)

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        if self.space == "natural":
            return dict(zip(self.names, self.unconstrained, strict=True))
        return super()._parameters

    def _require_support(self) -> None:
        if self.space == "natural":
            raise ValueError(
                "a Laplace fit in the natural space can leave the parameters' bounds, so nothing "
                "can be predicted from it; use space='unconstrained'"
            )

    @property
    def _has_rival(self) -> bool:
        least = self.log_evidence.value + math.log(OTHER_MODE_MATTERS)
        return any(other.log_mass > least for other in self._modes[1:])

    @cached_property
    def pareto_k(self) -> float:
        """How heavy the tail of posterior over approximation is; computed on first use.

        Below 0.5 the approximation covers the posterior well. Above 0.7 it misses a part, so use
        `quadrature` or `importance`. It is ``inf`` if another mode holds mass that matters.
        """
        if self._has_rival:
            return math.inf
        best, target = self._modes[0], self.model.problem().target
        z = samplers.normal.draw(key_from(0), (len(best.point), CHECK_DRAWS), (0.0, 1.0), 1)
        points = best.point[:, None] + best.scale @ z
        heights = target.at_natural(points) if self.space == "natural" else target(points)
        log_ratios = heights - best.log_density + 0.5 * np.square(z).sum(axis=0)
        return pareto_smooth(log_ratios, resolution=1e-5 + 100 * best.rounding)[1]

    def _notes(self) -> list[str]:
        rival = ["another mode is left out"] if self._has_rival else []
        return [f"{self.space} space", *rival]


def _in_natural_space(model: Model, mode: Mode) -> Mode:
    """A summit of the density without the Jacobian, where the Hessian transforms as a tensor."""
    pairs = list(zip(model.problem().coordinates, mode.point.tolist(), strict=True))
    slopes = [math.copysign(math.exp(c.log_jacobian(u)), c.ends[1] - c.ends[0]) for c, u in pairs]
    point = np.array([c.constrain(u) for c, u in pairs])
    return mode._replace(point=point, scale=np.array(slopes)[:, None] * mode.scale)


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
        Values by name, on the parameters' own scales, to climb from. Without it, the fit is at the
        highest mode that climbs from spread-out starts reach.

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
    natural = space == "natural"
    target = without_jacobian(model) if natural else model.problem().target
    before = target.evaluations
    best, *others = summits(model, target, start)
    if natural and not best.smooth:
        values, _, pinned = highest(target, best, model.problem().guesses)
        if pinned:
            edge = name_values(pinned, [values[name] for name in pinned])
            raise ComputationError(
                f"the mode is on the boundary, at {edge}, where no normal approximation holds; "
                "use space='unconstrained' or po.quadrature"
            )
    for mode in [best] if natural else [best, *others]:
        require_proper(mode, model.problem().coordinates, model.problem().guesses)
    if not best.smooth:
        place = [
            c.constrain(u) for c, u in zip(model.problem().coordinates, best.point, strict=True)
        ]
        raise ComputationError(
            f"the Hessian is not negative definite at the mode, {name_values(model.names, place)}: "
            "the top is flat, sharp, against a wall or on a narrow curved ridge; use po.quadrature "
            "or po.importance"
        )
    modes = [best, *(mode for mode in others if mode.sound)]
    if natural:
        modes = [_in_natural_space(model, mode) for mode in modes]
    return LaplaceFit(model, modes, space, target.evaluations - before)
