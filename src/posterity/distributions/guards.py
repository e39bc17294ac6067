"""Parameters that are expressions in a model's unknowns, and may leave their domains.

The `guard` kernel makes such a parameter NaN outside its domain, and brings one that has
underflowed or overflowed back among the doubles. The other functions here read through a guard.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from .._inputs import POSITIVE, TINIEST, Domain, shape_of
from .._kernels.distributions import likelihoods
from .._typing import Numbers
from ..graph.expressions import Constant, argument_of, kernel, known_factor
from ..graph.variable import Expression, Kind, Variable

# The bounds of the Variables that need no guard within them: a model's own parameters.
Bounds: TypeAlias = Mapping[Variable, tuple[float, float]]

FLOOR = 1e-305  # stands in for a positive parameter that has underflowed


def guarded(name: str, value: Expression, domain: Domain, bounds: Bounds) -> Any:
    """`value`, behind a guard unless it is known to stay within `domain`."""
    if not isinstance(value, Variable) or domain.low < 0:
        return value
    if domain.whole and value.kind is Kind.REAL:
        raise ValueError(f"{name} is a whole number, so it cannot depend on the parameters")
    most = 1.0 if domain.high <= 1 else math.inf
    low, high = bounds.get(value, (-math.inf, math.inf))
    if (low >= 0 and high <= most) or (most == 1 and logit_of(value) is not None):
        return value
    return kernel(likelihoods.guard, value, FLOOR if domain.low == TINIEST else 0.0, most)


def unguarded(value: object) -> Any:
    inner = argument_of(likelihoods.guard, value)
    return value if inner is None else inner


def logit_of(p: Expression) -> Variable | None:
    """u, if `p` is expit(u)."""
    return argument_of(special.expit, p)


def log_of(value: Any) -> Any:
    """The log of a positive parameter. That of exp(u) or c / exp(u) is right for any u."""
    value = unguarded(value)
    if (numerator := argument_of(np.divide, value)) is not None and _exponent(value) is not None:
        return log_of(numerator) - log_of(value.parents[1])
    direct = argument_of(np.exp, value)
    if direct is not None:
        return direct
    return np.log(value.value if isinstance(value, Constant) else value)


def _exponent(value: Expression) -> Variable | None:
    """u, if `value` is exp(u) or a quotient by it."""
    inner = unguarded(value)
    divides = argument_of(np.divide, inner) is not None
    return argument_of(np.exp, unguarded(inner.parents[1]) if divides else inner)


def has_log_link(x: Expression, value: Expression) -> bool:
    """Whether a regression of positive data x gives this scale or rate through its log.

    Its density should then be written in that log, which does not overflow.
    """
    has_link = bool(shape_of(value)) and _exponent(value) is not None
    return has_link and isinstance(x, np.ndarray) and POSITIVE.holds(x)


def log_overflow(scale: Expression) -> Numbers | None:
    """For a guarded scale exp(u), by how much u exceeds the guard's cap. Otherwise None."""
    exponent = argument_of(np.exp, argument_of(likelihoods.guard, scale))
    return None if exponent is None else np.maximum(exponent + math.log(FLOOR), 0.0)


def log_quotient(x: Numbers, scale: Expression) -> Any:
    """log(x / scale), also where the quotient leaves the doubles."""
    if isinstance(scale, Variable):
        return kernel(np.subtract, np.log(x), log_of(scale))
    return likelihoods.log_ratio(x, scale)


def split_known_factor(value: Expression) -> tuple[Numbers, Any]:
    """(c, x) with `value` = c x for known c. The guard of `value` passes to x."""
    if not isinstance(value, Variable):
        return value, 1.0
    inner = unguarded(value)
    factor, rest = known_factor(inner)
    if rest is inner:
        return 1.0, value
    return factor, rest if inner is value else kernel(likelihoods.guard, rest, *value.parents[1:])
