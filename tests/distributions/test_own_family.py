"""A family that is defined outside the package gets every route that the others have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import posterity as po
from posterity.distributions.family import ScalarFamily
from posterity.distributions.form import POSITIVE, form_of
from posterity.distributions.gamma import LogGamma
from posterity.graph.bijectors import Affine, Curve
from tests.distributions.test_battery import assert_follows, assert_runs_on_the_tape


class WeibullCopyLaw(ScalarFamily):
    power: float
    scale: float

    bounds = (0.0, np.inf)
    is_unimodal = True

    def log_tail(self, x, upper):
        hazard = (np.maximum(x, 0.0) / self.scale) ** self.power
        return -hazard if upper else np.log(-np.expm1(-hazard))

    def tail(self, x, upper):
        return np.exp(self.log_tail(x, upper))

    def logpdf(self, x):
        log_hazard = self.power * np.log(x / self.scale)
        return np.where(x > 0, np.log(self.power / x) + log_hazard - np.exp(log_hazard), -np.inf)

    def quantile(self, q, upper):
        return self.scale * (-np.log(q) if upper else -np.log1p(-q)) ** (1 / self.power)

    def mean(self):
        return self.scale * special.gamma(1 + 1 / self.power)

    def var(self):
        return self.scale**2 * special.gamma(1 + 2 / self.power) - self.mean() ** 2

    def unconstrained(self):
        return LogGamma(1.0), (Affine(1 / self.power), Curve.EXP, Affine(self.scale))


class WeibullCopy(po.Distribution):
    def __init__(self, shape, scale):
        super().__init__(form_of(WeibullCopyLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)


class LogLogisticLaw(ScalarFamily):
    """The least that a family can be: its support, its log density and its tails."""

    power: float
    scale: float

    bounds = (0.0, np.inf)

    def logit(self, x):
        return self.power * np.log(np.maximum(x, 0.0) / self.scale)

    def tail(self, x, upper):
        return special.expit(-self.logit(x) if upper else self.logit(x))

    def logpdf(self, x):
        inside = special.log_expit(self.logit(x)) + special.log_expit(-self.logit(x))
        return np.where(x > 0, inside + np.log(self.power / x), -np.inf)


class LogLogistic(po.Distribution):
    def __init__(self, shape, scale):
        super().__init__(form_of(LogLogisticLaw, shape=POSITIVE, scale=POSITIVE), shape, scale)


pytestmark = pytest.mark.parametrize(
    ("family", "scipy"),
    [
        (WeibullCopy, lambda shape, scale: stats.weibull_min(shape, scale=scale)),
        (LogLogistic, lambda shape, scale: stats.fisk(shape, scale=scale)),
    ],
    ids=["with a known core", "with formulas alone"],
)


def assert_deterministic(found, expected, slack=1e-9):
    assert found.method in ("exact", "quadrature")
    assert np.all(found.error < 1e-5)
    assert np.all(np.abs(found.value - expected) <= 3 * found.error + slack)


def integral(function):
    return integrate.quad(function, 0, np.inf, epsabs=1e-12, epsrel=1e-12)[0]


def test_moments_quantiles_and_maps(family, scipy):
    x, reference = family(6, 2), scipy(6, 2)
    assert_deterministic(po.mean(x), reference.mean())
    assert_deterministic(po.std(x), reference.std())
    assert_deterministic(po.interval(x, 0.9), reference.interval(0.9))
    assert_deterministic(po.quantile(1 / x, 0.2), 1 / reference.ppf(0.8))
    assert_deterministic(po.mean(np.log(x)), integral(lambda t: np.log(t) * reference.pdf(t)))
    assert_allclose(x.mean(), reference.mean(), rtol=1e-8)
    assert_follows(x.sample(5000, rng=1), reference)


def test_the_shortest_interval(family, scipy):
    reference = scipy(6, 2)
    below = optimize.brentq(
        lambda q: np.diff(reference.pdf(reference.ppf([q, q + 0.9])))[0], 1e-9, 0.1 - 1e-9
    )
    assert_deterministic(po.hdi(family(6, 2), 0.9), reference.ppf([below, below + 0.9]), 1e-8)


def test_pairs_and_comparisons(family, scipy):
    first, second = scipy(6, 2), scipy(4, 2.5)
    ahead = integral(lambda t: first.pdf(t) * second.cdf(t))
    assert_deterministic(po.prob(family(6, 2) > family(4, 2.5)), ahead)
    within = integral(lambda t: first.pdf(t) * stats.norm.cdf(3 - t))
    assert_deterministic(po.prob(family(6, 2) + po.Normal(0, 1) < 3), within)
    assert_deterministic(po.compare(family([6, 4], [2, 2.5])).prob_best, [ahead, 1 - ahead])


def test_a_censored_likelihood_is_compiled(family, scipy):
    data = po.Censored([1, 2.5, 3, 0, 1], [1, 2.5, np.inf, 1.5, 2], counts=[1, 1, 9, 2, 3])
    priors = {"shape": po.LogNormal(0, 1), "scale": family(2, 3)}
    model, at = po.Model(priors, family, data), scipy(1.7, 2.2)
    terms = [*at.logpdf([1, 2.5]), at.logsf(3), at.logcdf(1.5), np.log(at.cdf(2) - at.cdf(1))]
    prior = stats.lognorm(1).logpdf(1.7) + scipy(2, 3).logpdf(2.2)
    assert_allclose(model.log_density(shape=1.7, scale=2.2), data.counts @ terms + prior)
    assert_runs_on_the_tape(model, [0.5, 0.8])
    assert po.fit(model).method == "quadrature"
