"""The inputs of the property tests, in two regimes.

Ordinary inputs are those of everyday statistics, and must be answered. Extreme ones reach the ends
of the doubles and beyond the domains, and may instead get an error in posterity's own words.
"""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

import posterity as po
from tests.distributions.families import FAMILIES

ROWS = tuple(FAMILIES.values())


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@contextlib.contextmanager
def named_errors():
    """Swallows only the errors that posterity raises itself, with its own words."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", po.ComputationWarning)
            yield
    except (po.ComputationError, po.ComputationWarning):
        pass
    except (ValueError, TypeError) as error:
        last = pytest.ExceptionInfo.from_exception(error).traceback[-1]
        compiled = str(last.path).endswith((".pyx", ".pxd"))
        if "posterity" not in str(last.path) or not (compiled or "raise " in str(last.statement)):
            raise


def ordinary_parameters(row):
    """One of the battery's ordinary sets, with each parameter halved, doubled or in between."""

    def moved(parameters, factors):
        values = [value * factor for value, factor in zip(parameters, factors, strict=True)]
        if row.build in (po.Binomial, po.BetaBinomial):
            values[0] = np.ceil(values[0])
        if row.build in (po.Binomial, po.Bernoulli):
            values[-1] = min(values[-1], 0.99)
        return tuple(sorted(values) if row.build in (po.Triangular, po.PERT) else values)

    factors = st.tuples(*[st.floats(0.5, 2)] * len(row.ordinary[0]))
    return st.builds(moved, st.sampled_from(row.ordinary), factors)


class Regime(NamedTuple):
    is_ordinary: bool
    positive: st.SearchStrategy
    numbers: st.SearchStrategy
    counts: st.SearchStrategy
    levels: st.SearchStrategy

    def refusals(self, unanswerable=False):
        """Allows a named error for extreme inputs, and for a question that has no answer."""
        strict = self.is_ordinary and not unanswerable
        return contextlib.nullcontext() if strict else named_errors()

    def parameters(self, row):
        if self.is_ordinary:
            return ordinary_parameters(row)
        count = len(row.ordinary[0])
        return st.one_of(st.tuples(*[self.positive] * count), st.tuples(*[self.numbers] * count))

    def recipes(self, rows=ROWS):
        """Calls that build a distribution, as (function, parameters)."""
        return st.sampled_from(rows).flatmap(
            lambda row: st.tuples(st.just(row.build), self.parameters(row))
        )


ORDINARY = Regime(
    True,
    positive=powers_of_ten(-1, 2),
    numbers=st.floats(-100, 100).map(lambda x: round(x, 3)),
    counts=st.integers(0, 300),
    levels=st.floats(1e-6, 1 - 1e-6),
)
_POSITIVE = st.one_of(
    powers_of_ten(-3, 4),
    powers_of_ten(-300, 300),
    st.integers(1, 10**6).map(float),
    st.floats(1e-9, 1),
)
EXTREME = Regime(
    False,
    positive=_POSITIVE,
    numbers=st.one_of(
        _POSITIVE,
        _POSITIVE,
        _POSITIVE.map(lambda x: -x),
        st.sampled_from([0, np.inf, -np.inf, np.nan]),
    ),
    counts=st.one_of(st.integers(0, 30), st.integers(0, 10**9), _POSITIVE.map(np.floor)),
    levels=st.one_of(ORDINARY.levels, powers_of_ten(-300, -1)),
)
both_regimes = pytest.mark.parametrize("regime", [ORDINARY, EXTREME], ids=["ordinary", "extreme"])


def assert_sound(estimate, low=-np.inf, high=np.inf):
    assert np.all((low <= estimate.value) & (estimate.value <= high)), estimate
    assert estimate.method == "laplace" or np.all(estimate.error >= 0), estimate
