"""What the pictures share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHADE = 0.25  # the opacity of a shaded band


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # optional

    return plt.subplots(layout="constrained")[1]


def percent(prob: float) -> str:
    return f"{100 * prob:.10g}%"
