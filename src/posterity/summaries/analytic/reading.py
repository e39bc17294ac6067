"""Reads an expression as monotone maps of one quantity, or of arithmetic on a pair of them."""

from __future__ import annotations

import numpy as np

from ...graph.dependence import independent
from ...graph.expressions import Elementwise, UnaryMap
from ...graph.law import Law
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


def _count_components(law: Law) -> int:
    return sum(map(_count_components, law.components)) or 1


def read_law(x: Variable, most_pairs: float = np.inf) -> Law | None:
    """The law of a monotone map of one quantity or of a pair.

    Two mixtures take a law for each pair of components; None if those are over `most_pairs`.
    """
    inner, maps = peel(x)
    if not isinstance(inner, Elementwise) or inner.function not in ARITHMETIC:
        return _through(inner.marginal(), maps)
    laws = independent_laws(*inner.parents)
    if laws is None or _count_components(laws[0]) * _count_components(laws[1]) > most_pairs:
        return None
    return _through(combine(inner.function, *laws), maps)
