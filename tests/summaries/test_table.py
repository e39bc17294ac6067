import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import posterity as po


def test_rows_columns_and_the_data_frame():
    table = po.summary({"rate": po.Gamma([2, 3], rate=4)}, prob=0.9, noise=po.Normal(1e9, 2))
    frame = table.to_pandas()
    assert list(frame.index) == ["rate[0]", "rate[1]", "noise"]
    assert_allclose(frame["mean"], [0.5, 0.75, 1e9])
    assert_allclose(table["95%"].value[:2], stats.gamma([2, 3], scale=0.25).ppf(0.95))
    assert "999999996.7" in repr(table)


def test_what_cannot_be_computed_is_nan_with_one_warning():
    with pytest.warns(po.ComputationWarning, match="mean of ratio.*sd of ratio") as caught:
        table = po.summary(ratio=po.Normal(0, 1) / po.Normal(0, 1), method="monte-carlo", rng=0)
    assert len(caught) == 1
    assert np.isnan(table["mean"].value[0])
    assert abs(table["50%"].value[0]) < 0.02
    assert "±" in repr(table)


def test_names_are_escaped_in_html_and_long_tables_are_cut():
    table = po.summary({"<b>&": po.Normal(np.zeros(500), 1)})
    assert "&lt;b&gt;&amp;[499]" in table._repr_html_()
    assert len(repr(table).splitlines()) == 12


def test_a_data_frame_keeps_its_names():
    table = po.summary(pd.DataFrame({"a": [1, 2, 6], "b": [0.5, 1.5, 4]}))
    assert (table.names, table["mean"].value.tolist()) == (("a", "b"), pytest.approx([3, 2]))


def test_a_plain_number_is_not_a_draw():
    with pytest.raises(TypeError, match="not uncertain"):
        po.prob(po.Beta(2, 3).mean() > 0.5)


def test_a_row_makes_its_draws_once():
    seen = []
    x = po.apply(lambda draws: seen.append(draws.copy()) or draws, po.Normal([0, 5], 1))
    seen.clear()
    table = po.summary(x, draws=50_000, rng=0)
    draws = np.concatenate(seen)
    assert len(draws) == 50_000
    assert_allclose(table["mean"].value, draws.mean(axis=0), rtol=1e-9)
    assert_allclose(table["sd"].value, draws.std(axis=0, ddof=1))
    assert_allclose(table["50%"].value, np.median(draws, axis=0))


def test_digits_beyond_the_308th_place():
    # Draws of 1 and 3 have a mean of 2, with an error of 1 / sqrt(9999).
    assert "2.000e-307 ± 1.0e-309" in repr(po.summary(np.tile([1e-307, 3e-307], 5000)))
