"""An algebra of tail classes, which tells from an expression which of its moments exist.

It follows the idea of Liang, Hodgkinson and Mahoney (2023), but carries bounds, so that it holds
for dependent operands too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .ranges import ANYWHERE, Range, image, union

SLIGHT = 1e-9  # a power or a scale that stands for "smaller than any"


class Decay(NamedTuple):
    """A tail no heavier than that of exp(...exp(scale * E**power)), with `exps` exponentials.

    E is standard exponential. So (0, 0, b) is bounded by b, (0, 1/2, s) normal, (1, 1/2, s)
    lognormal, and (1, 1, s) a power law of index 1 / s. Heavier tails compare as greater.
    """

    exps: float
    power: float
    scale: float
    # Whether every entry's tail is that heavy; for a bounded one, whether it reaches that side.
    attained: bool = False

    @property
    def is_bounded(self) -> bool:
        return not self.power

    @property
    def tail_index(self) -> float:
        """Moments of lower order exist. If it is `attained`, the others are infinite."""
        if (self.exps, self.power) < (1, 1):
            return math.inf
        return 1 / self.scale if (self.exps, self.power) == (1, 1) else 0.0

    def only_if(self, condition: bool) -> Decay:
        """The same bound, which stays attained only under this condition."""
        return self if condition or not self.attained else Decay(self.exps, self.power, self.scale)

    def exp(self) -> Decay:
        if self.is_bounded:
            return Decay(0, 0, math.exp(min(self.scale, 700.0)), True)
        return Decay(self.exps + 1, *self[1:])

    def log(self) -> Decay:
        return Decay(self.exps - 1, *self[1:]) if self.exps else Decay(0, SLIGHT, 1.0)

    def raised(self, exponent: float) -> Decay:
        if self.exps:
            return self._replace(scale=self.scale * exponent) if self.exps == 1 else self
        scale = math.exp(min(exponent * math.log(self.scale), 700.0)) if self.scale else 0.0
        return Decay(0, self.power * exponent, scale, self.attained)

    def plus(self, other: Decay, independent: bool) -> Decay:
        """The tail of a sum of positive quantities."""
        light, heavy = sorted((self, other))
        # Tails at least as heavy as an exponential's are reached by one term at a time.
        if heavy.exps or light.power < heavy.power or (independent and heavy.power >= 1):
            return heavy
        return Decay(0, heavy.power, heavy.scale + light.scale, heavy.attained and heavy.is_bounded)

    def times(self, other: Decay, independent: bool) -> Decay:
        """The tail of a product of positive quantities."""
        light, heavy = sorted((self, other))
        if not light.scale:
            return NONE
        attained = independent and self.attained and other.attained
        if not heavy.exps:
            bounded = attained and heavy.is_bounded
            return Decay(0, heavy.power + light.power, heavy.scale * light.scale, bounded)
        if heavy.exps == 1 == light.exps:
            heavy = heavy.log().plus(light.log(), independent).exp()
        return heavy.only_if(attained)


NONE = Decay(0, 0, 0.0)
UNKNOWN = Decay(math.inf, 1, 1.0)


def power_law(index: float, attained: bool = True) -> Decay:
    return Decay(1, 1, max(1 / index, SLIGHT), attained) if index > 0 else UNKNOWN


class Tails(NamedTuple):
    """How a quantity's probability falls off upwards, downwards and towards 0."""

    range: Range = ANYWHERE
    upper: Decay = UNKNOWN
    lower: Decay = UNKNOWN  # the upper tail of -x
    inverse: Decay = UNKNOWN  # the upper tail of 1 / |x|

    @property
    def size(self) -> Decay:
        """The upper tail of |x|."""
        return max(self.upper, self.lower)

    @property
    def tail_index(self) -> float:
        """Every entry has all the moments of lower order. It is 0 if nothing is known."""
        return self.size.tail_index

    def infinite_moment(self, order: int) -> float:
        """What every entry's mean (order 1) or variance (2) surely is, if it is not finite.

        That is an infinity with its sign, or NaN if it is undefined. It is 0 if it may be finite.
        """
        lower, upper = (
            side.attained and side.tail_index <= order for side in (self.lower, self.upper)
        )
        if not (lower or upper):
            return 0.0
        if order == 2:
            is_undefined = all(side.attained and side.tail_index <= 1 for side in self[1:3])
            return math.nan if is_undefined else math.inf
        other = self.lower if upper else self.upper
        return math.nan if other.tail_index <= 1 else math.inf if upper else -math.inf

    def within(self, limits: Range) -> Tails:
        """The same tails, but bounded on each side on which this range is finite."""
        low, high = limits
        upper, lower, inverse = self[1:]
        if high < math.inf:
            upper = Decay(0, 0, max(high, 0.0), low > 0 or (high > 0 and upper.attained))
        if low > -math.inf:
            lower = Decay(0, 0, max(-low, 0.0), high < 0 or (low < 0 and lower.attained))
        if low > 0 or high < 0:
            inverse = Decay(0, 0, 1 / min(abs(low), abs(high)), True)
        return Tails(limits, upper, lower, inverse)

    def bounds(self) -> Tails:
        """The same bounds, with no claim that they are attained."""
        return Tails(self.range, *(side.only_if(False) for side in self[1:]))


def bounded(low: float, high: float, inverse: Decay = UNKNOWN) -> Tails:
    """The tails of a random quantity that comes arbitrarily near both ends of this range."""
    reached = Decay(0, 0, 1.0, True)
    return Tails(ANYWHERE, reached, reached, inverse).within(Range(low, high))


# The rules of the operations. Each takes whether its operands are independent, and their Tails.
# Ranges are found apart, so the caller applies `within` to the result.


def negative(independent: bool, x: Tails) -> Tails:
    return Tails(Range(-x.range.high, -x.range.low), x.lower, x.upper, x.inverse)


def absolute(independent: bool, x: Tails) -> Tails:
    return Tails(Range(0.0), x.size, NONE, x.inverse)


def add(independent: bool, a: Tails, b: Tails) -> Tails:
    def side(ours: Decay, theirs: Decay, our_other: Decay, their_other: Decay) -> Decay:
        # The heavier tail stays attained unless the other term's opposite tail can cancel it,
        # which takes dependence and an opposite tail that is as heavy.
        heavy, opposed = (ours, their_other) if ours >= theirs else (theirs, our_other)
        dominates = opposed.is_bounded or (heavy.exps > 0 and opposed[:3] < heavy[:3])
        survives = not opposed.scale if heavy.is_bounded else independent or dominates
        return ours.plus(theirs, independent).only_if(survives)

    inverse = UNKNOWN
    if min(a.range.low, b.range.low) >= 0 or max(a.range.high, b.range.high) <= 0:
        inverse = min(a.inverse, b.inverse).only_if(False)  # both must be small at once
        if independent and a.inverse[:2] == b.inverse[:2] == (1, 1):
            attained = a.inverse.attained and b.inverse.attained
            inverse = power_law(a.inverse.tail_index + b.inverse.tail_index, attained)
    return Tails(
        Range(a.range.low + b.range.low, a.range.high + b.range.high),
        side(a.upper, b.upper, a.lower, b.lower),
        side(a.lower, b.lower, a.upper, b.upper),
        inverse,
    )


def subtract(independent: bool, a: Tails, b: Tails) -> Tails:
    return add(independent, a, negative(independent, b))


def scaled(x: Tails, factor: float) -> Tails:
    """The tails of a constant multiple. Only a light tail's class depends on the factor."""
    size = abs(factor)
    upper, lower, inverse = (
        side if side.exps else side._replace(scale=side.scale * by)
        for side, by in zip(x[1:], (size, size, 1 / size), strict=True)
    )
    result = Tails(Range(x.range.low * size, x.range.high * size), upper, lower, inverse)
    return result if factor > 0 else negative(True, result)


def multiply(independent: bool, a: Tails, b: Tails) -> Tails:
    for x, (low, high) in ((a, b.range), (b, a.range)):
        if low == high != 0:
            return scaled(x, low)
    # A factor that keeps clear of 0 cannot cancel the other's tail, even if it depends on it.
    no_cancel = independent or any(
        x.inverse.is_bounded and not x.size.exps and x.range.low * x.range.high > 0 for x in (a, b)
    )
    return Tails(
        ANYWHERE,
        max(a.upper.times(b.upper, no_cancel), a.lower.times(b.lower, no_cancel)),
        max(a.upper.times(b.lower, no_cancel), a.lower.times(b.upper, no_cancel)),
        a.inverse.times(b.inverse, independent),
    )


def reciprocal(independent: bool, x: Tails) -> Tails:
    low, high = x.range
    # Where x takes both signs, it is not known from which side it comes near 0.
    inverse = x.inverse.only_if(x.upper.attained == x.lower.attained or not low < 0 < high)
    result = Tails(ANYWHERE, inverse if high > 0 else NONE, inverse if low < 0 else NONE, x.size)
    return result.within(image(np.reciprocal, (0.0,), x.range))


def divide(independent: bool, a: Tails, b: Tails) -> Tails:
    return multiply(independent, a, reciprocal(independent, b))


def exp(independent: bool, x: Tails) -> Tails:
    return Tails(ANYWHERE, x.upper.exp(), NONE, x.lower.exp()).within(image(np.exp, (), x.range))


def log(independent: bool, x: Tails) -> Tails:
    return Tails(ANYWHERE, x.upper.log(), x.inverse.log()).within(image(np.log, (0.0,), x.range))


def log1p(independent: bool, x: Tails) -> Tails:
    return Tails(ANYWHERE, x.upper.log(), UNKNOWN, x.inverse)


def raised(x: Tails, exponent: float) -> Tails:
    """The tails of x to a constant power."""
    if exponent < 0:
        x, exponent = reciprocal(True, x), -exponent
    if not exponent:
        return Tails()
    upper, lower, inverse = (side.raised(exponent) for side in x[1:])
    if exponent % 2 and x.range.low >= 0:
        return Tails(Range(0.0), upper, lower, inverse)
    if exponent % 2:  # a fraction's power of a negative number is undefined, rather than large
        tails = Tails(ANYWHERE, upper, lower, inverse)
        return tails.bounds() if exponent % 1 else tails
    return Tails(Range(0.0), max(upper, lower), NONE, inverse)


def power(independent: bool, base: Tails, exponent: Tails) -> Tails:
    low, high = exponent.range
    if low == high:
        return raised(base, low)
    if exponent.range.is_bounded and (base.range.low >= 0 or low >= 0):
        # The extreme exponents bound the others.
        ends = either([raised(absolute(True, base), each or SLIGHT) for each in (low, high)])
        return Tails(ANYWHERE, ends.upper, ends.upper, ends.inverse).bounds()
    if base.range.low < 0:
        return Tails()
    return exp(True, multiply(independent, exponent, log(True, base)))


def maximum(independent: bool, a: Tails, b: Tails) -> Tails:
    lower, inverse = min(a.lower, b.lower), max(a.inverse, b.inverse)
    return Tails(ANYWHERE, max(a.upper, b.upper), lower.only_if(False), inverse.only_if(False))


def minimum(independent: bool, a: Tails, b: Tails) -> Tails:
    return negative(True, maximum(independent, negative(True, a), negative(True, b)))


def either(choices: Sequence[Tails]) -> Tails:
    """The tails of a mixture of these choices: on each side, the heaviest."""
    ranges, *sides = zip(*choices, strict=True)
    return Tails(union(ranges), *map(max, sides))


def choose(independent: bool, condition: Tails, a: Tails, b: Tails) -> Tails:
    """np.where attains the heavier tail only if an independent condition can pick either side."""
    both = either([a, b])
    return both if independent and condition.upper.attained else both.bounds()


def like_first(independent: bool, x: Tails, *_: Tails) -> Tails:
    """For a function that stays within a constant of its operand, such as floor."""
    return Tails(ANYWHERE, *(side.only_if(not side.is_bounded) for side in (x.upper, x.lower)))


def like_size(independent: bool, *operands: Tails) -> Tails:
    """For a function that grows no faster than the sum of its operands' sizes."""
    size = NONE
    for x in operands:
        size = size.plus(x.size, independent).only_if(False)
    size = max(size, Decay(0, SLIGHT, 1.0))  # only its range can show that it is bounded
    return Tails(ANYWHERE, size, size)


def total(terms: Tails, count: int, independent: bool) -> Tails:
    """The tails of a sum of `count` entries that each have these tails."""
    result = add(independent, terms, terms) if count > 1 else terms
    upper, lower = (
        side if side.exps else Decay(0, side.power, side.scale * count) for side in result[1:3]
    )
    return Tails(ANYWHERE, upper, lower, result.inverse.only_if(count <= 2))


# The standard variables from which the families build their own.


def standard_normal() -> Tails:
    side = Decay(0, 0.5, math.sqrt(2), True)
    return Tails(ANYWHERE, side, side, power_law(1.0))


def standard_gamma(shape: Tails) -> Tails:
    low, high = shape.range
    upper = Decay(0, 1, 1.0, True).plus(shape.upper, False)
    return Tails(Range(0.0), upper, NONE, power_law(low, low == high))


def poisson(rate: Tails) -> Tails:
    """A Poisson tail is just lighter than any exponential one, unless the rate's is heavier."""
    upper = rate.upper
    if upper[:2] == (0, 1):  # as for a negative binomial
        upper = upper._replace(scale=1 / math.log1p(1 / upper.scale))
    elif upper[:2] < (0, 1):
        upper = Decay(0, 1 - SLIGHT, 1.0, upper.attained)
    return Tails(Range(0.0), upper, NONE)


def standard_t(df: Tails) -> Tails:
    low, high = df.range
    side = power_law(low, low == high)
    return Tails(ANYWHERE, side, side, power_law(1.0))


def location_scale(location: Tails, scale: Tails, standard: Tails) -> Tails:
    spread = multiply(True, scale, standard)
    fixed = location.range.is_bounded or scale.range.low == scale.range.high
    return add(fixed, location, spread)
