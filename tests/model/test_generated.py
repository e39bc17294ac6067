"""Generated expressions on the tape, against NumPy, and generated hierarchies on the chains."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import posterity as po
from tests.model.test_tape import K, differences, expected_at, flat_model

# Each takes values of one entry a row, or scalars, and keeps them smooth and of moderate size.
UNARY = {
    "negative": lambda data, u: -u,
    "sin": lambda data, u: np.sin(u),
    "square": lambda data, u: np.tanh(u) ** 2,
    "exp": lambda data, u: np.exp(np.cos(u)),
    "log expit": lambda data, u: np.log(special.expit(np.sin(u))),
    "root": lambda data, u: np.sqrt(1 + u * u),
    "shift": lambda data, u: 0.5 * u - 1,
    "times x": lambda data, u: u * data["x"],
    "mean": lambda data, u: np.mean(u + data["x"]),
    "reversed": lambda data, u: (u + data["x"])[::-1],
    "cumsum": lambda data, u: np.cumsum(u * data["x"]) / len(data["x"]),
    "projection": lambda data, u: ((u + data["x"]) @ data["table"])[data["group"]] / len(data["x"]),
}
BINARY = {
    "add": lambda data, u, v: u + v,
    "subtract": lambda data, u, v: u - v,
    "multiply": lambda data, u, v: u * np.sin(v),
    "divide": lambda data, u, v: u / (2 + np.cos(v)),
    "logaddexp": lambda data, u, v: np.logaddexp(u, v),
    "where": lambda data, u, v: np.where(data["x"] > 0, u, v),
    "stack": lambda data, u, v: np.stack([u * data["x"], v + data["x"]]).sum(axis=0),
    "shared": lambda data, u, v: np.sin(u) * v + np.sin(u),
}
LEAVES = {
    "first": lambda data, b: b[0],
    "last": lambda data, b: b[-1],
    "gather": lambda data, b: b[data["group"]],
    "sorted gather": lambda data, b: b[np.sort(data["group"])],
    "product": lambda data, b: data["table"] @ b,
    "covariate": lambda data, b: data["x"],
}
TREES = st.recursive(
    st.tuples(st.sampled_from(list(LEAVES))),
    lambda inner: (
        st.tuples(st.sampled_from(list(UNARY)), inner)
        | st.tuples(st.sampled_from(list(BINARY)), inner, inner)
    ),
    max_leaves=8,
)


def evaluate(tree, data, b):
    name, *branches = tree
    if not branches:
        return LEAVES[name](data, b)
    return (UNARY | BINARY)[name](data, *(evaluate(branch, data, b) for branch in branches))


@settings(max_examples=5 * settings().max_examples)
@given(TREES, st.integers(1, 20) | st.integers(60, 1100), st.integers(1, 35))
def test_the_tape_agrees_with_numpy(tree, rows, count):
    rng = np.random.default_rng(rows)
    data = {
        "x": rng.uniform(-1, 1, rows),
        "table": rng.uniform(-1, 1, (rows, K)),
        "group": rng.integers(K, size=rows),
    }

    def function(b):
        return evaluate(tree, data, b) * np.cos(b[1])

    target, points = flat_model(function).problem().target, rng.uniform(-0.5, 0.5, (K, count))
    values, gradients = target.with_gradient(points)
    for found in values, target(points):
        np.testing.assert_allclose(found, expected_at(function, points), 1e-12, 1e-13 * rows)
    np.testing.assert_allclose(gradients, differences(target, points), 1e-7, 1e-8 * rows)


@settings(max_examples=max(settings().max_examples // 4, 10))
@given(st.integers(2, 40), st.integers(1, 9), st.integers(1, 300), st.floats(-2, 2))
def test_the_chains_find_crossed_normal_effects(first, second, rows, log_spread):
    # With known variances the posterior is normal, so linear algebra gives the right answer.
    rng, spread = np.random.default_rng(rows), np.exp(log_spread)
    i, j = rng.integers(first, size=rows), rng.integers(second, size=rows)
    y = rng.normal(rng.normal(1, spread, first)[i] + rng.normal(0, 1, second)[j])
    mu = po.Normal(0, 3)
    priors = {"mu": mu, "u": po.Normal(mu, spread).iid(first), "v": po.Normal(0, 1).iid(second)}
    fit = po.mcmc(po.Model(priors, lambda u, v: po.Normal(u[i] + v[j], 1), y), rng=rows)

    prior = np.eye(first + second)
    prior[:first, :first] = 9 + spread**2 * np.eye(first)
    design = np.hstack([np.eye(first)[i], np.eye(second)[j]])
    cov = np.linalg.inv(np.linalg.inv(prior) + design.T @ design)
    effects = np.concatenate([fit["u"], fit["v"]])
    for found, exact in (po.mean(effects), cov @ design.T @ y), (po.var(effects), np.diag(cov)):
        assert np.all(abs(found.value - exact) < 5.5 * found.error)
