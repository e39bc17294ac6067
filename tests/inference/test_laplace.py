"""Modes and normal approximations."""

import math

import numpy as np
import pytest
from scipy import special

import posterity as po
from posterity.inference.modes import find_modes
from tests.inference import examples
from tests.inference.examples import gaussian, hamburgers, on_reals, rats, two_normals

FLAT, FLAT_POSITIVE = po.Density(lambda x: 0.0), po.Density(lambda x: 0.0, low=0)
QUICK_AND_SLOW = [60, pytest.param(2000, marks=pytest.mark.slow)]


def assert_fit(fit, mode, cov, log_evidence):
    np.testing.assert_allclose(fit.mode, mode, rtol=1e-7)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-5)
    assert fit.log_evidence.value == pytest.approx(log_evidence, abs=1e-5)


def test_rat_survival():
    mode = [7.0302866467867515, 0.06238138014790089]
    cov = [[3.195883440621234, 0.02815756335349105], [0.02815756335349105, 0.0002755650428271902]]
    assert_fit(po.laplace(rats(), space="natural"), mode, cov, -108.80311700279863)
    best = po.map_estimate(rats())
    assert [best["alpha"], best["beta"]] == pytest.approx(mode, rel=1e-9)
    assert best.log_density == pytest.approx(rats().log_density(**best), abs=1e-12)
    assert not best.on_boundary
    cov = [[0.05749180738269034, 0.05677644638570781], [0.05677644638570781, 0.062291403344516556]]
    mode = [2.071504443241091, -2.6477774997465295]
    assert_fit(po.laplace(rats()), mode, cov, -108.79869735416675)


def test_rat_survival_with_both_priors_on_alpha():
    both = po.Density(lambda a: po.Gamma(5, rate=1).logpdf(a) + po.Gamma(2, rate=1).logpdf(a), 0)
    model = po.Model(
        {"a": both, "b": FLAT_POSITIVE}, lambda a, b: po.Gamma(a, rate=b), examples.TIMES
    )
    mode = [4.858082219574874, 0.04282135054715623]
    cov = [[1.505116056116118, 0.013266778811071996], [0.013266778811071996, 0.0001358117790958996]]
    assert_fit(po.laplace(model, space="natural"), mode, cov, -110.39728092819782)


@pytest.mark.parametrize(
    "build", [examples.cancer, examples.cancer_from_parts, examples.cancer_from_function]
)
def test_cancer_mortality(build):
    assert_fit(po.laplace(build()), examples.CANCER_MODE, examples.CANCER_COV, -35.81672948872826)


def test_hamburgers_and_what_a_fit_gives():
    fit = po.laplace(hamburgers(), space="natural")
    sd = 0.09757809372497497
    ends = po.interval(fit["p"])
    assert ends.value == pytest.approx(0.8125 + special.ndtri([0.025, 0.975]) * sd, rel=1e-6)
    assert ends.method == "laplace"
    assert np.isnan(ends.error).all()
    with pytest.raises(ValueError, match="can leave the parameters' bounds"):
        fit.predictive()
    with pytest.raises(KeyError, match="not among the parameters"):
        fit["q"]


def test_draws_are_joint():
    fit = po.laplace(rats())
    draws = np.log(po.sample(fit["alpha"], fit["beta"], size=100_000, rng=1))
    np.testing.assert_allclose(np.cov(draws), fit.cov, rtol=0.03)
    np.testing.assert_allclose(draws.mean(axis=1), fit.mode, atol=0.004)


@pytest.mark.parametrize("count", QUICK_AND_SLOW)
def test_scales_and_correlations_do_not_matter(count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        d = rng.choice([1, 2, 2, 3, 5, 10])
        mean = rng.choice([-1, 1], d) * 10 ** rng.uniform(-6, 9, d)
        sd = np.abs(mean) * 10 ** rng.uniform(-5, 1, d)
        loadings = rng.choice([-1, 1], d) * rng.choice([0, 0.9, 0.99995], d)
        correlation = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        fit = po.laplace(gaussian(mean, sd, correlation))
        np.testing.assert_allclose((fit.mode - mean) / sd, 0, atol=1e-7)
        np.testing.assert_allclose(fit.cov / np.outer(sd, sd), correlation, atol=1e-5)


@pytest.mark.parametrize("count", QUICK_AND_SLOW)
def test_regressions_in_any_units(count):
    rng = np.random.default_rng(2)
    for _ in range(count):
        n, unit, noise = rng.choice([5, 30, 300]), *10 ** rng.uniform(-6, 6, 2)
        x = unit * (rng.choice([0, 10, 2000]) + rng.standard_normal(n))
        y = noise * (rng.normal(0, 1e3) + rng.normal(0, 10) * x / unit + rng.standard_normal(n))
        model = po.Model(
            {"a": FLAT, "b": FLAT, "sd": FLAT_POSITIVE},
            lambda a, b, sd, x=x: po.Normal(a + b * x, sd),
            y,
        )
        centred = x - x.mean()
        slope = centred @ y / (centred @ centred)
        sd = np.std(y - slope * centred)
        fit = po.laplace(model, space="natural")
        errors = sd * np.array([1 / np.linalg.norm(centred), (2 * n) ** -0.5])
        np.testing.assert_allclose((fit.mode[1:] - [slope, sd]) / errors, 0, atol=1e-6)
        np.testing.assert_allclose(np.sqrt(np.diag(fit.cov))[1:], errors, rtol=1e-5)


@pytest.mark.parametrize("count", QUICK_AND_SLOW)
def test_conjugate_models_of_any_size(count):
    rng = np.random.default_rng(3)
    for _ in range(count):
        a, b = 10 ** rng.uniform(-2, 2, 2)
        n = round(10 ** rng.uniform(0, 12))
        y = rng.binomial(n, rng.beta(0.2, 0.2))
        fit = po.laplace(po.Model({"p": po.Beta(a, b)}, lambda p, n=n: po.Binomial(n, p), y))
        variance = 1 / (a + y) + 1 / (b + (n - y))
        mode = math.log((a + y) / (b + (n - y)))
        assert fit.mode[0] == pytest.approx(mode, abs=1e-6 * variance**0.5)
        assert fit.cov[0, 0] == pytest.approx(variance, rel=1e-5)
        model = po.Model({"r": po.Gamma(a, rate=b)}, lambda r, n=n: po.Poisson(r * n), y)
        fit = po.laplace(model)
        assert fit.mode[0] == pytest.approx(math.log((a + y) / (b + n)), abs=1e-6 / (a + y) ** 0.5)
        assert fit.cov[0, 0] == pytest.approx(1 / (a + y), rel=1e-5)


@pytest.mark.parametrize("unit", [1e-300, 1e-150, 1e150, 1e300])
def test_the_ends_of_the_range_of_doubles(unit):
    priors = {"mu": po.Normal(0, 1e3 * unit), "sd": FLAT_POSITIVE}
    model = po.Model(priors, lambda mu, sd: po.Normal(mu, sd), unit * np.array([-1, 1, 2, -2]))
    fit = po.laplace(model, space="natural")
    np.testing.assert_allclose(fit.mode / unit, [0, 2.5**0.5], atol=1e-7)
    with pytest.warns(po.ComputationWarning, match="shifted"):  # as a sample of four is
        sd = po.std(fit["sd"])
    assert sd.value / unit == pytest.approx((2.5 / 8) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("narrowness", [1, 30, 1e3, 1e4, 1e5, 1e7])
def test_a_curved_ridge_is_followed_or_refused(narrowness):
    model = on_reals(lambda x, y: -((x - 3) ** 2) - (narrowness * (y - x * x)) ** 2, 2)
    try:
        best = po.map_estimate(model)
    except po.ComputationError:
        assert narrowness > 1e4
    else:
        assert dict(best) == pytest.approx({"x0": 3, "x1": 9}, rel=1e-5)


def test_troughs_and_saddles_are_left():
    fit = po.laplace(two_normals(-2, 2), start={"x0": 0})
    assert abs(fit.mode[0]) == pytest.approx(1.9986513460302164, rel=1e-8)
    assert fit.cov[0, 0] ** 0.5 == pytest.approx(1.0027073535964013, rel=1e-6)
    saddle = on_reals(lambda x, y: x * y - (x**4 + y**4) / 4, 2)
    best = po.map_estimate(saddle, start={"x0": 0, "x1": 0})
    assert best["x0"] * best["x1"] == pytest.approx(1)


@pytest.mark.parametrize(("right", "sd"), [(6, 1), (100, 1), (8, 0.2), (-300, 0.5)])
def test_further_modes_are_found_and_reported(right, sd):
    model = two_normals(0, right, 0.6, sd)
    assert len(find_modes(model.problem())) == 2
    fit = po.laplace(model)
    assert fit.mode[0] == pytest.approx(right, abs=1e-3)
    assert fit.pareto_k == math.inf
    with pytest.warns(po.ComputationWarning, match="another mode"):
        assert "another mode" in repr(fit)
    assert po.map_estimate(model, start={"x0": 0.1})["x0"] == pytest.approx(0, abs=1e-3)


def test_pareto_k_tells_good_from_bad():
    assert po.laplace(gaussian([1, 2], [3, 4], [[1, 0.5], [0.5, 1]])).pareto_k < 0.3
    assert po.laplace(hamburgers(4000, 10_000)).pareto_k < 0.5
    assert po.laplace(on_reals(lambda x: -np.log1p(x**2))).pareto_k > 0.7


def no_events(shape):
    return po.Model({"r": po.Gamma(shape, rate=0.1)}, lambda r: po.Poisson(r), [0, 0, 0])


def logistic_regression(rows, columns):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((columns, rows))
    y = rng.binomial(1, special.expit(rng.normal(0, columns**-0.5, columns) @ x))

    priors = {"b": po.Normal(np.zeros(columns), 2.5)}
    return po.Model(priors, lambda b: po.Binomial(1, special.expit(x.T @ b)), y), x, y


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (no_events(0.1), "shifted"),
        (no_events(0.7), "shifted"),
        (po.Model({"m": po.Normal(0, 10)}, lambda m: po.Normal(m**2, 1), [-0.01]), "too wide"),
        (on_reals(lambda x: -2 * np.log1p(x * x / 3)), "too narrow"),
        (on_reals(lambda *x: -np.square(x).sum(0) / 2 - x[7] ** 4, 12), "too wide in x7"),
    ],
)
def test_a_fit_that_is_far_off_warns_once(model, fault):
    fit = po.laplace(model)
    with pytest.warns(po.ComputationWarning, match=rf"{fault}.*po\.fit") as seen:
        po.mean(fit[fit.names[0]])
    assert len(seen) == 1
    assert fault in repr(fit)


@pytest.mark.parametrize(
    "build", [hamburgers, rats, examples.cancer, lambda: logistic_regression(1000, 20)[0]]
)
def test_a_good_fit_says_so(build):
    assert "close to the posterior" in repr(po.laplace(build()))


@pytest.mark.parametrize("columns", [2, 4, 9, 150])
def test_logistic_regressions_match_their_own_newton_iteration(columns):
    model, x, y = logistic_regression(500, columns)
    mode = np.zeros(columns)
    for _ in range(10):
        p = special.expit(mode @ x)
        cov = np.linalg.inv((x * p * (1 - p)) @ x.T + np.eye(columns) / 2.5**2)
        mode += cov @ (x @ (y - p) - mode / 2.5**2)
    fit = po.laplace(model)
    np.testing.assert_allclose(fit.mode, mode, atol=1e-8)
    np.testing.assert_allclose(fit.cov, cov, atol=1e-5 * cov.max())


def test_vector_parameters():
    counts = np.array([[30, 0, 70], [50, 0, 90]])
    model = po.Model({"r": po.Exponential(rate=np.ones(3))}, lambda r: po.Poisson(r), counts)
    best = po.map_estimate(model)
    np.testing.assert_allclose(best["r"], counts.sum(axis=0) / 3, rtol=1e-7)
    assert best.on_boundary
    assert repr(best) == "MapEstimate(r=[26.666667 0 53.333333]) on the boundary"
    fit = po.laplace(model, start={"r": [1, 2, 3]})
    np.testing.assert_allclose(fit.mode, np.log((counts.sum(axis=0) + 1) / 3), rtol=1e-7)
    assert fit["r"].shape == (3,)
    with pytest.raises(ValueError, match=r"has shape \(2,\), but the parameter has shape \(3,\)"):
        po.laplace(model, start={"r": [1, 2]})


def test_the_check_reads_the_data_that_were_fitted():
    centre = np.array([1.0])
    fit = po.laplace(on_reals(lambda x: -((x - centre) ** 2)))
    centre += 5
    assert "close to the posterior" in repr(fit)


@pytest.mark.parametrize("successes", [0, 2])
def test_a_mode_on_the_boundary(successes):
    model = hamburgers(successes, 2)
    best = po.map_estimate(model)
    assert (best["p"], best.on_boundary) == (successes / 2, True)
    assert best.log_density == pytest.approx(0, abs=1e-12)
    with pytest.raises(po.ComputationError, match="on the boundary, at p = "):
        po.laplace(model, space="natural")
    fit = po.laplace(model)
    assert fit.mode[0] == pytest.approx((successes - 1) * 1.0986122886681098, rel=1e-8)
    assert fit.cov[0, 0] ** 0.5 == pytest.approx(1.1547005383792515, rel=1e-6)


@pytest.mark.parametrize("centre", [-3, -1e-3, 0, 1e-3, 0.05])
@pytest.mark.parametrize("side", [1, -1])
def test_modes_on_and_near_a_boundary_with_another_parameter(centre, side):
    model = po.Model.from_log_density(
        lambda x, y: -0.5 * (side * (x - 5) - centre) ** 2 - 0.5 * (y - x) ** 2,
        {"x": (5, np.inf) if side == 1 else (-np.inf, 5), "y": (-np.inf, np.inf)},
    )
    best, x = po.map_estimate(model), 5 + side * max(centre, 0)
    assert dict(best) == pytest.approx({"x": x, "y": x}, abs=1e-7)
    assert best.on_boundary == (centre <= 0)


def test_a_singular_boundary_has_infinite_density():
    best = po.map_estimate(po.Model({"p": po.Beta(0.5, 0.5)}, lambda p: po.Binomial(4, p), 0))
    assert (best["p"], best.log_density) == (0, math.inf)


@pytest.mark.parametrize(
    ("model", "mode"),
    [
        (on_reals(lambda x: -((x - 3) ** 4)), [3]),
        (on_reals(lambda x: -abs(x - 3)), [3]),
        (on_reals(lambda x, y: -5 * abs(x - y) - (x + y - 4) ** 2, 2), [2, 2]),
        (on_reals(lambda x, y: -abs(x - 1) - (y - x) ** 2, 2), [1, 1]),
        (po.Model({"a": FLAT, "b": FLAT}, lambda a, b: po.Uniform(a, b**3), [1, 8, 3]), [1, 2]),
    ],
)
def test_flat_tops_kinks_and_walls_have_a_mode_but_no_hessian(model, mode):
    assert list(po.map_estimate(model).values()) == pytest.approx(mode, abs=1e-4)
    with pytest.raises(po.ComputationError, match="not negative definite"):
        po.laplace(model)


X = np.array([-1.0, 2.0])
IMPROPER = {
    "sigma approaches 0": po.Model(
        {"a": FLAT, "b": FLAT, "sigma": FLAT_POSITIVE},
        lambda a, b, sigma: po.Normal(a + b * np.array([0, 1]), sigma),
        [1, 3],
    ),
    "x approaches 0": po.Model.from_log_density(lambda x: -2 * math.log(x), {"x": (0, 1)}),
    "x0 approaches inf": on_reals(lambda x: -np.logaddexp(0, -x)),
    "x1 approaches": on_reals(lambda x, y: -(x**2), 2),
    "x0 approaches .* and x1 approaches": on_reals(lambda x, y: -((x + 2 * y - 4) ** 2), 2),
    "b approaches inf": po.Model(
        {"a": FLAT, "b": FLAT}, lambda a, b: po.Binomial(1, special.expit(a + b * X)), [0, 1]
    ),
}


@pytest.mark.parametrize("method", [po.map_estimate, po.laplace, po.importance, po.fit])
@pytest.mark.parametrize("cause", IMPROPER)
def test_improper_posteriors_are_refused(method, cause):
    with pytest.raises(po.ComputationError, match=f"improper.*{cause}"):
        method(IMPROPER[cause])


def test_a_level_tail_beside_a_mode_is_improper():
    flat_in_log = {"K": po.Density(lambda K: -np.log(K), low=0)}
    with pytest.raises(po.ComputationError, match=r"improper.*K approaches inf"):
        po.laplace(po.models.beta_binomial(examples.DEATHS, examples.AT_RISK, priors=flat_in_log))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": "log"}, "space = 'log' must be"),
        ({"start": {"q": 1}}, "names are among"),
        ({"start": [0.5]}, "must be a dict"),
        ({"start": {"p": 1}}, "strictly between 0 and 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        po.laplace(hamburgers(), **options)
