"""Quantiles, and the law that they come from."""

import numpy as np

from ..._typing import Floats
from ...distributions.beta_binomial import BetaBinomialLaw
from ...distributions.mixture import MixtureLaw
from ...estimate import Estimate
from ...graph.law import Law, Measured
from ...graph.variable import Variable
from .mapped import MappedCount, parts
from .pairs import Integrated
from .reading import indices_inside, read_law
from .sums import Summed
from .verdict import allowed, verdict

# "auto" leaves a search to Monte Carlo if each of its tails takes more terms than these, which
# keeps it to a fraction of a second. A search for equal densities takes ten times the tails.
MOST_FOR_QUANTILES, MOST_FOR_DENSITIES = 25_000, 2500
INTEGRAL_TERMS = 1500


def _terms(law: Law) -> float:
    """About how many terms or nodes a tail takes, for the costliest entry."""
    base = parts(law)[0]
    if isinstance(base, MixtureLaw):
        return sum(map(_terms, base.components))
    if isinstance(base, BetaBinomialLaw):  # one quick table serves a whole search
        return float(np.max(base.n, initial=0)) / 100
    if isinstance(base, Summed):
        # Only bisection finds a jump that is not at a whole number.
        return base.terms * (10 if base.has_atoms and not base.discrete else 1)
    if isinstance(base, Integrated):  # a product or a ratio takes an integral for each sign
        twice = base.function in (np.multiply, np.divide) and not base.may_be_compiled
        return INTEGRAL_TERMS * (1 + twice)
    return 1


def law_for(x: Variable, method: str, most_terms: int) -> Law | None:
    """A law that has quantiles. Its shape broadcasts to that of x."""
    with np.errstate(all="ignore"):
        law = allowed(read_law(indices_inside(x)), method)
        return None if law and method == "auto" and _terms(law) > most_terms else law


def law_of(x: Variable) -> Law | None:
    law = law_for(x, "auto", MOST_FOR_QUANTILES)
    return None if isinstance(law, MappedCount) else law


def quantiles(x: Variable, q: Floats, method: str, tol: float | None) -> Estimate | None:
    law = law_for(x, method, MOST_FOR_QUANTILES)
    if law is None:
        return None
    with np.errstate(all="ignore"):
        value, error, evaluations = law.measure_quantile(q.reshape(-1, *(1,) * x.ndim), False)
    if x.ndim:
        value, error = (np.moveaxis(each, 0, -1) for each in np.broadcast_arrays(value, error))
    measured = Measured(value, error, evaluations)
    return verdict(measured, law.method, x.shape, method, tol, trailing=q.shape)
