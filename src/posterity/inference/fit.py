"""The fit that needs no method: a sum over the values of discrete parameters."""

from __future__ import annotations

import numpy as np

from ..errors import ComputationError, brief
from ..estimate import Estimate
from ..graph.expressions import Constant
from ..model.fit import Fit as Fit
from ..model.model import Model
from ..model.problem import Problem


class ExactFit(Fit):
    """The posterior of a model whose parameters are all discrete, whichever method was asked."""

    method = "exact"

    def __init__(self, model: Model, problem: Problem) -> None:
        assert problem.combinations is not None
        total = float(problem.target(np.empty((0, 1)))[0])
        if total == -np.inf:
            raise ComputationError("the data are impossible at every value that the priors allow")
        log_evidence = Estimate(total, 0.0, self.method, len(problem.combinations))
        super().__init__(model, problem, Constant(np.empty(0)), log_evidence)


def require_fit(label: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(f"{label} must be a fit, such as po.fit(model), not {brief(fit)}")
