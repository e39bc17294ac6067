"""The axes of a picture, and the user's styling of what is drawn on them.

A user's names are shown as they are. Matplotlib would read `$` as the start of a formula, and
leave a name that starts with `_` out of the legend.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from ..graph import Variable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

SHADE = 0.25  # the opacity of a shaded band
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_NAMED: WeakSet[Artist] = WeakSet()


def _is_style(name: str, value: Any) -> bool:
    """Whether a keyword is Matplotlib's styling. A quantity may still be called `alpha`."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if isinstance(value, Variable) or not any(hasattr(x, f"set_{name}") for x in (Line2D, Patch)):
        return False
    is_single = isinstance(value, str | tuple) or not np.iterable(value)
    return is_single or ("color" in name and len(value) in (3, 4))


class Canvas:
    """Takes the styling out of a picture's `options`. A `caller` allows no other option."""

    def __init__(self, ax: Axes | None, options: dict[str, Any], caller: str = "") -> None:
        from matplotlib.cbook import normalize_kwargs  # optional
        from matplotlib.lines import Line2D

        style = {name: options.pop(name) for name, x in list(options.items()) if _is_style(name, x)}
        self.style, self._given = normalize_kwargs(style, Line2D), ax
        self.label = self.style.pop("label", None)
        if caller and options:
            raise TypeError(f"{caller}() got an unexpected keyword argument {min(options)!r}")

    @cached_property
    def ax(self) -> Axes:
        """New axes are made on first use, so that a refusal leaves no empty figure."""
        if self._given is not None:
            return self._given
        import matplotlib.pyplot as plt

        return plt.subplots(layout="constrained")[1]

    def restyle(self, artist: Artist, name: str | None = None) -> None:
        """Sets what this artist has of the style. With a `name`, it stands in the legend too."""
        artist.set(**{key: x for key, x in self.style.items() if hasattr(artist, f"set_{key}")})
        if name is not None and self.label is not None:
            artist.set_label(self.label)
        elif name:
            artist.set_label(name)
            _NAMED.add(artist)

    def line(self, *points: Any, name: str = "", **defaults: Any) -> Any:
        """Draws a line in the user's style, and returns its colour."""
        (line,) = self.ax.plot(*points, **defaults)
        self.restyle(line, name)
        return line.get_color()

    def band(self, *outline: Any, color: Any, label: str | None = None) -> None:
        self.ax.fill_between(*outline, color=color, label=label, alpha=SHADE, linewidth=0)

    def name_axes(self, x: str = "", y: str = "") -> None:
        for set_name, name in (self.ax.set_xlabel, x), (self.ax.set_ylabel, y):
            if name:
                set_name(name, **VERBATIM)

    def legend(self, at_least: int = 1, **options: Any) -> Axes:
        """Lists all that is labelled or named, if that is `at_least` so many. Returns the axes."""
        named = [artist for artist in self.ax.get_children() if artist in _NAMED]
        handles = named + [x for x in self.ax.get_legend_handles_labels()[0] if x not in named]
        if len(handles) >= at_least:
            legend = self.ax.legend(handles, [" "] * len(handles), **{"frameon": False, **options})
            for text, handle in zip(legend.get_texts(), handles, strict=True):
                text.set(text=handle.get_label(), **(VERBATIM if handle in named else {}))
        return self.ax


def percent(prob: float) -> str:
    return f"{100 * prob:.10g}%"
