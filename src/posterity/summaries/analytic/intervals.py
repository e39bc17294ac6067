"""Quantiles, the shortest interval that holds a given probability, and the densest region."""

import numpy as np
from scipy.special import ndtr, ndtri

from ..._kernels.laws.laws import CountIntervalSearch, IntervalSearch, RegionSearch
from ..._typing import Floats, Numbers
from ...estimate import Estimate
from ...graph.batches import first_axis_last
from ...graph.law import Law, Measured
from ...graph.variable import Variable
from .mapped import parts, unconstrained, value_at, weighted_components
from .pairs import Integrated, Summed
from .reading import MOST_FOR_DENSITIES, MOST_FOR_QUANTILES, law_for
from .results import to_estimate

MOST_COUNTS = 2**22  # that a region lists
DEEP_TAILS = 1e-16, 1e-12, 1e-8, 1e-6  # which a survey adds where tails have kernels


def quantiles(x: Variable, q: Floats, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method, MOST_FOR_QUANTILES)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        value, error, evaluations = law.measure_quantile(q.reshape(-1, *(1,) * x.ndim), False)
    if x.ndim:
        value, error = map(first_axis_last, np.broadcast_arrays(value, error))
    measured = Measured(value, error, evaluations)
    return to_estimate(measured, law.method, x.shape, method, tol, trailing=q.shape)


def _survey(law: Law, prob: float) -> tuple[list[float], tuple[Numbers, ...], int]:
    """The levels, edges and pieces of a survey in which each peak of the density has its own cells.

    A law without kernels may have any shape, as SciPy's do, and a map of one with them is smooth.
    """
    components = [each for _, each in weighted_components(law)]
    edges = tuple(edge for each in components for edge in each.support())
    for each in components:  # a product or a ratio may also have a jump or a spike at 0
        if isinstance(pair := parts(each)[0], Integrated) and not pair.is_additive:
            edges += 2 * (value_at(each, 0.0),)
    levels = ndtr(np.linspace(ndtri(1e-3 * (1 - prob)), 0, 13)).tolist()
    if law.method != "exact":
        return levels, edges, 1
    if not all(unconstrained(each).base.kernels() for each in components):
        return levels, edges, 32
    if law.components:
        return [*DEEP_TAILS, *levels], edges, 8
    return [1e-12, *levels[::2]], edges, 1


def _shortest(law: Law, prob: float) -> Measured:
    search: CountIntervalSearch | IntervalSearch
    if law.discrete:
        search = CountIntervalSearch(law, prob)
    elif law.is_unimodal:
        search = IntervalSearch(law, prob, [], law.support(), 1)
    else:
        search = IntervalSearch(law, prob, *_survey(law, prob))
    ends, error, evaluations = search.run()
    return Measured(ends, error[..., np.newaxis], evaluations)


def _densest(law: Law, prob: float) -> Measured | None:
    if not law.discrete:
        levels, edges, pieces = _survey(law, prob)
        found = RegionSearch(
            law, prob, levels, edges, max(pieces, 8 if law.method == "exact" else 3)
        ).run()
        return _shortest(law, prob) if found is True else found and Measured(*found)
    counts = parts(law)[0]
    first, last = (float(counts.quantile(1e-6 * (1 - prob), upper)) for upper in (False, True))
    if not last - first < MOST_COUNTS:
        return None if counts.components else _shortest(law, prob)
    values = np.arange(first, last + 1)
    masses = np.asarray(counts.pdf(values))
    order = np.argsort(-masses, kind="stable")
    inside = np.zeros(len(values), bool)
    inside[order[: np.searchsorted(np.cumsum(masses[order]), prob * (1 - 1e-13)) + 1]] = True
    runs = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2) - [0, 1]
    return Measured(np.sort(value_at(law, first + runs), axis=None))


def _law_with_few_peaks(x: Variable, method: str) -> Law | None:
    """A count plus noise may have a peak at every count, too many to search among."""
    law = law_for(x, method, MOST_FOR_DENSITIES)
    if law is None or law.discrete:
        return law
    is_summed = any(isinstance(parts(each)[0], Summed) for _, each in weighted_components(law))
    return None if law.has_atoms or is_summed else law


@np.errstate(all="ignore")
def shortest_interval(x: Variable, prob: float, method: str) -> Estimate | None:
    if (law := _law_with_few_peaks(x, method)) is None:
        return None
    return to_estimate(_shortest(law, prob), law.method, x.shape, method, None, trailing=(2,))


@np.errstate(all="ignore")
def densest_region(x: Variable, prob: float, method: str) -> Estimate | None:
    if (law := _law_with_few_peaks(x, method)) is None or not (found := _densest(law, prob)):
        return None
    ends = np.reshape(found.value, (-1, 2))
    measured = Measured(ends, np.max(found.error), found.evaluations)
    return to_estimate(measured, law.method, (), method, None, trailing=ends.shape)
