"""Finds divisions that leave a quantity without a mean.

No nodes or draws need come near such a pole, so it is found from the expression itself.
"""

from functools import reduce
from typing import Any

import numpy as np

from ...graph.dependence import ancestry, independent
from ...graph.expressions import Constant, Elementwise
from ...graph.rewrite import same
from ...graph.variable import Variable
from .reading import read_law


def _random_parts(x: Variable) -> list[Variable]:
    nodes = ancestry([x], parents_of=lambda node: node.parents * isinstance(node, Elementwise))
    return [node for node in nodes if not isinstance(node, Constant | Elementwise)]


def _may_vanish_with(numerator: Variable, divisor: Variable) -> bool:
    """A function of just the divisor's random parts may share its zero, as in sin(x) / x."""
    ours, theirs = _random_parts(numerator), _random_parts(divisor)
    return all(
        any(same(part, other) for other in others)
        for parts, others in ((ours, theirs), (theirs, ours))
        for part in parts
    )


def poles(x: Variable) -> Any:
    """The entries in which a term divides by a quantity with density or mass at 0."""
    if not isinstance(x, Elementwise):
        return False
    function, first, last = x.function, x.parents[0], x.parents[-1]
    if function in (np.add, np.subtract, np.negative):
        return reduce(np.logical_or, map(poles, x.parents))
    if function is np.multiply:
        found = poles(first) | poles(last)
        return found if np.any(found) and independent(first, last) else False
    if function is np.divide and isinstance(last, Constant):
        return poles(first)
    if function is np.power and isinstance(last, Constant):
        divisor, singular = first, last.value <= -1
    elif function in (np.divide, np.reciprocal):
        divisor, singular = last, function is np.reciprocal or not _may_vanish_with(first, last)
    else:
        return False
    law = read_law(divisor)
    if law is not None and law.discrete:
        return singular & (law.logpdf(np.float64(0)) > -np.inf)
    if law is None or law.has_atoms:
        return False
    low, high = law.support()
    return singular & (low < 0) & (high > 0)
