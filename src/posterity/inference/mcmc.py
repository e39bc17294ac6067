"""Markov chains that run until they agree, or say why they do not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.random.stream import Key, key_from
from .._kernels.threads import worker_count
from .._typing import Rng
from ..errors import ignoring_underflow
from ..estimate import Estimate
from ..graph import Draws
from ..model.fit import ExactFit, Fit
from ..model.model import Model, require_model
from ..model.problem import Problem
from .chains.bridge import bridge_sample
from .chains.ensemble import CHAINS, GROUPS, Ensemble, Spread
from .chains.stopping import Run, converge, diagnosed
from .importance import require_within_reach

THREAD_COST = 150.0  # nanoseconds a point, below which handing work to a thread takes longer

Result = TypeVar("Result")


class MCMCFit(Fit):
    """Draws from Markov chains that agree. Summaries' errors allow for their autocorrelation.

    Attributes
    ----------
    ess, r_hat : float
        The least bulk effective sample size, and the greatest rank-normalised split R-hat.
    divergences : int
        How many trajectories diverged, and did so again with smaller steps.
    chains : int
    log_evidence : Estimate
        By bridge sampling, when it is first used.
    """

    method, chains = "mcmc", CHAINS
    prints_evidence = False  # finding it can take longer than the fit, or fail

    def __init__(self, model: Model, ensemble: Ensemble, run: Run) -> None:
        self.ess, self.r_hat = float(run.ess.min()), float(run.r_hat.max())
        self.divergences = int(run.diverging.sum())
        self.sample_stats = {"diverging": run.diverging > 0}
        self._tuning = ensemble.levels, ensemble.mixture, ensemble.key.child(2**32)
        columns = run.values.reshape(len(run.values), -1)
        require_within_reach(ensemble.problem, columns, np.full(len(columns.T), 1 / len(columns.T)))
        joint = Draws.of_fit(columns.T, None, self.method, is_chain=True)
        joint.row_labels = joint.row_labels._replace(chains=CHAINS)
        super().__init__(model, ensemble.problem, joint, None)
        self._values = run.values

    @cached_property
    @ignoring_underflow
    def log_evidence(self) -> Estimate:  # type: ignore[override]
        return bridge_sample(self.problem, self._values, *self._tuning)

    def _notes(self) -> list[str]:
        notes = [f"{self.ess:,.0f} effective draws", f"R-hat {self.r_hat:.3f}"]
        return notes + [f"{self.divergences} divergences"] * bool(self.divergences)


@ignoring_underflow
def mcmc(
    model: Model,
    *,
    draws: int | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> MCMCFit:
    """The posterior by 16 Markov chains, which tune themselves. Write hierarchies centred.

    The chains are Hamiltonian, unless the model has jumps or calls a function without a gradient.
    They run until every R-hat is below 1.01 and every parameter has 1,000 effective draws. If they
    disagree, or diverge often enough to move an answer, ComputationError is raised.

    Parameters
    ----------
    model : Model
    draws : int, optional
        How many to keep from all the chains together, rounded up to a multiple of 32. If the chains
        need more to agree, they run on and are thinned.
    rng : int, numpy.random.Generator or None
    workers : int, optional
        The most threads to use. The draws do not depend on it.
    progress : bool
        Count the iterations as they go, which needs tqdm.

    Examples
    --------
    >>> import posterity as po
    >>> mu, tau = po.Normal(0, 5), po.HalfCauchy(5)
    >>> priors = {"mu": mu, "tau": tau, "theta": po.Normal(mu, tau).iid(4)}
    >>> model = po.Model(priors, lambda theta: po.Normal(theta, 10), [28, 8, -3, 7])
    >>> po.mcmc(model, rng=1).r_hat < 1.01
    True
    """
    require_model(model)
    draws = None if draws is None else draw_count("draws", draws, 8 * CHAINS)
    problem = model.problem()
    if not problem.coordinates:
        return ExactFit(model, problem)  # type: ignore[return-value]
    return sample_chains(model, problem, key_from(rng), draws, workers, progress)


def _map_with_helper(
    helper: ThreadPoolExecutor, work: Callable[..., Result], *arguments: Iterable[object]
) -> list[Result]:
    """As `map`, with the first half done by the calling thread and the rest by the helper.

    Two workers that a third thread wakes are often queued on one core, for longer than a window of
    warm-up lasts. A caller that keeps working leaves the other core to the helper.
    """
    calls = list(zip(*arguments, strict=True))
    half = (len(calls) + 1) // 2
    rest = helper.submit(lambda: [work(*each) for each in calls[half:]])
    return [work(*each) for each in calls[:half]] + rest.result()


@np.errstate(all="ignore")  # chains far from the mass overflow, and are then replaced
def sample_chains(
    model: Model,
    problem: Problem,
    key: Key,
    draws: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> MCMCFit:
    length = 2 * math.ceil((draws or 0) / (2 * CHAINS))
    require_memory(3 * length * CHAINS * (len(problem.coordinates) + 1), "these draws")
    threads, cost = min(worker_count(workers), GROUPS), problem.cost + len(problem.coordinates)
    with ExitStack() as stack:
        spread: Spread = map
        report: Callable[[int], object] = int
        if threads > 1 and cost > THREAD_COST and not problem.calls_foreign_code:
            spread = partial(_map_with_helper, stack.enter_context(ThreadPoolExecutor(1)))
        if progress:
            from tqdm.auto import tqdm  # optional

            report = stack.enter_context(tqdm(unit=" iterations")).update
        ensemble = Ensemble(problem, key, spread, report)
        ensemble.warm_up()
        run = converge(ensemble, length)
        if 0 < length < (found := run.values.shape[-1]):
            kept = np.arange(length) * found // length
            diverging = np.add.reduceat(run.diverging, kept, axis=-1)
            run = diagnosed(ensemble, run.values[..., kept], diverging)
        return MCMCFit(model, ensemble, run)
