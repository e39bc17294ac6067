"""Fits each label's rows alone.

A grid takes about 60 kB and a table of draws megabytes, so of many segments only the summaries are
kept. A question that needs more fits the segment again, which gives the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._kernels.random.stream import Key, key_from
from .._kernels.threads import map_on_executor, map_on_threads
from .._labels import Axis, axes_of, common_labels, positions_of
from .._typing import Array, Floats
from ..errors import (
    ENTRIES_NAMED,
    ComputationError,
    brief,
    holding_warnings,
    ignoring_underflow,
    warn,
)
from ..estimate import Estimate
from ..graph import Variable
from ..graph.arrays import Indexed
from ..graph.deferred import Deferred, Missing
from ..graph.expressions import Constant
from ..model.fit import Fit
from ..model.model import Model
from ..summaries import Summary
from ..summaries.monte_carlo.pieces import TASKS_AHEAD
from ..summaries.monte_carlo.simulation import Settings
from .quadrature.fit import MAX_DIMENSION

Method = Callable[[Model, Key], Fit]
LEVELS = np.array([0.025, 0.5, 0.975])  # those of a default table
MOST_KEPT = 100  # segments whose whole fits are kept
TASKS, MOST_A_TASK = 64, 32  # only segments that quadrature may serve are quick enough to share one


class Record(NamedTuple):
    """What is kept of one segment. If it could not be fitted, there is only the `trouble`."""

    trouble: str
    method: str = ""
    table: Any = math.nan  # values and errors, of shape (2, 2 + len(LEVELS), entries)
    evaluations: int = 0
    log_evidence: Estimate | None = None  # None too if the method finds it only on first use
    fit: Fit | None = None


def _fit_one(method: Method, model: Model, key: Key, keep: bool) -> Record:
    with holding_warnings() as held:
        try:
            fit = method(model, key)
        except (ComputationError, ValueError) as error:
            return Record(str(error))
        if not (table := hasattr(fit, "table") and fit.table(LEVELS)):
            columns = fit.summary(rng=key, workers=1).columns.values()
            values, errors = np.array([(x.value, x.error) for x in columns]).swapaxes(0, 1)
            table = values, errors, max(each.evaluations for each in columns)
    trouble, evidence = "; ".join(held), vars(fit).get("log_evidence")
    return Record(trouble, fit.method, table[:2], table[2], evidence, fit if keep else None)


@ignoring_underflow
def _run_task(method: Method, key: Key, keep: bool, task: tuple[Model, Array, int]) -> list[Record]:
    """Fits the segments of a model whose rows are in order, given their starts and the first."""
    model, starts, first = task
    split, bounds = model.splitter(int(starts[-1])), pairwise(starts.tolist())
    parts = enumerate((split(np.arange(*each)) for each in bounds), first)
    return [_fit_one(method, part, key.child(number), keep) for number, part in parts]


def _read_labels(by: object) -> tuple[Axis, Array]:
    """The distinct labels, sorted if they can be, and the number of each row's."""
    if isinstance(by, str) or not np.iterable(by) or len(getattr(by, "shape", "n")) != 1:
        raise TypeError(f"by must be one column with a label for each row, not {brief(by)}")
    listed = list(np.asarray(by) if hasattr(by, "dims") else by)
    plain = np.number | np.str_ | np.bool_
    distinct: list[Any] = [x.item() if isinstance(x, plain) else x for x in dict.fromkeys(listed)]
    for label in distinct:
        if label is None or str(label != label) != "False":  # as for NaN, NaT and pandas' NA
            raise ValueError(f"by is missing in some rows ({label!r}); drop them or label them")
    with suppress(TypeError):
        distinct = sorted(distinct)
    labels = np.fromiter(distinct, object, len(distinct))
    return labels, positions_of(listed, labels)


class Segments(Deferred):
    """The entries of all the parameters, with a row for each segment."""

    def __init__(self, model: Model, by: object, method: Method, chosen: Settings) -> None:
        self.names, numbers = _read_labels(by)
        self.model, self.method, self.key = model, method, key_from(chosen.rng)
        self.order = np.argsort(numbers, kind="stable")
        self.starts = np.concatenate([[0], np.bincount(numbers).cumsum()])
        problem, split = model.problem(), model.splitter(len(numbers))
        for labels in model.data_labels.values():
            common_labels({"data": Constant(numbers, labels[:1]), "by": by})
        self.shape = count, width = len(self.names), sum(x.value.size for x in problem.parameters)
        # A user's function may have changed by the time that a segment is needed again.
        keep = count <= MOST_KEPT or problem.calls_foreign_code
        work = partial(_run_task, method, self.key, keep)
        size = min(count // TASKS + 1, MOST_A_TASK if width <= MAX_DIMENSION else 1)
        bounds = ((self.starts[first : first + size + 1], first) for first in range(0, count, size))
        tasks = [(split(self.order[at[0] : at[-1]]), at - at[0], first) for at, first in bounds]
        if isinstance(chosen.executor, Executor):
            done = map_on_executor(work, tasks, chosen.executor, TASKS_AHEAD)
        else:
            done = map_on_threads(work, tasks, chosen.workers)
        records: Iterable[Record] = chain.from_iterable(done)
        if chosen.progress:
            from tqdm.auto import tqdm  # optional

            records = tqdm(records, total=count, unit=" segments")
        self.records = list(records)
        self.fits = {i: each.fit for i, each in enumerate(self.records) if each.fit}
        self.table = np.empty((2, 2 + len(LEVELS), count, width))
        for number, each in enumerate(self.records):
            self.table[:, :, number] = each.table

    def fit_of(self, number: int, keep: bool = True) -> Fit:
        if not self.records[number].method:
            label, cause = self.names[number], self.records[number].trouble
            raise ComputationError(f"segment {label!r} could not be fitted: {cause}")
        if (fit := self.fits.get(number)) is None:
            rows = self.order[self.starts[number] : self.starts[number + 1]]
            part = self.model.splitter(len(self.order))(rows)
            with holding_warnings():  # they were given the first time
                fit = self.method(part, self.key.child(number))
        return self.fits.setdefault(number, fit) if keep else fit

    def row(self, number: int, keep: bool) -> Sequence[Variable]:
        try:
            fit = self.fit_of(number, keep)
        except ComputationError as error:
            return [Missing(str(error))] * self.shape[1]
        wholes = [fit[name] for name in fit.names]
        return [Indexed(x, np.array(i)) if x.shape else x for x in wholes for i in range(x.size)]

    def tabulated(self, positions: Array, question: str | Floats) -> Estimate | None:
        columns = ["mean", "std", *LEVELS.tolist()]
        asked = np.ravel(question).tolist()
        if not set(asked) <= set(columns):
            return None
        cells = self.table.reshape(2, len(columns), -1)[:, list(map(columns.index, asked))]
        found = np.moveaxis(cells[..., positions], 1, -1)
        records = [self.records[i] for i in np.unique(positions // self.shape[1]).tolist()]
        if not positions.shape and np.isnan(found).any():
            return None  # so that the question itself raises the cause
        value, error = found[..., 0] if isinstance(question, str) else found
        return Estimate(value, error, _method_of(records), sum(x.evaluations for x in records))


def _method_of(records: Iterable[Record]) -> str:
    """That of any segment whose errors are standard errors, and not bounds."""
    return min({each.method for each in records} - {"", "quadrature"}, default="quadrature")


class SegmentedFit(Fit):
    """One posterior for each label. ``fit[name]`` has the segments on its first axis.

    Attributes
    ----------
    labels : array
    failures : dict
        The cause for each segment that could not be fitted, by its label.
    """

    def __init__(self, model: Model, by: object, method: Method, chosen: Settings) -> None:
        self.model, self.problem = model, model.problem().freeze()
        self._segments = segments = Segments(model, by, method, chosen)
        self.labels, self.method = segments.names, _method_of(segments.records)
        pairs = list(zip(self.labels, segments.records, strict=True))
        self.failures = {label: each.trouble for label, each in pairs if not each.method}
        by_cause: dict[str, list[str]] = {}
        for label, each in pairs:
            if each.trouble:
                cause = each.trouble if each.method else f"NaN, as it has no fit: {each.trouble}"
                by_cause.setdefault(cause, []).append(repr(label))
        self._troubles = _first_few(
            [f"segment {', '.join(_first_few(names))}: {why}" for why, names in by_cause.items()]
        )
        if self._troubles:
            warn("; ".join(self._troubles))

    @property
    def joint(self) -> Variable:  # type: ignore[override]
        raise TypeError("this needs one posterior; pick a segment's with fit.segment(label)")

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        found: dict[str, Variable] = {}
        (count, width), first = self._segments.shape, 0
        for each in map(self.problem.parameters.__getitem__, self.names):
            positions = np.arange(count)[:, None] * width + first + np.arange(each.value.size)
            labels = (self.labels, *axes_of(each.value))
            found[each.name] = Indexed(self._segments, positions.reshape(-1, *each.shape), labels)
            found[each.name].title, first = each.name, first + each.value.size
        return found

    @cached_property
    def log_evidence(self) -> Estimate:  # type: ignore[override]
        """That of each segment."""
        found, evaluations = np.full((2, len(self.labels)), math.nan), 0
        for number, each in enumerate(self._segments.records):
            if each.method:
                own = each.log_evidence or self._segments.fit_of(number, keep=False).log_evidence
                found[:, number] = own.value, own.error
                evaluations += own.evaluations
        return Estimate(found[0], found[1], self.method, evaluations)

    def segment(self, label: object) -> Fit:
        """The fit of one label's rows. Its parameters are those entries of this fit's."""
        fit = self._segments.fit_of(int(positions_of(label, self.labels)))
        fit.model.predictor = self.model.predictor  # it holds all the rows, so tasks go without it
        return fit

    def _report(self) -> tuple[Summary, list[str]]:
        return self.summary(), [f"segments: {len(self.labels):,}", *self._troubles]


def _first_few(items: list[str]) -> list[str]:
    more = len(items) - ENTRIES_NAMED
    return items[:ENTRIES_NAMED] + [f"and {more:,} more"] * (more > 0)
