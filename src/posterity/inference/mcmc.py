"""Markov chains that run until they agree, or say why they do not."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.mcmc.chains import CHAIN_COUNT, Ensemble, Outcome, Team, bridge_sample
from .._kernels.random.stream import Key, key_from
from .._kernels.statistics.batch_means import long_run_variance
from .._kernels.threads import worker_count
from .._typing import Floats, Rng
from ..errors import ComputationError, ignoring_underflow
from ..estimate import Estimate
from ..graph import Draws
from ..model.fit import ExactFit, Fit
from ..model.hierarchy import levels_of
from ..model.model import Model, require_model
from ..model.problem import Problem
from .chain_setup import crossed_levels, start
from .importance import require_within_reach

FOREIGN_COST = 3000.0  # nanoseconds; a chain's share of a call into Python
LEAST_OVERLAP = 10.0  # draws of a bridge that could as well have come from its other side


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

    method, chains = "mcmc", CHAIN_COUNT
    prints_evidence = False  # finding it can take longer than the fit, or fail

    def __init__(self, model: Model, problem: Problem, ensemble: Ensemble, key: Key) -> None:
        self.ess, self.r_hat = float(ensemble.ess.min()), float(ensemble.r_hat.max())
        self._values, diverging = ensemble.draws[:-2], ensemble.draws[-2]
        self.divergences, self.sample_stats = int(diverging.sum()), {"diverging": diverging > 0}
        self._tuning = ensemble.levels, ensemble.mixture, ensemble.has_heavy_tails, key
        columns = self._values.reshape(len(self._values), -1)
        require_within_reach(problem, columns, np.full(diverging.size, 1 / diverging.size))
        joint = Draws.of_fit(columns.T, None, self.method, is_chain=True)
        joint.row_labels = joint.row_labels._replace(chains=CHAIN_COUNT)
        super().__init__(model, problem, joint, None)

    @cached_property
    @ignoring_underflow
    def log_evidence(self) -> Estimate:  # type: ignore[override]
        value, (ours, theirs) = bridge_sample(self.problem.target, self._values, *self._tuning)
        if not ours.sum() > LEAST_OVERLAP:
            raise ComputationError(
                "the log evidence is unknown, as the posterior is too far from normal for these "
                "draws to bridge the two; ask po.mcmc for more draws"
            )
        # The relative variances of the two sums add up (Frühwirth-Schnatter 2004).
        serial = long_run_variance((ours - ours.mean())[None], CHAIN_COUNT // 2)[0, 0]
        variance = (serial + len(theirs) * theirs.var()) / ours.sum() ** 2
        return Estimate(value, math.sqrt(variance), self.method, 2 * len(ours))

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
    draws = None if draws is None else draw_count("draws", draws, 8 * CHAIN_COUNT)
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
    d, length = len(problem.coordinates), 2 * math.ceil((draws or 0) / (2 * CHAIN_COUNT))
    require_memory(3 * length * CHAIN_COUNT * (d + 1), "these draws")
    is_foreign, levels = problem.calls_foreign_code, levels_of(problem)
    hamiltonian = problem.target.exact_gradient and not problem.has_jumps
    cost = 4 * problem.cost + 10 * d + 100 + FOREIGN_COST * is_foreign
    with ExitStack() as stack:
        team = stack.enter_context(Team(worker_count(workers) > 1 and not is_foreign))
        report: Callable[[int], object] = int
        if progress:
            from tqdm.auto import tqdm  # optional

            report = stack.enter_context(tqdm(unit=" iterations")).update
        cross = partial(crossed_levels, problem, levels)
        ensemble = Ensemble(problem.target, levels, hamiltonian, cost, key, team, report, cross)
        start(ensemble, problem, key.child(CHAIN_COUNT))
        outcome = ensemble.run_until_agreed(length)
    if outcome == Outcome.DISAGREED:
        raise _disagreement_error(problem, ensemble)
    if outcome == Outcome.DIVERGED:
        raise _divergence_error(problem, ensemble)
    return MCMCFit(model, problem, ensemble, key.child(CHAIN_COUNT + 1))


def _worst(problem: Problem, scores: Floats) -> str:
    rows = np.argsort(-scores)[:3]
    return ", ".join(problem.coordinates[i].name for i in rows if scores[i] >= scores[rows[0]] / 2)


def _disagreement_error(problem: Problem, ensemble: Ensemble) -> ComputationError:
    improper = "" if problem.normalized else "be improper, or "
    return ComputationError(
        f"the chains disagree about {_worst(problem, ensemble.r_hat - 1)} after "
        f"{ensemble.iterations:,} iterations: R-hat is {ensemble.r_hat.max():.3g}, with "
        f"{ensemble.ess.min():,.0f} effective draws. "
        f"The posterior may {improper}have separate modes, a funnel, or a ridge that the data do "
        "not identify; use firmer priors, put exchangeable parameters in order with .ordered(), "
        "or write a group's prior with its parents, as in po.Normal(mu, tau)"
    )


def _divergence_error(problem: Problem, ensemble: Ensemble) -> ComputationError:
    # The parameters to blame are those that are most unusual where the divergences start.
    values, diverging = ensemble.draws[:-2], ensemble.draws[-2]
    share = diverging.sum() / (CHAIN_COUNT * ensemble.iterations)
    starts = values[:, diverging > 0].mean(axis=1)
    shifts = np.abs(starts - values.mean(axis=(1, 2))) / values.std(axis=(1, 2))
    return ComputationError(
        f"{share:.2%} of the trajectories diverge even with very small steps, so the chains miss "
        f"a narrow part of the posterior, at unusual values of {_worst(problem, shifts)}; "
        "use priors that keep scales from 0 and correlations from 1, and if a group's prior is "
        "written by hand, give it its parents instead, as in po.Normal(mu, tau)"
    )
