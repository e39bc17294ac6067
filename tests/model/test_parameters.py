"""Vector, dependent and constrained parameters, and covariates, against SciPy and closed forms."""

import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import posterity as po
from posterity.graph.plan import Function
from posterity.model.coordinates import Coordinate
from posterity.model.transforms import Interval, unconstrain
from tests.model.test_tape import differences

N = po.Normal


def prior_only(**priors):
    return po.Model(priors, lambda **named: po.Factor(0.0))


def close(estimate, expected):
    assert np.all(np.abs(estimate.value - expected) <= 4 * estimate.error + 1e-9)


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 2)), columns=["age", "dose"], index=np.arange(90) + 7)
    frame["site"] = rng.choice(["Leeds", "York", "Hull"], 90)
    frame["cured"] = rng.integers(2, size=90)
    return frame


def trial_model(frame):
    tau, X = po.HalfNormal(1), frame[["age", "dose"]]
    priors = {
        "u": N(0, tau).iid(["Hull", "Leeds", "York"]),
        "a": N(0, 5),
        "b": N(0, 2.5).iid(X.columns),
        "tau": tau,
    }
    return po.Model(
        priors,
        lambda a, b, u, X, site: po.Bernoulli(special.expit(a + X @ b + u.loc[site])),
        frame.cured,
        covariates={"X": X, "site": frame.site},
    )


def test_a_hierarchical_regression_from_a_frame(trial):
    model, b, u = trial_model(trial), np.array([0.5, -1.0]), np.array([0.1, 0.2, -0.4])
    effects = trial.site.map(dict(zip(["Hull", "Leeds", "York"], u, strict=True))).to_numpy()
    p = special.expit(0.3 + trial[["age", "dose"]].to_numpy() @ b + effects)
    expected = stats.bernoulli.logpmf(trial.cured, p).sum() + stats.halfnorm.logpdf(0.7)
    expected += stats.norm.logpdf([0.3, *b, *u], 0, [5, 2.5, 2.5, 0.7, 0.7, 0.7]).sum()
    for each in model, pickle.loads(pickle.dumps(model)):
        assert each.log_density(a=0.3, b=b, u=u, tau=0.7) == pytest.approx(expected, rel=1e-13)
    assert model.log_density(a=np.zeros((4, 1)), b=np.zeros((5, 2)), u=u, tau=1).shape == (4, 5)
    problem = model.problem()
    assert [c.name for c in problem.coordinates][2:6] == ["u[York]", "a", "b[age]", "b[dose]"]
    assert problem.target.exact_gradient
    points = np.random.default_rng(1).normal(size=(7, 8)) / 2
    found = problem.target.with_gradient(points)[1]
    np.testing.assert_allclose(found, differences(problem.target, points), atol=1e-7)
    with pytest.raises(ValueError, match=r"b has shape \(3,\)"):
        model.log_density(a=0, b=u, u=u, tau=1)
    with pytest.raises(ValueError, match="different orders"):
        model.log_density(a=0, b=pd.Series(b, ["dose", "age"]), u=u, tau=1)


def test_a_linear_regression_has_its_closed_form(trial):
    X, y = trial[["age", "dose"]].to_numpy(), trial.cured.to_numpy()
    priors = {"b": N([0, 1], [1, 2])}
    fit = po.laplace(po.Model(priors, lambda b, X: N(X @ b, 0.5), y, {"X": X}))
    cov = np.linalg.inv(4 * X.T @ X + np.diag([1, 1 / 4]))
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-7)
    np.testing.assert_allclose(fit.mode, cov @ (4 * X.T @ y + [0, 1 / 4]), rtol=1e-7)
    b, mean = po.sample(fit["b"], fit.predictive().mean(), rng=1)
    np.testing.assert_allclose(mean, X @ b)


def test_covariates_take_operations_and_serve_as_indices(trial):
    trial["level"] = np.arange(90) % 3
    trial["ward"] = 10 * trial.level

    def likelihood(a, u, age, ward):
        return N(a * (age - np.mean(age)) + u.loc[ward] + u[ward // 10], np.where(age > 0, 1, 2))

    model = po.Model({"a": N(0, 1), "u": N(0, 1).iid([0, 10, 20])}, likelihood, trial.dose, trial)
    u = np.array([0.1, 0.2, 0.3])
    mean = 2 * (trial.age - trial.age.mean()) + 2 * u[trial.level]
    expected = stats.norm.logpdf(trial.dose, mean, np.where(trial.age > 0, 1, 2)).sum()
    expected += stats.norm.logpdf([2, *u]).sum()
    assert model.log_density(a=2, u=u) == pytest.approx(expected, rel=1e-13)


def test_several_data_sets_and_a_factor():
    def likelihood(r):
        return {"counts": po.Poisson(r), "waits": po.Exponential(rate=r), "own": po.Factor(-r)}

    data = {"counts": [3, 5], "waits": po.Censored([0.2, 1], [0.2, np.inf])}
    fit = po.fit(po.Model({"r": po.Gamma(2, rate=1)}, likelihood, data))
    close(po.mean(fit["r"]), (2 + 8 + 1) / (1 + 2 + 1.2 + 1))
    assert list(fit.predictive()) == ["counts", "waits"]
    with pytest.raises(ValueError, match=r"in data\['counts'\], data\[1\] = -1"):
        po.Model({"r": po.Gamma(2, rate=1)}, likelihood, data | {"counts": [3, -1]})
    with pytest.raises(ValueError, match=r"dict of \['counts', 'waits'\].*one set of data"):
        po.Model({"r": po.Gamma(2, rate=1)}, likelihood, [3, 5])


def chained():
    top = po.Gamma(3, rate=1)
    return {"x": po.Uniform(0, top), "top": top}


def above_another():
    low = N(0, 1)
    return {"low": low, "x": N(0, 1).truncate(low=low)}


def scaled():
    scale = po.LogNormal(0, 0.3)
    return {"scale": scale, "x": 1 + scale * N(0, 1)}


# Each prior, and the mean of its x.
PRIORS = {
    "simplex": ({"x": po.Dirichlet([2, 3, 5])}, [0.2, 0.3, 0.5]),
    "two simplexes": ({"x": po.Dirichlet([[2, 6], [1, 1]])}, [[0.25, 0.75], [0.5, 0.5]]),
    "ordered": ({"x": N(50, 1).iid(2).ordered()}, 50 + np.array([-1, 1]) / np.sqrt(np.pi)),
    "ordered and positive": ({"x": po.Exponential(rate=1).iid(2).ordered()}, [0.5, 1.5]),
    "ordered and negative": ({"x": N(0, 1).truncate(high=0).iid(2).ordered()}, None),
    "ordered between": ({"x": po.Uniform(0, 3).iid(2).ordered()}, [1, 2]),
    "correlation": ({"x": po.LKJ(3, 2.0)}, np.eye(3)),
    "bound that is a parameter": (chained(), 1.5),
    "truncated at a parameter": (above_another(), None),
    "scaled by a parameter": (scaled(), 1),
    "bounds of each entry": ({"x": po.Uniform([0, 1], [2, 5])}, [1, 3]),
    "bounds of two kinds": ({"x": N(0, 1).truncate(low=[0, -np.inf])}, [np.sqrt(2 / np.pi), 0]),
    "multivariate normal": ({"x": po.MultivariateNormal([1, 2], [[2, 1], [1, 1]])}, [1, 2]),
    "from SciPy": ({"x": stats.gumbel_r(1, 2)}, 1 + 2 * np.euler_gamma),
}


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_integrates_to_one_in_its_coordinates(name):
    priors, mean = PRIORS[name]
    model = prior_only(**priors)
    problem = model.problem()
    step = 0.2 if len(problem.coordinates) < 3 else 0.4
    axes = [centre + spread * np.arange(-32, 32, step) for centre, spread in problem.guesses]
    if len(axes) == 3:
        axes = [axis[50:-50] for axis in axes]
    points = np.reshape(np.meshgrid(*axes), (len(axes), -1))
    masses = np.exp(problem.target(points, strict=False)) * np.prod([x[1] - x[0] for x in axes])
    assert masses.sum() == pytest.approx(1, abs=1e-6)
    if mean is not None:
        kept = masses > 1e-14
        joint = N(0, 1).iid(len(axes))
        (values,) = Function(
            [problem.parameters.under(joint, {})[problem.parameters["x"].value]], [joint]
        )(points[:, kept])
        np.testing.assert_allclose(values @ masses[kept], mean, atol=1e-4)


@pytest.mark.parametrize("name", PRIORS)
def test_log_density_is_of_the_values_and_has_no_jacobian(name):
    priors, _ = PRIORS[name]
    model = prior_only(**priors)
    problem = model.problem()
    point = np.array(problem.guesses)[:, :1] + 0.3
    natural = [c.constrain(u) for c, u in zip(problem.coordinates, point[:, 0], strict=True)]
    values = problem.parameters.unflatten(natural)
    found = model.log_density(**values)
    assert found == pytest.approx(problem.without_jacobian()(point)[0], abs=1e-11)
    if len(priors) == 1:
        assert found == pytest.approx(np.sum(priors["x"].logpdf(values["x"])), abs=1e-11)
    slopes = problem.target.with_gradient(point)[1]
    np.testing.assert_allclose(slopes, differences(problem.target, point), atol=1e-6)


def test_the_jacobian_of_a_larger_correlation_matrix():
    problem = prior_only(x=po.LKJ(5, 1.5)).problem()
    point, steps = np.random.default_rng(0).normal(size=10), 1e-5 * np.eye(10)

    def entries(u):
        return problem.parameters.unflatten(u)["x"][np.triu_indices(5, 1)]

    jacobian = [(entries(point + step) - entries(point - step)) / 2e-5 for step in steps]
    found = problem.target(point[:, None]) - problem.without_jacobian()(point[:, None])
    assert found[0] == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-7)


def test_values_that_break_a_constraint_have_no_density():
    shares = prior_only(x=po.Dirichlet([1, 1, 1]))
    found = shares.log_density(x=[[0.2, 0.3, 0.5], [0.2, 0.3, 0.6], [-0.1, 0.6, 0.5]])
    np.testing.assert_allclose(found, [np.log(2), -np.inf, -np.inf])
    assert prior_only(x=N(0, 1).iid(2).ordered()).log_density(x=[1, 0]) == -np.inf
    assert prior_only(**chained()).log_density(x=2, top=1) == -np.inf


def test_a_fit_of_proportions():
    fit = po.fit(
        po.Model({"p": po.Dirichlet([1, 2, 3])}, lambda p: po.Multinomial(9, p), [5, 0, 4])
    )
    close(po.mean(fit["p"], rng=1), np.array([6, 2, 7]) / 15)
    close(fit.log_evidence, stats.dirichlet_multinomial.logpmf([5, 0, 4], [1, 2, 3], 9))


def test_a_bound_set_by_the_data_leaves_logs_right():
    def likelihood(top):
        return {"u": po.Uniform(0, top), "z": N(np.log(top), 1)}

    model = po.Model({"top": po.LogNormal(0, 1)}, likelihood, {"u": [2.0], "z": [0.5]})
    expected = stats.lognorm.logpdf(3, 1) - np.log(3) + stats.norm.logpdf(0.5, np.log(3))
    assert model.log_density(top=3) == pytest.approx(expected, rel=1e-13)


def test_messages_about_priors():
    tau = po.HalfNormal(1)
    with pytest.raises(ValueError, match="listed as both 'a' and 'b'"):
        prior_only(a=tau, b=tau, u=N(0, tau))
    with pytest.raises(ValueError, match="take it by its name"):
        po.Model({"m": N(0, 1), "tau": tau}, lambda m: N(m, tau), [1.0])
    with pytest.raises(TypeError, match=r"takes 'x'.*covariates"):
        po.Model({"m": N(0, 1)}, lambda m, x: N(m * x, 1), [1.0])
    with pytest.raises(ValueError, match="point mass"):
        prior_only(b=po.Mixture([0, N(0, 1)], [0.5, 0.5]))


def test_messages_about_covariates(trial):
    with pytest.raises(ValueError, match="column 'dose', row 9"):
        trial_model(trial.assign(dose=trial.dose.mask(trial.index == 9)))
    with pytest.raises(ValueError, match=r"covariates\['site'\] is missing .* row 8"):
        trial_model(trial.assign(site=trial.site.mask(trial.index == 8)))
    with pytest.raises(KeyError, match="'Bath' is not among the labels"):
        trial_model(trial.assign(site="Bath"))
    with pytest.raises(ValueError, match="sd"):
        po.Model({"m": N(0, 1)}, lambda m, age: N(m, age), trial.dose, trial)
    with pytest.raises(ValueError, match="both a parameter and a covariate"):
        po.Model({"age": N(0, 1)}, lambda age: N(age, 1), trial.dose, trial)


def test_data_and_covariates_in_different_orders_are_refused(trial):
    shuffled = trial.age.sort_values()
    with pytest.raises(ValueError, match="different orders"):
        po.Model({"b": N(0, 1)}, lambda b: N(b * shuffled, 1), trial.dose)
    with pytest.raises(ValueError, match="different orders"):
        po.Model({"b": N(0, 1)}, lambda b, x: N(b * x, 1), trial.dose, {"x": shuffled})
    with pytest.raises(ValueError, match=r"np\.ravel"):
        po.Model({"b": N(0, 1)}, lambda b: N(b * trial[["age"]].to_numpy(), 1), trial.dose)


@pytest.mark.parametrize("package", ["polars", "xarray"])
def test_other_tables_are_covariates(package):
    module, x = import_module(package), [1.0, 2.0]
    column = module.Series(x) if package == "polars" else module.DataArray(x)
    with pytest.raises(TypeError, match="covariates"):
        po.Model({"b": N(0, 1)}, lambda b: N(column * b, 1), x)
    table = module.DataFrame({"x": x}) if package == "polars" else {"x": column}
    model = po.Model({"b": N(0, 1)}, lambda b, x: N(x * b, 1), x, table)
    assert model.log_density(b=1) == pytest.approx(stats.norm.logpdf([1, 0, 0]).sum())


def test_same_data_reads_the_trials():
    def counts(trials, successes, family=po.Binomial, *more):
        return po.Model({"p": po.Beta(1, 1)}, lambda p: family(trials, p, *more), successes)

    model = counts([10, 20], [1, 2])
    assert model.same_data(counts([20, 10], [2, 1], po.BetaBinomial, 1.0))
    assert model.same_data(po.models.beta_binomial([1, 2], [10, 20]))
    assert model.same_data(po.Model({"r": po.Gamma(1, rate=1)}, lambda r: po.Poisson(r), [1, 2]))
    assert not model.same_data(counts([20, 10], [1, 2]))
    assert not model.same_data(po.models.beta_binomial([1, 2], 100))


def test_a_frozen_problem_keeps_its_data():
    y = np.zeros(3)
    model = po.Model.from_log_density(lambda m: -((y - m) ** 2).sum(), {"m": (None, None)})
    frozen = model.problem().freeze()
    y += 1
    assert frozen.calls_foreign_code
    assert frozen.target([[0.0]]) == 0
    assert model.problem().target([[0.0]]) == -3


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (2.0, np.inf), (-np.inf, 3.0), (-1.0, 5.0)])
def test_the_expression_of_a_bounds_map_is_the_kernel(ends):
    u, free, coordinate = np.linspace(-9, 9, 19), N(0, 1), Coordinate("x", *ends)
    x = coordinate.constrain(free)
    steps = Function([x, unconstrain(x, *ends), Interval(*ends).forward(free)[1]], [free])
    expected = coordinate.constrain(u), u, coordinate.log_jacobian(u)
    for found, wanted in zip(steps(u), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-11)


def test_remembered_priors_are_told_apart():
    priors = [
        po.Gamma(2, rate=3),
        po.Gamma(2, scale=3),
        po.InverseGamma(2, scale=3),
        po.Gamma(2, rate=3).truncate(high=1),
        po.LogNormal(2, 3),
        N(2, 3),
    ]
    for prior in 2 * priors:
        model = po.Model({"x": prior}, lambda x: po.Factor(0 * x))
        assert model.log_density(x=0.5) == pytest.approx(prior.logpdf(0.5), rel=1e-14)


@pytest.mark.parametrize(
    ("prior", "likelihood", "data", "mode"),
    [
        (po.Dirichlet([1] * 4), lambda x: po.Multinomial(10, x), [7, 0, 3, 0], [0.7, 0, 0.3, 0]),
        (po.Dirichlet([1] * 3), lambda x: po.Multinomial(10, x), [0, 10, 0], [0, 1, 0]),
        (  # isotonic regression pools the neighbours that are out of order
            po.Flat().iid(5).ordered(),
            lambda x: po.Normal(x + 1000, 1),
            [1, 3, 2, 5, 4.5],
            np.array([1, 2.5, 2.5, 4.75, 4.75]) - 1000,
        ),
    ],
)
def test_a_mode_on_the_edge_of_a_constraint(prior, likelihood, data, mode):
    best = po.map_estimate(po.Model({"x": prior}, likelihood, data))
    assert best.on_boundary
    np.testing.assert_allclose(best["x"], mode, rtol=1e-8)


def test_the_data_bound_a_parameter_through_a_monotone_map():
    y = np.array([2.5, 3.1, 2.2, 7.0])
    model = po.Model({"b": po.Flat()}, lambda b: po.Pareto(2, scale=np.exp(1 - b / 2)), y)
    least = 2 - 2 * np.log(y.min())  # the density is exp(-4 b) from there on
    assert po.map_estimate(model)["b"] == pytest.approx(least, rel=1e-14)
    assert po.mean(po.quadrature(model)["b"]).value == pytest.approx(least + 1 / 4, rel=1e-8)


def test_covariates_and_censored_data_bound_a_parameter_too():
    x = np.array([1.0, 2.0, 4.0])
    scaled = po.Model({"t": po.Flat(0)}, lambda t: po.Uniform(0, t * x), [1, 5, 6])
    data = po.Censored([3, 2, 1, 0], [3, np.inf, np.inf, 0], counts=[1, 1, 0, 0])
    shifted = po.Model({"t": po.Flat(high=2)}, lambda t: po.Exponential(rate=1) + (t + 2), data)
    # The densities are t**-3 above 2.5, and exp(t) exp(min(t, 0)) below 1.
    for model, mode in (scaled, 2.5), (shifted, 1):
        best = po.map_estimate(model)
        assert (best["t"], best.on_boundary) == (mode, True)
    assert po.mean(po.quadrature(scaled)["t"]).value == pytest.approx(5, rel=1e-8)


def test_data_that_are_matrices():
    r = np.array([0.3, -0.5, 0.1])
    data = np.eye(2) + r[:, None, None] * (1 - np.eye(2))
    model = po.Model({"eta": po.Flat(0)}, lambda eta: po.LKJ(2, eta), data)
    right = stats.beta.logpdf(r, 3, 3, loc=-1, scale=2).sum()
    assert model.log_density(eta=3) == pytest.approx(right)
