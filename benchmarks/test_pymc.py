"""Gradients beside PyMC's compiled function, and linear regressions beside nutpie."""

import timeit

import numba
import numpy as np
import pymc as pm
import pytest
from scipy.special import expit

import posterity as po
from benchmarks.peers import PEERS_MAY_WARN, Run, best_of_nutpie
from benchmarks.report import Result

pytestmark = PEERS_MAY_WARN
POINTS, COLUMNS, GROUPS = 16, 5, 40


def logistic(rng, size):
    X, y = rng.normal(size=(size, COLUMNS)), rng.integers(2, size=size)
    pm.Bernoulli("y", logit_p=X @ pm.Normal("b", shape=COLUMNS), observed=y)
    return po.Model({"b": po.Normal(0, 1).iid(COLUMNS)}, lambda b: po.Bernoulli(expit(X @ b)), y)


def poisson(rng, size):
    X, y = rng.normal(size=(size, COLUMNS)), rng.poisson(3, size)
    pm.Poisson("y", pm.math.exp(X @ pm.Normal("b", shape=COLUMNS)), observed=y)
    return po.Model({"b": po.Normal(0, 1).iid(COLUMNS)}, lambda b: po.Poisson(np.exp(X @ b)), y)


def varying_intercepts(rng, size):
    group, (x, y) = rng.integers(GROUPS, size=size), rng.normal(size=(2, size))
    a = pm.Normal("a", pm.Normal("mu"), pm.HalfNormal("tau"), shape=GROUPS)
    pm.Normal("y", a[group] + pm.Normal("b") * x, pm.HalfNormal("sigma"), observed=y)
    mu, tau = po.Normal(0, 1), po.HalfNormal(1)
    priors = {
        "mu": mu,
        "tau": tau,
        "a": po.Normal(mu, tau).iid(GROUPS),
        "b": po.Normal(0, 1),
        "sigma": po.HalfNormal(1),
    }
    return po.Model(priors, lambda a, b, sigma: po.Normal(a[group] + b * x, sigma), y)


def compiled_loop(model):
    """PyMC's Numba function in a Numba loop over points, so that no call passes through Python."""
    function = model.logp_dlogp_function(ravel_inputs=True, mode="NUMBA")
    one_point = function._pytensor_function.vm.jit_fn

    @numba.njit
    def loop(points):
        values, gradients = np.empty(len(points)), np.empty_like(points)
        for i, point in enumerate(points):
            value, gradient = one_point(point)
            values[i], gradients[i] = value.item(), gradient
        return values, gradients.T

    return loop


@pytest.mark.parametrize("size", [100, 10**4, 10**5])
@pytest.mark.parametrize("both_models", [logistic, poisson, varying_intercepts])
def test_value_and_gradient(race, both_models, size):
    """Neither side's construction is timed, since PyMC's takes seconds."""
    rng = np.random.default_rng(0)
    with pm.Model() as theirs:
        target = both_models(rng, size).problem().target
    loop = compiled_loop(theirs)
    rows = rng.normal(0, 0.2, (POINTS, target.dimension))
    columns = rows.T.copy()
    race(
        f"value and gradient, {both_models.__name__.replace('_', ' ')}, {size:,} rows",
        lambda: target.with_gradient(columns),
        {"PyMC's Numba function": (lambda: loop(rows), 3)},
        lambda ours, theirs: all(map(np.allclose, ours, theirs)),
        calls=POINTS,
    )


@pytest.mark.parametrize("coefficients", [5, 15, 30])
def test_linear_regression(record, coefficients):
    rng, rows = np.random.default_rng(0), 500
    X = rng.normal(size=(rows, coefficients)) + 0.5 * rng.normal(size=(rows, 1))
    y = rng.normal(X @ rng.normal(size=coefficients), 2)

    def fit():
        priors = {"b": po.Normal(0, 10).iid(coefficients), "sigma": po.HalfNormal(5)}
        return po.fit(po.Model(priors, lambda b, sigma: po.Normal(X @ b, sigma), y), rng=1)

    with pm.Model() as model:
        mean = X @ pm.Normal("b", 0, 10, shape=coefficients)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)
    theirs = best_of_nutpie({"": model}, ["b", "sigma"])
    fitted = fit()
    ours = Run(min(timeit.repeat(fit, number=1, repeat=3)), fitted.ess, {})
    b = theirs.draws["b"][0]
    assert np.all(abs(po.mean(fitted["b"]).value - b.mean(axis=0)) < 0.2 * b.std(axis=0))
    work = f"1,000 effective draws, linear regression, {rows} rows, {coefficients} coefficients"
    record(Result(work, None, ours.cost, f"nutpie ({theirs.settings})", theirs.cost, 20))
