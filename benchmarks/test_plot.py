"""Pictures of draws against plain NumPy and Matplotlib, up to the rendering that both need."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import posterity as po


@pytest.mark.parametrize("size", [100, 10**4, 10**6, 10**7])
def test_density(race, size):
    values = np.random.default_rng(0).gamma(9, size=size)

    def plain():
        ax = Figure().subplots()
        ax.hist(values, 100, density=True, histtype="step")
        ax.axvspan(*np.quantile(values, [0.05, 0.95]), label="90% interval")
        ax.legend()
        return ax

    race(
        f"plot.density of {size:,} draws, with an interval",
        lambda: po.plot.density(values, prob=0.9, ax=Figure().subplots()),
        {"Matplotlib": (plain, 1)},
        lambda ours, theirs: ours.dataLim.overlaps(theirs.dataLim),
    )
