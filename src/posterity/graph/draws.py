"""Draws that were made elsewhere."""

from typing import Any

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

    def draw_block(self, block: Block, *parents: Any) -> Array:
        return first_axis_last(self.values[block.rows])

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


def shared_rows(tables: list[Draws]) -> tuple[int, Floats | None]:
    """The number of rows and the weights that tables in one expression have in common."""
    lengths = sorted({len(table.values) for table in tables})
    if len(lengths) > 1:
        raise ValueError(f"stored draws pair row by row, but these have {lengths} rows")
    weights = [table.weights for table in tables if table.weights is not None]
    if any(not np.allclose(each, weights[0], rtol=1e-12, atol=0) for each in weights[1:]):
        raise ValueError(
            "stored draws pair row by row, but these have different weights; if they are "
            "independent, give them the product of their weights, or draw from each with .sample"
        )
    return lengths[0], weights[0] if weights else None
