"""Values and gradients of regressions, for a batch of 8 points, beside hand-written NumPy."""

import numpy as np
import pytest
from scipy import special

import posterity as po

POINTS, COLUMNS, GROUPS = 8, 5, 40
SIZES = [100, 10_000, 100_000]


def agree(ours, theirs):
    """The values may differ by the constants that NumPy's leave out."""
    return np.ptp(ours[0] - theirs[0]) < 1e-6 and np.allclose(ours[1], theirs[1])


def points_for(target):
    return np.random.default_rng(1).normal(0, 0.2, (target.dimension, POINTS))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("link", ["logistic", "Poisson"])
def test_gradient_of_a_regression(race, link, size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(size, COLUMNS)), rng.integers(2, size=size).astype(float)

    def likelihood(b):
        return (
            po.Poisson(np.exp(X @ b)) if link == "Poisson" else po.Bernoulli(special.expit(X @ b))
        )

    def by_numpy():
        eta = X @ b
        mean = np.exp(eta) if link == "Poisson" else special.expit(eta)
        normalizer = mean if link == "Poisson" else np.logaddexp(0, eta)
        value = y @ eta - normalizer.sum(axis=0) - (b**2).sum(axis=0) / 2
        return value, X.T @ (y[:, None] - mean) - b

    target = po.Model({"b": po.Normal(0, 1).iid(COLUMNS)}, likelihood, y).problem().target
    b = points_for(target)
    work = f"value and gradient of a {link} regression"
    race(work, lambda: target.with_gradient(b), {"NumPy": (by_numpy, 2)}, agree, calls=POINTS)


@pytest.mark.parametrize("size", SIZES)
def test_gradient_of_varying_intercepts(race, size):
    rng = np.random.default_rng(0)
    group, (x, y) = rng.integers(GROUPS, size=size), rng.normal(size=(2, size))
    priors = {"a": po.Normal(0, 1).iid(GROUPS), "b": po.Normal(0, 1)}
    target = po.Model(priors, lambda a, b: po.Normal(a[group] + b * x, 1), y).problem().target
    points = points_for(target)

    def by_numpy():
        residuals = y - points[:-1].T[:, group] - points[-1:].T * x
        value = -((residuals**2).sum(axis=1) + (points**2).sum(axis=0)) / 2
        by_group = np.array([np.bincount(group, each, GROUPS) for each in residuals])
        return value, np.vstack([by_group.T, residuals @ x]) - points

    work = "value and gradient of varying intercepts"
    race(work, lambda: target.with_gradient(points), {"NumPy": (by_numpy, 2)}, agree, calls=POINTS)
