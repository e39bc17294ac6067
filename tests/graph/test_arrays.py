"""Array functions of Variables agree with NumPy's on each draw."""

import numpy as np
import pytest

import posterity as po
from posterity.graph.expressions import Constant

M = np.arange(12.0).reshape(4, 3) - 5


@pytest.mark.parametrize(
    "function",
    [
        lambda v, m: M @ v,
        lambda v, m: v @ M.T,
        lambda v, m: v @ v,
        lambda v, m: v @ M[0],
        lambda v, m: m @ v,
        lambda v, m: m.T @ m,
        lambda v, m: M @ m.T,
        lambda v, m: m @ M.T,
        lambda v, m: np.stack([m, 2 * m]) @ M.T + (np.stack([m, -m]) @ M[1])[..., None],
        lambda v, m: np.dot(M, v),
        lambda v, m: np.sum(m, axis=0),
        lambda v, m: np.mean(m, axis=1),
        lambda v, m: np.mean(v),
        lambda v, m: m / np.sum(m, axis=-1, keepdims=True) - np.mean(m, 0, keepdims=True),
        lambda v, m: m - m.max(axis=0, keepdims=True),
        lambda v, m: np.reshape(m, (3, 2)),
        lambda v, m: np.ravel(np.moveaxis(m, 0, 1)) * np.tile(v, 2) + np.repeat(v, [1, 2, 3]),
        lambda v, m: np.broadcast_to(v, (2, 3)),
        lambda v, m: np.diag(v) + np.outer(v, v) * np.diag(m)[0],
        lambda v, m: np.max(m, 1) - np.min(m),
        lambda v, m: np.cumsum(v),
        lambda v, m: np.cumsum(m, axis=-2),
        lambda v, m: np.cumsum(m),
        lambda v, m: np.clip(m, -0.5, v),
        lambda v, m: np.stack([v, m[1]], axis=1),
        lambda v, m: np.concatenate([[0.0], v, m[1, :2]]),
        lambda v, m: np.concatenate([m, m[:, :1], M[:2]], axis=1),
        lambda v, m: m[::-1][1][-1],
    ],
)
def test_each_draw_is_what_numpy_gives(function):
    v, m = po.Normal(np.zeros(3), 1), po.Normal(np.zeros((2, 3)), 1)
    vs, ms, found = po.sample(v, m, function(v, m), size=5, rng=1)
    assert found == pytest.approx(np.array([function(*each) for each in zip(vs, ms, strict=True)]))


def test_a_count_as_an_index():
    m, k = po.Normal(np.zeros((4, 2)), 1), po.Binomial([3, 3, 3], 0.5)
    ms, ks, rows, entry = po.sample(m, k, m[k], m[:, 0][k[1]], size=20, rng=1)
    assert np.array_equal(rows, [each[at] for each, at in zip(ms, ks, strict=True)])
    assert np.array_equal(entry, rows[:, 1, 0])
    with pytest.raises(IndexError, match=r"from 1 to 4, but must be a whole number from 0 to 3"):
        m[k + 1]


def test_an_expression_of_constants_as_an_index():
    x, codes = po.Normal([10, 20, 30], 1), Constant(np.array([3.0, 1.0, 1.0]))
    assert po.mean(x[codes - 1]).value.tolist() == [30, 10, 10]
    assert po.mean(x[codes < 2]).value.tolist() == [20, 30]


def test_a_product_of_mismatched_shapes_is_refused():
    with pytest.raises(ValueError, match=r"shapes are \(4, 3\) and \(4,\)"):
        M @ po.Normal(np.zeros(4), 1)


def test_a_random_mask_is_not_read_as_positions():
    x = po.Normal([1, 2, 3], 1)
    with pytest.raises(TypeError, match=r"np\.where"):
        x[x > 0]


def test_a_remainder_as_an_index():
    k = po.Poisson(9)
    ks, found = po.sample(k, po.stack([5, 6, 7])[k % 3], size=50, rng=1)
    assert np.array_equal(found, 5 + ks % 3)
