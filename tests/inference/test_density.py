"""A Density as a distribution, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import posterity as po

BELL = po.Density(lambda x: -x * x / 2)


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (7, np.inf), (-26, -25)])
def test_a_truncated_density_is_accurate_in_a_far_tail(low, high):
    part, right = BELL.truncate(low, high), stats.truncnorm(low, high)
    assert po.mean(part).value == pytest.approx(right.mean(), rel=1e-8)
    assert part.cdf(right.ppf(0.3)) == pytest.approx(0.3, abs=1e-7)
    model = po.Model({"m": part}, lambda m: po.Factor(0 * m))
    assert po.fit(model).log_evidence.value == pytest.approx(0, abs=1e-7)


def test_arrays_of_ends_must_leave_what_the_table_resolves():
    right = stats.truncnorm([0, 1], np.inf).cdf(1.5)
    np.testing.assert_allclose(BELL.truncate(low=[0, 1]).cdf(1.5), right, atol=1e-7)
    with pytest.raises(po.ComputationError, match="too little"):
        BELL.truncate(low=[0, 7])
