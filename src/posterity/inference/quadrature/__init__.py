"""Posteriors of 1 to 3 parameters by adaptive trapezoid rules."""

from .fit import QuadratureFit, quadrature

__all__ = ["QuadratureFit", "quadrature"]
