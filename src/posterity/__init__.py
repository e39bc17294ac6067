"""Bayesian answers for small models, in milliseconds, each with its error."""

from . import datasets, models, plot, special
from .decisions import Comparison, compare
from .distributions import (
    Beta,
    BetaBinomial,
    Binomial,
    Dirichlet,
    Distribution,
    Exponential,
    Gamma,
    InverseGamma,
    LogNormal,
    Mixture,
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    NormalInverseGamma,
    Poisson,
    StudentT,
    Uniform,
    Weibull,
)
from .errors import ComputationError, ComputationWarning
from .estimate import Estimate
from .export import to_arviz
from .inference.censored import Censored
from .inference.choice import bayes_factor, fit
from .inference.fit import Fit
from .inference.importance import importance
from .inference.laplace import laplace
from .inference.maximum import map_estimate
from .inference.model import Model
from .inference.priors import Density
from .inference.quadrature import quadrature
from .summaries import (
    PredictiveCheck,
    Summary,
    Trace,
    draws_needed,
    hdi,
    hdr,
    interval,
    mean,
    predictive_check,
    prob,
    quantile,
    std,
    summary,
    trace,
    var,
)
from .variables import Draws, Variable, apply, sample, stack

__version__ = "0.1.0"

__all__ = [
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Censored",
    "Comparison",
    "ComputationError",
    "ComputationWarning",
    "Density",
    "Dirichlet",
    "Distribution",
    "Draws",
    "Estimate",
    "Exponential",
    "Fit",
    "Gamma",
    "InverseGamma",
    "LogNormal",
    "Mixture",
    "Model",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalInverseGamma",
    "Poisson",
    "PredictiveCheck",
    "StudentT",
    "Summary",
    "Trace",
    "Uniform",
    "Variable",
    "Weibull",
    "apply",
    "bayes_factor",
    "compare",
    "datasets",
    "draws_needed",
    "fit",
    "hdi",
    "hdr",
    "importance",
    "interval",
    "laplace",
    "map_estimate",
    "mean",
    "models",
    "plot",
    "predictive_check",
    "prob",
    "quadrature",
    "quantile",
    "sample",
    "special",
    "stack",
    "std",
    "summary",
    "to_arviz",
    "trace",
    "var",
]
