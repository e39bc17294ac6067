"""Numbers as users hold them give the result of a clean array."""

import datetime
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import posterity as po
from posterity._inputs import paired_shape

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
    "dask": da.from_array(CLEAN, chunks=3),
    "xarray": xr.DataArray(CLEAN, attrs={"units": "cases"}),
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
        np.ma.array([3, "?", 7], mask=[0, 1, 0], dtype=object),
        da.ma.masked_equal(da.from_array(np.array([3, -999, 7])), -999),
        xr.DataArray(da.ma.masked_equal(da.from_array(np.array([3, -999, 7])), -999)),
    ],
)
def test_missing_values_are_named(held, use):
    with pytest.raises(ValueError, match=r"\[1\] is missing"):
        USES[use](held)


@pytest.mark.parametrize(
    ("held", "error", "message"),
    [
        ([[1, 2], np.ma.array([3, 4], mask=[0, 1])], ValueError, r"rate\[1, 1\] is missing"),
        ([([1, 2], np.ma.array([3, 4], mask=[0, 1]))], ValueError, r"rate\[0, 1, 1\] is missing"),
        ([da.ma.masked_equal(da.arange(2), 1)], ValueError, r"rate\[0, 1\] is missing"),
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


DAY = datetime.timedelta(days=1)
TODAY = datetime.date(2020, 1, 1)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "held",
    [
        np.array([np.timedelta64(1, "D"), np.timedelta64(24, "h")], object),
        np.array([np.datetime64("2020-01-01"), 2.5], object),
        np.ma.array(np.array([1, 2], "m8[ns]"), mask=[0, 1]),
        [np.timedelta64(1, "ns"), 2.5],
        [np.array([1, 2], "m8[ns]"), [0.5, 2.5]],
        [DAY, DAY],
        pd.Series([DAY, DAY]),
        pd.Series([DAY, DAY], dtype="category"),
        pd.Series(pd.date_range(TODAY, periods=2, tz="UTC")),
        pd.DataFrame({"wait": [DAY, DAY], "dose": [1.0, 2.0]}),
        pl.Series([DAY, None]),
        pl.Series([datetime.time(9), datetime.time(10)]),
        pl.DataFrame({"wait": [DAY, DAY], "dose": [1.0, 2.0]}),
        pl.DataFrame({"day": [TODAY, TODAY], "dose": [1, 2]}),
        xr.DataArray(np.array([1, 2], "m8[ns]")),
        da.from_array(np.array([1, 2], "m8[ns]")),
    ],
    ids=lambda held: type(held).__name__,
)
def test_times_are_refused_however_they_are_held(held, use):
    with pytest.raises(TypeError, match="dates or durations"):
        USES[use](held)


class Metres(np.ndarray):
    """An array with a unit, as Astropy and unyt make them."""

    unit = "m"


@pytest.mark.parametrize("nest", [lambda x: x, lambda x: [[x]]])
def test_units_are_not_dropped(nest):
    with pytest.raises(TypeError, match="has the unit m"):
        po.Poisson(nest(CLEAN.view(Metres)))


def test_a_column_may_be_called_units():
    assert_array_equal(po.Poisson(pd.DataFrame({"units": CLEAN})).mean(), CLEAN[:, None])


def test_a_masked_result_of_a_users_function_is_not_read_as_a_number():
    with pytest.raises(po.ComputationError, match="NaN"):
        po.apply(np.ma.log, po.Uniform(-2, -1)).sample(3)
    model = po.Model.from_log_density(lambda x: np.ma.log(x), {"x": (None, None)})
    with pytest.raises(po.ComputationError, match=r"(?i)nan"):
        model.log_density(x=-1)


@pytest.mark.parametrize(
    ("first", "second", "tables", "shape"),
    [
        ((3, 1), (3,), False, None),
        ((3, 1), (3,), True, None),
        ((3, 1), (2,), False, None),
        ((3, 1), (2,), True, (3, 2)),
        ((3, 1), (1, 3), False, (3, 3)),
        ((3, 3), (3,), False, (3, 3)),
        ((3, 1), (1,), False, (3, 1)),
    ],
)
def test_shapes_that_multiply_by_accident(first, second, tables, shape):
    named = {"low": np.ones(first), "high": np.ones(second)}
    if shape is None:
        with pytest.raises(ValueError, match=r"low has shape \(3, 1\) and high .* np.ravel"):
            paired_shape(named, tables=tables)
    else:
        assert paired_shape(named, tables=tables) == shape


def test_a_message_does_not_print_a_table():
    fit = po.fit(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(8, p), 6))
    for call in (po.laplace, po.plot.check, po.Poisson, lambda x: po.predictive_check(x, 1, max)):
        with pytest.raises(TypeError, match=r"^[^\n]*a fit[^\n]*$"):
            call(fit)
    with pytest.raises(TypeError, match=r"not a DataFrame of shape \(100, 2\)$"):
        po.to_arviz(pd.DataFrame(np.ones((100, 2))))
