"""The tape's values against NumPy's, and its gradients against differences, in every layout."""

import threading

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from posterity.graph.operations import OPERATIONS

POINTS = (1, 3, 8, 40, 300)  # one point, lanes that are partly and wholly filled, and wide passes
K = 5


def flat_model(function, size=K):
    """Its log density is that of a standard normal vector b, plus the sum of `function(b)`."""
    return po.Model({"b": po.Normal(0, 1).iid(size)}, lambda b: po.Factor(function(b)))


def expected_at(function, points):
    prior = -0.5 * (points**2).sum(axis=0) - len(points) * np.log(2 * np.pi) / 2
    return prior + np.array([np.sum(function(b)) for b in points.T])


def differences(target, points, step=1e-4):
    """Central differences of fourth order."""
    slopes = np.empty(points.shape)
    for row, unit in enumerate(np.eye(len(points))[:, :, None] * step):
        near, far = (target(points + k * unit) - target(points - k * unit) for k in (1, 2))
        slopes[row] = (8 * near - far) / (12 * step)
    return slopes


def structures(n):
    """Functions that take a NumPy vector and a Variable alike."""
    rng = np.random.default_rng(n)
    x, table = rng.normal(size=n), rng.normal(size=(n, K))
    group, other = rng.integers(K, size=(2, n))
    weights, square = rng.normal(size=(K, 3)), np.arange(4).reshape(2, 2)
    return {
        "arithmetic": lambda b: (b[0] + b[1] * x) ** 2 / (2 + b[2] ** 2) - np.exp(-b[3] * x),
        "gather": lambda b: np.sin(b[group] - b[other] * x),
        "sorted gather": lambda b: np.cos(b[np.sort(group)] * x),
        "gather of a long value": lambda b: np.sin(b[0] * x)[::-1] * np.tanh(b[1] * x),
        "stack": lambda b: np.stack([b[0], b[1] * b[2], 3 + 0 * b[3]])[group % 3] * x,
        "stack of rows": lambda b: np.sin(np.stack([b[0] * x, x, b[1] + x], axis=1)) * [1, 2, 3],
        "where": lambda b: np.where((x > 0) & (b[4] < 9), b[0] * x, np.sin(b[1])),
        "logic": lambda b: b[0] * ((~(b[1] > 9) | (x > 0)) ^ (b[2] + 0 * x >= 20 * np.sign(x))),
        "sum over columns": lambda b: np.tanh((b * table).sum(axis=1)),
        "sum over rows": lambda b: np.tanh((b * table).sum(axis=0) / n),
        "sum over a first axis": lambda b: np.log(np.exp(b[:, None] * table.T).sum(axis=0)),
        "sum over two axes": lambda b: np.sin((b[square][:, None] * x[:, None]).sum(axis=(0, 2))),
        "max": lambda b: (b + 50 * np.argsort(table)).max(axis=1) ** 2 / 100,
        "min": lambda b: np.sin((b + 50 * np.argsort(table, axis=0)).min(axis=0)),
        "max of all": lambda b: (b[0] * b[1] + 50 * np.arange(n)).max() * b[2] / n,
        "tied max": lambda b: np.stack([b[0], b[0]]).max() * x,
        "centred": lambda b: np.cos(np.sin(b[0] * x) - np.mean(np.sin(b[0] * x)) * b[1]),
        "matrix by vector": lambda b: np.tanh(table @ b),
        "vector by matrix": lambda b: np.tanh(b @ table.T),
        "long vector by matrix": lambda b: np.tanh(np.sin(b[0] * x) @ table / n),
        "matrix by matrix": lambda b: np.tanh(table @ (b[:, None] * weights)),
        "two unknown matrices": lambda b: np.sin(b[square] @ b[square + 1].T) + b @ b,
        "cumsum": lambda b: np.sin(np.cumsum(b[group] * x) / n),
        "cumsum of columns": lambda b: np.sin(np.cumsum(b * table, axis=0) / n),
        "cumsum of rows": lambda b: np.sin(np.cumsum(b * table, axis=1)),
        "outer": lambda b: np.sin(b[:, None] * np.exp(b[0] * x / 4)),
        "empty": lambda b: b[:0].sum() + b[1] * (b[group][:0] * 2).sum() + b[2],
    }


@pytest.mark.parametrize("n", [3, 70, 2111])
@pytest.mark.parametrize("name", structures(1))
def test_structures(name, n):
    function = structures(n)[name]
    problem = flat_model(function).problem()
    target = problem.target
    assert target.exact_gradient
    assert not problem.calls_foreign_code
    points = 0.5 * np.random.default_rng(0).normal(size=(K, 8))
    expected, slopes = expected_at(function, points), differences(target, points)
    for count in POINTS[: 4 if n > 100 else 5]:
        chosen = np.arange(count) % 8
        values, gradients = target.with_gradient(points[:, chosen])
        for found in values, target(points[:, chosen]):
            np.testing.assert_allclose(found, expected[chosen], rtol=1e-12, atol=1e-13 * n)
        np.testing.assert_allclose(gradients, slopes[:, chosen], rtol=1e-7, atol=1e-8 * n)


def is_public(function):
    return function in (getattr(module, function.__name__, None) for module in (np, special))


@pytest.mark.parametrize(
    "function",
    [f for f, each in OPERATIONS.items() if is_public(f) and not each.takes_events],
    ids=lambda function: function.__name__,
)
def test_every_operation(function):
    shifts = np.array([[0.61, 0.63, 0.67], [0.25, 0.27, 0.82]]) + (function is np.arccosh)

    def scaled(b):
        return b[2] * function(*(b[i] / 100 + shifts[i] for i in range(function.nin)))

    target = flat_model(scaled, 3).problem().target
    points = np.random.default_rng(0).uniform(-0.5, 0.5, size=(3, 8))
    values, gradients = target.with_gradient(points)
    np.testing.assert_allclose(values, expected_at(scaled, points), rtol=1e-13)
    tolerance = 1e-9 if target.exact_gradient else 1e-7
    np.testing.assert_allclose(gradients, differences(target, points), rtol=0, atol=tolerance)


def test_an_unused_branch_spoils_no_gradient():
    x = np.array([0.0, 2.0, -1.0])
    target = flat_model(lambda b: np.where(x > 0, np.sqrt(b[0] * x), 0), 1).problem().target
    values, gradients = target.with_gradient([[2.0]])
    assert values[0] == pytest.approx(-np.log(2 * np.pi) / 2)
    assert gradients[0, 0] == pytest.approx(-1.5)


def test_gradients_through_every_kind_of_bound():
    priors = {
        "a": po.Uniform(-2, 5),
        "b": po.Density(lambda b: b, high=3),
        "c": po.Density(lambda c: -c, low=-1),
        "d": po.Beta(2, 3),
    }
    problem = po.Model(priors, lambda a, b, c, d: po.Normal(a * b + c, d), [0.5, 1]).problem()
    points = 0.3 * np.random.default_rng(0).normal(size=(4, 11))
    for target in problem.target, problem.without_jacobian():
        assert target.exact_gradient
        found = target.with_gradient(points)[1]
        np.testing.assert_allclose(found, differences(target, points), rtol=1e-8, atol=1e-7)


def test_a_point_without_density_has_no_gradient():
    target = po.Model({"s": po.Gamma(2, rate=1)}, lambda s: po.Normal(0, s - 1), 1).problem().target
    values, gradients = target.with_gradient([[-1.0, 800.0, np.log(2)]])
    assert values[:2].tolist() == [-np.inf, -np.inf]
    np.testing.assert_allclose(gradients, [[0, 0, 0]], atol=1e-14)


@mpmath.workdps(40)
@pytest.mark.parametrize("link", ["logit", "log"])
def test_fused_likelihoods_against_mpmath(link):
    rng = np.random.default_rng(1)
    x, trials = rng.normal(size=131), np.where(rng.random(131) < 0.9, 1, 4)
    y = rng.binomial(trials, 0.4)

    def likelihood(b):
        return (
            po.Poisson(np.exp(b * x))
            if link == "log"
            else po.Binomial(trials, special.expit(b * x))
        )

    def exact(b):
        if link == "log":
            return sum(k * b * t - mpmath.exp(b * t) - mpmath.loggamma(k + 1) for t, k, _ in rows)
        return sum(
            mpmath.log(mpmath.binomial(n, k)) + k * b * t - n * mpmath.log1p(mpmath.exp(b * t))
            for t, k, n in rows
        )

    rows = list(zip(x.tolist(), y.tolist(), trials.tolist(), strict=True))
    target = po.Model({"b": po.Density(lambda b: 0)}, likelihood, y).problem().target
    for b in (-0.3, 25.0):
        value, slope = float(exact(mpmath.mpf(b))), float(mpmath.diff(exact, b))
        for count in (1, 8):
            values, gradients = target.with_gradient(np.full((1, count), b))
            np.testing.assert_allclose(values, value, rtol=1e-13)
            np.testing.assert_allclose(gradients, slope, rtol=1e-13)


def test_only_an_opaque_node_calls_back():
    x = np.linspace(0, 1, 50)

    def softplus(b):
        return np.logaddexp(0, b).sum(axis=-1)

    def function(b):
        return np.sin(x * (po.apply(softplus, b) if isinstance(b, po.Variable) else softplus(b)))

    problem = flat_model(function).problem()
    assert problem.calls_foreign_code
    assert not problem.target.exact_gradient
    for count in POINTS:
        points = np.random.default_rng(count).normal(size=(K, count))
        values, gradients = problem.target.with_gradient(points)
        np.testing.assert_allclose(values, expected_at(function, points), rtol=1e-12)
        np.testing.assert_allclose(gradients, differences(problem.target, points), atol=1e-5)


def test_an_exception_in_an_opaque_node_names_its_point():
    def checked(b):
        if (b > 2).any():
            raise ValueError("too large")
        return b

    target = flat_model(lambda b: po.apply(checked, b), 1).problem().target
    assert np.isinf(target([[0.0, 3.0, 1.0]], strict=False)).tolist() == [False, True, False]
    with pytest.raises(po.ComputationError, match=r"too large.* at b\[0\] = 3"):
        target([[0.0, 3.0, 1.0]])


def test_an_exception_in_a_foreign_loop_is_raised_as_itself():
    model = flat_model(lambda b: special.erfc(b * np.arange(80.0)), 1)
    with special.errstate(all="raise"), pytest.raises(special.SpecialFunctionError):
        model.log_density(b=[3.0])


def test_a_recursion_of_50000_operations():
    y = np.random.default_rng(0).normal(size=10_000)

    def garch(b):
        w, a, c, variances = np.exp(b[0]), special.expit(b[1]), special.expit(b[2]), [1 + 0 * b[0]]
        squares = (y - b[3]) ** 2
        for t in range(len(y) - 1):
            variances.append(w + a * squares[t] + c * variances[-1])
        variance = np.stack(variances)
        return -0.5 * (np.log(variance) + squares / variance)

    target = flat_model(garch, 4).problem().target
    points = np.array([[-1.0], [-2.0], [0.3], [0.1]]) + np.arange(8) / 50
    values, gradients = target.with_gradient(points)
    np.testing.assert_allclose(values[:1], expected_at(garch, points[:, :1]), rtol=1e-12)
    np.testing.assert_allclose(gradients, differences(target, points), rtol=1e-7, atol=1e-6)


def test_a_million_rows_add_no_rounding():
    x = np.full(10**6, 0.1)
    model = flat_model(lambda b: b[0] + x, 1)
    expected = 10**6 * (0.25 + 0.1) - 0.25**2 / 2 - np.log(2 * np.pi) / 2
    for count in (1, 8):
        found = model.log_density(b=np.full((count, 1), 0.25))
        np.testing.assert_allclose(found, expected, rtol=2e-15)


def test_threads_share_a_target():
    target = flat_model(structures(700)["gather"]).problem().target
    points, results = np.random.default_rng(0).normal(size=(K, 64)), []
    threads = [
        threading.Thread(target=lambda: results.append(target.with_gradient(points)[1]))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 4
    assert all(np.array_equal(each, target.with_gradient(points)[1]) for each in results)


@pytest.mark.parametrize("n", [1, 2, 11, 40])
@pytest.mark.parametrize("batched", [False, True])
def test_a_covariance_that_is_a_variable(n, batched):
    t, y = np.linspace(0, 3, n), np.random.default_rng(n).normal(size=(3, n))
    sizes = np.array([1.0, 2, 3])[:, None, None] if batched else 1.0

    def cov(b):
        return sizes * np.exp(b[0] - np.exp(b[1]) * (t - t[:, None]) ** 2) + np.diag(
            np.exp(b[2] * t)
        )

    def expected(b):
        matrices = np.broadcast_to(cov(b), (3, n, n))
        pairs = zip(y, matrices, strict=True)
        return [stats.multivariate_normal(b[3] + b[4] * t, c).logpdf(x) for x, c in pairs]

    priors = {"b": po.Normal(0, 1).iid(K)}
    problem = po.Model(
        priors, lambda b: po.MultivariateNormal(b[3] + b[4] * t, cov(b)), y
    ).problem()
    assert problem.target.exact_gradient
    assert not problem.calls_foreign_code
    for count in POINTS[:4]:
        points = np.random.default_rng(count).normal(0, 0.3, (K, count))
        values, slopes = problem.target.with_gradient(points)
        np.testing.assert_allclose(values, expected_at(expected, points), rtol=1e-11)
        np.testing.assert_allclose(slopes, differences(problem.target, points), atol=1e-6)


def test_a_sum_before_a_comparison_rounds_as_in_numpy():
    x = np.random.default_rng(0).normal(size=200)
    point = np.array([[0.1], [0.7]])
    y = point[0] + point[1] * x
    target = flat_model(lambda b: np.where(b[0] + b[1] * x == y, 0.0, -1.0), 2).problem().target
    assert target(point) == pytest.approx(stats.norm.logpdf(point).sum())
