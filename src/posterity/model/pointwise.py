"""The terms of a model's log density under a fit, one for each observation or parameter."""

from __future__ import annotations

import numpy as np

from .._kernels.distributions import likelihoods
from ..distributions import Distribution
from ..distributions.censored import Censored
from ..graph import Variable, apply
from ..graph.arrays import Indexed, numbered
from ..graph.expressions import where
from ..graph.summand import kernel
from .data import Data
from .fit import Fit
from .model import Model
from .problem import Problem


def log_likelihood(predicted: Distribution, data: Data) -> Variable:
    """That of each observation. Censored values that share an interval get an entry each."""
    if not isinstance(data, Censored):
        density: Variable = predicted.log_density(data)
        return density
    ends = data.lower, data.upper
    below, above = ([tail(end) for end in ends] for tail in (predicted.logcdf, predicted.logsf))
    terms = kernel(likelihoods.log_between, *below, *above)
    terms = where(data.upper == np.inf, above[0], terms)
    terms = where(data.lower == data.upper, predicted.log_density(data.lower), terms)
    if np.all(data.counts == 1):
        return terms
    return Indexed(terms, numbered(terms).repeat(data.counts.astype(int).ravel()))


def factors(model: Model, fit: Fit) -> list[Variable]:
    """The log likelihood that each `Factor` gives."""
    return [fit.evaluate(x) for x in model._likelihood.factors] if model._likelihood else []


def log_priors(model: Model, fit: Fit, problem: Problem) -> dict[str, Variable]:
    """Each parameter's log prior on its own scale; none for a model from a log density."""
    if not hasattr(model, "_priors"):
        return {}
    found = {name: fit.evaluate(x) for name, x in model._priors.log_densities.items()}
    for each in problem.functions:
        found[each.names[0]] = apply(np.vectorize(each.function), fit[each.names[0]])
    return found
