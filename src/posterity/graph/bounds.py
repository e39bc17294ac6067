"""Which Variables are bounded, as far as their expressions show."""

import numpy as np
from scipy import special

from .combine import Stacked
from .dependence import ancestry
from .expressions import Constant, Elementwise, Indexed, Reduced
from .variable import Kind, Variable

BOUNDED = {special.expit, special.ndtr, special.erf, np.tanh, np.arctan, np.sin, np.cos}
KEEP_BOUNDS = {np.add, np.subtract, np.multiply, np.negative, np.absolute, np.square, np.sqrt}
KEEP_BOUNDS |= {np.minimum, np.maximum, np.exp}


def is_bounded(x: Variable) -> bool:
    bounded: set[Variable] = set()
    for node in ancestry((x,)):
        function = node.function if isinstance(node, Elementwise) else None
        by_constant = function is np.divide and isinstance(node.parents[1], Constant)
        if isinstance(node, Indexed | Reduced | Stacked) or function in KEEP_BOUNDS or by_constant:
            holds = bounded.issuperset(node.parents)
        else:
            holds = node.is_bounded or node.kind is Kind.EVENT or function in BOUNDED
        if holds:
            bounded.add(node)
    return x in bounded
