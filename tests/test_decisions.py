"""po.compare, against brute force and closed forms."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import posterity as po
from posterity.graph import Law
from tests.checks import assert_agrees
from tests.summaries.analytic.references import beta_exceeds, gamma, gamma_ratio_below


def brute_force(arms, best):
    """Integrates between the arms' quantiles, for frozen SciPy distributions."""
    levels = [0, 1e-10, 0.5, 1 - 1e-10, 1]
    cuts = np.unique([arm.ppf(levels) for arm in arms])

    def total(f):
        return integrate.tanhsinh(f, cuts[:-1], cuts[1:], atol=1e-15, minlevel=4).integral.sum()

    def short(arm, x):
        return arm.cdf(x) if best == "highest" else arm.sf(x)

    def rivals(arm, x):
        return np.prod([short(other, x) for other in arms if other is not arm], axis=0)

    return (
        [total(lambda x, arm=arm: arm.pdf(x + 1e-100) * rivals(arm, x)) for arm in arms],
        [total(lambda x, arm=arm: short(arm, x) * (1 - rivals(arm, x))) for arm in arms],
    )


def assert_matches(found, probabilities, losses):
    for estimate, truth in ((found.prob_best, probabilities), (found.expected_loss, losses)):
        assert estimate.shape == np.shape(truth)
        assert np.all(np.abs(estimate.value - truth) <= estimate.error + 1e-12)
    assert np.all(found.prob_best.error <= 1e-9)
    assert np.all(found.expected_loss.error <= 1e-7 * np.max(losses, axis=-1, keepdims=True))


def betas(a, b):
    return po.Beta(a, b), list(map(stats.beta, a, b))


CASES = {
    "beta": betas([58, 31.5, 0.5], [44, 21, 1.5]),
    "no data beside 1e8 users": betas([1, 3e6 + 1, 3e6 + 900], [1, 97e6, 97e6]),
    "ten betas": betas(50 + 2 * np.arange(10), np.full(10, 950)),
    "gamma": (
        gamma([0.6, 219, 68], [0.4, 112, 45]),
        [stats.gamma(a, scale=1 / rate) for a, rate in ((0.6, 0.4), (219, 112), (68, 45))],
    ),
    "normal": (
        po.Normal([0, 1, -3], [1, 1e-4, 50]),
        list(map(stats.norm, [0, 1, -3], [1, 1e-4, 50])),
    ),
    "student": (
        po.StudentT([3, 7.5, 40], [0, 1, 0.5], [1, 2, 0.1]),
        list(map(stats.t, [3, 7.5, 40], [0, 1, 0.5], [1, 2, 0.1])),
    ),
    "a list of one family": ([po.Normal(0, 1), 1 - po.StudentT(5)], [stats.norm(), stats.t(5, 1)]),
    "mixed families": (
        [po.Beta(2, 3), gamma(4, 9), po.Normal(0.4, 0.1), po.LogNormal(-1, 0.3)],
        [
            stats.beta(2, 3),
            stats.gamma(4, 0, 1 / 9),
            stats.norm(0.4, 0.1),
            stats.lognorm(0.3, 0, 1 / np.e),
        ],
    ),
    "shared ends": (
        [po.Weibull(0.7, scale=1), po.Exponential(rate=2), po.Uniform(-1, 1), po.Beta(3, 1.5)],
        [stats.weibull_min(0.7), stats.expon(0, 0.5), stats.uniform(-1, 2), stats.beta(3, 1.5)],
    ),
    "uniform": (
        po.Uniform([0, 0.5, 1], [2, 3, 2.5]),
        list(map(stats.uniform, [0, 0.5, 1], [2, 2.5, 1.5])),
    ),
    "revenue": (
        po.Beta([20, 30], 100) * [9, 6],
        [stats.beta(20, 100, 0, 9), stats.beta(30, 100, 0, 6)],
    ),
}


@pytest.mark.parametrize("best", ["highest", "lowest"])
@pytest.mark.parametrize("name", CASES)
def test_against_brute_force(name, best):
    arms, references = CASES[name]
    assert_matches(po.compare(arms, best), *brute_force(references, best))


@pytest.mark.parametrize("count", [2, 3, 12])
def test_shapes_from_tiny_to_huge(count):
    # The CDF of Beta(a, 1) is x**a, so the largest of several is a beta too.
    a = 10 ** np.random.default_rng(count).uniform(-1, 1, (40, count))
    a *= np.geomspace(1e-7, 1e7, 40)[:, None]
    total = a.sum(axis=1, keepdims=True)
    losses = (total - a) / ((1 + a) * (1 + total))
    for found in (po.compare(po.Beta(a, 1)), po.compare(po.Beta(1, a), "lowest")):
        assert np.all(np.abs(found.prob_best.value - a / total) <= found.prob_best.error)
        assert np.all(np.abs(found.expected_loss.value - losses) <= found.expected_loss.error)
        assert max(found.prob_best.error.max(), found.expected_loss.error.max()) < 1e-8


def test_two_arms_against_mpmath():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-3, 5, (2, 50))
    found = po.compare(po.stack([gamma(a, a), gamma(b, b)], axis=-1)).prob_best[:, 1]
    truth = np.array(list(map(gamma_ratio_below, a, b, a / b)), float)
    assert np.all(np.abs(found.value - truth) <= found.error)
    users = np.round(10 ** rng.uniform(0, 8, (50, 1)) * [1, 1.1]).astype(int)
    successes = rng.binomial(users, np.minimum(0.5, 300 / users[:, :1]))
    found = po.compare(po.Beta(1, 0.5).update(successes=successes, trials=users)).prob_best[:, 0]
    truth = [
        beta_exceeds(1 + int(s), 0.5 + n - s, 1 + t, 0.5 + m - t)
        for (s, t), (n, m) in zip(successes, users, strict=True)
    ]
    assert np.all(np.abs(found.value - np.array(truth, float)) <= found.error)


@pytest.mark.parametrize("scale", [1e-250, 1.0, 1e250])
def test_normals_at_any_scale_and_origin(scale):
    gaps = np.array([[0.0], [2.0], [64.0]])
    means = 2.0**30 + gaps * [0, 1]
    scale = 2.0 ** np.round(np.log2(scale))
    found = po.compare(po.Normal(scale * means, scale * np.array([3, 4])))
    z = gaps / 5 * [-1, 1]
    losses = 5 * scale * (stats.norm.pdf(z) - z * special.ndtr(-z))
    np.testing.assert_allclose(found.prob_best, special.ndtr(z), rtol=0, atol=1e-9)
    np.testing.assert_allclose(found.expected_loss, losses, rtol=0, atol=1e-8 * scale)


@pytest.mark.parametrize("shape", [0.05, 0.5, 4.0])
def test_many_general_arms(shape):
    # The least of Weibulls with one shape is a Weibull, whose hazard is the sum of theirs.
    scales = np.random.default_rng(0).uniform(1, 3, (3, 200))
    hazards, shifts = scales**-shape, np.array([[0.0], [5.0], [-2.0]])
    total = hazards.sum(axis=1, keepdims=True)
    losses = special.gamma(1 + 1 / shape) * (scales - total ** (-1 / shape))
    found = po.compare(po.Weibull(shape, scale=scales) + shifts, "lowest")
    assert_matches(found, hazards / total, losses)


def test_vague_gammas_beside_another_family():
    # Much of each gamma's mass lies below the least double.
    vague = gamma([0.001, 0.003], 1.0)
    found = po.compare([vague[0], vague[1], po.Normal(0, 1)], "lowest").prob_best

    def wins(own, other):
        def density(u):
            rival = (
                -np.expm1(other * u - special.gammaln(other + 1))
                if u < -40
                else special.gammaincc(other, np.exp(u))
            )
            return (
                np.exp(own * u - np.exp(u) - special.gammaln(own))
                * rival
                * special.ndtr(-np.exp(u))
            )

        cuts = [-5e4, -1e4, -1e3, -40, -5, 4]
        return sum(integrate.quad(density, *ends, epsabs=1e-13)[0] for ends in pairwise(cuts))

    truth = [wins(0.001, 0.003), wins(0.003, 0.001)]
    assert np.all(np.abs(found.value[:2] - truth) <= found.error[:2] + 1e-12)


def test_arms_that_are_products():
    # Beta(a, b) times Gamma(a + b) is Gamma(a).
    revenue = po.Beta([30, 36], [970, 964]) * gamma([1000, 1000], [20, 22])
    assert_matches(
        po.compare(revenue),
        *brute_force([stats.gamma(30, 0, 1 / 20), stats.gamma(36, 0, 1 / 22)], "highest"),
    )


def test_parameters_of_different_fits():
    rates = [
        po.fit(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(20, p), successes))["p"]
        for successes in (7, 11)
    ]
    found, truth = (
        po.compare(rates),
        brute_force([stats.beta(8, 14), stats.beta(12, 10)], "highest"),
    )
    for estimate, right in zip((found.prob_best, found.expected_loss), truth, strict=True):
        assert np.all(np.abs(estimate.value - right) <= estimate.error)
        assert estimate.error.max() < 1e-5


def test_arms_and_where_must_line_up():
    arms = po.Beta(pd.Series({"A": 3.0, "B": 5.0}), 10)
    with pytest.raises(ValueError, match="arms and where have the same labels in different orders"):
        po.compare(arms, where=pd.Series({"B": True, "A": False}))
    assert po.compare(arms, where=pd.Series({"A": True, "B": False})).prob_best.value[1] == 0
    assert [line.split()[0] for line in repr(po.compare(arms)).splitlines()] == ["arm", "A", "B"]
    with pytest.raises(ValueError, match="would pair every entry"):
        po.compare(arms, where=[[True], [True]])


def test_counts_are_drawn_and_share_their_ties():
    found = po.compare(po.Poisson([2, 3, 9]), where=[True, True, False], rng=1)
    lead, gaps = stats.skellam(2, 3), np.arange(40)
    first, loss = lead.sf(0) + lead.pmf(0) / 2, gaps @ lead.pmf(gaps)
    assert_agrees(found.prob_best, [first, 1 - first, 0])
    assert_agrees(found.expected_loss[:2], [loss + 1, loss])
    assert found.expected_loss.value[2] == np.inf


@pytest.mark.parametrize("score", [lambda d: (d * [1, 1, 5]).sum(axis=-1), lambda d: d @ [1, 1, 5]])
def test_ratings(score):
    # The share of the last category is a beta.
    found = po.compare(score(po.Dirichlet([[3, 4, 9], [5, 1, 6]])), "lowest", rng=1)
    truth = brute_force([stats.beta(9, 7, 1, 4), stats.beta(6, 6, 1, 4)], "lowest")
    assert_agrees(found.prob_best, truth[0])
    assert_agrees(found.expected_loss, truth[1])


def test_parameters_of_importance_fits():
    models = (po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(20, p), k) for k in (7, 11))
    rates = [po.importance(model, rng=seed)["p"] for seed, model in enumerate(models)]
    truth = brute_force([stats.beta(8, 14), stats.beta(12, 10)], "highest")
    assert_agrees(po.compare(rates, rng=1).prob_best, truth[0])


def test_a_mixture_arm():
    parts, other = [po.Normal(0, 1e-3), po.Normal(1, 2)], po.Normal(0.2, 0.5)
    found = po.compare([po.Mixture(parts, [0.8, 0.2]), other])
    each = [
        brute_force([stats.norm(*p.parameters.values()), stats.norm(0.2, 0.5)], "highest")
        for p in parts
    ]
    assert_matches(found, *np.tensordot([0.8, 0.2], each, 1))


@pytest.mark.parametrize("name", ["beta", "gamma", "student", "mixed families"])
def test_an_absent_arm_takes_no_part(name):
    arms, references = CASES[name]
    where = np.ones((2, len(references)), bool)
    where[0, 1] = where[1, 1:] = False
    found = po.compare(arms, where=where)
    probabilities, losses = brute_force([references[0], *references[2:]], "highest")
    np.testing.assert_allclose(found.prob_best[0], np.insert(probabilities, 1, 0), atol=1e-9)
    np.testing.assert_allclose(found.expected_loss[0], np.insert(losses, 1, np.inf), atol=1e-9)
    np.testing.assert_allclose(found.prob_best[1], where[1], atol=1e-9)
    assert found.expected_loss.value[1].tolist() == [0] + [np.inf] * (len(references) - 1)


def test_one_arm():
    found = po.compare(gamma([[2], [3]]))
    np.testing.assert_allclose(found.prob_best, [[1], [1]], atol=1e-9)
    assert found.expected_loss.value.tolist() == [[0], [0]]


def test_shapes_beyond_the_resolution_of_doubles_are_named():
    with pytest.warns(po.ComputationWarning, match=r"NaN at \[1, 0\], \[1, 1\]: the quadrature"):
        found = po.compare(gamma([[1e10, 1e10], [1e40, 1e40]]))
    np.testing.assert_allclose(found.prob_best, [[0.5, 0.5], [np.nan, np.nan]], atol=1e-9)


def test_arms_without_a_mean():
    found = po.compare(po.StudentT(1, [0, 3], [1, 2]))
    np.testing.assert_allclose(found.prob_best, [0.25, 0.75], atol=1e-9)
    assert found.expected_loss.value.tolist() == [np.inf, np.inf]
    with pytest.warns(po.ComputationWarning, match="mean is infinite"):
        found = po.compare(po.InverseGamma([0.5, 0.5], scale=1))
    np.testing.assert_allclose(found.prob_best, [0.5, 0.5], atol=1e-9)


def test_threads_change_nothing():
    arms = po.Beta(*np.random.default_rng(1).uniform(0.5, 900, (2, 3, 3001, 2)))
    one, two = po.compare(arms, workers=1), po.compare(arms, workers=2)
    assert one.prob_best.shape == (3, 3001, 2)
    assert np.array_equal(one.prob_best, two.prob_best)
    assert np.array_equal(one.expected_loss, two.expected_loss)
    np.testing.assert_allclose(
        one.prob_best[..., 0], po.prob(arms[..., 0] > arms[..., 1]), atol=1e-9
    )
    assert repr(one).endswith("and 17,986 more")
    assert po.compare(po.Beta(np.ones((0, 2)), 1)).prob_best.shape == (0, 2)


SHARED = gamma(2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((po.Dirichlet([1, 2]),), ValueError, "not independent"),
        (([SHARED, gamma(1), 2 * SHARED],), ValueError, "arms 0 and 2 are not independent"),
        ((po.Normal(po.Normal(0, 1), [1, 2]),), ValueError, "not independent"),
        ((gamma([1, 2, 3])[[2, 0, 1, 0]],), ValueError, "arms 1 and 3 are not independent"),
        ((SHARED * [1, 2],), ValueError, "not independent"),
        ((po.Dirichlet(np.ones((2, 3))).sum(axis=0),), ValueError, "not independent"),
        (([1, 2],), TypeError, "must be a distribution"),
        ((SHARED,), ValueError, "last axis"),
        ((gamma(np.ones(1001)),), ValueError, "1 to 1000 arms"),
        ((gamma([1, 2]), "largest"), ValueError, "'highest' or 'lowest'"),
        ((gamma([1, 2]), "lowest", [[1, 0], [0, 0]]), ValueError, r"where\[1\] marks no arm"),
        ((gamma([1, 2]), "lowest", [1, 0.5]), ValueError, "true or false"),
        ((gamma([1, 2]), "lowest", [1, 1, 1]), ValueError, "do not broadcast"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        po.compare(*arguments)


@pytest.mark.parametrize(("sign", "best"), [(1, "lowest"), (-1, "highest")])
def test_an_arm_with_an_infinitely_bad_mean_can_still_win(sign, best):
    shapes = [3, 4, 0.5]
    least = integrate.quad(lambda x: stats.invgamma.sf(x, shapes).prod(), 0, np.inf)[0]
    for arms in (po.InverseGamma(shapes, scale=1), 1 / gamma(shapes)):
        losses = po.compare(sign * arms, best).expected_loss.value
        np.testing.assert_allclose(losses, [1 / 2 - least, 1 / 3 - least, np.inf], rtol=1e-7)


def test_means_of_a_batch_of_normal_samples():
    n, a, loc = np.array([10, 20]), np.array([5, 9]), np.array([1, 1.3])
    means = po.NormalInverseGamma(loc, n, a, 4)["mean"]
    truth = brute_force(list(map(stats.t, 2 * a, loc, np.sqrt(4 / a / n))), "highest")
    assert_matches(po.compare(means), *truth)
    assert po.prob(means[0] > means[1], method="quadrature").value == pytest.approx(truth[0][0])


class PowerLaw(Law):
    """The CDF x**a on (0, 1), with only the methods that a law must have, and its mean."""

    def __init__(self, a):
        self.a, self.shape = a, np.shape(a)

    def support(self):
        return 0.0, 1.0

    def logpdf(self, x):
        return stats.powerlaw.logpdf(x, self.a)

    def tail(self, x, upper):
        return (stats.powerlaw.sf if upper else stats.powerlaw.cdf)(x, self.a)

    def take(self, positions):
        return PowerLaw(self.a.flat[positions])

    def mean(self):
        return self.a / (self.a + 1)


class Power(po.Variable):
    is_random = is_continuous = True

    def __init__(self, a):
        self.a, self.shape, self.batch_shape = a, a.shape, a.shape

    def marginal(self):
        return PowerLaw(self.a)


def test_a_law_from_outside_the_package():
    a = np.array([0.5, 2.0, 7.0])
    assert_matches(po.compare(Power(a)), a / 9.5, 9.5 / 10.5 - a / (a + 1))


def test_a_dict_names_the_arms():
    result = po.compare({"old": po.Normal(0, 1), "new": po.Normal(1, 1)})
    assert result.prob_best.value[1] == pytest.approx(stats.norm.cdf(0.5**0.5))
    assert [line.split()[0] for line in repr(result).splitlines()] == ["arm", "old", "new"]


def test_a_list_of_empty_batches():
    assert po.compare([gamma(np.ones(0)), po.Normal(np.ones(0), 1)]).prob_best.shape == (0, 2)


def test_an_arm_whose_support_ends_between_doubles():
    reference = stats.genextreme(0.82, 0.77, 0.219)
    low, high = 0.7617, reference.support()[1]

    def shortfall(x):  # from a Normal(1, 1)
        return (stats.norm.pdf(1 - x) + (1 - x) * stats.norm.cdf(1 - x)) * reference.pdf(x)

    loss = integrate.quad(shortfall, low, high, epsabs=1e-12)[0] / reference.sf(low)
    found = po.compare([po.GEV(0.77, 0.219, -0.82).truncate(low=low), po.Normal(1, 1)])
    assert found.expected_loss.error[0] < 1e-9
    assert_agrees(found.expected_loss[0], loss)
