"""Reads an expression as monotone maps of one quantity, or of arithmetic on a pair of them."""

from __future__ import annotations

import numpy as np

from ...graph.dependence import independent
from ...graph.expressions import Elementwise, UnaryMap
from ...graph.law import Law
from ...graph.rewrite import peel, push_indices
from ...graph.variable import Variable
from . import mapped
from .pairs import OPERATIONS, combine

# "auto" leaves a search to Monte Carlo if each of its tails costs more than these, which keeps it
# to a fraction of a second. A search for equal densities takes ten times the tails.
MOST_FOR_QUANTILES, MOST_FOR_DENSITIES = 25_000, 2500
LEAST_PAIR_COST = 100  # the calls for a closed pair take as long as this many terms


def _through(law: Law | None, maps: list[UnaryMap]) -> Law | None:
    for each in maps:
        law = law and mapped.apply(law, each)
    return law


def single_law(x: Variable) -> Law | None:
    """The law of a monotone map of one quantity."""
    inner, maps = peel(x)
    return _through(inner.marginal(), maps)


def read_law(x: Variable, most_pairs: float = np.inf) -> Law | None:
    """The law of a monotone map of one quantity or of a pair.

    Two mixtures take a law for each pair of components; None if those are over `most_pairs`.
    """
    inner, maps = peel(x)
    if not isinstance(inner, Elementwise) or inner.function not in OPERATIONS:
        return _through(inner.marginal(), maps)
    first, second = map(single_law, inner.parents)
    if not (first and second and independent(*inner.parents)):
        return None
    pairs = len(mapped.weighted_components(first)) * len(mapped.weighted_components(second))
    return None if pairs > most_pairs else _through(combine(inner.function, first, second), maps)


def allowed(law: Law | None, method: str) -> Law | None:
    return None if law is None or (method == "exact" and law.method != "exact") else law


@np.errstate(all="ignore")
def law_for(x: Variable, method: str, most_cost: int) -> Law | None:
    """A law that has quantiles. Its shape broadcasts to that of x."""
    limit = most_cost if method == "auto" else np.inf
    law = allowed(read_law(push_indices(x), limit / LEAST_PAIR_COST), method)
    return None if law and law.tail_cost > limit else law


def law_of(x: Variable) -> Law | None:
    """A law whose density can be drawn, which a count's map has not."""
    law = law_for(x, "auto", MOST_FOR_QUANTILES)
    return None if isinstance(law, mapped.MappedCount) else law
