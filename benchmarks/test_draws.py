"""Summaries of draws that the caller already has."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from arviz_stats.base import array_stats

import posterity as po

SIZES = [100, 10**4, 10**6, 10**7]
TAILS, PERCENTILES = [0.025, 0.975], np.arange(1, 100) / 100
COLUMNS = 100


@cache
def sample(size):
    rng = np.random.default_rng(0)
    values, weights = rng.gamma(9, size=size), rng.uniform(size=size)
    return SimpleNamespace(
        values=values,
        weights=weights,
        weighted=po.Draws(values, weights),
        divisors=rng.gamma(30, size=size),
        events=values > 9,
        counts=rng.poisson(7, size),
    )


def mean(values, axis=None):
    return values.mean(axis), values.std(axis, ddof=1) / np.sqrt(len(values))


def sd(values):
    squares = np.square(values - values.mean())
    value = np.sqrt(squares.sum() / (len(values) - 1))
    return value, squares.std() / np.sqrt(len(values)) / (2 * value)


def probability(events):
    p = np.count_nonzero(events) / len(events)
    return p, np.sqrt(p * (1 - p) / len(events))


def weighted_variance(s):
    shares = s.weights / s.weights.sum()
    squares = np.square(s.values - shares @ s.values)
    variance, unbiased = shares @ squares, 1 / (1 - shares @ shares)
    return variance * unbiased, np.linalg.norm(shares * (squares - variance)) * unbiased


def shortest_by_sorting(values):
    ordered, span = np.sort(values), int(0.95 * len(values))
    best = np.argmin(ordered[span:] - ordered[: len(values) - span])
    return ordered[[best, best + span]]


def same_with_error(ours, theirs):
    return np.allclose(ours.value, theirs[0]) and np.allclose(ours.error, theirs[1], rtol=0.08)


def same_values(ours, theirs):
    return np.allclose(ours.value, theirs, rtol=1e-12, atol=0)


def within_error(ours, theirs):
    return np.all(np.abs(ours.value - theirs) <= 2 * ours.error)


# work: (ours, the rival's name, its call, its goal from 10⁶ draws, whether they agree)
ROWS = {
    "mean of {} draws, with its error": (
        lambda s: po.mean(s.values), "NumPy", lambda s: mean(s.values), 1, same_with_error,
    ),
    "sd of {} draws, with its error": (
        lambda s: po.std(s.values), "NumPy", lambda s: sd(s.values), 1, same_with_error,
    ),
    "probability from {} booleans, with its error": (
        lambda s: po.prob(s.events), "NumPy", lambda s: probability(s.events), 1, same_with_error,
    ),
    "variance of {} weighted draws, with its error": (
        lambda s: po.var(s.weighted), "NumPy", weighted_variance, 1, same_with_error,
    ),
    "draws_needed from {} draws": (
        lambda s: po.draws_needed(s.values, 0.01),
        "NumPy", lambda s: np.ceil(s.values.var(ddof=1) / 0.01**2), 1, np.allclose,
    ),
    "equal tails of {} draws": (
        lambda s: po.interval(s.values),
        "np.quantile", lambda s: np.quantile(s.values, TAILS), 3, same_values,
    ),
    "99 percentiles of {} draws": (
        lambda s: po.quantile(s.values, PERCENTILES),
        "np.quantile", lambda s: np.quantile(s.values, PERCENTILES), 2, same_values,
    ),
    "equal tails of {} counts": (
        lambda s: po.interval(s.counts),
        "np.quantile", lambda s: np.quantile(s.counts, TAILS, method="inverted_cdf"), 2,
        same_values,
    ),
    "equal tails of {} weighted draws": (
        lambda s: po.interval(s.weighted),
        "np.quantile",
        lambda s: np.quantile(s.values, TAILS, weights=s.weights, method="inverted_cdf"), 2,
        within_error,
    ),
    "summary of {} draws": (
        lambda s: po.summary(s.values),
        "NumPy", lambda s: (mean(s.values), sd(s.values), np.quantile(s.values, [0.5, *TAILS])), 2,
        lambda ours, theirs: same_with_error(ours["sd"], theirs[1]),
    ),
}  # fmt: skip


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("work", ROWS)
def test_summary(race, work, size):
    (ours, name, theirs, goal, agree), s = ROWS[work], sample(size)
    rivals = {name: (lambda: theirs(s), goal if size >= 10**6 else 1)}
    race(work.format(f"{size:,}"), lambda: ours(s), rivals, agree)


@pytest.mark.parametrize("size", SIZES)
def test_mean_of_an_expression(race, size):
    s = sample(size)
    first, second = po.Draws(s.values), po.Draws(s.divisors)
    race(
        f"mean of a ratio of {size:,} draws, with its error",
        lambda: po.mean(first / second),
        {"NumPy": (lambda: mean(s.values / s.divisors), 1)},
        same_with_error,
    )


@pytest.mark.parametrize("size", SIZES)
def test_trace(race, size):
    values = sample(size).values
    counts = po.trace(values).draws

    def numpy():
        means = np.cumsum(values)[counts - 1] / counts
        return means, np.sqrt((np.cumsum(values**2)[counts - 1] / counts - means**2) / (counts - 1))

    race(
        f"trace of {size:,} draws", lambda: po.trace(values), {"NumPy": (numpy, 1)}, same_with_error
    )


@pytest.mark.parametrize("size", SIZES)
def test_shortest_interval(race, size):
    values = sample(size).values
    rivals = {"arviz-stats": (lambda: array_stats.hdi(values, 0.95), 2)}
    if size >= 10**6:  # it gives no error, which is most of the work on few draws
        rivals["full sort"] = lambda: shortest_by_sorting(values), 3
    race(f"shortest interval of {size:,} draws", lambda: po.hdi(values), rivals, same_values)


@pytest.mark.parametrize("size", SIZES[1:])
def test_region(race, size):
    values = po.Mixture([po.Normal(-5, 1), po.Gamma(9, rate=2)], [0.4, 0.6]).sample(size, rng=0)
    race(
        f"highest-density region of {size:,} draws",
        lambda: po.hdr(values, 0.9),
        {
            "arviz-stats": (
                lambda: array_stats.hdi(values, 0.9, method="multimodal", max_modes=2),
                2,
            )
        },
        lambda ours, theirs: np.allclose(ours.value, np.sort(theirs, axis=0), atol=0.3),
    )


BATCHES = {
    "means": (po.mean, "NumPy", lambda x: mean(x, 0), 1, same_with_error),
    "equal tails": (
        po.interval, "np.quantile", lambda x: np.quantile(x, TAILS, 0).T, 2, same_values,
    ),
    "shortest intervals": (
        po.hdi, "arviz-stats", lambda x: array_stats.hdi(x, 0.95, axis=0), 2, same_values,
    ),
}  # fmt: skip


@pytest.mark.parametrize("size", SIZES[:2])
@pytest.mark.parametrize("work", BATCHES)
def test_batch(race, work, size):
    ours, name, theirs, goal, agree = BATCHES[work]
    table = sample(size * COLUMNS).values.reshape(size, COLUMNS)
    rivals = {name: (lambda: theirs(table), goal)}
    race(f"{work} of a batch, {size:,} draws each", lambda: ours(table), rivals, agree)
