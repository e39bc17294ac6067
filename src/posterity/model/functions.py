"""A user's own log density as a term of a Target."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy import LowLevelCallable

from .._inputs import unmasked
from .._kernels.tape.target import Callback, LowLevel, Term
from .._snapshot import Snapshot
from .._typing import Floats
from ..errors import ComputationError, brief
from .coordinates import name_values

LOW_LEVEL_SIGNATURE = "double (int, double *, void *)"
# What Python's own arithmetic raises where NumPy's gives an infinity or NaN.
OUT_OF_RANGE = (ArithmeticError, ValueError)


class UserFunction:
    """Calls `function` on the named parameters, which are these `rows` of the points."""

    def __init__(
        self,
        function: Callable[..., Any],
        names: Sequence[str],
        rows: slice | list[int],
        vectorized: bool,
    ) -> None:
        self.function, self.names, self.rows, self.vectorized = function, names, rows, vectorized
        self._probe: tuple[Floats, Floats] | None = None  # a point where the function was finite
        self._frozen_value: float | None = None  # its value there when it was frozen

    def freeze(self) -> Self:
        """The same term on a snapshot of the function, for a fit to keep.

        A snapshot still shares modules, classes and what cannot be copied. So the frozen term
        checks one known value at each call, and raises if the function has changed.
        """
        if isinstance(self.function, Snapshot):
            return self
        frozen = copy.copy(self)
        frozen.function = Snapshot(self.function)
        value = frozen._value_at_probe()
        if value == frozen._value_at_probe():  # neither NaN nor random
            frozen._frozen_value = value
        return frozen

    def __call__(self, free: Floats, natural: Floats, strict: bool) -> Floats:
        if self._frozen_value is not None and not math.isclose(
            self._value_at_probe(), self._frozen_value, rel_tol=1e-9, abs_tol=1e-9
        ):
            raise ComputationError(
                "the model's function has changed since it was fitted: it reads a module, a class "
                "or another object that a fit cannot copy; hand it the data as an array instead, "
                "in a closure or by functools.partial"
            )
        values = self._evaluate(free, natural, strict)
        if self._probe is None and len(finite := np.flatnonzero(np.isfinite(values))):
            self._probe = free[:, finite[-1:]], natural[:, finite[-1:]]
        return values

    def _value_at_probe(self) -> float:
        if self._probe is None:
            return math.nan
        with np.errstate(all="ignore"):
            return float(self._evaluate(*self._probe, strict=False)[0])

    def _evaluate(self, free: Floats, natural: Floats, strict: bool) -> Floats:
        points = natural[self.rows]
        if not self.vectorized:
            return np.array([self._at(point, strict) for point in points.T.tolist()])
        try:
            result = self._on_arrays(free, points)
        except Exception as error:
            count = points.shape[1]
            if count == 1:
                return np.array([self._failed(error, points[:, 0], strict)])
            halves = np.s_[: count // 2, count // 2 :]  # bisect, to find the points that raise
            parts = [self._evaluate(free[:, half], natural[:, half], strict) for half in halves]
            return np.concatenate(parts)
        return self._checked(result, points[0].shape, points[:, 0])

    def _on_arrays(self, free: Floats, points: Floats) -> Any:
        return self.function(*points.copy())

    def _at(self, point: list[float], strict: bool) -> float:
        try:
            result = self.function(*point)
        except Exception as error:
            return self._failed(error, point, strict)
        return result if isinstance(result, float) else float(self._checked(result, (), point))

    def _failed(self, error: Exception, point: Any, strict: bool) -> float:
        if not strict and isinstance(error, OUT_OF_RANGE):
            return np.nan
        place = name_values(self.names, point)
        raise ComputationError(f"the log density raised {error!r} at {place}") from error

    def _checked(self, result: Any, shape: tuple[int, ...], point: Any) -> Floats:
        values = unmasked(result)
        if values.dtype.kind not in "fiu":
            raise TypeError(
                f"the log density returned {brief(result)} at {name_values(self.names, point)}, "
                "not a real number"
            )
        if values.shape != shape:
            wanted = f"one value a point, shape {shape}" if shape else "one number; sum the terms"
            raise ValueError(
                f"the log density returned shape {values.shape} at "
                f"{name_values(self.names, point)}; it must return {wanted}"
            )
        return values


def function_term(function: Any, names: Sequence[str], vectorized: bool) -> Term:
    if isinstance(function, LowLevelCallable):
        if function.signature != LOW_LEVEL_SIGNATURE:
            raise ValueError(
                f"f has the signature {function.signature!r}, not {LOW_LEVEL_SIGNATURE!r}"
            )
        return LowLevel(function)
    if not callable(function):
        raise TypeError(f"f must be a function or a scipy.LowLevelCallable, not {brief(function)}")
    with suppress(ValueError):  # some built-in functions have no signature
        own = list(inspect.signature(function).parameters)[: len(names)]
        if own != list(names) and set(own) == set(names):
            return Callback(UserFunction(function, own, list(map(names.index, own)), vectorized))
    return Callback(UserFunction(function, names, slice(None), vectorized))
