"""The law of a simple map of a quantity whose law is known."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Array, Shape
from ...distributions.cores import core_of
from ...distributions.mixture import MixtureLaw
from ...graph import bijectors
from ...graph.batches import flatten, take_law, take_values
from ...graph.bijectors import Affine, Chain, Curve, Operation, every
from ...graph.inversion import Inversion, invert
from ...graph.law import Law, Measured, Values

DOMAINS = {Curve.LOG: (0.0, np.inf), Curve.LOG1P: (-1.0, np.inf), Curve.LOGIT_EXP: (-np.inf, 0.0)}


def either_side(measure: Callable[[bool], Measured], upper: Any) -> Measured:
    """`measure(upper)`, where `upper` may differ between entries."""
    if not isinstance(upper, np.ndarray):
        return measure(bool(upper))
    above, below = measure(True), measure(False)
    value, error = (np.where(upper, a, b) for a, b in zip(above[:2], below[:2], strict=True))
    return Measured(value, error, above.evaluations + below.evaluations)


class Derived(Law):
    """A law that finds each value together with its error, by its `measure_` methods."""

    def tail(self, x: Values, upper: bool) -> Values:
        return self.measure_tail(x, upper).value

    def quantile(self, q: Values, upper: bool) -> Values:
        return self.measure_quantile(q, upper).value

    def probability_error(self, x: Values) -> Values:
        return self.measure_tail(x, False).error


class Mapped(Derived):
    """The law of `chain` applied to a continuous quantity whose law is `base`."""

    def __init__(self, base: Law, chain: Chain) -> None:
        self.base, self.chain = base, chain
        self.method, self.evaluations = base.method, base.evaluations
        self.density_error_factor = base.density_error_factor

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        numbers = (each for step in self.chain if isinstance(step, Affine) for each in step)
        shapes = {self.base.shape, *(getattr(each, "shape", ()) for each in numbers)}
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def forward(self, x: Values) -> Values:
        return bijectors.forward(self.chain, x)

    def support(self) -> tuple[Values, Values]:
        one, other = map(self.forward, self.base.support())
        return np.minimum(one, other), np.maximum(one, other)

    def logpdf(self, x: Values) -> Values:
        inner = bijectors.backward(self.chain, x)
        result = self.base.logpdf(inner) - bijectors.log_slope(self.chain, inner)
        return np.where(np.isinf(inner), -np.inf, result)

    def _cut(self, x: Values) -> Values:
        """The base is at most this just where the map is at most x, or if it falls, above x."""
        return bijectors.backward(self.chain, x)

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        cut = self._cut(x)
        sides = bijectors.rising(self.chain) == upper
        return either_side(lambda side: self.base.measure_tail(cut, side), sides)

    def _base_quantile(self, q: Values, upper: bool) -> Measured:
        sides = bijectors.rising(self.chain) == upper
        return either_side(lambda side: self.base.measure_quantile(q, side), sides)

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        inner, error, evaluations = self._base_quantile(q, upper)
        value = self.forward(inner)
        if self.method != "exact" and not self.discrete:
            rounding = 4e-16 * (np.abs(value) + np.abs(bijectors.split_affine(self.chain)[1].shift))
            error = error * np.exp(bijectors.log_slope(self.chain, inner)) + rounding
        return Measured(value, error, evaluations)

    def take(self, positions: Array) -> Law:
        base = take_law(self.base, self.shape, positions)
        return Mapped(base, bijectors.take_chain(self.chain, self.shape, positions))


class MappedCount(Mapped):
    """A simple map of a count. Its values need not be whole numbers.

    They come from the `operations` as written, so that ties fall just as they do among draws.
    """

    discrete = True

    def __init__(self, base: Law, chain: Chain, operations: tuple[Operation, ...]) -> None:
        super().__init__(base, chain)
        self.operations = operations

    def forward(self, x: Values) -> Values:
        for operation in self.operations:
            x = operation(x)
        return x

    def _nearest(self, x: Values) -> Values:
        return np.clip(np.round(bijectors.backward(self.chain, x)), *self.base.support())

    def logpdf(self, x: Values) -> Values:
        count = self._nearest(x)
        return np.where(self.forward(count) == x, self.base.logpdf(count), -np.inf)

    def _cut(self, x: Values) -> Values:
        count = self._nearest(x)
        return count - 1.0 * ((self.forward(count) <= x) != bijectors.rising(self.chain))

    def _base_quantile(self, q: Values, upper: bool) -> Measured:
        # Where a falling map reaches q exactly, its least such value is the base's next one.
        falling = np.logical_not(bijectors.rising(self.chain))
        return super()._base_quantile(np.where(falling, np.nextafter(q, 1.0 * upper), q), upper)

    def take(self, positions: Array) -> Law:
        operations = tuple(
            each._replace(constant=take_values(each.constant, self.shape, positions))
            for each in self.operations
        )
        return MappedCount(*parts(super().take(positions)), operations)


class Blend(Derived, MixtureLaw):
    """A mixture of derived laws, which may have errors and lack moments."""

    def __init__(self, weights: Any, components: Any) -> None:
        MixtureLaw.__init__(self, weights, components)
        self.method = max(each.method for each in components)  # quadrature, if any is

    def measure_tail(self, x: Values, upper: bool) -> Measured:
        values, errors, counts = zip(
            *(each.measure_tail(x, upper) for each in self.components), strict=True
        )
        return Measured(np.minimum(self.average(values), 1.0), self.average(errors), sum(counts))

    def measure_quantile(self, q: Values, upper: bool) -> Measured:
        """A mixture's quantile lies between those of its components."""
        each = [component.measure_quantile(q, upper) for component in self.components]
        values, errors, _ = (np.broadcast_arrays(*field) for field in zip(*each, strict=True))
        start = self.average(values)
        if self.method == "exact":
            return Measured(invert(self, q, upper, start))
        margin = np.max(errors, axis=0)
        low, high = np.min(values, axis=0) - margin, np.max(values, axis=0) + margin
        inversion = Inversion(self, q, upper, start)
        inversion.low, inversion.high = flatten(inversion.shape, low, high)
        return Measured(*inversion.by_secant(high - low))


def blend(mixture: MixtureLaw, derive: Callable[[Law], Law | None]) -> Law | None:
    components = [derive(each) for each in mixture.components]
    if None in components or len({each.discrete for each in components if each}) > 1:
        return None
    return Blend(mixture.weights, components)


def parts(law: Law) -> tuple[Law, Chain]:
    return (law.base, law.chain) if isinstance(law, Mapped) else (law, ())


def on_core(law: Law) -> Mapped:
    base, chain = parts(law)
    core, own = core_of(base)
    return Mapped(core, bijectors.extend((), own + chain))


def _chain_on(law: Law, operation: Operation) -> Chain | None:
    """The operation's steps, if it is strictly monotone on all that `law` can take."""
    chain = operation.steps()
    if chain is None:
        return None
    curved = any(step in DOMAINS for step in chain if isinstance(step, Curve))
    low, high = law.support() if curved else (0.0, 0.0)
    if curved and every(high <= 0):
        chain = operation.steps(negative=True) or ()
    for step in chain:
        if isinstance(step, Affine):
            if not every((step.scale != 0) & (abs(step.scale) + abs(step.shift) < np.inf)):
                return None
        elif step in DOMAINS:
            least, most = DOMAINS[step]
            if not every((np.minimum(low, high) >= least) & (np.maximum(low, high) <= most)):
                return None
        if curved:
            low, high = step(low), step(high)
    return chain


def apply(law: Law, operation: Operation) -> Law | None:
    """The law after the operation, if that is a simple map."""
    if isinstance(law, MixtureLaw) and not law.discrete:
        return blend(law, lambda component: apply(component, operation))
    added = _chain_on(law, operation)
    if added is None or law.has_atoms != law.discrete:
        return None
    if law.discrete:
        base, chain = parts(law)
        earlier = law.operations if isinstance(law, MappedCount) else ()
        return MappedCount(base, bijectors.extend(chain, added), (*earlier, operation))
    base, chain = parts(on_core(law) if any(isinstance(step, Curve) for step in added) else law)
    return Mapped(base, bijectors.extend(chain, added))
