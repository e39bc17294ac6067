"""Kept until the summaries call the hooks of Law."""

import numpy as np

from .beta import LogitBeta as LogitBeta
from .gamma import LogGamma as LogGamma
from .normal import STANDARD_NORMAL as STANDARD_NORMAL


def core_of(law):
    return law.unconstrained() if hasattr(law, "unconstrained") else (law, ())


def peak_of(core):
    if hasattr(core, "peak"):
        return core.peak()
    low, high = core.quantile(0.25, False), core.quantile(0.25, True)
    return (low + high) / 2, (high - low) / 2


def rounding_of(core):
    middle, width = peak_of(core)
    return 1e-13 + 3e-16 * (1 + np.abs(middle)) / width
