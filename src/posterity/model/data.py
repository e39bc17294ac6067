"""Reads a model's data and covariates."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._inputs import numbers, observations
from .._labels import LabelColumn, Labels, as_axis, common_labels, labels_of
from .._typing import Array, Floats, Numbers
from ..distributions.censored import Censored, same_data
from ..errors import brief
from ..graph.expressions import Constant

Data: TypeAlias = Floats | Censored
Observations: TypeAlias = Mapping[str, tuple[Data, Any]]  # each set, and any known exposure
ONLY = ""  # the name of a model's data, if they are not a dict


def describe(name: str) -> str:
    """What a message calls a data set."""
    return "data" if name == ONLY else f"data[{name!r}]"


def read_data(given: object) -> tuple[dict[str, Data], dict[str, Constant]]:
    """Checked copies of the data sets, and for each a stand-in that has its shape and labels."""
    data, labelled = {}, {}
    named = given if isinstance(given, Mapping) else {} if given is None else {ONLY: given}
    for name, each in named.items():
        data[name] = own = (
            each if isinstance(each, Censored) else observations(describe(name), each)
        )
        labelled[name] = Constant(own.lower if isinstance(own, Censored) else own, labels_of(each))
    return data, labelled


def take_rows(data: Data, rows: Array) -> Data:
    if not isinstance(data, Censored):
        return data[rows]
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
    for key, each in data.items() if labels else ():  # a row is an observation
        own = _first_axis(np.shape(given), labels)
        common_labels({describe(key): _first_axis(each.shape, each.labels), title: own})
    entries = np.asarray(given)
    listed = entries.tolist() if entries.ndim == 1 and entries.dtype.kind in "OUST" else ()
    if any(is_text := [isinstance(x, str | bytes) for x in listed]):
        _require_present(title, given, np.array(is_text))
        return copy.deepcopy(given) if labels else entries.copy().view(LabelColumn)
    if not labels and hasattr(given, "columns"):  # as in Polars, whose rows have no labels
        labels = None, as_axis(title, given.columns)
    try:
        return Covariate(numbers(title, given, keep=True), labels)
    except ValueError:
        if labels:
            _require_present(title, given, np.vectorize(_is_finite, [bool])(entries.astype(object)))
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


def _is_finite(entry: object) -> bool:
    return isinstance(entry, Real | np.bool_) and math.isfinite(entry)


def _require_present(title: str, given: object, present: Array) -> None:
    """Names the first missing entry by its row, and by its column if it is in a table."""
    if present.all():
        return
    row, *column = np.argwhere(~present)[0].tolist()
    index = (labels_of(given) or (None,))[0]
    place = f"row {row if index is None else index.tolist()[row]!r}"
    if column:
        columns = list(getattr(given, "columns", range(present.shape[1])))
        place = f"column {columns[column[0]]!r}, {place}"
    message = f"{title} is missing or infinite at {place}; drop that row or fill it in"
    raise ValueError(message) from None


def same_observations(first: Observations, second: Observations) -> bool:
    """Whether those of two models are the same in some order, if both have any."""
    if len(first) == len(second) == 1:
        second = dict(zip(first, second.values(), strict=True))
    elif first.keys() != second.keys():
        return not (first and second)
    for name, (data, exposure) in first.items():
        other, its_exposure = second[name]
        if not same_data(data, other):
            return False
        known = exposure is not None and its_exposure is not None
        if known and not np.array_equal(_tally(data, exposure), _tally(other, its_exposure)):
            return False
    return True


def _tally(data: Data, exposure: Numbers) -> Floats:
    """The distinct pairs of an exposure and a value, and how often each occurs."""
    ends = (data.lower, data.counts) if isinstance(data, Censored) else (data, 1.0)
    *pairs, counts = (x.ravel() for x in np.broadcast_arrays(exposure, *ends))
    distinct, places = np.unique(np.array(pairs)[:, counts > 0], axis=1, return_inverse=True)
    return np.vstack([distinct, np.bincount(places.ravel(), counts[counts > 0])])
