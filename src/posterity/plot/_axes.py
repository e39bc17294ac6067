"""What the pictures share.

A user's names are shown as they are. Matplotlib would read `$` as the start of a formula, and
leave a name that starts with `_` out of the legend.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from ..graph import Variable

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


def take_style(options: dict[str, Any]) -> dict[str, Any]:
    """Moves Matplotlib's styling out of the options. A quantity may still be called `alpha`."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    style = {
        name: options.pop(name)
        for name, value in list(options.items())
        if (hasattr(Line2D, f"set_{name}") or hasattr(Patch, f"set_{name}"))
        and not isinstance(value, Variable)
        and (isinstance(value, str) or not np.iterable(value) or _is_colour_or_dashes(name, value))
    }
    return normalize_kwargs(style, Line2D)


def _is_colour_or_dashes(name: str, value: Any) -> bool:
    return isinstance(value, tuple) or ("color" in name and len(value) in (3, 4))


def only_style(caller: str, options: dict[str, Any]) -> dict[str, Any]:
    style = take_style(options)
    if options:
        raise TypeError(f"po.plot.{caller}() got an unexpected keyword argument {min(options)!r}")
    return style


def apply_style(artist: Artist, style: dict[str, Any], label: str | None = None) -> None:
    """Sets what this kind of artist has of the style. Its label is the style's, or else `label`."""
    artist.set(**{name: x for name, x in style.items() if hasattr(artist, f"set_{name}")})
    if "label" not in style and label is not None:
        artist.set_label(label)
        _NAMED.add(artist)


def unlabelled(style: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in style.items() if name != "label"}


def percent(prob: float) -> str:
    return f"{100 * prob:.10g}%"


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
