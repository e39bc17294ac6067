"""Posteriors of 1 to 3 parameters by adaptive trapezoid rules."""

from ..._kernels.quadrature.posterior import MOST_NODES
from .failures import Unsettled
from .fit import QuadratureFit, integrate, quadrature
from .posterior import GridPosterior

__all__ = ["MOST_NODES", "GridPosterior", "QuadratureFit", "Unsettled", "integrate", "quadrature"]
