"""Other families, models and methods of fitting, at several sizes of data, beside SciPy."""

import math

import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats.base import array_stats
from scipy import special

import posterity as po
from benchmarks.test_models import TIMES, close, gamma_model, nelder_mead, same_fit, scipy_laplace

SIZES = pytest.mark.parametrize("size", [100, 10**4, 10**6])
NELDER_MEAD = "Nelder-Mead + Hessian"


def vague(**kinds):
    """Priors that are Normal(0, 10) in each unconstrained coordinate."""
    return {name: kind(0, 10) for name, kind in kinds.items()}


def race_laplace(race, work, build, log_likelihood, start):
    def log_density(*u):
        return log_likelihood(*u) - sum(each * each for each in u) / 200

    race(
        f"Laplace fit of {work}",
        lambda: po.laplace(build()),
        {NELDER_MEAD: (lambda: scipy_laplace(log_density, start), 1)},
        same_fit,
    )


@SIZES
def test_linear_regression(race, size):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 3, size)
    y = rng.normal(1 + 2 * x, 0.7)
    priors = vague(a=po.Normal, b=po.Normal, sd=po.LogNormal)

    def by_hand():
        sx, sy, sxx, sxy, syy = x.sum(), y.sum(), x @ x, x @ y, y @ y

        def log_density(a, b, log_sd):
            squares = syy + a * (size * a - 2 * sy) + b * (b * sxx + 2 * (a * sx - sxy))
            prior = -(a * a + b * b + log_sd * log_sd) / 200
            return prior - size * log_sd - squares * math.exp(-2 * log_sd) / 2

        return scipy_laplace(log_density, [0.5, 1, 0.5])

    race(
        "Laplace fit of a linear regression, n rows",
        lambda: po.laplace(po.Model(priors, lambda a, b, sd: po.Normal(a + b * x, sd), y)),
        {NELDER_MEAD: (by_hand, 1)},
        same_fit,
    )


@pytest.mark.parametrize("size", [100, 10**4])
def test_poisson_regression(race, size):
    rng = np.random.default_rng(1)
    x = rng.normal(size=size)
    y = rng.poisson(np.exp(1 + 0.3 * x))
    priors, total, moment = vague(a=po.Normal, b=po.Normal), y.sum(), y @ x
    race_laplace(
        race,
        "a Poisson regression, n rows",
        lambda: po.Model(priors, lambda a, b: po.Poisson(np.exp(a + b * x)), y),
        lambda a, b: a * total + b * moment - np.exp(a + b * x).sum(),
        [0.5, 0.5],
    )


@pytest.mark.parametrize("size", [100, 10**4])
def test_student_t(race, size):
    y = 3 + 2 * np.random.default_rng(1).standard_t(4, size)
    priors = vague(loc=po.Normal, scale=po.LogNormal)

    def log_likelihood(loc, log_scale):
        logs = np.log1p(np.square(y - loc) * (math.exp(-2 * log_scale) / 4))
        return -size * log_scale - 2.5 * logs.sum()

    race_laplace(
        race,
        "a Student t Model, n observations",
        lambda: po.Model(priors, lambda loc, scale: po.StudentT(4, loc, scale), y),
        log_likelihood,
        [1, 1],
    )


@pytest.mark.parametrize("size", [100, 10**4])
def test_censored_weibull(race, size):
    rng = np.random.default_rng(1)
    lives, ends = 900 * rng.weibull(1.7, size), rng.uniform(0, 2000, size)
    times, failed = np.minimum(lives, ends), lives < ends
    logs, priors = np.log(times), vague(shape=po.LogNormal, scale=po.LogNormal)
    failures, log_total = failed.sum(), logs[failed].sum()

    def build():
        data = po.Censored(times, np.where(failed, times, np.inf))
        return po.Model(priors, lambda shape, scale: po.Weibull(shape, scale=scale), data)

    def log_likelihood(log_shape, log_scale):
        shape = math.exp(log_shape)
        hazard = np.exp(shape * (logs - log_scale)).sum()
        return failures * (log_shape - shape * log_scale) + shape * log_total - hazard

    race_laplace(race, "n censored Weibull lifetimes", build, log_likelihood, [0.3, 6])


@pytest.mark.parametrize("size", [100, 10**4])
def test_gamma_poisson(race, size):
    rng = np.random.default_rng(1)
    exposure = rng.lognormal(2, 1, size)
    events = rng.poisson(exposure * rng.gamma(5, 0.4, size)).astype(float)
    priors = vague(mean=po.LogNormal, shape=po.LogNormal)

    def log_likelihood(log_mean, log_shape):
        shape, log_odds = math.exp(log_shape), log_mean - log_shape
        rising = special.gammaln(shape + events).sum() - size * math.lgamma(shape)
        logs = np.log1p(math.exp(log_odds) * exposure)
        return rising + events.sum() * log_odds - (shape + events) @ logs

    race_laplace(
        race,
        "the gamma-Poisson model, n groups",
        lambda: po.models.gamma_poisson(events, exposure, priors=priors),
        log_likelihood,
        [0.5, 1],
    )


@pytest.mark.parametrize("size", [100, 10**4])
def test_normal_normal(race, size):
    rng = np.random.default_rng(1)
    se = rng.lognormal(0, 0.5, size)
    estimates, squares = rng.normal(3, np.hypot(2, se)), se * se
    priors = vague(mu=po.Normal, tau=po.LogNormal)

    def log_likelihood(mu, log_tau):
        variances = squares + math.exp(2 * log_tau)
        return -0.5 * (np.log(variances) + np.square(estimates - mu) / variances).sum()

    race_laplace(
        race,
        "the normal-normal model, n groups",
        lambda: po.models.normal_normal(estimates, se, priors=priors),
        log_likelihood,
        [1, 1],
    )


@pytest.mark.parametrize("size", [10**3, 10**4, 10**5])
def test_logistic_regression_with_20_coefficients(race, size):
    from statsmodels.api import Logit

    rng = np.random.default_rng(1)
    x = rng.standard_normal((size, 20))
    y = rng.binomial(1, special.expit(x @ rng.normal(0, 0.3, 20)))
    priors = {"b": po.Normal(0, 10).iid(20)}
    race(
        f"Laplace fit of a logistic regression, 20 coefficients, {size:,} rows",
        lambda: po.laplace(po.Model(priors, lambda b: po.Bernoulli(special.expit(x @ b)), y)),
        {"statsmodels": (lambda: Logit(y, x).fit(disp=False), 2)},
        lambda fit, theirs: same_fit(fit, (theirs.params, theirs.cov_params())),
    )


def rats(lgamma, log):
    """The log posterior of `gamma_model(TIMES)`, for numbers or for arrays."""
    size, total, log_total = len(TIMES), float(TIMES.sum()), float(np.log(TIMES).sum())

    def log_density(a, b):
        likelihood = size * (a * log(b) - lgamma(a)) + (a - 1) * log_total - b * total
        return likelihood + 4 * log(a) - a + log(b) - b - math.log(24)

    return log_density


def test_map_of_a_function(race):
    log_density = rats(math.lgamma, math.log)
    bounds = {"a": (0, np.inf), "b": (0, np.inf)}

    def by_hand():
        return np.exp(nelder_mead(lambda u, v: log_density(math.exp(u), math.exp(v)), [1, -3]))

    race(
        "mode of a Python function, 20 rats",
        lambda: list(po.map_estimate(po.Model.from_log_density(log_density, bounds)).values()),
        {"Nelder-Mead": (by_hand, 1)},
        close(1e-3),
    )


def importance_by_hand(draws):
    """Pareto-smoothed draws from a t distribution at the Laplace fit, and the log evidence."""
    at_number, at_arrays = rats(math.lgamma, math.log), rats(special.gammaln, np.log)
    mode, cov = scipy_laplace(lambda u, v: at_number(math.exp(u), math.exp(v)) + u + v, [1, -3])
    rng, scale = np.random.default_rng(1), np.linalg.cholesky(cov)
    t = rng.standard_normal((2, draws)) / np.sqrt(rng.chisquare(7, draws) / 7)
    logs = mode[:, None] + scale @ t
    points = np.exp(logs)
    log_ratios = at_arrays(*points) + logs.sum(axis=0) + 4.5 * np.log1p((t * t).sum(axis=0) / 7)
    log_weights, _ = array_stats.psislw(-log_ratios)
    log_mean = special.logsumexp(log_ratios) - math.log(draws)
    return points, np.exp(log_weights), log_mean + math.log(2 * math.pi * np.diag(scale).prod())


def test_importance(race):
    race(
        "importance fit of a gamma Model, 100,000 draws",
        lambda: po.importance(gamma_model(TIMES), rng=1),
        {"NumPy + arviz-stats": (lambda: importance_by_hand(100_000), 1)},
        lambda fit, theirs: abs(fit.log_evidence.value - theirs[2]) < 5 * fit.log_evidence.error,
    )


def test_fit_and_summary(race):
    def by_hand():
        points, weights, _ = importance_by_hand(100_000)
        means = points @ weights
        sds = np.sqrt(np.square(points - means[:, None]) @ weights)
        levels = [0.025, 0.5, 0.975]
        return means, sds, np.quantile(points, levels, 1, weights=weights, method="inverted_cdf")

    race(
        "fit and summary of a gamma Model",
        lambda: po.fit(gamma_model(TIMES)).summary(),
        {"importance sampling in NumPy": (by_hand, 2)},
        lambda table, theirs: np.allclose(table["50%"].value, theirs[2][1], rtol=0.01),
    )


def test_to_arviz(race):
    fit = po.laplace(gamma_model(TIMES))

    def by_hand():
        logs = np.random.default_rng(1).multivariate_normal(fit.mode, fit.cov, (4, 1000))
        posterior = dict(zip(fit.names, np.exp(np.moveaxis(logs, -1, 0)), strict=True))
        return from_dict({"posterior": posterior, "observed_data": {"data": TIMES}})

    race(
        "to_arviz of a Laplace fit",
        lambda: po.to_arviz(fit, groups=["posterior", "observed_data"], rng=1),
        {"NumPy + arviz-base": (by_hand, 1)},
        lambda *trees: abs(np.subtract(*(t.posterior["alpha"].values.mean() for t in trees))) < 0.2,
    )
