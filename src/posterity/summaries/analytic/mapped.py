"""The law of a monotone map of a quantity whose law is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from ..._kernels.laws import laws as kernels
from ..._kernels.laws.laws import LOG_DENSITY, QUANTILE, TAIL, CompiledLaw, CountMap, Map, ask
from ..._kernels.statistics.scans import joint_shape
from ..._typing import Array, Numbers, Shape
from ...graph import bijectors
from ...graph.bijectors import Affine, Chain, Curve, Step, every
from ...graph.expressions import UnaryMap
from ...graph.law import Law, Measured

DOMAINS = {Curve.LOG: (0.0, np.inf), Curve.LOG1P: (-1.0, np.inf), Curve.LOGIT_EXP: (-np.inf, 0.0)}


class MeasuredLaw(Law):
    """A law that finds each tail or quantile together with its error."""

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self.measure_tail(x, upper).value

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self.measure_quantile(q, upper).value

    def probability_error(self, x: Numbers) -> Numbers:
        return self.measure_tail(x, False).error


class Derived(MeasuredLaw):
    """A law that is built from others. All its numbers come from its compiled form."""

    def take(self, positions: Array) -> Law:
        raise NotImplementedError("index the expression, and read its law again")

    def logpdf(self, x: Numbers) -> Numbers:
        return ask(self, LOG_DENSITY, x, False)[0]

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        return Measured(*ask(self, TAIL, x, upper))

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        return Measured(*ask(self, QUANTILE, q, upper))


class Mapped(Derived):
    """The law of `chain` applied to a continuous quantity whose law is `base`."""

    def __init__(self, base: Law, chain: Chain) -> None:
        self.base, self.chain, self.shape = base, chain, kernels.chain_shape(chain, base)
        self.method, self.density_error_factor = base.method, base.density_error_factor

    @property
    def is_unimodal(self) -> bool:  # type: ignore[override]
        return self.base.is_unimodal and all(isinstance(step, Affine) for step in self.chain)

    @property
    def tail_cost(self) -> float:
        return self.base.tail_cost

    def then(self, *steps: Step) -> Mapped:
        return Mapped(self.base, bijectors.extend(self.chain, steps))

    def forward(self, x: Numbers) -> Numbers:
        return kernels.chain_forward(self.chain, x)

    def support(self) -> tuple[Numbers, Numbers]:
        return kernels.chain_image(self.chain, *self.base.support())

    def compiled(self, shape: Shape) -> CompiledLaw:
        return Map(self, shape, self.base, self.chain)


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

    def support(self) -> tuple[Numbers, Numbers]:
        return kernels.chain_image((), *map(self.forward, self.base.support()))

    def compiled(self, shape: Shape) -> CompiledLaw:
        return CountMap(self, shape, self.base, self.chain, self.maps)


class Blend(Derived):
    """The laws that were derived from a continuous mixture's components, with its weights."""

    def __init__(self, weights: Sequence[Numbers], components: Sequence[Law]) -> None:
        self.weights, self.components = weights, components
        self.shape = joint_shape(*weights, *components)
        self.method = max(each.method for each in components)  # quadrature, if any is

    @property
    def has_atoms(self) -> bool:
        return any(each.has_atoms for each in self.components)

    def support(self) -> tuple[Numbers, Numbers]:
        lows, highs = zip(*(each.support() for each in self.components), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)


def blend(mixture: Law, derive: Callable[[Law], Law | None]) -> Law | None:
    components = [law for each in mixture.components if (law := derive(each))]
    if len(components) < len(mixture.components) or len({law.discrete for law in components}) > 1:
        return None
    return Blend(mixture.weights, components)


def parts(law: Law) -> tuple[Law, Chain]:
    return (law.base, law.chain) if isinstance(law, Mapped) else (law, ())


def weighted_components(law: Law) -> list[tuple[Numbers, Law]]:
    """Those of a continuous mixture, however it is nested; or else the law itself."""
    if law.discrete or not law.components:
        return [(1.0, law)]
    return [
        (weight * share, part)
        for weight, component in zip(law.weights, law.components, strict=True)
        for share, part in weighted_components(component)
    ]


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
            if not every((low >= least) & (high <= most)):
                return None
        if curved:
            low, high = kernels.chain_image((step,), low, high)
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
