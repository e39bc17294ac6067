"""Draws that were made elsewhere."""

import math
import os
from collections.abc import Hashable
from typing import Self

import numpy as np

from .._inputs import ANY, NON_NEGATIVE, WHOLE, observations
from .._kernels.statistics.batch_means import screen_order
from .._kernels.statistics.scans import entry_rows, is_doubles
from .._labels import labels_of
from .._typing import Array, Floats, Numbers, Numeric
from ..errors import ignoring_underflow
from .batches import first_axis_last, last_axis_first
from .chain_order import RowLabels, in_chain_order, require_pairing
from .variable import Block, Kind, Variable


class Draws(Variable):
    """Draws made elsewhere, independent or from Markov chains, as a Variable.

    All Draws in one expression pair row by row. Summaries use each row once, and their errors
    allow for the weights and for correlation between rows. `sample` picks rows with replacement.

    Parameters
    ----------
    values : array_like
        The draws lie on the first axis in the order in which they were made, one chain after
        another. Dimensions or index levels named ``chain`` and ``draw``, or ``sample``, are read
        by name. Whole numbers count as discrete, and booleans as events.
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
    weights: Floats | None = None  # they sum to 1
    is_serial = False  # whether the rows are correlated, as those of a Markov chain are
    hits: Floats | None = None  # for events, how many rows show each
    has_idle_rows = False  # whether any weight is 0
    effective_rows = math.inf  # as far as the weights limit them
    row_labels = RowLabels()

    def __init__(self, values: Numeric, weights: Numeric = None) -> None:
        self._read(values, keep=True)
        if weights is not None:
            weights, rows = in_chain_order(weights)
            if any(rows) or any(self.row_labels):
                axes = require_pairing({"values": self.row_labels, "weights": rows})
                self.row_labels = self.row_labels._replace(axes=axes)
            self._weigh(weights)

    @classmethod
    def borrowing(cls, values: Numeric) -> Self:
        """Draws that may share the caller's memory, and so must not outlive the call."""
        draws = object.__new__(cls)  # nor need they keep their identity through a fork
        draws._read(values, keep=False)
        return draws

    @classmethod
    def of_fit(
        cls, values: Floats, weights: Floats | None, method: str, *, is_chain: bool = False
    ) -> Self:
        """A fit's own draws, which are not copied, and are independent of all other Draws.

        With `is_chain`, the rows are Markov chains, one after another.
        """
        draws = cls.__new__(cls)
        draws.values, draws.shape = values, values.shape[1:]
        draws.method, draws.pairing, draws.is_serial = method, os.urandom(16), is_chain
        draws._weigh(weights)
        return draws

    def _read(self, given: Numeric, keep: bool) -> None:
        """Stores the values with each entry's draws contiguous, and tests their order."""
        if type(given) is not np.ndarray:
            given, self.row_labels = in_chain_order(given)
            self.labels = labels_of(given)[1:]
        is_plain = is_doubles(given) or (type(given) is np.ndarray and given.dtype.kind in "biu")
        if not (is_plain and given.ndim and given.size):
            values = observations("values", given, ANY, keep=False)
        else:  # which spares a pass, since whole numbers hold no NaN
            values = given.astype(float) if given.dtype.kind in "iu" else given
        if values.dtype.kind == "b":
            self.kind = Kind.EVENT
        elif WHOLE.holds(values):
            self.kind = Kind.DISCRETE
            if not is_plain and isinstance(np.asarray(given).flat[0], bool | np.bool_):
                values, self.kind = values != 0, Kind.EVENT
        self.shape, rows = values.shape[1:], entry_rows(values, keep)
        is_serial, self.hits = screen_order(rows)
        if is_serial is None:  # the test's pass doubles as the search for NaN
            observations("values", values, ANY, keep=False)
            finite = rows[np.isfinite(rows)]
            is_serial, _ = screen_order(rows.clip(finite.min(initial=0), finite.max(initial=0)))
        self.is_serial = bool(is_serial)
        self.values: Array = (
            last_axis_first(rows.reshape(*self.shape, -1)) if self.shape else rows[0]
        )
        if keep:
            self.values.flags.writeable = False

    @ignoring_underflow
    def _weigh(self, weights: Numeric) -> None:
        if weights is None:
            return
        checked, rows = observations("weights", weights, NON_NEGATIVE, keep=False), len(self.values)
        if checked.shape != (rows,):
            raise ValueError(f"weights has shape {checked.shape}, but there are {rows} draws")
        if not (largest := checked.max()):
            raise ValueError("weights are all 0; at least one must be positive")
        self.weights = checked / largest  # first, so that the sum cannot overflow
        self.weights /= self.weights.sum()
        self.weights.flags.writeable = False
        self.has_idle_rows = not self.weights.min()
        self.effective_rows = 1 / float(self.weights @ self.weights)

    @property
    def rows(self) -> Array:
        """The values as (entries, draws)."""
        return self.values.reshape(len(self.values), -1).T

    def restricted(self, positions: Array, parents: tuple[Variable, ...]) -> Variable:
        values = last_axis_first(self.rows[positions])
        return self.replaced(values=values, shape=positions.shape, labels=(), hits=None)

    def at_rows(self, rows: slice | Array, weights: Floats | None = None) -> Self:
        """Only these rows. `weights` has one for every row, and replaces any of its own."""
        draws = self.replaced(values=self.values[rows], hits=None)
        weights = self.weights if weights is None else weights
        draws._weigh(None if weights is None else weights[rows])
        return draws

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        return first_axis_last(self.values[block.rows[self.pairing]])

    def __repr__(self) -> str:
        weighted = "" if self.weights is None else "weighted "
        return f"<{len(self.values):,} {weighted}draws of shape {self.shape}>"
