"""Reads draws whose dimensions or index levels have ArviZ's names, without importing xarray."""

from typing import NamedTuple

import numpy as np

from .._labels import Labels, common_labels, labels_of
from .._typing import Array, Numeric

CHAIN_AND_DRAW = ("chain", "draw")
SAMPLES = ("sample", "__sample__")


class RowLabels(NamedTuple):
    """What is known of the rows of stored draws, to check that two sets of them pair rightly."""

    axes: Labels = ()  # their labels, which `common_labels` reads by this name
    is_named: bool = False  # whether they had chain and draw labels, and are sorted by them
    have_moved: bool = False  # whether that changed the order of a flat input
    chains: int = 0  # if the rows are known to be this many independent chains of one length


def in_chain_order(values: Numeric) -> tuple[Numeric, RowLabels]:
    """The draws on the first axis, one chain after another, as far as names show which they are.

    An xarray or pandas object stays one, and so keeps the labels of its other axes.
    """
    if hasattr(values, "data_vars"):
        raise TypeError(
            f"a {type(values).__name__} holds several quantities; pick one by its name, or use "
            "po.summary"
        )
    if hasattr(values, "dims") and hasattr(values, "coords"):
        return _from_xarray(values)
    return _from_pandas(values) if hasattr(values, "iloc") else _sorted(values, [])


def _sorted(values: Numeric, keys: list[Array]) -> tuple[Numeric, RowLabels]:
    """Sorts flat rows by their chain and draw, if they have those `keys`."""
    if not keys:
        return values, RowLabels(labels_of(values)[:1])
    order = np.lexsort(keys[::-1])
    if have_moved := bool(np.any(order[1:] < order[:-1])):
        values = values.iloc[order] if hasattr(values, "iloc") else values[order]
    return values, RowLabels(is_named=True, have_moved=have_moved)


def _from_xarray(array: Numeric) -> tuple[Numeric, RowLabels]:
    if dimensions := [name for name in CHAIN_AND_DRAW if name in array.dims]:
        unsorted = [x for x in dimensions if not array.get_index(x).is_monotonic_increasing]
        array = array.sortby(unsorted) if unsorted else array
        flat = array.stack({SAMPLES[1]: dimensions}, create_index=False).transpose(SAMPLES[1], ...)
        return flat, RowLabels(is_named=True, chains=array.sizes.get("chain", 0))
    keys = [array[x] for x in CHAIN_AND_DRAW if x in array.coords and array[x].ndim == 1]
    stacked = keys[0].dims if keys else [name for name in SAMPLES if name in array.dims]
    return _sorted(array.transpose(*stacked[:1], ...), [key.values for key in keys])


def _from_pandas(table: Numeric) -> tuple[Numeric, RowLabels]:
    levels = [name for name in CHAIN_AND_DRAW if name in table.index.names]
    if "draw" not in levels:
        return _sorted(table, [])
    if others := [place for place, name in enumerate(table.index.names) if name not in levels]:
        # A long table has a row for each entry of each draw. Entries keep their first order.
        entries = table.index.droplevel(levels).unique()
        table = table.unstack(others).reindex(columns=entries if table.ndim == 1 else None)
    return _sorted(table, [table.index.get_level_values(name).to_numpy() for name in levels])


def require_pairing(named: dict[str, RowLabels]) -> Labels:
    """Raises if rows at equal positions are not the same draws. Returns their common labels."""
    unnamed = [name for name, each in named.items() if not each.is_named]
    if unnamed and any(each.have_moved for each in named.values()):
        raise ValueError(
            f"{unnamed[0]} has no chain and draw labels, so it cannot pair with rows that were "
            "sorted by theirs; give all of them those labels, or none"
        )
    return common_labels(named)
