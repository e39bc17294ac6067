"""Importance sampling from a proposal that adapts until its weights can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.integrate.continuation import ContinuedDensity
from .._kernels.mcmc.importance import Sampler, resample
from .._kernels.mcmc.proposal import Proposal
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._typing import Floats, Rng
from ..errors import ComputationError, ignoring_underflow
from ..estimate import Estimate
from ..graph import Draws
from ..model.fit import ExactFit, Fit
from ..model.model import Model, require_model
from ..model.problem import Problem
from ..summaries.monte_carlo.simulation import DEFAULT_DRAWS
from .modes import Mode, find_modes, noisy_ends
from .smoothing import pareto_smooth

LEAST_DRAWS, LEAST_ESS = 1000, 20
# Each round's degrees of freedom, for the proposal and for the pilot draws on which it is judged,
# since its own draws cannot show what it misses. Tails start light, because in the log of a
# parameter a polynomial tail reaches values at which users' formulas are all rounding error.
ROUNDS = [(7.0, 1.0)] * 4 + [(4.0, 0.5)] * 4 + [(2.0, 0.25)] * 6 + [(1.0, 0.25)] * 6
# Above this dimension the degrees of freedom grow in proportion, which keeps the share of
# effective draws for a normal posterior at about 80%.
FEW_PARAMETERS = 10
# Weights with a good Pareto k are not smoothed, which would only hide a lone one in a thin tail.
GOOD_K, WORST_K = 0.4, 0.7
EVEN_WEIGHTS = 10.0  # if none is over this many times their mean, their tail's shape is no concern
LONE_SHARE = 0.25  # of a variance's error, that a good sample owes to one draw at most
GOOD_MEAN_SQUARE = 1.5  # of the weights, which is the draws over the effective draws
MISSED_SHARE = 0.05  # of the standard error
FULL_TRIES, EM_STEPS = 6, 5
# The Markov check. A posterior that needed a refit may have a thin ridge, which moves enter slowly,
# so it gets many stages.
WALKERS, FEW_STAGES, MANY_STAGES = 400, 6, 40
GOOD_GROWTH, MOST_GROWTH = 1.25, 1.5  # of the weights' mean square under its moves
FARTHEST_TILT = 20.0  # in sds
WIDEST = 1e30
SQUARE_OVERFLOWS = 350.0  # in a log


class Weighted(NamedTuple):
    points: Floats
    log_densities: Floats
    weights: Floats  # they sum to 1
    pareto_k: float
    log_mean: float  # of the ratios
    ess: float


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

    def __init__(self, model: Model, problem: Problem, sample: Weighted) -> None:
        self.pareto_k, self.ess, count = sample.pareto_k, sample.ess, len(sample.weights)
        require_within_reach(problem, sample.points, sample.weights)
        error = math.sqrt(max(1 / self.ess - 1 / count, 0.0))
        joint = Draws.of_fit(sample.points.T, sample.weights, self.method)
        super().__init__(
            model, problem, joint, Estimate(sample.log_mean, error, self.method, count)
        )

    def _notes(self) -> list[str]:
        return [f"{self.ess:,.0f} effective draws", f"Pareto k {self.pareto_k:.2f}"]


def proposal_at(modes: list[Mode], df: float) -> Proposal:
    """A component at each mode, with a share that follows its mass but is never tiny."""
    shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    shares = np.maximum(shares, min(0.02, 0.2 / len(modes)))
    return Proposal(shares, [mode.point for mode in modes], [mode.scale for mode in modes], df)


def _fitted_to_gradients(problem: Problem, mode: Mode, key: Key) -> Mode:
    """The mode, with the centre and the scale of a normal that is nearer to the posterior.

    This is Gaussian variational inference by its fixed point (Opper and Archambeau 2009): over the
    normal's draws the mean gradient is 0, and the mean Hessian is minus its precision. Regressing
    gradients on draws gives both, with no noise if the posterior is normal. In many dimensions it
    corrects the shift between mode and mean, which importance weights are too uneven to find.
    """
    d, centre, scale = len(mode.point), mode.point, mode.scale
    half = samplers.normal.draw(key, (d, 100 + 10 * d), (0.0, 1.0), 1)
    z = np.hstack([half, -half])
    for _ in range(6):
        values, gradients = problem.target.with_gradient(centre[:, None] + scale @ z)
        gradients = scale.T @ gradients
        if not (np.isfinite(values).all() and np.isfinite(gradients).all()):
            break
        hessian = np.linalg.solve(z @ z.T, z @ gradients.T)
        precisions, vectors = np.linalg.eigh(-(hessian + hessian.T) / 2)
        if not 0.02 < precisions[0] <= precisions[-1] < 20:  # far from normal, so EM must do it
            break
        whitening = vectors / np.sqrt(np.clip(precisions, 0.3, 3))
        shift, scale = whitening.T @ gradients.mean(axis=1), scale @ whitening
        centre = centre + scale @ shift
        if shift @ shift + np.square(np.log(precisions)).mean() < 0.02:
            break
    return mode._replace(point=centre, scale=scale)


def _adapt(
    problem: Problem, key: Key, draws: int, rounds: int | None, effort: float
) -> tuple[Weighted, float, float]:
    """A sample from the first good proposal or else the best, its missed mass and its growth."""
    modes, d = find_modes(problem), len(problem.coordinates)
    density = ContinuedDensity(problem.target, False, noisy_ends(problem, modes))
    sampler = Sampler(density, modes[0].point, modes[0].log_density)
    modes = [mode for mode in modes if mode.log_mass > modes[0].log_mass - 25]
    if len(modes) == 1 and d > 3 and problem.target.exact_gradient:
        modes = [_fitted_to_gradients(problem, modes[0], key.child(len(ROUNDS) + 1))]
    best = proposal = proposal_at(modes, ROUNDS[0][0])
    pilot_draws = effort * (2000 + 800 * min(d, FEW_PARAMETERS) + 200 * d)
    pilot_draws *= min(1 + len(modes) // 8, 8)
    least_cost, least_missed, tries, walkers = math.inf, 1.0, 0, int(effort * WALKERS)
    # In many dimensions rounds are costly, and more of them seldom help.
    for number, degrees in enumerate(ROUNDS[:rounds][:: 1 if d <= 2 * FEW_PARAMETERS else 4]):
        proposal, wider = (proposal.copy(df * max(1.0, d / FEW_PARAMETERS)) for df in degrees)
        own_key = key.child(number)
        pilot = weigh(sampler, wider, own_key.child(0), int(pilot_draws), is_pilot=True)
        tilts = _tail_tilt(pilot)(pilot.points)
        mean_square, missed, terms = _judge(proposal, pilot, draws)
        error, terms = math.sqrt(mean_square / draws), terms * tilts**2
        cost = math.sqrt(terms.sum() / draws) / float(pilot.weights @ tilts) + 10 * missed
        if cost < least_cost:
            best, least_cost, least_missed = proposal.copy(proposal.df), cost, missed
        # Each round settles for fewer effective draws.
        efficient = mean_square < GOOD_MEAN_SQUARE * 1.2**number * max(1.0, d / 20)
        if efficient and missed < MISSED_SHARE * error and (tries := tries + 1) <= FULL_TRIES:
            sample = weigh(sampler, proposal, own_key.child(1), draws)
            growth, thin = grow(sampler, proposal, own_key.child(2), sample, walkers, number > 0)
            if growth < GOOD_GROWTH and _is_even(sample, number > 0):
                return sample, missed, growth
            proposal.extend(thin)
        if number or d <= FEW_PARAMETERS:
            proposal.extend(pilot.points[:, terms.argmax()])
        for _ in range(EM_STEPS):
            proposal.refit(pilot.points, pilot.weights * tilts**1.5)  # which errs on the wide side
        if not (np.abs(proposal.scales) / modes[0].sds[:, None]).max() < WIDEST:
            cause = "too heavy-tailed" if problem.normalized else "improper, or nearly so"
            raise ComputationError(
                f"the posterior is {cause}: it has mass {WIDEST:.0e} times as far out as its "
                "mode is wide; use firmer priors"
            )
    if rounds:
        raise ComputationError("the posterior is not easy for importance sampling")
    sample = weigh(sampler, best, key.child(len(ROUNDS)), draws)
    growth = grow(sampler, best, key.child(len(ROUNDS) + 2), sample, walkers, closely=True)[0]
    return sample, least_missed, growth


def weigh(
    sampler: Sampler, proposal: Proposal, key: Key, count: int, is_pilot: bool = False
) -> Weighted:
    points, log_densities, log_ratios = sampler.weigh(proposal, key, count, is_pilot)
    weights, k = pareto_smooth(log_ratios, least_k=GOOD_K)
    if not (total := weights.sum()):
        raise ComputationError("the density is 0 at every draw around its mode")
    weights *= 1 / total
    log_mean = log_ratios.max() + math.log(total / count)
    ess = float(1 / np.einsum("i,i", weights, weights))  # BLAS would wake its threads for this
    return Weighted(points, log_densities, weights, k, log_mean, ess)


def _judge(proposal: Proposal, pilot: Weighted, draws: int) -> tuple[float, float, Floats]:
    """Estimates from heavier-tailed pilot draws how so many draws of the proposal would do.

    Returns the weights' mean square, the mass that they all but miss, and the former's terms.
    """
    log_ratios = pilot.log_densities - pilot.log_mean - proposal.log_density(pilot.points)
    ratios = np.exp(np.minimum(log_ratios, math.log(draws)))
    rare, squares = ratios > draws / 10, pilot.weights * ratios
    return max(squares[~rare].sum(), 1.0), pilot.weights[rare].sum(), squares


def _tail_tilt(sample: Weighted) -> Callable[[Floats], Floats]:
    """A function of points: one plus their greatest squared standard score in this sample.

    The best proposal for a variance follows the posterior times this. It covers the tails
    generously, where a rare heavy weight would spoil an sd and its error.
    """
    mean = (sample.points @ sample.weights)[:, None]
    variance = (np.square(sample.points - mean) @ sample.weights)[:, None]
    return lambda x: 1 + np.fmin((np.square(x - mean) / variance).max(axis=0), FARTHEST_TILT**2)


def _is_even(sample: Weighted, closely: bool) -> bool:
    """Whether no weight stands out too far; nor, `closely`, any term of a variance."""
    if closely:
        terms = sample.weights * _tail_tilt(sample)(sample.points)
        if terms.max() ** 2 > LONE_SHARE**2 * np.square(terms).sum():
            return False
    return sample.pareto_k < GOOD_K or sample.weights.max() < EVEN_WEIGHTS / len(sample.weights)


def grow(
    sampler: Sampler, proposal: Proposal, key: Key, sample: Weighted, walkers: int, closely: bool
) -> tuple[float, Floats]:
    """How Metropolis moves raise the weights' mean square, and the worst point that they reach.

    Weights cannot show what was never drawn. Moves leave the posterior as it is, so the growth is
    1 if the sample holds all of it. They start from draws picked by their squared weights, which
    lie at the edge of what the proposal covers. After each stage the walkers are resampled, as in
    sequential Monte Carlo, so that the few that enter a missed region multiply there.

    To look `closely` takes more stages, and counts the tails by their share of a variance.
    """
    tilt = _tail_tilt(sample) if closely else lambda _: 1.0

    def scores() -> Floats:
        log_ratios = log_densities - sample.log_mean - proposal.log_density(points)
        return np.minimum(np.exp(log_ratios), len(sample.weights)) * tilt(points)

    pool = sample.points.take(resample(key.child(0), sample.weights, walkers), axis=1)
    starts = sample.weights * sample.weights
    picked = resample(key.child(1), starts * tilt(sample.points) if closely else starts, walkers)
    points, log_densities = sample.points.take(picked, axis=1), sample.log_densities[picked]
    growth, before = 1.0, scores()
    for stage in range(1, 1 + (MANY_STAGES if closely else FEW_STAGES)):
        sampler.walk(key.child(2 * stage), pool, points, log_densities)
        after = scores()
        picked = resample(key.child(2 * stage + 1), rises := after / before, walkers)
        points, log_densities = points.take(picked, axis=1), log_densities[picked]
        before = after[picked]
        if (growth := growth * rises.sum() / walkers) > 2 * MOST_GROWTH:
            break
    return growth, points[:, before.argmax()]


def require_within_reach(problem: Problem, free: Floats, weights: Floats) -> None:
    """No draw counts beyond a coordinate's trusted range, so next to no mass may lie near it."""
    reaches = np.maximum(free.max(axis=1), -free.min(axis=1))
    for coordinate, row, reach in zip(problem.coordinates, free, reaches, strict=True):
        least, most = coordinate.trusted
        if reach < min(-least, most, SQUARE_OVERFLOWS) - 3:
            continue
        if coordinate.bounded and not problem.normalized and row.min() < 0:
            most = min(most, SQUARE_OVERFLOWS)  # which would pass for the end of an endless tail
        for upper, near in enumerate((row < least + 3, row > most - 3)):
            if near.any() and weights[near].sum() > 1e-4:
                raise ComputationError(
                    f"the posterior {problem.or_improper}has mass that doubles cannot reach, as "
                    f"{coordinate.approaching(bool(upper))}"
                )


@ignoring_underflow
def importance(model: Model, *, draws: int = DEFAULT_DRAWS, rng: Rng = None) -> ImportanceFit:
    """The posterior by Pareto-smoothed importance sampling.

    It serves about 10 parameters, or 50 if the posterior is near normal.
    The proposal starts as a multivariate t at each mode. It is refitted, extended and given heavier
    tails until the weights are well behaved, and Markov moves from the draws find no mass that it
    misses. If that never happens, ComputationError is raised.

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
    draws = draw_count("draws", draws, LEAST_DRAWS)
    problem = model.problem()
    if not problem.coordinates:
        return ExactFit(model, problem)  # type: ignore[return-value]
    return sample_posterior(model, problem, draws, key_from(rng))


@np.errstate(over="ignore", invalid="ignore")  # a draw that overflows gets no weight
def sample_posterior(
    model: Model,
    problem: Problem,
    draws: int,
    key: Key,
    rounds: int | None = None,
    effort: float = 1.0,
) -> ImportanceFit:
    """If the `rounds` are limited, it raises unless one of them finds a good proposal.

    `effort` scales the numbers of pilot draws and of Markov moves.
    """
    require_memory(4 * draws * (len(problem.coordinates) + 2), "these draws")
    sample, missed, growth = _adapt(problem, key, draws, rounds, effort)
    fit = ImportanceFit(model, problem, sample)
    worst = min(WORST_K, 1 - 1 / math.log10(draws))
    enough = fit.ess > max(LEAST_ESS, draws / 1000)
    error = 1 / math.sqrt(fit.ess)
    # k has no scale, so it can be high for a tail that neither these draws nor the pilot's show to
    # matter beside the standard error.
    slight_tail = max(sample.weights.max() / 5, missed) < MISSED_SHARE * error
    if not (enough and (fit.pareto_k <= worst or slight_tail) and missed < error / 2):
        raise ComputationError(
            f"the importance weights cannot be trusted: after adaptation "
            f"their Pareto k is {fit.pareto_k:.2f} (the limit is {worst:.2f}), and the "
            f"{fit.ess:,.0f} effective draws miss about {missed:.1g} of the mass. The posterior "
            f"{problem.or_improper}is too heavy-tailed or curved for this method; use po.mcmc"
        )
    if not growth < MOST_GROWTH:
        raise ComputationError(
            "the importance weights cannot be trusted: Markov moves from the draws reach mass that "
            "the proposal misses, as on a curved ridge or in a funnel; use po.mcmc"
        )
    return fit
