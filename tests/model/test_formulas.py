"""The tape's formulas against the kernels that they stand for, and work that it hoists."""

import math

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from posterity.distributions.formulas import FORMULAS
from posterity.graph.expressions import kernel

RNG = np.random.default_rng(0)
N = 203
X, GROUP, COUNTS = RNG.uniform(0.1, 3, N), RNG.integers(4, size=N), RNG.poisson(2, N) * 1.0
OPERANDS = {
    "normal": lambda a, b: (X, a * COUNTS, b),
    "half_normal": lambda a, b: (X, b),
    "double_exponential": lambda a, b: (X, a, b),
    "lognormal": lambda a, b: (b, a, X),
    "gamma": lambda a, b: (a, 3.5, b * X),
    "poisson": lambda a, b: (COUNTS, a + b * X),
    "student_t": lambda a, b: (X, a, b * COUNTS, b),
    "weibull": lambda a, b: (X, a, b),
    "normal_sample": lambda a, b: (a, b, X, 2.0),
    "poisson_log": lambda a, b: (a - b * X, COUNTS),
}


def check(expression, reference, points=((0.7, 1.9), (12.0, 0.05))):
    """The sum of the expression at two positive parameters, and its gradient in their logs."""
    priors = {"a": po.Flat(low=0), "b": po.Flat(low=0)}
    model = po.Model(priors, lambda a, b: po.Factor(expression(a, b)))
    target = model.problem().without_jacobian()
    for point in points:
        expected = math.fsum(np.ravel(reference(*point)))
        steps = np.exp(1e-6 * np.eye(2))
        slopes = [np.sum(reference(*point * h) - reference(*point / h)) / 2e-6 for h in steps]
        for count in 1, 8, 300:
            logs = np.tile(np.log(point)[:, None], count)
            values, gradients = target.with_gradient(logs)
            np.testing.assert_allclose([values, target(logs)], expected, rtol=1e-12)
            np.testing.assert_allclose(gradients.T, [slopes] * count, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("function", FORMULAS, ids=lambda function: function.__name__)
@pytest.mark.parametrize("weights", [1.0, X], ids=["plain", "weighted"])
def test_a_formula_is_its_kernel(function, weights):
    operands = OPERANDS[function.__name__]
    check(
        lambda a, b: weights * kernel(function, *operands(a, b)),
        lambda a, b: weights * function(*operands(a, b)),
    )


def test_a_mixture():
    def reference(a, b):
        logs = stats.norm.logpdf(X[:, None], [a, 1, -b], [b, a, 2]) + np.log([0.2, 0.3, 0.5])
        return special.logsumexp(logs, axis=1)

    def expression(a, b):
        parts = [po.Normal(a, b), po.Normal(1, a), po.Normal(-b, 2)]
        return po.Mixture(parts, [0.2, 0.3, 0.5]).logpdf(X)

    check(expression, reference)


def test_a_sum_of_logaddexp_keeps_small_terms_and_infinities():
    hidden = np.where(GROUP == 0, -np.inf, 0.0)
    check(*[lambda a, b: np.logaddexp(0, hidden - 60 * a - b * X)] * 2)
    model = po.Model({"a": po.Flat()}, lambda a: po.Factor(np.logaddexp(hidden + a, hidden)))
    assert model.log_density(a=1) == -np.inf


@pytest.mark.parametrize(
    "pieces",
    [
        lambda a, b: np.where(X < 1, a, b),
        lambda a, b: np.where(X < 1, a, np.where(X < 2, 4.0, b)),
        lambda a, b: np.stack([a, b, a * b, -a, a + 2])[np.array([0, 1, 2, 4])[GROUP]],
    ],
    ids=["choice", "nested choices", "gather that skips a negative entry"],
)
def test_a_function_of_a_few_repeated_values(pieces):
    check(
        lambda a, b: po.Poisson(pieces(a, b)).logpmf(COUNTS) + np.sqrt(pieces(a, b)),
        lambda a, b: stats.poisson.logpmf(COUNTS, pieces(a, b)) + np.sqrt(pieces(a, b)),
    )


def test_a_softmax():
    table, chosen = RNG.normal(size=(N, 4)), (np.arange(N), GROUP)

    def shares(a, b):
        weights = np.exp(a * table + b * np.arange(4))
        return weights / weights.sum(axis=1)[:, None]

    check(
        lambda a, b: po.Categorical(shares(a, b)).logpmf(GROUP),
        lambda a, b: np.log(shares(a, b)[chosen]),
    )


def test_a_wild_outlier_of_a_student_t():
    y = np.r_[X, 1e200, -1e120, 1e130]
    model = po.Model({"m": po.Flat()}, lambda m: po.StudentT(3, m, 2), y)
    far = stats.t.logpdf(1e100, 3) - math.log(2) - 4 * np.log(np.abs(y[N:]) / 2e100)
    expected = stats.t.logpdf(X, 3, 1, 2).sum() + far.sum()
    assert model.log_density(m=1) == pytest.approx(expected, rel=1e-13)


def test_a_rate_that_overflows_has_no_density():
    model = po.Model({"b": po.Flat()}, lambda b: po.Poisson(np.exp(b * X)), COUNTS)
    assert model.log_density(b=[800, 1e305, 1e308]).tolist() == [-np.inf] * 3
