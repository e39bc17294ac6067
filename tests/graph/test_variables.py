import copy
import inspect
import itertools
import operator
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import posterity as po
from posterity.graph.analysis import tails_of
from posterity.graph.dependence import independent
from posterity.graph.passes import ancestry
from posterity.graph.rewrite import narrowed

X, Y, K = po.Normal([[0], [5]], 1), po.Gamma([1, 2, 3], rate=1), po.Poisson(4)


@pytest.mark.parametrize(
    "expression",
    [
        lambda x, y, k: (x + y) * 2 - 1 / y + abs(-x) ** 1.5,
        lambda x, y, k: np.array([1, 2, 3]) - k // 2 + 2**y % 3,
        lambda x, y, k: ((x > y) & (k <= 3)) | ~(k != 2) ^ (x > 1),
        lambda x, y, k: np.where(x > 0, y, -1) + np.where(k > 3, k, k > 1),
        lambda x, y, k: special.expit(np.hypot(x, np.log(y))),
        lambda x, y, k: (x * y)[1, ::-1] + y[[0, 0, 2]] + y[None, -1] + x[..., 0][1],
        lambda x, y, k: (x * y).sum(axis=0) + y.max() - (x > y).min(axis=(0, -1)),
    ],
)
def test_expressions_act_draw_by_draw_as_numpy_does(expression):
    built = expression(X, Y, K)
    *sources, results = po.sample(X, Y, K, built, size=20, rng=0)
    assert results.shape == (20, *built.shape)
    for *values, result in zip(*sources, results, strict=True):
        assert_allclose(result, expression(*values), rtol=1e-12)


def test_arithmetic_on_events_and_counts_is_in_floats():
    event = K >= 0
    assert (event + event).sample() == 2
    assert (-event).sample() == -1
    assert ((K + 1) ** -1).sample() > 0
    assert (po.Poisson(1e15) ** 2).sample() > 1e29
    assert K.sample(3).dtype == np.int64


def test_stack_apply_and_unpacking():
    first, second, _ = Y
    both = po.stack([first, second, 7], axis=-1)
    largest = po.apply(lambda y, power: np.sort(y, axis=1)[:, -1] ** power, Y, 2)
    y, stacked, applied = po.sample(Y, both, largest, size=(4, 5), rng=0)
    assert_array_equal(stacked, np.dstack([y[..., :2], np.full((4, 5), 7)]))
    assert_allclose(applied, y.max(axis=-1) ** 2)


@pytest.mark.parametrize(
    "function", [lambda y: y / y.sum(), lambda y: y[::-1], lambda y: np.sort(y, axis=0)]
)
def test_apply_refuses_a_function_that_mixes_draws(function):
    with pytest.raises(ValueError, match="mixes different draws"):
        po.apply(function, Y)


def test_apply_takes_a_function_with_random_numbers_of_its_own():
    assert po.apply(lambda y: np.random.default_rng().normal(y), Y).shape == (3,)


def test_apply_cannot_spoil_shared_draws():
    def clobber(x):
        x[:] = 0
        return x

    assert (po.apply(clobber, Y) + Y).sample(9, rng=0).all()


def test_a_pandas_column_on_the_left_gives_a_variable():
    assert (pd.Series([1.0, 2.0]) * K).shape == (2,)


@pytest.mark.parametrize("size", [(), 0, 1, (2, 0), (3, 2), 40_000, 600_001])
def test_sample_shapes_and_the_same_bits_for_any_workers(size):
    for x in (Y, Y + K, K > 2, po.Draws(np.arange(9.5), np.arange(10)) * 1):
        draws = x.sample(size, rng=1, workers=1)
        assert draws.shape == np.empty(size).shape + x.shape
        assert_array_equal(draws, x.sample(size, rng=1, workers=3))


def test_a_generator_advances_and_a_seed_repeats():
    generator = np.random.default_rng(3)
    first, second = (Y * 1).sample(rng=generator), (Y * 1).sample(rng=generator)
    assert_array_equal(first, (Y * 1).sample(rng=3))
    assert (first != second).all()


def test_sampling_stored_draws_follows_their_weights_and_rows():
    weights = [0, 1, 3]
    a, b = po.sample(po.Draws([1, 2, 3], weights), po.Draws([10, 20, 30]), size=40_000, rng=0)
    assert_array_equal(b, 10 * a)
    assert_allclose(np.bincount(a.astype(int)) / 40_000, [0, 0, 0.25, 0.75], atol=0.01)


def test_independence():
    theta, shares = po.Gamma([2, 3], rate=1), po.Dirichlet([1, 1, 1])
    assert independent(po.Poisson(theta), po.Poisson(theta).independent_copy())
    assert independent(np.log(theta)[0], po.Poisson(theta)[1])
    assert not independent(po.Poisson(theta), po.Poisson(theta))
    assert not independent(theta[0], theta)
    assert not independent(theta[0], theta.sum())
    assert not independent(shares[0], shares[1])
    assert not independent(po.Draws([1.5, 2]), po.Draws([3.5, 4]))


def test_pickles_keep_which_variables_are_the_same_quantity():
    theta = po.Mixture([po.Gamma(2, rate=1), po.Gamma(K + 1, scale=2)], [0.5, 0.5])
    assert copy.deepcopy(theta) is copy.copy(theta) is theta
    pickles = [pickle.dumps(each) for each in (theta, 2 * theta, theta.independent_copy())]
    script = f"""
import pickle
x, doubled, other = map(pickle.loads, {pickles!r})
assert not (doubled - 2 * x).sample(50).any() and (other - x).sample(50).all()
"""
    assert subprocess.run([sys.executable, "-"], input=script.encode(), check=False).returncode == 0


def test_a_pickle_of_a_path_holds_each_step_once():
    path = list(itertools.accumulate(po.Normal(0, 1) for _ in range(50)))
    assert len(pickle.dumps(path)) < 2 * len(pickle.dumps(path[-1]))


def test_a_long_sum_keeps_its_tails_and_its_independence():
    terms = [po.Normal(0, 1) for _ in range(2000)]
    total = (sum(terms) + po.Pareto(4, scale=1)) * po.Pareto(4, scale=1)
    assert independent(sum(terms[:1000]), sum(terms[1000:]))
    assert not independent(sum(terms[:1001]), sum(terms[1000:]))
    assert tails_of(total).tail_index == 4  # dependent factors could have 2


@pytest.mark.parametrize("rows", [3, 40])
@pytest.mark.parametrize(("batch", "rest"), [((), ()), ((2,), ()), ((), (3,)), ((2, 4), (3,))])
def test_a_random_index_picks_its_row(rows, batch, rest):
    k = po.Binomial(rows - 1, np.full(batch, 0.5))
    for table in (
        po.Normal(np.zeros((rows, *rest)), 1),
        po.stack(np.ones((rows, *rest)).cumsum(0)),
    ):
        picked, places, tables = po.sample(table[k], k, table, size=20, rng=0)
        assert_array_equal(
            picked, [x[at.astype(int)] for x, at in zip(tables, places, strict=True)]
        )


def test_an_entry_of_a_stack_draws_only_its_own_parts():
    parts = [po.Normal(i, 1e-9) > 3.5 if i % 2 else po.Normal(i, 1e-9) for i in range(20)]
    for key, expected in ((5, 1), ([4, 1, 4], [4, 0, 4])):
        x = narrowed(po.stack(parts)[key])
        assert sum(node.is_random for node in ancestry((x,))) == len(np.unique(key))
        assert_allclose(x.sample(), expected)


def test_an_expression_ten_thousand_operations_deep():
    start = deep = po.Normal(0, 1)
    for _ in range(5000):
        deep = np.maximum(deep, -1e9) + 1
    assert_allclose(pickle.loads(pickle.dumps(deep - start)).sample(3), 5000)
    assert abs(po.mean(deep.independent_copy(), draws=1000, rng=0).value - 5000) < 0.2
    assert po.prob(deep > start, draws=100).value == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bool(K > 1), TypeError, "po.prob"),
        (lambda: 1 < K < 3, TypeError, "po.prob"),
        (lambda: np.mean(K), TypeError, "po.mean"),
        (lambda: np.array([K, K]), TypeError, "po.stack"),
        (lambda: float(K), TypeError, "po.mean"),
        (lambda: np.add.reduce(Y), TypeError, "plain call"),
        (lambda: operator.iadd(np.zeros(3), Y), TypeError, "array = array"),
        (lambda: np.modf(Y), TypeError, "one number"),
        (lambda: K > 1 & K, TypeError, "brackets"),
        (lambda: K + "1", TypeError, "not a real number"),
        (lambda: K + np.nan, ValueError, "missing"),
        (lambda: Y + np.ones(2), ValueError, "do not broadcast"),
        (lambda: Y[K], IndexError, "index takes values from 0 to inf"),
        (lambda: (X * Y)[0].misspelt, AttributeError, "'Variable' object"),
        (lambda: (X * Y).misspelt, AttributeError, "'Variable' object"),
        (lambda: Y[X], TypeError, "index must be a count"),
        (lambda: Y[3], IndexError, "out of bounds"),
        (lambda: po.apply(np.sum, Y), ValueError, "first axis"),
        (lambda: po.sample(K, 100), TypeError, "size="),
        (lambda: (Y * 1).sample(10**12), ValueError, "memory"),
        (lambda: po.Draws([1, 2]).independent_copy(), ValueError, "no independent copy"),
    ],
)
def test_misuse_points_to_the_way_out(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_mixture_depends_on_all_of_its_weights():
    share = po.Beta([[0.1], [0.1]], 0.1)
    weights = share * [1, -1] + [0, 1]
    x = po.Mixture([po.Normal(0, 1), po.Normal(9, 1)], weights)
    # E[share * x] = 9 E[share (1 - share)], against 2.25 if they were independent.
    found = po.mean(share[0, 0] * x[0], rng=1)
    assert abs(found.value - 9 * 0.01 / (0.2 * 1.2)) < 4 * found.error


@pytest.mark.parametrize("name", ["mean", "quantile", "plot"])
def test_a_summary_that_is_no_method_points_to_the_function(name):
    with pytest.raises(AttributeError, match=r"^this Variable has no attribute.*po\.mean"):
        getattr(po.Normal(0, 1) * po.Normal(0, 1), name)


def test_no_public_class_shows_the_signature_of_a_base():
    """Some Pythons prefer an inherited `__new__` to an inherited `__init__`."""
    public = [getattr(po, name) for name in po.__all__]
    for kind in public:
        if isinstance(kind, type) and po.Variable in kind.__mro__[1:]:
            assert "__init__" in vars(kind)
            assert "_" not in inspect.signature(kind).parameters
