"""Draws with named dimensions or index levels are read by name."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import posterity as po

VALUES = np.random.default_rng(0).normal(size=(4, 50, 3))
FLAT = VALUES.reshape(200, 3)
ARRAY = xr.DataArray(
    VALUES, {"chain": range(4), "draw": range(50), "site": ["c", "a", "b"]}, name="u"
)
SHUFFLE = np.random.default_rng(1).permutation(200)
FRAME = ARRAY.to_series().unstack("site")[["c", "a", "b"]]


@pytest.mark.parametrize(
    "draws",
    [
        ARRAY,
        ARRAY.transpose("site", "draw", "chain"),
        ARRAY.drop_vars(["chain", "draw"]),
        ARRAY.isel(chain=[2, 0, 3, 1]),
        ARRAY.stack(sample=("chain", "draw")),
        ARRAY.stack(rows=("draw", "chain")),
        ARRAY.stack(sample=("chain", "draw")).isel(sample=SHUFFLE),
        xr.DataArray(FLAT.T, {"site": ["c", "a", "b"]}, ("site", "sample")),
        FRAME,
        FRAME.swaplevel().iloc[SHUFFLE],
        ARRAY.to_series(),
    ],
)
def test_every_layout_gives_the_chains_in_order(draws):
    x = po.Draws(draws)
    assert_array_equal(x.values, FLAT)
    assert_allclose(po.mean(x.loc["a"]).value, FLAT[:, 1].mean())
    assert_allclose(po.mean(draws).value, FLAT.mean(axis=0))


def test_one_chain_and_named_weights():
    assert_array_equal(po.Draws(ARRAY.sel(chain=1).T).values, VALUES[1])
    weights = np.exp(ARRAY.sel(site="a", drop=True))
    found = po.mean(po.Draws(ARRAY, weights.T))
    assert_allclose(found.value, np.average(FLAT, axis=0, weights=np.exp(FLAT[:, 1])))


def test_a_summary_reads_datasets_trees_and_frames():
    dataset = xr.Dataset({"u": ARRAY, "v": ARRAY.sel(site="a", drop=True).T})
    tree = xr.DataTree.from_dict({"posterior": dataset})
    for holder in dataset, tree, tree["posterior"]:
        assert_allclose(po.summary(holder)["mean"].value, FLAT.mean(axis=0)[[0, 1, 2, 1]])
    assert po.summary(FRAME.reset_index()).names == ("c", "a", "b")
    with pytest.raises(TypeError, match="several quantities"):
        po.mean(dataset)


def test_rows_that_would_pair_wrongly_are_refused():
    column = pd.Series(FLAT[:, 0])
    moved = FRAME["a"].iloc[SHUFFLE]
    assert po.mean(po.Draws(moved) - po.Draws(ARRAY)[1]).value == 0
    with pytest.raises(ValueError, match="values and weights have the same labels"):
        po.Draws(column, np.exp(column).iloc[SHUFFLE])
    with pytest.raises(ValueError, match="same labels in different orders"):
        po.mean(po.Draws(column) - po.Draws(column.iloc[SHUFFLE]))
    with pytest.raises(ValueError, match="no chain and draw labels"):
        po.mean(po.Draws(moved) - po.Draws(moved.to_numpy()))
    rates = pd.Series([1.0, 20], ["a", "b"])
    with pytest.raises(ValueError, match="same labels in different orders"):
        po.predictive_check(po.Poisson(rates), pd.Series([19, 2], ["b", "a"]), np.max)
