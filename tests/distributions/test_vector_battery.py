"""The tests that every family of vectors or matrices passes."""

import itertools
import pickle
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import posterity as po
from tests.distributions.families import gamma, lbeta, normal
from tests.kernels.goodness import ALPHA, fit, independence, serial_independence

P, MEAN = np.array([0.125, 0.25, 0.625]), np.array([1, -2, 0.5])
COV = np.array([[2, 0.3, 0.1], [0.3, 1, -0.4], [0.1, -0.4, 3]])


class Row(NamedTuple):
    """A family with one free parameter, t."""

    build: Callable
    log_density: Callable  # of (x, t), in mpmath
    entries: Callable  # from t to SciPy's laws of some entries, by index
    independent: Callable  # from draws to two functions of them that are independent
    ordinary: tuple
    extreme: float


def multinomial(x, n):
    return mp.loggamma(n + 1) + sum(
        k * mp.log(p) - mp.loggamma(k + 1) for k, p in zip(x, P, strict=True)
    )


def dirichlet(x, total):
    shares = [each / mp.fsum(x) for each in x]
    terms = (gamma(own, total * p, 1) + own for own, p in zip(shares, P, strict=True))
    return mp.loggamma(total) + sum(terms)


def multivariate_normal(x, scale):
    gap, cov = mp.matrix(x) - mp.matrix(MEAN), scale * mp.matrix(COV)
    return -((gap.T * cov**-1 * gap)[0] + mp.log(mp.det(2 * mp.pi * cov))) / 2


def lkj(x, eta):
    """With equation 16 of Lewandowski, Kurowicka and Joe for the constant."""
    terms = ((2 * eta - 2 + j) * mp.log(2) + lbeta(*[eta + (j - 1) / 2] * 2) for j in (1, 2, 3))
    return (eta - 1) * mp.log(mp.det(mp.matrix(x))) - sum(j * t for j, t in enumerate(terms, 1))


def partial_correlation(x):
    first, second = x[:, 0, 3], x[:, 2, 3]
    return (x[:, 0, 2] - first * second) / np.sqrt((1 - first**2) * (1 - second**2))


def by_entry(t, values):
    """t times `values`, which lie on new last axes."""
    return (t + np.zeros(()))[(..., *[np.newaxis] * values.ndim)] * values


ROWS = {
    "Multinomial": Row(
        lambda n: po.Multinomial(n, P),
        multinomial,
        lambda n: {(i,): stats.binom(n, p) for i, p in enumerate(P)},
        None,
        (7, 400),
        1e12,
    ),
    "Dirichlet": Row(
        lambda total: po.Dirichlet(by_entry(total, P)),
        dirichlet,
        lambda t: {(i,): stats.beta(t * p, t * (1 - p)) for i, p in enumerate(P)},
        lambda x: (x[:, 0], x[:, 1] / (x[:, 1] + x[:, 2])),
        (4, 300),
        1e6,
    ),
    "MultivariateNormal": Row(
        lambda scale: po.MultivariateNormal(MEAN, by_entry(scale, COV)),
        multivariate_normal,
        lambda t: {(i,): stats.norm(MEAN[i], np.sqrt(t * COV[i, i])) for i in range(3)},
        lambda x: (x[:, 1], x[:, 2] + 0.4 * x[:, 1]),
        (1, 9),
        1e200,
    ),
    "LKJ": Row(
        lambda eta: po.LKJ(4, eta),
        lkj,
        lambda t: dict.fromkeys([(1, 0), (0, 3), (3, 2)], stats.beta(t + 1, t + 1, -1, 2)),
        lambda x: (x[:, 0, 3], partial_correlation(x)),
        (0.8, 6),
        1e4,
    ),
    "NormalInverseGamma": Row(
        lambda shape: po.NormalInverseGamma(1, 4, shape, 3),
        lambda x, a: normal(x[0], 1, mp.sqrt(x[1] / 4)) + gamma(1 / x[1], a, 3) - 2 * mp.log(x[1]),
        lambda a: {(0,): stats.t(2 * a, 1, np.sqrt(0.75 / a)), (1,): stats.invgamma(a, scale=3)},
        lambda x: (x[:, 1], (x[:, 0] - 1) / np.sqrt(x[:, 1])),
        (2.5, 40),
        1e8,
    ),
}
every_family = pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)


@every_family
def test_log_density_against_mpmath(row):
    for t in (*row.ordinary, row.extreme):
        points = row.build(t).sample(4, rng=0)
        with mp.workdps(60):
            exact = np.vectorize(mp.mpf)(points.astype(object)).tolist()
            expected = [float(row.log_density(x, mp.mpf(t))) for x in exact]
        assert_allclose(row.build(t).log_density(points), expected, rtol=1e-11)


@every_family
def test_draws_with_scalar_array_and_variable_parameters(row):
    count = 2**14
    for t in row.ordinary:
        for draws in (
            row.build(t).sample(count, rng=1),
            row.build(np.full(count, t)).sample(rng=2),
            row.build(0 * po.Normal(0, 1) + t).sample(count, rng=3),
        ):
            for index, law in row.entries(t).items():
                assert fit(draws[:, *index], law) > ALPHA
            assert serial_independence(draws[:, *index]) > ALPHA
            assert not row.independent or independence(*row.independent(draws)) > ALPHA


def test_multinomial_draws_fit_jointly():
    outcomes = np.array([x for x in itertools.product(range(6), repeat=3) if sum(x) == 5])
    draws = po.Multinomial(5, P).sample(10**6, rng=4)
    observed = np.bincount(draws @ [36, 6, 1])[outcomes @ [36, 6, 1]]
    assert stats.chisquare(observed, 10**6 * stats.multinomial.pmf(outcomes, 5, P)).pvalue > ALPHA


@every_family
def test_entries_have_their_moments_and_need_no_draws(row):
    x = row.build(row.ordinary[0])
    for index, law in row.entries(row.ordinary[0]).items():
        assert_allclose([x.mean()[index], x.std()[index]], [law.mean(), law.std()], atol=1e-15)
        found = po.quantile(x[index], 0.3)
        assert found.method == "exact"
        assert_allclose(found.value, law.ppf(0.3))


@every_family
def test_a_batch_answers_as_its_entries_do(row):
    batch, singles = row.build(np.array(row.ordinary)), list(map(row.build, row.ordinary))
    points = pickle.loads(pickle.dumps(batch)).sample(600, rng=0)
    assert_array_equal(points, batch.sample(600, rng=0))
    assert batch.iid(5).sample(2, rng=0).shape == (2, 5, *batch.shape)
    for place, single in enumerate(singles):
        assert_allclose(batch.log_density(points)[:, place], single.log_density(points[:, place]))
        assert_allclose(batch.var()[place], single.var())


@every_family
def test_a_batch_of_mixtures(row):
    weights, parts = np.array([[0.5, 0.5], [0.9, 0.1]]), list(map(row.build, row.ordinary))
    x = po.Mixture(parts, weights)
    draws = x.sample(20_000, rng=5)
    for index in row.entries(1):
        laws = [row.entries(t)[index] for t in row.ordinary]
        mean, square = (weights @ [law.moment(order) for law in laws] for order in (1, 2))
        assert_allclose(x.var()[:, *index], square - mean**2)
        chance = weights @ [law.cdf(laws[0].ppf(0.8)) for law in laws]
        below = (draws[:, :, *index] <= laws[0].ppf(0.8)).mean(axis=0)
        assert np.all(abs(below - chance) < 5 * np.sqrt(chance * (1 - chance) / len(draws)))
    densities = np.exp([part.log_density(draws[:3]) for part in parts])
    assert_allclose(np.exp(x.log_density(draws[:3])), np.einsum("bc,cnb->nb", weights, densities))


@every_family
def test_bad_input_is_named(row):
    with pytest.raises(ValueError, match="must be"):
        row.build(-1)
    x = row.build(row.ordinary[0])
    with pytest.raises(ValueError, match=" by ".join(map(str, x.shape)) + " entries on its last"):
        x.log_density(np.ones((5, 5)))
    with pytest.raises(TypeError, match="several entries"):
        x.median()
