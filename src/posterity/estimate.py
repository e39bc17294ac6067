"""A number with its error."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.special import ndtri

from ._inputs import OPEN_PROBABILITY, scalar
from ._typing import Array, Floats, Numeric
from .errors import ComputationError, ignoring_underflow, name_entries, warn

EXACT_DIGITS = 12
APPROXIMATE_DIGITS = 6
DOUBLE_DIGITS = 15
ANYTHING = (-math.inf, math.inf)
# Arithmetic on two Estimates takes the method that ranks higher. Those that use draws rank 2.
METHOD_RANKS = {"exact": 0, "quadrature": 1, "laplace": 3}


def _last_place(error: float) -> int:
    """The power of ten of the error's second digit."""
    return int(f"{error:.1e}".partition("e")[2]) - 1


def format_value(value: float, error: float) -> str:
    """`value` to the digits that `error` supports."""
    value, error = float(value), float(error)  # NumPy's rounding overflows past 308 places
    if not (math.isfinite(error) and math.isfinite(value)):
        return f"{value:.{APPROXIMATE_DIGITS}g}"
    if error <= abs(value) * 10.0**-DOUBLE_DIGITS:
        return f"{value + 0.0:.{DOUBLE_DIGITS if error else EXACT_DIGITS}g}"
    last_place = _last_place(error)
    value = round(value, -last_place) + 0.0  # adding 0 turns -0 into 0
    first_place = math.floor(math.log10(abs(value))) if value else last_place
    if -6 <= first_place < 9 and last_place <= 2:
        return f"{value:.{max(0, -last_place)}f}"
    return f"{value:.{max(0, first_place - last_place)}e}" if value else "0"


def format_with_error(value: float, error: float) -> str:
    text = format_value(value, error)
    if not error > 0:
        return text
    plain = 1e-5 <= error < 1e4
    return f"{text} ± {format_value(error, error) if plain else format(error, '.1e')}"


def _is_variable(other: object) -> bool:
    """Variables live in a layer above. Their own operators take an Estimate as a number."""
    return hasattr(type(other), "parents")


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda a, b: NotImplemented if _is_variable(b) else compare(a.value, np.asarray(b))


def _arithmetic(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., "Estimate"]:
    """An operator that adds the errors' first-order effects, which is safe for any correlation."""

    @np.errstate(all="ignore")
    def operate(self: "Estimate", other: Numeric) -> "Estimate":
        if _is_variable(other):
            return NotImplemented  # type: ignore[no-any-return]
        other = other if isinstance(other, Estimate) else Estimate(other, 0.0, "exact")
        a, b = (other, self) if reflected else (self, other)
        value, slopes = ufunc(a.value, b.value), (1.0, 1.0)
        at_zero: Any = 0.0  # the error that is left where both slopes vanish
        if ufunc is np.multiply:
            slopes, at_zero = (b.value, a.value), a.error * b.error
        elif ufunc is np.divide:
            slopes = np.divide(1.0, b.value), value / b.value
        elif ufunc is np.power:
            slopes = b.value * np.power(a.value, b.value - 1), value * np.log(a.value)
            at_zero = np.where(b.value > 1, np.power(a.error, b.value), 0.0)
        error = sum(
            np.where(each.error == 0, 0.0, np.abs(slope) * each.error)
            for each, slope in zip((a, b), slopes, strict=True)
        )
        error = np.where(at_zero > error, at_zero, error)
        method = max(a.method, b.method, key=lambda name: METHOD_RANKS.get(name, 2))
        return Estimate(value, error, method, a.evaluations + b.evaluations)

    return operate


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Estimate:
    """A number, or an array of them, with its error.

    It converts by ``float()`` and ``np.asarray()``, indexes and unpacks like its value, and prints
    only the digits that its error supports. It takes ``+ - * / **``: the error scales with a
    constant, and those of two Estimates add up. ``round`` and format specs act on the value.

    Attributes
    ----------
    value : float or ndarray
    error : float or ndarray
        The standard error for Monte Carlo, a cautious estimate for quadrature, 0 for a closed
        form, and NaN for a Laplace approximation.
    method : str
        ``"exact"``, ``"quadrature"``, ``"monte-carlo"``, ``"importance"``, ``"mcmc"`` or
        ``"laplace"``.
    evaluations : int
        The draws or nodes that it took.

    Examples
    --------
    >>> Estimate(0.972561, 0.00052, "monte-carlo", 100_000)
    0.97256 ± 0.00052 (monte-carlo)
    >>> 100 * (1 - Estimate(0.972561, 0.00052, "monte-carlo"))
    2.744 ± 0.052 (monte-carlo)
    """

    # A float or an array, as the question was. A union would make every caller narrow it first.
    value: Any
    error: Any
    method: str
    evaluations: int = 0
    _possible: tuple[float, float] = ANYTHING

    def __init__(
        self,
        value: ArrayLike,
        error: ArrayLike,
        method: str,
        evaluations: int = 0,
        _possible: tuple[float, float] = ANYTHING,
    ) -> None:
        if isinstance(value, float) and isinstance(error, float):
            value, error = float(value), float(error)
        else:
            values = np.array(value, float)
            errors = np.empty_like(values)
            errors[...] = error
            value, error = (values, errors) if values.ndim else (float(values), float(errors))
        own = self.__dict__
        own["value"], own["error"], own["method"] = value, error, method
        own["evaluations"], own["_possible"] = evaluations, _possible

    @ignoring_underflow
    def confidence_interval(self, prob: float = 0.95) -> Floats:
        """Where the true value lies, given the error; the ends are on the last axis.

        This describes the computation, not the quantity: for that, use `posterity.interval`.
        A quadrature error is already a bound, so there `prob` has no effect.
        """
        tail = (1 - scalar("prob", prob, OPEN_PROBABILITY)) / 2
        reach = self.error * (1.0 if self.method == "quadrature" else -ndtri(tail))
        ends: Floats = np.stack([self.value - reach, self.value + reach], -1)
        return ends.clip(*self._possible)

    def within(self, low: float, high: float) -> "Estimate":
        """The same estimate, of a number that is known to lie from `low` to `high`."""
        return replace(self, value=np.clip(self.value, low, high), _possible=(low, high))

    @np.errstate(all="ignore")
    def square_root(self) -> "Estimate":
        """A standard deviation from this variance."""
        root = np.sqrt(np.maximum(self.value, 0.0))
        error = np.minimum(self.error / (2 * root), np.sqrt(self.error))
        return replace(self, value=root, error=np.where(self.error == 0, 0.0, error))

    def refusing(self, failures: Mapping[str, ArrayLike]) -> "Estimate":
        """Raises the cause of a failure; in a batch, warns once and makes those entries NaN.

        `failures` maps each cause to the entries that it affects, with the batch's shape.
        """
        causes = {cause: np.asarray(chosen) for cause, chosen in failures.items() if np.any(chosen)}
        if not causes:
            return self
        value, error = np.array(self.value), np.array(self.error)
        for cause, chosen in causes.items():
            if chosen.ndim == 0:
                raise ComputationError(cause)
            value[chosen] = error[chosen] = np.nan
        warn("; ".join(f"NaN at {name_entries(at)}: {cause}" for cause, at in causes.items()))
        return replace(self, value=value, error=error)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    def __float__(self) -> float:
        if self.shape:
            raise TypeError(f"this Estimate has shape {self.shape}; index it, or use .value")
        return float(self.value)

    def __int__(self) -> int:
        return int(float(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype=dtype, copy=copy or None)

    def __getitem__(self, key: Any) -> "Estimate":
        return replace(self, value=np.asarray(self.value)[key], error=np.asarray(self.error)[key])

    def __iter__(self) -> Iterator["Estimate"]:
        return (self[index] for index in range(len(self.value)))

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __add__, __radd__ = _arithmetic(np.add), _arithmetic(np.add, True)
    __sub__, __rsub__ = _arithmetic(np.subtract), _arithmetic(np.subtract, True)
    __mul__, __rmul__ = _arithmetic(np.multiply), _arithmetic(np.multiply, True)
    __truediv__, __rtruediv__ = _arithmetic(np.divide), _arithmetic(np.divide, True)
    __pow__, __rpow__ = _arithmetic(np.power), _arithmetic(np.power, True)
    __array_priority__ = __pandas_priority__ = 4500  # so that `array * estimate` keeps the error

    def __neg__(self) -> "Estimate":
        return 0 - self

    def __abs__(self) -> "Estimate":
        return Estimate(np.abs(self.value), self.error, self.method, self.evaluations)

    def __round__(self, digits: int | None = None) -> Any:
        return np.round(self.value, digits or 0) if self.shape else round(self.value, digits)

    def __format__(self, spec: str) -> str:
        if spec and self.shape:
            return f"[{', '.join(format(entry, spec) for entry in self)}]"
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        pairs = np.asarray(self.value, dtype=complex)
        pairs.imag = self.error
        formatter: Any = {"all": lambda pair: format_with_error(pair.real, pair.imag)}
        text = np.array2string(pairs, 100, separator=", ", threshold=200, formatter=formatter)
        return f"{text} ({'Laplace approximation' if self.method == 'laplace' else self.method})"
