"""Labels follow their values through expressions, and stop a pairing in the wrong order."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import posterity as po
from posterity._labels import labels_of

AB, BA = pd.Series({"A": 1.0, "B": 2.0}), pd.Series({"B": 20.0, "A": 10.0})
TABLE = pd.DataFrame([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], index=list("xyz"), columns=list("AB"))
X = po.Normal(0, 1)


def listed(x):
    return [None if axis is None else axis.tolist() for axis in labels_of(x)]


@pytest.mark.parametrize(
    "meet",
    [
        lambda: X * AB + BA,
        lambda: np.exp(X * AB) < BA,
        lambda: X * AB - X * BA,
        lambda: np.where(X > 0, AB, BA),
        lambda: po.stack([X * AB, BA]),
        lambda: X * TABLE + BA,
        lambda: (X * TABLE).sum(axis=0) + BA,
        lambda: (X * TABLE)[1] + BA,
        lambda: (X * TABLE) @ BA,
        lambda: (X * AB)[BA > 15],
        lambda: X * AB + xr.DataArray(BA),
        lambda: X * pd.Series([1, 2, 3], [np.nan, "a", "a"]) + pd.Series(1, ["a", np.nan, "a"]),
        lambda: X * pd.Series([3, 1, 2]) + pd.Series([3, 1, 2]).sort_values(),
        lambda: X * pd.Series([1, 2], [1.5, np.nan]) + pd.Series([2, 1], [np.nan, 1.5]),
        lambda: po.Dirichlet([AB, BA]),
        lambda: po.Model({"m": X}, lambda m: po.Normal(m * AB, 1), po.Censored(BA, BA + 1)),
    ],
)
def test_the_same_labels_in_different_orders_are_refused(meet):
    with pytest.raises(ValueError, match=r"same labels in different orders.*reindex"):
        meet()


def test_a_table_of_one_column_does_not_multiply_with_a_column():
    x = po.Normal(TABLE[["A"]], 1)
    for meet in (x.__add__, x.cdf):
        with pytest.raises(ValueError, match="pair every entry with every other"):
            meet(TABLE["B"])
    assert (x + TABLE[["B"]]).shape == (3, 1)
    assert ((X + AB)[:, None] - AB).shape == (2, 2)


def test_other_labels_pair_by_position():
    y = pd.Series([1.0, 2.0, 4.0])
    assert po.mean(X * y[:-1] + y[1:]).value.tolist() == [2, 4]  # a lag
    assert po.mean(X * AB + BA.reindex(AB.index)).value.tolist() == [10, 20]
    assert po.mean(X * AB + BA.to_numpy()).value.tolist() == [20, 10]
    assert ((X + AB)[::-1] - (X + AB)).sample().tolist() == pytest.approx([1, -1])


def test_labels_follow_the_axes():
    x = X + TABLE
    assert listed(x.T) == [list("AB"), list("xyz")]
    assert listed(x[1:, 0]) == [list("yz")]
    assert listed(x[np.array([True, False, True])]) == [list("xz"), list("AB")]
    assert listed(x[None, :, 1]) == [None, list("xyz")]
    assert listed(x.max(axis=1)) == listed(x @ AB) == [list("xyz")]
    assert listed(po.stack([X + AB, 0], axis=1)) == [list("AB"), None]
    assert listed((X + AB)[pd.Series([1, 1, 0], list("pqr"))]) == [list("pqr")]
    assert listed(X + AB[:1] + np.zeros(3)) == []


def test_loc():
    x = X + TABLE
    assert po.mean(x.loc["y", "B"]).value == 4
    assert po.mean(x.loc[["z", "x"], ["B", "A"]]).value.tolist() == [[6, 5], [2, 1]]
    assert listed(x.loc[:, "A"]) == [list("xyz")]
    sites = pd.Series(["B", "B", "A"], index=[7, 8, 9], dtype="category")
    assert po.mean((X + AB).loc[sites]).value.tolist() == [2, 2, 1]
    assert listed((X + AB).loc[sites]) == [[7, 8, 9]]
    with pytest.raises(KeyError, match=r"'w' is not among the labels \('x', 'y', 'z'\)"):
        x.loc["w"]
    with pytest.raises(ValueError, match="needs labels"):
        po.Normal([0, 1], 1).loc[0]
