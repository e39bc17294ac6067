"""Reads draws whose dimensions or index levels have ArviZ's names, without importing xarray."""

from typing import NamedTuple

import numpy as np

from .._labels import Labels, common_labels, labels_for, labels_of
from .._typing import Array, Numeric

CHAIN_AND_DRAW = ("chain", "draw")
SAMPLES = ("sample", "__sample__")


class RowLabels(NamedTuple):
    """What is known of the rows of stored draws, to check that two sets of them pair rightly."""

    axes: Labels = ()  # their labels, which `common_labels` reads by this name
    is_named: bool = False  # whether they had chain and draw labels, and are sorted by them
    have_moved: bool = False  # whether that changed the order of a flat input
    chains: int = 0  # if the rows are known to be this many independent chains of one length


class Arranged(NamedTuple):
    values: Numeric  # with the draws on the first axis; still an xarray or pandas object
    is_named: bool = False  # whether its rows have been sorted by their chain and draw
    order: Array | None = None  # the rows of a flat input in that order, if they had to move
    chains: int = 0


def _sorting(keys: list[Array]) -> Array | None:
    """The order that sorts rows by these keys, or None if they are sorted."""
    order = np.lexsort(keys[::-1])
    return None if np.all(order[1:] > order[:-1]) else order


def _from_xarray(array: Numeric) -> Arranged:
    if dimensions := [name for name in CHAIN_AND_DRAW if name in array.dims]:
        for name in dimensions:
            if (order := _sorting([array[name].values])) is not None:
                array = array.isel({name: order})
        flat = array.stack({SAMPLES[1]: dimensions}, create_index=False)
        return Arranged(flat.transpose(SAMPLES[1], ...), True, None, array.sizes.get("chain", 0))
    keys = [
        array[name] for name in CHAIN_AND_DRAW if name in array.coords and array[name].ndim == 1
    ]
    stacked = keys[0].dims if keys else [name for name in SAMPLES if name in array.dims]
    array = array.transpose(*stacked[:1], ...)
    order = _sorting([key.values for key in keys]) if keys else None
    return Arranged(array if order is None else array[order], bool(keys), order)


def _from_pandas(table: Numeric) -> Arranged:
    levels = [name for name in CHAIN_AND_DRAW if name in table.index.names]
    if "draw" not in levels:
        return Arranged(table)
    if others := [place for place, name in enumerate(table.index.names) if name not in levels]:
        # A long table has a row for each entry of each draw. Entries keep their first order.
        entries = table.index.droplevel(levels).unique()
        table = table.unstack(others).reindex(columns=entries if table.ndim == 1 else None)
    order = _sorting([table.index.get_level_values(name).to_numpy() for name in levels])
    return Arranged(table if order is None else table.iloc[order], True, order)


def _in_chain_order(values: Numeric) -> Arranged:
    """The draws on the first axis, one chain after another, as far as names show which they are."""
    if hasattr(values, "data_vars"):
        raise TypeError(
            f"a {type(values).__name__} holds several quantities; pick one by its name, or use "
            "po.summary"
        )
    if hasattr(values, "dims") and hasattr(values, "coords"):
        return _from_xarray(values)
    return _from_pandas(values) if hasattr(values, "iloc") else Arranged(values)


def _row_labels(found: Arranged) -> RowLabels:
    axes = () if found.is_named else labels_of(found.values)[:1]
    return RowLabels(axes, found.is_named, found.order is not None, found.chains)


def require_pairing(named: dict[str, RowLabels]) -> Labels:
    """Raises if rows at equal positions are not the same draws. Returns their common labels."""
    if any(each.have_moved for each in named.values()):
        for name, each in named.items():
            if not each.is_named:
                raise ValueError(
                    f"{name} has no chain and draw labels, so it cannot pair with rows that were "
                    "sorted by theirs; give all of them those labels, or none"
                )
    return common_labels(named)


def arranged(values: Numeric, weights: Numeric) -> tuple[Numeric, Numeric, RowLabels, Labels]:
    """Values and weights in chain order, with the labels of their rows and of their other axes."""
    found = _in_chain_order(values)
    rows = _row_labels(found)
    if weights is not None:
        weighing = _in_chain_order(weights)
        axes = require_pairing({"values": rows, "weights": _row_labels(weighing)})
        weights, rows = weighing.values, rows._replace(axes=axes)
    labels = labels_of(found.values)[1:]
    return (
        found.values,
        weights,
        rows,
        labels_for(np.shape(found.values)[1:], labels) if labels else (),
    )
