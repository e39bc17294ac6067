"""Means of functions whose features lie between the fit's nodes, or beyond them."""

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.inference.quadrature.known import REAL, model_of


@pytest.fixture(scope="module", params=[1, 2])
def x(request):
    """A standard normal parameter, alone or with a second one."""
    if request.param == 1:
        return po.quadrature(model_of(lambda x: -x * x / 2, x=REAL))["x"]
    return po.quadrature(model_of(lambda x, y: -x * x / 2 - (y - x / 2) ** 2, x=REAL, y=REAL))["x"]


def assert_mean(variable, truth):
    mean = po.mean(variable, method="quadrature")
    assert abs(mean.value - truth) <= mean.error <= 1e-6 * truth


@pytest.mark.parametrize(("centre", "width"), [(0.31, 0.003), (-2.2, 0.01), (7.0, 0.01)])
def test_a_narrow_peak(x, centre, width):
    peak = np.exp(-(((x - centre) / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    truth = stats.norm.pdf(centre, 0, np.hypot(1, width))
    assert_mean(peak, truth)
    assert_mean(x * x + peak / truth, 2)


def test_a_narrow_window(x):
    window = special.ndtr((x - 1.2) / 0.004) - special.ndtr((x - 1.21) / 0.004)
    assert_mean(window, np.ptp(stats.norm.cdf([1.2, 1.21], 0, np.hypot(1, 0.004))))


@pytest.mark.parametrize("sds", [4, 7, 8])
def test_a_rare_event_with_a_large_payoff(x, sds):
    chance = stats.norm.sf(sds / np.hypot(1, 0.02))
    assert_mean(x * x + special.ndtr((x - sds) / 0.02) / chance, 2)


def test_oscillations_at_any_frequency(x):
    for frequency in np.arange(4, 45, 0.7):
        assert_mean(1 + np.cos(frequency * x + 1), 1 + np.cos(1) * np.exp(-(frequency**2) / 2))


def test_a_narrow_predictive_density(x):
    assert_mean(po.Normal(x, 0.003).pdf(1.3), stats.norm.pdf(1.3, 0, np.hypot(1, 0.003)))
