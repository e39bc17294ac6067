"""Reads a model's data and covariates."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._inputs import numbers, observations
from .._labels import Labels, as_axis, common_labels, labels_of
from .._typing import Array, Floats, Numbers
from ..distributions.censored import Censored, same_data
from ..errors import brief
from ..graph.expressions import Constant

Data: TypeAlias = Floats | Censored
ONLY = ""  # the name of a model's data, if they are not a dict


def describe(name: str) -> str:
    """What a message calls a data set."""
    return "data" if name == ONLY else f"data[{name!r}]"


def read_data(given: Any) -> tuple[Data | dict[str, Data] | None, dict[str, Constant]]:
    """Checked copies of the data, and for each set a stand-in that has its shape and labels."""
    if given is None:
        return None, {}
    named = given if isinstance(given, Mapping) else {ONLY: given}
    data = {
        name: each if isinstance(each, Censored) else observations(describe(name), each)
        for name, each in named.items()
    }
    labelled = {
        name: Constant(each.lower if isinstance(each, Censored) else each, labels_of(named[name]))
        for name, each in data.items()
    }
    return data if named is given else data[ONLY], labelled


def take_rows(data: Any, rows: Array) -> Any:
    """These rows of data that have been read, or of each set of them."""
    if isinstance(data, dict):
        return {name: take_rows(each, rows) for name, each in data.items()}
    if not isinstance(data, Censored):
        return None if data is None else data[rows]
    part = copy.copy(data)
    part.lower, part.upper, part.counts = data.lower[rows], data.upper[rows], data.counts[rows]
    part.shape, part.labels = part.lower.shape, ()
    return part


class Covariate(Constant):
    """Known numbers that a likelihood takes by name. They may serve as indices or as labels."""

    def tolist(self) -> Any:
        return np.asarray(self.value).tolist()


def read_covariates(given: Any, parameters: Sequence[str]) -> dict[str, Any]:
    """The covariates by name, unread; `covariate` checks those that the likelihood takes."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) and not hasattr(given, "columns"):
        raise TypeError(f"covariates must be a dict or a DataFrame, not {brief(given)}")
    named = dict(given) if isinstance(given, Mapping) else {x: given[x] for x in given.columns}
    if both := [name for name in parameters if name in named]:
        raise ValueError(f"{both[0]!r} names both a parameter and a covariate; rename one of them")
    return named


def covariate(name: str, given: Any, data: Mapping[str, Constant]) -> Any:
    """A Covariate of numbers, or a copy of a column of other labels, such as strings."""
    title, labels = f"covariates[{name!r}]", labels_of(given)
    if isinstance(given, str):
        return np.str_(given)
    if labels:  # a row is an observation
        rows = {describe(key): _first_axis(each.shape, each.labels) for key, each in data.items()}
        for key, each in rows.items():
            common_labels({key: each, title: _first_axis(np.shape(given), labels)})
    entries = np.asarray(given)
    if entries.ndim == 1 and entries.dtype.kind in "OUS" and _holds_text(entries):
        _require_present(title, given, [not isinstance(x, str | bytes) for x in entries.tolist()])
        return copy.deepcopy(given) if labels else entries.copy()
    if not labels and hasattr(given, "columns"):  # as in Polars, whose rows have no labels
        labels = None, as_axis(title, given.columns)
    try:
        return Covariate(numbers(title, given, keep=True), labels)
    except ValueError:
        if hasattr(given, "columns") or labels:
            _require_present(title, given, ~np.isfinite(_as_floats(entries)))
        raise


def replacing(name: str, given: Any, old: Any) -> Any:
    """A covariate at new rows, with any columns in the order that the `old` one has them."""
    columns = labels_of(old)[1] if len(labels_of(old)) == 2 else None
    if columns is not None and hasattr(given, "columns"):
        if missing := [x for x in columns.tolist() if x not in list(given.columns)]:
            raise ValueError(f"{name} lacks the columns {missing}, which the model was given")
        given = given[list(columns.tolist())]
    return covariate(name, given, {})


def _first_axis(shape: tuple[int, ...], labels: Labels) -> Constant:
    return Constant(np.empty(shape[:1]), labels[:1] if len(labels) == len(shape) else ())


def _holds_text(entries: Any) -> bool:
    return any(isinstance(x, str | bytes) for x in entries.tolist())


def _as_floats(entries: Any) -> Floats:
    """With NaN for whatever is missing."""
    if entries.dtype.kind != "O":
        return np.asarray(entries, float)
    present = np.vectorize(lambda x: isinstance(x, int | float | np.number), otypes=[bool])(entries)
    return np.where(present, entries, np.nan).astype(float)


def _require_present(title: str, given: Any, missing: Any) -> None:
    """Names the first missing entry by its row, and by its column if it is in a table."""
    if not np.any(missing):
        return
    row, *column = np.argwhere(missing)[0].tolist()
    index = (labels_of(given) or (None,))[0]
    place = f"row {row if index is None else index.tolist()[row]!r}"
    if column:
        place = (
            f"column {list(getattr(given, 'columns', range(column[0] + 1)))[column[0]]!r}, {place}"
        )
    raise ValueError(
        f"{title} is missing or infinite at {place}; drop that row or fill it in"
    ) from None


def same_observations(
    first: Mapping[str, tuple[Data, Numbers | None]],
    second: Mapping[str, tuple[Data, Numbers | None]],
) -> bool:
    """Whether the (data, exposure) of two models are the same in some order, if both have any."""
    if not first or not second:
        return True
    if len(first) == len(second) == 1:
        return _same(*first.values(), *second.values())
    return first.keys() == second.keys() and all(_same(first[x], second[x]) for x in first)


def _same(first: tuple[Data, Numbers | None], second: tuple[Data, Numbers | None]) -> bool:
    if not same_data(first[0], second[0]):
        return False
    if first[1] is None or second[1] is None:
        return True
    return np.array_equal(_tally(first[0], first[1]), _tally(second[0], second[1]))


def _tally(data: Data, exposure: Numbers) -> Floats:
    """The distinct pairs of an exposure and a value, and how often each occurs."""
    ends = (data.lower, data.counts) if isinstance(data, Censored) else (data, 1.0)
    *pairs, counts = (x.ravel() for x in np.broadcast_arrays(exposure, *ends))
    distinct, places = np.unique(np.array(pairs)[:, counts > 0], axis=1, return_inverse=True)
    return np.vstack([distinct, np.bincount(places.ravel(), counts[counts > 0])])
