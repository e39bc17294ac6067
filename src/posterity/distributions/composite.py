"""Distributions that are made from other distributions."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from .._typing import Array, Shape
from ..errors import ignoring_underflow
from ..graph.expressions import kind_of_function_of
from ..graph.law import Law
from ..graph.variable import Kind
from .base import Distribution
from .family import Family, ScalarFamily
from .form import Form, batch_shape, line_up, some_axes


def _split(forms: Sequence[Form], values: Sequence[Any]) -> list[Sequence[Any]]:
    """The values that belong to each form."""
    ends = accumulate((len(each.parameters) for each in forms), initial=0)
    return [values[start:end] for start, end in pairwise(ends)]


def _build(forms: Sequence[Form], *values: Any) -> Family:
    own, *others = _split(forms, values)
    parts = [each.build(*theirs) for each, theirs in zip(forms[1:], others, strict=True)]
    return forms[0].build(parts, *own)


def _check(forms: Sequence[Form], *values: Any) -> None:
    for each, own in zip(forms, _split(forms, values), strict=True):
        if each.check:
            each.check(*own)


def _without_parents(part: Distribution) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name not in ("parents", "_token")}


def require_single_numbers(purpose: str, distribution: Distribution) -> None:
    if distribution.event_shape or not distribution.normalized:
        raise TypeError(
            f"{purpose} needs a proper distribution of single numbers, not {distribution!r}"
        )


class DerivedFamily(ScalarFamily):
    """A family that modifies the law `base`, and keeps its traits."""

    base: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        for trait in ("discrete", "closed_support", "is_unimodal", "is_log_concave", "has_kinks"):
            setattr(self, trait, getattr(self, trait) or getattr(self.base, trait))

    def marginal(self, positions: Array | None) -> Law | None:
        # A quadrature takes a law without components to have one peak, and could miss a spike.
        return None if self.base.components and not self.discrete else super().marginal(positions)

    @property
    def has_atoms(self) -> bool:
        return bool(self.base.has_atoms)

    @property
    def has_moments(self) -> bool:
        return super().has_moments and self.base.has_moments


class Composite(Distribution):
    """Its parameters are its own, and then those of its parts. It is independent of the parts."""

    @ignoring_underflow
    def __init__(self, form: Form, given: Sequence[Any], parts: Mapping[str, Distribution]) -> None:
        """`form.build` takes a list of the parts' Families, and then the `given` parameters."""
        first = next(iter(parts.values()))
        self.event_shape, self.entry_names = first.event_shape, first.entry_names
        self.constraint = first.constraint
        self._kind = kind_of_function_of(*parts.values())
        self._is_continuous = all(each.is_continuous for each in parts.values())
        self._is_count = all(each.is_count for each in parts.values())
        # A Variable may refer to others only through its parents, so the parts are kept without.
        self._shells = [(type(each), _without_parents(each)) for each in parts.values()]
        self._forms = forms = [form, *(each.form for each in parts.values())]
        parameters = [
            parameter._replace(name=f"{name}.{parameter.name}")
            for name, part in parts.items()
            for parameter in part.form.parameters
        ]
        joint = Form(
            partial(_build, forms), (*form.parameters, *parameters), partial(_check, forms)
        )
        super().__init__(joint, *given, *(x for each in parts.values() for x in each.arguments))
        rank = len(self.event_shape)
        named = [(name, part, rank) for name, part in parts.items()]
        self.batch_shape = batch_shape([*named, ("the parameters", self, rank)])
        self.shape = self.batch_shape + self.event_shape
        own = some_axes(self, slice(self.ndim - rank))
        self.labels = line_up([*named, (form.parameters[0].name, own, 0)], rank)

    def _event_shape_of(self, *values: Any) -> Shape:
        return self.event_shape

    @property
    def kind(self) -> Kind:  # type: ignore[override]
        return self._kind

    @property
    def is_continuous(self) -> bool:  # type: ignore[override]
        return self._is_continuous

    @property
    def is_count(self) -> bool:
        return self._is_count

    @property
    def parameters(self) -> dict[str, Any]:
        """The `distribution` that it modifies, and its own parameters."""
        own = zip(self._forms[0].parameters, self.arguments, strict=False)
        return {"distribution": self.parts[0], **{each.name: value for each, value in own}}

    @property
    def parts(self) -> list[Distribution]:
        """Distributions like those that it was made from."""
        parts, parents = [], _split(self._forms, self.parents)[1:]
        for (kind, state), own in zip(self._shells, parents, strict=True):
            parts.append(
                kind.__new__(kind).replaced(**{**state, "parents": () if "law" in state else own})
            )
        return parts
