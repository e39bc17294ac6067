"""Normal likelihoods that are reduced by QR, against sums over their rows."""

import math

import numpy as np
import pytest
from scipy import stats

import posterity as po

N, GROUPS = 5000, 7
RNG = np.random.default_rng(0)
GROUP, OTHER = RNG.choice([0, 1, 2, 4, 6], size=(2, N))  # two groups have no rows
X, TABLE, NOISE = RNG.normal(size=N), RNG.normal(size=(N, 3)), RNG.normal(size=N)
REDUCED = {
    "groups alone": lambda a, b: a[GROUP],
    "a common intercept": lambda a, b: b[1] + b[0] * X + a[GROUP],
    "a slope": lambda a, b: a[GROUP] + b[0] * X,
    "signs and offsets": lambda a, b: 2 - (X * b[0] - a[GROUP]) - X**2 - b[1],
    "a matrix": lambda a, b: a[GROUP] - TABLE @ b,
    "not centred": lambda a, b: b[0] + np.exp(b[1]) * a[GROUP] + b[2] * X + np.sin(a[GROUP]),
    "collinear": lambda a, b: a[GROUP] + b[0] * X + b[1] * (2 * X) + b[2] * (GROUP / 3),
    "no groups": lambda a, b: a[0] + b[0] * (X - b[1]) / 3 + (TABLE @ b) * X,
    "a sum over columns": lambda a, b: (TABLE * b).sum(axis=1),
    "slopes alone": lambda a, b: b[0] + b[1] * a[GROUP] * X,
    "a slope that is constant in a group": lambda a, b: a[GROUP] + np.sin(a[GROUP]) * (GROUP > 1),
    "crossed": lambda a, b: a[GROUP] + a[OTHER] + b[0] * X,
    "varying slopes": lambda a, b: a[GROUP] + a[GROUP] ** 2 * X,
}
OTHERS = {
    "curved": lambda a, b: a[GROUP] + np.sin(b[0] * X),
}


def problem_of(mean, y):
    priors = {"a": po.Normal(0, 1).iid(GROUPS), "b": po.Normal(0, 1).iid(3), "s": po.Normal(0, 1)}
    return po.Model(priors, lambda a, b, s: po.Normal(mean(a, b), np.exp(s)), y).problem()


def by_rows(mean, y, point):
    rows = stats.norm.logpdf(y, mean(point[:GROUPS], point[GROUPS:-1]), np.exp(point[-1]))
    return math.fsum(rows) + stats.norm.logpdf(point).sum()


@pytest.mark.parametrize("name", REDUCED | OTHERS)
def test_values_and_gradients(name):
    mean, y = (REDUCED | OTHERS)[name], NOISE + X + GROUP / 4
    problem = problem_of(mean, y)
    assert (problem.cost < 0.1 * N) == (name in REDUCED)
    point = np.random.default_rng(1).normal(0, 0.4, GROUPS + 4)
    steps = 1e-5 * np.eye(len(point))
    slopes = [(by_rows(mean, y, point + h) - by_rows(mean, y, point - h)) / 2e-5 for h in steps]
    for count in 1, 3, 8, 40:
        points = np.tile(point[:, None], count)
        values, gradients = problem.target.with_gradient(points)
        for found in values, problem.target(points):
            np.testing.assert_allclose(found, by_rows(mean, y, point), rtol=1e-13)
        np.testing.assert_allclose(gradients.T, [slopes] * count, rtol=1e-7, atol=1e-5)


@pytest.mark.parametrize(("level", "sd", "error"), [(1e6, 1.0, 1e-7), (0.0, 1e-6, 1e-7)])
def test_high_levels_and_close_fits_keep_their_digits(level, sd, error):
    def mean(a, b):
        return a[GROUP] + b[0] * (X + level)

    point = np.r_[np.arange(GROUPS) / 4, 1.0, 0.0, 0.0, math.log(sd)]
    y = mean(point, point[GROUPS:]) + sd * NOISE
    found = problem_of(mean, y).target(point[:, None])[0]
    assert found == pytest.approx(by_rows(mean, y, point), abs=error, rel=0)


def test_a_coefficient_that_overflows_has_no_density():
    target = problem_of(lambda a, b: a[GROUP] + np.exp(b[0]) * X, NOISE).target
    point = np.zeros((GROUPS + 4, 1))
    point[GROUPS] = 800
    assert target(point)[0] == -np.inf


@pytest.mark.parametrize("name", ["no groups", "varying slopes"])
@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_known_errors_counts_and_censoring(name, unit):
    mean, sizes = REDUCED[name], 1 + GROUP
    y, counts, seen = unit * (NOISE + X), 1 + OTHER, np.arange(N) >= 5
    priors = {"a": po.Normal(0, 1).iid(GROUPS), "b": po.Normal(0, 1).iid(3), "s": po.Flat(low=0)}
    model = po.Model(
        priors,
        lambda a, b, s: po.Normal(unit * mean(a, b), 2 * s / np.sqrt(sizes)),
        po.Censored(y, np.where(seen, y, np.inf), counts=counts),
    )
    assert model.problem().cost < 0.1 * N or unit != 1
    a, b = np.split(np.random.default_rng(1).normal(0, 0.4, GROUPS + 3), [GROUPS])
    rows = stats.norm(unit * mean(a, b), 2 * unit / np.sqrt(sizes))
    expected = math.fsum(counts * np.where(seen, rows.logpdf(y), rows.logsf(y)))
    expected += stats.norm.logpdf([*a, *b]).sum()
    assert model.log_density(a=a, b=b, s=unit) == pytest.approx(expected, rel=1e-13)
