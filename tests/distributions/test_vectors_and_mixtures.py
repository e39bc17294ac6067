import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import posterity as po
from tests.checks import assert_agrees
from tests.distributions.test_battery import assert_follows

COV = np.array([[4.0, -1.8], [-1.8, 1.0]])


def test_multivariate_normal_against_scipy():
    x, reference = po.MultivariateNormal([1, 2], COV), stats.multivariate_normal([1, 2], COV)
    points = reference.rvs(5, random_state=0)
    assert_allclose(x.logpdf(points), reference.logpdf(points))
    assert x.pdf([np.inf, 0]) == 0
    assert_follows(x.sample(40_000, rng=0) @ [1, 3], stats.norm(7, np.sqrt(4 + 9 - 6 * 1.8)))
    assert_agrees(po.var(x[0] + 3 * x[1], rng=0), 4 + 9 - 6 * 1.8)


@pytest.mark.parametrize("length", [1, 5, 32, 33])
def test_multivariate_normal_density_at_any_length_and_layout(length):
    root, points = np.random.default_rng(1).normal(size=(2, 90, length))
    mean, cov = root[0], root.T @ root
    x, reference = po.MultivariateNormal(mean, cov), stats.multivariate_normal(mean, cov)
    for given in points, np.asfortranarray(points), points[::-7], points.reshape(9, 10, length):
        assert_allclose(x.logpdf(given), reference.logpdf(given), rtol=1e-12)
    assert x.logpdf(np.full(length, np.inf)) == -np.inf
    assert x.logpdf(points[:0]).shape == (0,)


def test_multivariate_normal_with_a_batch_of_matrices_and_a_variable_mean():
    centre = po.Normal(0, 3)
    x = po.MultivariateNormal([centre, 2], [COV, 4 * COV, 9 * COV])
    assert x.shape == (3, 2)
    assert_agrees(po.var(x, rng=0), [[13, 1], [25, 4], [45, 9]])
    assert_agrees(po.mean(x.mean(), rng=0), [[0, 2]] * 3)


@pytest.mark.parametrize("alpha", [[0.5, 2, 97.5], [0.5, 2, 97.6], [1e9, 3e9, 2e9]])
def test_dirichlet_log_density_against_mpmath(alpha):
    point = np.round(np.divide(alpha, np.sum(alpha)) * 2**20) / 2**20  # so that it sums exactly
    point[0] = 1 - point[1:].sum()
    with mp.workdps(40):
        terms = [
            (a - 1) * mp.log(x) - mp.loggamma(a)
            for a, x in zip(map(mp.mpf, alpha), point, strict=True)
        ]
        expected = mp.fsum(terms) + mp.loggamma(mp.fsum(alpha))
    assert_allclose(po.Dirichlet(alpha).logpdf(point), float(expected), rtol=1e-13)


def test_dirichlet_against_scipy():
    alpha = [0.5, 2, 30]
    x, reference = po.Dirichlet(alpha), stats.dirichlet(alpha)
    points = reference.rvs(5, random_state=0)
    assert_allclose(x.logpdf(points), reference.logpdf(points.T))
    assert x.pdf([0.5, 0.5, 0.5]) == 0
    assert_allclose([x.mean(), x.var()], [reference.mean(), reference.var()])
    draws = x.sample(40_000, rng=0)
    assert_follows(draws[:, 0], stats.beta(0.5, 32))
    assert_follows(draws[:, 0] / (draws[:, 0] + draws[:, 1]), stats.beta(0.5, 2))


@pytest.mark.parametrize("alpha", [1e-4, 1e-49, 1e-300, 1e300])
def test_dirichlet_at_extreme_concentrations(alpha):
    draws = po.Dirichlet([alpha] * 4).sample(20_000, rng=0)
    assert_allclose(draws.sum(axis=1), 1, rtol=1e-14)
    assert_allclose(draws.mean(axis=0), 0.25, atol=5 * np.sqrt(3 / 16 / 20_000))


def test_normal_inverse_gamma_against_scipy():
    x, reference = (
        po.NormalInverseGamma(4.1, 20, 10, 2.5),
        stats.normal_inverse_gamma(4.1, 20, 10, 2.5),
    )
    assert_allclose(x.logpdf([4, 0.3]), reference.logpdf(4, 0.3))
    assert_allclose([x.mean(), x.var()], [reference.mean(), reference.var()])
    mean, variance = po.sample(x["mean"], x["variance"], size=40_000, rng=0)
    assert_follows(variance, stats.invgamma(10, scale=2.5))
    assert_follows((mean - 4.1) / np.sqrt(variance / 20), stats.norm())


def test_mixture_against_scipy():
    x = po.Mixture([po.Normal(-5, 1), po.Uniform(0, 2), po.Normal(5, 2)], [0.2, 0.3, 0.5])
    parts = [stats.Normal(mu=-5, sigma=1), stats.Uniform(a=0, b=2), stats.Normal(mu=5, sigma=2)]
    reference, points = (
        stats.Mixture(parts, weights=[0.2, 0.3, 0.5]),
        np.array([-60, -4, 1, 7, 90.0]),
    )
    for ours, theirs in (
        ("logpdf", "logpdf"),
        ("cdf", "cdf"),
        ("sf", "ccdf"),
        ("logcdf", "logcdf"),
    ):
        assert_allclose(getattr(x, ours)(points), getattr(reference, theirs)(points), atol=1e-15)
    assert_allclose(reference.cdf(x.ppf([1e-30, 0.2, 0.9])), [1e-30, 0.2, 0.9])
    assert_allclose([x.mean(), x.var()], [reference.mean(), reference.variance()])
    assert stats.kstest(x.sample(40_000, rng=0), reference.cdf).pvalue > 1e-6


def test_mixture_of_counts_with_variable_weights():
    share = po.Beta(3, 1)
    x = po.Mixture([po.Poisson(0), po.Poisson(4)], [share, 1 - share])
    assert x.sample(3, rng=0).dtype == np.int64
    assert_agrees(po.prob(x == 0, rng=0), 0.75 + 0.25 * np.exp(-4))
    assert_agrees(po.mean(x.pmf(0), rng=0), 0.75 + 0.25 * np.exp(-4))


def test_a_mixture_shares_the_parameters_of_its_components():
    centre = po.Normal(0, 10)
    x = po.Mixture([po.Normal(centre, 1), po.Normal(centre, 2)], [0.5, 0.5])
    assert x.parameters["components"][1].parameters["mean"] is centre
    assert_agrees(po.var(x - centre, rng=0), 2.5)


@pytest.mark.parametrize(
    ("priors", "data", "likelihood", "limits"),
    [
        (
            [po.Beta(6, 14), po.Beta(14, 6)],
            {"successes": 7, "trials": 10},
            lambda p: stats.binom.pmf(7, 10, p),
            (0, 1),
        ),
        (
            [po.Gamma(2, rate=1), po.Gamma(30, scale=0.2)],
            {"events": 9, "exposure": 2},
            lambda r: stats.poisson.pmf(9, 2 * r),
            (0, 40),
        ),
        (
            [po.Normal(0, 1), po.Normal(3, 2)],
            {"estimate": 2, "se": 0.5},
            lambda m: stats.norm.pdf(2, m, 0.5),
            (-6, 9),
        ),
    ],
)
def test_updates_follow_bayes_rule(priors, data, likelihood, limits):
    for prior in (*priors, po.Mixture(priors, [0.3, 0.7])):
        evidence = integrate.quad(
            lambda t, prior=prior: prior.pdf(t) * likelihood(t), *limits, epsabs=0
        )[0]
        posterior = prior.update(**data)
        points = posterior.ppf([0.1, 0.5, 0.9])
        assert_allclose(posterior.pdf(points), prior.pdf(points) * likelihood(points) / evidence)


def test_updates_of_vectors_are_proportional_to_prior_times_likelihood():
    y, counts = np.array([4.0, 5.5, 3.1, 6.2]), [5, 0, 2]
    for priors, data, log_likelihood in (
        (
            [po.NormalInverseGamma(4, 2, 3, 2), po.NormalInverseGamma(0, 1, 0.5, 1)],
            {"n": 4, "mean": y.mean(), "sd": y.std(ddof=1)},
            lambda p: stats.norm.logpdf(y, p[:, :1], np.sqrt(p[:, 1:])).sum(axis=1),
        ),
        (
            [po.Dirichlet([1, 2, 3]), po.Dirichlet([9, 1, 1])],
            {"counts": counts},
            lambda p: np.log(p) @ counts,
        ),
    ):
        for prior in (*priors, po.Mixture(priors, [0.4, 0.6])):
            posterior = prior.update(**data)
            points = posterior.sample(6, rng=0)
            assert (
                np.ptp(posterior.logpdf(points) - prior.logpdf(points) - log_likelihood(points))
                < 1e-11
            )


@pytest.mark.parametrize("family", [po.Beta, po.Gamma, po.Normal, po.LogNormal])
@pytest.mark.parametrize(
    "quantiles",
    [
        {0.05: 0.1, 0.95: 0.4},
        {0.5: 1e-6, 0.01: 1e-30},
        {0.25: 0.4999, 0.75: 0.5001},
        {0.4: 0.001, 0.6: 0.999},
        {0.1: [0.1, 0.2], 0.9: 0.5},
    ],
)
def test_from_quantiles(family, quantiles):
    x = family.from_quantiles(quantiles)
    for level, value in quantiles.items():
        assert_allclose(x.cdf(value), level, rtol=1e-8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: po.Gamma(2, 1), TypeError, "rate= or scale="),
        (lambda: po.Exponential(rate=1, scale=1), TypeError, "exactly one"),
        (lambda: po.BetaBinomial(3, 1, mean=0.5), TypeError, "either a and b"),
        (lambda: po.Binomial(2.5, 0.5), ValueError, "n = 2.5 must be a whole number"),
        (lambda: po.Poisson(1e16), ValueError, r"rate = 1e\+16 must be from 0 to 2\*\*53"),
        (lambda: po.Uniform([0, 3], 2), ValueError, r"low\[1\] = 3 must be below high = 2"),
        (
            lambda: po.Normal([1, 2], [1, 2, 3]),
            ValueError,
            r"mean has shape \(2,\), sd has shape \(3,\)",
        ),
        (
            lambda: po.Normal(0, po.Normal(0, 1)).sample(99, rng=0),
            ValueError,
            "sd must be positive",
        ),
        (lambda: po.Normal(0, 1).sample(10**13), ValueError, "memory"),
        (lambda: po.Normal(0, 1).sample(2.5), TypeError, "size must be a whole number"),
        (lambda: po.Normal(0, 1).sample(3, method="ziggurat"), ValueError, "box-muller"),
        (lambda: po.Poisson(1).pdf(0), TypeError, "use pmf"),
        (lambda: po.StudentT(1).mean(), po.ComputationError, "no mean"),
        (
            lambda: po.Beta(1, 1).update(successes=[1, 12], trials=10),
            ValueError,
            r"successes\[1\] = 12 exceeds trials = 10",
        ),
        (
            lambda: po.Beta(1, 1).update(successes=-1, trials=10),
            ValueError,
            "successes = -1 must be",
        ),
        (lambda: po.Gamma(1, rate=1).update(events=1, exposure=0), ValueError, "impossible"),
        (lambda: po.Dirichlet([1]), ValueError, "two categories"),
        (lambda: po.Dirichlet([1, 1]).cdf([0.5, 0.5]), TypeError, "several entries"),
        (lambda: po.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), ValueError, "positive definite"),
        (lambda: po.MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]), ValueError, "symmetric"),
        (lambda: po.MultivariateNormal([0, 0, 0], COV), ValueError, "3 entries"),
        (lambda: po.Mixture([po.Normal(0, 1)] * 2, [0.5, 0.6]), ValueError, "sum of weights = 1.1"),
        (
            lambda: po.Mixture([po.Normal(0, 1), po.Poisson(1)], [0.5, 0.5]),
            ValueError,
            "all discrete",
        ),
        (lambda: po.Gamma.from_quantiles({0.05: 3, 0.95: 2}), ValueError, "must be below"),
        (lambda: po.Beta.from_quantiles({0.05: 0.3}), ValueError, "exactly two"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_box_muller_is_selectable():
    assert_follows(po.Normal(3, 2).sample(40_000, rng=0, method="box-muller"), stats.norm(3, 2))
    assert_follows(
        po.Normal(po.Normal(3, 3), 4).sample(40_000, rng=0, method="box-muller"), stats.norm(3, 5)
    )


def test_a_spike_and_slab_prior_updates():
    prior = po.Mixture([po.Normal(0, 1), po.Normal(0, 1e-12)], [0.5, 0.5])
    evidence = stats.norm.pdf(1, 0, [np.sqrt(1.25), 0.5])
    assert_allclose(
        prior.update(estimate=1, se=0.5).parameters["weights"], evidence / evidence.sum()
    )
