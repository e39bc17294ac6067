"""Posteriors of 1 to 3 parameters by adaptive trapezoid rules."""

from .failures import Unsettled
from .fit import QuadratureFit, integrate, quadrature
from .posterior import GridPosterior

__all__ = ["GridPosterior", "QuadratureFit", "Unsettled", "integrate", "quadrature"]
