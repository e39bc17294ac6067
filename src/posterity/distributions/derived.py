"""Distributions that are made from others: what they share, and shifted and scaled ones."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._inputs import FINITE, POSITIVE
from .._typing import Array, Numbers, Numeric, Shape
from ..errors import ignoring_underflow
from ..graph import tails as algebra
from ..graph.analysis import is_whole
from ..graph.bijectors import Affine, Chain, every, extend
from ..graph.expressions import Constant, Elementwise, as_variable, kind_of_function_of
from ..graph.law import Law
from ..graph.variable import Expression, Variable, implements
from .base import Distribution
from .family import Family, ScalarFamily, Seed, TailsOf
from .form import Form, form_of, line_up, some_axes
from .guards import log_of
from .transformed import Transformed

Item = TypeVar("Item")
TRAITS = "discrete", "has_atoms", "closed_support", "is_unimodal", "is_log_concave", "has_kinks"


def _split(forms: Sequence[Form], values: Sequence[Item]) -> list[Sequence[Item]]:
    """The values that belong to each form."""
    ends = accumulate((len(each.parameters) for each in forms), initial=0)
    return [values[start:end] for start, end in pairwise(ends)]


def _build(forms: Sequence[Form], *values: Expression) -> Family:
    own, *others = _split(forms, values)
    parts = [each.build(*theirs) for each, theirs in zip(forms[1:], others, strict=True)]
    return forms[0].build(*parts, *own)


def _check(forms: Sequence[Form], *values: Expression) -> None:
    for each, own in zip(forms, _split(forms, values), strict=True):
        if each.check:
            each.check(*own)


def equals(value: object, number: float) -> bool:
    return isinstance(value, float) and value == number


def require_single_numbers(purpose: str, x: Distribution) -> None:
    if x.event_shape or not x.normalized:
        raise TypeError(f"{purpose} needs a proper distribution of single numbers, not {x!r}")


class DerivedFamily(ScalarFamily):
    """A family that modifies the law `base`, and keeps its traits."""

    base: ScalarFamily

    has_atoms = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = self.base.method
        for trait in TRAITS:
            setattr(self, trait, getattr(self, trait) or getattr(self.base, trait))

    def log_share(self) -> Numbers:
        """The log of the probability of `base` that it keeps."""
        return 0.0

    def marginal(self, positions: Array | None) -> Law | None:
        """A derived mixture is read as a mixture, so that no quadrature misses a narrow part."""
        mixture: Any = self.base.marginal(None)
        if mixture is None or self.discrete or not mixture.components:
            return mixture and super().marginal(positions)
        laws = [replace(self, base=each) for each in mixture.components]
        with np.errstate(all="ignore"):
            shares = [np.exp(each.log_share() - self.log_share()) for each in laws]
        kept = [number for number, share in enumerate(shares) if np.any(share)]
        weights = [mixture.weights[number] * shares[number] for number in kept]
        return type(mixture)(weights, [laws[number] for number in kept]).marginal(positions)


class Composite(Distribution):
    """A distribution built on others, its parts, of whose values it is independent.

    Its form lists its own parameters and then each part's, so it shares any uncertain ones.
    """

    is_count = False

    @ignoring_underflow
    def __init__(
        self, form: Form, given: Sequence[Numeric], parts: Mapping[str, Distribution]
    ) -> None:
        """`form.build` takes the parts' Families, and then the `given` parameters."""
        first = next(iter(parts.values()))
        self.event_shape, self.entry_names = first.event_shape, first.entry_names
        self.constraint = first.constraint
        self.kind = kind_of_function_of(*parts.values())
        self.is_continuous = all(each.is_continuous for each in parts.values())
        self.is_count = all(each.is_count for each in parts.values())
        # A Variable may refer to others only through its parents, so the parts are kept without.
        self._parts = [part.replaced(parents=()) for part in parts.values()]
        self._forms = forms = [form, *(each.form for each in parts.values())]
        parameters = list(form.parameters) + [
            parameter._replace(name=f"{name}.{parameter.name}")
            for name, part in parts.items()
            for parameter in part.form.parameters
        ]
        joint = Form(partial(_build, forms), tuple(parameters), partial(_check, forms))
        super().__init__(joint, *given, *(x for each in parts.values() for x in each.arguments))
        rank = len(self.event_shape)
        own = some_axes(self, slice(self.ndim - rank))
        named = [(name, part, part, rank) for name, part in parts.items()]
        self.batch_shape, self.labels = line_up([*named, (parameters[0].name, own, own, 0)], rank)
        self.shape = self.batch_shape + self.event_shape

    @property
    def parameters(self) -> dict[str, Any]:
        """The `distribution` that it modifies, and its own parameters."""
        own = zip(self._forms[0].parameters, self.arguments, strict=False)
        return {"distribution": self.parts[0], **{each.name: value for each, value in own}}

    @property
    def parts(self) -> list[Distribution]:
        """Distributions like those that it was made from."""
        pairs = zip(self._parts, _split(self._forms, self.parents)[1:], strict=True)
        return [part.replaced(parents=() if part.law else own) for part, own in pairs]


class AffineLaw(Transformed, DerivedFamily):
    """The law of `shift + scale * X` if it `rises`, or else of `shift - scale * X`."""

    scale: Numbers
    shift: Numbers
    rises: bool = True

    def forward(self, x: Numbers) -> Numbers:
        if equals(x, 0.0):  # so that an end of the support is the parameter `shift` itself
            return self.shift
        if isinstance(x, float) and np.isinf(x):
            return x if self.rises else -x
        return self.shift + self.scale * x if self.rises else self.shift - self.scale * x

    def backward(self, x: Numbers) -> Numbers:
        gap = x - self.shift if self.rises else self.shift - x
        return gap if equals(self.scale, 1.0) else gap / self.scale

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        draws = self.base.draw(rng, batch, workers)
        return np.asarray(self.forward(draws), draws.dtype)

    def support(self) -> tuple[Numbers, Numbers]:
        low, high = map(self.forward, self.base.support())
        return (low, high) if self.rises else (high, low)

    def logpdf(self, x: Numbers) -> Numbers:
        return self.base.logpdf(self.backward(x)) - log_of(self.scale)

    def probability_error(self, x: Numbers) -> Numbers:
        return self.base.probability_error(self.backward(x))

    def mean(self) -> Numbers | None:
        return None if (mean := self.base.mean()) is None else self.forward(mean)

    def std(self) -> Numbers | None:
        return None if (sd := self.base.std()) is None else self.scale * sd

    def mode(self) -> Numbers:
        return self.forward(self.base.mode())

    def landmarks(self) -> list[float]:
        return [float(np.mean(self.forward(x))) for x in self.base.landmarks()]

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        standard = algebra.scaled(self.base.tail_classes(of), 1.0 if self.rises else -1.0)
        return algebra.location_scale(of(self.shift), of(self.scale), standard)

    def unconstrained(self) -> tuple[Law, Chain]:
        if self.discrete:
            return self, ()
        core, chain = self.base.unconstrained()
        return core, extend(chain, [Affine(self.scale if self.rises else -self.scale, self.shift)])


class Shifted(Composite):
    """A new Variable with the law of a distribution that is shifted and scaled."""

    def __init__(
        self, distribution: Distribution, scale: Expression, shift: Expression, rises: bool
    ) -> None:
        require_single_numbers("a shift or a scale", distribution)
        whole = is_whole(as_variable("shift", shift)) and rises and equals(scale, 1.0)
        if not (distribution.is_continuous or (distribution.is_count and whole)):
            raise TypeError(
                f"{distribution!r} takes separate values, so only counts plus a whole number are "
                "a distribution; shift or scale the data, or a Mixture's components, instead"
            )
        own = form_of(partial(AffineLaw, rises=rises), scale=POSITIVE, shift=FINITE)
        super().__init__(own, [scale, shift], {"distribution": distribution})
        self._rises = rises

    @property
    def parameters(self) -> dict[str, Any]:
        given = super().parameters
        return given if self._rises else given | {"scale": -given["scale"]}


class _Map(NamedTuple):
    """The arguments of `Shifted`, as far as they have been read from an expression."""

    distribution: Distribution
    scale: Expression = 1.0
    shift: Expression = 0.0
    rises: bool = True

    def plus(self, other: Expression) -> _Map:
        return self._replace(shift=other if equals(self.shift, 0.0) else self.shift + other)

    def times(self, factor: Expression) -> _Map:
        """A factor that is a Variable must be positive."""
        negative = not isinstance(factor, Variable) and every(factor < 0)
        size = -factor if negative else factor
        shift = self.shift if equals(self.shift, 0.0) else self.shift * factor
        scale = size if equals(self.scale, 1.0) else self.scale * size
        return _Map(self.distribution, scale, shift, self.rises != negative)


def _read(x: Variable, known: Container[Variable], depth: int = 20) -> _Map | None:
    if isinstance(x, Distribution):
        return None if x in known else _Map(x)
    if not isinstance(x, Elementwise) or x in known or not depth:
        return None
    maps = [_read(parent, known, depth - 1) for parent in x.parents]
    found = [(place, each) for place, each in enumerate(maps) if each is not None]
    if len(found) != 1:
        return None
    ((place, inner),), operand = found, x.parents[-1 - found[0][0]]
    other = operand.value if isinstance(operand, Constant) else operand
    if x.function is np.negative:
        return inner.times(-1.0)
    if x.function is np.add:
        return inner.plus(other)
    if x.function is np.subtract:
        return inner.times(-1.0).plus(other) if place else inner.plus(-other)
    if x.function is np.multiply:
        return inner.times(other)
    return inner.times(1 / other) if x.function is np.divide and not place else None


@implements("as_distribution")
def as_distribution(x: object, known: Container[Variable] = ()) -> Distribution | None:
    """x itself if it is a distribution, or the distribution of one that is shifted and scaled.

    The `known` Variables, such as a model's parameters, may be in the shift and the scale.
    """
    if isinstance(x, Distribution):
        return x
    if not isinstance(x, Variable) or (found := _read(x, known)) is None:
        return None
    return Shifted(*found).labelled(x.labels)
