"""The incomplete beta and gamma functions and their inverses against mpmath.

An error may be a few roundings of the result, and a few of x.
"""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import posterity as po
from posterity._kernels.distributions import quantiles, tails
from tests.distributions.families import lbeta
from tests.kernels.test_special import around
from tests.properties import EXTREME

DEPTHS = np.array([1e-280, 1e-60, 1e-9, 1e-3, 0.02, 0.079, 0.081, 0.3, 0.499])


def lower_beta(x, a, b):
    """The textbook continued fraction (DLMF 8.17.22), which the kernel does not use."""
    value, c, d, step = mp.mpf(1), mp.mpf(1), 0, 0
    while step < 2 or abs(c * d - 1) > 1e6 * mp.eps or step % 2 == 0:
        step += 1
        m = step // 2
        term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x
        term /= (a + step - 1) * (a + step)
        c, d = 1 + term / c, 1 / (1 + term * d)
        value *= c * d
    return mp.exp(a * mp.log(x) + b * mp.log1p(-x) - lbeta(a, b)) / a / value


def exact_beta(x, y, a, b):
    """Both tails, and the density of the logit."""
    density = mp.exp(a * mp.log(x) + b * mp.log(y) - lbeta(a, b))
    if x * (b + 1) < y * (a + 1):
        return (lower := lower_beta(x, a, b)), 1 - lower, density
    return 1 - (upper := lower_beta(y, b, a)), upper, density


def beta(x, a, b):
    lower, upper, density = exact_beta(x, 1 - x, a, b)
    return lower, upper, density / (1 - x)


def logit_beta(u, a, b):
    return exact_beta(1 / (1 + mp.exp(-u)), 1 / (1 + mp.exp(u)), a, b)


def gamma(x, a, rate):
    z = x * rate
    density = mp.exp(a * mp.log(z) - z - mp.loggamma(a))
    if z < a + 1:
        return (lower := density / a * mp.hyp1f1(1, a + 1, z, maxterms=10**6)), 1 - lower, density
    return 1 - (upper := mp.gammainc(a, z, regularized=True)), upper, density


def log_gamma(u, a):
    return gamma(mp.exp(u), a, 1)


def student_t(t, df, _, scale):
    square = (t / scale) ** 2
    _, outside, density = exact_beta(square / (df + square), df / (df + square), 0.5, df / 2)
    return *(outside / 2, 1 - outside / 2)[:: 1 if t < 0 else -1], density


def normal(z, *_):
    return mp.ncdf(z), mp.ncdf(-z), abs(z) * mp.npdf(z)


def half_normal(x, scale):
    z = x / scale
    return mp.erf(z / mp.sqrt(2)), mp.erfc(z / mp.sqrt(2)), 2 * z * mp.npdf(z)


def half_cauchy(x, scale):
    z = x / scale
    return tuple(each / (mp.pi / 2) for each in (mp.atan(z), mp.atan(1 / z), z / (1 + z * z)))


def double_exponential(x, _, scale):
    z = abs(x) / scale
    return *(mp.exp(-z) / 2, 1 - mp.exp(-z) / 2)[:: 1 if x < 0 else -1], z * mp.exp(-z) / 2


def check(exact, x, *parameters):
    """`exact` gives both tails, and their slope in log x, or in x if that is a log itself."""
    tail, inverse = getattr(tails, exact.__name__), getattr(quantiles, exact.__name__)
    x = x[np.isfinite(x) & (np.abs(x) > 1e-300) & ((x < 1) | (exact is not beta))]
    assert len(x) > 2
    with mp.workdps(45 + int(max(abs(np.log10(each or 1)) for each in parameters))):
        rows = [exact(*map(mp.mpf, (point, *parameters))) for point in x]
        logs = [
            [mp.log(p) if p < 0.5 else mp.log1p(-q) for p, q in (r[:2], r[1::-1])] for r in rows
        ]
    *both, slope = np.array(rows, float).T
    is_log = exact in (log_gamma, logit_beta)
    unit, rounding = (np.ones_like(x), 1 + np.abs(x)) if is_log else (np.abs(x), 1)
    if exact is student_t:  # where its square nears overflow, t is held as a log too
        rounding = np.where(unit > 1e152 * np.sqrt(parameters[0]), np.log(unit), 1)
    for upper, (expected, log) in enumerate(zip(both, np.array(logs, float).T, strict=True)):
        allowed = 5e-15 * expected + 1e-15 * (slope * rounding) + 1e-305
        assert np.all(np.abs(tail(x, *parameters, upper, 0) - expected) <= allowed)
        assert_allclose(tail(x, *parameters, upper, 1), log, rtol=2e-12, atol=1e-305)
        lesser = (expected <= 0.5) & (expected > 1e-300)
        found, at = inverse(expected[lesser], *parameters, upper), x[lesser]
        assert np.all(np.abs(found - at) <= unit[lesser] * (allowed[lesser] / slope[lesser]))


def spread_out(exact, *parameters):
    """Only where to look: what is expected there comes from mpmath."""
    return getattr(quantiles, exact.__name__)(DEPTHS, *parameters, [[0], [1]]).ravel()


def either_side_of(function, level, *brackets):
    return around(
        *(
            float(mp.findroot(lambda x: function(x) - level, at, "bisect", verify=False))
            for at in brackets
        )
    )


def reach(lesser_shape):
    """The deviance at which the uniform expansion ends."""
    return lesser_shape * (0.5 if lesser_shape < 2000 else 0.005)


def test_normal():
    cutoff = np.sqrt(2) * float(mp.erfinv(mp.sqrt(-mp.expm1(-6))))
    points = [np.linspace(-39, 39, 200), np.linspace(-4, 4, 200), around(cutoff, -cutoff, 1e-20)]
    check(normal, np.concatenate(points), 0, 1)
    assert (tails.normal(0, 0, 1, 0, 0), quantiles.normal(0.5, 0, 1, 0)) == (0.5, 0)


@pytest.mark.parametrize("exact", [half_normal, half_cauchy])
def test_halves(exact):
    points = [spread_out(exact, 3), np.linspace(0.01, 12, 100), 3 * around(0.4142, 0.6745, 1)]
    check(exact, np.concatenate(points), 3)
    check(exact, np.append(around(1e-105), [1e-290, 1e200, 1e-150]), 1e200)


def test_cauchy_tails_where_the_scaled_value_overflows():
    points = np.append(around(1e105), [1e290, 1e-200, 1e150])
    check(half_cauchy, points, 1e-200)
    expected = tails.half_cauchy(points, 1e-200, 1, 1) - np.log(2)
    assert_allclose(tails.student_t(points, 1, 0, 1e-200, 1, 1), expected, rtol=1e-15)


def test_double_exponential():
    check(double_exponential, np.append(spread_out(double_exponential, 0, 3), [-3e3, 3e3]), 0, 3)


@pytest.mark.parametrize("a", [1e-30, 1e-3, 0.3, 0.5, *around(1, 15), 4.2, 40, 219, 1999, 2000])
def test_gamma(a):
    points = [spread_out(gamma, a, 1), around(a, a + 1, a / 4), [0.01, 3, 30]]
    if a >= 15:
        points.append(
            a * either_side_of(lambda r: r - 1 - mp.log(r), reach(a) / a, (0.1, 1), (1, 4))
        )
    check(gamma, np.concatenate(points), a, 1)
    check(log_gamma, np.append(spread_out(log_gamma, a), around(np.log(1e-305))), a)


def test_gamma_where_the_scaled_value_underflows():
    check(gamma, np.append(around(1e-105), [1e-290, 1e-200]), 1e-3, 1e-200)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *[(1e-20, 1e-3), (0.01, 0.02), (0.5, 0.5), (0.05, 300), (40, 0.2), (2.5, 7.5), (0.3, 1e15)],
        *[(1, 1), (1, 7), (0.3, 1), (0.5, 1), (0.5, 2), (14, 4), (12, 13), (13, 13), (1e9, 2.5)],
        *[(14.999, 15), (15, 15), (15, 1e6), (442, 420), (2e4, 17), (1999, 2e3), (2e3, 9e3)],
    ],
)
def test_beta(a, b):
    mean = a / (a + b)
    points = [spread_out(beta, a, b), around(mean, mean / 4, (a + 1) / (a + b + 2), 0.5)]
    if min(a, b) >= 15:

        def deviance(x):
            return a * mp.log(mean / x) + b * mp.log((1 - mean) / (1 - x))

        brackets = (mean / 10, mean), (mean, 1 - (1 - mean) / 10 if a > b / 5 else 4 * mean)
        points.append(either_side_of(deviance, reach(min(a, b)), *brackets))
    check(beta, np.concatenate(points), a, b)
    check(logit_beta, np.append(spread_out(logit_beta, a, b), [-800, 800]), a, b)


@pytest.mark.parametrize("df", [1e-3, 0.4, 1, 1.9, 2, 4, 4.5, 30, 1e3, 1e12])
def test_student_t(df):
    points = np.append(spread_out(student_t, df, 0, 1), around(1e-9, np.sqrt(df) * 10**152.5))
    check(student_t, points, df, 0, 1)


def test_infinite_degrees_of_freedom_give_the_normal():
    z = np.array([-1e150, -50, -1.8, -1e-200, 0, 0.3, 2])
    assert_allclose(po.StudentT(np.inf).logcdf(z), [float(mp.log(mp.ncdf(at))) for at in z], 2e-14)
    assert_allclose(po.StudentT(np.inf).ppf(DEPTHS), po.Normal(0, 1).ppf(DEPTHS), 4e-15)


@pytest.mark.parametrize("a", around(1e22))
def test_quantiles_at_huge_shapes_are_nearly_normal(a):
    scores = np.array([-30, -1, 2])
    levels = [float(mp.ncdf(z)) for z in scores]
    assert_allclose(po.Gamma(a, rate=1).ppf(levels), a + scores * a**0.5, rtol=4e-16)


@pytest.mark.parametrize("name", ["student_t", "logit_beta"])
def test_closed_forms_serve_single_entries_of_a_batch(name):
    shapes, levels = np.resize([1, 1, 2.5], 50), np.linspace(0.01, 0.99, 50)
    parameters = np.broadcast_arrays(*((shapes, 0, 2) if name == "student_t" else (shapes, 1)))
    for kernel, flags in (getattr(quantiles, name), [0]), (getattr(tails, name), [1, 1]):
        singly = [kernel(*each, *flags) for each in zip(levels, *parameters, strict=True)]
        assert_array_equal(kernel(levels, *parameters, *flags), singly)


def test_ties_of_small_counts_are_exact():
    x = po.Binomial(4, 0.5)
    assert x.cdf([0, 1, 2, 3]).tolist() == [1 / 16, 5 / 16, 11 / 16, 15 / 16]
    assert x.ppf([1 / 16, 5 / 16, 11 / 16, 15 / 16]).tolist() == [0, 1, 2, 3]
    trials = np.arange(1, 200, 2)
    assert_array_equal(po.Binomial(trials, 0.5).ppf(0.5), trials // 2)


def test_a_value_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    a, b = np.round(10 ** rng.uniform(-2, 3, (2, 300)), 1) + 0.1
    levels = rng.random(300) ** 4
    x = quantiles.beta(levels, a, b, 0)
    assert_array_equal(x, [quantiles.beta(*each, 0) for each in zip(levels, a, b, strict=True)])
    for log in (0, 1):
        singly = [tails.beta(*each, 1, log) for each in zip(x, a, b, strict=True)]
        assert_array_equal(tails.beta(x, a, b, 1, log), singly)


@pytest.mark.parametrize("name", ["gamma", "log_gamma", "beta", "logit_beta", "student_t"])
@given(
    EXTREME.positive,
    EXTREME.positive,
    EXTREME.numbers,
    st.one_of(EXTREME.levels, st.sampled_from([0, 0.5, 1])),
    st.booleans(),
)
def test_any_arguments_give_sound_answers(name, a, b, x, level, upper):
    parameters = {"log_gamma": (a,), "student_t": (a, 0, b)}.get(name, (a, b))
    tail, inverse = getattr(tails, name), getattr(quantiles, name)
    both, logs = (tail(x, *parameters, [0, 1], log) for log in (0, 1))
    if np.isnan(x):
        assert np.isnan([both, logs]).all()
    else:
        assert both.min() >= 0
        assert both.sum() == pytest.approx(1, abs=1e-14)
        assert np.exp(logs) == pytest.approx(both, rel=1e-12, abs=1e-300)
    found = inverse(level, *parameters, upper)
    assert not np.isnan(found)
    if 1e-300 < abs(found) < 1e300 and max(a, b) < 1e290:
        reach = 2e-15 * (abs(found) + name.startswith("log")) * np.array([-1, 1])
        least, most = np.sort(tail(found + reach, *parameters, upper, 0))
        assert least * (1 - 1e-11) <= level <= most * (1 + 1e-11)
