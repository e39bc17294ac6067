"""The Variable class: what users can do with one, and what each kind of one provides."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from .._kernels.graph.schedule import Block as Block
from .._typing import Array, Floats, Rng, Shape, Size
from ..estimate import Estimate
from .law import Law


class Kind(Enum):
    EVENT = "event"  # drawn as booleans
    DISCRETE = "discrete"  # takes separate values
    REAL = "real"


class Recipe(NamedTuple):
    """Draws are `draw(block, *draws of inputs)`, from the random stream that `owner` has."""

    draw: Callable[..., Array]
    inputs: tuple[Variable, ...]
    owner: Variable


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Variable, Any], Variable]:
    def operate(self: Variable, other: Any) -> Variable:
        if reflected:
            return expressions.call_ufunc(ufunc, other, self)
        return expressions.call_ufunc(ufunc, self, other)

    return operate


class Variable:
    """An uncertain quantity, or a batch of them.

    Arithmetic, comparisons, ``& | ~``, indexing, ``np.where`` and elementwise ufuncs give new
    Variables. One object is one random quantity, so ``x - x`` is 0.

    Attributes
    ----------
    shape : tuple of int

    Examples
    --------
    >>> import posterity as po
    >>> x = po.Normal([0, 10], 1)
    >>> (x - x).sample().tolist()
    [0.0, 0.0]
    """

    # A Variable never changes, and refers to other Variables only through parents.
    # Inside the library, draws have the shape (*shape, draws): with the draws last, NumPy's
    # broadcasting lines batches up by itself and inner loops are long.
    shape: Shape = ()
    parents: tuple[Variable, ...] = ()
    kind = Kind.REAL
    is_random = False  # whether it adds randomness to its parents'
    is_continuous = False  # whether no single value has positive probability, given its parents
    is_comparison = False  # whether it is a comparison of its two parents
    is_bounded = False  # whatever its parents are
    is_stored = False  # whether it is a table of draws, which pairs by row with other such tables
    has_independent_entries = False  # whether each entry rests on just that entry of its parents
    batch_shape: Shape = ()  # the leading axes along which it is independent, given its parents
    is_approximate = False  # whether it stands in for a posterior, as a Laplace fit does

    def draw_block(self, block: Block, *parents: Any) -> Array:
        """Draws, given the parents' draws, which it must not change."""
        raise TypeError(f"{self!r} cannot be drawn from")

    def shortcut(self) -> Recipe | None:
        """A way to draw it that is more exact than `draw_block`."""
        return None

    def transformed_recipe(self, function: Callable[..., Any]) -> Recipe | None:
        """A way to draw `function(self)` that is more exact than transforming the draws."""
        return None

    def marginal(self) -> Law | None:
        """The law of each entry, with every ancestor integrated out, if that is known."""
        return None

    def marginal_at(self, positions: Array) -> Law | None:
        law = self.marginal()
        return None if law is None else law.take(positions)

    def normal_correlation(self, first: Array, second: Array) -> Floats | None:
        """That of the entries at these flat positions, if the entries are jointly normal."""
        return None

    def expectation(
        self, function: Callable[[Floats], Floats], tol: float | None
    ) -> Estimate | None:
        """The mean of a smooth function by this Variable's own quadrature nodes, if it has any.

        `function` maps values of shape (*self.shape, nodes) to any shape (..., nodes).
        """
        return None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def sample(self, size: Size = (), *, rng: Rng = None, workers: int | None = None) -> Array:
        """Random draws, of shape ``(*size, *self.shape)``.

        Parameters
        ----------
        size : int or tuple of int
        rng : int, numpy.random.Generator or None
            Anything that `numpy.random.default_rng` accepts.
        workers : int, optional
            The most threads to use. The draws do not depend on it.

        Examples
        --------
        >>> import posterity as po
        >>> (po.Normal([0, 10], 1) ** 2).sample(5, rng=1).shape
        (5, 2)
        """
        return plan.sample_jointly((self,), size, rng, workers)[0]

    def independent_copy(self) -> Self:
        """A fresh quantity with the same distribution, independent of everything else."""
        return identity.independent_copy(self)

    def sum(self, axis: int | tuple[int, ...] | None = None) -> Variable:
        """The sum over these axes of the batch, draw by draw."""
        return expressions.Reduced(np.add, self, axis)

    def max(self, axis: int | tuple[int, ...] | None = None) -> Variable:
        """The largest entry along these axes of the batch, draw by draw."""
        return expressions.Reduced(np.maximum, self, axis)

    def min(self, axis: int | tuple[int, ...] | None = None) -> Variable:
        """The smallest entry along these axes of the batch, draw by draw."""
        return expressions.Reduced(np.minimum, self, axis)

    def __getitem__(self, key: Any) -> Variable:
        return expressions.index(self, key)

    def __iter__(self) -> Iterator[Variable]:
        if not self.shape:
            raise TypeError("a scalar Variable has no entries to iterate over")
        return (self[position] for position in range(self.shape[0]))

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __xor__, __rxor__ = _operator(np.logical_xor), _operator(np.logical_xor, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__
    __pandas_priority__ = 5000  # so that `column * x` is a Variable, not a column of them

    def __neg__(self) -> Variable:
        return expressions.call_ufunc(np.negative, self)

    def __pos__(self) -> Variable:
        return self

    def __abs__(self) -> Variable:
        return expressions.call_ufunc(np.absolute, self)

    def __invert__(self) -> Variable:
        return expressions.call_ufunc(np.logical_not, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise TypeError(f"{ufunc.__name__} takes Variables only in a plain call; see po.apply")
        return expressions.call_ufunc(ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where and len(args) == 3:
            return expressions.where(*args)
        raise TypeError(
            f"np.{function.__name__} does not take Variables; use po.mean, po.quantile and the "
            "like for summaries, x.sum, x.max or x.min along a batch, or po.apply"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "a Variable is not an array of numbers; use x.sample(size) for draws, "
            "or po.stack to join several Variables"
        )

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Variable is neither true nor false; use po.prob(event), "
            "and write `(a < x) & (x < b)` for `a < x < b`"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a Variable is not one number; use po.mean(x) to summarise it, "
            "and NumPy's functions (np.log) rather than math's to transform it"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return identity.reduce(self)

    def __repr__(self) -> str:
        return f"<{self.kind.value} Variable{f' of shape {self.shape}' if self.shape else ''}>"


# These define subclasses of Variable or walk over them, so they load after it.
from . import expressions, identity, plan  # noqa: E402
