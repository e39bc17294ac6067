"""Choosing a method, and choosing between models."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from .._kernels.random.stream import Key, key_from
from .._typing import Rng
from ..errors import ComputationError, ignoring_underflow
from ..estimate import Estimate
from ..model.fit import ExactFit, Fit, require_fit
from ..model.model import Model, require_model
from ..summaries.arguments import settings
from ..summaries.monte_carlo.simulation import DEFAULT_DRAWS
from .importance import sample_posterior
from .mcmc import sample_chains
from .quadrature import MOST_NODES, Unsettled, integrate
from .quadrature.fit import MAX_DIMENSION
from .segments import SegmentedFit

# Quadrature gets as many nodes as would take this long, in nanoseconds, by the problem's own
# estimate of its cost. A clock would make the choice of method differ from run to run.
QUADRATURE_TIME, NODE_TIME = 5e8, 60.0
LEAST_NODES = 2**15  # however costly they are, since importance sampling takes as many points
# Kinks and walls take millions of nodes for the default tolerance, so looser ones follow it. Each
# has its most nodes. Even the last leaves smaller errors than draws would. A larger grid is a last
# resort, since every question would then take seconds.
TOLERANCES = (None, 2**18), (1e-5, 2**19), (1e-4, 2**19)
MOST_WEIGHED = 50  # dimensions, for which importance sampling comes before the chains
QUICK_ROUNDS = 8  # of its adaptation, which together cost about as much as easy chains
# It takes all its draws if a point costs at most so many nanoseconds a dimension, and otherwise
# fewer in proportion, down to about as many effective ones as the chains would give.
CHEAP_POINT, LEAST_DRAWS = 30.0, 10_000
LOG_RANGE = 708.0


@ignoring_underflow
def fit(
    model: Model,
    rng: Rng = None,
    *,
    by: object = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Fit:
    """The posterior, by the first of `quadrature`, `importance` and `mcmc` that suits it.

    Quadrature serves up to three parameters. Importance sampling is taken only if it finds a good
    proposal soon and Markov moves confirm it; a hierarchy goes to the chains at once. The fit's
    ``method`` says which it was.

    Parameters
    ----------
    model : Model
    rng : int, numpy.random.Generator or None
    by : array_like, optional
        A label for each row of the data. Each label's rows are then fitted alone, and every
        ``fit[name]`` gains a first axis of the labels. A segment that cannot be fitted is NaN.
    workers, executor, progress
        For the segments, as for `mean`; the chains take `workers` and `progress` too. The result
        does not depend on them.

    Examples
    --------
    >>> import posterity as po
    >>> po.fit(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)).method
    'quadrature'
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Bernoulli(p), [1, 0, 1, 0, 0])
    >>> po.mean(po.fit(model, by=list("aabbb"))["p"]).value.round(6).tolist()
    [0.5, 0.4]
    """
    require_model(model)
    chosen = settings(rng=rng, workers=workers, progress=progress, executor=executor)
    if by is None:
        return _fit_alone(model, rng, workers, progress)
    return SegmentedFit(model, by, partial(_fit_alone, for_table=True), chosen)


@ignoring_underflow
def _fit_alone(
    model: Model,
    rng: Key | Rng,
    workers: int | None = 1,
    progress: bool = False,
    for_table: bool = False,
) -> Fit:
    problem = model.problem()
    nodes, dimension = 0, len(problem.coordinates)
    if not dimension:
        return ExactFit(model, problem)
    if dimension <= MAX_DIMENSION:
        affordable = int(QUADRATURE_TIME / (NODE_TIME + problem.cost))
        nodes = max(affordable, LEAST_NODES)
        attempts = [(rtol, min(most, nodes)) for rtol, most in TOLERANCES]
        with suppress(Unsettled):
            return integrate(model, problem, attempts, for_table)
    key = key_from(rng)
    may_weigh = dimension <= MOST_WEIGHED and not problem.is_hierarchical
    if may_weigh:
        share = CHEAP_POINT * dimension / max(problem.cost, CHEAP_POINT * dimension)
        draws = max(int(share * DEFAULT_DRAWS), LEAST_DRAWS)
        # The checks need only find mass that would show beside the standard error.
        rounds, effort = None if nodes else QUICK_ROUNDS, math.sqrt(draws / DEFAULT_DRAWS)
        with suppress(ComputationError):
            return sample_posterior(model, problem, draws, key, rounds, effort)
        if nodes:
            with suppress(Unsettled):
                return integrate(model, problem, [(TOLERANCES[-1][0], MOST_NODES)])
    try:
        return sample_chains(model, problem, key, None, workers, progress)
    except ComputationError:
        if may_weigh and not nodes:
            with suppress(ComputationError):
                return sample_posterior(model, problem, DEFAULT_DRAWS, key)
        raise


def bayes_factor(fit_a: Fit, fit_b: Fit) -> Estimate:
    """How many times more probable the data are under the first model than under the second.

    Every prior must be normalized, since an improper one leaves its evidence arbitrary.

    Examples
    --------
    >>> import posterity as po
    >>> def fit(prior):
    ...     return po.fit(po.Model({"p": prior}, lambda p: po.Binomial(16, p), data=13))
    >>> round(po.bayes_factor(fit(po.Beta(2, 1)), fit(po.Beta(1, 1))).value, 6)
    1.555556
    """
    for label, each in (("fit_a", fit_a), ("fit_b", fit_b)):
        require_fit(label, each)
        if isinstance(each, SegmentedFit):
            raise TypeError(f"{label} has segments; subtract the fits' log_evidence, or pick one")
        if not each.problem.normalized:
            raise ValueError(
                f"{label} has a prior that is not known to be normalized, so its evidence has an "
                "arbitrary factor; give it proper priors, or say normalized=True if it has them"
            )
    if not fit_a.model.same_data(fit_b.model):
        raise ValueError(
            "fit_a and fit_b are of different data, or of counts out of different trials or "
            "exposures, so their evidences do not compare"
        )
    a, b = fit_a.log_evidence, fit_b.log_evidence
    difference = a - b
    if abs(difference.value) > LOG_RANGE:
        raise ComputationError(
            f"the Bayes factor, exp({difference:.6g}), is beyond the range of doubles; use the "
            "difference of the fits' log_evidence"
        )
    factor, is_random = math.exp(difference), difference.method in ("mcmc", "importance")
    error = math.hypot(a.error, b.error) if is_random else difference.error
    return replace(difference, value=factor, error=factor * error).within(0.0, math.inf)
