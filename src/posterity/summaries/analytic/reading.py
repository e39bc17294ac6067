"""Reads an expression as monotone maps of one quantity, or of arithmetic on a pair of them."""

from __future__ import annotations

import numpy as np

from ...graph.dependence import independent
from ...graph.expressions import Elementwise, UnaryMap
from ...graph.law import Law
from ...graph.operations import Function
from ...graph.rewrite import peel
from ...graph.variable import Variable
from . import mapped
from .pairs import combine

ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide)


def _through(law: Law | None, maps: list[UnaryMap]) -> Law | None:
    for each in maps:
        law = law and mapped.apply(law, each)
    return law


def single_law(x: Variable) -> Law | None:
    """The law of a monotone map of one quantity."""
    inner, maps = peel(x)
    return _through(inner.marginal(), maps)


def independent_laws(x: Variable, y: Variable) -> tuple[Law, Law] | None:
    first, second = single_law(x), single_law(y)
    return (first, second) if first and second and independent(x, y) else None


def operands(x: Variable) -> tuple[Function, Law, Law] | None:
    """The ufunc and the laws of its operands, if x is arithmetic on two independent quantities."""
    if not isinstance(x, Elementwise) or x.function not in ARITHMETIC:
        return None
    laws = independent_laws(*x.parents)
    return laws and (x.function, *laws)


def read_law(x: Variable) -> Law | None:
    """The law of a monotone map of one quantity or of a pair."""
    inner, maps = peel(x)
    pair = operands(inner)
    return _through(combine(*pair) if pair else inner.marginal(), maps)
