"""Runs tuned chains until their diagnostics pass, or says why they do not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.mcmc.diagnostics import diagnose
from ..._typing import Floats
from ...errors import ComputationError
from ...model.coordinates import Coordinate
from ...model.problem import Problem
from .ensemble import CHAINS, GROUPS, Ensemble

R_HAT, LEAST_ESS = 1.01, 1000
FIRST_LENGTH = 256  # of each chain; R-hat seldom falls below its limit any sooner
CHEAP_TIME = 1.2e7  # nanoseconds for which even an easy run goes on, to fill out the tails
MOST_LENGTH, MOST_VALUES = 2**12, 2**24  # longer chains are thinned
MOST_ITERATIONS = 2**15
CACHED_ROWS = 16  # coordinates that are measured at once
# A long tail leaves an sd uncertain, and its error too, whatever the bulk's effective draws. So
# the chains run on towards this relative error, or a third of it on a curved posterior, for about
# so many nanoseconds at most, by the problem's estimate.
SD_ERROR, TAIL_TIME = 0.025, 2.5e8
ACCEPTANCES = (0.94, 0.97, 0.99)  # sought after each run that diverged
MOST_RETUNINGS, HOPELESS_R_HAT = 3, 1.5
# Divergent trajectories head for a region that the chains miss. Their share, which is about its
# mass, must stay below this part of the standard error of a median's rank.
MISSED_SHARE = 0.05


class Run(NamedTuple):
    values: Floats  # of the coordinates, as (d, chains, draws a chain)
    ess: Floats  # for each coordinate
    r_hat: Floats
    sd_error: Floats  # relative
    diverging: Floats  # how many trajectories did so before each draw

    @property
    def shortfall(self) -> float:
        """How many times longer it must be. R-hat's excess over 1 falls in proportion to that."""
        excess = (self.r_hat.max() - 1) / (R_HAT - 1)
        return float(max(excess, LEAST_ESS / max(self.ess.min(), 1.0)))

    def diverges(self, iterations: int) -> bool:
        """Whether it does so often enough to move an answer."""
        limit = MISSED_SHARE / math.sqrt(max(self.ess.min(), LEAST_ESS))
        return bool(self.diverging.sum() > limit * CHAINS * iterations)


def diagnosed(ensemble: Ensemble, given: Floats, diverging: Floats) -> Run:
    """Copies values of the shape (d, chains, draws) into C order, and measures them."""
    values, coordinates = np.empty(given.shape), ensemble.problem.coordinates

    @np.errstate(all="ignore")
    def measure(first: int) -> Floats:
        rows = slice(first, first + share)
        values[rows] = given[rows]
        return np.vstack([diagnose(values[rows]), _sd_errors(values[rows], coordinates[rows])])

    share = min(math.ceil(len(values) / GROUPS), CACHED_ROWS)
    ess, r_hat, sd_error = np.hstack(list(ensemble.spread(measure, range(0, len(values), share))))
    return Run(values, ess, r_hat, sd_error, diverging.copy())


def converge(ensemble: Ensemble, least_length: int) -> Run:
    """The first run that passes. One that diverges or crawls only tunes the next."""
    acceptances, crawls = list(ACCEPTANCES), 0
    while True:
        patience = 8 * FIRST_LENGTH * 2**crawls if crawls < MOST_RETUNINGS else 4 * MOST_ITERATIONS
        draws, run, iterations = _sample(ensemble, least_length, patience)
        diverges, is_slow = run.diverges(iterations), run.shortfall >= 1
        if not (diverges or is_slow):
            return run
        if crawls > 1 and run.r_hat.max() > HOPELESS_R_HAT:
            raise _disagreement_error(ensemble, run, iterations)
        if diverges and not acceptances:
            raise _divergence_error(ensemble, run, iterations)
        if not diverges and crawls >= MOST_RETUNINGS:
            raise _disagreement_error(ensemble, run, iterations)
        if not ensemble.try_crossed() and diverges:
            ensemble.set(wanted_acceptance=acceptances.pop(0))
        crawls += run.shortfall * iterations > patience or not diverges
        ensemble.retune(draws[len(draws) // 4 :])


def _sample(ensemble: Ensemble, least_length: int, patience: int) -> tuple[Floats, Run, int]:
    """Lengthens a run until it passes, diverges, or would take over `patience` iterations."""
    most_length = max(min(MOST_LENGTH, MOST_VALUES // (CHAINS * ensemble.d)), least_length)
    # The greatest R-hat of many coordinates takes longer to fall below its limit.
    length = FIRST_LENGTH + 64 * math.log2(max(ensemble.d / 6, 1))
    length = max(length, min(CHEAP_TIME / ensemble.iteration_cost, 4 * FIRST_LENGTH))
    draws, thinning, for_tails = np.empty((0, ensemble.d + 2, CHAINS)), 1, 0.0
    while True:
        more = ensemble.run("sample", 2 * math.ceil(length / 2) - len(draws), thinning)
        draws = np.concatenate([draws, more]) if len(draws) else more
        by_chain = draws.transpose(1, 2, 0)
        run, iterations = diagnosed(ensemble, by_chain[:-2], by_chain[-2]), len(draws) * thinning
        ensemble.require_defined()
        shortfall = run.shortfall
        is_slow = shortfall > 2 and shortfall * iterations > patience
        is_spent = shortfall >= 1 and iterations >= max(MOST_ITERATIONS, least_length)
        if is_slow or is_spent or run.diverges(iterations):
            return draws, run, iterations
        if shortfall < 1 and not least_length:
            # A run that has missed a tail looks precise, so a later one cannot lower the need.
            for_tails = max(for_tails, _iterations_for_tails(ensemble, run, iterations))
            shortfall = for_tails / iterations
        if shortfall < 1 and len(draws) >= least_length:
            return draws, run, iterations
        if shortfall > 1.5:
            ensemble.learn_jumps(draws)
        ensemble.spare_retries(draws[-1], len(more) * thinning)
        length = max(len(draws) * (min(1.25 * shortfall, 4) if shortfall >= 1 else 1), least_length)
        while length > most_length and len(draws) >= FIRST_LENGTH:
            draws[1::2, -2] += draws[:-1:2, -2]
            draws, thinning, length = draws[1::2], 2 * thinning, max(length / 2, least_length)


def _iterations_for_tails(ensemble: Ensemble, run: Run, iterations: int) -> float:
    """The more an sd's error exceeds its limit, the more that error is likely to be too low."""
    excess = run.sd_error.max() / SD_ERROR
    affordable = min(TAIL_TIME / ensemble.iteration_cost, MOST_LENGTH) * (3 if excess > 2 else 1)
    return min(iterations * (3 * excess if ensemble.is_curved else excess) ** 4, affordable)


def _sd_errors(values: Floats, coordinates: Sequence[Coordinate]) -> Floats:
    """The relative error of each coordinate's sd, from the spread between half chains.

    A tail in a log or a logit that leads to a bound is short for the parameter, and is left out.
    """
    halves = (values - values.mean(axis=(1, 2), keepdims=True)).reshape(len(values), 2 * CHAINS, -1)
    for own, coordinate in zip(halves, coordinates, strict=True):
        if coordinate.bounded:
            reach = 2 * own.std()
            np.clip(own, -reach, reach if math.isfinite(coordinate.ends[1]) else np.inf, out=own)
    squares = np.vecdot(halves, halves)
    return np.asarray(squares.std(axis=1) / squares.mean(axis=1) / math.sqrt(8 * CHAINS))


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


def _divergence_error(ensemble: Ensemble, run: Run, iterations: int) -> ComputationError:
    # The parameters to blame are those that are most unusual where the divergences start.
    share = run.diverging.sum() / (CHAINS * iterations)
    starts = run.values[:, run.diverging > 0].mean(axis=1)
    shifts = np.abs(starts - run.values.mean(axis=(1, 2))) / run.values.std(axis=(1, 2))
    return ComputationError(
        f"{share:.2%} of the trajectories diverge even with very small steps, so the chains miss "
        f"a narrow part of the posterior, at unusual values of {_worst(ensemble.problem, shifts)}; "
        "use priors that keep scales from 0 and correlations from 1, and if a group's prior is "
        "written by hand, give it its parents instead, as in po.Normal(mu, tau)"
    )
