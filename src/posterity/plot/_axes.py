"""What the pictures share.

A user's names are shown as they are. Matplotlib would read `$` as the start of a formula, and
leave a name that starts with `_` out of the legend.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

SHADE = 0.25  # the opacity of a shaded band
BAND: dict[str, Any] = {"alpha": SHADE, "linewidth": 0}
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_NAMED: WeakSet[Artist] = WeakSet()


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # optional

    return plt.subplots(layout="constrained")[1]


def percent(prob: float) -> str:
    return f"{100 * prob:.10g}%"


def give_name(artist: Artist, name: str) -> None:
    """Labels an artist with a user's name, for `add_legend`."""
    artist.set_label(name)
    _NAMED.add(artist)


def add_legend(ax: Axes, at_least: int = 1, **options: Any) -> None:
    """A legend of all that is labelled or named on the axes, if that is `at_least` so many."""
    labelled = ax.get_legend_handles_labels()[0]
    named = [artist for artist in ax.get_children() if artist in _NAMED]
    handles = named + [handle for handle in labelled if handle not in named]
    if len(handles) < at_least:
        return
    legend = ax.legend(handles, [" "] * len(handles), **{"frameon": False, **options})
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), **(VERBATIM if handle in named else {}))
