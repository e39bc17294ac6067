"""The evidence from the draws of Markov chains, by bridge sampling (Meng and Wong 1996)."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import special

from ..._kernels.mcmc.centring import Centred
from ..._kernels.mcmc.chains import GROUP_SIZE
from ..._kernels.random.stream import Key
from ..._kernels.statistics.batch_means import long_run_variance
from ..._typing import Floats
from ...errors import ComputationError
from ...estimate import Estimate
from ...model.hierarchy import Level
from ...model.problem import Problem
from ..proposal import Proposal
from .metric import Metric, from_draws, from_gradients

LEAST_OVERLAP = 10.0  # draws that could as well have come from the other distribution


@np.errstate(all="ignore")
def bridge_sample(
    problem: Problem, values: Floats, levels: list[Level], mixture: Proposal | None, key: Key
) -> Estimate:
    """`values` has the shape (d, chains, draws), and `levels` are the chains' centring.

    One group of chains shapes the proposal and the other is weighed against it, which avoids bias.
    """
    density, d = Centred(problem.target, levels), len(values)
    first, second = np.ascontiguousarray(values.reshape(d, 2, GROUP_SIZE, -1).transpose(1, 3, 0, 2))
    with_gradient = problem.target.exact_gradient and d > len(first) // 16
    z, _, gradients = map(_columns, density.at(first, False, with_gradient))
    centre, unit = z.mean(axis=1, keepdims=True), Metric.diagonal(np.ones(d))
    if mixture is not None and len(mixture.shares) > 1:
        proposal = mixture.refitted(z, np.full(z.shape[1], 1 / z.shape[1]))
    elif with_gradient:
        metric = from_gradients(z - centre, gradients, unit)
        proposal = Proposal(np.ones(1), centre[None], metric.root()[None], 0.0)
    else:
        proposal = Proposal(
            np.ones(1), centre[None], from_draws(z - centre, unit).root()[None], 0.0
        )
    proposal = replace(proposal, df=30.0 + 10 * d)
    drawn = proposal.draw(key, z.shape[1]).reshape(d, GROUP_SIZE, -1).transpose(2, 0, 1).copy()
    log_ratios = []
    for points, standard in (second, False), (drawn, True):
        z, log_densities, _ = map(_columns, density.at(points, standard, False))
        log_ratios.append(log_densities[0] - proposal.log_density(proposal.distances(z))[0])
    log_evidence = float(np.median(log_ratios[0]))
    for _ in range(200):
        ours = special.expit(log_evidence - log_ratios[0])
        theirs = special.expit(log_ratios[1] - log_evidence)
        log_evidence += (change := float(np.log(theirs.sum() / ours.sum())))
        if not abs(change) > 1e-8:
            break
    if not ours.sum() > LEAST_OVERLAP:
        raise ComputationError(
            "the log evidence is unknown, as the posterior is too far from normal for these draws "
            "to bridge the two; ask po.mcmc for more draws"
        )
    # The relative variance of each side's mean adds up (Frühwirth-Schnatter 2004).
    serial = long_run_variance((ours - ours.mean())[None], GROUP_SIZE)[0, 0]
    variance = serial / ours.sum() ** 2 + len(theirs) * theirs.var() / theirs.sum() ** 2
    return Estimate(log_evidence, math.sqrt(variance), "mcmc", 2 * len(ours))


def _columns(rows: Floats) -> Floats:
    """From (draws, d, chains) or (draws, chains), a column for each draw, chain after chain."""
    return np.moveaxis(rows, 0, -1).reshape(-1, len(rows) * GROUP_SIZE)
