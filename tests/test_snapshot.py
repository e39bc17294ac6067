"""Later changes to what a user's function reads do not reach fits and `po.apply`."""

import functools
import pickle
import subprocess
import sys
import threading
from collections import namedtuple
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import posterity as po
from posterity._snapshot import Snapshot
from tests.checks import assert_agrees

DATA = np.array([1.0, 2.0])
LOCK = threading.Lock()
Pair = namedtuple("Pair", "first second")


def total(data):
    return np.sum(data)


def reads_global(x):
    return x * total(DATA)


def reads_global_in_a_comprehension(x):
    return x * sum([DATA[i] for i in range(2)])


def recursive(x, depth=2):
    return recursive(x, depth - 1) if depth else reads_global(x)


def scaled(data, x, unit=1):
    return x * total(data) * unit


def decorated(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x)

    return wrapper


def locked(x):
    with LOCK:
        return reads_global(x)


@dataclass(frozen=True, slots=True)
class Holder:
    data: np.ndarray

    def __call__(self, x):
        return x * total(self.data)


class ReadsGlobal:
    def __call__(self, x):
        return x * DATA.sum()


def in_a_class():
    class Settings:
        class Inner:
            data = DATA

        @staticmethod
        def unit():
            return 1

    return lambda x: x * total(Settings.Inner.data) * Settings.unit()


def in_a_module():
    settings = ModuleType("settings")
    settings.data = DATA
    return lambda x: x * settings.data.sum()


def closing_over(held, read):
    return lambda x: x * total(read(held))


READERS = {
    "global": lambda: reads_global,
    "comprehension": lambda: reads_global_in_a_comprehension,
    "recursive helper": lambda: recursive,
    "decorated": lambda: decorated(reads_global),
    "class attribute": in_a_class,
    "module attribute": in_a_module,
    "default": lambda: lambda x, data=DATA: scaled(data, x),
    "keyword default": lambda: lambda x, *, data=DATA: scaled(data, x),
    "partial": lambda: functools.partial(scaled, DATA, unit=1),
    "callable object": lambda: Holder(DATA),
    "callable object's global": ReadsGlobal,
    "bound method": lambda: Holder(DATA).__call__,
    "vectorize": lambda: np.vectorize(reads_global),
    "built-in method": lambda: closing_over(DATA.sum, lambda method: method()),
    "dict in a list": lambda: closing_over([{"y": DATA}], lambda held: held[0]["y"]),
    "named tuple": lambda: closing_over(Pair(0, DATA), lambda held: held.second),
    "namespace": lambda: closing_over(SimpleNamespace(y=DATA), lambda held: held.y),
    "view": lambda: closing_over(DATA[::-1], np.asarray),
    "pandas": lambda: closing_over(pd.DataFrame({"y": DATA}, copy=False), lambda held: held.y),
    "polars": lambda: closing_over(pl.Series(DATA), lambda held: held.to_numpy()),
    "frozen distribution": lambda: closing_over(stats.norm(DATA), lambda held: held.mean()),
    "library": lambda: lambda x: x * total(DATA) + special.logsumexp([0]) + stats.norm.ppf(0.5),
}


@pytest.fixture(autouse=True)
def fresh_data(monkeypatch):
    monkeypatch.setitem(globals(), "DATA", np.array([1.0, 2.0]))


@pytest.mark.parametrize("reader", READERS)
def test_a_snapshot_and_its_pickles_keep_the_data(reader):
    function = READERS[reader]()
    assert function(2.0) == 6
    snapshot = Snapshot(function)
    DATA[:] = 100
    assert snapshot(2.0) == 6
    for module in (pickle, cloudpickle):
        returned = pickle.loads(module.dumps(pickle.loads(module.dumps(snapshot))))
        assert returned(2.0) == 6


def test_another_process_gets_the_data_and_not_its_own_global():
    DATA[:] = 5
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(2.0))"
    pickled = pickle.dumps(Snapshot(recursive))
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled) == b"20.0\n"


def test_what_cannot_be_copied_is_shared_and_still_pickles():
    snapshot = Snapshot(locked)
    assert pickle.loads(pickle.dumps(snapshot))(2.0) == 6
    DATA[:] = 100
    assert snapshot(2.0) == 6


def test_variables_keep_their_identity():
    x = po.Normal(0, 1)
    assert Snapshot(lambda: [x])()[0] is x


def test_apply_keeps_arguments_and_loop_variables():
    weights, products = [1.0, 2.0], []
    for factor in (1, 10):
        function = lambda x, a, b: x * factor * a.sum() * sum(b)  # noqa: B023, E731
        products.append(po.apply(function, po.Binomial(1, 1), DATA, weights))
    DATA[:], weights[0] = 100, 100
    assert [each.sample() for each in products] == [9, 90]


class Config:
    scale = 2.0


def test_apply_keeps_the_attributes_of_a_class_that_its_helper_needs_whole(monkeypatch):
    def is_config(value):
        return isinstance(value, Config)

    x = po.apply(lambda x, held: x * Config.scale * is_config(held), po.Binomial(1, 1), Config())
    monkeypatch.setattr(Config, "scale", 100.0)
    assert x.sample() == 2


def test_loading_a_pickle_leaves_the_users_classes_alone():
    script = """
import pickle, posterity._snapshot as s
class Held:
    scale = 1
pickled = pickle.dumps(s.Snapshot(lambda: Held()))
Held.scale = 2
assert isinstance(pickle.loads(pickled)(), Held) and Held.scale == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_callable_argument_keeps_its_attributes():
    x = po.apply(lambda x, held: x * held.data.sum(), po.Binomial(1, 1), Holder(DATA))
    DATA[:] = 100
    assert x.sample() == 3


def test_a_function_may_still_record_its_calls():
    sizes = []
    po.apply(lambda x: sizes.append(len(x)) or x, po.Normal(0, 1)).sample(7)
    assert sizes[-1] == 7


def test_apply_refuses_the_same_labels_in_different_orders():
    effects = po.Normal(0, 1) + pd.Series([0.0, 1], index=["a", "b"])
    table = pd.DataFrame(np.eye(2, 3), index=["b", "a"])
    with pytest.raises(ValueError, match=r"arguments\[0\] and arguments\[1\] have the same labels"):
        po.apply(np.dot, effects, table)
    assert po.apply(np.dot, effects, table.sort_index()).shape == (3,)


def test_a_global_that_is_named_in_a_string_is_kept():
    table = pd.DataFrame({"y": [1.0, 2, 3]})
    snapshot = Snapshot(lambda: table.query("y in @DATA").y.sum())
    DATA[:] = 100
    assert snapshot() == 3


def normal_sample(m, s):
    return -(len(DATA) + 1) * np.log(s) - ((DATA[:, None] - m) ** 2).sum(0) / (2 * s * s)


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_fit_answers_for_the_data_that_it_was_fitted_to(vectorized, monkeypatch):
    monkeypatch.setitem(globals(), "DATA", np.random.default_rng(0).normal(size=20))
    function = normal_sample if vectorized else lambda m, s: normal_sample(m, s)[0]
    model = po.Model.from_log_density(function, {"m": (None, None), "s": (0, None)}, vectorized)
    # Under the prior 1 / s, 19 var / s**2 is chi-square with 19 degrees of freedom.
    truth = np.sqrt(19 * DATA.var(ddof=1) / stats.chi2.ppf([0.975, 0.025], 19))
    fit = po.fit(model)
    DATA[:] *= 2
    assert_agrees(po.interval(fit["s"]), truth)
    assert_agrees(po.interval(po.fit(model)["s"]), 2 * truth)


class Uncopyable:
    sd = 1.0

    def __reduce__(self):
        raise TypeError("it holds a connection")


def test_a_fit_never_answers_for_changed_data_that_it_could_not_copy():
    settings = Uncopyable()

    def log_density(a, b):
        return -(a * a + b * b) / (2 * settings.sd**2)

    fit = po.fit(po.Model.from_log_density(log_density, dict.fromkeys("ab", (None, None)), True))
    settings.sd = 2.0
    assert_agrees(po.interval(fit["a"]), stats.norm.interval(0.95))  # from the stored grid
    with pytest.raises(po.ComputationError, match="changed since it was fitted"):
        po.plot.contour(fit)


def test_a_laplace_fit_answers_when_it_can_no_longer_check_itself():
    settings = Uncopyable()
    model = po.Model.from_log_density(lambda a: -((a / settings.sd) ** 2) / 2, {"a": (None, None)})
    fit = po.laplace(model)
    settings.sd = 2.0
    with pytest.warns(po.ComputationWarning, match="unchecked"):
        assert po.std(fit["a"]).value == pytest.approx(1)


@pytest.mark.parametrize("method", [po.quadrature, po.laplace])
def test_a_picture_of_a_fit_shows_its_own_data(method):
    def log_density(a, b):
        return -((a - DATA[0]) ** 2) - (b - DATA[1]) ** 2

    fit = method(po.Model.from_log_density(log_density, dict.fromkeys("ab", (None, None)), True))
    DATA[:] = 100
    ax = po.plot.contour(fit, probs=[0.5])
    for outline in (ax.lines[0].get_xydata(), ax.collections[0].get_paths()[0].vertices):
        assert outline.mean(axis=0) == pytest.approx([1, 2], abs=0.05)
