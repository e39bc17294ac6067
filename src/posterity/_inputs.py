"""The one conversion from numbers as users hold them to checked float64."""

import datetime
import math
import re
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, combinations, product
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from ._kernels.machine import memory_bytes
from ._kernels.statistics.scans import all_within, is_doubles, joint_shape
from ._labels import common_labels
from ._typing import Array, Floats, Numbers, Numeric, Shape, Size
from .errors import brief, subscript

MAX_COUNT = 2.0**53  # past it, doubles skip whole numbers
MAX_DRAWS = 10**13
MAX_BATCH = 10**9
TIMES = (datetime.date, datetime.time, datetime.timedelta)


@dataclass(frozen=True)
class Domain:
    """A closed range of doubles, and how a message describes it."""

    low: float
    high: float
    requirement: str
    whole: bool = False

    def holds(self, values: Numbers) -> bool:
        return all_within(values, self.low, self.high, self.whole)

    def excludes(self, values: Numbers) -> Array:
        inside = np.greater_equal(values, self.low) & np.less_equal(values, self.high)
        return np.asarray(~(inside & (np.floor(values) == values) if self.whole else inside))


LARGEST, TINIEST = sys.float_info.max, math.ulp(0.0)
ANY = Domain(-math.inf, math.inf, "a number")
FINITE = Domain(-LARGEST, LARGEST, "finite")
POSITIVE = Domain(TINIEST, LARGEST, "positive and finite")
NON_NEGATIVE = Domain(0.0, LARGEST, "finite and not negative")
WHOLE = Domain(-MAX_COUNT, MAX_COUNT, "a whole number", whole=True)
ZERO_OR_ONE = Domain(0.0, 1.0, "true or false", whole=True)
COUNT = Domain(0.0, MAX_COUNT, "a whole number from 0 to 2**53", whole=True)
MEAN_COUNT = Domain(0.0, MAX_COUNT, "from 0 to 2**53")
PROBABILITY = Domain(0.0, 1.0, "from 0 to 1")
OPEN_PROBABILITY = Domain(TINIEST, 1 - 2.0**-53, "strictly between 0 and 1")


def first_entry(name: str, values: Numbers, chosen: Array) -> str:
    """`name[index] = value` for the first chosen entry; `values` broadcasts to `chosen`."""
    own_shape = np.shape(values)
    index = np.unravel_index(np.argmax(chosen), np.shape(chosen))
    trailing = index[len(index) - len(own_shape) :]
    own_index = tuple(min(int(i), n - 1) for i, n in zip(trailing, own_shape, strict=True))
    value = float(np.asarray(values)[own_index])
    return f"{name}{subscript(own_index)} = {repr(value).removesuffix('.0')}"


def _refuse_times(name: str) -> NoReturn:
    raise TypeError(f"{name} holds dates or durations; convert them to numbers in some unit")


def _refuse_units(name: str, value: object) -> None:
    """Raises for what NumPy would turn into bare numbers in an unstated unit."""
    if type(value).__module__.startswith("polars."):  # a frame casts all columns to one type
        kinds = getattr(value, "dtypes", None) or getattr(value, "dtype", None)
        if re.search(r"\b(Date|Datetime|Duration|Time)\b", str(kinds)):
            _refuse_times(name)
    dtype = getattr(value, "dtype", None)
    if isinstance(value, TIMES) or getattr(dtype, "kind", None) in ("m", "M"):
        _refuse_times(name)
    for holder, attribute in product((value, dtype), ("unit", "units")):
        # Not a plain getattr, since a table answers to the names of its columns too.
        if hasattr(type(holder), attribute) or attribute in getattr(holder, "__dict__", ()):
            unit = getattr(holder, attribute)
            if str(unit) not in ("None", "", "dimensionless"):
                raise TypeError(f"{name} has the unit {unit}; give its magnitude in one unit")


def _from_objects(name: str, objects: Array) -> Floats:
    values = np.empty(objects.shape)
    for index, item in np.ndenumerate(objects):
        if isinstance(item, Real | Decimal | np.bool_) and not isinstance(item, np.timedelta64):
            values[index] = item
        elif item is None or item is np.ma.masked or type(item).__name__ == "NAType":
            values[index] = math.nan
        else:
            _refuse_units(f"{name}{subscript(index)}", item)
            raise TypeError(f"{name}{subscript(index)} = {brief(item)} is not a real number")
    return values


def _holds_foreign_arrays(rows: Sequence[Any]) -> bool:
    """Whether nested lists hold, at any depth, arrays whose masks or units NumPy would drop."""
    kinds = set(map(type, rows))
    # Among rows of floats, a row of durations in nanoseconds would become whole numbers.
    if np.ndarray in kinds and any(type(r) is np.ndarray and r.dtype.kind in "mM" for r in rows):
        return True
    nested = tuple(kind for kind in kinds if issubclass(kind, list | tuple | deque))
    arrays = (kind for kind in kinds - {np.ndarray} if hasattr(kind, "__array__"))
    if not all(issubclass(kind, np.generic) for kind in arrays):
        return True
    if not nested:
        return False
    inner = rows if len(nested) == len(kinds) else [row for row in rows if isinstance(row, nested)]
    return _holds_foreign_arrays(list(chain.from_iterable(inner)))


def unmasked(value: Numeric) -> Array:
    """`np.asarray`, with NaN for masked entries."""
    array = np.asanyarray(value)
    if isinstance(array, np.ma.MaskedArray):
        mask, data = np.ma.getmaskarray(array), np.asarray(array)
    elif type(array) is not np.ndarray and hasattr(array, "unmasked"):  # Astropy's
        mask, data = array.mask, np.asarray(array.unmasked)
    else:
        return np.asarray(array)
    return np.where(mask, np.nan, data) if data.dtype.kind in "fiubO" and mask.any() else data


def _to_floats(name: str, value: Numeric) -> Floats:
    """Missing and masked values become NaN. The result may share the caller's memory."""
    if isinstance(value, list | tuple | deque):
        if _holds_foreign_arrays(value):
            common_labels({f"{name}[{i}]": row for i, row in enumerate(value)})
            value = [_to_floats(f"{name}[{i}]", row) for i, row in enumerate(value)]
    elif not isinstance(value, np.generic) and type(value) is not np.ndarray:
        if type(value).__name__ == "DataArray":  # xarray may wrap any of the kinds below
            value = value.data
        _refuse_units(name, value)
        if hasattr(type(value), "__dask_graph__"):  # its own conversion drops masks
            value = value.compute()
    try:
        array = unmasked(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    except np.exceptions.DTypePromotionError:  # an Arrow table of durations and floats
        _refuse_times(name)
    if array.dtype.kind in "fiub":
        return array.astype(np.float64, copy=not array.flags.aligned)
    if array.dtype.kind in "mM":
        _refuse_times(name)
    # A list that mixes numbers and text has become all text, so it is read again.
    return _from_objects(name, array if array.dtype == object else np.asarray(value, dtype=object))


def numbers(name: str, value: Numeric, domain: Domain = FINITE, *, keep: bool = False) -> Numbers:
    """`value` as a float or a float64 array within `domain`; errors call it `name`.

    With `keep`, an array is a read-only copy, safe to store.
    """
    checked: Numbers
    if isinstance(value, (float, int)):
        try:
            checked = float(value)
        except OverflowError:
            raise ValueError(f"{name} is too large for a double") from None
    else:
        checked = value if is_doubles(value) else _to_floats(name, value)
        if checked.ndim == 0:
            checked = float(checked)
        elif keep:
            checked = checked.copy()
            checked.flags.writeable = False
    if domain.holds(checked):
        return checked
    missing = np.asarray(np.isnan(checked))
    if missing.any():
        entry = first_entry(name, checked, missing).partition(" = ")[0]
        raise ValueError(f"{entry} is missing (NaN, null or masked); remove it or fill it in")
    entry = first_entry(name, checked, domain.excludes(checked))
    raise ValueError(f"{entry} must be {domain.requirement}")


def scalar(name: str, value: Numeric, domain: Domain = FINITE) -> float:
    checked = numbers(name, value, domain)
    if not isinstance(checked, float):
        raise ValueError(f"{name} must be one number, not an array of shape {checked.shape}")
    return checked


def observations(
    name: str, value: Numeric, domain: Domain = FINITE, *, keep: bool = True
) -> Floats:
    """Data: an array with at least one axis and one entry."""
    checked = numbers(name, value, domain, keep=keep)
    if isinstance(checked, float):
        return np.array([checked])
    if not checked.size:
        raise ValueError(f"{name} is empty; it needs at least one value")
    return checked


def draw_count(name: str, value: Numeric, at_least: int = 1) -> int:
    if type(value) is int and at_least <= value <= MAX_DRAWS:
        return value
    allowed = f"a whole number from {at_least} to {MAX_DRAWS:.0e}"
    return int(scalar(name, value, Domain(at_least, MAX_DRAWS, allowed, whole=True)))


def shape_of(value: object) -> Shape:
    """The shape of a float, an array or a Variable."""
    return getattr(value, "shape", ())


def common_shape(named: Mapping[str, object]) -> Shape:
    """The shape to which the named floats, arrays and Variables broadcast."""
    try:
        shape = joint_shape(*named.values())
    except ValueError:
        listed = ", ".join(f"{name} has shape {shape_of(value)}" for name, value in named.items())
        raise ValueError(f"the shapes do not broadcast together: {listed}") from None
    if math.prod(shape) > MAX_BATCH:
        raise ValueError(f"a batch of shape {shape} is past the limit of {MAX_BATCH:.0e} entries")
    return shape


def paired_shape(named: Mapping[str, object], *, tables: bool = False) -> Shape:
    """`common_shape` for inputs that are meant to pair entry by entry, as columns of data are.

    Refuses two that multiply instead, like (n, 1) and (m,). With `tables`, where a user may well
    want every combination, only two of the same size are refused. Giving both the same number of
    axes, as in (n, 1) and (1, n), always counts as meant.
    """
    shape = common_shape(named)
    shapes = [(name, shape_of(x)) for name, x in named.items() if shape_of(x) not in ((), shape)]
    for (name, first), (other, second) in combinations(shapes, 2):
        if len(first) == len(second) or (tables and math.prod(first) != math.prod(second)):
            continue
        table = np.broadcast_shapes(first, second)
        if math.prod(table) > max(math.prod(first), math.prod(second)):
            raise ValueError(
                f"{name} has shape {first} and {other} has shape {second}, which would pair every "
                f"entry with every other, in shape {table}; flatten the column with np.ravel, "
                "or give both the same number of axes if that is meant"
            )
    return shape


def broadcasts_to(shape: Shape, wanted: Shape) -> bool:
    """Whether `shape` broadcasts to `wanted` without enlarging it."""
    lengths = zip(shape[::-1], wanted[::-1], strict=False)
    return len(shape) <= len(wanted) and all(own in (1, length) for own, length in lengths)


def require_at_most(name: str, values: Numbers, limit_name: str, limits: Numbers) -> None:
    exceeds = np.asarray(np.greater(values, limits))
    if exceeds.any():
        raise ValueError(
            f"{first_entry(name, values, exceeds)} exceeds "
            f"{first_entry(limit_name, limits, exceeds)}"
        )


def sample_shape(size: Size) -> Shape:
    if type(size) is int and size >= 0:  # the checks below take a tenth as long as 10,000 draws
        return (size,)
    lengths = size if np.iterable(size) else (size,)
    if not all(isinstance(length, Integral) for length in lengths):
        raise TypeError(f"size must be a whole number or a tuple of them, not {size!r}")
    if any(length < 0 for length in lengths):
        raise ValueError(f"size = {size} must not be negative")
    return tuple(map(int, lengths))


def require_memory(values: int, purpose: str) -> None:
    """Refuses to start what needs more 8-byte values at once than the machine can hold."""
    if 8 * values > memory_bytes():
        raise ValueError(
            f"{purpose} would take {8 * values / 2**30:,.0f} GiB, more than this machine's "
            f"{memory_bytes() / 2**30:.0f} GiB of memory; ask for fewer"
        )
