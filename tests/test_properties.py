"""Ordinary inputs get a sound answer; extreme ones get that or a named error.

`pytest --hypothesis-profile=thorough tests/test_properties.py` searches much further.
"""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import posterity as po
from tests.distributions.families import FAMILIES
from tests.properties import EXTREME, ORDINARY, assert_sound, both_regimes

# Around every vector width, buffer and block.
SIZES = st.sampled_from([0, 1, 2, 4, 8, 16, 512, 1024, 32_768, 65_536]).flatmap(
    lambda n: st.integers(max(n - 1, 0), n + 1)
)
every_family = pytest.mark.parametrize("row", FAMILIES.values(), ids=FAMILIES)


def build(recipe):
    return recipe[0](*recipe[1])


def is_count(x):
    return x.sample(1, rng=0).dtype == np.int64


def tail_index(recipe):
    """The order from which the distribution has no moments."""
    family, parameters = recipe
    if family in (po.Cauchy, po.HalfCauchy):
        return 1
    if family is po.GEV:
        return 1 / parameters[2] if parameters[2] > 0 else np.inf
    power_laws = [FAMILIES[name].build for name in ("StudentT", "InverseGamma", "Pareto")]
    return parameters[0] if family in power_laws else np.inf


@both_regimes
@every_family
@given(data=st.data(), size=SIZES)
def test_methods_of_distributions(regime, row, data, size):
    parameters = data.draw(regime.parameters(row))
    point, level = data.draw(regime.numbers), data.draw(regime.levels)
    with regime.refusals():
        x = row.build(*parameters)
        low, high = x.support
        draws = x.sample(size, rng=0)
        assert np.all((low <= draws) & (draws <= high))
        assert low <= x.ppf(level) <= high
        assert low <= x.isf(level) <= high
        assert x.cdf(point) + x.sf(point) == pytest.approx(1, abs=1e-8)
        assert np.exp(x.logcdf(point)) == pytest.approx(x.cdf(point), rel=1e-8, abs=1e-270)
        assert np.exp(x.logsf(point)) == pytest.approx(x.sf(point), rel=1e-8, abs=1e-270)
        with regime.refusals(tail_index((row.build, parameters)) <= 1):
            assert low <= x.mean() <= high * (1 + 1e-15 * np.sign(high))
            assert x.std() >= 0


@both_regimes
@every_family
@given(data=st.data())
def test_log_densities_against_mpmath(regime, row, data):
    parameters = data.draw(regime.parameters(row))
    with regime.refusals():
        x = row.build(*parameters)
        counts = is_count(x)
        point = data.draw(regime.levels.map(x.ppf) if regime.is_ordinary else regime.positive)
        point = float(np.floor(point) if counts else point)
        low, high = x.support
        if not (low <= point <= min(high, 2.0**53) if counts else low < point < high):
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


@both_regimes
@given(data=st.data(), size=SIZES, stride=st.sampled_from([1, 3, -2]))
def test_strides_and_sizes_change_nothing(regime, data, size, stride):
    recipe = data.draw(regime.recipes())
    with regime.refusals():
        x = build(recipe)
        values = x.sample(size, rng=0)
        method = x.logpmf if values.dtype == np.int64 else x.logpdf
        strided = np.empty(size * abs(stride))[::stride]
        strided[:] = values
        np.testing.assert_allclose(
            method(strided)[-3:], [method(value) for value in values[-3:]], rtol=1e-11, atol=1e-12
        )


EXPRESSIONS = {
    "x": lambda x, y: x,
    "log": lambda x, y: np.log(x),
    "exp": lambda x, y: 3 - 2 * np.exp(x),
    "square": lambda x, y: x**2,
    "difference": lambda x, y: x - y,
    "product": lambda x, y: x * y,
    "ratio": lambda x, y: x / y,
    "maximum": lambda x, y: np.maximum(x, y),
}


def may_have_no_answer(summary, name, first, second):
    """Whether an expression of ordinary distributions can be undefined, or lack the summary."""
    x, y = build(first), build(second)
    if name == "log" and (is_count(x) or x.support[0] < 0):
        return True
    if (name == "ratio" and is_count(y)) or (name == "exp" and x.isf(1e-9) > 100):
        return True
    if summary not in (po.mean, po.std):
        return False
    # Monte Carlo needs twice the moment that it estimates, with room to see that it exists.
    return name in ("ratio", "exp") or min(tail_index(first), tail_index(second)) < 20


@both_regimes
@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
@pytest.mark.parametrize("summary", [po.mean, po.std, po.prob, po.interval, po.hdi, po.hdr])
@given(data=st.data(), name=st.sampled_from(list(EXPRESSIONS)))
def test_summaries_of_expressions(regime, summary, method, data, name):
    first, second = data.draw(regime.recipes()), data.draw(regime.recipes())
    threshold = data.draw(regime.numbers)
    with regime.refusals(regime.is_ordinary and may_have_no_answer(summary, name, first, second)):
        x = EXPRESSIONS[name](build(first), build(second))
        options = {"method": method, "rng": 0} | ({} if regime.is_ordinary else {"draws": 500})
        if summary is po.prob:
            assert_sound(summary(x > threshold, **options), 0, 1)
        else:
            found = summary(x, **options)
            assert_sound(found, 0 if summary is po.std else -np.inf)
            assert not found.shape or np.all(found.value[..., 0] <= found.value[..., 1])


def traced(x):
    return po.trace(x).estimate


summaries_of_draws = pytest.mark.parametrize(
    "summary", [po.mean, po.var, po.interval, po.hdi, po.hdr, traced]
)


@summaries_of_draws
@given(ORDINARY.recipes(), st.integers(1000, 5000), st.booleans(), st.integers(0, 2**32))
def test_summaries_of_ordinary_draws(summary, recipe, size, weighted, seed):
    values = build(recipe).sample(size, rng=seed)
    weights = np.random.default_rng(seed).exponential(size=size) if weighted else None
    is_moment = summary in (po.mean, po.var, traced)
    with ORDINARY.refusals(is_moment and tail_index(recipe) < 10):
        found = summary(po.Draws(values, weights))
        assert_sound(found, *((0, np.inf) if summary is po.var else (values.min(), values.max())))


@summaries_of_draws
@given(
    st.lists(st.tuples(EXTREME.numbers, st.one_of(EXTREME.positive, st.just(0))), max_size=20),
    st.booleans(),
    st.sampled_from([1, 200]),
)
def test_summaries_of_extreme_draws(summary, rows, weighted, repeats):
    values, weights = np.tile(np.reshape(rows, (-1, 2)).T, repeats)
    with EXTREME.refusals():
        assert_sound(summary(po.Draws(values, weights if weighted else None)))


@both_regimes
@given(data=st.data(), family=st.sampled_from([po.Beta, po.Gamma, po.Normal, po.LogNormal]))
def test_from_quantiles(regime, data, family):
    if regime.is_ordinary:
        p, q = data.draw(st.floats(0.01, 0.4)), data.draw(st.floats(0.6, 0.99))
        y = data.draw(st.floats(0.001, 0.99) if family is po.Beta else regime.positive)
        x = y * data.draw(st.floats(0.01, 0.99))
    else:
        p, q, x, y = map(data.draw, [regime.levels] * 2 + [regime.positive] * 2)
    with regime.refusals():
        wanted = dict(zip(sorted([p, q]), sorted([x, y]), strict=True))
        prior = family.from_quantiles(wanted)
        for level, value in wanted.items():
            slack = 1e-6 * value + 1e-12 * max(x, y) * (family is po.Normal)
            assert prior.cdf(value - slack) <= level * (1 + 1e-6)
            assert prior.cdf(value + slack) >= level * (1 - 1e-6)


@both_regimes
@given(data=st.data())
def test_updates(regime, data):
    a, b = data.draw(regime.positive), data.draw(regime.positive)
    x = data.draw(regime.numbers)
    y = data.draw(regime.positive if regime.is_ordinary else regime.numbers)
    k, n = sorted(map(data.draw, [regime.counts] * 2)) if regime.is_ordinary else (x, y)
    for update in (
        lambda: po.Beta(a, b).update(successes=k, trials=n),
        lambda: po.Gamma(a, rate=b).update(events=k, exposure=y),
        lambda: po.Normal(a, b).update(estimate=x, se=y),
        lambda: po.Dirichlet([a, b]).update(counts=[k, n]),
        lambda: po.NormalInverseGamma(0, a, 2, b).update(n=5, mean=x, sd=y),
        lambda: po.Mixture([po.Normal(0, a), po.Normal(1, b)], [0.5, 0.5]).update(estimate=x, se=y),
    ):
        with regime.refusals():
            assert not np.isnan(update().sample(9, rng=0)).any()


@given(EXTREME.numbers, EXTREME.numbers)
def test_special_functions(x, y):
    for function, exact in (
        (po.special.lbeta, lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)),
        (po.special.log_rising_factorial, lambda a, b: mp.loggamma(a + b) - mp.loggamma(a)),
    ):
        with ORDINARY.refusals(not (0 < x < np.inf and 0 < y < np.inf)), mp.workdps(650):
            assert function(x, y) == pytest.approx(
                float(exact(mp.mpf(x), mp.mpf(y))), rel=1e-14, abs=1e-14
            )


CONTINUOUS = tuple(row for row in FAMILIES.values() if not is_count(row.build(*row.ordinary[0])))


@both_regimes
@given(data=st.data(), sign=st.sampled_from([1, -1]))
def test_compare(regime, data, sign):
    if regime.is_ordinary:
        recipes = data.draw(st.lists(regime.recipes(CONTINUOUS), min_size=2, max_size=3))
        assume(min(map(tail_index, recipes)) > 1)  # or there is no expected loss
    else:
        recipes = data.draw(st.lists(regime.recipes(), min_size=1, max_size=3))
    with regime.refusals():
        arms = [build(recipe) for recipe in recipes]
        found = po.compare(arms, "highest" if sign > 0 else "lowest", rng=0)
        assert_sound(found.prob_best, 0, 1)
        assert_sound(found.expected_loss, 0)
        assert found.prob_best.value.sum() == pytest.approx(1, abs=1e-8)
        # Every arm's mean and loss add up to the mean of the best.
        merits = sign * np.array([arm.mean() for arm in arms])
        known = np.isfinite(merits) & np.isfinite(found.expected_loss.value)
        totals = (merits[known] + found.expected_loss.value[known]).tolist()
        slack = 2 * found.expected_loss.error.max() + 1e-12 * np.abs(merits[known]).max(initial=0)
        assert totals == pytest.approx(totals[:1] * len(totals), abs=slack)


@both_regimes
@given(data=st.data(), size=st.integers(0, 17), statistic=st.sampled_from([np.max, np.median, min]))
def test_predictive_check(regime, data, size, statistic):
    recipe = data.draw(regime.recipes())
    with regime.refusals(size == 0):
        x = build(recipe)
        observed = x.sample(size, rng=1)
        with np.errstate(over="ignore"):  # in the statistic
            check = po.predictive_check(x, observed, statistic, draws=300, rng=0)
        assert_sound(check.p_upper, 0, 1)
        assert_sound(check.p_lower, 0, 1)
        assert check.p_upper.value + check.p_lower.value >= 1 - 1e-12
        if statistic is np.max:  # draws that round to the observed value can only add to it
            below = x.cdf(np.nextafter(observed.max(), -np.inf))
            assert check.p_lower.value >= below**size - 0.15
