"""The worked examples as models, and their answers, which were computed with mpmath."""

import numpy as np
from scipy import special

import posterity as po

TIMES = po.datasets.rat_survival()["times"]
DEATHS, AT_RISK = po.datasets.cancer_mortality().values()

CANCER_MODE = [-6.8187934723477275, 7.57451007531596]
CANCER_COV = [
    [0.07903172444482562, -0.1490443809744014],
    [-0.1490443809744014, 1.3490823124721165],
]


def hamburgers(successes=13, trials=16):
    return po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(trials, p), successes)


def rats():
    priors = {"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)}
    return po.Model(priors, lambda alpha, beta: po.Gamma(alpha, rate=beta), TIMES)


def cancer():
    return po.models.beta_binomial(DEATHS, AT_RISK)


def cancer_from_parts():
    priors = {
        "eta": po.Density(lambda eta: -np.log(eta * (1 - eta)), 0, 1),
        "K": po.Density(lambda K: -2 * np.log1p(K), low=0),
    }
    return po.Model(priors, lambda eta, K: po.BetaBinomial(AT_RISK, mean=eta, precision=K), DEATHS)


def textbook_cancer_density(eta, K):
    """As courses write it: past K = 1e15 it is all rounding error, and higher than at the mode."""
    a, b = K * eta, K * (1 - eta)
    terms = special.betaln(a + DEATHS, b + AT_RISK - DEATHS) - special.betaln(a, b)
    return 534.9576486636748 + terms.sum() - np.log(eta * (1 - eta)) - 2 * np.log1p(K)


def cancer_from_function():
    return po.Model.from_log_density(textbook_cancer_density, {"eta": (0, 1), "K": (0, np.inf)})


def on_reals(log_density, dimension=1, **options):
    """A model of x0, x1, ... from a vectorized function."""
    bounds = {f"x{i}": (-np.inf, np.inf) for i in range(dimension)}
    return po.Model.from_log_density(log_density, bounds, vectorized=True, **options)


def gaussian(mean, sd, correlation):
    """A normalized density, whose log evidence is 0."""
    mean, sd = np.array(mean, float), np.array(sd, float)
    factor = np.linalg.cholesky(correlation)
    whiten = np.linalg.inv(factor)
    constant = -np.log(np.diag(factor) * np.sqrt(2 * np.pi) * sd).sum()

    def log_density(*x):
        return constant - 0.5 * np.square(whiten @ ((np.array(x).T - mean) / sd).T).sum(axis=0)

    return on_reals(log_density, len(mean), normalized=True)


def two_normals(left, right, share=0.5, sd=1.0):
    def log_density(x):
        return np.logaddexp(
            np.log(1 - share) - 0.5 * (x - left) ** 2,
            np.log(share / sd) - 0.5 * ((x - right) / sd) ** 2,
        ) - 0.5 * np.log(2 * np.pi)

    return on_reals(log_density, normalized=True)
