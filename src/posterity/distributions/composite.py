"""Distributions that are made from other distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from .._typing import Array, Numbers, Numeric
from ..errors import ignoring_underflow
from ..graph.expressions import kind_of_function_of
from ..graph.law import Law
from ..graph.variable import Expression
from .base import Distribution
from .family import Family, ScalarFamily
from .form import Form, batch_shape, line_up, some_axes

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
    """Its parameters are its own, and then those of its parts. It is independent of the parts."""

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
        self._shells = [
            (
                type(part),
                {key: x for key, x in vars(part).items() if key not in ("parents", "_token")},
            )
            for part in parts.values()
        ]
        self._forms = forms = [form, *(each.form for each in parts.values())]
        parameters = list(form.parameters) + [
            parameter._replace(name=f"{name}.{parameter.name}")
            for name, part in parts.items()
            for parameter in part.form.parameters
        ]
        joint = Form(partial(_build, forms), tuple(parameters), partial(_check, forms))
        super().__init__(joint, *given, *(x for each in parts.values() for x in each.arguments))
        rank = len(self.event_shape)
        named = [(name, part, rank) for name, part in parts.items()]
        self.batch_shape = batch_shape([*named, ("the parameters", self, rank)])
        self.shape = self.batch_shape + self.event_shape
        own = some_axes(self, slice(self.ndim - rank))
        self.labels = line_up([*named, (form.parameters[0].name, own, 0)], rank)

    @property
    def parameters(self) -> dict[str, Any]:
        """The `distribution` that it modifies, and its own parameters."""
        own = zip(self._forms[0].parameters, self.arguments, strict=False)
        return {"distribution": self.parts[0], **{each.name: value for each, value in own}}

    @property
    def parts(self) -> list[Distribution]:
        """Distributions like those that it was made from."""
        shells = zip(self._shells, _split(self._forms, self.parents)[1:], strict=True)
        return [
            kind.__new__(kind).replaced(**state, parents=() if "law" in state else own)
            for (kind, state), own in shells
        ]
