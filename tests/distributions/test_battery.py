"""The tests that every scalar family passes."""

import inspect

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import posterity as po
from tests.distributions.families import FAMILIES, INDIRECT

ROWS = FAMILIES | INDIRECT
LEVELS = np.array([1e-9, 1e-4, 0.03, 0.31, 0.52, 0.77, 0.99])


def cases(*kinds):
    return pytest.mark.parametrize(
        ("row", "parameters"),
        [
            pytest.param(row, parameters, id=f"{name}{parameters}")
            for name, row in ROWS.items()
            for kind in kinds
            for parameters in getattr(row, kind)
        ],
    )


every_family = pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)


def is_discrete(x):
    return x.sample(rng=0).dtype == np.int64


def log_density(x):
    return x.logpmf if is_discrete(x) else x.logpdf


def spread_out(x):
    points = np.concatenate([x.ppf(LEVELS), x.isf(LEVELS)])
    low, high = x.support
    return points if is_discrete(x) else points[(low + 1e-307 < points) & (points < high)]


@cases("ordinary", "extreme")
def test_log_density_against_mpmath(row, parameters):
    x = row.build(*parameters)
    points = spread_out(x)
    with mp.workdps(340):
        expected = [float(row.log_density(*map(mp.mpf, (point, *parameters)))) for point in points]
    assert_allclose(log_density(x)(points), expected, rtol=2e-12, atol=2e-13)


@cases("ordinary")
def test_methods_against_scipy(row, parameters):
    x, reference = row.build(*parameters), row.scipy(*parameters)
    inside = reference.ppf(LEVELS[1:])
    points = np.concatenate([inside, inside + 0.25, [-np.inf, -7.5, -1, 0, 1, np.inf]])
    for method in ("cdf", "sf", "logcdf", "logsf"):
        with np.errstate(all="ignore"):
            expected = getattr(reference, method)(points)
        found = getattr(x, method)(points)
        sound = (expected > -np.inf) | (found > -700)  # SciPy's logs of tails underflow
        assert_allclose(found[sound], expected[sound], rtol=1e-9, atol=1e-12, err_msg=method)
    density = "pmf" if is_discrete(x) else "pdf"
    with np.errstate(all="ignore"):
        assert_allclose(
            getattr(x, density)(points[:-1]), getattr(reference, density)(points[:-1]), rtol=1e-10
        )
    assert getattr(x, density)(np.inf) == 0
    for method in ("ppf", "isf"):
        assert_allclose(
            getattr(x, method)(LEVELS[1:]), getattr(reference, method)(LEVELS[1:]), rtol=1e-9
        )
    for method in ("mean", "var", "std"):
        if np.isnan(reference.mean()):
            with pytest.raises(po.ComputationError, match="no mean"):
                getattr(x, method)()
        else:
            assert_allclose(getattr(x, method)(), getattr(reference, method)(), rtol=1e-11)
    assert_allclose(x.median(), reference.median(), rtol=1e-9)
    assert x.support == reference.support()
    assert (x.ppf(0), x.ppf(1)) == (x.isf(1), x.isf(0)) == x.support


@cases("ordinary", "extreme")
def test_quantiles_invert_the_tails(row, parameters):
    x = row.build(*parameters)
    levels = np.concatenate([[1e-300, 1e-40], LEVELS])
    for inverse, tail, sign in ((x.ppf, x.cdf, 1), (x.isf, x.sf, -1)):
        found = inverse(levels)
        if is_discrete(x):
            before, after, slack = found - 1, found, 0
        else:
            with np.errstate(all="ignore"):
                step = np.nan_to_num(4 * np.spacing(np.abs(found)))
                before, after, slack = (
                    np.minimum(found - step, 1e308),
                    np.maximum(found + step, -1e308),
                    1e-9,
                )
        assert np.all(sign * tail(after) >= sign * levels - slack * levels)
        assert np.all(sign * tail(before) < sign * levels + slack * levels)


def exact_log_tail(row, parameters, x, point, upper):
    """Sums or integrates the mpmath density outwards from `point`, on the scale of its decay."""
    parameters, point, sign = list(map(mp.mpf, parameters)), mp.mpf(point), 1 if upper else -1
    end = x.support[upper]
    if is_discrete(x):
        terms, k = [], point + upper
        while sign * k <= sign * end and (not terms or terms[-1] > terms[0] - 40):
            terms.append(row.log_density(k, *parameters))
            k += sign
        return mp.log(mp.fsum(map(mp.exp, terms)))
    # Towards a finite end the distance to it shrinks geometrically; otherwise it grows so.
    origin = mp.mpf(end if np.isfinite(end) else x.ppf(0.5))
    growth = -1 if np.isfinite(end) else 1

    def log_integrand(t):
        offset = (point - origin) * mp.exp(growth * t)
        return row.log_density(origin + offset, *parameters) + mp.log(abs(offset))

    start = log_integrand(0)
    rate = (start - log_integrand(mp.mpf(1e-15))) / 1e-15
    integral = mp.quad(
        lambda s: mp.exp(log_integrand(s / rate) - start),
        [0, 4, 15, 45],
        method="gauss-legendre",
        maxdegree=3,
    )
    return start + mp.log(integral / rate)


@pytest.mark.parametrize(
    ("name", "parameters", "point", "upper"),
    [
        ("Normal", (1, 2), -500, False),
        ("Gamma", (3, 2), 1e4, True),
        ("Gamma", (0.3, 1), 800, True),
        ("Gamma", (219, 112), 1e-3, False),
        ("Gamma", (0.5, 1e-300), 1e-300, False),
        *(
            ("Gamma", (a, 1), a + z * a**0.5, z > 0)
            for a in (2e4, 1e8, 1e14)
            for z in (-60, -6, -4.1, -3.9, 6, 60)
        ),
        ("Exponential", (1e-200,), 1e-200, False),
        ("InverseGamma", (10, 2.5), 1e-3, False),
        ("InverseGamma", (10, 2.5), 1e50, True),
        ("Beta", (442, 420), 0.01, False),
        ("Beta", (442, 420), 0.99, True),
        ("Beta", (2, 3), 1e-200, False),
        ("Beta", (0.5, 1e15), 1e-11, True),
        *(("Beta", (1e8, 3e8), 0.25 + z * 2.2e-5, z > 0) for z in (-60, -6, 6, 60)),
        ("LogNormal", (0, 1), 1e100, True),
        ("StudentT", (4, 0, 1), -1e200, False),
        ("StudentT", (0.1, 0, 1), 1e200, True),
        ("StudentT", (1e6, 0, 1), 50, True),
        ("Weibull", (3, 1), 1e-200, False),
        ("Weibull", (0.01, 1e300), 1e-300, False),
        ("Poisson", (12,), 600, True),
        ("Poisson", (5000,), 40, False),
        ("Poisson", (1e6,), 1_006_000, True),
        ("Binomial", (5000, 0.51), 30, False),
        ("Binomial", (5000, 1e-3), 900, True),
        ("NegativeBinomial", (4, 0.5), 20_000, True),
        ("NegativeBinomial", (2000, 6e16), 30, False),
        ("NegativeBinomial", (1e6, 300), 10, False),
        ("BetaBinomial", (3000, 900, 1000), 5, False),
        ("BetaBinomial", (3000, 900, 1000), 2990, True),
    ],
)
def test_far_tails_against_mpmath(name, parameters, point, upper):
    row = FAMILIES[name]
    x = row.build(*parameters)
    with mp.workdps(60):
        expected = exact_log_tail(row, parameters, x, point, upper)
        rest = float(mp.log1p(-mp.exp(expected)))
    small, large = (x.logsf, x.logcdf) if upper else (x.logcdf, x.logsf)
    assert_allclose(small(point), float(expected), rtol=1e-11)
    assert_allclose(large(point), rest, rtol=1e-9, atol=1e-300)


def assert_follows(draws, reference):
    edges = np.unique(reference.ppf(np.linspace(0.002, 0.998, 30)))
    edges = edges[reference.cdf(edges) < 1]
    expected = np.diff(reference.cdf(edges), prepend=0, append=1) * draws.size
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-6


@cases("ordinary")
def test_draws_with_scalar_array_and_variable_parameters(row, parameters):
    reference, count = row.scipy(*parameters), 40_000
    assert_follows(row.build(*parameters).sample(count, rng=1), reference)
    arrays = [np.full(count, value) for value in parameters]
    assert_follows(row.build(*arrays).sample(rng=2), reference)
    variables = [0 * po.Normal(0, 1) + value for value in parameters]
    assert_follows(row.build(*variables).sample(count, rng=3), reference)


@every_family
def test_a_batch_answers_as_its_entries_do(row):
    sets = row.ordinary + row.extreme
    batch = row.build(*np.array(sets, dtype=float).T)
    singles = [row.build(*parameters) for parameters in sets]
    assert batch.shape == (len(sets),)
    assert batch.sample((4, 3), rng=0).shape == (4, 3, len(sets))
    points = batch.ppf(LEVELS[:, None])
    assert_allclose(points.T, [single.ppf(LEVELS) for single in singles], rtol=1e-13)
    for method in ("logcdf", "sf"):
        each = [getattr(single, method)(own) for single, own in zip(singles, points.T, strict=True)]
        assert_allclose(getattr(batch, method)(points).T, each, rtol=1e-11)


@every_family
def test_many_arguments_answer_as_few_do(row):
    x, levels = row.build(*row.ordinary[-1]), np.linspace(0.001, 0.999, 2400)
    for method, arguments in (
        (x.ppf, levels),
        (x.isf, levels),
        (x.logsf, x.ppf(levels)),
        (log_density(x), x.ppf(levels)),
    ):
        assert_allclose(
            method(arguments),
            np.concatenate([method(few) for few in arguments.reshape(-1, 30)]),
            rtol=1e-13,
        )


@every_family
def test_methods_are_conditional_on_variable_parameters(row):
    *fixed, last = row.ordinary[0]
    varying = po.Uniform(0.9 * last, last)
    x = row.build(*fixed, varying)
    for ask in (
        lambda d: d.cdf(1),
        lambda d: d.ppf(0.3),
        lambda d: d.mean() if np.isfinite(row.scipy(*row.ordinary[0]).mean()) else d.median(),
        lambda d: log_density(d)(1),
    ):
        values, answers = po.sample(varying, ask(x), size=5, rng=0)
        assert_allclose(answers, ask(row.build(*fixed, values)), rtol=1e-13)


@every_family
def test_the_mean_with_a_variable_parameter_is_that_of_the_means(row):
    *fixed, last = row.ordinary[0]
    nodes, weights = np.polynomial.legendre.leggauss(6)
    means = [row.scipy(*fixed, last * (0.95 + 0.05 * node)).mean() for node in nodes]
    if np.isfinite(means).all():
        x = row.build(*fixed, po.Uniform(0.9 * last, last))
        for found in (po.mean(x, rng=0), po.mean(x.mean(), rng=0)):
            assert abs(found.value - weights @ means / 2) <= 4 * found.error + 1e-9


@cases("ordinary")
def test_the_likelihood_of_a_large_sample_is_that_of_its_values(row, parameters):
    # Most families reduce a sample to a few statistics.
    (*fixed, last), reference = parameters, row.scipy(*parameters)
    data = reference.rvs(300, random_state=0)
    model = po.Model({"u": po.Flat()}, lambda u: row.build(*fixed, last * np.exp(u)), data)
    density = reference.logpmf if data.dtype.kind == "i" else reference.logpdf
    assert_allclose(model.log_density(u=0), density(data).sum(), rtol=1e-10)


@pytest.mark.parametrize("row", FAMILIES.values(), ids=FAMILIES)
def test_bad_parameters_are_named(row):
    good = row.ordinary[0]
    for place, name in enumerate(row.build(*good).parameters):
        for bad, message in (
            ([good[place], np.nan], r"\[1\] is missing"),
            (-np.inf, " = -inf must be"),
        ):
            with pytest.raises(ValueError, match=name + message):
                row.build(*good[:place], bad, *good[place + 1 :])
    with pytest.raises(ValueError, match=r"q = 1\.5 must be from 0 to 1"):
        row.build(*good).ppf(1.5)
    with pytest.raises(ValueError, match="x is missing"):
        row.build(*good).cdf(np.nan)


@every_family
def test_a_distribution_keeps_its_own_copy_of_arrays(row):
    arrays = [np.full(3, float(value)) for value in row.ordinary[0]]
    x = row.build(*arrays)
    before = x.cdf(1)
    for array in arrays:
        array[:] = -1
    (x.mode() if isinstance(x, po.Cauchy) else x.mean())[:] = -1
    assert_array_equal(x.cdf(1), before)


def test_tails_at_tiny_shapes():
    # To first order in a, the upper tail of Beta(a, 2) is a (x - 1 - log x).
    assert_allclose(
        po.Beta(1e-90, 2).sf([1e-70, 0.3]),
        1e-90 * (np.array([1e-70, 0.3]) - 1 - np.log([1e-70, 0.3])),
    )
    assert_allclose(po.StudentT(1e-270).cdf([-1e80, 1, 1e80]), 0.5)


@cases("ordinary")
def test_no_value_is_likelier_than_the_mode(row, parameters):
    x = row.build(*parameters)
    heights = x.log_density(x.ppf(np.linspace(1e-6, 1 - 1e-6, 2001)))
    if np.ptp(heights) == 0 or (parameters == (0.5, 0.5) and heights[0] > heights[1000]):
        with pytest.raises(po.ComputationError, match="no single mode"):
            x.mode()
    else:
        assert x.log_density(x.mode()) >= heights.max() - 1e-12


@cases("ordinary")
def test_summaries_need_no_draws(row, parameters):
    x, reference = row.build(*parameters), row.scipy(*parameters)
    middle, finite = reference.ppf(0.6), np.isfinite(reference.var())
    for found, expected in [
        (po.quantile(3 * x + 1, 0.3), 3 * reference.ppf(0.3) + 1),
        (po.prob(np.exp(x / 9) > np.exp((middle + 1e-3) / 9)), reference.sf(middle + 1e-3)),
        *([(po.var(1 - 2 * x), 4 * reference.var())] if finite else []),
        *([] if is_discrete(x) else [(po.prob(x > x.independent_copy()), 0.5)]),
    ]:
        assert found.method != "monte-carlo"
        assert abs(found.value - expected) <= 3 * found.error + 1e-9 * abs(expected)


def assert_runs_on_the_tape(model, at):
    """It calls no Python, and its gradient is that of its values."""
    problem = model.problem()
    assert not problem.calls_foreign_code
    assert problem.target.exact_gradient
    point = np.array(at, float)[:, np.newaxis]
    steps = 1e-5 * np.eye(len(point))
    above, below = (problem.target.with_gradient(point + by)[0] for by in (steps, -steps))
    found = problem.target.with_gradient(point)[1][:, 0]
    assert_allclose(found, (above - below) / 2e-5, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("by_row", [False, True])
@every_family
def test_a_censored_likelihood_runs_on_the_tape(row, by_row):
    given = row.ordinary[0]
    reference, names = (
        row.scipy(*given),
        list(inspect.signature(row.build).parameters)[: len(given)],
    )
    a, b, c = reference.ppf([0.2, 0.5, 0.8])
    discrete = is_discrete(row.build(*given))
    c = min(c, reference.support()[1] - 1) if discrete else c
    data = po.Censored([a, b, c, -np.inf, a - discrete], [a, b, np.inf, b, c], [1, 2, 3, 4, 5])
    ones = np.ones(5) if by_row else 1.0
    moving = [name for name in names if name != "n"]

    def likelihood(**logs):
        pairs = zip(names, given, strict=True)
        return row.build(
            *(x * np.exp(logs[name] * ones) if name in logs else x for name, x in pairs)
        )

    model = po.Model({name: po.Normal(0, 1) for name in moving}, likelihood, data)
    density = reference.logpmf if discrete else reference.logpdf
    between = reference.cdf(c) - reference.cdf(a - discrete)
    terms = [density(a), density(b), reference.logsf(c), reference.logcdf(b), np.log(between)]
    expected = np.dot(terms, data.counts) + len(moving) * stats.norm.logpdf(0)
    assert_allclose(model.log_density(**dict.fromkeys(moving, 0.0)), expected, rtol=1e-10)
    assert_runs_on_the_tape(model, 0.01 * np.arange(1, len(moving) + 1))


@every_family
def test_a_continuous_family_is_a_prior(row):
    prior, reference = row.build(*row.ordinary[0]), row.scipy(*row.ordinary[0])
    if is_discrete(prior):
        return
    model = po.Model({"x": prior}, lambda x: po.Normal(x, 2), 1.0)
    x = reference.ppf(0.3)
    assert_allclose(model.log_density(x=x), reference.logpdf(x) + stats.norm.logpdf(1, x, 2))
    assert_runs_on_the_tape(model, [0.3])


def test_a_spread_whose_square_leaves_the_doubles():
    assert_allclose([po.Gamma(4, rate=1e-200).std(), po.Beta(4, 1e200).std()], [2e200, 2e-200])
