"""Importance sampling from a proposal that adapts until its weights can be trusted."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._inputs import draw_count, require_memory
from .._kernels.integrate.continuation import ContinuedDensity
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
from .proposal import Proposal, fit_to_gradients
from .smoothing import pareto_smooth

LEAST_DRAWS, LEAST_ESS = 1000, 20
PIECE = 8192  # draws at once, so that the work on them stays in the cache
# Each round's degrees of freedom, for the proposal and for the pilot draws on which it is judged,
# since its own draws cannot show what it misses. Tails start light, because in the log of a
# parameter a polynomial tail reaches values at which users' formulas are all rounding error.
ROUNDS = [(7.0, 1.0)] * 4 + [(4.0, 0.5)] * 4 + [(2.0, 0.25)] * 6 + [(1.0, 0.25)] * 6
# Above this dimension the degrees of freedom grow in proportion, which keeps the share of
# effective draws for a normal posterior at about 80%.
FEW_PARAMETERS = 10
FAR_LOG = 15.0  # how far pilot draws go in a log or a logit
GOOD_K, WORST_K = 0.4, 0.7
EVEN_WEIGHTS = 10.0  # if none is over this many times their mean, their tail's shape is no concern
GOOD_MEAN_SQUARE = 1.5  # of the weights, which is the draws over the effective draws
MISSED_SHARE = 0.05  # of the standard error
FULL_TRIES = 3
WALKERS, MOVES = 400, 24  # of the Markov check
MOST_GROWTH = 1.5  # of the weights' mean square under those moves
WIDEST = 1e30
SQUARE_OVERFLOWS = 350.0  # in a log
BULK = 12.0  # the fall of the log density, beyond a typical draw's, within which NaN is an error


class Weighted(NamedTuple):
    points: Floats  # in the frame of the main mode
    log_densities: Floats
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

    def __init__(self, model: Model, problem: Problem, frame: Mode, sample: Weighted) -> None:
        self.pareto_k, self.ess = sample.pareto_k, sample.ess
        free = frame.scale @ sample.points
        free += frame.point[:, None]
        require_within_reach(problem, free, sample.weights)
        count = len(sample.weights)
        log_evidence = Estimate(
            sample.log_mean + float(np.linalg.slogdet(frame.scale)[1]),
            math.sqrt(max(1 / self.ess - 1 / count, 0.0)),
            self.method,
            count,
        )
        joint = Draws.of_fit(free.T, sample.weights, self.method)
        super().__init__(model, problem, joint, log_evidence)

    def _notes(self) -> list[str]:
        return [f"{self.ess:,.0f} effective draws", f"Pareto k {self.pareto_k:.2f}"]


class Sampler:
    """Draws and weighs points in the frame of the main mode, in which that is a standard normal."""

    def __init__(self, problem: Problem, modes: list[Mode]) -> None:
        self.problem, self.modes, self.frame = problem, modes, modes[0]
        self.density = ContinuedDensity(problem.target, False, noisy_ends(problem, modes))
        self.dimension = len(self.frame.point)

    def adapt(self, key: Key, draws: int, rounds: int | None) -> tuple[Weighted, float, float]:
        """A sample from the first good proposal, the mass that it misses, and its `_growth`.

        If no proposal is good it takes the best, or raises if the `rounds` were limited.
        """
        d, proposal = self.dimension, self._first_proposal(key.child(len(ROUNDS) + 1))
        pilot_draws = 2000 + 800 * min(d, FEW_PARAMETERS) + 200 * d
        pilot_draws *= min(1 + len(proposal.shares) // 8, 8)
        best, least_error, least_missed = proposal, math.inf, 1.0
        samples: list[tuple[Weighted, float, float]] = []
        # In many dimensions rounds are costly, and more of them seldom help.
        for number, degrees in enumerate(ROUNDS[:rounds][:: 1 if d <= 2 * FEW_PARAMETERS else 4]):
            df, pilot_df = (each * max(1.0, d / FEW_PARAMETERS) for each in degrees)
            proposal, own_key = replace(proposal, df=df), key.child(number)
            pilot = self._weigh(replace(proposal, df=pilot_df), own_key.child(0), pilot_draws, True)
            mean_square, missed, worst = _judge(proposal, pilot, draws)
            error = math.sqrt(mean_square / draws)
            if error + 10 * missed < least_error:
                best, least_error, least_missed = proposal, error + 10 * missed, missed
            # Each round settles for fewer effective draws.
            efficient = mean_square < GOOD_MEAN_SQUARE * 1.2**number * max(1.0, d / 20)
            if efficient and missed < MISSED_SHARE * error and len(samples) < FULL_TRIES:
                sample = self._weigh(proposal, own_key.child(1), draws)
                growth, thinnest = self._growth(proposal, sample, own_key.child(2))
                even = sample.pareto_k < GOOD_K or sample.weights.max() < EVEN_WEIGHTS / draws
                if even and growth < MOST_GROWTH:
                    return sample, missed, growth
                samples.append((sample, missed, growth))
                proposal = proposal.extended(thinnest)
            if number:
                proposal = proposal.extended(pilot.points[:, [worst]])
            for _ in range(2):
                proposal = proposal.refitted(pilot.points, pilot.weights)
            if not np.abs(proposal.scales).max() < WIDEST:
                cause = "too heavy-tailed" if self.problem.normalized else "improper, or nearly so"
                raise ComputationError(
                    f"the posterior is {cause}: it has mass {WIDEST:.0e} times as far out as its "
                    "mode is wide; use firmer priors"
                )
        if rounds:
            raise ComputationError("the posterior is not easy for importance sampling")
        sample = self._weigh(best, key.child(len(ROUNDS)), draws)
        growth = self._growth(best, sample, key.child(len(ROUNDS) + 2))[0]
        samples.append((sample, least_missed, growth))
        return min(samples, key=lambda each: (each[2] > MOST_GROWTH, max(each[0].pareto_k, GOOD_K)))

    def _growth(self, proposal: Proposal, sample: Weighted, key: Key) -> tuple[float, Floats]:
        """How Metropolis moves raise the weights' mean square, and the worst point that they reach.

        Weights cannot show what was never drawn. Moves leave the posterior as it is, so the growth
        is 1 if the sample holds all of it. They start from draws picked by their squared weights,
        which lie at the edge of what the proposal covers, and go along differences of other draws.
        """
        draws = len(sample.weights)
        tickets = samplers.uniform.draw(key, (4, MOVES, WALKERS), (0.0, 1.0), 1)
        squares = np.cumsum(np.square(sample.weights))
        rows = np.searchsorted(squares, squares[-1] * tickets[0, 0])
        points, log_densities = sample.points[:, rows], sample.log_densities[rows]
        pool = np.searchsorted(np.cumsum(sample.weights[:-1]), np.sort(tickets[0, 1]))

        def log_ratios() -> Floats:
            log_proposal = proposal.log_density(proposal.distances(points))[0]
            uncapped: Floats = log_densities - sample.log_mean - log_proposal
            return np.minimum(uncapped, math.log(draws))

        first, growths = log_ratios(), []
        for number, (ends, lengths, chances) in enumerate(tickets[1:].swapaxes(0, 1)):
            one, other = pool[np.array(np.divmod((ends * WALKERS**2).astype(int), WALKERS))]
            steps = (sample.points[:, one] - sample.points[:, other]) * 20.0**-lengths
            moved = points + steps * (2 / math.sqrt(self.dimension))
            found = self.density(self.frame.scale @ moved + self.frame.point[:, None], False)[0]
            taken = np.log(chances) < found - log_densities
            points[:, taken], log_densities[taken] = moved[:, taken], found[taken]
            if number % 6 == 5:
                growths.append(np.exp((last := log_ratios()) - first).mean())
        return float(np.mean(growths)), points[:, [last.argmax()]]

    def _first_proposal(self, key: Key) -> Proposal:
        """A component at each mode that holds a visible share of the mass."""
        frame, target = self.frame, self.problem.target
        modes = [mode for mode in self.modes if mode.log_mass > frame.log_mass - 25]
        if len(modes) == 1 and self.dimension > 3 and target.exact_gradient:
            centre, scale = fit_to_gradients(target, frame, key)
            return Proposal(np.ones(1), centre[None], scale[None], ROUNDS[0][0])
        found = Proposal.at_modes(modes, ROUNDS[0][0])
        centres = np.linalg.solve(frame.scale, found.centres - frame.point[:, None])
        return replace(found, centres=centres, scales=np.linalg.solve(frame.scale, found.scales))

    def _weigh(self, proposal: Proposal, key: Key, count: int, is_pilot: bool = False) -> Weighted:
        points = np.empty((self.dimension, count))
        log_densities, log_ratios = np.empty((2, count))
        bounded = [coordinate.bounded for coordinate in self.problem.coordinates]
        for first in range(0, count, PIECE):
            part = slice(first, min(first + PIECE, count))
            points[:, part] = drawn = proposal.draw(key.child(first), part.stop - first)
            distances, free = proposal.distances(drawn), self.frame.scale @ drawn
            near = distances.min(axis=0) < 36 + 2 * self.dimension
            if is_pilot:
                free[:, (np.abs(free[bounded]) > FAR_LOG).any(axis=0) & ~near] = math.inf
            free += self.frame.point[:, None]
            log_densities[part] = found = self.density(free, strict=False)[0]
            if not first and found.min() == -math.inf:
                self._require_defined(free[:, (found == -math.inf) & near][:, :64])
            log_ratios[part] = found - proposal.log_density(distances)[0]
        weights, k = pareto_smooth(log_ratios)
        total = weights.sum()
        if not total:
            raise ComputationError("the density is 0 at every draw around its mode")
        log_mean = log_ratios.max() + math.log(total / count)
        return Weighted(points, log_densities, weights / total, k, log_mean)

    def _require_defined(self, points: Floats) -> None:
        """Raises if the density at one of these points is NaN, and is still high just before it.

        Where it has fallen far on the way from the mode, a NaN is only an overflow in the formula.
        """
        if not points.size:
            return
        origin = self.frame.point[:, None, None]
        paths = origin + (points[:, :, None] - origin) * np.linspace(0, 1, 17)
        along = self.density(paths.reshape(self.dimension, -1), strict=False)[0].reshape(-1, 17)
        lowest = np.where(along > -math.inf, along, math.inf).min(axis=1)
        beside_mass = lowest > self.frame.log_density - self.dimension / 2 - BULK
        if beside_mass.any():
            self.density(points[:, beside_mass])


def _judge(proposal: Proposal, pilot: Weighted, draws: int) -> tuple[float, float, int]:
    """Estimates from heavier-tailed pilot draws how so many draws of the proposal would do.

    Returns the weights' mean square, the mass that they would all but miss, and the worst point.
    """
    log_proposal = proposal.log_density(proposal.distances(pilot.points))[0]
    log_ratios = pilot.log_densities - pilot.log_mean - log_proposal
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


def sample_posterior(
    model: Model, problem: Problem, draws: int, key: Key, rounds: int | None = None
) -> ImportanceFit:
    require_memory(draws * (FULL_TRIES + 2) * (len(problem.coordinates) + 2), "these draws")
    sampler = Sampler(problem, find_modes(problem))
    with np.errstate(over="ignore", invalid="ignore"):  # a draw that overflows gets no weight
        sample, missed, growth = sampler.adapt(key, draws, rounds)
        fit = ImportanceFit(model, problem, sampler.frame, sample)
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
