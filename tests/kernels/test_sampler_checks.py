"""The checks that the samplers pass reject samplers with the usual faults."""

import numpy as np
import pytest
from scipy import stats

from tests.kernels.goodness import ALPHA, fit, independence, serial_independence

DRAWS = 200_000


def gamma_without_rejection(rng):
    return 5 / 3 * np.abs(1 + rng.normal(size=DRAWS) / np.sqrt(15)) ** 3


def poisson_as_rounded_normal(rng):
    return rng.normal(77.7, np.sqrt(77.7), DRAWS).round()


WRONG = {
    "clipped tails": (lambda rng: rng.normal(size=DRAWS).clip(-3.4, 3.4), stats.norm()),
    "heavy tails": (lambda rng: rng.standard_t(50, DRAWS), stats.norm()),
    "2% too wide": (lambda rng: rng.normal(0, 1.02, DRAWS), stats.norm()),
    "no rejection": (gamma_without_rejection, stats.gamma(2)),
    "no skew": (poisson_as_rounded_normal, stats.poisson(77.7)),
    "a trial short": (lambda rng: rng.binomial(859, 0.51, DRAWS), stats.binom(860, 0.51)),
    "outside the support": (lambda rng: np.r_[rng.poisson(1.4, DRAWS), -1], stats.poisson(1.4)),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_law_is_rejected(fault):
    sample, law = WRONG[fault]
    rng = np.random.default_rng(1)
    assert fit(sample(rng), law) < ALPHA
    assert fit(law.rvs(DRAWS, random_state=rng), law) > ALPHA


def test_uncorrelated_but_dependent_pairs_are_rejected():
    x, y = np.random.default_rng(2).normal(size=(2, DRAWS))
    assert independence(x, y) > ALPHA
    assert independence(x, y * (1 + 0.02 * x**2)) < ALPHA


@pytest.mark.parametrize("lag", [1, 8, 256])
def test_a_few_reused_radii_are_rejected(lag):
    draws = np.random.default_rng(3).normal(size=2**16)
    assert serial_independence(draws) > ALPHA
    reused = np.arange(lag, draws.size, 21)
    draws[reused] = np.copysign(draws[reused - lag], draws[reused])
    assert serial_independence(draws) < ALPHA
