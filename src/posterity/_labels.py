"""The labels of pandas and xarray objects, which follow their values through expressions.

Values always pair by position. Labels name entries, and show when that pairing is a mistake.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._typing import Array, Shape

LABELS_SHOWN = 4
UNLABELLED = (float, int, np.ndarray)


class Axis(Protocol):
    """The labels along one axis: a pandas Index, or an array of objects."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def tolist(self) -> Any: ...


# An entry for each of the last axes, as in broadcasting. It is empty if no axis has labels.
Labels: TypeAlias = tuple[Axis | None, ...]


class LabelColumn(np.ndarray[tuple[int], np.dtype[Any]]):
    """A covariate of strings or other labels, whose rows have no labels of their own."""


def labels_for(shape: Shape, labels: Labels) -> Labels:
    """The labels with an entry for every axis of `shape`, less any that were broadcast."""
    if not labels or not shape:
        return ()
    padded = ((None,) * len(shape) + labels)[-len(shape) :]
    kept = tuple(
        axis if axis is not None and len(axis) == length else None
        for axis, length in zip(padded, shape, strict=True)
    )
    return kept if any(axis is not None for axis in kept) else ()


def labels_of(value: Any) -> Labels:
    """Those of a Variable, or of a pandas or xarray object; empty for anything else."""
    kind = type(value)
    if hasattr(kind, "labels"):
        return labels_for(value.shape, value.labels)
    if hasattr(kind, "axes"):
        return tuple(value.axes)
    if hasattr(kind, "indexes") and hasattr(kind, "shape"):
        return labels_for(value.shape, tuple(map(value.indexes.get, value.dims)))
    return ()


def axes_of(x: Any) -> Labels:
    """Like `labels_of`, but with None for every axis if there are no labels."""
    return labels_of(x) or (None,) * len(x.shape)


def as_axis(name: str, labels: Iterable[Any]) -> Axis:
    """A user's distinct labels for the entries along an axis."""
    listed = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    for label, count in Counter(listed).items():
        if count > 1:
            raise ValueError(f"{name} holds {label!r} {count} times; give each label once")
    return np.fromiter(listed, object, len(listed))


def listing(labels: Axis) -> str:
    shown = ", ".join(map(repr, labels[:LABELS_SHOWN].tolist()))
    return shown + ", ..." * (len(labels) > LABELS_SHOWN)


class UnknownLabelsError(KeyError):
    """Raised by `positions_of`, with the `axis` and the distinct `labels` that it lacks."""

    axis: Axis
    labels: list[Any]


@dataclass(frozen=True)
class _ById:
    """Makes an axis a key of a cache, since arrays and indexes cannot be hashed."""

    address: int
    axis: Axis = field(compare=False)


@lru_cache(maxsize=4)  # so that a loop over labels does not take quadratic time
def _places(key: _ById) -> dict[Any, int]:
    return {label: place for place, label in enumerate(key.axis.tolist())}


def positions_of(wanted: Any, axis: Axis) -> Array:
    """Where each of the `wanted` labels, or just one, lies along an axis."""
    places = _places(_ById(id(axis), axis))
    if len(places) < len(axis):
        raise ValueError(".loc needs distinct labels, but these repeat; index by position instead")
    single = isinstance(wanted, str | tuple) or not np.iterable(wanted)
    single |= getattr(wanted, "shape", None) == ()
    wanted = wanted.tolist() if single and hasattr(wanted, "tolist") else wanted
    asked = [wanted] if single else wanted.tolist() if hasattr(wanted, "tolist") else wanted
    try:
        found = np.fromiter(map(places.__getitem__, asked), np.intp)
    except KeyError as error:
        unknown = UnknownLabelsError(f"{error.args[0]!r} is not among the labels ({listing(axis)})")
        unknown.axis, unknown.labels = axis, [x for x in dict.fromkeys(asked) if x not in places]
        raise unknown from None
    return found.reshape(()) if single else found


def require_same_order(name: str, one: Axis | None, other_name: str, other: Axis | None) -> None:
    """Raises if two axes have the same labels in different orders, as they would pair wrongly."""
    if one is None or other is None or one is other or len(one) != len(other):
        return
    if hasattr(one, "equals") and one.equals(other):  # a quick test of pandas
        return
    codes: dict[Any, int] = {}
    ours, theirs = (
        # A missing label, as `groupby(dropna=False)` leaves, must equal another.
        [codes.setdefault(None if isinstance(x, float) and x != x else x, len(codes)) for x in axis]
        for axis in (one.tolist(), other.tolist())
    )
    if ours != theirs and sorted(ours) == sorted(theirs):
        a, b = (name, other_name) if (name + other_name).isidentifier() else ("first", "second")
        raise ValueError(
            f"{name} and {other_name} have the same labels in different orders "
            f"({listing(one)} and {listing(other)}); put them in one order, as by "
            f"{b}.reindex({a}.index), or use .to_numpy() to pair them by position"
        )


def _require_same_dimensions(named: Mapping[str, Any]) -> None:
    """An xarray dimension must be at the same axis, counted from the last, in every input."""
    seen: dict[Any, tuple[str, int]] = {}
    for name, value in named.items():
        for place, dimension in enumerate(value.dims[::-1] if hasattr(type(value), "dims") else ()):
            earlier, its_place = seen.setdefault(dimension, (name, place))
            if its_place != place:
                raise ValueError(
                    f"{earlier} and {name} have the dimension {dimension!r} on different axes; "
                    "line them up with xarray.broadcast"
                )


def _refuse_column_against_row(named: Mapping[str, Any]) -> None:
    """`df[["a"]]` and `df["b"]` have the same rows, but would broadcast to a square."""
    lengths = {
        name: tuple(0 if axis is None else len(axis) for axis in labels_of(value))
        for name, value in named.items()
    }
    columns = {each[0]: name for name, each in lengths.items() if len(each) == 1 and each[0] > 1}
    for name, each in lengths.items():
        if each[1:] == (1,) and each[0] in columns:
            raise ValueError(
                f"{name} is a table of one column and {columns[each[0]]} is a column, which would "
                "pair every entry with every other; select it as table[name], not table[[name]]"
            )


def common_labels(named: Mapping[str, Any]) -> Labels:
    """The labels of inputs that broadcast together, taken as given. Raises if they clash."""
    named = {name: x for name, x in named.items() if not isinstance(x, UNLABELLED)}
    if not named:
        return ()
    found: dict[int, tuple[str, Axis]] = {}
    for name, value in named.items():
        for place, axis in enumerate(labels_of(value)[::-1]):
            if axis is None:
                continue
            earlier, known = found.setdefault(place, (name, axis))
            if len(known) == 1 < len(axis):
                found[place] = name, axis
            require_same_order(earlier, known, name, axis)
    _require_same_dimensions(named)
    if len(found) > 1:
        _refuse_column_against_row(named)
    places = range(max(found, default=-1), -1, -1)
    return tuple(found[place][1] if place in found else None for place in places)
