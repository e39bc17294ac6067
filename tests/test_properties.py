"""Whatever it is given, a public call gives a sound answer or a named error.

`pytest --hypothesis-profile=thorough tests/test_properties.py` searches much further.
"""

import contextlib
import warnings

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posterity as po
from tests.distributions.families import FAMILIES

MAGNITUDES = st.floats(-300, 300).map(lambda power: 10.0**power)
ORDINARY = st.floats(-3, 4).map(lambda power: 10.0**power)
POSITIVE = st.one_of(ORDINARY, MAGNITUDES, st.integers(1, 10**6).map(float), st.floats(1e-9, 1))
NUMBERS = st.one_of(
    POSITIVE, POSITIVE, POSITIVE.map(lambda x: -x), st.sampled_from([0, np.inf, -np.inf, np.nan])
)
LEVELS = st.one_of(st.floats(1e-6, 1 - 1e-6), st.floats(-300, -1).map(lambda power: 10.0**power))
# Around every vector width, buffer and block.
SIZES = st.sampled_from([0, 1, 2, 4, 8, 16, 512, 1024, 32_768, 65_536]).flatmap(
    lambda n: st.integers(max(n - 1, 0), n + 1)
)
every_family = pytest.mark.parametrize("row", FAMILIES.values(), ids=FAMILIES)


@contextlib.contextmanager
def named_errors():
    """Lets through only the errors that posterity raises itself, with its own words."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", po.ComputationWarning)
            yield
    except (po.ComputationError, po.ComputationWarning):
        pass
    except (ValueError, TypeError) as error:
        last = pytest.ExceptionInfo.from_exception(error).traceback[-1]
        compiled = str(last.path).endswith((".pyx", ".pxd"))
        if "posterity" not in str(last.path) or not (compiled or "raise " in str(last.statement)):
            raise


def parameters_of(row, values=POSITIVE):
    return st.tuples(*[values] * len(row.ordinary[0]))


DISTRIBUTIONS = st.sampled_from(list(FAMILIES.values())).flatmap(
    lambda row: st.tuples(st.just(row.build), parameters_of(row))
)


def build(recipe):
    return recipe[0](*recipe[1])


def assert_sound(estimate, low=-np.inf, high=np.inf):
    assert np.all((low <= estimate.value) & (estimate.value <= high)), estimate
    assert estimate.method == "laplace" or np.all(estimate.error >= 0), estimate


@every_family
@given(data=st.data(), point=NUMBERS, level=LEVELS, size=SIZES)
def test_methods_of_distributions(row, data, point, level, size):
    parameters = data.draw(st.one_of(parameters_of(row), parameters_of(row, NUMBERS)))
    with named_errors():
        x = row.build(*parameters)
        low, high = x.support
        draws = x.sample(size, rng=0)
        assert np.all((low <= draws) & (draws <= high))
        assert low <= x.ppf(level) <= high
        assert low <= x.isf(level) <= high
        assert x.cdf(point) + x.sf(point) == pytest.approx(1, abs=1e-8)
        assert np.exp(x.logcdf(point)) == pytest.approx(x.cdf(point), rel=1e-8, abs=1e-270)
        assert np.exp(x.logsf(point)) == pytest.approx(x.sf(point), rel=1e-8, abs=1e-270)
        assert low <= x.mean() <= high * (1 + 1e-15 * np.sign(high))
        assert x.std() >= 0


@every_family
@given(data=st.data(), point=POSITIVE)
def test_log_densities_against_mpmath(row, data, point):
    parameters = data.draw(parameters_of(row))
    with named_errors():
        x = row.build(*parameters)
        counts = hasattr(x.sample(rng=0), "__index__")
        point = np.floor(point) if counts else point
        if not x.support[0] < point < min(x.support[1], 2.0**53 if counts else np.inf):
            return
        with mp.workdps(650):
            expected = row.log_density(*map(mp.mpf, (point, *parameters)))
            nudged = row.log_density(
                *map(mp.mpf, (point * (1 - (not counts) * 4e-16), *parameters))
            )
        if mp.isfinite(expected) and abs(expected) < 1e300:
            slack = 2e-12 + float(abs(nudged - expected))
            assert (x.logpmf if counts else x.logpdf)(point) == pytest.approx(
                float(expected), rel=1e-11, abs=slack
            )


@given(DISTRIBUTIONS, SIZES, st.sampled_from([1, 3, -2]))
def test_strides_and_sizes_change_nothing(recipe, size, stride):
    with named_errors():
        x = build(recipe)
        values = x.sample(size, rng=0)
        method = x.logpmf if values.dtype == np.int64 else x.logpdf
        strided = np.empty(size * abs(stride))[::stride]
        strided[:] = values
        np.testing.assert_allclose(
            method(strided)[-3:], [method(value) for value in values[-3:]], rtol=1e-11, atol=1e-12
        )


EXPRESSIONS = st.sampled_from(
    [
        lambda x, y: x,
        lambda x, y: np.log(x),
        lambda x, y: 3 - 2 * np.exp(x),
        lambda x, y: x**2,
        lambda x, y: x - y,
        lambda x, y: x * y,
        lambda x, y: x / y,
        lambda x, y: np.maximum(x, y),
    ]
)


@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
@pytest.mark.parametrize("summary", [po.mean, po.std, po.prob, po.interval, po.hdi, po.hdr])
@given(DISTRIBUTIONS, DISTRIBUTIONS, EXPRESSIONS, NUMBERS)
def test_summaries_of_expressions(summary, method, first, second, expression, threshold):
    with named_errors():
        x = expression(build(first), build(second))
        options = {"method": method, "draws": 500, "rng": 0}
        if summary is po.prob:
            assert_sound(summary(x > threshold, **options), 0, 1)
        else:
            found = summary(x, **options)
            assert_sound(found, 0 if summary is po.std else -np.inf)
            assert not found.shape or np.all(found.value[..., 0] <= found.value[..., 1])


@pytest.mark.parametrize(
    "summary", [po.mean, po.var, po.interval, po.hdi, po.hdr, lambda x: po.trace(x).estimate]
)
@given(
    st.lists(st.tuples(NUMBERS, st.one_of(POSITIVE, st.just(0))), max_size=20),
    st.booleans(),
    st.sampled_from([1, 200]),
)
def test_summaries_of_draws(summary, rows, weighted, repeats):
    values, weights = np.tile(np.reshape(rows, (-1, 2)).T, repeats)
    with named_errors():
        assert_sound(summary(po.Draws(values, weights if weighted else None)))


@given(
    st.sampled_from([po.Beta, po.Gamma, po.Normal, po.LogNormal]),
    LEVELS,
    LEVELS,
    POSITIVE,
    POSITIVE,
)
def test_from_quantiles(family, p, q, x, y):
    with named_errors():
        wanted = dict(zip(sorted([p, q]), sorted([x, y]), strict=True))
        prior = family.from_quantiles(wanted)
        for level, value in wanted.items():
            slack = 1e-6 * value + 1e-12 * max(x, y) * (family is po.Normal)
            assert prior.cdf(value - slack) <= level * (1 + 1e-6)
            assert prior.cdf(value + slack) >= level * (1 - 1e-6)


@given(POSITIVE, POSITIVE, NUMBERS, NUMBERS)
def test_updates(a, b, x, y):
    for update in (
        lambda: po.Beta(a, b).update(successes=x, trials=y),
        lambda: po.Gamma(a, rate=b).update(events=x, exposure=y),
        lambda: po.Normal(a, b).update(estimate=x, se=y),
        lambda: po.Dirichlet([a, b]).update(counts=[x, y]),
        lambda: po.NormalInverseGamma(0, a, 2, b).update(n=5, mean=x, sd=y),
        lambda: po.Mixture([po.Normal(0, a), po.Normal(1, b)], [0.5, 0.5]).update(estimate=x, se=y),
    ):
        with named_errors():
            assert not np.isnan(update().sample(9, rng=0)).any()


@given(NUMBERS, NUMBERS)
def test_special_functions(x, y):
    for function, exact in (
        (po.special.lbeta, lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)),
        (po.special.log_rising_factorial, lambda a, b: mp.loggamma(a + b) - mp.loggamma(a)),
    ):
        with named_errors(), mp.workdps(650):
            assert function(x, y) == pytest.approx(
                float(exact(mp.mpf(x), mp.mpf(y))), rel=1e-14, abs=1e-14
            )


@given(st.lists(DISTRIBUTIONS, min_size=1, max_size=3), st.sampled_from([1, -1]))
def test_compare(recipes, sign):
    with named_errors():
        arms = [build(recipe) for recipe in recipes]
        found = po.compare(arms, "highest" if sign > 0 else "lowest")
        assert_sound(found.prob_best, 0, 1)
        assert_sound(found.expected_loss, 0)
        assert found.prob_best.value.sum() == pytest.approx(1, abs=1e-8)
        # Every arm's mean and loss add up to the mean of the best.
        merits = sign * np.array([arm.mean() for arm in arms])
        known = np.isfinite(merits) & np.isfinite(found.expected_loss.value)
        totals = (merits[known] + found.expected_loss.value[known]).tolist()
        slack = 2 * found.expected_loss.error.max() + 1e-12 * np.abs(merits[known]).max(initial=0)
        assert totals == pytest.approx(totals[:1] * len(totals), abs=slack)


@given(DISTRIBUTIONS, st.integers(0, 17), st.sampled_from([np.max, np.median, min]))
def test_predictive_check(recipe, size, statistic):
    with named_errors():
        x = build(recipe)
        data = x.sample(size, rng=1)
        with np.errstate(over="ignore"):  # in the statistic
            check = po.predictive_check(x, data, statistic, draws=300, rng=0)
        assert_sound(check.p_upper, 0, 1)
        assert_sound(check.p_lower, 0, 1)
        assert check.p_upper.value + check.p_lower.value >= 1 - 1e-12
        if statistic is np.max:  # draws that round to the observed value can only add to it
            assert check.p_lower.value >= x.cdf(np.nextafter(data.max(), -np.inf)) ** size - 0.15
