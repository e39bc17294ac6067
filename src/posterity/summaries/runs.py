"""The pieces of a region, from which points lie inside it."""

import numpy as np

from .._typing import Array


def runs_of(inside: Array) -> Array:
    """The first and the last index of each run of True, as rows."""
    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    return changes.reshape(-1, 2) - [0, 1]
