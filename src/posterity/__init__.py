"""Bayesian answers for small models, in milliseconds, each with its error."""

from . import datasets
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
from .inference.model import Model
from .variables import Draws, Variable, apply, sample, stack

__version__ = "0.1.0"

__all__ = [
    "Beta",
    "BetaBinomial",
    "Binomial",
    "ComputationError",
    "ComputationWarning",
    "Dirichlet",
    "Distribution",
    "Draws",
    "Estimate",
    "Exponential",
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
    "StudentT",
    "Uniform",
    "Variable",
    "Weibull",
    "apply",
    "datasets",
    "sample",
    "stack",
]
