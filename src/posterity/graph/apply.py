"""A user's own function of Variables."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from .._inputs import unmasked
from .._labels import labels_of, require_same_order
from .._snapshot import Snapshot
from .._typing import Array, Shape
from ..errors import brief, ignoring_underflow
from .batches import first_axis_last, last_axis_first
from .expressions import as_floats, kind_of_function_of
from .plan import sample_jointly
from .variable import Block, Kind, Variable

PILOT_DRAWS = 13  # unlikely to be mistaken for the length of another axis
FEWER_DRAWS = 7  # of those, in a second call that must give them the same results
SOLVER_NOISE = 0.05  # a solver may share its steps among draws, which moves them by less than this


def _check_labels(arguments: tuple[object, ...]) -> None:
    """The function may pair any axis of one argument with any of another, so all must agree."""
    axes = [
        (f"arguments[{place}]", axis)
        for place, argument in enumerate(arguments)
        if isinstance(argument, Variable) or hasattr(type(argument), "__array__")
        for axis in labels_of(argument)
    ]
    for (first, one), (second, other) in combinations(axes, 2):
        if first != second:
            require_same_order(first, one, second, other)


class Applied(Variable):
    def __init__(self, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self.function = Snapshot(function)
        self.parents = tuple(each for each in arguments if isinstance(each, Variable))
        self._fixed = Snapshot(
            {i: each for i, each in enumerate(arguments) if not isinstance(each, Variable)}
        )
        with np.errstate(all="ignore"):
            pilot = self._call(draws := sample_jointly(self.parents, PILOT_DRAWS, 0, 1), None)
            self.shape = pilot.shape[1:]
            self._require_separate_draws(draws, pilot)
        if pilot.dtype.kind == "b":
            self.kind = Kind.EVENT
        else:
            whole = pilot.dtype.kind in "iu"
            self.kind = Kind.DISCRETE if whole else kind_of_function_of(*self.parents)

    def _require_separate_draws(self, draws: list[Array], pilot: Array) -> None:
        """Refuses a function such as `x / x.sum()`, whose result for a draw rests on the others."""
        fewer = self._call([each[:FEWER_DRAWS] for each in draws], self.shape)
        moved = np.abs(np.subtract(fewer, pilot[:FEWER_DRAWS], dtype=float))
        is_moved = (moved > SOLVER_NOISE * np.abs(pilot).max(axis=0)).any()
        # A function with random numbers of its own gives other results every time.
        if is_moved and np.array_equal(self._call(draws, self.shape), pilot, equal_nan=True):
            raise ValueError(
                "the function given to po.apply mixes different draws, which lie on the first "
                "axis; give its sums, sorts and the like another axis, as in x.sum(axis=-1)"
            )

    def _call(self, draws: list[Array], shape: Shape | None) -> Array:
        """The function's results, each of which must have this shape, if that is known."""
        # Copies, since the function may write to its arguments.
        arguments: list[object] = [np.array(each, order="K") for each in draws]
        for place, fixed in self._fixed.value.items():
            arguments.insert(place, fixed)
        result = unmasked(self.function(*arguments))
        if result.dtype.kind not in "biuf":
            raise TypeError(f"the function given to po.apply returned {result.dtype}, not numbers")
        if result.shape != (len(draws[0]), *(result.shape[1:] if shape is None else shape)):
            raise ValueError(
                f"the function given to po.apply returned shape {result.shape} for "
                f"{len(draws[0])} draws; it must keep the draws on the first axis, and only there"
            )
        return result

    def draw_block(self, block: Block, *parents: Array) -> Array:
        result = self._call(list(map(last_axis_first, parents)), self.shape)
        return first_axis_last(result if result.dtype == np.bool_ else as_floats(result))


@ignoring_underflow
def apply(function: Callable[..., object], *arguments: object) -> Variable:
    """The Variable that `function` makes of these Variables.

    Parameters
    ----------
    function : callable
        Gets an array of shape ``(draws, *x.shape)`` for each Variable `x`, and any other argument
        as it is. It returns one result for each draw on the first axis, and must treat each draw
        by itself. It is called here on a few draws to check that and to learn its shape, and later
        from several threads.
    *arguments
        Variables, and anything else. Arrays and containers are copied, as are those that
        `function` reads from outside, so changing them later does not change the result.

    Examples
    --------
    >>> import numpy as np, posterity as po
    >>> po.apply(lambda x: np.median(x, axis=1), po.Normal(np.zeros(5), 1)).shape
    ()
    """
    if not callable(function):
        raise TypeError(f"po.apply needs a function first, not {brief(function)}")
    if not any(isinstance(each, Variable) for each in arguments):
        raise TypeError("po.apply needs at least one Variable after the function")
    _check_labels(arguments)
    return Applied(function, arguments)
