"""Importance sampling from a proposal that adapts until its weights can be trusted."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.integrate.continuation import ContinuedDensity
from .._kernels.mcmc.importance import Sampler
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
GOOD_K, WORST_K = 0.4, 0.7
EVEN_WEIGHTS = 10.0  # if none is over this many times their mean, their tail's shape is no concern
GOOD_MEAN_SQUARE = 1.5  # of the weights, which is the draws over the effective draws
MISSED_SHARE = 0.05  # of the standard error
FULL_TRIES = 3
WALKERS = 400  # of the Markov check
MOST_GROWTH = 1.5  # of the weights' mean square under those moves
WIDEST = 1e30
SQUARE_OVERFLOWS = 350.0  # in a log


class Weighted(NamedTuple):
    points: Floats
    log_densities: Floats
    weights: Floats  # smoothed; they sum to 1
    pareto_k: float
    log_mean: float  # of the ratios


class Attempt(NamedTuple):
    sample: Weighted
    missed: float  # the share of the mass that its proposal all but misses
    growth: float  # of its weights' mean square under Markov moves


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
        self.pareto_k, count = sample.pareto_k, len(sample.weights)
        self.ess = float(1 / np.einsum("i,i", sample.weights, sample.weights))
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


def _adapt(problem: Problem, key: Key, draws: int, rounds: int | None, effort: float) -> Attempt:
    """A sample from the first good proposal, or else from the best; see `sample_posterior`."""
    modes, d = find_modes(problem), len(problem.coordinates)
    density = ContinuedDensity(problem.target, False, noisy_ends(problem, modes))
    sampler = Sampler(density, modes[0].point, modes[0].log_density)
    modes = [mode for mode in modes if mode.log_mass > modes[0].log_mass - 25]
    if len(modes) == 1 and d > 3 and problem.target.exact_gradient:
        modes = [_fitted_to_gradients(problem, modes[0], key.child(len(ROUNDS) + 1))]
    best = proposal = proposal_at(modes, ROUNDS[0][0])
    pilot_draws = effort * (2000 + 800 * min(d, FEW_PARAMETERS) + 200 * d)
    pilot_draws *= min(1 + len(modes) // 8, 8)
    least_error, least_missed, attempts = math.inf, 1.0, []

    def attempt(proposal: Proposal, key: Key, missed: float) -> tuple[Attempt, Floats]:
        sample = weigh(sampler, proposal, key.child(1), draws)
        growth, worst = sampler.growth(proposal, key.child(2), sample, int(effort * WALKERS))
        return Attempt(sample, missed, growth), worst

    # In many dimensions rounds are costly, and more of them seldom help.
    for number, degrees in enumerate(ROUNDS[:rounds][:: 1 if d <= 2 * FEW_PARAMETERS else 4]):
        proposal, wider = (proposal.copy(df * max(1.0, d / FEW_PARAMETERS)) for df in degrees)
        pilot = weigh(sampler, wider, key.child(number).child(0), int(pilot_draws), is_pilot=True)
        mean_square, missed, worst = _judge(proposal, pilot, draws)
        error = math.sqrt(mean_square / draws)
        if error + 10 * missed < least_error:
            best, least_missed = proposal.copy(proposal.df), missed
            least_error = error + 10 * missed
        # Each round settles for fewer effective draws.
        efficient = mean_square < GOOD_MEAN_SQUARE * 1.2**number * max(1.0, d / 20)
        if efficient and missed < MISSED_SHARE * error and len(attempts) < FULL_TRIES:
            found, thinnest = attempt(proposal, key.child(number), missed)
            even = found.sample.weights.max() < EVEN_WEIGHTS / draws
            if (even or found.sample.pareto_k < GOOD_K) and found.growth < MOST_GROWTH:
                return found
            attempts.append(found)
            proposal.extend(thinnest)
        if number:
            proposal.extend(pilot.points[:, worst])
        for _ in range(2):
            proposal.refit(pilot.points, pilot.weights)
        if not (np.abs(proposal.scales) / modes[0].sds[:, None]).max() < WIDEST:
            cause = "too heavy-tailed" if problem.normalized else "improper, or nearly so"
            raise ComputationError(
                f"the posterior is {cause}: it has mass {WIDEST:.0e} times as far out as its "
                "mode is wide; use firmer priors"
            )
    if rounds:
        raise ComputationError("the posterior is not easy for importance sampling")
    attempts.append(attempt(best, key.child(len(ROUNDS)), least_missed)[0])
    return min(attempts, key=lambda x: (x.growth > MOST_GROWTH, max(x.sample.pareto_k, GOOD_K)))


def weigh(
    sampler: Sampler, proposal: Proposal, key: Key, count: int, is_pilot: bool = False
) -> Weighted:
    points, log_densities, log_ratios = sampler.weigh(proposal, key, count, is_pilot)
    weights, k = pareto_smooth(log_ratios)
    if not (total := weights.sum()):
        raise ComputationError("the density is 0 at every draw around its mode")
    weights *= 1 / total
    return Weighted(points, log_densities, weights, k, log_ratios.max() + math.log(total / count))


def _judge(proposal: Proposal, pilot: Weighted, draws: int) -> tuple[float, float, int]:
    """Estimates from heavier-tailed pilot draws how so many draws of the proposal would do.

    Returns the weights' mean square, the mass that they would all but miss, and the worst point.
    """
    log_ratios = pilot.log_densities - pilot.log_mean - proposal.log_density(pilot.points)
    ratios = np.exp(np.minimum(log_ratios, math.log(draws)))
    rare, squares = ratios > draws / 10, pilot.weights * ratios
    return max(squares[~rare].sum(), 1.0), pilot.weights[rare].sum(), int(squares.argmax())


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
                improper = "" if problem.normalized else "is improper, or "
                raise ComputationError(
                    f"the posterior {improper}has mass that doubles cannot reach, as "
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
    require_memory(draws * (FULL_TRIES + 2) * (len(problem.coordinates) + 2), "these draws")
    sample, missed, growth = _adapt(problem, key, draws, rounds, effort)
    fit = ImportanceFit(model, problem, sample)
    worst = min(WORST_K, 1 - 1 / math.log10(draws))
    enough = fit.ess > max(LEAST_ESS, draws / 1000)
    error = 1 / math.sqrt(fit.ess)
    # k has no scale, so it can be high for a tail that neither these draws nor the pilot's show to
    # matter beside the standard error.
    slight_tail = max(sample.weights.max() / 5, missed) < MISSED_SHARE * error
    if not (enough and (fit.pareto_k <= worst or slight_tail) and missed < error / 2):
        improper = "" if problem.normalized else "improper, or "
        raise ComputationError(
            f"the importance weights cannot be trusted: after adaptation "
            f"their Pareto k is {fit.pareto_k:.2f} (the limit is {worst:.2f}), and the "
            f"{fit.ess:,.0f} effective draws miss about {missed:.1g} of the mass. The posterior "
            f"is {improper}too heavy-tailed or curved for this method; use po.mcmc"
        )
    if not growth < MOST_GROWTH:
        raise ComputationError(
            "the importance weights cannot be trusted: Markov moves from the draws reach mass that "
            "the proposal misses, as on a curved ridge or in a funnel; use po.mcmc"
        )
    return fit
