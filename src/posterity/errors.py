"""How posterity says that there is no answer."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from ._typing import Array

ENTRIES_NAMED, LONGEST_REPR = 5, 60
_HELD: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)
# The modules whose frames may lie between a user's call and a warning. The last three decorate.
_OURS = (f"{__package__}.", "numpy._core._ufunc_config", "functools", "contextlib")

# Decorates a public call, so that it works under the caller's `np.seterr(all="raise")`. Weights and
# densities underflow to 0 by design, and NumPy ignores that only by default.
ignoring_underflow = np.errstate(under="ignore")


class ComputationError(ArithmeticError):
    """The input is valid, but the answer does not exist or could not be computed."""


class ComputationWarning(RuntimeWarning):
    """Some entries of a batch or a table could not be computed, and are NaN."""


def subscript(index: Iterable[object]) -> str:
    """An index as it is written, such as `[3, 1]`; nothing for a scalar."""
    listed = ", ".join(str(position) for position in index)
    return f"[{listed}]" if listed else ""


def brief(value: object) -> str:
    """What a message calls a user's object: its repr if that is one short line, else its type."""
    name = type(value).__name__
    if hasattr(type(value), "predictive"):  # printing a fit would compute its table
        return "a fit"
    if "\n" not in (text := repr(value)) and len(text) <= LONGEST_REPR:
        return text
    article, shape = "an" if name[0] in "AEIOUaeiou" else "a", getattr(value, "shape", None)
    return f"{article} {name} of shape {shape}" if shape else f"{article} {name}"


def name_entries(chosen: Array) -> str:
    indices = np.argwhere(chosen)
    named = ", ".join(subscript(index) for index in indices[:ENTRIES_NAMED])
    more = len(indices) - ENTRIES_NAMED
    return f"{named} and {more} more" if more > 0 else named


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collects what `warn` is given, so that the caller can give one warning for it all."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


def warn(message: str) -> None:
    """Gives a ComputationWarning that points at the caller's own line."""
    if (held := _HELD.get()) is not None:
        held.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ComputationWarning, stacklevel=level)
