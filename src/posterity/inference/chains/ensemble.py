"""Runs the Markov chains, and tunes their centring, metric, step and duration."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.mcmc.centring import Centred
from ..._kernels.mcmc.chains import GROUP_SIZE, JUMP_DEGREES, Chains
from ..._kernels.random.stream import Key
from ..._typing import Floats
from ...model.hierarchy import levels_of
from ...model.problem import Problem
from ..proposal import Proposal, fit_to_draws
from . import starts
from .crossed import Crossed
from .metric import Metric, from_draws, from_gradients

GROUPS = 2
CHAINS = GROUPS * GROUP_SIZE
SETTLING, MOST_SETTLINGS = 16, 30  # iterations in a round, and rounds
WINDOWS = (10, 16, 30)  # iterations, after each of which the centring and the metric are fitted
LAST_WINDOW = 16
# The mean phase through which the slowest coordinate should move. A quarter turn makes draws
# independent; a little more helps means and quantiles by more than it costs sds.
PHASE = 2.0
MOST_STEPS = 256
RETRIED_SHARE = 0.004
MOST_JUMPING, MOST_COMPONENTS = 16, 12  # dimensions and components of a mixture fitted to draws
EXPLORING, EXPLORING_ROUNDS = 128, 6  # iterations in a round, and rounds, without gradients
SLOW_WORK = 2.9  # gradients an iteration over d^(1/4); a normal posterior takes about 1.8
PIECE_TIME = 1e8  # nanoseconds between looks for Ctrl-C
FOREIGN_COST = 3000.0  # a chain's share of a call into Python

Spread = Callable[..., Iterable[Any]]


class Ensemble:
    """All the chains. Draws have the shape (iterations, d + 2, CHAINS): see `Chains.run`.

    `spread` maps a function over the groups of chains, and `report` hears of finished iterations.
    """

    metric: Metric
    is_curved = False  # whether retries have shown narrow tails that no centring accounts for
    crossed: Crossed | None = None  # set once the centring of single entries has proved slow
    mixture: Proposal | None = None  # from which the chains also propose, if it is set

    def __init__(
        self,
        problem: Problem,
        key: Key,
        spread: Spread,
        report: Callable[[int], object],
    ) -> None:
        self.problem, self.key, self.spread, self.report = problem, key, spread, report
        self.d = d = len(problem.coordinates)
        self.hamiltonian = problem.target.exact_gradient and not problem.has_jumps
        self.levels = levels_of(problem)
        self.centred_rows = [row for level in self.levels for row in level.rows.tolist()]
        self.groups = [
            Chains(Centred(problem.target, self.levels), key.child(i), self.hamiltonian)
            for i in range(GROUPS)
        ]
        self.set(step=0.5 / d**0.25, duration=PHASE, most_steps=16, wanted_acceptance=0.87)
        if not self.hamiltonian:
            self.set(step=2 / math.sqrt(d), most_steps=2 * d, wanted_acceptance=0.25 + 0.2 / d)

    def set(self, **settings: float) -> None:
        for group in self.groups:
            for name, value in settings.items():
                setattr(group, name, value)

    def place(self, points: Floats, metric: Metric | None = None) -> None:
        self.metric = metric or self.metric
        for group, own in zip(self.groups, _by_group(points[: self.d]), strict=True):
            if metric:
                group.set_metric(*metric)
            group.place(own)

    @property
    def iteration_cost(self) -> float:
        """Rough nanoseconds. A clock would make the draws differ from run to run."""
        first = self.groups[0]
        steps = min(first.duration / first.step + 1, first.most_steps)
        calls = FOREIGN_COST * self.problem.calls_foreign_code
        point = 4 * self.problem.cost + 10 * self.d + 100 + calls
        return CHAINS * point * (steps if self.hamiltonian else first.most_steps)

    def require_defined(self) -> None:
        """Raises if the chains ran into a NaN, and not just a density of 0."""
        for group in self.groups:
            if not np.isnan(group.wall).any():
                self.problem.target(group.wall[:, None])

    def run(self, stage: str, count: int, thinning: int = 1) -> Floats:
        out = np.empty((count, self.d + 2, CHAINS))
        piece = int(PIECE_TIME / (self.iteration_cost * thinning)) + 1
        for first in range(0, count, piece):
            run = partial(Chains.run, stage=stage, thinning=thinning)
            list(self.spread(run, self.groups, np.split(out[first : first + piece], GROUPS, -1)))
            self.report(min(piece, count - first) * thinning)
        return out

    def standardized(self, draws: Floats) -> list[Floats]:
        """z, its log density and its gradient, in the present centring."""
        at = partial(Centred.at, standard=False, with_gradient=self.hamiltonian)
        parts = self.spread(at, [x.density for x in self.groups], _by_group(draws[:, : self.d]))
        return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]

    def warm_up(self) -> None:
        key = self.key.child(GROUPS)
        if modes := [] if self.levels else starts.modes_with_mass(self.problem):
            points, mixture = starts.around_modes(self.problem, modes, key, CHAINS)
            self.place(points, Metric.of_root(modes[0].scale))
            if len(modes) > 1 or not self.hamiltonian:
                self._set_mixture(mixture)
        else:
            self._settle(starts.dispersed(self.problem, key, CHAINS)[None])
        scale = 1 if self.hamiltonian else 4
        for number, count in enumerate(windows := list(WINDOWS)):
            draws = self.run("adapt", scale * count)
            if number:
                work = sum(group.gradients for group in self.groups) / (GROUPS * count)
                if work > SLOW_WORK * self.d**0.25 and self.try_crossed():
                    windows.insert(number + 1, count)
                else:
                    self._fit_duration()
            self.refit(draws[count // 4 :])
            self.set(adaptations=number)
        self._finish_tuning(scale * LAST_WINDOW)
        if not self.hamiltonian and self.d <= MOST_JUMPING:
            # A random walk has no retries to show a narrow tail, so one is always looked for: each
            # round's mixture takes the chains further along it.
            self.is_curved = True
            for _ in range(EXPLORING_ROUNDS):
                self.learn_jumps(self.run("sample", EXPLORING), 1)

    def retune(self, draws: Floats) -> None:
        """Tunes everything again, from the draws of a run."""
        self.refit(draws)
        self.learn_jumps(draws)
        self.set(adaptations=2, duration=min(self.groups[0].duration, 2 * PHASE))
        self._finish_tuning(2 * LAST_WINDOW)

    def _finish_tuning(self, count: int) -> None:
        """Tunes the step and the duration to the final metric."""
        if self.hamiltonian:
            self.set(most_steps=MOST_STEPS)
        for _ in range(6):
            draws = self.run("adapt", count)
            change = self._fit_duration(draws)
            if change < 1.6:
                break
            self.place(draws[-1])
        self.set(step=math.exp(sum(math.log(group.step) for group in self.groups) / GROUPS))
        self.spare_retries(draws[-1], count)

    def spare_retries(self, points: Floats, iterations: int) -> None:
        """Goes on from `points`, with a shorter step if the latest iterations were often retried.

        A retry holds up a whole group, so a shorter step then costs no more, and it follows narrow
        tails better. The share of retries falls as about its cube.
        """
        share = sum(group.retries for group in self.groups) / (CHAINS * iterations)
        if share > RETRIED_SHARE:
            self.is_curved = self.d <= MOST_JUMPING and not self.levels
            self.set(step=self.groups[0].step * max((RETRIED_SHARE / share) ** (1 / 3), 0.6))
        self.place(points)

    def _set_mixture(self, mixture: Proposal) -> None:
        self.mixture = mixture
        for group in self.groups:
            group.set_mixture(mixture.shares, mixture.centres, mixture.scales)

    def learn_jumps(self, draws: Floats, most_new: int = MOST_COMPONENTS // 2) -> None:
        """Fits the mixture to a run's draws. Its proposals reach a curved tail in one move."""
        if self.d > MOST_JUMPING:
            return
        z, log_densities, _ = self.standardized(draws[:: len(draws) // 256 + 1])
        points = np.hstack(list(z))
        mixture = self.mixture or self._one_component(points)
        more = min(max(MOST_COMPONENTS - len(mixture.shares), 0), most_new)
        self._set_mixture(fit_to_draws(mixture, points, log_densities.ravel(), more))

    def _one_component(self, points: Floats) -> Proposal:
        centre = points.mean(axis=1)[None, :, None]
        return Proposal(np.ones(1), centre, self.metric.root()[None], JUMP_DEGREES)

    def _settle(self, draws: Floats) -> None:
        """Lets each chain find the mass by itself, so that other modes can show."""
        self._refit_centring(draws)
        scales = np.minimum(np.array(self.problem.guesses)[:, 1], 1.0)
        if self.hamiltonian:
            slopes = np.median(np.abs(self.standardized(draws)[2][0]), axis=1)
            scales = np.fmin(scales, slopes**-0.5)
        self.place(draws[-1], Metric.diagonal(scales))
        patience = 2  # rounds for which the last few chains may hold up the others
        for _ in range(MOST_SETTLINGS):
            draws = self.run("settle", SETTLING)
            densities = draws[:, -1].reshape(4, -1, CHAINS).mean(axis=1)
            rising = densities[-1] - densities[1] > 3 + 2 * math.sqrt(self.d)
            patience -= rising.sum() <= CHAINS // 4
            if not (rising.any() and patience):
                break
            self._refit_centring(draws[-1:])
            self.place(draws[-1])
        points = self.refit(draws[SETTLING // 2 :])
        if self.levels:
            self.place(starts.with_other_modes(self.problem, points[: self.d], self.centred_rows))

    def _refit_centring(self, draws: Floats) -> None:
        if self.levels:
            few = draws[:: -max(len(draws) // 3, 1)][:3, : self.d]
            few = np.concatenate(_by_group(few))
            if self.crossed and self.crossed.groups:
                self.levels = self.crossed.levels(few)
                for group in self.groups:
                    group.density = Centred(self.problem.target, self.levels)
            else:
                self.groups[0].density.refit(few)

    def try_crossed(self) -> bool:
        """Makes later refits turn the small groups of effects; false if that changes nothing."""
        if self.crossed or not self.hamiltonian:
            return False
        self.crossed = Crossed(self.problem, self.levels)
        return bool(self.crossed.groups)

    def refit(self, draws: Floats) -> Floats:
        """Fits the centring and the metric to these draws, and goes on from the last of them."""
        draws = draws[:: -(len(draws) // max(32, min(self.d // 4, 100))) or -1][::-1]
        if not (has_modes := self.mixture is not None and len(self.mixture.shares) > 1):
            draws = draws[..., starts.replacing_strays(draws, self.centred_rows)]
        self._refit_centring(draws)
        z, _, gradients = self.standardized(draws)
        if self.hamiltonian:
            self.place(draws[-1], from_gradients(_within(z), _within(gradients), self.metric))
        else:
            self.place(draws[-1], from_draws(_within(z), self.metric))
        self.variances = z.var(axis=(0, 2))
        if not (self.hamiltonian or has_modes):
            self._set_mixture(self._one_component(np.hstack(list(z))))
        return np.asarray(draws[-1])

    def _fit_duration(self, draws: Floats | None = None) -> float:
        """Scales the duration for the coordinate with the least mean squared jump, and says how.

        Through a phase t of a normal, that jump is 2 - 2 cos t variances. Its elasticity to the
        duration, about 2 - t^2 / 5.4, keeps the duration short where a longer one gains little.
        """
        sums = np.sum([group.jumps for group in self.groups], axis=(0, -1))
        if not (self.hamiltonian and sums[-1, 0] > 0):
            return 1.0
        variances = self.variances if draws is None else self.standardized(draws)[0].var((0, 2))
        jumps = sums[:-1, 0] / (sums[-1, 0] * variances)
        slowest = np.argsort(jumps)[: 1 + self.d // 100]
        phase = math.acos(max(1 - jumps[slowest].mean() / 2, -1.0))
        elasticity = (sums[slowest, 1] / sums[slowest, 0]).mean()
        phase = max(phase, math.sqrt(3 * max(2 - elasticity, 0.0)))
        first = self.groups[0]
        change = min(max(PHASE / phase, 0.6), 3.0) if phase > 0 else 1.0
        used = min(max(first.duration, first.step), first.most_steps / 1.5 * first.step)
        self.set(duration=max(used * change, 1.2))
        return change


def _by_group(chains: Floats) -> list[Floats]:
    return [chains[..., i : i + GROUP_SIZE].copy() for i in range(0, CHAINS, GROUP_SIZE)]


def _within(draws: Floats) -> Floats:
    """Each draw's deviation from its own chain's mean, as a column."""
    deviations: Floats = draws - draws.mean(axis=0)
    return deviations.transpose(1, 0, 2).reshape(draws.shape[1], -1)
