"""Answers about a batch, a part at a time: for each of several conditions, or for each segment."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array
from ..errors import ComputationError, holding_warnings, warn
from ..estimate import Estimate
from ..graph import Variable
from ..graph.arrays import Indexed
from ..graph.deferred import missing_cause, resolve, rows_read
from ..graph.rewrite import Slicer


def by_part(
    owners: Array, count: int, ask: Callable[[int, Array], tuple[Estimate, int] | None], empty: str
) -> Estimate:
    """Gathers the answers for a batch whose entries are shared equally among `count` parts.

    `owners` has each entry's part. `ask(part, its flat entries)` gives an answer and how many of
    its axes stand for those entries, or None to leave them NaN. `empty` says why none was given.
    """
    entries = np.argsort(owners, axis=None, kind="stable").reshape(count, -1 if count else 0)
    answers, causes = dict[int, Estimate](), dict[str, list[int]]()
    for part in range(count):
        try:
            if (found := ask(part, entries[part])) is not None:
                answers[part], axes = found
        except ComputationError as cause:
            causes.setdefault(str(cause), []).append(part)
    if not answers:
        raise ComputationError("; ".join(causes) or empty)
    # The sum has the method that ranks highest, and all the evaluations.
    total = sum(answers.values(), Estimate(0.0, 0.0, "exact"))
    cells = np.full((2, owners.size, *total.shape[axes:]), np.nan)
    for part, each in answers.items():
        cells[:, entries[part]] = np.reshape([each.value, each.error], (2, -1, *cells.shape[2:]))
    value, error = cells.reshape(2, *owners.shape, *cells.shape[2:])
    whole = replace(each, value=value, error=error, method=total.method)
    whole = replace(whole, evaluations=total.evaluations)
    return whole.refusing({cause: np.isin(owners, parts) for cause, parts in causes.items()})


def _axis_of_segments(outputs: Sequence[Variable]) -> tuple[int, Slicer] | None:
    """The first output's axis along which a slice rests on the fewest segments, if not on all."""
    shape, fewest, best = outputs[0].shape, rows_read(outputs), None
    for axis, length in enumerate(shape if 0 not in shape else ()):
        owns = [(x, axis + x.ndim - len(shape)) for x in outputs]
        slicer = Slicer([(x, at if at >= 0 and x.shape[at] == length else None) for x, at in owns])
        if (count := rows_read(slicer(np.array([0])))) < fewest:
            fewest, best = count, (axis, slicer)
    return best


def by_segment(outputs: Sequence[Variable], ask: Callable[..., Estimate]) -> Estimate:
    """What `ask(x)`, or `ask(x, given)`, says of the `outputs`.

    An entry that rests on a segment without a fit is NaN; that was warned of when it was fitted.
    """
    if (found := _axis_of_segments(outputs)) is None:
        if cause := missing_cause(resolved := resolve(outputs)):
            raise ComputationError(cause)
        return ask(*resolved)
    (axis, slicer), shape = found, outputs[0].shape

    def ask_segment(row: int, entries: Array) -> tuple[Estimate, int] | None:
        parts = [Indexed(x, np.array(0)) if x.size == 1 else x for x in slicer(np.array([row]))]
        with holding_warnings() as own:
            parts = resolve(parts, keep=False)
            found = None if missing_cause(parts) else (ask(*parts), parts[0].ndim)
        held.extend(own)
        return found

    held: list[str] = []
    rows = np.indices(shape)[axis]
    estimate = by_part(rows, shape[axis], ask_segment, "none of these segments could be fitted")
    if held:
        warn(f"in {len(held):,} of the segments, such as: {held[0]}")
    return estimate
