"""Bayesian answers for small models, in milliseconds, each with its error."""

from . import datasets
from .errors import ComputationError, ComputationWarning
from .estimate import Estimate
from .variables import Draws, Variable, apply, sample, stack

__version__ = "0.1.0"

__all__ = [
    "ComputationError",
    "ComputationWarning",
    "Draws",
    "Estimate",
    "Variable",
    "apply",
    "datasets",
    "sample",
    "stack",
]
