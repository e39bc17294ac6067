"""Whatever the model and the data, a fit gives a sound answer or a named error."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit

import posterity as po
from tests.test_properties import NUMBERS, ORDINARY, POSITIVE, assert_sound, named_errors

few = settings(max_examples=max(settings().max_examples // 4, 10))
COUNTS = st.one_of(st.integers(0, 30), st.integers(0, 10**9), POSITIVE.map(np.floor))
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
        st.one_of(ORDINARY, POSITIVE),
        st.one_of(ORDINARY, POSITIVE),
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
DATA = st.one_of([st.lists(each, max_size=4) for each in (COUNTS, ORDINARY, POSITIVE, NUMBERS)])
METHODS = [po.laplace, lambda m: po.fit(m, rng=0), lambda m: po.importance(m, draws=2000, rng=0)]


def assert_fits_soundly(model, method):
    fit = method(model)
    assert np.isfinite(fit.log_evidence.value)
    assert_sound(fit.log_evidence)
    for coordinate in model.problem().coordinates:
        ends = po.interval(fit[coordinate.name], rng=0)
        assert_sound(ends, coordinate.low, coordinate.high)
    return fit


@few
@given(PRIORS, PRIORS, LIKELIHOODS, DATA, st.booleans(), st.sampled_from([None, *METHODS]))
def test_models(first, second, likelihood, data, censored, method):
    with named_errors():
        priors = {"a": first[0](*first[1:]), "b": second[0](*second[1:])}
        if censored:
            data = po.Censored(data, [2 * x if i % 2 else np.inf for i, x in enumerate(data)])
        model = po.Model(priors, likelihood, data)
        if method is None:
            assert not np.isnan(list(po.map_estimate(model).values())).any()
        else:
            assert_fits_soundly(model, method)


@given(POSITIVE, POSITIVE, COUNTS, POSITIVE)
@example(417, 1e70, 6, 1e-266)
@example(1e-9, 10**1e-6, 0, 1)
def test_quadrature_against_a_conjugate_evidence(shape, rate, events, exposure):
    with named_errors(), mp.workdps(650):
        priors = {"x": po.Gamma(shape, rate=rate)}
        found = po.quadrature(po.Model(priors, lambda x: po.Poisson(exposure * x), events))
        a, b, y, t = map(mp.mpf, (shape, rate, events, exposure))
        exact = mp.loggamma(a + y) - mp.loggamma(a) - mp.loggamma(y + 1)
        exact += a * mp.log(b / (b + t)) + y * mp.log(t / (b + t))
        assert abs(found.log_evidence.value - exact) <= 10 * found.log_evidence.error + 1e-12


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
def test_groups(name, rows, method):
    with named_errors():
        fit = assert_fits_soundly(getattr(po.models, name)(*np.reshape(rows, (-1, 2)).T), method)
        groups = fit.groups()
        low, high = {"beta_binomial": (0, 1), "gamma_poisson": (0, np.inf)}.get(
            name, (-np.inf, np.inf)
        )
        assert_sound(po.interval(groups, draws=1000, rng=0), low, high)
        assert_sound(po.mean(groups, draws=1000, rng=0), low, high)
