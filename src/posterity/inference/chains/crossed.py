"""A centring for small groups of effects that the data confound, as crossed or nested ones are.

The data may fix the differences within a group and leave its mean to the prior, so that no weight
for each entry removes the funnel. Here each group is turned onto the axes of its information, with
the later groups and the other coordinates integrated out, and those follow it by regression. For a
linear model with one group, that makes the scores independent of the group's scale.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._kernels.mcmc.centring import Centred
from ..._typing import Array, Floats
from ...model.hierarchy import Level, Link
from ...model.problem import Problem

MOST_EFFECTS, MOST_DIMENSIONS = 128, 400  # in all the groups, and in the model
NUDGE = 1e-3  # in sds, for the Hessian
FLAT = 1e30  # a prior's scale that leaves a coordinate to its estimate alone


class Crossed:
    """The `groups` among some levels, smallest first. It is empty if none is suitable."""

    def __init__(self, problem: Problem, levels: list[Level]) -> None:
        self.problem = problem
        self.groups: list[Level] = []
        self.turned: list[Level] = []  # the latest that could be fitted
        parameters, d = problem.parameters, len(problem.coordinates)
        centred = {row for level in levels for row in level.rows.tolist()}
        self.shifts, count = {}, 0
        for level in sorted(levels, key=lambda level: len(level.rows)):
            if level.normal and count + len(level.rows) <= MOST_EFFECTS and d <= MOST_DIMENSIONS:
                link = Link(parameters, 0.0, level.normal[1].sum())
                if centred.isdisjoint(link.parents.tolist()):
                    count += len(level.rows)
                    self.groups.append(replace(Level.of(link, level.rows), adapts=False))
                    # What is left of the level adds the location to the group's deviations.
                    shift = Link(parameters, level.normal[0], 1.0)
                    slots = np.full_like(level.scale_slots, shift.slots[1])
                    zeros = np.zeros(len(level.rows))
                    self.shifts[level] = Level(
                        shift, level.rows, level.location_slots, slots, zeros, zeros, adapts=False
                    )
        self.later = [self.shifts.get(level, level) for level in levels]
        held = [rows for group in self.groups for rows in (group.rows, group.link.parents)]
        self.others = np.setdiff1d(np.arange(d), np.concatenate([np.empty(0, np.intp), *held]))
        self.flat = Link(parameters, 0.0, FLAT)

    def levels(self, draws: Floats) -> list[Level]:
        """All the levels, fitted to draws of the shape (n, d, chains of a group)."""
        density = Centred(self.problem.target, self.later)
        density.refit(draws)
        w, _, gradients = density.at(draws, False, True)
        rows = np.concatenate([*(group.rows for group in self.groups), self.others])
        sds = w.std(axis=(0, 2))[rows]
        nudged = np.repeat(w[:1], len(rows), axis=0)
        nudged[np.arange(len(rows)), rows] += NUDGE * sds[:, None]
        changes = (gradients[:1] - density.at(nudged, True, True)[2])[:, rows]
        precision, pulls = changes.mean(axis=-1) * sds / NUDGE, gradients[0, rows] * sds[:, None]
        points, start, priors = w[0, rows] / sds[:, None], 0, []
        for group in self.groups:  # their priors are taken off, which leaves the likelihood
            own = np.arange(start, start := start + len(group.rows))
            prior = np.square(sds[own, None] / group.link(draws[0])[1])
            precision[own, own] -= prior.mean(axis=1)
            pulls[own] += prior * points[own]
            priors.append(np.median(group.link(np.hstack(list(draws)))[1]) ** -2)
        if not np.isfinite(precision).all():
            return self.turned or [*self.groups, *self.later]
        norms = np.sqrt(np.maximum(precision.diagonal(), 1e-6))
        values, vectors = np.linalg.eigh((precision + precision.T) / 2 / np.outer(norms, norms))
        vectors *= norms[:, None]
        precision = (vectors * np.maximum(np.abs(values), 1e-10)) @ vectors.T
        pull = (pulls.mean(axis=1) + precision @ points.mean(axis=1)) / sds
        self.turned = self._eliminated(rows, precision / np.outer(sds, sds), pull, priors)
        return self.turned

    def _eliminated(
        self, rows: Array, precision: Floats, pull: Floats, priors: list[float]
    ) -> list[Level]:
        """Block Gaussian elimination of the log likelihood `pull @ w - w @ precision @ w / 2`."""
        found = list(self.later)
        blocks = [*zip(self.groups, priors, strict=True), (Level.of(self.flat, self.others), 0.0)]
        for level, prior in reversed(blocks):
            n = len(pull) - len(level.rows)
            own, cross = precision[n:, n:], precision[n:, :n]
            both = np.column_stack([pull[n:], -cross])
            solved = np.linalg.solve(own + prior * np.eye(len(own)), both)
            if prior:
                information, vectors = np.linalg.eigh(own)
                information = np.maximum(information, 1e-12 * max(information[-1], prior))
                axes, estimates = vectors.T.copy(), vectors.T @ both / information[:, None]
            else:
                axes, information, estimates = None, np.ones(len(own)), solved
            level = replace(level, adapts=False, axes=axes, information=information)
            level.estimates = estimates[:, 0].copy()
            if n:
                level.sources, level.coupling = rows[:n].copy(), estimates[:, 1:].copy()
            found.insert(0, level)
            pull = pull[:n] - cross.T @ solved[:, 0]
            precision = precision[:n, :n] + cross.T @ solved[:, 1:]
        return found
