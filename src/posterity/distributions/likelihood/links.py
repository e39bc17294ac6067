"""Regressions on counts, in the scale of the link, so that no probability rounds to 0 or 1."""

import numpy as np

from ..._kernels.distributions import densities, likelihoods
from ..._kernels.special.functions import lgamma
from ..._typing import Numbers
from ...graph import Variable
from ...graph.dependence import ancestry
from ...graph.expressions import Constant, Elementwise
from ...graph.summand import Summand, kernel
from ...model.terms import Unknown
from .sample import Rows

FEW = 1000  # up to this count, the plain formulas round by less than 1e-12
LINKED = {
    likelihoods.few_trials,
    likelihoods.logit_binomial,
    likelihoods.few_events,
    likelihoods.log_poisson,
}


def _is_linear(predictor: Variable) -> bool:
    for node in ancestry((predictor,)):
        if isinstance(node, Unknown | Constant):
            continue
        function = node.function if isinstance(node, Elementwise) else None
        known = [isinstance(parent, Constant) for parent in node.parents]
        scales = (function is np.multiply and any(known)) or (function is np.divide and known[1])
        if not (scales or function in (np.add, np.subtract, np.negative)):
            return False
    return True


def is_log_concave(expression: Variable) -> bool:
    """Whether this is one of the expressions below, of a predictor that is linear."""
    linked = isinstance(expression, Elementwise) and expression.function in LINKED
    return linked and _is_linear(expression.parents[0])


def logit_link(logit: Variable, rows: Rows, trials: Numbers) -> Summand:
    successes, failures = rows.data, trials - rows.data
    if np.max(trials) <= FEW:
        choices = lgamma(trials + 1) - lgamma(successes + 1) - lgamma(failures + 1)
        return rows.summand(kernel(likelihoods.few_trials, logit, successes, failures), choices)
    rarer = np.minimum(successes, failures)
    peaks = densities.binomial(rarer, trials, rarer / np.maximum(trials, 1))
    return rows.summand(kernel(likelihoods.logit_binomial, logit, successes, failures), peaks)


def log_link(log_rate: Variable, rows: Rows, exposure: Numbers) -> Summand:
    events = rows.data
    if np.any(exposure != 1):
        with np.errstate(divide="ignore"):
            log_rate = kernel(np.add, log_rate, np.log(exposure))
    if events.max() <= FEW:
        return rows.summand(kernel(likelihoods.few_events, log_rate, events), -lgamma(events + 1))
    peaks = densities.poisson(events, events)
    return rows.summand(kernel(likelihoods.log_poisson, log_rate, events), peaks)
