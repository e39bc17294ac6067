"""Shortest intervals and highest-density regions."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import posterity as po
from tests.distributions.families import FAMILIES
from tests.summaries.analytic.references import assert_right, gamma

ROWS = [(row.build(*p), row.scipy(*p)) for row in FAMILIES.values() for p in row.ordinary]
CONTINUOUS = [pair for pair in ROWS if hasattr(pair[1], "pdf")]
DISCRETE = [pair for pair in ROWS if hasattr(pair[1], "pmf")]


def two_normals(weights, sd=1):
    return po.Mixture([po.Normal(-5, 1), po.Normal(5, sd)], weights)


@pytest.mark.parametrize(("x", "reference"), CONTINUOUS)
def test_no_interval_of_a_family_is_shorter(x, reference):
    low, high = po.hdi(x, 0.9).value
    assert reference.cdf(high) - reference.cdf(low) == pytest.approx(0.9, abs=1e-12)
    tails = np.linspace(0, 0.1, 501)
    assert high - low <= np.min(reference.isf(0.1 - tails) - reference.ppf(tails)) * (1 + 1e-12)


@pytest.mark.parametrize(("x", "reference"), DISCRETE)
def test_counts_against_enumeration(x, reference):
    k = np.arange(reference.ppf(1e-9), reference.isf(1e-9) + 1)
    masses = reference.cdf(k) - reference.cdf(k - 1)[:, None]
    widths = np.where(masses >= 0.8, k - k[:, None], np.inf)
    low, high = po.hdi(x, 0.8).value
    assert high - low == widths.min()
    best = masses[widths == widths.min()].max()
    assert reference.cdf(high) - reference.cdf(low - 1) == pytest.approx(best, abs=1e-12)

    inside = ((k >= (region := po.hdr(x, 0.8).value)[:, :1]) & (k <= region[:, 1:])).any(axis=0)
    each = reference.pmf(k)
    assert each[inside].sum() - each[inside].min() < 0.8 <= each[inside].sum()
    assert each[inside].min() >= each[~inside].max(initial=0) * (1 - 1e-12)


def test_wide_counts():
    low, high = po.hdi(po.Poisson([3, 1e10]), 0.9).value.T
    assert (low[0], high[0]) == (1, 6)
    assert high[1] - low[1] + 1 == np.ceil(2e5 * special.ndtri(0.95))
    assert po.hdi(1 - po.Poisson(3) / 2, 0.9).value.tolist() == [-2, 0.5]


@pytest.mark.parametrize("prob", [0.138, 0.3, 0.55, 0.8])
def test_counts_with_many_peaks(prob):
    def least_width(masses):
        below = np.cumsum(masses)
        stops = np.searchsorted(below, below - masses + prob)
        return (stops - np.arange(len(masses)))[stops < len(masses)].min()

    comb = np.outer(stats.poisson.pmf(np.arange(60), 9), stats.poisson.pmf(np.arange(160), 21))
    found = po.hdi(160 * po.Poisson(9) + po.Poisson(21), prob, method="quadrature")
    assert np.diff(found.value) == least_width(comb.ravel())
    for shares in np.random.default_rng(0).dirichlet(np.full(5000, 0.3), 10):
        assert np.diff(po.hdi(po.Categorical(shares), prob).value) == least_width(shares)


@pytest.mark.parametrize("prob", [1e-2, 1e-4, 1e-6])
def test_a_narrow_interval_surrounds_the_mode(prob):
    def ends(ratio):  # of equal density x**6 exp(-x), whose logs differ by `ratio`
        return 6 * ratio / np.expm1(ratio) * np.array([1, np.exp(ratio)])

    ratio = optimize.brentq(lambda r: np.diff(stats.gamma.cdf(ends(r), 7))[0] - prob, 1e-9, 1)
    assert po.hdi(gamma(7), prob).value == pytest.approx(ends(ratio), rel=1e-8)
    assert_right(po.hdi(gamma(3) + gamma(4), prob), ends(ratio), rtol=1e-4)


def test_boundaries():
    assert_right(po.hdi(po.Beta([1, 2], [2, 1]), 0.99), [[0, 0.9], [0.1, 1]], "exact")
    assert_right(po.hdi(2 - po.Exponential(rate=1), 0.9), [2 + np.log(0.1), 2], "exact")
    assert_right(po.hdr(gamma(0.01), 0.5), [[0, special.gammaincinv(0.01, 0.5)]], "exact")


def test_a_law_narrower_than_doubles():
    assert_right(po.hdi(gamma(1e200, 1e200)), [1, 1], "exact")


def test_a_u_shape():
    assert_right(po.hdi(po.Beta(0.5, 0.3), 0.5), [special.betaincinv(0.5, 0.3, 0.5), 1], "exact")
    edge = np.sin(np.pi / 8) ** 2
    assert_right(po.hdr(po.Beta(0.5, 0.5), 0.5), [[0, edge], [1 - edge, 1]], "exact")


@pytest.mark.parametrize("prob", [0.95, 0.5])
def test_two_modes(prob):
    reach = special.ndtri((1 + prob) / 2) * np.array([-1, 1])
    assert_right(po.hdr(two_normals([0.5, 0.5]), prob), [reach - 5, reach + 5], "exact")


def test_the_shortest_interval_finds_the_better_mode():
    found = po.hdi(two_normals([[0.7, 0.3], [0.9, 0.1]], sd=1e-3), 0.2)
    reach = special.ndtri(0.5 + 0.1 / np.array([[0.3], [0.9]])) * [-1, 1]
    np.testing.assert_allclose(found, [[5], [-5]] + [[1e-3], [1]] * reach, rtol=1e-10)


def test_a_gap_in_the_support():
    x = po.Mixture([po.Uniform(0, 1), po.Uniform(5, 5.5)], [0.6, 0.4])
    assert np.diff(po.hdi(x, 0.55).value) == pytest.approx(0.55 / 0.6)
    assert_right(po.hdi(x, 0.7), [0.5, 5.5], "exact")
    decaying = po.Mixture(
        [po.Beta(2, 1), po.Weibull(30, scale=9), po.Uniform(3, 3.1)], [0.5, 0.25, 0.25]
    )
    assert_right(po.hdi(decaying, 0.375), [0.5, 1], "exact")
    assert_right(po.hdr(decaying, 0.625), [[0.5, 1], [3, 3.1]], "exact")


def test_a_map_changes_the_region():
    # The logit-normal density has two peaks once the normal is wide.
    (a, b), (c, d) = po.hdr(special.expit(po.Normal(0, 2)), 0.6).value
    u = special.logit([a, b])
    assert np.diff(special.ndtr(u / 2))[0] == pytest.approx(0.3, abs=1e-10)
    assert np.ptp(stats.norm.logpdf(u, 0, 2) - np.log([a * (1 - a), b * (1 - b)])) < 1e-9
    assert (c, d) == pytest.approx((1 - b, 1 - a))


def test_pairs_against_their_closed_form():
    ratio = stats.betaprime(9, 14)

    def ends(p):
        return ratio.ppf([p, p + 0.95])

    truth = ends(
        optimize.brentq(lambda p: np.diff(ratio.logpdf(ends(p)))[0], 1e-6, 0.04, xtol=1e-16)
    )
    assert_right(po.hdi(gamma(9) / gamma(14)), truth, rtol=1e-7)
    assert_right(po.hdr(gamma(9) / gamma(14)), [truth], rtol=1e-7)
    reach = np.sqrt(1.01) * special.ndtri(0.75) * np.array([-1, 1])
    blurred = two_normals([0.5, 0.5]) + po.Normal(0, 0.1)
    assert_right(po.hdr(blurred, 0.5, method="quadrature"), [reach - 5, reach + 5], rtol=1e-7)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bounded", [po.Exponential(rate=8), gamma(0.5), po.Beta(1, 3)], ids=repr)
def test_a_region_stops_at_the_edge_of_a_component(bounded, sign):
    x = po.Mixture([bounded, po.Normal(14, 0.2)], [0.8, 0.2])
    edge, *others = np.sort(sign * po.hdr(sign * x).value, axis=None)
    assert edge == pytest.approx(0, abs=1e-300)
    assert np.ptp(x.logpdf(others)) < 1e-9
    assert x.cdf(others) @ [1, -1, 1] == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("summary", "rate", "route"),
    [
        (po.interval, 1e4, "quadrature"),
        (po.interval, 1e7, "monte-carlo"),
        (po.hdi, 1e5, "monte-carlo"),
    ],
)
def test_auto_leaves_long_searches_to_monte_carlo(summary, rate, route):
    found = summary(po.Poisson(rate) - po.Poisson(rate), rng=1)
    assert found.method == route
    truth = stats.skellam.ppf([0.025, 0.975], rate, rate)
    assert np.all(np.abs(found.value - truth) <= 4 * found.error)


def test_a_batch_of_wide_beta_binomials():
    n, a, levels = np.array([[9], [3000], [4096]]), np.array([0.5, 50]), [1e-9, 0.3, 0.975]
    found = po.quantile(po.Binomial(n, po.Beta(a, 90)), levels)
    assert np.array_equal(found, stats.betabinom.ppf(levels, n[..., None], a[:, None], 90))


@pytest.mark.parametrize("sd", [1e-3, 1e-5])
def test_a_pair_with_a_sharp_edge(sd):
    def ends(z):  # the upper one is where the density is just exp(sd**2 / 2 - x)
        return np.array([sd * z, sd * z - special.log_ndtr(z - sd)])

    blurred = stats.exponnorm(1 / sd, scale=sd)
    z = optimize.brentq(lambda z: np.diff(blurred.cdf(ends(z)))[0] - 0.95, -3, 0, xtol=1e-15)
    assert_right(po.hdi(po.Exponential(rate=1) + po.Normal(0, sd)), ends(z), rtol=1e-3)


@pytest.mark.parametrize("prob", [0.2, 0.95, 0.9999])
def test_a_batch_of_pairs_with_and_without_a_peak(prob):
    # Gammas of one rate add up to a gamma, whose density falls from 0 if its shape is below 1.
    first, second = np.array([0.3, 0.8, 2, 40]), np.array([0.4, 1.5, 7, 1])

    def truth(law):
        def ends(p):
            return np.array([law.ppf(p), law.isf(1 - prob - p)])

        def tilt(p):
            return np.diff(law.logpdf(ends(p)))[0]

        if law.mean() < 1:
            return ends(0)
        return ends(optimize.brentq(tilt, 1e-30, (1 - prob) * 0.999, xtol=1e-300, rtol=1e-15))

    found = po.hdi(gamma(first) + gamma(second), prob)
    gaps = np.abs(found.value - [truth(stats.gamma(shape)) for shape in first + second])
    assert np.all(gaps <= found.error)
    assert np.all(found.error < 1e-7)


def test_a_region_of_a_pair_with_two_peaks():
    (a, b), (c, d) = po.hdr(po.Beta(0.5, 0.5) + po.Normal(0, 0.05), 0.5).value
    assert (c, d) == pytest.approx((1 - b, 1 - a))
    # The arcsine variable is the squared sine of a uniform angle.
    x = np.sin(np.pi * (np.arange(2000) + 0.5) / 2000) ** 2
    assert np.diff(stats.norm.cdf([[a], [b]], x, 0.05).mean(axis=1)) == pytest.approx(0.25)
    assert np.ptp(stats.norm.pdf([[a], [b]], x, 0.05).mean(axis=1)) < 1e-7


@pytest.mark.parametrize("factor", [po.Logistic(-2.8, 0.07), po.Normal(-1.8, 0.07)], ids=repr)
def test_a_product_whose_density_drops_at_zero(factor):
    # The factor is positive with a chance below 1e-17, and the density rises all the way to 0.
    low, high = po.hdi(factor * po.HalfNormal(7), 0.9, method="quadrature").value
    y = np.linspace(-4.5, -0.5, 2001)
    inside = np.average(stats.halfnorm.cdf(low / y, 0, 7), weights=factor.pdf(y))
    assert (inside, high) == pytest.approx((0.9, 0), abs=1e-8)


def test_a_spike_inside_the_support_of_a_pair():
    u, y = np.random.default_rng(1).normal([[-3.5], [0.4]], [[7], [0.03]], (2, 10**6))
    found = po.hdi(special.expit(po.Normal(-3.5, 7)) / po.Normal(0.4, 0.03), rng=1)
    assert found.value == pytest.approx([0, np.quantile(special.expit(u) / y, 0.95)], abs=0.01)


@pytest.mark.parametrize(
    ("width", "noise", "prob"), [(1, po.HalfNormal(0.1), 0.5), (7, po.Exponential(scale=0.05), 0.9)]
)
def test_a_shortest_interval_stays_on_a_plateau(width, noise, prob):
    low, high = po.hdi(po.Uniform(0, width) + noise, prob).value
    assert high - low == pytest.approx(prob * width, rel=1e-6)
