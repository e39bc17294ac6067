"""One distribution, through simple maps."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from posterity.summaries.analytic import law_of
from tests.summaries.analytic.references import assert_right, beta_cdf, gamma

POSITIVE = [
    (gamma(2.5, 3), stats.gamma(2.5, scale=1 / 3)),
    (po.Beta(0.7, 3), stats.beta(0.7, 3)),
    (po.Exponential(rate=2), stats.expon(scale=0.5)),
    (po.InverseGamma(4, scale=2), stats.invgamma(4, scale=2)),
    (po.LogNormal(0.3, 0.6), stats.lognorm(0.6, scale=np.exp(0.3))),
    (po.Weibull(1.7, scale=2), stats.weibull_min(1.7, scale=2)),
    (po.Uniform(1, 3), stats.uniform(1, 2)),
]
MAPS = [
    lambda x: 3 - 2 * x,
    lambda x: np.log(x / 4),
    lambda x: np.log10(x) * -1,
    lambda x: np.log1p(x),
    lambda x: np.expm1(-x),
    lambda x: 2 / (x + 1),
    lambda x: 1 / -x,
    lambda x: x**-1.5,
    lambda x: 0.5**x,
    lambda x: np.sqrt(x) + 1,
    lambda x: 1 - special.expit(x),
    lambda x: special.logit(np.exp(-x)),
]
LEVELS = np.array([0.001, 0.3, 0.9])


@pytest.mark.parametrize(("x", "reference"), POSITIVE)
@pytest.mark.parametrize("f", MAPS)
def test_quantiles_probabilities_and_density(x, reference, f):
    rising = f(2.0) > f(1.0)
    points = reference.ppf(LEVELS if rising else 1 - LEVELS)
    assert_right(po.quantile(f(x), LEVELS), f(points), "exact")
    np.testing.assert_allclose(po.prob(f(x) <= f(points), method="exact"), LEVELS, rtol=1e-9)
    slopes = np.abs(f(points * (1 + 1e-4)) - f(points * (1 - 1e-4))) / (2e-4 * points)
    np.testing.assert_allclose(law_of(f(x)).pdf(f(points)), reference.pdf(points) / slopes, 1e-6)


@pytest.mark.parametrize("shape", [1e-3, 1e-8, 1e-100])
def test_logs_do_not_underflow_at_tiny_shapes(shape):
    # So near 0, the CDF is one power.
    median = (mp.log(0.1) + mp.loggamma(1 + mp.mpf(shape))) / shape
    assert_right(po.quantile(np.log(gamma(shape)), 0.1), median, "exact")
    assert_right(po.quantile(np.log(1 / gamma(shape, 7)), 0.9), mp.log(7) - median, "exact")
    assert_right(po.prob(np.log(2 * gamma(shape, 2)) < float(median)), 0.1, "exact")
    x, at = po.Beta(shape, 2 * shape), 3 / shape
    assert_right(po.prob(special.logit(x) < -at), beta_cdf(shape, 2 * shape, mp.exp(-at)), "exact")
    near_one = beta_cdf(2 * shape, shape, mp.exp(-at))
    for event in (special.logit(x) > at, np.log(1 - x) < -at, np.log1p(-x) < -at):
        assert_right(po.prob(event), near_one, "exact")


def test_one_count_keeps_its_digits_in_a_wide_law():
    # Stirling's formula, whose next term is 1e-15 of this.
    assert_right(po.prob(po.Poisson(1e14) == 1e14), (2e14 * np.pi) ** -0.5, "exact")
    assert po.prob(po.Poisson(3) == np.array([-1, 2.5, np.inf])).value.tolist() == [0, 0, 0]


def test_the_direction_may_differ_within_a_batch():
    x = po.Normal(1, 1) * np.array([2.0, -2.0])
    assert_right(po.prob(x > 20), special.ndtr([-9.0, -11.0]), "exact")
    assert_right(po.quantile(x, 0.9), [2, -2] + 2 * special.ndtri(0.9), "exact")


def test_events_with_several_cuts():
    x, cdf = po.Normal(0, 1), special.ndtr
    assert_right(po.prob((x > 10) & (x < 11)), cdf(-10) - cdf(-11), "exact")
    assert_right(po.prob((x < -10) | ~(np.exp(-x) > np.exp(-11))), cdf(-10) + cdf(-11), "exact")
    assert_right(po.prob((x > 0) ^ (x > 1)), cdf(1) - 0.5, "exact")
    assert_right(po.prob(abs(x - 1) <= [0.5, -1]), [cdf(1.5) - cdf(0.5), 0], "exact")
    assert_right(
        po.prob((x > [[0], [2]]) & (x < [1, 3])),
        [[cdf(1) - 0.5, cdf(3) - 0.5], [0, cdf(3) - cdf(2)]],
        "exact",
    )
    assert_right(po.prob(x == 0), 0, "exact")
    assert_right(po.prob(x < np.inf), 1, "exact")
    assert po.prob((x > 0) & (x.independent_copy() < 0), rng=1).method == "monte-carlo"


@pytest.mark.parametrize(
    ("f", "on_paper"),
    [
        (lambda k: k, Fraction),
        (lambda k: k / 10, lambda k: Fraction(k, 10)),
        (lambda k: 0.1 * k, lambda k: Fraction(k, 10)),
        (lambda k: 1 - np.sqrt(k), lambda k: 1 - Fraction(k**0.5)),
    ],
)
@pytest.mark.parametrize(
    "compare", [np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal]
)
def test_ties_of_counts_fall_as_they_do_on_paper(f, on_paper, compare):
    cuts = [-5, -1, 0, 0.3, 0.35, 0.7, 3, 10, 12]
    holds = [[compare(on_paper(k), Fraction(str(cut))) for k in range(11)] for cut in cuts]
    truth = np.array(holds, float) @ stats.binom.pmf(np.arange(11), 10, 0.3)
    assert_right(po.prob(compare(f(po.Binomial(10, 0.3)), cuts)), truth, "exact")


def test_a_falling_map_of_a_count_gives_the_least_value_that_reaches_the_level():
    assert po.quantile(-po.Binomial(2, 0.5), [0.25, 0.26, 0.75]).value.tolist() == [-2, -1, -1]


def test_indices_reach_through_expressions():
    x = gamma([[1, 2, 3], [4, 5, 6]])
    assert_right(po.mean((x * [1, 10, 100])[1, ::-1]), [600, 50, 4], "exact")
    assert_right(po.mean(po.stack([x[0], 2 * x[1]])[1, 2]), 12, "exact")
    assert_right(po.mean(po.Dirichlet([1, 3])[1] * 4), 3, "exact")
    assert po.interval(gamma(np.ones(0)) + 1).shape == (0, 2)


@pytest.mark.parametrize("f", [np.square, np.abs, np.sin, lambda x: 1 / x, lambda x: 0 * x])
def test_other_maps_are_not_exact(f):
    with pytest.raises(ValueError, match="does not serve"):
        po.quantile(f(po.Normal(1, 1)), 0.3, method="exact")


def test_a_very_deep_expression_goes_to_monte_carlo():
    x = po.Normal(0, 1)
    for _ in range(2000):
        x = x + 1
    assert po.mean(x, draws=100, rng=1).method == "monte-carlo"
