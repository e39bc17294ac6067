"""Log posteriors, Laplace fits and Pareto smoothing beside NumPy, SciPy, Numba and ArviZ."""

import math

import numba
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import optimize, special

import posterity as po
from posterity.inference.smoothing import pareto_smooth

DEATHS, AT_RISK = (each.astype(float) for each in po.datasets.cancer_mortality().values())
TIMES = po.datasets.rat_survival()["times"]
POINTS = 65_536


def close(tolerance):
    return lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=tolerance)


def nelder_mead(log_density, start):
    options = {"xatol": 1e-5, "fatol": 1e-6}
    return optimize.minimize(
        lambda u: -log_density(*u), start, method="Nelder-Mead", options=options
    ).x


def scipy_laplace(log_density, start, step=1e-3):
    mode = nelder_mead(log_density, start)
    axes, peak = step * np.eye(len(mode)), log_density(*mode)

    def second(direction):
        return log_density(*mode + direction) + log_density(*mode - direction) - 2 * peak

    hessian = np.diag([second(axis) for axis in axes])
    for i, j in zip(*np.triu_indices(len(mode), 1), strict=True):
        hessian[i, j] = hessian[j, i] = (
            second(axes[i] + axes[j]) - hessian[i, i] - hessian[j, j]
        ) / 2
    return mode, np.linalg.inv(-hessian / step**2)


def same_fit(fit, theirs):
    sd = np.sqrt(np.diag(fit.cov))
    return np.all(np.abs(fit.mode - theirs[0]) < 0.01 * sd) and np.all(
        np.abs(fit.cov - theirs[1]) < 0.01 * np.outer(sd, sd)
    )


def log_choose(successes, trials):
    return -(np.log1p(trials) + special.betaln(successes + 1, trials - successes + 1)).sum()


def beta_binomial_posterior(successes, trials):
    """In logit eta and log K, with the Jacobian."""
    failures = trials - successes

    def log_density(logit, log_K):
        K = math.exp(log_K)
        a = K / (1 + math.exp(-logit))
        likelihood = special.betaln(a + successes, K - a + failures).sum()
        return likelihood - len(trials) * special.betaln(a, K - a) + log_K - 2 * math.log1p(K)

    return log_density


@numba.njit(fastmath=True)
def numba_beta_binomial(eta, K, successes, trials):
    result = np.empty(len(eta))
    for k in range(len(eta)):
        a, b = K[k] * eta[k], K[k] * (1 - eta[k])
        total = len(trials) * (math.lgamma(K[k]) - math.lgamma(a) - math.lgamma(b))
        for y, n in zip(successes, trials):  # noqa: B905
            total += math.lgamma(a + y) + math.lgamma(b + n - y) - math.lgamma(K[k] + n)
        result[k] = total - math.log(eta[k] * (1 - eta[k]) * (1 + K[k]) ** 2)
    return result


def test_beta_binomial_log_posterior(race):
    rng = np.random.default_rng(1)
    eta, K = special.expit(rng.uniform(-8, -4.5, POINTS)), np.exp(rng.uniform(3, 16, POINTS))
    model, constant = po.models.beta_binomial(DEATHS, AT_RISK), log_choose(DEATHS, AT_RISK)

    def with_betaln():
        a, b = K * eta, K * (1 - eta)
        terms = special.betaln(a[:, None] + DEATHS, b[:, None] + (AT_RISK - DEATHS))
        prior = -np.log(eta * (1 - eta)) - 2 * np.log1p(K)
        return terms.sum(axis=1) - len(DEATHS) * special.betaln(a, b) + prior + constant

    race(
        "beta-binomial log posterior, 20 cities, 65,536 points",
        lambda: model.log_density(eta=eta, K=K),
        {
            "NumPy + betaln": (with_betaln, 10),
            "Numba": (lambda: numba_beta_binomial(eta, K, DEATHS, AT_RISK) + constant, 2),
        },
        close(1e-5),
    )


def gamma_model(times):
    priors = {"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)}
    return po.Model(priors, lambda alpha, beta: po.Gamma(alpha, rate=beta), times)


@numba.njit(fastmath=True)
def numba_gamma(alpha, beta, size, total, log_total):
    result = np.empty(len(alpha))
    for k in range(len(alpha)):
        a, b, log_b = alpha[k], beta[k], math.log(beta[k])
        result[k] = size * (a * log_b - math.lgamma(a)) + (a - 1) * log_total - b * total
        result[k] += 4 * math.log(a) - a - math.log(24) + log_b - b
    return result


def test_gamma_log_posterior(race):
    rng = np.random.default_rng(1)
    alpha, beta = rng.uniform(1, 20, POINTS), rng.uniform(0.01, 0.2, POINTS)
    model, size, total, log_total = gamma_model(TIMES), len(TIMES), TIMES.sum(), np.log(TIMES).sum()

    def with_gammaln():
        log_beta = np.log(beta)
        likelihood = size * (alpha * log_beta - special.gammaln(alpha)) + (alpha - 1) * log_total
        return likelihood - beta * (total + 1) + 4 * np.log(alpha) - alpha + log_beta - math.log(24)

    race(
        "gamma log posterior, 20 rats, 65,536 points",
        lambda: model.log_density(alpha=alpha, beta=beta),
        {
            "NumPy + gammaln": (with_gammaln, 2),
            "Numba": (lambda: numba_gamma(alpha, beta, size, total, log_total), 2),
        },
        close(1e-9),
    )


def test_cancer_laplace(race):
    log_density = beta_binomial_posterior(DEATHS, AT_RISK)
    race(
        "Laplace fit of the beta-binomial model, 20 cities",
        lambda: po.laplace(po.models.beta_binomial(DEATHS, AT_RISK)),
        {"Nelder-Mead + Hessian": (lambda: scipy_laplace(log_density, [-7, 6], 1e-2), 10)},
        same_fit,
    )


def test_many_groups_laplace(race):
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 15_001, 20_000).astype(float)
    successes = rng.binomial(trials.astype(int), rng.beta(80, 230, len(trials))).astype(float)
    log_density = beta_binomial_posterior(successes, trials)
    race(
        "Laplace fit of the beta-binomial model, 20,000 groups",
        lambda: po.laplace(po.models.beta_binomial(successes, trials)).mode,
        {"Nelder-Mead, mode only": (lambda: nelder_mead(log_density, [-1, 5]), 10)},
        close(1e-4),
    )


@pytest.mark.parametrize("size", [20, 10**6])
def test_gamma_laplace(race, size):
    times = TIMES if size == 20 else np.random.default_rng(1).gamma(7, 16, size)

    def by_hand():
        total, log_total = times.sum(), np.log(times).sum()

        def log_density(log_a, log_b):
            a, b = math.exp(log_a), math.exp(log_b)
            likelihood = size * (a * log_b - math.lgamma(a)) + (a - 1) * log_total - b * total
            return likelihood + 5 * log_a - a + 2 * log_b - b

        return scipy_laplace(log_density, [1, -3])

    race(
        f"Laplace fit of a gamma Model, {size:,} observations",
        lambda: po.laplace(gamma_model(times)),
        {"Nelder-Mead + Hessian": (by_hand, 2)},
        same_fit,
    )


@pytest.mark.parametrize("size", [8, 10_000])
def test_regression_laplace(race, size):
    rng = np.random.default_rng(1)
    dose = np.linspace(-1, 1, size)
    deaths = rng.binomial(5, special.expit(0.5 + 3 * dose))

    def ours():
        priors = {"a": po.Normal(0, 10), "b": po.Normal(0, 10)}
        return po.laplace(
            po.Model(priors, lambda a, b: po.Binomial(5, special.expit(a + b * dose)), deaths)
        )

    def log_density(a, b):
        logit = a + b * dose
        return deaths @ logit - 5 * np.log1p(np.exp(logit)).sum() - (a * a + b * b) / 200

    race(
        f"Laplace fit of a logistic regression, {size:,} doses",
        ours,
        {"Nelder-Mead + Hessian": (lambda: scipy_laplace(log_density, [0.5, 1]), 2)},
        same_fit,
    )


def test_lifetimes_laplace(race):
    failures, running, hours = np.array([310.0, 650, 940]), 497, 1000.0

    def ours():
        data = po.Censored([*failures, hours], [*failures, np.inf], counts=[1, 1, 1, running])
        priors = {"shape": po.LogNormal(0.5, 0.5), "scale": po.LogNormal(9, 2)}
        return po.laplace(
            po.Model(priors, lambda shape, scale: po.Weibull(shape, scale=scale), data)
        )

    def log_density(log_shape, log_scale):
        shape = math.exp(log_shape)
        hazards = shape * (np.log(failures) - log_scale)
        survival = running * math.exp(shape * (math.log(hours) - log_scale))
        prior = -2 * (log_shape - 0.5) ** 2 - (log_scale - 9) ** 2 / 8
        return (log_shape + hazards - np.exp(hazards)).sum() - survival + prior

    race(
        "Laplace fit of censored Weibull lifetimes, 3 failures in 500",
        ours,
        {"Nelder-Mead + Hessian": (lambda: scipy_laplace(log_density, [0.5, 9]), 2)},
        same_fit,
    )


@pytest.mark.parametrize("size", [4000, 10**6])
def test_pareto_smoothing(race, size):
    log_ratios = 0.3 * np.random.default_rng(1).standard_normal(size) ** 2
    negated = -log_ratios  # as ArviZ takes them
    race(
        f"Pareto smoothing of {size:,} weights",
        lambda: pareto_smooth(log_ratios),
        {"arviz-stats": (lambda: array_stats.psislw(negated), 2)},
        lambda ours, theirs: abs(ours[1] - theirs[1]) < 0.01,
    )
