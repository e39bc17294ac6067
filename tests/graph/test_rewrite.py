"""Selections that are moved down a graph, and dependence, against NumPy on random expressions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import posterity as po
from posterity.graph.analysis import range_of
from posterity.graph.dependence import independent
from posterity.graph.plan import Function
from posterity.graph.rewrite import Slicer, narrowed, push_indices

MATRIX = np.random.default_rng(0).normal(size=(9, 9))
STEPS = [
    lambda a, b: a * b,
    lambda a, b: np.exp(-a * a) - b,
    lambda a, b: a[1],
    lambda a, b: a[..., 2],
    lambda a, b: a[::-1],
    lambda a, b: a[[2, 0, 2]],
    lambda a, b: np.transpose(a),
    lambda a, b: np.sum(a, -1),
    lambda a, b: np.cumsum(a, 0),
    lambda a, b: MATRIX @ a,
    lambda a, b: a @ MATRIX[:, :3],
    lambda a, b: np.stack([a, b, 2 * a], -1),
    lambda a, b: np.stack([a + i for i in range(9)]),
    lambda a, b: np.concatenate([a, b[:2], a[:0]]),
]
SHAPES = [(), (9,), (9,), (3, 9), (9, 3)]


def expressions(seed):
    """Nearly constant sources, the expressions built on them, and NumPy's values of both."""
    rng = np.random.default_rng(seed)
    values = [rng.normal(size=shape) for shape in SHAPES]
    nodes = [po.Normal(value, 1e-12) for value in values]
    while len(nodes) < len(SHAPES) + 5:
        step, (i, j) = rng.choice(STEPS), rng.integers(len(nodes), size=2)
        i = rng.choice([i, len(nodes) - 1])
        try:
            value, node = np.asarray(step(values[i], values[j])), step(nodes[i], nodes[j])
        except (ValueError, IndexError):  # the shapes do not suit this step
            continue
        values.append(value)
        nodes.append(node)
    return nodes, values


@pytest.mark.parametrize("seed", range(60))
def test_a_rewritten_expression_has_the_same_values(seed):
    (*_, x), (*_, value) = expressions(seed)
    for same in (x, narrowed(x), push_indices(x)):
        assert_allclose(same.sample(), value, atol=1e-6)
    low, high = range_of(x)
    assert low <= value.min() <= value.max() <= high
    for axis, length in enumerate(x.shape):
        rows = np.array([length - 1, 0])
        assert_allclose(Slicer([(x, axis)])(rows)[0].sample(), value.take(rows, axis), atol=1e-6)


def test_entries_that_are_called_independent_share_no_entry_of_a_source():
    claims = 0
    for seed in range(150):
        nodes, values = expressions(seed)
        x, y = nodes[-1], nodes[-1][np.arange(len(values[-1])) - 1] if nodes[-1].shape else nodes[0]
        if not independent(x, y):
            continue
        # Point 0 is the base, and each other point moves one entry of one source.
        sizes = [value.size for value in values[: len(SHAPES)]]
        moves = np.split(np.eye(sum(sizes), sum(sizes) + 1, 1), np.cumsum(sizes)[:-1])
        points = [
            x[..., None] + move.reshape(*x.shape, -1)
            for x, move in zip(values, moves, strict=False)
        ]
        results = Function([x, y], nodes[: len(SHAPES)])(*points)
        moved = [~np.isclose(each, each[..., :1], 1e-12, 1e-12) for each in results]
        assert not np.any(moved[0] & moved[1])
        claims += 1
    assert claims > 10
