"""The law of a monotone map of a quantity whose law is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._typing import Array, Numbers
from ...distributions.mixture import MixtureLaw
from ...graph import bijectors
from ...graph.batches import flatten, joint_shape, take_law, take_values
from ...graph.bijectors import Affine, Chain, Curve, Step, every
from ...graph.expressions import UnaryMap
from ...graph.inversion import Inversion, invert
from ...graph.law import Law, Measured

DOMAINS = {Curve.LOG: (0.0, np.inf), Curve.LOG1P: (-1.0, np.inf), Curve.LOGIT_EXP: (-np.inf, 0.0)}


def either_side(measure: Callable[[bool], Measured], upper: bool | Array) -> Measured:
    """`measure(upper)`, where `upper` may differ between entries."""
    if not isinstance(upper, np.ndarray):
        return measure(bool(upper))
    above, below = measure(True), measure(False)
    value, error = (np.where(upper, a, b) for a, b in zip(above[:2], below[:2], strict=True))
    return Measured(value, error, above.evaluations + below.evaluations)


class Derived(Law):
    """A law that finds each value together with its error, by its `measure_` methods."""

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.measure_tail(x, upper).value

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.measure_quantile(q, upper).value

    def probability_error(self, x: Numbers) -> Numbers:
        return self.measure_tail(x, False).error


class Mapped(Derived):
    """The law of `chain` applied to a continuous quantity whose law is `base`."""

    def __init__(self, base: Law, chain: Chain) -> None:
        self.base, self.chain, self.shape = base, chain, base.shape
        self.method, self.evaluations = base.method, base.evaluations
        self.density_error_factor = base.density_error_factor
        self.is_unimodal = base.is_unimodal and not bijectors.split_affine(chain)[0]
        for step in chain:
            for number in step if isinstance(step, Affine) else ():
                self.shape = joint_shape(self.shape, getattr(number, "shape", ()))

    @property
    def tail_cost(self) -> float:
        return self.base.tail_cost

    def then(self, *steps: Step) -> Mapped:
        return Mapped(self.base, bijectors.extend(self.chain, steps))

    def forward(self, x: Numbers) -> Numbers:
        return bijectors.forward(self.chain, x)

    def support(self) -> tuple[Numbers, Numbers]:
        one, other = map(self.forward, self.base.support())
        return np.minimum(one, other), np.maximum(one, other)

    def logpdf(self, x: Numbers) -> Numbers:
        inner = bijectors.backward(self.chain, x)
        result = self.base.logpdf(inner) - bijectors.log_slope(self.chain, inner)
        return np.where(np.isinf(inner), -np.inf, result)

    def _threshold(self, x: Numbers) -> Numbers:
        """The threshold on the base variable that is equivalent to map(base) <= x."""
        return bijectors.backward(self.chain, x)

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        threshold = self._threshold(x)
        sides = bijectors.rising(self.chain) == upper
        return either_side(lambda side: self.base.measure_tail(threshold, side), sides)

    def _base_quantile(self, q: Numbers, upper: bool) -> Measured:
        sides = bijectors.rising(self.chain) == upper
        return either_side(lambda side: self.base.measure_quantile(q, side), sides)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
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
    """A monotone map of a count. Its values need not be whole numbers.

    They come from the `maps` as written, so that ties fall just as they do among draws.
    """

    discrete = True

    def __init__(self, base: Law, chain: Chain, maps: tuple[UnaryMap, ...]) -> None:
        super().__init__(base, chain)
        self.maps = maps

    def forward(self, x: Numbers) -> Numbers:
        for each in self.maps:
            x = each(x)
        return x

    def _nearest(self, x: Numbers) -> Numbers:
        return np.asarray(np.rint(bijectors.backward(self.chain, x)).clip(*self.base.support()))

    def logpdf(self, x: Numbers) -> Numbers:
        count = self._nearest(x)
        return np.where(self.forward(count) == x, self.base.logpdf(count), -np.inf)

    def _threshold(self, x: Numbers) -> Numbers:
        count = self._nearest(x)
        return np.where(
            (self.forward(count) <= x) == bijectors.rising(self.chain), count, count - 1
        )

    def _base_quantile(self, q: Numbers, upper: bool) -> Measured:
        # If a decreasing map reaches q exactly, the least such value comes from the next count.
        falling = np.logical_not(bijectors.rising(self.chain))
        return super()._base_quantile(np.where(falling, np.nextafter(q, 1.0 * upper), q), upper)

    def take(self, positions: Array) -> Law:
        maps = tuple(
            each._replace(constant=take_values(each.constant, self.shape, positions))
            if each.constant is not None
            else each
            for each in self.maps
        )
        return MappedCount(*parts(super().take(positions)), maps)


class Blend(Derived, MixtureLaw):
    """A mixture of derived laws, which may have errors and lack moments."""

    weights: list[Numbers]

    def __init__(self, weights: Sequence[Numbers], components: Sequence[Law]) -> None:
        MixtureLaw.__init__(self, weights, components)
        self.method = max(each.method for each in components)  # quadrature, if any is

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        values, errors, counts = zip(
            *(each.measure_tail(x, upper) for each in self.components), strict=True
        )
        return Measured(np.minimum(self.average(values), 1.0), self.average(errors), sum(counts))

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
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


def blend(mixture: Law, derive: Callable[[Law], Law | None]) -> Law | None:
    components = [law for each in mixture.components if (law := derive(each))]
    if len(components) < len(mixture.components) or len({law.discrete for law in components}) > 1:
        return None
    return Blend(mixture.weights, components)


def parts(law: Law) -> tuple[Law, Chain]:
    return (law.base, law.chain) if isinstance(law, Mapped) else (law, ())


def value_at(law: Law, base_value: Numbers) -> Numbers:
    """The value of `law` where the law under its maps has this one."""
    return law.forward(base_value) if isinstance(law, Mapped) else base_value


def unconstrained(law: Law) -> Mapped:
    """The same law as a map of its unconstrained form, if it has one."""
    base, chain = parts(law)
    form, own = base.unconstrained()
    return Mapped(form, bijectors.extend((), own + chain))


def is_unconstrained(law: Law) -> bool:
    """Whether the law under its maps takes every real value."""
    low, high = parts(law)[0].support()
    return every(low == -np.inf) and every(high == np.inf)


def _chain_on(law: Law, unary: UnaryMap) -> Chain | None:
    """The map's steps, if it is strictly monotone on all that `law` can take."""
    chain = unary.steps()
    if chain is None:
        return None
    curved = any(step in DOMAINS for step in chain if isinstance(step, Curve))
    low, high = law.support() if curved else (0.0, 0.0)
    if curved and every(high <= 0):
        chain = unary.steps(negative=True) or ()
    for step in chain:
        if isinstance(step, Affine):
            if not every((step.scale != 0) & np.isfinite(step.scale + step.shift)):
                return None
        elif step in DOMAINS:
            least, most = DOMAINS[step]
            if not every((np.minimum(low, high) >= least) & (np.maximum(low, high) <= most)):
                return None
        if curved:
            low, high = step(low), step(high)
    return chain


def apply(law: Law, unary: UnaryMap) -> Law | None:
    """The law after the map, if that is a bijector."""
    if law.components and not law.discrete:
        return blend(law, lambda component: apply(component, unary))
    added = _chain_on(law, unary)
    if added is None or law.has_atoms != law.discrete:
        return None
    if law.discrete:
        base, chain = parts(law)
        earlier = law.maps if isinstance(law, MappedCount) else ()
        return MappedCount(base, bijectors.extend(chain, added), (*earlier, unary))
    base, chain = parts(
        unconstrained(law) if any(isinstance(step, Curve) for step in added) else law
    )
    return Mapped(base, bijectors.extend(chain, added))
