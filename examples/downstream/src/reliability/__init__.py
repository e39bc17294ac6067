"""Failure rates and lifetimes, on posterity's compiled kernels."""

from .kernels import gibbs_rates

__all__ = ["gibbs_rates"]
