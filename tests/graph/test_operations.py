"""Each record of the operation table, against the function that it describes."""

from itertools import product

import numpy as np
import pytest
from scipy import special

import posterity as po
from posterity._kernels.laws.laws import chain_backward, chain_forward
from posterity.graph.analysis import is_whole, own_smoothness, range_of
from posterity.graph.expressions import UnaryMap
from posterity.graph.operations import OPERATIONS, Smoothness, choose, smooth
from posterity.graph.ranges import Range

# The kernels of the families have their own battery.
PUBLIC = [
    each
    for function, each in OPERATIONS.items()
    if function is each.function
    and any(getattr(module, function.__name__, None) is function for module in (np, special))
]
ENDS = [-np.inf, -7.0, -1.0, -0.3, 0.0, 0.2, 1.0, 2.5, np.inf]


def named(operations):
    return pytest.mark.parametrize("operation", operations, ids=lambda each: each.function.__name__)


@named(PUBLIC)
@np.errstate(all="ignore")
def test_partials_match_differences(operation):
    function, step = operation.function, 1e-6
    x = np.random.default_rng(0).uniform(-3, 3, (function.nin, 200))
    assert len(operation.partials) == function.nin
    for place, partial in enumerate(operation.partials):
        move = step * np.eye(function.nin)[:, [place]]
        below, above = function(*(x - move)) * 1.0, function(*(x + move)) * 1.0
        expected = (above - below) / (2 * step)
        usable = np.abs(above + below - 2.0 * function(*x)) < 1e-9  # no jump or pole is near
        usable &= np.abs(expected) < 0.1 / step  # nor an even staircase
        assert usable.sum() > 20
        if partial is not None:
            found = partial(function(*x), *x) + np.zeros(200)
            assert found[usable] == pytest.approx(expected[usable], rel=1e-5, abs=1e-7)


@named([each for each in PUBLIC if not each.takes_events])
def test_partials_take_variables(operation):
    operands = [po.Uniform(0.1, 0.9) for _ in range(operation.function.nin)]
    for partial in filter(None, operation.partials):
        found = partial(operation.function(*operands), *operands)
        assert isinstance(found, float | po.Variable)


@named(PUBLIC)
@np.errstate(all="ignore")
def test_ranges_hold_every_value(operation):
    rng, count = np.random.default_rng(1), operation.function.nin
    spans = [Range(low, high) for low, high in product(ENDS, ENDS) if low < high]
    spans += [Range(x, x) for x in (-2.0, -1.0, 0.5, 2.0, 3.0)]
    for _ in range(150):
        operands = [spans[i] for i in rng.integers(len(spans), size=count)]
        x = [rng.uniform(max(low, -20), min(high, 20), 60) for low, high in operands]
        x = [np.append(v, np.round(v).clip(v.min(), v.max())) for v in x]
        values = operation.function(*(np.where(v == 0, v[0], v) for v in x)) * 1.0
        low, high = operation.range(*operands)
        assert not np.any((values < low) | (values > high)), operands


@named([each for each in PUBLIC if each.bijector is not None])
@pytest.mark.parametrize("constant_first", [False, True])
def test_bijectors_are_the_same_map(operation, constant_first):
    function, x = operation.function, np.array([0.1, 0.4, 0.9])
    unary = UnaryMap(function, 1.7, constant_first) if function.nin == 2 else UnaryMap(function)
    assert chain_forward(unary.steps(), x) == pytest.approx(unary(x), rel=1e-14)
    assert chain_backward(unary.steps(), unary(x)) == pytest.approx(x, rel=1e-14)


@named([each for each in PUBLIC if each.kernel is not None])
def test_kernels_are_the_same_function(operation):
    x = np.random.default_rng(0).uniform(0.1, 30, (operation.function.nin, 50))
    assert operation.kernel(*x) == pytest.approx(operation.function(*x), rel=1e-14)


def test_ranges_are_tight_for_ordinary_expressions():
    x = po.Normal(0, 1)
    assert range_of(np.exp(x)) == (0, np.inf)
    assert range_of(np.minimum(np.exp(x), 1e7)) == (0, 1e7)
    assert range_of(1 / (1 + x**2)) == (0, 1)
    assert range_of(np.where(x > 0, 3, -2) * special.expit(x)) == (-2, 3)
    assert range_of(po.stack([x > 0, x > 1, x > 2]).sum()) == (0, 3)
    assert OPERATIONS[choose].range(Range(0, 1), Range(1, 2), Range(5, 6)) == (1, 6)


def test_whole_numbers():
    k = po.Poisson(3)
    whole = [k, 2 * k - 1, np.floor(po.Normal(0, 1)), k > 1, po.stack([k, 4]).sum()]
    others = [k / 2, k + 0.5, np.sqrt(k), po.Normal(k, 1)]
    assert [is_whole(x) for x in whole + others] == [True] * 5 + [False] * 4


def test_a_new_operation_is_one_record(monkeypatch):
    y = special.dawsn(po.Normal(0.3, 1))
    assert po.mean(y, rng=1).method == "monte-carlo"
    monkeypatch.setitem(OPERATIONS, special.dawsn, None)  # so that it is removed afterwards
    smooth(special.dawsn, lambda y, x: 1 - 2 * x * y, limits=Range(-0.55, 0.55))
    y = special.dawsn(po.Normal(0.3, 1))  # the first one keeps what was known of it then
    assert own_smoothness(y) is Smoothness.SMOOTH
    assert range_of(y) == (-0.55, 0.55)


@pytest.mark.parametrize(
    ("written", "at", "expected"),
    [
        (lambda x: np.log(np.exp(x)), 900.0, 900.0),
        (lambda x: np.square(1 / x), -2.0, 0.25),
        (lambda x: np.cbrt(np.reciprocal(x)), -8.0, -0.5),
        (lambda x: np.log10(np.exp(x)), -900.0, -900 / np.log(10)),
        (lambda x: np.log(np.exp2(x)), 2000.0, 2000 * np.log(2)),
        (lambda x: special.logit(special.expit(x)), 50.0, 50.0),
        (lambda x: np.log(special.expit(x)), -900.0, -900.0),
        (lambda x: 1 - special.expit(x), 50.0, np.exp(-50)),
        (lambda x: np.log(1 - special.expit(x)), 900.0, -900.0),
        (lambda x: np.log(1 / np.exp(x)), 900.0, -900.0),
        (lambda x: np.log(x**2), -3.0, np.log(9)),
        (lambda x: 1 - 1 / x, -4.0, 1.25),
    ],
)
def test_logs_and_exponentials_cancel(written, at, expected):
    assert written(po.Draws([at])).sample() == pytest.approx(expected, rel=1e-14)
