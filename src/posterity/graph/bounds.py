"""Which Variables are bounded, as far as their expressions show."""

from .analysis import range_of
from .variable import Variable


def is_bounded(x: Variable) -> bool:
    return range_of(x).is_bounded
