"""The bracketed searches that every quantile rests on, through laws that have only their tails."""

import numpy as np
import pytest
from scipy import stats

from posterity.graph import Law

MEDIANS = [1e-200, 1e-3, 0.7, 5e8]


class Searched(Law):
    """A SciPy distribution whose quantiles are searched for from `start`."""

    shape = ()

    def __init__(self, reference, start):
        self.reference, self.start = reference, start
        self.discrete = hasattr(reference, "pmf")

    def support(self):
        return self.reference.support()

    def logpdf(self, x):
        return self.reference.logpdf(x)

    def tail(self, x, upper):
        return self.reference.sf(x) if upper else self.reference.cdf(x)

    def take(self, positions):
        return self

    def rough_quantile(self, q, upper):
        return self.start


@pytest.mark.parametrize("start", [np.nan, 1.0, 1e300])
@pytest.mark.parametrize("median", MEDIANS)
def test_roots_of_any_magnitude_from_any_start(start, median):
    with np.errstate(all="ignore"):
        found = Searched(stats.lognorm(2, scale=median), start).quantile(0.5, False)
    assert found == pytest.approx(median, rel=1e-12, abs=0)


def test_a_tail_that_is_nan_gives_nan():
    law = Searched(stats.expon(), 1.0)
    law.tail = lambda x, upper: x * np.nan
    assert np.isnan(law.quantile(0.3, False))


@pytest.mark.parametrize("start", [np.nan, -7.0, 40.2, 1e15])
def test_the_least_whole_number_that_passes(start):
    levels = np.array([0.2, 1.5, 41.5, 1e12 + 0.5, 1e13 - 0.5]) / 1e13
    found = Searched(stats.randint(0, 10**13), start).quantile(levels, False)
    assert found.tolist() == [0, 1, 41, 1e12, 1e13 - 1]
