"""Assertions that many tests share."""

import numpy as np


def assert_agrees(estimate, truth, errors=4.5):
    """Within that many of its own errors, which must be finite, or within rounding."""
    gap = np.abs(estimate.value - np.asarray(truth))
    assert np.shape(gap) == estimate.shape
    assert np.all(np.isfinite(estimate.error)), estimate
    assert np.all(gap <= errors * estimate.error + 1e-9 * np.abs(truth) + 1e-15), (estimate, truth)
