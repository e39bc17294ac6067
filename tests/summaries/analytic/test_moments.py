"""Means, variances and standard deviations without draws."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.summaries.analytic.references import assert_right, gamma


@pytest.mark.parametrize("shape", [1e-3, 2.5, 1e4, 1e10])
@pytest.mark.parametrize("power", [-1.2, 0.5, 3])
def test_powers(shape, power):
    with mp.workdps(50):
        a = mp.mpf(shape)
        for x, raw in (
            (gamma(shape, 2), lambda p: mp.rf(a, p) / mp.mpf(2) ** p),
            (1 - po.Beta(4, shape), lambda p: mp.rf(a, p) / mp.rf(a + 4, p)),
        ):
            if shape + power < 0:
                assert po.mean(x**power).value == po.std(x**power).value == np.inf
                continue
            assert_right(po.mean(x**power), raw(power), "exact")
            found = po.var(x**power)
            assert_right(found, raw(2 * power) - raw(power) ** 2, found.method, rtol=1e-4)
            assert found.method != "monte-carlo"


def test_other_closed_forms():
    assert_right(po.mean(np.log(gamma(0.001))), -1000.5755719318103, "exact")
    assert_right(po.var(np.log(gamma(0.001))), 1000001.6425331958, "exact")
    assert_right(po.mean(np.exp(special.logit(po.Beta(3, 5)))), 3 / 4, "exact")
    assert_right(po.std(np.exp(po.Normal(1, 2))), stats.lognorm(2, scale=np.e).std(), "exact")
    two = po.Mixture([gamma(2), gamma(5)], [0.25, 0.75])
    assert_right(po.mean(1 / two), 0.25 + 0.75 / 4, "exact")
    assert_right(po.var(2 * two), 4 * two.var(), "exact")


def test_a_batch_may_mix_infinite_closed_and_integrated_entries():
    found = po.var(1 / gamma([1.5, 3, 1e9]))
    assert found.value[0] == np.inf
    assert_right(found[1:], [0.25, 1 / ((1e9 - 1) ** 2 * (1e9 - 2))])


def test_arithmetic_on_two():
    x, y = po.Normal([1, -2], 3), gamma(6, 2)
    assert_right(po.mean(2 * (x - y) + 1), [-3, -9])
    assert_right(po.var(x + y), [10.5, 10.5])
    assert_right(po.var(x * y), np.array([10, 13]) * 10.5 - np.array([1, 4]) * 9)
    assert_right(po.var(x / y), np.array([10, 13]) * 0.2 - np.array([1, 4]) * 0.16)
    assert_right(po.std(po.Normal(0, 1e200) - po.Normal(0, 1e200)), np.sqrt(2) * 1e200)
    assert po.mean(y / gamma(0.9)).value == po.var(y / gamma(1.5)).value == np.inf


def test_smooth_functions():
    x, y = po.Normal(0.5, 2), po.Normal(0, 1)
    assert_right(po.mean(np.cos(x)), np.cos(0.5) * np.exp(-2))
    assert_right(po.var(x**2), 2 * 16 + 4 * 0.25 * 4)
    assert_right(po.mean(special.ndtr(x + y)), special.ndtr(0.5 / np.sqrt(6)))
    assert_right(po.mean(np.exp(4 * x) * np.cos(y)), np.exp(2 + 32 - 0.5))
    a, b = gamma([0.3, 2, 1e7]), gamma(3)
    shares = po.Beta([0.3, 2, 1e7], 3)
    assert_right(po.mean(a / (a + b)), shares.mean())
    assert_right(po.std(a / (a + b)), shares.std(), rtol=1e-7)
    t = po.StudentT(2.5)
    assert_right(po.mean(t * t), 5)
    k = po.Poisson([0.2, 40])
    assert_right(
        po.mean(np.exp(-k * po.Uniform(0, 1))),
        [mp.quad(lambda u, r=r: mp.exp(r * mp.expm1(-u)), [0, 0.1, 1]) for r in (0.2, 40)],
    )
    assert_right(po.mean(po.Exponential(rate=gamma(3, 2)).sf(1.5)), (2 / 3.5) ** 3)
    mixed = po.Mixture([po.Normal(-50, 0.01), po.Normal(3, 1)], [0.5, 0.5])
    assert_right(po.mean(mixed**2), (2500.0001 + 10) / 2)


@pytest.mark.parametrize("total", [1.15, 1.3, 2])
def test_a_mean_that_comes_from_far_along_a_diagonal(total):
    assert_right(po.mean(1 / (gamma(0.5) + gamma(total - 0.5))), 1 / (total - 1))


@pytest.mark.parametrize("low", [0.0, 0.5, -3.0])
def test_a_law_whose_far_quantiles_round_to_its_end(low):
    truth = mp.quad(lambda t: mp.cos(t) * mp.npdf(t), [low, 2, 5, 12]) / mp.ncdf(-low)
    assert_right(po.mean(np.cos(po.Normal(0, 1).truncate(low=low))), truth)


def test_a_constant_function():
    x = po.Normal(0, 1)
    assert_right(po.mean(x - x + 3), 3)
    assert po.std(x - x, method="quadrature").value == 0


def test_scales_far_from_one():
    for scale in (1e-150, 1e150):
        x = po.Normal(0, scale)
        assert_right(po.std(x * x), np.sqrt(2) * scale**2)


def test_two_entries_of_one_batch_are_two_quantities():
    x = po.Normal([0, 0], 1)
    grown = np.exp(x)
    assert_right(po.mean(np.sqrt(grown[0] * grown[1]) + x[0]), np.exp(0.25))
    assert_right(po.mean(np.sqrt(grown[0] * grown[0]) + x[0]), np.exp(0.5))


def test_entries_of_a_multivariate_normal():
    joint = po.MultivariateNormal([0.1, 5, -0.4], [[1, 0, -0.6], [0, 1, 0], [-0.6, 0, 0.5]])
    dose = np.array([0.0, 1.0, 2.0])
    variance = 1 - 1.2 * dose + 0.5 * dose**2
    assert_right(
        po.mean(np.exp(joint[0] + joint[2] * dose)), np.exp(0.1 - 0.4 * dose + variance / 2)
    )
    assert_right(po.var(joint[0] - joint[2]), 2.7)
    assert po.mean(joint[0] * joint[1] * joint[2], draws=2000, rng=1).method == "monte-carlo"


def test_a_large_batch_is_taken_in_pieces():
    means = np.linspace(0, 1, 150)
    found = po.mean(np.cos(po.Normal(means, 1) + po.Normal(0, 1)))
    assert_right(found, np.cos(means) / np.e)


@pytest.mark.parametrize(
    "f",
    [
        np.abs,
        lambda x: np.maximum(x, 0.3),
        lambda x: po.apply(np.cos, x),
        lambda x: np.log(x * x),
        lambda x: np.cbrt(x),
        lambda x: special.expit(1e12 * (x - 0.31)),
    ],
)
def test_rough_functions_go_to_monte_carlo(f):
    assert po.mean(f(po.Normal(0.1, 1)), draws=5000, rng=1).method == "monte-carlo"


@pytest.mark.parametrize("steepness", [30, 1e3, 1e5])
@pytest.mark.parametrize("place", [0.0, 0.31, -4.7])
def test_narrow_features_are_resolved(steepness, place):
    x, width = po.Normal(0.1, 1), 1 / steepness
    bump = np.exp(-((steepness * (x - place)) ** 2) / 2)
    density = stats.norm.pdf(place, 0.1, np.hypot(1, width))
    assert_right(po.mean(bump), density * width * np.sqrt(2 * np.pi), rtol=1e-6)
    step = special.ndtr(steepness * (x - place))
    assert_right(po.mean(step), special.ndtr((0.1 - place) / np.hypot(1, width)))


@pytest.mark.parametrize("sd", [1, 0.01, 1e-4])
def test_narrow_densities_and_windows_under_a_wide_prior(sd):
    z, wide = po.Normal(0, 10), stats.norm(0, np.hypot(10, sd))
    y = po.Normal(z, sd)
    assert_right(po.mean(y.pdf(1.3)), wide.pdf(1.3), rtol=1e-7)
    assert_right(po.mean(y.cdf(1.31) - y.cdf(1.3)), wide.cdf(1.31) - wide.cdf(1.3), rtol=1e-6)
    mixed = po.Mixture([po.Normal(z, 10), y], [0.1, 0.9])
    truth = 0.9 * wide.pdf(1.3) + 0.1 * stats.norm.pdf(1.3, 0, 200**0.5)
    found = po.mean(mixed.pdf(1.3), rng=1)
    assert abs(found.value - truth) <= 4 * found.error + 1e-14


def test_a_narrow_density_that_moves_with_two_quantities_or_along_a_batch():
    a, b, at = po.Normal(0, 10), po.Normal(1, 2), np.linspace(-20, 20, 40)
    assert_right(
        po.mean(po.Normal(a + 3 * b, 0.01).pdf(1.3)),
        stats.norm.pdf(1.3, 3, np.sqrt(136.0001)),
        rtol=1e-7,
    )
    truth = stats.norm.pdf(at, 0, np.sqrt(100.0001))
    assert_right(po.mean(po.Normal(a, 0.01).pdf(at)), truth, rtol=1e-7)


def test_a_narrow_window_between_two_sigmoids():
    x, k = po.Normal(0, 1), 2.0**14
    window = special.expit(k * (x - 0.375)) - special.expit(k * (x - 0.375) - 8)
    truth = mp.quad(
        lambda u: (1 / (1 + mp.exp(-u)) - 1 / (1 + mp.exp(8 - u))) * mp.npdf(0.375 + u / k) / k,
        [-50, -10, 0, 8, 18, 60],
    )
    assert_right(po.mean(window), truth, rtol=1e-7)


def test_a_moment_that_underflows_is_not_refused():
    assert po.var(np.exp(-gamma(700)), rng=1).value == 0


def test_a_removable_singularity():
    found = po.mean(np.sin(x := po.Normal(0, 1)) / x, rng=1)
    assert abs(found.value - np.sqrt(np.pi / 2) * special.erf(0.5**0.5)) <= 4 * found.error


@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: x / y,
        lambda x, y: 100 * (x - y) / y,
        lambda x, y: 1 / y,
        lambda x, y: y**-1,
        lambda x, y: np.exp(x) / (x + y) + 1,
    ],
)
def test_a_denominator_that_can_be_near_zero_leaves_no_mean(f):
    with pytest.raises(po.ComputationError, match="does not exist"):
        po.mean(f(po.Normal(1, 1), po.Normal(7, 1)))


def test_a_denominator_far_from_zero_gives_the_principal_value():
    ratio = po.Normal(52, 0.5) / po.Normal(50, 0.5)
    assert_right(po.mean(ratio), 1.04 * 100 * np.sqrt(2) * special.dawsn(100 / np.sqrt(2)))
    with mp.workdps(30):
        assert_right(po.mean(1 / po.Poisson(900)), mp.exp(-900) * mp.ei(900))
    gap = po.Mixture([po.Uniform(-2, -1), po.Uniform(1, 3)], [0.5, 0.5])
    found = po.mean(1 / gap, rng=1)
    assert abs(found.value - (np.log(3) / 2 - np.log(2)) / 2) <= 4 * found.error + 1e-12


def test_heavy_tails_give_infinity_or_are_refused():
    t, x = po.StudentT(1.5), gamma(0.4)
    half = po.Cauchy(0, 1).truncate(low=0)
    for heavy in t * t, np.exp(gamma(2)), 1 / (x + gamma(0.4)), half, np.exp(po.LogNormal(0, 0.2)):
        assert po.mean(heavy).value == np.inf
    for undefined in po.Normal(1, 1) / x, po.StudentT(1):
        with pytest.raises(po.ComputationError, match="tails are too heavy"):
            po.mean(undefined)
    x = gamma(2, [1, 3])
    assert po.mean(np.exp(x)).value == pytest.approx([np.inf, 2.25], rel=1e-14)
    with pytest.warns(po.ComputationWarning, match=r"NaN at \[0\]"):
        found = po.mean(np.cosh(x))
    assert np.isnan(found.value[0])
    assert_right(found[1], (2.25 + 0.5625) / 2)


@pytest.mark.parametrize("count", [po.Poisson(20), po.Binomial(40, 0.5) / 40])
def test_a_count_that_can_be_zero_is_no_denominator(count):
    for x in (1 / count, po.Poisson(50) / count):
        with pytest.raises(po.ComputationError, match="does not exist"):
            po.mean(x)
    assert_right(po.mean(1 / (po.Poisson(3) + 1)), -np.expm1(-3) / 3)


def test_two_large_mixtures_leave_a_smooth_moment_to_draws():
    a, b = (po.Mixture([gamma(k) for k in range(1, 101)], np.full(100, 0.01)) for _ in "ab")
    found = po.mean(a / (a + b), draws=2000, rng=0)  # a grid for each pair would take gigabytes
    assert found.method == "monte-carlo"
    assert abs(found.value - 0.5) < 4 * found.error


def test_a_spread_too_small_for_the_nodes_is_within_its_error():
    x = gamma(700)
    assert po.std(np.exp(-x)).value == pytest.approx(3.0**-350, rel=1e-12, abs=0)
    found = po.std(np.exp(-np.hypot(x, 1e-9)))  # the same in doubles, but with no formula
    assert abs(found.value - 3.0**-350) <= found.error < 1e-140


@pytest.mark.parametrize("rate", [2.001, 2.5, 49.0, 1e6])
def test_exponentials_of_a_gamma_up_to_where_they_diverge(rate):
    x = gamma(2.5, rate)
    with mp.workdps(50):
        first, second = ((1 - p / mp.mpf(rate)) ** -2.5 for p in (1, 2))
        assert po.mean(np.exp(x)).value == pytest.approx(float(first), rel=1e-12)
        assert po.mean(np.exp(2 * x)).value == pytest.approx(float(second), rel=1e-11)
        assert po.var(np.exp(x)).value == pytest.approx(float(second - first**2), rel=1e-8)
    assert po.mean(np.exp(rate * x)).value == np.inf


def test_the_exponential_of_a_sum_is_a_product():
    total = 0.99 * gamma(2, 1) + po.Normal(1, 2) - po.Uniform(0, 1) + 3
    found = po.mean(np.exp(total))
    assert found.method == "quadrature"
    assert found.value == pytest.approx(1e4 * np.exp(3) * -np.expm1(-1) * np.exp(3), rel=1e-11)


def test_a_point_mass_beside_a_density_without_formulas():
    x, positive = po.Mixture([0, po.Normal(1, 2).truncate(low=0)], [0.3, 0.7]), 0.7
    part = stats.truncnorm(-0.5, np.inf, 1, 2)
    mean, variance = positive * part.mean(), positive * part.moment(2)
    variance -= mean**2
    assert po.mean(x, method="quadrature").value == x.mean() == pytest.approx(mean, rel=1e-11)
    assert po.var(3 * x, method="quadrature").value == pytest.approx(9 * variance, rel=1e-11)


@pytest.mark.parametrize("power", [0.5, 1, 1.5, 2.5])
def test_the_error_covers_a_cusp_wherever_it_lies(power):
    means = np.random.default_rng(0).normal(size=100)
    found = po.mean(np.square(po.Normal(means, 1)) ** (power / 2))
    central = 2 ** (power / 2) * special.gamma((power + 1) / 2) / np.sqrt(np.pi)
    truth = central * special.hyp1f1(-power / 2, 0.5, -(means**2) / 2)
    assert np.all(np.abs(found.value - truth) < 2 * found.error + 1e-14)


def test_only_some_entries_have_an_infinite_mean():
    found = po.mean(np.exp(po.LogNormal(0, 0.1) * [1, -1]))
    assert found.value[0] == np.inf
    assert_right(found[1], mp.quad(lambda z: mp.exp(-mp.exp(z / 10)) * mp.npdf(z), [-12, 0, 12]))
    x = np.exp(po.Weibull([3, 0.5], scale=[4, 0.5]) / 3)
    assert po.mean(x[1]).value == po.mean(x).value[1] == np.inf > po.mean(x).value[0]


@pytest.mark.parametrize("x", [po.Normal(0.5, 1) ** -1.5, po.Cauchy(0, 1) ** 1.5])
def test_an_undefined_power_has_no_infinite_mean(x):
    with pytest.raises(po.ComputationError):
        po.mean(x, rng=1)
