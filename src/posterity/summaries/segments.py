"""Answers a question about a fit by segment from each segment's own posterior, one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..errors import ComputationError, holding_warnings, warn
from ..estimate import Estimate
from ..graph import Variable
from ..graph.arrays import Indexed
from ..graph.deferred import missing_cause, resolve, rows_read
from ..graph.rewrite import Slicer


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
    answers: dict[int, Estimate] = {}
    causes: dict[str, list[int]] = {}
    with holding_warnings() as held:
        for row in range(shape[axis]):
            parts = [Indexed(x, np.array(0)) if x.size == 1 else x for x in slicer(np.array([row]))]
            try:
                if not missing_cause(parts := resolve(parts, keep=False)):
                    answers[row] = ask(*parts)
            except ComputationError as error:
                causes.setdefault(str(error), []).append(row)
    if held:
        warn(f"in {len(held):,} of the segments, such as: {held[0]}")
    if not answers:
        raise ComputationError("; ".join(causes) or "none of these segments could be fitted")
    total = sum(answers.values(), Estimate(0.0, 0.0, "exact"))  # for its method and evaluations
    cells = np.full((2, *shape, *total.shape[parts[0].ndim :]), np.nan)
    for row, each in answers.items():
        cells[(slice(None),) * (axis + 1) + ([row],)] = np.reshape(
            [each.value, each.error], (2, *shape[:axis], 1, *cells.shape[axis + 2 :])
        )
    method, evaluations, rows = total.method, total.evaluations, np.indices(shape)[axis]
    estimate = replace(each, value=cells[0], error=cells[1], method=method, evaluations=evaluations)
    return estimate.refusing({cause: np.isin(rows, at) for cause, at in causes.items()})
