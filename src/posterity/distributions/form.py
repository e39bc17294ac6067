"""How a distribution's parameters are named, checked and turned into its Family."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs import FINITE as FINITE  # the domains that a family outside the package needs
from .._inputs import POSITIVE as POSITIVE
from .._inputs import PROBABILITY as PROBABILITY
from .._inputs import (
    TINIEST,
    Domain,
    common_shape,
    first_entry,
    numbers,
    paired_shape,
    shape_of,
)
from .._labels import Labels, common_labels, labels_of
from .._typing import Array, Numbers, Numeric, Shape
from ..graph.arrays import holds_variables, stack
from ..graph.expressions import Constant
from ..graph.variable import Expression, Variable
from .family import Family
from .guards import Bounds, guarded

# A name, a value as it was given, the same once checked, and its rank as in `Parameter`.
Named: TypeAlias = tuple[str, Numeric, Expression, int]


class Parameter(NamedTuple):
    name: str
    domain: Domain
    rank: int = 0  # 1 for a vector, 2 for a matrix


class Form(NamedTuple):
    """One way to write a distribution. It holds no Variable."""

    build: Callable[..., Family]
    parameters: tuple[Parameter, ...]
    # Raises if parameters that are each valid do not go together.
    check: Callable[..., None] | None = None
    # The shape of one value, if that is a vector whose length follows from the parameters.
    event_shape: Callable[..., Shape] | None = None

    def with_draws_inside(self, draws: Iterable[Numbers]) -> list[Numbers]:
        return [draws_inside(x, p.rank) for x, p in zip(draws, self.parameters, strict=True)]

    def given_draws(self, draws: tuple[Numbers, ...]) -> Family:
        """The Family at parameters that have their draws last, which join its batch axes."""
        values = self.with_draws_inside(draws)
        for value, (name, domain, _) in zip(values, self.parameters, strict=True):
            if not domain.holds(value) and not _closed(domain).holds(value):
                bad = np.asarray(value)[_closed(domain).excludes(value)][0]
                raise ValueError(
                    f"{name} must be {domain.requirement}, but the Variable given for it takes the "
                    f"value {bad:.6g}"
                )
        if self.check:
            self.check(*values)
        return self.build(*values)

    def guarded(self, arguments: Iterable[Expression], bounds: Bounds) -> Family:
        """The Family at parameters that may be Variables, each NaN outside its domain."""
        pairs = zip(self.parameters, arguments, strict=True)
        return self.build(*[guarded(name, x, domain, bounds) for (name, domain, _), x in pairs])


def _closed(domain: Domain) -> Domain:
    """The domain with its open ends, onto which draws can round. The kernels give limits there."""
    low = 0.0 if domain.low == TINIEST else domain.low
    return replace(domain, low=low, high=max(domain.high, 1.0))


def form_of(
    build: Callable[..., Family], check: Callable[..., None] | None = None, **domains: Domain
) -> Form:
    """The form whose parameters are single numbers, with these names and domains."""
    return Form(build, tuple(Parameter(*named) for named in domains.items()), check)


def checked(name: str, value: Numeric, domain: Domain, *, keep: bool = True) -> Any:
    """A Variable as it is, lists that hold Variables stacked, and numbers checked."""
    if isinstance(value, Variable):
        return value
    if holds_variables(value):
        return stack(value)
    return numbers(name, value, domain, keep=keep)


def some_axes(value: Numeric, axes: slice) -> Variable:
    """A stand-in with the shape and the labels of these axes of a labelled value."""
    return Constant(0.0).replaced(shape=value.shape[axes], labels=labels_of(value)[axes])


def line_up(named: Iterable[Named], event_rank: int) -> tuple[Shape, Labels]:
    """The batch shape of a result from these inputs, and the labels of all its axes."""
    batches, labelled, scalars = {}, [], {}
    for name, given, value, rank in named:
        shape = shape_of(value)
        if len(shape) < rank:
            raise ValueError(f"{name} must be a {('vector', 'matrix')[rank - 1]}, but has {shape=}")
        if len(shape) > rank:
            batches[name] = shape[: len(shape) - rank]
        if shape and not isinstance(given, np.ndarray) and labels_of(given):
            labelled.append((name, given, rank))
        if not rank:
            scalars[name] = value
    if len(shapes := set(batches.values())) > 1:
        shapes = {common_shape({name: SimpleNamespace(shape=x) for name, x in batches.items()})}
    if labelled and any(hasattr(x, "columns") and x.shape[1:] == (1,) for _, x, _ in labelled):
        paired_shape(scalars, tables=True)  # refuses a table of one column against a column
    return shapes.pop() if shapes else (), _labels(labelled, event_rank) if labelled else ()


def _labels(labelled: list[tuple[str, Numeric, int]], event_rank: int) -> Labels:
    """Raises if the same labels are in different orders."""
    batch = common_labels(
        {name: some_axes(x, slice(-rank)) if rank else x for name, x, rank in labelled}
    )
    entries = {}
    for name, x, rank in labelled:
        for axis in range(x.ndim - rank, x.ndim):
            title = name if rank == 1 else f"axis {axis} of {name}"
            entries[title] = some_axes(x, slice(axis, axis + 1))
    return batch + (common_labels(entries) or (None,)) * event_rank


def as_parents(values: Iterable[Expression]) -> tuple[Variable, ...]:
    return tuple(value if isinstance(value, Variable) else Constant(value) for value in values)


def draws_inside(draws: Numbers, rank: int) -> Numbers:
    """(*batch, *event, draws) as floats of shape (*batch, draws, *event)."""
    if isinstance(draws, float):
        return draws
    return (np.moveaxis(draws, -1, -1 - rank) if rank else draws).astype(float, copy=False)


def draws_outside(values: Array, rank: int) -> Array:
    """The inverse of `draws_inside`."""
    return np.moveaxis(values, -1 - rank, -1) if rank else values


def require_below(low_name: str, low: Numbers, high_name: str, high: Numbers) -> None:
    if (bad := np.greater_equal(low, high)).any():
        raise ValueError(
            f"{first_entry(low_name, low, bad)} must be below {first_entry(high_name, high, bad)}"
        )
