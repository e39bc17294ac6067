"""The Variable class: what users can do with one, and what each kind of one provides."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias, TypeVar, cast

import numpy as np

from .._kernels.graph.schedule import Block as Block
from .._labels import Labels
from .._typing import Array, Floats, Numbers, Rng, Shape, Size
from ..estimate import Estimate
from . import identity, plan
from .law import Law
from .operations import Kind as Kind
from .operations import Operation
from .ranges import ANYWHERE, UNIT, Range
from .tails import Tails, bounded

if TYPE_CHECKING:
    from .analysis import Analysis

Expression: TypeAlias = "Numbers | Variable"
Builder = TypeVar("Builder", bound=Callable[..., object])
Axes: TypeAlias = int | tuple[int, ...] | None

DISTRIBUTION_METHODS = (
    *("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"),
    *("mean", "var", "std", "median", "mode", "support", "truncate", "iid", "ordered"),
)
OFTEN_TRIED = (
    *("quantile", "interval", "hdi", "hdr", "sd", "prob", "summary", "describe", "plot", "hist"),
    *("rvs", "draws", "value", "values", "error", "update", "parameters", "to_numpy", "dtype"),
)
# What builds the result of each NumPy function on Variables. `np.ufunc` stands for any other ufunc.
_BUILDERS: dict[object, Callable[..., Variable]] = {}


def implements(*functions: object) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        _BUILDERS.update(dict.fromkeys(functions, cast(Callable[..., Variable], builder)))
        return builder

    return register


def implementation(function: object) -> Callable[..., Any]:
    """What a higher layer has registered with `implements`."""
    return _BUILDERS[function]


class Recipe(NamedTuple):
    """Draws are `draw(block, *draws of inputs)`, from the random stream that `owner` has."""

    draw: Callable[..., Array]
    inputs: tuple[Variable, ...]
    owner: Variable


def _call(ufunc: np.ufunc, *operands: object) -> Variable:
    build = _BUILDERS.get(ufunc)
    return build(*operands) if build else _BUILDERS[np.ufunc](ufunc, *operands)


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Variable, object], Variable]:
    def operate(self: Variable, other: object) -> Variable:
        return _call(ufunc, other, self) if reflected else _call(ufunc, self, other)

    return operate


class Locator:
    """Indexes a Variable by the labels along its axes, as ``x.loc["Leeds"]``."""

    def __init__(self, whole: Variable) -> None:
        self.whole = whole

    def __getitem__(self, key: object) -> Variable:
        return _BUILDERS[Locator](self.whole, key)


class Variable:
    """An uncertain quantity, or a batch of them.

    Arithmetic, comparisons, ``& | ~``, ``@``, indexing, ``np.where`` and elementwise ufuncs give
    new Variables. One object is one random quantity, so ``x - x`` is 0.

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

    # A Variable never changes, and refers to other Variables only through `parents`. So the
    # analysis can keep its findings in slots, which copies and pickles leave behind.
    # Inside the library, draws have the shape (*shape, draws): with the draws last, NumPy's
    # broadcasting lines batches up by itself and inner loops are long.
    __slots__ = (
        *("__dict__", "__weakref__"),
        *("_known_atoms", "_known_range", "_known_spacing", "_known_tails", "_known_whole"),
    )
    shape: Shape = ()
    parents: tuple[Variable, ...] = ()
    labels: Labels = ()  # of its last axes; `labels_of` reads them
    title = ""  # what tables and pictures call it, if it is a fit's parameter or a named column
    kind = Kind.REAL
    function: Any = None  # what it calls on its parents, if anything
    operation: Operation | None = None  # what is known of that function, if it is elementwise
    is_entrywise = False  # whether it is a fixed function of the same entry of each parent
    only_moves_entries = False  # whether each entry is some entry of a parent
    is_random = False  # whether it adds randomness to its parents'
    is_continuous = False  # whether no single value has positive probability, given its parents
    is_comparison = False  # whether it is a comparison of its two parents
    is_stored = False  # whether it is a table of draws
    is_deferred = False  # whether it is a table of segments that are fitted on demand
    is_missing = False  # whether it stands for a segment that could not be fitted
    pairing: Hashable = None  # tables with the same one pair by row, and others are independent
    has_independent_entries = False  # whether each entry rests on just that entry of its parents
    batch_shape: Shape = ()  # the leading axes along which it is independent, given its parents
    parent_ranks: Sequence[int] = ()  # how many last axes of each parent make one value, if any
    tail_bound: Tails | None = None  # known from elsewhere, as a posterior's is from its prior
    is_approximate = False  # whether it stands in for a posterior, as a Laplace fit does

    def __new__(cls, *_: object, **__: object) -> Self:
        node = object.__new__(cls)
        if cls.is_random:  # any other node is the same quantity as a copy on the same parents
            identity.keep_through_fork(node)
        return node

    # What the library asks of a node. The methods for users start at `ndim`.

    def replaced(self, **attributes: object) -> Self:
        """A new quantity that is like this one but for these attributes."""
        other = self.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        vars(other).pop("_token", None)
        return other

    def with_parents(self, parents: tuple[Variable, ...]) -> Self:
        """The same function of other parents; itself, if they are its own."""
        unchanged = all(map(operator.is_, parents, self.parents))
        return self if unchanged else self.replaced(parents=parents)

    def aligned_axis(self, axis: int, place: int) -> int:
        """The axis of `parents[place]` that runs along this one. It is negative if none does."""
        batch = self.ndim if self.is_entrywise else len(self.batch_shape)
        rank = self.parent_ranks[place] if self.parent_ranks else 0
        return axis + self.parents[place].ndim - rank - batch if axis < batch else -1

    def restricted(self, positions: Array, parents: tuple[Variable, ...]) -> Variable:
        """Its entries at these flat positions, as a new quantity on their `parents`' entries."""
        return self.replaced(parents=parents, shape=positions.shape, labels=())

    def draw_block(self, block: Block, *parents: Array) -> Array:
        """Draws, given the parents' draws, which it must not change."""
        raise TypeError(f"{self!r} cannot be drawn from")

    def range_given(self, *parents: Range) -> Range:
        """What its entries can take, if its parents keep to these ranges."""
        return UNIT if self.kind is Kind.EVENT else ANYWHERE

    def tails_given(self, analysis: Analysis) -> Tails:
        """Its tail classes; the `analysis` has its parents', and adds what its range shows."""
        return bounded(0.0, 1.0) if self.kind is Kind.EVENT else Tails()

    def check_approximation(self) -> None:
        """Warns, once, if it `is_approximate` and is far from what it stands for."""

    def resolve(self, outputs: Sequence[Variable]) -> Sequence[Variable]:
        """The outputs without any ancestor that `is_deferred`; only such a one is asked."""
        return outputs

    def shortcut(self) -> Recipe | None:
        """A way to draw it that is more exact or quicker than `draw_block`."""
        return None

    def transformed_recipe(self, function: Callable[..., Any]) -> Recipe | None:
        """A way to draw `function(self)` that is more exact than transforming the draws."""
        return None

    def marginal(self) -> Law | None:
        """The law of each entry, with every ancestor integrated out, if that is known."""
        return None

    def marginal_at(self, positions: Array) -> Law | None:
        """The `marginal` of the entries at these flat positions."""
        law = self.marginal()
        return None if law is None else law.take(positions)

    def normal_correlation(self, first: Array, second: Array) -> Floats | None:
        """The correlation of the entries at these flat positions, if they are jointly normal."""
        return None

    def expectation(
        self,
        function: Callable[[Floats], Floats],
        tol: float | None,
        steps: Sequence[Variable] = (),
        floor: float = 0.0,
    ) -> Estimate | None:
        """The mean of a smooth function by this Variable's own quadrature nodes, if it has any.

        `function` maps values of shape (*self.shape, nodes) to any shape (..., nodes). If it
        evaluates an expression, `steps` are that one's nodes, which tell of narrow features. An
        absolute error of `floor` is always small enough.
        """
        return None

    @property
    def is_count(self) -> bool:
        """Whether it is a source of randomness that takes only whole numbers."""
        return self.is_random and self.kind is Kind.DISCRETE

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

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Variable:
        """The sum over these axes of the batch, draw by draw."""
        return _BUILDERS[np.sum](self, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Variable:
        """The largest entry along these axes of the batch, draw by draw."""
        return _BUILDERS[np.max](self, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Variable:
        """The smallest entry along these axes of the batch, draw by draw."""
        return _BUILDERS[np.min](self, axis, keepdims=keepdims)

    @property
    def T(self) -> Variable:
        """The batch with its axes reversed."""
        return _BUILDERS[np.transpose](self)

    @property
    def loc(self) -> Locator:
        """Indexes by label, where `[]` indexes by position.

        Examples
        --------
        >>> import pandas as pd, posterity as po
        >>> po.mean((po.Normal(0, 1) + pd.Series({"Leeds": 3, "York": 5})).loc["York"])
        5 (exact)
        """
        return Locator(self)

    def __getitem__(self, key: object) -> Variable:
        return _BUILDERS[operator.getitem](self, key)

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
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __xor__, __rxor__ = _operator(np.logical_xor), _operator(np.logical_xor, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__
    __pandas_priority__ = 5000  # so that `column * x` is a Variable, not a column of them

    def __neg__(self) -> Variable:
        return _call(np.negative, self)

    def __pos__(self) -> Variable:
        return self

    def __abs__(self) -> Variable:
        return _call(np.absolute, self)

    def __invert__(self) -> Variable:
        return _call(np.logical_not, self)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> Variable:
        if method != "__call__" or options:
            raise TypeError(
                f"{ufunc.__name__} takes Variables only in a plain call; for `array += x`, write "
                "`array = array + x`, and otherwise see po.apply"
            )
        return _call(ufunc, *inputs)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> Any:
        if function not in _BUILDERS:
            raise TypeError(
                f"np.{function.__name__} does not take Variables; use po.mean, po.quantile and the "
                "like for summaries, x.sum, x.max or x.min along a batch, or po.apply"
            )
        return _BUILDERS[function](*args, **kwargs)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "a Variable is not an array of numbers; use x.sample(size) for draws, po.stack to join "
            "Variables or numbers, and po.apply for a function of arrays. Give a DataFrame on the "
            "left of one as .to_numpy(), or among a Model's covariates"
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

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return identity.reduce(self)

    def __repr__(self) -> str:
        return f"<{self.kind.value} Variable{f' of shape {self.shape}' if self.shape else ''}>"


def sample(
    *variables: Variable, size: Size = (), rng: Rng = None, workers: int | None = None
) -> tuple[Array, ...]:
    """Joint draws of several Variables, as a tuple of arrays; see `Variable.sample`.

    Examples
    --------
    >>> import posterity as po
    >>> x = po.Normal(0, 1)
    >>> draws, doubled = po.sample(x, 2 * x, size=100, rng=1)
    >>> bool((doubled == 2 * draws).all())
    True
    """
    if not variables or not all(isinstance(each, Variable) for each in variables):
        raise TypeError("po.sample takes one or more Variables; give the size as size=")
    return tuple(plan.sample_jointly(variables, size, rng, workers))


class _DistributionMethod(NamedTuple):
    """Gives a shifted or scaled distribution that method of a distribution.

    A `__getattr__` could do so too, but it would slow every other attribute of every Variable.
    """

    name: str

    def __get__(self, x: Variable | None, owner: type) -> object:
        is_method = x is not None and self.name in DISTRIBUTION_METHODS
        if not is_method or (distribution := _BUILDERS["as_distribution"](x)) is None:
            raise AttributeError(
                f"this Variable has no attribute {self.name!r}"
                f"{', as it is no distribution' * is_method}; use po.mean(x), po.prob(x > 0), "
                "po.quantile(x, q), po.plot.density(x) and the like, or np.mean(x) along a batch"
            )
        return getattr(distribution, self.name)


for _name in DISTRIBUTION_METHODS + OFTEN_TRIED:
    setattr(Variable, _name, _DistributionMethod(_name))
