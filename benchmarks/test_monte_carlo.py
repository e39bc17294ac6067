"""Summaries that make their own draws, and predictive checks."""

import numpy as np
import pytest

import posterity as po

THETA1, THETA2 = po.Gamma(219, rate=112), po.Gamma(68, rate=45)


def within_errors(ours, theirs):
    return np.all(np.abs(ours.value - theirs[0]) <= 5 * np.hypot(ours.error, theirs[1]))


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


def mean_of(draws):
    return draws.mean(), draws.std(ddof=1) / np.sqrt(len(draws))


def interval_of(draws):
    return np.quantile(draws, [0.025, 0.975]), 0.0


@pytest.mark.parametrize("size", [100, 10**4, 10**7])
@pytest.mark.parametrize(("ours", "theirs"), [(po.mean, mean_of), (po.interval, interval_of)])
def test_ratio(race, ours, theirs, size):
    rng = np.random.default_rng(0)

    def numpy():
        return theirs(rng.gamma(219, 1 / 112, size) / rng.gamma(68, 1 / 45, size))

    race(
        f"{ours.__name__} of θ₁ / θ₂, {size:,} draws",
        lambda: ours(THETA1 / THETA2, method="monte-carlo", draws=size, rng=rng),
        {"NumPy": (numpy, 1)},
        within_errors,
    )


@pytest.mark.parametrize(("size", "goal"), [(100, 1), (10**4, 6)])
def test_predictive_check(race, size, goal):
    children, generator = po.datasets.children_of_men()["no_degree"], np.random.default_rng(0)

    def zeros(y, axis):
        return np.sum(y == 0, axis=axis)

    def numpy():
        rates = generator.gamma(307, 1 / 219, (size, 1))
        p = np.mean(zeros(generator.poisson(rates, (size, 218)), -1) >= zeros(children, -1))
        return p, np.sqrt(p * (1 - p) / size)

    def ours():
        predictive = po.Poisson(po.Gamma(307, rate=219))
        return po.predictive_check(predictive, children, zeros, draws=size, rng=generator).p_upper

    race(
        f"predictive check, {size:,} replicates of 218 counts",
        ours,
        {"NumPy": (numpy, goal)},
        within_errors,
    )
