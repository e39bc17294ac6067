"""Importance sampling from a proposal that adapts until its weights can be trusted."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.random.stream import Key, key_from
from .._typing import Floats, Rng
from ..errors import ComputationError
from ..estimate import Estimate
from ..graph import Draws
from ..model.model import Model, require_model
from ..summaries.routes import DEFAULT_DRAWS
from .continuation import Continued
from .fit import Fit
from .modes import find_modes
from .proposal import Proposal
from .smoothing import pareto_smooth
from .summit import Mode

LEAST_DRAWS, LEAST_ESS = 1000, 20
PIECE = 8192  # draws at once, so that the work on them stays in the cache
# Each round's degrees of freedom, for the proposal and for the scouts on which it is judged: its
# own draws cannot show what it misses. Tails start light, since in the log of a parameter a
# polynomial tail reaches values at which users' formulas are all rounding error.
ROUNDS = [(7.0, 1.0)] * 4 + [(4.0, 0.5)] * 4 + [(2.0, 0.25)] * 6 + [(1.0, 0.25)] * 6
FAR_LOG = 15.0  # how far the scouts go in a log or a logit
GOOD_K, WORST_K = 0.4, 0.7
GOOD_MEAN_SQUARE = 1.5  # of the weights, which is the draws over the effective draws
MISSED_SHARE = 0.05  # of the standard error
FULL_TRIES = 3
WIDEST = 1e30
SQUARE_OVERFLOWS = 350.0  # in a log
NEAR = 36.0  # the squared distance from a component within which a NaN is an error


class Weighted(NamedTuple):
    points: Floats  # in the frame of the main mode
    heights: Floats  # the log density
    weights: Floats  # smoothed; they sum to 1
    pareto_k: float
    log_mean: float  # of the ratios

    @property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights))


class ImportanceFit(Fit):
    """Weighted draws from a posterior.

    Attributes
    ----------
    pareto_k : float
        How heavy the tail of the weights is. Below 0.5 their variance is finite.
    ess : float
        The effective number of draws.
    """

    method = "importance"

    def __init__(self, model: Model, free: Floats, sample: Weighted, log_evidence: float) -> None:
        self.pareto_k, self.ess = sample.pareto_k, sample.ess
        count = len(sample.weights)
        joint = Draws(free.T, sample.weights, _borrow=True)
        joint.method = self.method
        error = math.sqrt(max(1 / self.ess - 1 / count, 0.0))
        super().__init__(model, joint, Estimate(log_evidence, error, self.method, count))

    def _notes(self) -> list[str]:
        return [f"{self.ess:,.0f} effective draws", f"Pareto k {self.pareto_k:.2f}"]


def _weigh(
    density: Continued,
    frame: Mode,
    proposal: Proposal,
    key: Key,
    count: int,
    scouting: bool = False,
) -> Weighted:
    points, (heights, log_ratios) = np.empty((len(frame.point), count)), np.empty((2, count))
    bounded = [coordinate.bounded for coordinate in density.model.problem().coordinates]
    for first in range(0, count, PIECE):
        part = slice(first, min(first + PIECE, count))
        points[:, part] = drawn = proposal.draw(key.child(first), part.stop - first)
        distances = proposal.distances(drawn)
        nearest, offsets = distances.min(axis=0), frame.scale @ drawn
        free = frame.point[:, None] + offsets
        if scouting:
            free[:, (np.abs(offsets[bounded]) > FAR_LOG).any(axis=0) & (nearest > NEAR)] = math.inf
        heights[part] = found = density(free, strict=False)[0]
        if found.min() == -math.inf:
            density(free[:, (found == -math.inf) & (nearest < NEAR)])  # raises for a NaN
        log_ratios[part] = found - proposal.log_density(distances)[0]
    weights, k = pareto_smooth(log_ratios)
    total = weights.sum()
    if not total:
        raise ComputationError("the density is 0 at every draw around its mode")
    return Weighted(points, heights, weights / total, k, log_ratios.max() + math.log(total / count))


def _around(modes: list[Mode], frame: Mode) -> Proposal:
    masses = np.array([mode.log_mass for mode in modes])
    shares = np.exp(masses - masses.max())
    kept = [mode for mode, share in zip(modes, shares, strict=True) if share > 1e-12]
    shares = np.maximum(shares[shares > 1e-12], 0.02)
    return Proposal(
        shares / shares.sum(),
        np.linalg.solve(frame.scale, [(mode.point - frame.point)[:, None] for mode in kept]),
        np.linalg.solve(frame.scale, [mode.scale for mode in kept]),
        ROUNDS[0][0],
    )


def _judge(proposal: Proposal, scouted: Weighted, draws: int) -> tuple[float, float, int]:
    """What so many draws from it would give, as seen from draws that range more widely.

    Returns the weights' mean square, the mass that it would all but miss, and the worst point.
    """
    log_density = proposal.log_density(proposal.distances(scouted.points))[0]
    ratios = np.exp(np.minimum(scouted.heights - scouted.log_mean - log_density, math.log(draws)))
    rare, squares = ratios > draws / 10, scouted.weights * ratios
    return max(squares[~rare].sum(), 1.0), scouted.weights[rare].sum(), int(squares.argmax())


def _adapted(density: Continued, modes: list[Mode], key: Key, draws: int) -> tuple[Weighted, float]:
    """A sample from the first good proposal, or else from the best; and the mass that it misses."""
    frame, pilot = modes[0], 2000 + 1000 * len(modes[0].point)
    proposal = best = _around(modes, frame)
    least_error, least_missed, tries = math.inf, 1.0, 0
    for number, (df, scout_df) in enumerate(ROUNDS):
        proposal, own_key = replace(proposal, df=df), key.child(number)
        scout = replace(proposal, df=scout_df)
        scouted = _weigh(density, frame, scout, own_key.child(0), pilot, scouting=True)
        mean_square, missed, worst = _judge(proposal, scouted, draws)
        error = math.sqrt(mean_square / draws)
        if error + 10 * missed < least_error:
            best, least_error, least_missed = proposal, error + 10 * missed, missed
        # Each round settles for fewer effective draws.
        efficient = mean_square < GOOD_MEAN_SQUARE * 1.2**number
        if efficient and missed < MISSED_SHARE * error and tries < FULL_TRIES:
            tries += 1
            sample = _weigh(density, frame, proposal, own_key.child(1), draws)
            if sample.pareto_k < GOOD_K:
                return sample, missed
        if number:
            proposal = proposal.extended(scouted.points[:, [worst]])
        for _ in range(2):
            proposal = proposal.refitted(scouted.points, scouted.weights)
        if not np.abs(proposal.scales).max() < WIDEST:
            raise ComputationError(
                f"the posterior is improper, or nearly so: it has mass {WIDEST:.0e} times as far "
                "out as its mode is wide"
            )
    return _weigh(density, frame, best, key.child(len(ROUNDS)), draws), least_missed


def _require_within_reach(model: Model, free: Floats, weights: Floats) -> None:
    """No draw counts beyond a coordinate's trusted range, so next to no mass may lie near it."""
    for coordinate, row in zip(model.problem().coordinates, free, strict=True):
        least, most = coordinate.trusted
        if coordinate.bounded and not model.problem().normalized and row.min() < 0:
            most = min(most, SQUARE_OVERFLOWS)  # which would pass for the end of an endless tail
        for upper, near in enumerate((row < least + 3, row > most - 3)):
            if near.any() and weights[near].sum() > 1e-4:
                improper = "" if model.problem().normalized else "is improper, or "
                raise ComputationError(
                    f"the posterior {improper}has mass that doubles cannot reach, as "
                    f"{coordinate.approaching(bool(upper))}"
                )


def importance(model: Model, *, draws: int = DEFAULT_DRAWS, rng: Rng = None) -> ImportanceFit:
    """The posterior by Pareto-smoothed importance sampling, for up to about 10 parameters.

    The proposal starts as a multivariate t at each mode. It is refitted, extended and given heavier
    tails until the weights are well behaved; if they never are, ComputationError is raised.

    Parameters
    ----------
    model : Model
    draws : int
        At least 1,000. Summaries use these draws and no others.
    rng : int, numpy.random.Generator or None

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    >>> round(po.mean(po.importance(model, rng=1)["p"]).value, 2)
    0.78
    """
    require_model(model)
    draws, key = draw_count("draws", draws, LEAST_DRAWS), key_from(rng)
    require_memory(draws * (3 * len(model.names) + 5), "these draws")
    modes = sorted(find_modes(model), key=lambda mode: -mode.log_mass)
    density = Continued(model, modes, to_bounds=False)
    with np.errstate(over="ignore", invalid="ignore"):  # a draw that overflows gets no weight
        (sample, missed), frame = _adapted(density, modes, key, draws), modes[0]
        free = frame.point[:, None] + frame.scale @ sample.points
    _require_within_reach(model, free, sample.weights)
    worst = min(WORST_K, 1 - 1 / math.log10(draws))
    enough = sample.ess > max(LEAST_ESS, draws / 1000)
    if not (enough and sample.pareto_k <= worst and missed < 0.5 / math.sqrt(sample.ess)):
        raise ComputationError(
            f"the importance weights cannot be trusted: after {len(ROUNDS)} rounds of adaptation "
            f"their Pareto k is {sample.pareto_k:.2f} (the limit is {worst:.2f}), and the "
            f"{sample.ess:,.0f} effective draws miss about {missed:.1g} of the mass. The posterior "
            "is improper, or too heavy-tailed or curved for this method; try other parameters or "
            "firmer priors"
        )
    log_volume = float(np.linalg.slogdet(frame.scale)[1])
    return ImportanceFit(model, free, sample, sample.log_mean + log_volume)
