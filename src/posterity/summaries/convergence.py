"""How a Monte Carlo estimate settles, and how many draws it needs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Unpack

import numpy as np

from .._inputs import POSITIVE, scalar
from .._typing import Array, Floats
from ..estimate import Estimate
from ..graph import Kind
from .arguments import Quantity, RunOptions, listing_options
from .monte_carlo import moments
from .monte_carlo.simulation import draws_for
from .routes import subject_for

TRACE_STEPS = 200
TRACE_START = 10  # with fewer draws, a standard error says little


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A running Monte Carlo estimate.

    Attributes
    ----------
    draws : ndarray
        The numbers of draws, rising geometrically.
    estimate : Estimate
        The mean after each of them, on the last axis; `value` and `error` are its own.
    """

    draws: Array
    estimate: Estimate

    @property
    def value(self) -> Floats:
        return np.asarray(self.estimate.value)

    @property
    def error(self) -> Floats:
        return np.asarray(self.estimate.error)

    def band(self, prob: float = 0.95) -> Floats:
        """The confidence interval after each number of draws, with its ends on the last axis."""
        return self.estimate.confidence_interval(prob)

    def __repr__(self) -> str:
        return f"<Trace over {self.draws[-1]:,} draws, ending at {self.estimate[..., -1]}>"


@lru_cache(maxsize=16)
def _checkpoints(draws: int) -> Array:
    first = min(TRACE_START, draws)
    return np.unique(np.geomspace(first, draws, TRACE_STEPS).round().astype(np.intp))


@listing_options
def trace(x: Quantity, **options: Unpack[RunOptions]) -> Trace:
    """The running mean of `x`, or the running probability of an event, with its error.

    It ends where `mean` by Monte Carlo does with the same `rng`. Unlike `mean`, it does not refuse
    a heavy tail, whose jumps it is there to show, nor a short chain, whose error is infinite.

    Examples
    --------
    >>> import posterity as po
    >>> running = po.trace(po.Normal(0, 1) > 1, draws=1000, rng=1)
    >>> int(running.draws[-1]), running.band().shape[-1]
    (1000, 2)
    """
    subject = subject_for(trace, x, options)
    counts = _checkpoints(subject.simulation().draws)
    running = moments.running_mean(subject.simulation(), counts)
    return Trace(counts.copy(), subject.labelled(running))


@listing_options
def draws_needed(x: Quantity, tol: float, **options: Unpack[RunOptions]) -> int:
    """How many draws bring the standard error of a mean or a probability down to `tol`.

    The answer comes from a pilot run of `draws` draws. For a batch, it serves every entry. For
    a Markov chain, it is the length of a chain that mixes as this one does.

    Examples
    --------
    >>> import posterity as po
    >>> round(po.draws_needed(po.Normal(0, 2), 0.001, rng=1), -6)
    4000000
    """
    tol = scalar("tol", tol, POSITIVE)
    subject = subject_for(draws_needed, x, options)
    if not subject.x.is_stored:  # stored draws have no other route
        subject.settings = subject.settings._replace(method="monte-carlo")
    subject.is_approximate = False  # the pilot's own error is wanted, even for a Laplace fit
    pilot = subject.moment("mean")
    needed = draws_for(pilot.evaluations, pilot.error, tol, subject.x.kind is Kind.EVENT)
    if math.isinf(needed):
        raise ValueError(f"no number of draws that a double can hold reaches tol = {tol:g}")
    return max(2, math.ceil(needed / subject.row_share))
