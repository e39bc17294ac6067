"""Python code within a log density: a user's own function, or a node that a tape cannot run."""

import copy
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import numpy as np

from .._inputs import unmasked
from .._kernels.tape.target import call_at_each, name_values
from .._snapshot import Snapshot
from .._typing import Floats
from ..errors import ComputationError, brief
from ..graph import Block, Kind, Variable
from ..graph.expressions import Constant
from ..graph.plan import NO_KEY

# What Python's own arithmetic raises where NumPy's gives an infinity or NaN.
OUT_OF_RANGE = (ArithmeticError, ValueError)


class _Call(ABC):
    """Python code that takes many points at once. Every array has a column for each point."""

    names: Sequence[str]  # of the rows of `natural`, for messages
    size = 1  # the entries of its result at one point

    @abstractmethod
    def call(self, natural: Floats, *operands: Floats) -> object: ...

    @abstractmethod
    def checked(self, result: object, natural: Floats) -> Floats: ...

    @np.errstate(all="ignore")
    def __call__(self, natural: Floats, strict: bool, *operands: Floats) -> Floats:
        count = natural.shape[1]
        try:
            result = self.call(natural, *operands)
        except Exception as error:
            if count == 1:
                return np.full((self.size, 1), self.failed(error, natural[:, 0], strict))
        else:
            return self.checked(result, natural).reshape(self.size, count)
        parts = []
        for half in np.s_[: count // 2, count // 2 :]:  # bisection finds the points that raise
            own = [x if x.shape[1] == 1 else x[:, half] for x in operands]
            parts.append(_Call.__call__(self, natural[:, half], strict, *own))
        return np.hstack(parts)

    def failed(self, error: Exception, point: Sequence[float] | Floats, strict: bool) -> float:
        """Unless `strict`, a point that raises an arithmetic error gets NaN."""
        if not strict and isinstance(error, OUT_OF_RANGE):
            return math.nan
        place = name_values(self.names, point)
        raise ComputationError(f"the log density raised {error!r} at {place}") from error


class Opaque(_Call):
    """A node such as one from po.apply, as a tape's callback."""

    def __init__(self, node: Variable, names: Sequence[str]) -> None:
        self.node, self.names = node, names
        self.size, self.is_entrywise = node.size, node.is_entrywise

    def call(self, natural: Floats, *operands: Floats) -> object:
        block, arguments = Block(NO_KEY, natural.shape[1], {}, 1), []
        for parent, values in zip(self.node.parents, operands, strict=True):
            if isinstance(parent, Constant):
                arguments.append(parent.draw_block(block))
            else:
                whole = np.broadcast_to(values, (parent.size, block.size))
                whole = whole.reshape(*parent.shape, block.size)
                arguments.append(whole != 0 if parent.kind is Kind.EVENT else whole)
        return self.node.draw_block(block, *arguments)

    def checked(self, result: object, natural: Floats) -> Floats:
        return np.broadcast_to(np.asarray(result, float), (*self.node.shape, natural.shape[1]))


class UserFunction(_Call):
    """A log density of the named parameters, which are these `rows` of the model's."""

    _probe: Floats | None = None  # a point where the function was finite
    _frozen_value: float | None = None  # its value there when it was frozen

    def __init__(
        self,
        function: Callable[..., object],
        names: Sequence[str],
        rows: slice | list[int],
        vectorized: bool,
    ) -> None:
        self.function, self.names, self.rows, self.vectorized = function, names, rows, vectorized

    @classmethod
    def of_all(cls, function: object, names: Sequence[str], vectorized: bool) -> Self:
        """It takes all the parameters: by name if it has their names, and otherwise in order."""
        if not callable(function):
            raise TypeError(
                f"f must be a function or a scipy.LowLevelCallable, not {brief(function)}"
            )
        with suppress(ValueError):  # some built-in functions have no signature
            own = list(inspect.signature(function).parameters)[: len(names)]
            if own != list(names) and set(own) == set(names):
                return cls(function, own, list(map(names.index, own)), vectorized)
        return cls(function, names, slice(None), vectorized)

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

    def __call__(self, natural: Floats, strict: bool, *operands: Floats) -> Floats:
        if self._frozen_value is not None and not math.isclose(
            self._value_at_probe(), self._frozen_value, rel_tol=1e-9, abs_tol=1e-9
        ):
            raise ComputationError(
                "the model's function has changed since it was fitted: it reads a module, a class "
                "or another object that a fit cannot copy; hand it the data as an array instead, "
                "in a closure or by functools.partial"
            )
        values = self._evaluate(points := natural[self.rows], strict)
        if self._probe is None and len(finite := np.flatnonzero(np.isfinite(values))):
            self._probe = points[:, finite[-1:]]
        return values

    def _value_at_probe(self) -> float:
        return math.nan if self._probe is None else self._evaluate(self._probe, False).item()

    @np.errstate(all="ignore")
    def _evaluate(self, points: Floats, strict: bool) -> Floats:
        if self.vectorized:
            return super().__call__(points, strict)
        failed = partial(self.failed, strict=strict)
        return call_at_each(self.function, points, failed, self.checked)

    def call(self, natural: Floats, *operands: Floats) -> object:
        return self.function(*natural.copy())

    def checked(self, result: object, natural: Floats) -> Floats:
        values, shape = unmasked(result), natural.shape[1:]
        if values.dtype.kind in "fiu" and values.shape == shape:
            return values
        place = name_values(self.names, natural[:, 0] if shape else natural)
        if values.dtype.kind not in "fiu":
            raise TypeError(
                f"the log density returned {brief(result)} at {place}, not a real number"
            )
        wanted = f"one value a point, shape {shape}" if shape else "one number; sum the terms"
        raise ValueError(
            f"the log density returned shape {values.shape} at {place}; it must return {wanted}"
        )
