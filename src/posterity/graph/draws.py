"""Draws that were made elsewhere."""

import os
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from .._inputs import ANY, MAX_COUNT, NON_NEGATIVE, Domain, observations
from .._typing import Array, Floats, Numeric
from .layout import first_axis_last
from .variable import Block, Kind, Variable

WHOLE = Domain(-MAX_COUNT, MAX_COUNT, "a whole number", whole=True)


class Draws(Variable):
    """Independent draws made elsewhere, as a Variable.

    All Draws in one expression pair row by row. Summaries use each row once, so their errors
    reflect the effective number of rows. `sample` picks rows with replacement.

    Parameters
    ----------
    values : array_like
        The draws lie on the first axis. Whole numbers count as discrete, and booleans as events.
    weights : array_like, optional
        One importance weight for each draw, on any scale.

    Examples
    --------
    >>> import posterity as po
    >>> po.mean(po.Draws([1, 2, 3, 6])).value
    3.0
    """

    is_random = is_stored = True
    method = "monte-carlo"
    # Stored draws pair row by row if their pairings are equal, and are otherwise independent.
    pairing: Hashable = "user"

    def __init__(self, values: Numeric, weights: Numeric = None, *, _borrow: bool = False) -> None:
        self.values: Array
        if type(values) is np.ndarray and values.dtype == bool and values.ndim and values.size:
            self.values, self.kind = values if _borrow else values.copy(), Kind.EVENT
        else:
            self.values = observations("values", values, ANY, keep=not _borrow)
            if WHOLE.holds(self.values):
                self.kind = Kind.DISCRETE
                if isinstance(np.asarray(values).flat[0], (bool, np.bool_)):
                    self.values, self.kind = self.values != 0, Kind.EVENT
        self.shape = self.values.shape[1:]
        self.weights = None if weights is None else _normalized(weights, len(self.values))

    @classmethod
    def of_fit(
        cls, values: Floats, weights: Floats | None, method: str, *, is_chain: bool = False
    ) -> Self:
        """A fit's own draws, which are not copied, and are independent of all other Draws.

        With `is_chain`, the rows are Markov chains, one after another.
        """
        draws = cls(values, weights, _borrow=True)
        draws.method, draws.pairing, draws.is_serial = method, os.urandom(16), is_chain
        return draws

    def draw_block(self, block: Block, *parents: Any) -> Array:
        return first_axis_last(self.values[block.rows[self.pairing]])

    def __repr__(self) -> str:
        weighted = "" if self.weights is None else "weighted "
        return f"<{len(self.values):,} {weighted}draws of shape {self.shape}>"


def _normalized(weights: Numeric, rows: int) -> Floats:
    checked = observations("weights", weights, NON_NEGATIVE)
    if checked.shape != (rows,):
        raise ValueError(f"weights has shape {checked.shape}, but there are {rows} draws")
    if not checked.any():
        raise ValueError("weights are all 0; at least one must be positive")
    scaled: Floats = checked / checked.max()  # first, so that the sum cannot overflow
    scaled /= scaled.sum()
    scaled.flags.writeable = False
    return scaled
