"""Markov chains that run until they agree, or say why they do not."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.mcmc.diagnostics import diagnose
from .._kernels.random.stream import Key, key_from
from .._kernels.threads import worker_count
from .._typing import Floats, Rng
from ..errors import ComputationError, ignoring_underflow
from ..estimate import Estimate
from ..graph import Draws
from ..model.model import Model, require_model
from ..model.problem import Problem
from .bridge import bridge_sample
from .fit import ExactFit, Fit
from .importance import require_within_reach
from .warmup import CHAINS, GROUPS, Ensemble

R_HAT, LEAST_ESS = 1.01, 1000
FIRST_LENGTH = 256  # of each chain; R-hat seldom falls below its limit any sooner
CHEAP_TIME = 1.2e7  # nanoseconds for which even an easy run goes on, to fill out the tails
MOST_LENGTH, MOST_VALUES = 2**12, 2**24  # longer chains are thinned
MOST_ITERATIONS = 2**15
# A long tail leaves an sd uncertain, and its error too, whatever the bulk's effective draws. So
# the chains run on towards this relative error, or half of it on a curved posterior, for at most so
# many nanoseconds by the problem's estimate.
SD_ERROR, TAIL_TIME = 0.025, 3e8
ACCEPTANCES = (0.9, 0.96, 0.99)  # sought after each run that diverged
MOST_RETUNINGS, HOPELESS_R_HAT = 3, 1.5
# Divergent trajectories head for a region that the chains miss. Their share, which is about its
# mass, must stay below this part of the standard error of a median's rank.
MISSED_SHARE = 0.05
THREAD_COST = 150.0  # nanoseconds a point, below which handing work to a thread takes longer


class Run(NamedTuple):
    values: Floats  # of the coordinates, as (d, chains, draws a chain)
    ess: Floats  # for each coordinate
    r_hat: Floats
    diverging: Floats  # how many trajectories did so before each draw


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

    def __init__(self, model: Model, ensemble: Ensemble, run: Run) -> None:
        self.ess, self.r_hat = float(run.ess.min()), float(run.r_hat.max())
        self.divergences = int(run.diverging.sum())
        self.sample_stats = {"diverging": run.diverging > 0}
        self._tuning = ensemble.levels, ensemble.mixture, ensemble.key.child(2**32)
        columns = run.values.reshape(len(run.values), -1)
        require_within_reach(ensemble.problem, columns, np.full(len(columns.T), 1 / len(columns.T)))
        joint = Draws.of_fit(columns.T, None, self.method, is_chain=True)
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
    threads = min(worker_count(workers), GROUPS)
    with ExitStack() as stack:
        spread, report = map, int
        if threads > 1 and problem.cost > THREAD_COST and not problem.calls_foreign_code:
            spread = stack.enter_context(ThreadPoolExecutor(threads)).map
        if progress:
            from tqdm.auto import tqdm  # optional

            report = stack.enter_context(tqdm(unit=" iterations")).update
        ensemble = Ensemble(problem, key, spread, report)
        ensemble.warm_up()
        run = _converge(ensemble, length)
        if 0 < length < (found := run.values.shape[-1]):
            kept = np.arange(length) * found // length
            diverging = np.add.reduceat(run.diverging, kept, axis=-1)
            run = _diagnosed(ensemble, np.take(run.values, kept, axis=-1), diverging)
        return MCMCFit(model, ensemble, run)


def _diagnosed(ensemble: Ensemble, values: Floats, diverging: Floats) -> Run:
    parts = ensemble.spread(diagnose, np.array_split(values, GROUPS))
    return Run(values, *np.hstack(list(parts)), diverging)


def _converge(ensemble: Ensemble, least_length: int) -> Run:
    """Samples until the diagnostics pass. A run that diverges or crawls only tunes the next one."""
    most_length = max(min(MOST_LENGTH, MOST_VALUES // (CHAINS * ensemble.d)), least_length)
    # The greatest R-hat of many coordinates takes longer to fall below its limit.
    first_length = FIRST_LENGTH + 2 * int(32 * math.log2(max(ensemble.d / 6, 1)))
    first_length = max(first_length, 2 * int(min(CHEAP_TIME / ensemble.iteration_cost, 1024) / 2))
    acceptances, retunings, for_tails, more = list(ACCEPTANCES), 0, 0.0, first_length
    draws, thinning = ensemble.run("sample", first_length), 1
    while True:
        by_chain = np.ascontiguousarray(draws.transpose(1, 2, 0))
        run = _diagnosed(ensemble, by_chain[:-2], by_chain[-2])
        iterations, ess = len(draws) * thinning, max(run.ess.min(), 1.0)
        ensemble.require_defined()
        missed = run.diverging.sum() / (CHAINS * iterations)
        diverges = missed > MISSED_SHARE / math.sqrt(max(ess, LEAST_ESS))
        # R-hat's excess over 1 falls in proportion to the length.
        shortfall = max((run.r_hat.max() - 1) / (R_HAT - 1), LEAST_ESS / ess)
        needed = shortfall * iterations
        if retunings > 1 and run.r_hat.max() > HOPELESS_R_HAT:
            raise _disagreement_error(ensemble, run, iterations)
        crawls = needed > 8 * FIRST_LENGTH * 2**retunings and shortfall > 2
        if (diverges and acceptances) or (crawls and retunings < MOST_RETUNINGS):
            if not ensemble.try_crossed() and diverges and acceptances:
                ensemble.set(wanted_acceptance=acceptances.pop(0))
            retunings += crawls
            ensemble.retune(draws[len(draws) // 4 :])
            draws, thinning, more = ensemble.run("sample", first_length), 1, first_length
            continue
        if diverges:
            raise _divergence_error(ensemble, run, missed)
        is_hopeless = iterations >= 4 * FIRST_LENGTH and needed > 4 * MOST_ITERATIONS
        if shortfall >= 1 and (is_hopeless or iterations >= max(MOST_ITERATIONS, least_length)):
            raise _disagreement_error(ensemble, run, iterations)
        if shortfall < 1 and not least_length:
            excess = (
                _sd_error(ensemble.problem, run.values)
                / SD_ERROR
                * (2 if ensemble.is_curved else 1)
            )
            # A run that has missed the tail looks precise, so a later one cannot lower the need.
            for_tails = max(for_tails, iterations * excess**4)
            affordable = min(TAIL_TIME / ensemble.iteration_cost, 1.25 * MOST_LENGTH)
            shortfall = min(for_tails, affordable / 1.25) / iterations
        if shortfall < 1 and len(draws) >= least_length:
            return run
        if shortfall > 1.5:
            ensemble.learn_jumps(draws)
        ensemble.spare_retries(draws[-1], more * thinning)
        length = max(len(draws) * (min(1.25 * shortfall, 4) if shortfall >= 1 else 1), least_length)
        while length > most_length and len(draws) >= FIRST_LENGTH:
            draws[1::2, -2] += draws[:-1:2, -2]
            draws, thinning, length = draws[1::2], 2 * thinning, max(length / 2, least_length)
        more = 2 * math.ceil(length / 2) - len(draws)
        draws = np.concatenate([draws, ensemble.run("sample", more, thinning)])


def _sd_error(problem: Problem, values: Floats) -> float:
    """The greatest relative error of a coordinate's sd, from the spread between half chains.

    A tail in a log or a logit that leads to a bound is short for the parameter, and is left out.
    """
    halves = (values - values.mean(axis=(1, 2), keepdims=True)).reshape(len(values), 2 * CHAINS, -1)
    for own, coordinate in zip(halves, problem.coordinates, strict=True):
        if coordinate.bounded:
            reach = 2 * own.std()
            np.clip(own, -reach, reach if math.isfinite(coordinate.ends[1]) else np.inf, out=own)
    squares = np.vecdot(halves, halves)
    return float(np.max(squares.std(axis=1) / squares.mean(axis=1))) / math.sqrt(8 * CHAINS)


def _worst(problem: Problem, scores: Floats) -> str:
    rows = np.argsort(-scores)[:3]
    return ", ".join(problem.coordinates[i].name for i in rows if scores[i] >= scores[rows[0]] / 2)


def _disagreement_error(ensemble: Ensemble, run: Run, iterations: int) -> ComputationError:
    improper = "" if ensemble.problem.normalized else "be improper, or "
    return ComputationError(
        f"the chains disagree about {_worst(ensemble.problem, run.r_hat - 1)} after {iterations:,} "
        f"iterations: R-hat is {run.r_hat.max():.3g}, with {run.ess.min():,.0f} effective draws. "
        f"The posterior may {improper}have separate modes, a funnel, or a ridge that the data do "
        "not identify; use firmer priors, put exchangeable parameters in order with .ordered(), "
        "or write a group's prior with its parents, as in po.Normal(mu, tau)"
    )


def _divergence_error(ensemble: Ensemble, run: Run, share: float) -> ComputationError:
    # The parameters to blame are those that are most unusual where the divergences start.
    starts = run.values[:, run.diverging > 0].mean(axis=1)
    shifts = np.abs(starts - run.values.mean(axis=(1, 2))) / run.values.std(axis=(1, 2))
    return ComputationError(
        f"{share:.2%} of the trajectories diverge even with very small steps, so the chains miss "
        f"a narrow part of the posterior, at unusual values of {_worst(ensemble.problem, shifts)}; "
        "use priors that keep scales from 0 and correlations from 1, and if a group's prior is "
        "written by hand, give it its parents instead, as in po.Normal(mu, tau)"
    )
