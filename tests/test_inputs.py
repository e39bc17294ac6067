"""Numbers as users hold them give the result of a clean array."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import posterity as po

CLEAN = np.array([3, 0, 7, 2])
HOLDERS = {
    "list": CLEAN.tolist(),
    "tuple": tuple(CLEAN),
    "floats": CLEAN.astype(float),
    "float32": CLEAN.astype(np.float32),
    "uint8": CLEAN.astype(np.uint8),
    "big-endian": CLEAN.astype(">f8"),
    "strided": np.repeat(CLEAN[::-1], 3).astype(float)[::-3],
    "unaligned": np.frombuffer(b"\0" + CLEAN.astype(float).tobytes(), offset=1),
    "objects": np.array([Decimal(3), 0, 7.0, 2], dtype=object),
    "unmasked": np.ma.array(CLEAN),
    "pandas": pd.Series(CLEAN, index=[9, 3, 1, 0]),
    "nullable": pd.Series(CLEAN, dtype="Int64"),
    "categorical": pd.Series(CLEAN, dtype="category"),
    "polars": pl.Series(CLEAN, dtype=pl.UInt32),
}
USES = {
    "update": lambda y: po.Beta(1, 1).update(successes=y, trials=250).mean(),
    "sample": lambda y: po.Poisson(y).sample(5, rng=0),
    "logpmf": lambda y: po.Poisson(3).logpmf(y),
    "operand": lambda y: (po.Normal(0, 1) - y).sample(rng=0),
    "draws": lambda y: po.quantile(y, [0.3, 0.5]).value,
    "check": lambda y: po.predictive_check(po.Poisson(3), y, np.max, draws=50, rng=0).p_upper.value,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_clean_result_and_is_left_unchanged(holder, use):
    assert_array_equal(USES[use](HOLDERS[holder]), USES[use](CLEAN))
    assert_array_equal(np.asarray(HOLDERS[holder], dtype=float), CLEAN)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "held",
    [
        [3, None, 7],
        [3, np.nan, 7],
        [3, np.ma.masked, 7],
        np.ma.array([3, 5, 7], mask=[0, 1, 0]),
        pd.Series([3, None, 7], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pl.Series([3, None, 7]),
    ],
)
def test_missing_values_are_named(held, use):
    with pytest.raises(ValueError, match=r"\[1\] is missing"):
        USES[use](held)


@pytest.mark.parametrize(
    ("held", "error", "message"),
    [
        ([[1, 2], np.ma.array([3, 4], mask=[0, 1])], ValueError, r"rate\[1, 1\] is missing"),
        (["3", "4"], TypeError, r"rate\[0\] = '3' is not a real number"),
        ([1j], TypeError, "not a real number"),
        ([[1, 2], [3]], ValueError, "not a rectangular array"),
        (np.array([3], dtype="timedelta64[D]"), TypeError, "durations"),
        (10**400, ValueError, "too large"),
    ],
)
def test_what_is_not_numbers_is_refused(held, error, message):
    with pytest.raises(error, match=message):
        po.Poisson(held)
