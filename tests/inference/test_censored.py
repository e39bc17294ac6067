"""Censored likelihoods against SciPy, and whole fits against a plain grid."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from tests.inference.test_model import FAMILIES, A, B, log_mass, positive_model

INF = np.inf
LOWER = np.array([1.0, 2.0, 0.0, -INF, 1.0, 3.0, 0.0, 4.0, 2.0])
UPPER = np.array([1.0, INF, 2.0, 1.0, 3.0, INF, INF, 4.0, 2.0])
COUNTS = np.array([2, 5, 1, 3, 4, 1, 7, 0, 1])


def log_likelihood(law, lower, upper, counts):
    from_above = law.sf(lower) < 0.5
    between = np.where(from_above, law.sf(lower) - law.sf(upper), law.cdf(upper) - law.cdf(lower))
    exact = lower == upper
    with np.errstate(divide="ignore"):
        logs = np.where(exact, log_mass(law, np.where(exact, lower, 1.0)), np.log(between))
    return (counts * logs).sum(axis=-1)


@pytest.mark.parametrize("counts", [None, COUNTS])
@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize(
    "family",
    [
        *("normal", "lognormal", "gamma", "gamma by scale", "exponential", "weibull", "t"),
        *("inverse gamma", "poisson", "log link", "logit link", "negative binomial"),
    ],
)
def test_every_kind_of_censoring(family, covariate, counts):
    ours, theirs = FAMILIES[family]
    c = np.linspace(0.5, 2, len(LOWER)) if covariate else 1.0
    model = positive_model(lambda a, b: ours(a, b, c), po.Censored(LOWER, UPPER, counts))
    a, b = A, B + 0.5
    expected = log_likelihood(
        theirs(a[:, None], b[:, None], c), LOWER, UPPER, 1 if counts is None else counts
    )
    np.testing.assert_allclose(model.log_density(a=a, b=b), expected, rtol=1e-11)
    logs = [-699, -300, -40, 0, 40, 300, 699]
    assert np.all(model.problem().target(np.reshape(np.meshgrid(logs, logs), (2, -1))) < 1e5)


def test_far_tails_do_not_underflow():
    def log_density(likelihood, lower, upper):
        return positive_model(likelihood, po.Censored(lower, upper)).log_density(a=2, b=1)

    def weibull(a, b):
        return po.Weibull(a, scale=b)

    assert log_density(weibull, 100, 101) == pytest.approx(-1e4, rel=1e-14)
    assert log_density(weibull, 1e-200, 2e-200) == pytest.approx(np.log(3) + 2 * np.log(1e-200))
    assert log_density(lambda a, b: po.Normal(a, b), 102, 103) == pytest.approx(
        special.log_ndtr(-100), rel=1e-14
    )
    assert log_density(lambda a, b: po.Gamma(a, rate=b), 2000, INF) == pytest.approx(
        np.log(2001) - 2000, rel=1e-14
    )


@pytest.mark.parametrize("failures", [[310, 650, 940], []])
@pytest.mark.parametrize("family", ["weibull", "lognormal", "gamma"])
def test_few_failures_against_a_grid(family, failures):
    ours, theirs = {
        "weibull": (lambda a, b: po.Weibull(a, scale=b), lambda a, b: stats.weibull_min(a, 0, b)),
        "lognormal": (lambda a, b: po.LogNormal(np.log(b), a), lambda a, b: stats.lognorm(a, 0, b)),
        "gamma": (lambda a, b: po.Gamma(a, scale=b), lambda a, b: stats.gamma(a, 0, b)),
    }[family]
    lower, upper = np.array([*failures, 1000.0]), np.array([*failures, INF])
    counts = np.array([1] * len(failures) + [500 - len(failures)])
    priors = {"a": po.LogNormal(0.3, 0.4), "b": po.LogNormal(9, 1.5)}
    fit = po.fit(po.Model(priors, ours, po.Censored(lower, upper, counts)))

    z, step = np.linspace(-7, 7, 401, retstep=True)
    a, b = np.exp(0.3 + 0.4 * z)[:, None, None], np.exp(9 + 1.5 * z)[:, None]
    prior = step**2 * np.outer(stats.norm.pdf(z), stats.norm.pdf(z))
    weights = prior * np.exp(log_likelihood(theirs(a, b), lower, upper, counts))
    assert fit.log_evidence.value == pytest.approx(math.log(weights.sum()), abs=1e-6)
    survival = (weights * theirs(a, b).sf(3000)[..., 0]).sum() / weights.sum()
    assert po.mean(fit.predictive().sf(3000)).value == pytest.approx(survival, abs=1e-6)


@pytest.mark.parametrize("family", ["gamma", "gamma by scale", "weibull"])
def test_no_failure_under_a_prior_with_half_its_mass_beyond_the_doubles(family):
    ages, vague = np.array([10.0, 20.0, 1000.0]), po.InverseGamma(0.001, scale=0.001)
    prior, likelihood = {
        "gamma": (po.Gamma(0.001, rate=0.001), lambda a, b: po.Gamma(a, rate=b)),
        "gamma by scale": (vague, lambda a, b: po.Gamma(a, scale=b)),
        "weibull": (vague, lambda a, b: po.Weibull(a, scale=b)),
    }[family]
    fit = po.fit(
        po.Model({"a": po.Gamma(2, rate=1), "b": prior}, likelihood, po.Censored(ages, INF))
    )

    log_a, a_step = np.linspace(-12, 4, 161, retstep=True)
    t, t_step = np.linspace(-11, 3.5, 726, retstep=True)
    a, log_rate = np.exp(log_a)[:, None], np.sinh(t)
    weights = a_step * t_step * np.cosh(t) * a**2 * np.exp(-a)
    weights *= np.exp(stats.loggamma.logpdf(log_rate + math.log(0.001), 0.001))
    for z in np.log(ages)[:, None] + log_rate:
        if family == "weibull":
            weights *= np.exp(-np.exp(np.minimum(a * z, 700)))
        else:
            as_power = -np.expm1(a * np.minimum(z, -600) - special.gammaln(a + 1))
            weights *= np.where(z < -600, as_power, special.gammaincc(a, np.exp(z)))
    for found, expected in (
        (fit.log_evidence, math.log(weights.sum())),
        (po.mean(fit["a"]), (a * weights).sum() / weights.sum()),
    ):
        assert abs(found.value - expected) <= found.error + 1e-10 < 1e-7
    assert po.mean(pickle.loads(pickle.dumps(fit))["a"]).value == found.value


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda a: po.Normal(0, a),
        lambda a: po.LogNormal(0, a),
        lambda a: po.Gamma(a, rate=1),
        lambda a: po.Gamma(2, scale=a),
        lambda a: po.Weibull(2, scale=a),
        lambda a: po.Exponential(rate=a),
        lambda a: po.StudentT(a),
        lambda a: po.Beta(2, a),
        lambda a: po.InverseGamma(a, scale=1),
    ],
)
@pytest.mark.parametrize("ends", [(0.2, INF), (-INF, 0.2), (0.2, 0.7)])
def test_a_parameter_outside_its_domain_is_named(likelihood, ends):
    model = po.Model({"a": po.Normal(0, 1)}, likelihood, po.Censored(*ends))
    with pytest.raises(po.ComputationError, match=r"at a = -0\.5"):
        model.log_density(a=[0.5, -0.5])


def exponential_fit(data):
    priors = {"r": po.Gamma(1, rate=1)}
    return po.laplace(po.Model(priors, lambda r: po.Exponential(rate=r), data))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (po.Censored([5, 2, 5], [INF, 2, INF]), po.Censored([2, 5, 7], [2, INF, 8], [1, 2, 0])),
        (po.Censored([0, 1], [3, 1]), po.Censored([-INF, 1], [3, 1])),
        (po.Censored([4, 1], [4, 1], [2, 1]), [4, 1, 4]),
    ],
)
def test_a_bayes_factor_takes_the_same_data_written_in_another_way(first, second):
    factor = po.bayes_factor(exponential_fit(first), exponential_fit(second))
    assert factor.value == pytest.approx(1)


@pytest.mark.parametrize(
    "other",
    [
        po.Censored([2, 5], [2, INF], [2, 1]),
        po.Censored([2, 5], [2, 9], [1, 2]),
        po.Censored([2, 4], [2, INF], [1, 2]),
        [2, 5, 5],
    ],
)
def test_a_bayes_factor_refuses_other_data(other):
    fit = exponential_fit(po.Censored([2, 5], [2, INF], [1, 2]))
    with pytest.raises(ValueError, match="different data"):
        po.bayes_factor(fit, exponential_fit(other))


def test_a_predictive_check_is_refused():
    fit = exponential_fit(po.Censored(3, INF))
    with pytest.raises(TypeError, match=r"censored data.*no predictive check"):
        po.predictive_check(fit.predictive(), fit.model.data, np.min)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 5], [2, 3]), r"lower\[1\] = 5 exceeds upper\[1\] = 3"),
        (([1, INF], INF), r"lower\[1\] = inf leaves no possible value"),
        (([1, 2], [2, None]), r"upper\[1\] is missing"),
        (([1, 2], [2, 3, 4]), "do not broadcast"),
        ((1, 2, [1.5]), "whole number"),
        ((1, 2, 0), "counts are all 0"),
        (([1, -3], [2, -1]), r"lower\[1\] = -3 to upper\[1\] = -1 is impossible under a Weibull"),
        (([1, 0], [2, 0]), r"lower\[1\] = 0 is outside the support"),
    ],
)
def test_bad_censored_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        positive_model(lambda a, b: po.Weibull(a, scale=b), po.Censored(*arguments))


@pytest.mark.parametrize("shared", [False, True])
def test_late_entry_where_the_hazard_overflows(shared):
    times, failed = np.linspace(1, 5, 12), np.arange(12) % 2 == 0
    entry = 0.5 if shared else times / 2
    model = po.Model(
        {"k": po.LogNormal(0, 1), "s": po.LogNormal(1, 2)},
        lambda k, s: po.Weibull(k, scale=s).truncate(low=entry),
        po.Censored(times, np.where(failed, times, np.inf)),
    )
    assert np.all(model.log_density(k=np.linspace(65, 125, 500), s=3e-5) < -1e250)
    own = stats.weibull_min(2, scale=3)
    terms = np.where(failed, own.logpdf(times), own.logsf(times)) - own.logsf(entry)
    prior = stats.lognorm(1).logpdf(2) + stats.lognorm(2, scale=math.e).logpdf(3)
    assert model.log_density(k=2, s=3) == pytest.approx(terms.sum() + prior)


def test_a_window_of_a_weibull_whose_shape_may_vanish():
    times = np.array([6.0, 7, 9, 11, 13])
    priors = {"k": po.Exponential(scale=3), "s": po.LogNormal(2, 2)}
    model = po.Model(priors, lambda k, s: po.Weibull(k, scale=s).truncate(5, 15), times)
    # In the limit, the log of a time is uniform.
    limit = -np.log(times * math.log(3)).sum() - math.log(3) + priors["s"].logpdf(8)
    assert model.log_density(k=[1e-10, 1e-17, 1e-40], s=8) == pytest.approx(limit)


@pytest.mark.parametrize("high", [15.0, np.array([15.0, 12, 14])])
def test_a_window_far_out_in_a_tail_makes_no_false_mode(high):
    priors = {"sd": po.HalfCauchy(2), "m": po.LogNormal(2, 2)}
    model = po.Model(priors, lambda m, sd: po.Normal(m, sd).truncate(5, high), [6, 8, 11])
    # The log likelihood is about -m sum(high - data) / sd**2, which is below -1e6 here.
    m, sd = np.geomspace(1e16, 1e19, 300), np.geomspace(1e3, 1e5, 50)[:, np.newaxis]
    assert model.log_density(m=m, sd=sd).max() < -1e6


def test_a_threshold_below_three_lifetimes():
    times = np.array([31.0, 45, 160])
    priors = {"k": po.LogNormal(0, 1), "s": po.LogNormal(4.6, 2), "start": po.Uniform(0, 100)}
    fit = po.fit(po.Model(priors, lambda k, s, start: po.Weibull(k, scale=s) + start, times))
    # A grid over the logs of k and s, and over u = log(-log(gap / 31)) for the first time's gap.
    log_k, log_s, u = np.ix_(*map(np.linspace, (-5, -6, -14), (3, 14, 7), (60, 120, 90)))
    k, log_gap = np.exp(log_k), math.log(31) - np.exp(u)
    logs = u + log_gap - log_k**2 / 2 - (log_s - 4.6) ** 2 / 8
    for log_age in (log_gap, *(np.log(np.exp(log_gap) + t - 31) for t in times[1:])):
        log_hazard = k * (log_age - log_s)
        logs = logs + log_k - log_age + log_hazard - np.exp(log_hazard)
    with np.errstate(under="ignore"):
        expected = (special.softmax(logs) * k).sum()
    assert po.mean(fit["k"]).value == pytest.approx(expected, abs=5e-4)
