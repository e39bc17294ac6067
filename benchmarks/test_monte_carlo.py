"""Summaries from draws, and predictive checks."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import posterity as po

THETA1, THETA2 = po.Gamma(219, rate=112), po.Gamma(68, rate=45)
SIZES = [100, 10**4, 10**6, 10**7]


def within_errors(ours, theirs):
    return np.all(np.abs(ours.value - theirs[0]) <= 5 * np.hypot(ours.error, theirs[1]))


def same_values(ours, theirs):
    return np.allclose(ours.value, theirs, rtol=1e-12, atol=0)


@pytest.mark.parametrize(("size", "goal"), [(100, 1), (10**4, 1), (10**7, 7)])
def test_probability(race, size, goal):
    generator = np.random.default_rng(0)

    def numpy():
        hits = 0
        for start in range(0, size, 2**16):  # in blocks, which is also NumPy's fastest way
            block = min(2**16, size - start)
            first, second = generator.gamma(219, 1 / 112, block), generator.gamma(68, 1 / 45, block)
            hits += np.count_nonzero(first > second)
        p = hits / size
        return p, np.sqrt(p * (1 - p) / size)

    def ours():
        return po.prob(THETA1 > THETA2, method="monte-carlo", draws=size, rng=generator)

    race(f"P(θ₁ > θ₂), {size:,} draws", ours, {"NumPy": (numpy, goal)}, within_errors)


def test_two_threads(race):
    def on(workers):
        return lambda: po.mean(
            THETA1 / THETA2, method="monte-carlo", draws=3 * 10**7, rng=0, workers=workers
        )

    race(
        "mean of θ₁ / θ₂, 3·10⁷ draws, two threads",
        on(2),
        {"one thread": (on(1), 1.7)},
        lambda a, b: a.value == b.value,
    )


@pytest.mark.parametrize("size", SIZES)
def test_mean_of_draws(race, size):
    values = THETA1.sample(size, rng=0)

    def numpy():
        return values.mean(), values.std(ddof=1) / np.sqrt(size)

    race(
        f"mean of {size:,} draws, with its error",
        lambda: po.mean(values),
        {"NumPy": (numpy, 1)},
        lambda ours, theirs: np.allclose([ours.value, ours.error], theirs),
    )


@pytest.mark.parametrize("size", SIZES)
def test_equal_tails_of_draws(race, size):
    values = THETA1.sample(size, rng=0)
    rivals = {
        "np.quantile": (lambda: np.quantile(values, [0.025, 0.975]), 3 if size == 10**6 else 1)
    }
    race(f"equal tails of {size:,} draws", lambda: po.interval(values), rivals, same_values)


@pytest.mark.parametrize("size", SIZES)
def test_shortest_interval_of_draws(race, size):
    values = THETA1.sample(size, rng=0)

    def full_sort():
        ordered, span = np.sort(values), int(0.95 * size)
        best = np.argmin(ordered[span:] - ordered[: size - span])
        return ordered[[best, best + span]]

    rivals = {"arviz-stats": (lambda: array_stats.hdi(values, 0.95), 2)}
    if size >= 10**6:  # it gives no error, which is most of the work on few draws
        rivals["full sort"] = full_sort, 3
    race(f"shortest interval of {size:,} draws", lambda: po.hdi(values), rivals, same_values)


def test_predictive_check(race):
    children, generator = po.datasets.children_of_men()["no_degree"], np.random.default_rng(0)

    def zeros(y, axis):
        return np.sum(y == 0, axis=axis)

    def numpy():
        rates = generator.gamma(307, 1 / 219, (5000, 1))
        p = np.mean(zeros(generator.poisson(rates, (5000, 218)), -1) >= zeros(children, -1))
        return p, np.sqrt(p * (1 - p) / 5000)

    def ours():
        predictive = po.Poisson(po.Gamma(307, rate=219))
        return po.predictive_check(predictive, children, zeros, draws=5000, rng=generator).p_upper

    race(
        "predictive check, 5,000 replicates of 218 counts",
        ours,
        {"NumPy": (numpy, 6)},
        within_errors,
    )
