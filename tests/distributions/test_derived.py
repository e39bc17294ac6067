"""Truncated, shifted, repeated and ordered distributions, and SciPy's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import posterity as po
from posterity.distributions.derived import as_distribution
from posterity.graph.analysis import tails_of
from tests.distributions.test_battery import assert_follows, assert_runs_on_the_tape

LEVELS = np.array([1e-4, 0.03, 0.31, 0.77, 0.99])
CONTINUOUS = {
    "between": (lambda: po.Normal(1, 2).truncate(0, 4), stats.truncnorm(-0.5, 1.5, 1, 2)),
    "above": (lambda: po.Normal(0, 1).truncate(low=-1), stats.truncnorm(-1, np.inf)),
    "below": (lambda: po.Normal(0, 1).truncate(high=-6), stats.truncnorm(-np.inf, -6)),
    "far out": (lambda: po.Normal(0, 1).truncate(50, 51), stats.truncnorm(50, 51)),
    "twice": (lambda: po.Normal(0, 1).truncate(low=0).truncate(high=2), stats.truncnorm(0, 2)),
    "exponential": (lambda: po.Exponential(rate=1).truncate(-5, 3), stats.truncexpon(3)),
    "shifted": (lambda: as_distribution(2 * po.Gamma(3, rate=1) + 5), stats.gamma(3, 5, 2)),
    "flipped": (lambda: as_distribution(4 - po.Weibull(2, scale=1)), stats.weibull_max(2, 4)),
    "frozen": (lambda: po.from_scipy(stats.skewnorm(4, 1, 2)), stats.skewnorm(4, 1, 2)),
    "newer": (lambda: po.from_scipy(stats.Normal(mu=1, sigma=2)), stats.norm(1, 2)),
    "bounded": (lambda: po.from_scipy(stats.powerlaw(0.5)), stats.powerlaw(0.5)),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_against_scipy(name):
    x, reference = pickle.loads(pickle.dumps(CONTINUOUS[name][0]())), CONTINUOUS[name][1]
    points = np.append(reference.ppf(LEVELS), [-np.inf, -99, 99, np.inf])
    for method in ("cdf", "sf"):
        assert_allclose(getattr(x, method)(points), getattr(reference, method)(points), rtol=1e-8)
    assert_allclose(
        x.logpdf(points[[1, 3, 6, 7]]), reference.logpdf(points[[1, 3, 6, 7]]), rtol=1e-10
    )
    assert_allclose(x.ppf(LEVELS), reference.ppf(LEVELS), rtol=1e-9)
    assert_allclose(x.isf(LEVELS), reference.isf(LEVELS), rtol=1e-9)
    assert (x.ppf(0), x.ppf(1)) == x.support == reference.support()
    assert_allclose([x.mean(), x.std()], [reference.mean(), reference.std()], rtol=1e-6)
    assert po.mean(x).method != "monte-carlo"
    assert_follows(x.sample(5000, rng=1), reference)


def test_truncated_counts_include_their_ends():
    x, k = po.Poisson(3).truncate(1, 5.5), np.arange(8)
    masses = stats.poisson.pmf(k, 3) * (k >= 1) * (k <= 5)
    masses /= masses.sum()
    assert_allclose(x.pmf(k), masses)
    assert_allclose(x.cdf(k), masses.cumsum())
    assert_array_equal(x.ppf([0, 0.2, 0.5, 0.99, 1]), [1, 2, 3, 5, 5])
    assert_allclose(x.mean(), masses @ k)
    assert_follows(x.sample(5000, rng=1), stats.rv_discrete(values=(k, masses)))
    assert po.Poisson(0.5).truncate(low=2).mode() == 2


def test_the_ends_may_be_arrays_or_variables():
    batch = po.Normal(0, 1).truncate(low=[-np.inf, 0, 1], high=[0, np.inf, 2])
    reference = stats.truncnorm([-np.inf, 0, 1], [0, np.inf, 2])
    assert_allclose(batch.ppf(0.3), reference.ppf(0.3))
    assert_allclose([po.mean(entry).value for entry in batch], reference.mean(), rtol=1e-7)
    low = po.Uniform(0, 3)
    lows, draws = po.sample(low, po.Exponential(rate=2).truncate(low=low), size=5000, rng=1)
    assert_follows(draws - lows, stats.expon(scale=0.5))


def test_a_truncated_tail_keeps_its_missing_moments():
    half = po.Cauchy(0, 1).truncate(low=0)
    assert tails_of(half).infinite_moment(1) == np.inf
    found = po.mean(po.Cauchy(0, 1).truncate(0, 10))
    assert abs(found.value - np.log(101) / 2 / np.arctan(10)) <= 3 * found.error + 1e-12


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: po.Normal(0, 1).truncate(2, 1), "low = 2 exceeds high = 1"),
        (lambda: po.Gamma(2, rate=1).truncate(high=-1), "no probability"),
        (lambda: po.Poisson(2).truncate(1.2, 1.8), "no probability"),
        (lambda: po.Normal(0, 1).truncate(1, 1), "widen"),
        (lambda: po.Dirichlet([1, 2]).truncate(low=0), "single numbers"),
        (lambda: as_distribution(po.Poisson(2) / 2), "separate values"),
        (lambda: po.Normal(0, 1).ordered(), "needs a vector"),
        (lambda: po.Normal(0, 1).iid(["a", "a"]), "each label once"),
        (lambda: po.Normal(0, 1).iid(2.5), "whole number"),
        (lambda: po.Flat(low=0).sample(), "improper"),
        (lambda: po.mean(po.Flat()), "improper"),
        (lambda: po.from_scipy(stats.vonmises(2)), "vonmises_line"),
        (lambda: po.from_scipy(stats.norm), "parameters set"),
        (lambda: po.from_scipy(stats.gamma(-1)), "outside their domain"),
        (lambda: po.from_scipy(stats.poisson(2, loc=0.5)), "whole numbers"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_late_entry():
    entry, ages = np.array([0, 1, 2, 2.5]), np.array([1.5, 3, 2.2, 4])
    data = po.Censored(ages, np.where([True, True, False, True], ages, np.inf))
    priors = {"k": po.LogNormal(0, 1), "s": po.LogNormal(0, 1)}
    model = po.Model(priors, lambda k, s: po.Weibull(k, scale=s).truncate(low=entry), data)
    at = stats.weibull_min(1.7, scale=2.2)
    terms = np.where(data.upper < np.inf, at.logpdf(ages), at.logsf(ages)) - at.logsf(entry)
    expected = terms.sum() + stats.lognorm(1).logpdf([1.7, 2.2]).sum()
    assert_allclose(model.log_density(k=1.7, s=2.2), expected)
    assert_runs_on_the_tape(model, [0.5, 0.8])


@pytest.mark.parametrize("high", [np.inf, 4.0, np.array([4, np.inf, 5])])
def test_a_truncated_likelihood(high):
    y, priors = np.array([0.2, 1.5, 3]), {"m": po.Normal(0, 1), "s": po.LogNormal(0, 1)}
    model = po.Model(priors, lambda m, s: po.Normal(m, s).truncate(0, high), y)
    expected = stats.truncnorm.logpdf(y, -0.25, (high - 0.5) / 2, 0.5, 2).sum()
    expected += stats.norm.logpdf(0.5) + stats.lognorm(1).logpdf(2)
    assert_allclose(model.log_density(m=0.5, s=2), expected)
    assert_runs_on_the_tape(model, [0.5, 0.8])


def test_a_truncated_likelihood_whose_scale_dwarfs_the_interval():
    data = np.array([0.2, 0.4, 0.9])
    model = po.Model({"s": po.HalfCauchy(5)}, lambda s: po.Normal(0, s).truncate(0, 1), data)
    assert_runs_on_the_tape(model, [20])
    s = np.geomspace(1e-2, 1e16, 2000)
    mass = s * special.erf(1 / s / np.sqrt(2))
    weights = s * stats.halfcauchy(0, 5).pdf(s) * np.exp(-data @ data / 2 / s**2) / mass**3
    assert_allclose(po.mean(np.log(po.fit(model)["s"])).value, np.average(np.log(s), None, weights))


def test_a_shift_is_read_around_the_known_variables():
    mu, tau = po.Normal(0, 5), po.HalfNormal(1)
    x = as_distribution(mu - tau * po.Gamma(2, rate=1) / 2, {mu, tau})
    centres, scales, tails = po.sample(mu, tau, x.cdf(-1), size=5, rng=1)
    assert_allclose(tails, stats.gamma.sf(2 * (centres + 1) / scales, 2))
    assert as_distribution(mu + tau) is None
    assert as_distribution(np.exp(mu)) is None
    assert_allclose(as_distribution(po.Poisson(2) + 1).pmf([0, 1]), [0, np.exp(-2)])


def test_iid_entries_are_independent_given_the_parameters():
    x = po.Normal([0, 10], 1).iid(["a", "b", "c"])
    assert (x.shape, x.cdf(0).shape, po.mean(x).shape) == ((3, 2),) * 3
    assert po.mean(x.loc["c"][1]).value == 10
    assert_allclose(po.var(x[0, 1] - x[2, 1]).value, 2)
    shared = po.Normal(po.Normal(0, 2), 1).iid(20)
    assert_allclose(po.var(shared).value, np.full(20, 5.0))
    found = po.var(shared[3] - shared[17], rng=1)
    assert abs(found.value - 2) <= 4 * found.error + 1e-9
    assert_allclose(po.mean(po.Dirichlet([1, 3]).iid(4)[2]).value, [0.25, 0.75])
    assert po.Beta(1, 1).iid(3).update(successes=1, trials=2).shape == (3,)


def test_ordered_entries_are_order_statistics():
    x = po.Uniform(0, 1).iid(3).ordered()
    assert_follows(x.sample(5000, rng=1)[:, 0], stats.beta(1, 3))
    assert_allclose(x.pdf([[0.1, 0.2, 0.7], [0.2, 0.1, 0.7]]), [6, 0])
    top = po.Uniform(1, 2)
    tops, draws = po.sample(top, po.Uniform(0, top).iid(3).ordered(), size=5000, rng=1)
    assert_follows(draws[:, 1] / tops, stats.beta(2, 2))
    assert not po.Normal([0, 1], 1).ordered().normalized


@pytest.mark.parametrize("means", [[0, 1], [9, 0]])
def test_unlike_entries_are_drawn_given_their_order(means):
    draws = po.Normal(means, 1).ordered().sample(5000, rng=1)
    gap, sd = means[1] - means[0], np.sqrt(2)
    assert_follows(np.diff(draws)[:, 0], stats.truncnorm(-gap / sd, np.inf, gap, sd))
    assert_follows(draws.sum(axis=1), stats.norm(sum(means), sd))


def test_many_unlike_entries_are_drawn_given_their_order():
    # Given their order, the gaps of exponential variables are exponential too.
    rates = np.arange(1.0, 13)
    gaps = np.diff(po.Exponential(rate=rates).ordered().sample(2000, rng=1), prepend=0)
    assert_follows((gaps * rates[::-1].cumsum()[::-1]).ravel(), stats.expon())
    with pytest.raises(po.ComputationError, match="all but impossible"):
        po.Uniform([1, 0], [2, 1]).ordered().sample()


@pytest.mark.parametrize("low", [-1, 0.5, 3])
def test_truncated_draws_by_rejection_and_by_inversion(low):
    mean = po.Normal(0, 0.5)
    means, draws = po.sample(mean, po.Normal(mean, 1).truncate(low), size=20_000, rng=1)
    assert_follows(stats.truncnorm.cdf(draws, low - means, np.inf, means), stats.uniform())


def test_a_moment_that_may_not_exist_is_conditional_too():
    x = po.StudentT(4, po.Normal(3, 1), 1)
    assert_allclose([po.mean(x).value, po.var(x).value], 3)
    found = po.var(po.StudentT(po.Uniform(6, 8), po.Normal(3, 1), 1), rng=1)
    assert abs(found.value - 2 - np.log(1.5)) <= 4 * found.error + 1e-9


def test_lkj():
    x = po.LKJ(4, 1.5)
    draws = x.sample(4000, rng=1)
    for row, column in ((1, 0), (3, 1), (2, 3)):
        assert_follows(draws[:, row, column], stats.beta(2.5, 2.5, -1, 2))
    assert_allclose(po.var(x[2, 3]).value, 1 / 6)
    assert_allclose(np.diff(x.logpdf(draws[:2])), np.diff(np.log(np.linalg.det(draws[:2]))) / 2)
    # The correlation matrices of order 3 fill a volume of pi**2 / 2.
    assert_allclose(po.LKJ(3, 1).pdf(np.eye(3)), 2 / np.pi**2)
    assert po.LKJ(2, 1).pdf([[1, 2], [2, 1]]) == 0


@pytest.mark.parametrize("unknown_cov", [False, True])
def test_a_multivariate_normal_likelihood_runs_on_the_tape(unknown_cov):
    cov = np.array([[2, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 3]])
    y = np.random.default_rng(0).normal(size=(5, 3))

    def likelihood(m, s):
        return po.MultivariateNormal(m * np.arange(3), cov + np.eye(3) * (s if unknown_cov else 2))

    model = po.Model({"m": po.Normal(0, 1), "s": po.LogNormal(0, 1)}, likelihood, y)
    expected = stats.multivariate_normal(0.5 * np.arange(3), cov + 2 * np.eye(3)).logpdf(y).sum()
    expected += stats.norm.logpdf(0.5) + stats.lognorm(1).logpdf(2)
    assert_allclose(model.log_density(m=0.5, s=2), expected)
    assert_runs_on_the_tape(model, [0.5, 0.8])


@pytest.mark.parametrize(
    ("build", "slope"),
    [
        (lambda scale: po.Weibull(2, scale=scale), 2),
        (lambda scale: po.Gamma(3, scale=scale), 3),
        (lambda scale: po.Gamma(3, rate=3 / scale), 3),
        (lambda scale: po.Exponential(scale=scale), 1),
        (lambda scale: po.Normal(0, scale), 1),
        (lambda scale: po.LogNormal(0, scale), 1),
        (lambda scale: po.StudentT(4, 0, scale), 1),
    ],
)
def test_a_density_goes_on_falling_where_its_scale_overflows(build, slope):
    flat = po.Density(lambda b: 0.0)
    model = po.Model({"b": flat}, lambda b: build(np.exp(b * np.ones(2))), [1.0, 2.0])
    assert_allclose(np.diff(model.log_density(b=[600, 900])), -2 * slope * 300)


def two_peaks():
    return po.Mixture([po.Normal(-2, 1e-3), po.Normal(1, 1)], [0.01, 0.99])


@pytest.mark.parametrize(
    ("build", "mode"),
    [
        (two_peaks, -2),
        (lambda: two_peaks().truncate(low=0), 1),
        (lambda: po.Mixture([po.Gamma([3, 9], rate=1), po.Normal(99, 9)], [0.5, 0.5]), [2, 8]),
        (lambda: po.Mixture([0, po.Poisson(7.5)], [[0.3, 0.7], [0.1, 0.9]]), [0, 7]),
        (lambda: po.Mixture([po.Normal(0, 1e-3), 2.5], [0.9, 0.1]), 2.5),
        (lambda: po.Beta(0.5, 0.5).truncate(0.2, 0.9), 0.9),
        (lambda: po.from_scipy(stats.rayleigh(scale=[2, 3])), [2, 3]),
        (lambda: po.from_scipy(stats.poisson(12345.6)), 12345),
        (lambda: po.from_scipy(stats.lomax(0.8)), 0),
    ],
)
def test_modes_without_a_formula(build, mode):
    assert_allclose(build().mode(), mode, rtol=1e-6)


def test_the_mode_of_a_multinomial():
    for p in np.random.default_rng(0).dirichlet([0.7] * 3, 20):
        counts = [(i, j, 9 - i - j) for i in range(10) for j in range(10 - i)]
        masses = stats.multinomial.pmf(counts, 9, p)
        assert_array_equal(po.Multinomial(9, p).mode(), counts[masses.argmax()])


def test_infinite_moments_are_given_as_such():
    for x, mean in [
        (po.Cauchy(0, 1).truncate(low=0), np.inf),
        (po.Cauchy(0, 1).truncate(high=3), -np.inf),
        (po.StudentT(2).truncate(low=0), np.sqrt(2)),
        (po.from_scipy(stats.lomax(0.8)), np.inf),
        (po.from_scipy(stats.zipf(2.5)), special.zeta(1.5) / special.zeta(2.5)),
    ]:
        assert_allclose([x.mean(), po.mean(x).value], mean)
        assert x.std() == po.std(x).value == np.inf
    with pytest.raises(po.ComputationError):
        po.from_scipy(stats.t(1)).mean()


def test_a_truncated_mixture_needs_no_draws():
    x, upper = two_peaks().truncate(high=1), 0.99 / 2
    expected = (-2 * 0.01 + upper * (1 - np.sqrt(2 / np.pi))) / (0.01 + upper)
    assert_allclose([x.mean(), po.mean(x).value], expected)
    assert_allclose(two_peaks().truncate(low=1).mean(), 1 + np.sqrt(2 / np.pi))
    assert_allclose((2 * two_peaks() + 1).truncate(high=3).mean(), 2 * expected + 1)
    cure = po.Mixture([po.Exponential(rate=1), np.inf], [0.6, 0.4]).truncate(low=1)
    assert_allclose(po.prob(cure == np.inf).value, 0.4 / (0.4 + 0.6 / np.e))
    assert_allclose(po.Discrete([0.5, 2.5, 7], [1, 2, 4]).truncate(high=3).mean(), 5.5 / 3)


def test_moments_of_a_hurdle_and_of_a_remaining_life():
    hurdle = po.Mixture([0, po.Normal(0, 1).truncate(low=0)], [0.5, 0.5])
    assert_allclose([hurdle.mean(), hurdle.var()], [np.sqrt(0.5 / np.pi), 0.5 - 0.5 / np.pi])
    rate = po.Uniform(1, 2)
    rates, means = po.sample(rate, po.Exponential(rate=rate).truncate(low=3).mean(), size=9, rng=1)
    assert_allclose(means, 3 + 1 / rates)


@pytest.mark.parametrize("family", [po.Triangular, po.PERT])
def test_a_mode_beyond_the_ends_is_impossible(family):
    model = po.Model({"mode": po.Normal(3, 3)}, lambda mode: family(0, mode, 6), [1.0, 5.0])
    assert_array_equal(model.log_density(mode=[-9, -0.5, 6.5, 9]), -np.inf)
    assert_allclose(po.mean(po.fit(model, rng=1)["mode"], rng=1).value, 3, atol=0.02)


def test_scipy_draws_come_from_its_own_sampler():
    for reference in (stats.exponnorm(2, 1, 3), stats.zipf(2.5), stats.hypergeom(90, 30, N=40)):
        x = po.from_scipy(reference)
        assert_follows(x.sample(20_000, rng=1), reference)
        assert_array_equal(x.sample(9, rng=1), x.sample(9, rng=1))
    levels = np.linspace(1e-6, 0.999, 50)
    assert_allclose(stats.exponnorm.cdf(po.from_scipy(stats.exponnorm(2)).ppf(levels), 2), levels)


def test_scipy_batches_and_tables():
    reference = stats.gamma([1, 2, 3], scale=[[1], [2]])
    x = po.from_scipy(reference)
    assert_allclose([x.mean(), x.cdf(2)], [reference.mean(), reference.cdf(2)])
    assert_follows(x[1, 2].sample(5000, rng=1), stats.gamma(3, scale=2))
    assert po.from_scipy(stats.rv_discrete(values=([1, 2.5], [0.5, 0.5]))).mean() == 1.75
    histogram = po.from_scipy(stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3])))
    assert_allclose([histogram.cdf(2.5), histogram.mean()], [0.625, 2])


def test_bernoulli_rows_with_a_plain_probability():
    y, powers = np.array([0.0, 1, 1, 0]), np.arange(1.0, 5)
    model = po.Model({"p": po.Uniform(0, 1)}, lambda p: po.Bernoulli(p**powers), y)
    assert_allclose(model.log_density(p=0.7), stats.bernoulli.logpmf(y, 0.7**powers).sum())
    assert_runs_on_the_tape(model, [0.3])


def test_a_flat_prior_gives_the_likelihood():
    fit = po.fit(po.Model({"m": po.Flat()}, lambda m: po.Normal(m, 1), [1.0, 2.0]))
    assert_allclose(po.mean(fit["m"]).value, 1.5)


def test_narrow_intervals_and_the_ends_keep_their_digits():
    half = po.Normal(0, 1).truncate(low=0)
    assert_allclose(half.cdf([1e-30, 1e-9, 1e-5]), po.HalfNormal(1).cdf([1e-30, 1e-9, 1e-5]), 1e-10)
    assert_allclose(half.ppf(1e-20), 1e-20 * np.sqrt(np.pi / 2), 1e-12)
    assert_allclose(half.logsf([1e-30, 1e-9]), np.array([-1e-30, -1e-9]) * np.sqrt(2 / np.pi))
    narrow = po.Normal(0, 1e12).truncate(0, 1)
    assert_allclose([narrow.cdf(0.25), narrow.ppf(0.25), narrow.pdf(0.1)], [0.25, 0.25, 1], 1e-12)
    assert_follows(narrow.sample(2000, rng=1), stats.uniform())


@pytest.mark.parametrize("side", [1, -1])
def test_far_truncated_quantiles_against_a_closed_form(side):
    # Above any age, a Weibull's cumulative hazard gains a standard exponential variable.
    ages, levels = np.array([0.5, 5, 300]), np.array([[1e-300], [1e-12], [0.3], [0.9]])
    ends = {"low" if side > 0 else "high": side * ages}
    x = as_distribution(side * po.Weibull(2, scale=1)).truncate(**ends)
    inwards, outwards = (x.ppf, x.isf)[::side]
    assert_allclose(side * inwards(levels), np.sqrt(ages**2 - np.log1p(-levels)), rtol=1e-13)
    assert_allclose(side * outwards(levels), np.sqrt(ages**2 - np.log(levels)), rtol=1e-13)


def test_a_scipy_tail_that_fails_far_out():
    x = po.from_scipy(stats.invgauss(0.5))
    assert (x.sf(np.exp(30)), x.cdf(np.exp(30))) == (0, 1)
    arms = [x, x.independent_copy(), x.independent_copy()]
    assert_allclose(po.compare(arms, rng=1).prob_best.value, 1 / 3)


def test_a_count_with_a_gamma_rate_has_an_exponential_tail():
    x = po.Poisson(po.Gamma(2, rate=1))  # whose masses fall as k / 2**k
    assert po.mean(np.exp(0.8 * x), rng=1).value == np.inf
    found = po.mean(np.exp(0.2 * x), rng=1)
    assert abs(found.value - (2 - np.exp(0.2)) ** -2) <= 4 * found.error + 1e-9


@pytest.mark.parametrize("high", [1.0, np.array([1.0, 3.0])])
def test_moments_of_a_truncated_hurdle(high):
    x = po.Mixture([0, po.Exponential(rate=1)], [0.3, 0.7]).truncate(high=high)
    kept = 0.3 + 0.7 * special.gammainc(1, high)
    mean, square = (0.7 * order * special.gammainc(order + 1, high) / kept for order in (1, 2))
    assert_allclose([x.mean(), x.std()], [mean, np.sqrt(square - mean**2)])
    assert_allclose(po.Mixture([x, 2], [0.5, 0.5]).mean(), mean / 2 + 1)


def test_the_conditional_mean_of_a_hurdle():
    rate = po.Gamma(3, rate=1)
    hurdle = po.Mixture([0, po.Poisson(rate).truncate(low=1)], [0.8, 0.2])
    rates, means = po.sample(rate, hurdle.mean(), size=5, rng=0)
    assert_allclose(means, 0.2 * rates / -np.expm1(-rates))


def test_moments_of_a_mixture_with_a_density_of_ones_own():
    x = po.Mixture([0, po.Density(np.log, 0, 1)], [0.25, 0.75])
    assert_allclose([x.mean(), x.var()], [1 / 2, 3 / 8 - 1 / 4], rtol=1e-6)


def test_laws_derived_from_a_table_keep_its_error():
    own, reference = po.Density(lambda x: 2.5 * np.log(x) - x, 0), stats.gamma(3.5)
    for found, expected in [
        (po.prob(own.truncate(low=25) > 26), reference.sf(26) / reference.sf(25)),
        (po.quantile(own.truncate(low=25), 0.5), reference.isf(reference.sf(25) / 2)),
        (po.prob(po.Mixture([2 * own, 0], [0.5, 0.5]) > 6), reference.sf(3) / 2),
    ]:
        assert abs(found.value - expected) <= found.error < 1e-2


def test_a_mixture_of_ordered_vectors():
    x = po.Mixture([po.Normal(mean, 1).iid(2).ordered() for mean in (0, 3)], [0.5, 0.5])
    found = po.mean(x[1], rng=0)
    assert abs(found.value - (1.5 + 1 / np.sqrt(np.pi))) < 4 * found.error


def test_a_reflected_distribution_shows_its_sign():
    assert as_distribution(3 - 2 * po.Gamma(2, rate=1)).parameters["scale"] == -2


@pytest.mark.parametrize("reference", [stats.hypergeom(50, 20, 12), stats.skellam(3, 5)])
def test_scipy_is_asked_once_for_each_of_many_counts(reference):
    x, counts, sizes = po.from_scipy(reference), reference.rvs(20_000, random_state=0), []
    method = x.law._method
    x.law._method = lambda name, k: (sizes.append(k.size), method(name, k))[1]
    assert_allclose(x.logsf(counts)[:50], reference.logsf(counts[:50]))
    assert max(sizes) < 50


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (0, np.inf), (-np.inf, 2)])
def test_an_improper_flat_prior(ends):
    x = po.Flat(*ends)
    assert x.support == ends
    assert_array_equal(x.pdf([-1, 1, 3]), [ends[0] < -1, 1, ends[1] > 3])
    for ask in (x.sample, x.mean, x.std, x.median, x.mode, lambda: x.cdf(0)):
        with pytest.raises(TypeError, match="improper"):
            ask()
    with pytest.raises(TypeError, match="not a normalized"):
        po.Mixture([x, 0], [0.5, 0.5])
    fit = po.fit(po.Model({"m": x}, lambda m: po.Normal(m, 1), 1.0))
    assert_allclose(po.mean(fit["m"]).value, stats.truncnorm(*np.subtract(ends, 1), 1).mean())


def test_the_mode_of_a_truncated_or_nested_mixture_may_be_a_narrow_part():
    spiked = po.Mixture([po.Normal(100, 30), po.Normal(150, 0.1)], [0.995, 0.005])
    assert_allclose(spiked.truncate(high=[140, 200]).mode(), [100, 150], rtol=1e-5)
    inner = po.Mixture([po.LogNormal(3, 1), 50], [0.995, 0.005])
    assert po.Mixture([inner, po.Gamma(3, rate=1)], [0.9, 0.1]).mode() == 50


def test_truncated_means_across_a_kink_and_up_to_a_pole():
    cut = np.exp(-2.3) / 2
    assert_allclose(po.DoubleExponential(0, 1).truncate(high=2.3).mean(), -3.3 * cut / (1 - cut))
    share = stats.beta(3, 0.45).sf(0.9) / stats.beta(2, 0.45).sf(0.9)
    assert_allclose(po.Beta(2, 0.45).truncate(low=0.9).mean(), 2 / 2.45 * share, rtol=1e-12)


def test_a_matrix_may_be_nested_lists_that_hold_variables():
    rho = po.Uniform(0, 1)
    x = po.MultivariateNormal([0, 0], [[1, rho], [rho, 1]])
    found = po.mean(x[0] * x[1], rng=1)
    assert abs(found.value - 0.5) < 4.5 * found.error < 0.05
    assert po.mean(po.stack([[rho, 1], [2, rho]])).value.tolist() == [[0.5, 1], [2, 0.5]]
    with pytest.raises(ValueError, match="rows of different lengths"):
        po.Normal([[rho, 1], [2]], 1)


def test_a_batch_of_truncations_of_which_only_some_reach_a_pole():
    found = po.prob(po.Gamma(0.5, rate=1).truncate([0, 0.2], 3) > po.Uniform(0, 3))
    above, below = stats.gamma(1.5).cdf, stats.gamma(0.5).cdf
    means = 0.5 * (above(3) - above([0, 0.2])) / (below(3) - below([0, 0.2]))
    assert_allclose(found.value, means / 3, rtol=1e-10)
    assert_allclose(po.Beta(0.2, 0.2).truncate(0, 1).mean(), 0.5)
    assert_allclose(po.mean(po.Pareto([0.8, 3], scale=1).truncate(low=2)).value, [np.inf, 3])
