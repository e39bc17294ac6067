"""Likelihoods that are reduced once to a few statistics, against mpmath's sums over the data."""

import math

import mpmath
import numpy as np
import pytest
from mpmath import log, loggamma, mpf
from scipy import special, stats

import posterity as po
from tests.inference.test_model import FLAT, FLAT_POSITIVE, positive_model

# Our family, and its log density.
FAMILIES = {
    "gamma": (
        lambda a, b: po.Gamma(a, rate=b),
        lambda x, a, b: a * log(b * x) - b * x - loggamma(a) - log(x),
    ),
    "inverse gamma": (
        lambda a, b: po.InverseGamma(a, scale=b),
        lambda x, a, b: a * log(b / x) - b / x - loggamma(a) - log(x),
    ),
    "beta": (
        po.Beta,
        lambda x, a, b: (
            (a - 1) * log(x)
            + (b - 1) * mpmath.log1p(-x)
            + loggamma(a + b)
            - loggamma(a)
            - loggamma(b)
        ),
    ),
    "weibull": (
        lambda a, b: po.Weibull(a, scale=b),
        lambda x, a, b: log(a / x) + a * log(x / b) - (x / b) ** a,
    ),
}


@pytest.mark.parametrize("size", [1, 5, 300])
@pytest.mark.parametrize(
    ("family", "a", "b"),
    [
        *(("gamma", a, b) for a in (0.05, 0.9, 1.1, 4, 1e6) for b in (1e-250, 3, 1e200)),
        *(("inverse gamma", a, b) for a in (0.2, 4, 1e6) for b in (1e-250, 3)),
        *(("beta", a, b) for a in (0.05, 4, 1e6) for b in (0.3, 2, 1e6, 1e18, 1e100)),
        *(("weibull", a, b) for a in (0.1, 2, 1e4) for b in (1e-200, 3, 1e200)),
    ],
)
@mpmath.workdps(130)
def test_samples_keep_their_digits(family, a, b, size):
    ours, exact = FAMILIES[family]
    data = ours(a, b).sample(size, rng=1)
    data = data[data < 1] if family == "beta" else data
    expected = float(sum(exact(mpf(x), mpf(a), mpf(b)) for x in data.tolist()))
    allowed = pytest.approx(expected, rel=1e-14, abs=1e-14 * size * max(1, math.sqrt(a)))
    assert positive_model(ours, data).log_density(a=a, b=b) == allowed
    twice = positive_model(ours, po.Censored(data, data, counts=2))
    assert twice.log_density(a=a, b=b) / 2 == allowed


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("ages", ["spread", "outlier", "whole days", "equal"])
def test_many_weibull_lifetimes_at_every_shape(ages, counted):
    rng = np.random.default_rng(1)
    times = 50 * rng.weibull(1.5, 3000)
    times = {
        "spread": times,
        "outlier": np.append(times[1:], 1e9),
        "whole days": np.ceil(times),
        "equal": np.full(3000, 50.0),
    }[ages]
    failed, counts = rng.random(3000) < 0.6, rng.integers(1, 9, 3000) if counted else 1
    model = positive_model(
        FAMILIES["weibull"][0], po.Censored(times, np.where(failed, times, np.inf), counts)
    )
    for shape in np.geomspace(1e-3, 1e3, 25):
        for scale in (times.max() * 0.9, times.max() * 1e3, times.max() * 0.001 ** (1 / shape)):
            if scale:
                logs = shape * np.log(times / np.longdouble(scale))
                expected = (counts * (failed * (logs + np.log(shape / times)) - np.exp(logs))).sum()
                assert model.log_density(a=shape, b=scale) == pytest.approx(expected, rel=2e-13)
    logs = [-699, -300, -40, 0, 40, 300, 699]
    assert np.all(model.problem().target(np.reshape(np.meshgrid(logs, logs), (2, -1))) < 1e7)
    assert model.log_density(a=[200, 0, 1], b=[1, 1, 0]).tolist() == [-np.inf] * 3


@mpmath.workdps(30)
def test_many_weibull_lifetimes_with_hazards_near_overflow():
    ours, exact = FAMILIES["weibull"]
    times = np.linspace(1, 1.01, 100)
    expected = sum(exact(mpf(x), 100, mpf(1e-3)) for x in times.tolist())
    found = positive_model(ours, times).log_density(a=100, b=1e-3)
    assert found == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize(("first", "rest"), [(0.0, 1e-200), (0.0, 1e200), (1e-200, 1.0)])
def test_a_normal_sample_that_starts_at_its_mean(first, rest):
    data = np.concatenate([np.tile([first, -first], 32), np.tile([rest, -rest], 32)])
    model = po.Model({"sd": FLAT_POSITIVE}, lambda sd: po.Normal(0, sd), data)
    expected = stats.norm.logpdf(data, 0, rest).sum()
    assert model.log_density(sd=rest) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("ends", [(5e-324, 1.0), (1.0, 1e305)])
@mpmath.workdps(30)
def test_gamma_statistics_at_the_ends_of_the_doubles(ends):
    ours, exact = FAMILIES["gamma"]
    rate = 1 / ends[1]
    found = positive_model(ours, np.tile(ends, 3000)).log_density(a=0.01, b=rate)
    expected = 3000 * sum(exact(mpf(x), mpf(0.01), mpf(rate)) for x in ends)
    assert found == pytest.approx(float(expected), rel=1e-13)


MEANS = {
    "line": lambda a, b, x: a + b * x,
    "shifted": lambda a, b, x: b * (x - a),
    "quotients": lambda a, b, x: -(x / a) - b / (3 + x) + np.sin(x),
    "repeated columns": lambda a, b, x: a * x + b * x + np.exp(a) + b,
    "constant": lambda a, b, x: a * b,
    "known": lambda a, b, x: x,
    "product of sums": lambda a, b, x: (x - a) * (x - b),
    "curve": lambda a, b, x: a * np.exp(-b * x),
}


@pytest.mark.parametrize("size", [30, 9000])
@pytest.mark.parametrize("in_logs", [False, True])
@pytest.mark.parametrize("mean", MEANS.values(), ids=MEANS)
def test_normal_regressions(mean, in_logs, size):
    rng = np.random.default_rng(1)
    x, se, counts = rng.uniform(0, 2, size), rng.uniform(0.5, 2, size), rng.integers(0, 4, size)
    y = rng.normal(mean(1.2, 0.7, x), se)
    family, data = (po.LogNormal, np.exp(y)) if in_logs else (po.Normal, y)
    sds = [lambda b: b, lambda b: b * se, lambda b: b + se]
    for sd in sds if mean is MEANS["known"] else [*sds, lambda b: se]:
        terms = stats.norm.logpdf(y, mean(1.3, 0.6, x), sd(0.6)) - in_logs * y
        for given, weights in ((data, 1), (po.Censored(data, data, counts), counts)):
            model = positive_model(lambda a, b, sd=sd: family(mean(a, b, x), sd(b)), given)
            expected = math.fsum(weights * terms)
            assert model.log_density(a=1.3, b=0.6) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("unit", [2.0**-700, 1.0, 2.0**700])
def test_a_long_regression_far_from_the_origin(unit):
    rng = np.random.default_rng(1)
    x = 2000.0 + rng.integers(0, 30, 200_000)
    y = 1e6 + 3 * x + rng.standard_normal(len(x))
    priors = {"a": FLAT, "b": FLAT, "sd": FLAT_POSITIVE}
    model = po.Model(priors, lambda a, b, sd: po.Normal(a + b * x, sd), unit * y)
    expected = math.fsum(stats.norm.logpdf(y - (1e6 + 3 * x))) - len(x) * math.log(unit)
    found = model.log_density(a=1e6 * unit, b=3 * unit, sd=unit)
    assert found == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("x_origin", "y_origin"), [(0, 2.0**30), (2.0**31, 0)])
def test_the_origin_of_a_regression_costs_no_digits(x_origin, y_origin, side):
    rng = np.random.default_rng(1)
    x, noise = rng.integers(-3000, 3000, (2, 10_000)) / 1024
    x, y = x + side * x_origin, 2 * x + noise + side * y_origin
    model = po.Model({"a": FLAT, "b": FLAT}, lambda a, b: po.Normal(a + b * x, 1), y)
    found = model.log_density(a=side * (y_origin - 2 * x_origin) + 1 / 64, b=2)
    assert found == pytest.approx(math.fsum(stats.norm.logpdf(noise - 1 / 64)), rel=1e-13)


@pytest.mark.parametrize("slope", [30, 90, 3e2, 5e2, 9e2, 1e4, 9e4, 1e6, 1e7, 1e9])
@pytest.mark.parametrize("size", [300, 2000])
@pytest.mark.parametrize("seed", range(3))
@mpmath.workdps(60)
def test_the_evidence_of_a_close_fit_is_within_its_error(size, slope, seed):
    x, noise = np.random.default_rng(seed).standard_normal((2, size))
    y = slope * x + noise
    model = po.Model({"b": FLAT}, lambda b: po.Normal(b * x, 1), y)
    xx, xy, yy = (mpmath.fdot(u.tolist(), v.tolist()) for u, v in ((x, x), (x, y), (y, y)))
    expected = -(yy - xy**2 / xx + (size - 1) * log(2 * mpmath.pi) + log(xx)) / 2
    found = po.quadrature(model).log_evidence
    assert abs(found.value - expected) <= found.error


def test_a_regression_whose_coefficients_overflow():
    x = np.linspace(1, 2, 50)
    model = po.Model(
        {"a": FLAT, "b": FLAT, "c": FLAT},
        lambda a, b, c: po.Normal(np.exp(a) + np.exp(b) * x + np.exp(c) / x, 1),
        np.sin(x),
    )
    a, b, c = np.reshape(np.meshgrid(*[[0, 709, 800]] * 3), (3, -1))[:, 1:]
    assert np.all(model.log_density(a=a, b=b, c=c) == -np.inf)


def test_a_regression_whose_coefficient_is_nan():
    x = np.linspace(-1, 1, 50)
    model = po.Model({"b": po.Normal(5, 1)}, lambda b: po.Normal(np.sqrt(b) * x, 1), np.sin(x))
    with pytest.raises(po.ComputationError, match="NaN at b = -1"):
        model.log_density(b=-1)


@pytest.mark.parametrize("collinear", [False, True])
def test_long_regressions_without_a_proper_posterior(collinear):
    x = np.arange(100.0)
    y = 1 + 2 * x + collinear * np.sin(x)
    model = po.Model(
        {"a": FLAT, "b": FLAT, "sd": FLAT_POSITIVE},
        lambda a, b, sd: po.Normal(a * (3 * x if collinear else 1) + b * x, sd),
        y,
    )
    with pytest.raises(po.ComputationError, match="improper"):
        po.fit(model, rng=1)


@pytest.mark.parametrize("size", [64, 511, 1031])
@pytest.mark.parametrize("trials", [[1], [1000], [0, 1], [5] * 40 + [2]])
def test_logistic_rows_share_a_logarithm(trials, size):
    rng = np.random.default_rng(1)
    x, trials = rng.normal(0, 2, size), np.resize(trials, size)
    y = rng.binomial(trials, special.expit(x))
    model = po.Model({"b": FLAT}, lambda b: po.Binomial(trials, special.expit(b * x)), y)
    for b in (0, 1, -3, 1e5):
        terms = y * special.log_expit(b * x) + (trials - y) * special.log_expit(-b * x)
        choices = (math.log(math.comb(n, k)) for n, k in zip(trials, y, strict=True))
        expected = math.fsum([*terms, *choices])
        assert model.log_density(b=b) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("sloped", [False, True])
@pytest.mark.parametrize("df", [0.3, 4, 1e9])
@pytest.mark.parametrize("scale", [1e-300, 1e-70, 1e-3, 2, 1e12])
@mpmath.workdps(40)
def test_many_student_t_rows_share_logarithms(sloped, df, scale):
    x, y = np.random.default_rng(0).standard_cauchy((2, 1029))
    x = x if sloped else 1.0
    model = po.Model(
        {"b": FLAT, "s": po.Density(lambda s: 0, low=0)}, lambda b, s: po.StudentT(df, b * x, s), y
    )
    nu = mpmath.mpf(df)
    logs = mpmath.fsum(mpmath.log1p((mpmath.mpf(r) / scale) ** 2 / nu) for r in y - 0.5 * x)
    peak = -mpmath.log(mpmath.beta(nu / 2, 0.5) * mpmath.sqrt(nu) * scale)
    expected = float(len(y) * peak - (nu + 1) / 2 * logs)
    assert model.log_density(b=0.5, s=scale) == pytest.approx(expected, rel=1e-14)
