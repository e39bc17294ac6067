"""A user's own log density as a term of a Target."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import LowLevelCallable

from .._kernels.tape.target import Callback, LowLevel, Term
from .._typing import Floats
from ..errors import ComputationError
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

    def __call__(self, free: Floats, natural: Floats, strict: bool) -> Floats:
        points = natural[self.rows]
        if not self.vectorized:
            return np.array([self._at(point, strict) for point in points.T.tolist()])
        try:
            result = self._on_arrays(free, points)
        except Exception as error:
            count = points.shape[1]
            if count == 1:
                return np.array([self._failed(error, points[:, 0], strict)])
            halves = np.s_[: count // 2, count // 2 :]  # to find the points that are to blame
            return np.concatenate([self(free[:, h], natural[:, h], strict) for h in halves])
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
        values = np.asarray(result)
        if values.dtype.kind not in "fiu":
            raise TypeError(
                f"the log density returned {result!r:.60} at {name_values(self.names, point)}, "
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
        raise TypeError(f"f must be a function or a scipy.LowLevelCallable, not {function!r}")
    with suppress(ValueError):  # some built-in functions have no signature
        own = list(inspect.signature(function).parameters)[: len(names)]
        if own != list(names) and set(own) == set(names):
            return Callback(UserFunction(function, own, list(map(names.index, own)), vectorized))
    return Callback(UserFunction(function, names, slice(None), vectorized))
