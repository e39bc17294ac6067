"""Kept until the model reads `Summand.concave_in`."""

import numpy as np

from ..._kernels.distributions import likelihoods as k
from ...graph.dependence import ancestry
from ...graph.expressions import Constant, Elementwise


def is_log_concave(expression):
    linked = (k.binomial_logit, k.binomial_logit_ratio, k.poisson_log, k.poisson_log_ratio)
    if getattr(expression, "function", None) not in linked:
        return False
    for node in ancestry((expression.parents[0],)):
        if node.parents:
            f = node.function if isinstance(node, Elementwise) else None
            known = [isinstance(parent, Constant) for parent in node.parents]
            scales = (f is np.multiply and any(known)) or (f is np.divide and known[1])
            if not (scales or f in (np.add, np.subtract, np.negative)):
                return False
    return True
