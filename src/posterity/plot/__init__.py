"""Pictures, drawn with Matplotlib (the `plot` extra). Each takes `ax=` and returns the axes."""

from ._contour import contour
from ._density import density
from ._estimates import check, intervals, trace

__all__ = ["check", "contour", "density", "intervals", "trace"]
