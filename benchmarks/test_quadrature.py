"""Fits to 1e-8, model included, beside SciPy's integrators and NumPy on boxes chosen by hand."""

import math

import numpy as np
from scipy import integrate, special

import posterity as po
from benchmarks.test_models import AT_RISK, DEATHS, TIMES, close, gamma_model, log_choose


def cubature(log_density, low, high, peak):
    found = integrate.cubature(lambda u: np.exp(log_density(*u.T) - peak), low, high, rtol=1e-8)
    return peak + math.log(found.estimate)


def evidence(model):
    return po.quadrature(model).log_evidence.value


def test_cancer(race):
    def log_density(logit, log_K):
        K = np.exp(log_K)
        a, b = K * special.expit(logit), K * special.expit(-logit)
        terms = special.betaln(a[:, None] + DEATHS, b[:, None] + (AT_RISK - DEATHS)).sum(axis=1)
        return terms - len(DEATHS) * special.betaln(a, b) + log_K - 2 * np.log1p(K)

    def with_cubature():
        return cubature(log_density, [-9, 0], [-2, 23], -571) + log_choose(DEATHS, AT_RISK)

    race(
        "evidence of the beta-binomial model, 20 cities",
        lambda: evidence(po.models.beta_binomial(DEATHS, AT_RISK)),
        {"scipy.integrate.cubature": (with_cubature, 90)},
        close(4e-7),  # the box cuts off nearly that much, and a wider one is slower
    )


def test_gamma(race):
    size, total, log_total = len(TIMES), TIMES.sum(), np.log(TIMES).sum()

    def log_density(log_a, log_b):
        a, b = np.exp(log_a), np.exp(log_b)
        likelihood = size * (a * log_b - special.gammaln(a)) + (a - 1) * log_total - b * total
        return likelihood + 5 * log_a - a + 2 * log_b - b - math.log(24)

    race(
        "evidence of a gamma Model, 20 rats",
        lambda: evidence(gamma_model(TIMES)),
        {
            "scipy.integrate.cubature": (
                lambda: cubature(log_density, [0, -5], [3.4, -1.2], -107),
                5,
            )
        },
        close(1e-8),
    )


def test_three_parameters(race):
    rng = np.random.default_rng(1)
    x = np.linspace(0, 1, 30)
    y = rng.normal(1 + 2 * x, 0.5)

    def ours():
        priors = {"a": po.Normal(0, 10), "b": po.Normal(0, 10), "sd": po.LogNormal(0, 1)}
        return evidence(po.Model(priors, lambda a, b, sd: po.Normal(a + b * x, sd), y))

    def log_density(a, b, log_sd):
        squares = y @ y + a * (30 * a - 2 * y.sum()) + b * (b * (x @ x) + 2 * (a * x.sum() - x @ y))
        prior = -(a * a + b * b) / 200 - log_sd**2 / 2 - math.log(100)
        return prior - 30 * log_sd - squares * np.exp(-2 * log_sd) / 2 - 16.5 * math.log(2 * np.pi)

    box = [-0.5, -0.6, -1.6], [2.5, 4.6, 0.4]
    race(
        "evidence of a regression with 3 parameters, 30 observations",
        ours,
        {"scipy.integrate.cubature": (lambda: cubature(log_density, *box, -25), 2)},
        close(1e-8),
    )


def weibull_model(times):
    priors = {"shape": po.LogNormal(0, 1), "scale": po.LogNormal(4, 2)}
    return po.Model(priors, lambda shape, scale: po.Weibull(shape, scale=scale), times)


def weibull_on_a_grid(times):
    def row(x, masses):
        mean = masses @ x
        quantiles = np.interp([0.025, 0.5, 0.975], np.cumsum(masses) - masses / 2, x)
        return [mean, np.sqrt(masses @ (x - mean) ** 2), *quantiles]

    shape, scale = np.linspace(0.3, 3, 128), np.linspace(30, 330, 128)
    k, z = shape[:, None], times[:, None, None] / scale
    logs = len(times) * np.log(k / scale) + (k - 1) * np.log(z).sum(axis=0) - (z**k).sum(axis=0)
    logs -= np.log(k) + np.log(k) ** 2 / 2 + np.log(scale) + (np.log(scale) - 4) ** 2 / 8
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    return np.array([row(shape, weights.sum(axis=1)), row(scale, weights.sum(axis=0))])


def cells(table):
    return np.transpose([column.value for column in table.columns.values()])


def test_weibull_table(race):
    times = 100 * np.random.default_rng(1).weibull(1.5, 20)
    race(
        "fit and summary of a Weibull Model, 20 lifetimes",
        lambda: po.fit(weibull_model(times)).summary(),
        {"NumPy on a 128 × 128 grid, to 3 digits": (lambda: weibull_on_a_grid(times), 1)},
        lambda table, theirs: np.allclose(cells(table), theirs, rtol=3e-3),
    )


def test_weibull_segments(race):
    times = 100 * np.random.default_rng(1).weibull(1.5, (2000, 20))
    parts = np.arange(len(times)).repeat(20)

    def in_a_loop():
        return np.stack([weibull_on_a_grid(each) for each in times], axis=1).reshape(-1, 5)

    race(
        "2,000 Weibull fits of 20 lifetimes by segment, with their table",
        lambda: po.fit(weibull_model(times.ravel()), by=parts, workers=1).summary(),
        {"a loop of NumPy on a 128 × 128 grid, to 3 digits": (in_a_loop, 2)},
        # The grid cuts off the tail of the steepest shapes.
        lambda table, theirs: np.quantile(abs(cells(table) / theirs - 1), 0.9) < 3e-3,
    )
