"""Ordinary models get a sound fit; extreme ones get that or a named error."""

import warnings

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit

import posterity as po
from tests.properties import EXTREME, ORDINARY, assert_sound, named_errors, powers_of_ten

few = settings(max_examples=max(settings().max_examples // 4, 10))
NUMBERS, POSITIVE, COUNTS = EXTREME.numbers, EXTREME.positive, EXTREME.counts
MODERATE = powers_of_ten(-3, 4)
PRIORS = st.one_of(
    st.tuples(st.just(po.Normal), NUMBERS, POSITIVE),
    st.tuples(
        st.sampled_from(
            [
                po.Beta,
                po.LogNormal,
                lambda a, b: po.Uniform(a, a + b),
                lambda a, b: po.Gamma(a, rate=b),
                lambda a, b: po.InverseGamma(a, scale=b),
                lambda a, b: po.Density(lambda x: -np.log1p((x / a) ** 2), low=0),
                lambda a, b: po.Density(lambda x: 0, a, a + b),
            ]
        ),
        st.one_of(MODERATE, POSITIVE),
        st.one_of(MODERATE, POSITIVE),
    ),
)
LIKELIHOODS = st.sampled_from(
    [
        lambda a, b: po.Normal(a, b),
        lambda a, b: po.LogNormal(a, b),
        lambda a, b: po.StudentT(3, a, b),
        lambda a, b: po.Gamma(a, rate=b),
        lambda a, b: po.Weibull(a, scale=b),
        lambda a, b: po.Uniform(-a, b),
        lambda a, b: po.Poisson(a * b),
        lambda a, b: po.NegativeBinomial(mean=a, shape=b),
        lambda a, b: po.Binomial(30, expit(a - b)),
    ]
)
DATA = st.one_of([st.lists(each, max_size=4) for each in (COUNTS, MODERATE, POSITIVE, NUMBERS)])
METHODS = [po.laplace, lambda m: po.fit(m, rng=0), lambda m: po.importance(m, draws=2000, rng=0)]
METHOD_NAMES = ["laplace", "fit", "importance"]


def assert_fits_soundly(model, method):
    fit = method(model)
    assert np.isfinite(fit.log_evidence.value)
    assert_sound(fit.log_evidence)
    with warnings.catch_warnings():
        if method is po.laplace:  # it may rightly say that it is a poor approximation
            warnings.simplefilter("ignore", po.ComputationWarning)
        for coordinate in model.problem().coordinates:
            ends = po.interval(fit[coordinate.name], rng=0)
            assert_sound(ends, coordinate.low, coordinate.high)
    return fit


def assert_method_is_sound(model, method):
    if method is None:
        assert not np.isnan(list(po.map_estimate(model).values())).any()
    else:
        assert_fits_soundly(model, method)


ORDINARY_PRIORS = st.sampled_from(
    [
        po.Gamma(2, rate=1),
        po.Gamma(1, rate=0.1),
        po.LogNormal(0, 1.5),
        po.InverseGamma(3, scale=4),
        po.Uniform(0, 20),
        po.Density(lambda x: -np.log1p((x / 5) ** 2), low=0),
    ]
)


@few
@pytest.mark.parametrize("method", [None, *METHODS], ids=["map", *METHOD_NAMES])
@given(
    ORDINARY_PRIORS,
    ORDINARY_PRIORS,
    LIKELIHOODS,
    st.tuples(st.floats(1, 4), st.floats(1, 4)),
    st.integers(10, 60),
    st.booleans(),
)
def test_ordinary_models(method, first, second, likelihood, truth, size, censored):
    source = likelihood(*truth)
    # The posterior of a uniform's ends peaks at a jump, where there is no curvature to use.
    with ORDINARY.refusals(isinstance(source, po.Uniform)):
        data = source.sample(size, rng=size)
        if censored:
            limit = np.quantile(data, 0.8, method="higher")
            data = po.Censored(np.minimum(data, limit), np.where(data > limit, np.inf, data))
        second = second.independent_copy() if isinstance(second, po.Variable) else second
        assert_method_is_sound(po.Model({"a": first, "b": second}, likelihood, data), method)


@few
@given(PRIORS, PRIORS, LIKELIHOODS, DATA, st.booleans(), st.sampled_from([None, *METHODS]))
def test_extreme_models(first, second, likelihood, data, censored, method):
    with named_errors():
        priors = {"a": first[0](*first[1:]), "b": second[0](*second[1:])}
        if censored:
            data = po.Censored(data, [2 * x if i % 2 else np.inf for i, x in enumerate(data)])
        assert_method_is_sound(po.Model(priors, likelihood, data), method)


@given(
    st.sampled_from([ORDINARY, EXTREME]).flatmap(
        lambda r: st.tuples(st.just(r.is_ordinary), r.positive, r.positive, r.counts, r.positive)
    )
)
@example((False, 417, 1e70, 6, 1e-266))
@example((False, 1e-9, 10**1e-6, 0, 1))
def test_quadrature_against_a_conjugate_evidence(case):
    is_ordinary, shape, rate, events, exposure = case
    with (ORDINARY if is_ordinary else EXTREME).refusals(), mp.workdps(650):
        priors = {"x": po.Gamma(shape, rate=rate)}
        found = po.quadrature(po.Model(priors, lambda x: po.Poisson(exposure * x), events))
        a, b, y, t = map(mp.mpf, (shape, rate, events, exposure))
        exact = mp.loggamma(a + y) - mp.loggamma(a) - mp.loggamma(y + 1)
        exact += a * mp.log(b / (b + t)) + y * mp.log(t / (b + t))
        assert abs(found.log_evidence.value - exact) <= 10 * found.log_evidence.error + 1e-12


def assert_groups_are_sound(name, columns, method):
    fit = assert_fits_soundly(getattr(po.models, name)(*columns), method)
    groups = fit.groups()
    ends = {"beta_binomial": (0, 1), "gamma_poisson": (0, np.inf)}.get(name, (-np.inf, np.inf))
    assert_sound(po.interval(groups, draws=1000, rng=0), *ends)
    assert_sound(po.mean(groups, draws=1000, rng=0), *ends)


@few
@pytest.mark.parametrize("name", po.models.__all__)
@pytest.mark.parametrize("method", METHODS[1:], ids=METHOD_NAMES[1:])
@given(st.integers(6, 40), st.integers(20, 500), st.floats(0.01, 0.5), st.integers(0, 2**32))
def test_ordinary_groups(name, method, groups, size, spread, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(size // 2, size, groups)
    counts = rng.binomial(sizes, expit(rng.normal(-1, spread, groups)))
    is_counts = name in ("beta_binomial", "gamma_poisson")
    columns = (counts, sizes) if is_counts else (counts / sizes, 0.5 / np.sqrt(sizes))
    assert_groups_are_sound(name, columns, method)


@few
@pytest.mark.parametrize("name", po.models.__all__)
@given(
    st.one_of(
        st.lists(st.tuples(COUNTS, COUNTS).map(sorted), max_size=4),
        st.lists(st.tuples(COUNTS, POSITIVE), max_size=4),
        st.lists(st.tuples(NUMBERS, NUMBERS), max_size=4),
    ),
    st.sampled_from(METHODS),
)
def test_extreme_groups(name, rows, method):
    with named_errors():
        assert_groups_are_sound(name, np.reshape(rows, (-1, 2)).T, method)
