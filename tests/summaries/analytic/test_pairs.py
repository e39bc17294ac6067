"""Arithmetic and comparisons on two independent quantities."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

import posterity as po
from posterity.summaries.analytic import law_of, pairs
from tests.summaries.analytic.references import (
    assert_right,
    beta_exceeds,
    gamma,
    gamma_ratio_below,
)

FAMILIES = [
    (gamma(2.5, 3), stats.gamma(2.5, scale=1 / 3)),
    (po.Beta(2.2, 3), stats.beta(2.2, 3)),
    (po.Normal(0.4, 0.7), stats.norm(0.4, 0.7)),
    (po.StudentT(4, 1, 0.5), stats.t(4, 1, 0.5)),
    (po.InverseGamma(4, scale=2), stats.invgamma(4, scale=2)),
    (-po.LogNormal(0.3, 0.6), None),
    (po.Weibull(1.7, scale=2), stats.weibull_min(1.7, scale=2)),
    (po.Uniform(-1, 2), stats.uniform(-1, 3)),
]
NEGATED = stats.lognorm(0.6, scale=np.exp(0.3))


@pytest.fixture(params=["compiled", "general"])
def either_quadrature(request, monkeypatch):
    if request.param == "general":
        monkeypatch.setattr(pairs, "as_affine", lambda *arguments: None)


def by_scipy(function, first, second, at):
    """P(function(first, second) <= at), as an integral over the second's quantiles."""
    cdf = first.cdf if first else lambda x: NEGATED.sf(-x)
    ppf, rank = (
        (second.ppf, second.cdf)
        if second
        else (lambda p: -NEGATED.isf(p), lambda x: NEGATED.sf(-x))
    )
    solve = {
        np.add: np.subtract,
        np.subtract: np.add,
        np.multiply: np.divide,
        np.divide: np.multiply,
    }

    def given(p):
        y = ppf(np.clip(p, 1e-16, 1 - 1e-16))
        below = cdf(solve[function](at, y))
        return np.where((y < 0) & (function in (np.multiply, np.divide)), 1 - below, below)

    ends = np.array([0.0, *(first.support() if first else ())])
    kinks = {
        np.add: at - ends,
        np.subtract: ends - at,
        np.multiply: at / ends,
        np.divide: ends / at,
    }
    cuts = np.unique(np.round([0, 1, rank(0.0), *rank(kinks[function])], 14))
    return integrate.tanhsinh(given, cuts[:-1], cuts[1:], atol=1e-13, minlevel=6).integral.sum()


@pytest.mark.parametrize("function", [np.add, np.subtract, np.multiply, np.divide])
@pytest.mark.parametrize("step", [0, 1, 3, pytest.param(2, marks=pytest.mark.slow)])
def test_every_family_and_operation(function, step):
    for (x, first), (y, second) in zip(FAMILIES, FAMILIES[step:] + FAMILIES[:step], strict=True):
        result = function(x, y.independent_copy())
        found = po.quantile(result, [0.1, 0.8], method="quadrature")
        with np.errstate(all="ignore"):
            levels = [by_scipy(function, first, second, at) for at in found.value]
        np.testing.assert_allclose(levels, [0.1, 0.8], atol=1e-9)
        np.testing.assert_allclose(po.prob(result > found.value), [0.9, 0.2], atol=1e-10)
        assert np.all(found.error < 1e-8)


@pytest.mark.usefixtures("either_quadrature")
@pytest.mark.parametrize(
    "shapes",
    [
        (442, 73297, 1069, 204167),
        (286, 88114, 442, 73297),  # 7.0055e-17
        (101, 49901, 101, 49901),
        (462, 712, 1, 2),
        (1, 1.5, 461.5, 711.5),
        (3, 1e8, 0.5, 0.5),
        (1, 0.001, 0.002, 0.003),
        (20, 2000, 300, 1000),
    ],
)
def test_two_betas_and_their_mirror_images(shapes):
    a, b, c, d = shapes
    truth = beta_exceeds(*shapes)
    assert_right(po.prob(po.Beta(a, b) > po.Beta(c, d)), truth)
    assert_right(po.prob(po.Beta(b, a) < po.Beta(d, c)), truth)
    assert_right(po.prob(special.logit(po.Beta(a, b)) <= special.logit(po.Beta(c, d))), 1 - truth)


def test_one_trial_in_an_arm():
    prior = po.Beta([0.5, 1], [0.5, 1])
    a, b = prior.update(successes=461, trials=1172), prior.update(successes=0, trials=1)
    assert_right(po.prob(a > b), [0.7424626288043014, 0.6319866613505383])


@pytest.mark.usefixtures("either_quadrature")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in range(1, 8))]
)
def test_errors_cover_ratios_of_gammas_from_tiny_shapes_to_far_tails(seed):
    rng = np.random.default_rng(seed)
    a, b = 10 ** rng.uniform(-8, 5, (2, 60))
    spread = np.sqrt(1 / np.maximum(a, 0.1) + 1 / np.maximum(b, 0.1))
    ratios = np.maximum(a, 1) / np.maximum(b, 1) * np.exp(spread * rng.normal(0, 5, 60))
    truth = np.array(list(map(gamma_ratio_below, a, b, ratios)), float)
    found = po.prob(gamma(a) / gamma(b) <= ratios)
    assert_right(found[truth > 1e-280], truth[truth > 1e-280], rtol=2e-9)
    assert np.all(found.value[truth <= 1e-280] < 2e-280)


@pytest.mark.usefixtures("either_quadrature")
@pytest.mark.parametrize("sd", [1e-9, 1.0, 1e9])
def test_normals_of_any_width_far_from_the_origin(sd):
    z, spread = np.array([-30, -8, 0.1, 3]), np.hypot(1, sd)
    x, y = po.Normal(1e15, 1), po.Normal(1e15, sd)
    assert_right(po.prob(x - y < z * spread), special.ndtr(z))
    assert_right(po.quantile(x - y, special.ndtr(z)), z * spread)


@pytest.mark.usefixtures("either_quadrature")
def test_differences_with_singular_or_heavy_tails():
    at = np.array([-1e6, -3, 0.01])
    assert_right(po.prob(po.StudentT(1) - po.StudentT(1, 0, 2) < at), stats.cauchy.cdf(at, 0, 3))
    assert_right(po.prob(gamma(1) - gamma(1, 2) > [0, 1, 500]), 2 / 3 * np.exp([0, -1, -500]))
    assert_right(po.prob(gamma(0.3) + gamma(0.1) < [1e-9, 2]), special.gammainc(0.4, [1e-9, 2]))
    triangle = po.Uniform(0, 1) - po.Uniform(0, 1)
    assert_right(
        po.prob(triangle > [-2, -0.5, 0, 0.999, 1]), [1, 0.875, 0.5, (1 - 0.999) ** 2 / 2, 0]
    )
    with mp.workdps(20):
        truth = mp.quad(lambda u: mp.erfc(mp.sqrt(u * u + 0.3)) * mp.exp(-u * u), [0, 1, 7])
    assert_right(po.prob(gamma(0.5) - gamma(0.5) > 0.3), 2 * truth / mp.sqrt(mp.pi))


@pytest.mark.usefixtures("either_quadrature")
def test_lifts_of_betas():
    # With b = 1 the CDF is x**a, which gives the ratio's tails in closed form.
    arms = po.Beta([[0.01, 0.02], [3, 0.5], [1e6, 1.1e6]], 1)
    a, b = arms.parameters["a"].T
    old, new = arms[:, 0], arms[:, 1]
    ratios = np.array([1.02, 30, 1 + 2.0**-20])
    assert_right(po.prob(new / old > ratios), b / (a + b) * ratios**-a)
    ends = np.stack([np.log(0.025 * (a + b) / a) / b, -np.log(0.025 * (a + b) / b) / a], -1)
    for lift in (new / old - 1, (new - old) / old):
        assert_right(po.interval(lift), np.expm1(ends), rtol=1e-7)
    assert_right(po.interval((new / old)[1]), np.exp(ends[1]))


@pytest.mark.usefixtures("either_quadrature")
def test_differences_near_one_agree_with_their_mirror_images_near_zero():
    found = po.prob(po.Beta(1.7e7, 1.5) - po.Beta(15000, 0.0014) > -7e-8)
    mirrored = po.prob(po.Beta(0.0014, 15000) - po.Beta(1.5, 1.7e7) > -7e-8)
    assert mirrored.error < 1e-10
    assert abs(found.value - mirrored.value) <= found.error + mirrored.error < 1e-7


def test_a_law_without_kernels_is_integrated_through_its_methods(monkeypatch):
    monkeypatch.setattr(type(po.Normal(0, 1).marginal()), "kernels", lambda law: None)
    at, sd = np.array([-3.0, 0.5, 9.0]), np.array([0.2, 1, 3])
    for total in (po.Normal(0, sd) + gamma(1), gamma(1) + po.Normal(0, sd)):
        assert_right(po.prob(total < at), stats.exponnorm.cdf(at, 1 / sd, scale=sd))


def test_signed_operands():
    x, y = po.Normal(0, 1), po.Normal(0, 1)
    at = np.array([-1e8, -1, 0, 2])
    assert_right(po.prob(x / y < at), stats.cauchy.cdf(at))
    assert_right(
        po.prob(x * y > 40),
        mp.quad(lambda t: mp.besselk(0, t) * mp.exp(40), [40, 50, 90]) / mp.pi / mp.exp(40),
    )
    assert_right(po.prob(-gamma(2) / gamma(3) < -1), 1 - gamma_ratio_below(2, 3, 1))
    assert_right(po.prob(po.Normal(102, 1) / po.Normal(100, 1) > 1), special.ndtr(np.sqrt(2)))


def test_mixtures_and_two_sided_events():
    x = po.Mixture([po.Normal(-5, 1e-3), po.Normal(5, 1)], [0.3, 0.7])
    difference, sds = x - po.Normal(0, 1e-3), np.hypot([1e-3, 1], 1e-3)

    def cdf(at):
        return special.ndtr((at - np.array([-5, 5])) / sds) @ [0.3, 0.7]

    assert_right(po.prob(abs(difference) < 5.001), cdf(5.001) - cdf(-5.001))
    assert cdf(po.quantile(difference, 0.2, method="quadrature").value) == pytest.approx(
        0.2, abs=1e-10
    )
    with np.errstate(all="ignore"):
        density = law_of(difference).pdf(4.0)
    assert density == pytest.approx(0.7 * stats.norm.pdf(4, 5, sds[1]), 1e-8)


COUNTS = [
    (lambda: po.Poisson(3.5), stats.poisson(3.5)),
    (lambda: po.Binomial(12, 0.4), stats.binom(12, 0.4)),
    (lambda: po.NegativeBinomial(mean=2, shape=3), stats.nbinom(3, 0.6)),
    (lambda: po.BetaBinomial(9, 0.5, 0.7), stats.betabinom(9, 0.5, 0.7)),
]


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations(COUNTS, 2)))
def test_counts_against_enumeration(first, second):
    k = np.arange(90.0)
    masses = np.outer(first[1].pmf(k), second[1].pmf(k))
    for event in (
        np.greater,
        np.equal,
        lambda x, y: x / 10 >= y / 5,
        lambda x, y: x * y <= 6,
        lambda x, y: x * y > 0,
        lambda x, y: (x + y > 2) & (x + y != 5),
        lambda x, y: x / (y + 1) < 1.5,
    ):
        assert_right(po.prob(event(first[0](), second[0]())), masses[event(k[:, None], k)].sum())
    for f in (np.subtract, lambda x, y: x / 10 - y / 7):
        values = f(k[:, None], k).ravel()
        truth = np.quantile(values, [0.05, 0.95], weights=masses.ravel(), method="inverted_cdf")
        assert_right(po.interval(f(first[0](), second[0]()), 0.9), truth)


def test_counts_in_batches_and_far_tails():
    rates = np.array([0.5, 300, 1e5])
    assert_right(po.prob(po.Poisson(rates) == po.Poisson(rates)), special.i0e(2 * rates), rtol=1e-7)
    assert_right(po.prob(po.Poisson(2) + po.Poisson(3) > 150), special.gammainc(151, 5))


def test_a_count_against_a_continuous_quantity():
    k, x = po.Poisson(3), po.Exponential(rate=0.5)
    assert_right(po.prob(x > k), np.exp(3 * np.expm1(-0.5)))
    assert_right(po.prob(k * x <= 0), np.exp(-3))
    assert po.prob(k * x < 0).value == 0
    assert po.quantile(k * x, 0.04).value == 0
    assert_right(po.quantile(k + po.Uniform(0, 1), 2.5 * np.exp(-3)), 1.5)


def test_dependent_operands_go_to_monte_carlo():
    theta, shares = gamma(2), po.Dirichlet([1, 2, 3])
    joint, batch = po.MultivariateNormal([0, 1], [[1, 0.9], [0.9, 1]]), gamma([1, 2])
    for event in (
        po.Poisson(theta) > po.Poisson(theta),
        po.Poisson(theta) > theta,
        shares[0] > shares[1],
        joint[0] > joint[1],
        batch > batch[0],
        theta > theta * theta,
    ):
        assert po.prob(event, draws=100, rng=1).method == "monte-carlo"


def test_mass_beyond_the_range_of_doubles_is_not_dropped():
    for event in (
        po.Normal(0, 1) > po.StudentT(1e-4),
        po.LogNormal(0, 900) - po.LogNormal(0, 900) > 1,
    ):
        with pytest.raises(po.ComputationError, match="did not converge"):
            po.prob(event, method="quadrature")
    assert_right(po.prob(po.LogNormal(0, 900) > po.LogNormal(0, 900)), 0.5)


def test_refusals():
    event = gamma(3) > gamma(2)
    with pytest.raises(po.ComputationError, match="cannot reach tol"):
        po.prob(event, tol=1e-18)
    with pytest.raises(ValueError, match="does not serve"):
        po.prob(event, method="exact")
    # Too many terms to sum, and a peak narrower than the spacing of doubles.
    for event in (po.Poisson(1e15) > po.Poisson(1e15), po.Normal(1, 1) > gamma(1e100, 1e100)):
        assert po.prob(event, draws=100, rng=1).method == "monte-carlo"
    with pytest.raises(po.ComputationError, match="did not converge"):
        po.prob(event, method="quadrature")


def test_a_count_that_is_always_zero_times_an_unbounded_quantity():
    found = po.quantile(po.Binomial([0, 1], 0.5) * po.Normal(0, 1), 0.9)
    np.testing.assert_allclose(found, [0, special.ndtri(0.8)], atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", [1, -1])
def test_batches_of_two_counts_against_a_double_sum(sign, order):
    rates, chances = np.linspace(3, 60, 40), np.linspace(0.1, 0.9, 40)
    first, second = [po.Poisson(rates), po.Binomial(25, chances)][::order]
    k = np.arange(300.0)
    masses = [stats.poisson.pmf(k, rates[:, None]), stats.binom.pmf(k, 25, chances[:, None])]
    x, totals = first + second if sign > 0 else first - second, k[:, None] + sign * k
    for cut in -np.inf, -70, -3.5, 0, 21, 110:
        for event, holds in (x > cut, totals > cut), (x <= cut, totals <= cut):
            expected = np.einsum("ei,ej,ij->e", *masses[::order], holds, optimize=True)
            np.testing.assert_allclose(po.prob(event).value, expected, rtol=1e-11)


@pytest.mark.parametrize(("a", "b", "rate"), [(0.01, 3, 1), (219, 68, 2.5), (3e5, 1e5, 1e200)])
def test_a_ratio_of_gammas_is_beta_prime_within_its_error(a, b, rate):
    ratio = po.Gamma(a, rate=rate) / po.Gamma(b, rate=3 * rate)
    for q in 0.002, 0.4, 1 - 1e-9:
        x = po.quantile(ratio, q)
        below = po.prob(ratio < x.value)
        with mp.workdps(40):
            a, odds = mp.mpf(a), mp.mpf(x.value) * rate / (3 * rate)
            share = odds / (1 + odds)
            scale = share**a * (1 - share) ** b / mp.beta(a, b)  # x times the density
            exact = scale / a * mp.hyp2f1(a + b, 1, a + 1, share, maxterms=10**6)
        assert below.method == "quadrature"
        assert abs(below.value - exact) <= below.error < 1e-9
        assert abs(exact - q) <= scale * x.error / x.value < 1e-9


def test_a_sum_of_normals_owns_up_to_the_rounding_of_its_mean():
    x = po.Normal(1e9, 3e-3) + po.Normal(0.1, 4e-3)
    found = po.prob(x > 1e9 + 0.1)
    with mp.workdps(40):
        exact = mp.ncdf((mp.mpf(1e9) + 0.1 - (1e9 + 0.1)) / mp.mpf(5e-3))
    assert abs(found.value - exact) <= found.error < 1e-5


def test_auto_leaves_two_large_mixtures_to_monte_carlo():
    a, b = (po.Mixture([po.Normal(m, 1) for m in range(60)], np.full(60, 1 / 60)) for _ in "ab")
    assert po.interval(a - b, draws=1000, rng=1).method == "monte-carlo"
    assert po.prob(a > b, draws=1000, rng=1).method == "monte-carlo"
    assert_right(po.var(a - b), 2 + (60**2 - 1) / 6)


@pytest.mark.parametrize("x", [1e7, 1e9, 1e11])
@pytest.mark.parametrize(
    ("divisor", "density"),
    [(po.Normal(4, 7), stats.norm.pdf(0, 4, 7)), (po.Cauchy(-2, 3), stats.cauchy.pdf(0, -2, 3))],
)
def test_a_heavy_tail_over_a_divisor_near_zero(divisor, density, x):
    # Far out, the tail is the divisor's density at 0 times the dividend's mean, over x.
    found = po.prob(po.Pareto(2.5, scale=0.3) / divisor > x, method="quadrature")
    truth = density * 0.5 / x
    assert abs(found.value - truth) <= found.error + truth / x
    assert found.error < 1e-15


@pytest.mark.parametrize(
    "make",
    [
        lambda: po.from_scipy(stats.pearson3(2, 3, 2)),  # it declares the whole line as its support
        lambda: po.from_scipy(stats.pearson3(-1.5)),
        lambda: po.Density(lambda x: np.where(x < 0.5, 0, np.log(3)), 0, 1),
        lambda: po.DoubleExponential(-18.35, 0.125).truncate(low=-18.4),
        lambda: po.Triangular(-8.8, -8.7376, -8.592).truncate(low=-8.77),
        lambda: po.Beta(2, 0.45).truncate(low=0.9),
    ],
)
def test_densities_with_a_jump_a_kink_or_a_pole(make):
    assert_right(po.prob(make() > make()), 0.5, rtol=1e-3)
