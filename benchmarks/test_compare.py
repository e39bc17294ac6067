"""Experiments by the thousand, against vectorised SciPy and against NumPy's draws."""

import numpy as np
import pytest
from scipy import special

import posterity as po

DRAWS = 20_000


def experiments(count, arms):
    """Beta posteriors of conversion rates from 1% to 20%, with 1,000 to 1,000,000 users an arm."""
    rng = np.random.default_rng(5)
    users = np.round(10 ** rng.uniform(3, 6, (count, 1)) * rng.uniform(0.8, 1.2, (count, arms)))
    rates = rng.uniform(0.01, 0.2, (count, 1)) * rng.normal(1, 0.02, (count, arms))
    successes = rng.binomial(users.astype(int), rates)
    return 1.0 + successes, 1.0 + users - successes


def hermite_nodes(a, b):
    """24 Gauss-Hermite nodes for each beta, placed on the logit scale, and their weights."""
    z, weights = special.roots_hermitenorm(24)
    a, b = a[:, None], b[:, None]
    x = special.expit(np.log(a / b) + np.sqrt(1 / a + 1 / b) * z)
    logs = a * np.log(x) + b * np.log1p(-x) + z * z / 2
    weights = weights * np.exp(logs - logs.max(axis=1, keepdims=True))
    return x, weights / weights.sum(axis=1, keepdims=True)


def hermite_compare(a, b):
    x, weights = hermite_nodes(a[:, 1], b[:, 1])
    a0, b0 = a[:, :1], b[:, :1]
    below = special.betainc(a0, b0, x)
    # A recurrence gives the partial mean without a second betainc.
    partial = np.exp(a0 * np.log(x) + b0 * np.log1p(-x) - special.betaln(a0, b0)) / (a0 + b0)
    best = (weights * below).sum(axis=1)
    loss = (weights * ((x - a0 / (a0 + b0)) * below + partial)).sum(axis=1)
    gap = np.diff(a / (a + b))[:, 0]
    return np.stack([1 - best, best], -1), np.stack([loss, loss - gap], -1)


def drawn_compare(a, b):
    rng = np.random.default_rng(1)
    best, loss = np.empty((2, *a.shape))
    for row in range(len(a)):
        draws = rng.beta(a[row, :, None], b[row, :, None], (a.shape[1], DRAWS))
        top = draws.max(axis=0)
        best[row], loss[row] = (draws == top).mean(axis=1), top.mean() - draws.mean(axis=1)
    return best, loss


def agree_within(tolerance):
    return lambda ours, theirs: (
        np.allclose(ours.prob_best, theirs[0], rtol=0, atol=tolerance)
        and np.allclose(ours.expected_loss, theirs[1], rtol=0, atol=tolerance / 20)
    )


def test_two_arms_against_quadrature(race):
    a, b = experiments(2000, 2)
    race(
        "compare: 2,000 experiments of 2 arms",
        lambda: po.compare(po.Beta(a, b), workers=1),
        {"Gauss-Hermite + betainc": (lambda: hermite_compare(a, b), 10)},
        agree_within(1e-5),
    )


@pytest.mark.parametrize(("count", "arms"), [(500, 2), (100, 10)])
def test_against_draws(race, count, arms):
    a, b = experiments(count, arms)
    race(
        f"compare: {count} experiments of {arms} arms",
        lambda: po.compare(po.Beta(a, b), workers=1),
        {"20,000 NumPy draws an arm": (lambda: drawn_compare(a, b), 500)},
        agree_within(0.02),
    )


def test_probability_of_a_lift(race):
    a, b = experiments(5000, 2)

    def ours():
        arms = po.Beta(a, b)
        return po.prob(arms[:, 1] / arms[:, 0] > 1.02)

    def hermite():
        x, weights = hermite_nodes(a[:, 1], b[:, 1])
        return (weights * special.betainc(a[:, :1], b[:, :1], x / 1.02)).sum(axis=1)

    race(
        "P(lift > 2%): 5,000 experiments",
        ours,
        {"Gauss-Hermite + betainc": (hermite, 2)},
        lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=1e-5),
    )


def test_interval_of_a_lift(race):
    a, b = experiments(500, 2)

    def ours():
        arms = po.Beta(a, b)
        return po.interval(arms[:, 1] / arms[:, 0] - 1)

    def drawn():
        rng = np.random.default_rng(1)
        rows = (rng.beta(i[:, None], j[:, None], (2, DRAWS)) for i, j in zip(a, b, strict=True))
        return np.array([np.quantile(new / old - 1, [0.025, 0.975]) for old, new in rows])

    race(
        "interval of the lift: 500 experiments",
        ours,
        {"20,000 NumPy draws an arm": (drawn, 20)},
        lambda ours, theirs: np.all(np.abs(ours.value - theirs) < 0.05 * np.diff(theirs)),
    )


def test_general_arms(race):
    shapes = np.linspace(2, 5, 100)

    def drawn():
        draws = np.random.default_rng(0).weibull(shapes, (DRAWS, len(shapes)))
        return np.bincount(draws.argmax(axis=1), minlength=len(shapes)) / DRAWS

    race(
        "compare: 100 Weibull arms",
        lambda: po.compare(po.Weibull(shapes, scale=1)).prob_best.value,
        {"20,000 NumPy draws an arm": (drawn, 5)},
        lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=0.01),
    )
