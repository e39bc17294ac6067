"""A fit's grid, with the density from which later questions may extend it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._kernels.integrate.joint_draws import JointSampler
from ..._kernels.integrate.posterior import Quadrature
from ..._typing import Floats
from ...model.problem import Problem
from ..continuation import NoisyEnd, continued

WITNESSES = 61  # the nodes at which foreign code is checked before it is trusted again


class FittedGrid:
    """It freezes `problem`. `ends` are those past which the density was continued."""

    def __init__(
        self, fitted: Quadrature, problem: Problem, ends: Sequence[NoisyEnd], rtol: float
    ) -> None:
        self.fitted, self.problem, self.ends, self.rtol = fitted, problem.freeze(), ends, rtol
        self.witnesses: tuple[Floats, Floats] | None = None
        if problem.calls_foreign_code:
            points = fitted.points[:, :: max(fitted.size // WITNESSES, 1)].copy()
            self.witnesses = points, problem.target(points, strict=False)
        else:
            self.adaptive = fitted

    def __getstate__(self) -> dict[str, object]:
        rebuilt = ("adaptive", "sampler")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    @cached_property
    def adaptive(self) -> Quadrature:
        """The fit on the frozen density."""
        return self.fitted.with_density(continued(self.problem, self.ends, to_bounds=True))

    @cached_property
    def sampler(self) -> JointSampler:
        return JointSampler(self.current())

    def current(self) -> Quadrature:
        """The fit, confined to the nodes that it holds if its density has changed."""
        return self.adaptive if self._is_unchanged() else self.fitted.with_density(None)

    def _is_unchanged(self) -> bool:
        """Freezing cannot copy all that foreign code reads, such as a file or a pointer's data."""
        if self.witnesses is None:
            return True
        points, then = self.witnesses
        try:
            now = self.problem.target(points, strict=False)
        except Exception:  # it raised nothing at these points before
            return False
        return bool(np.isclose(now, then, rtol=1e-14, atol=self.rtol / 10).all())
