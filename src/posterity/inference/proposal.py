"""A mixture of multivariate t distributions that learns from weighted draws."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._kernels.tape.target import Target
from .._typing import Array, Floats
from .modes import Mode

NEW_SHARE = 0.1
LEAST_SHARE = 0.002  # EM would starve a component in a thin tail, which bounds the weights there


@dataclass(frozen=True)
class Proposal:
    """Points are columns. A component is `centre + scale @ t` for a standard multivariate t."""

    shares: Floats  # (components,)
    centres: Array  # (components, d, 1)
    scales: Array  # (components, d, d)
    df: float

    @classmethod
    def at_modes(cls, modes: list[Mode], df: float) -> Proposal:
        """A component at each mode, with a share that follows its mass but is never tiny."""
        shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
        shares = np.maximum(shares, min(0.02, 0.2 / len(modes)))
        centres = np.array([mode.point[:, None] for mode in modes])
        return cls(shares / shares.sum(), centres, np.array([mode.scale for mode in modes]), df)

    def draw(self, key: Key, count: int) -> Floats:
        shape = (self.centres.shape[1], count)
        points: Floats = samplers.normal.draw(key.child(0), shape, (0.0, 1.0), 1)
        points /= np.sqrt(samplers.gamma.draw(key.child(1), (count,), (self.df / 2,) * 2, 1))
        if len(self.shares) == 1:
            return np.asarray(self.scales[0] @ points + self.centres[0])
        tickets = samplers.uniform.draw(key.child(2), (count,), (0.0, 1.0), 1)
        owners = np.searchsorted(np.cumsum(self.shares[:-1]), tickets)
        for number, (centre, scale) in enumerate(zip(self.centres, self.scales, strict=True)):
            own = np.flatnonzero(owners == number)
            points[:, own] = scale @ points[:, own] + centre
        return points

    def distances(self, points: Floats) -> Floats:
        """The squared distance of each point from each component, in its own metric."""
        result = np.empty((len(self.shares), points.shape[1]))
        for row, centre, inverse in zip(
            result, self.centres, np.linalg.inv(self.scales), strict=True
        ):
            standard = inverse @ (points - centre)
            np.einsum("ij,ij->j", standard, standard, out=row)
        return result

    def log_density(self, distances: Floats) -> tuple[Floats, Floats]:
        """At each point, and each component's part of the density there."""
        df, d = self.df, self.centres.shape[1]
        constant = math.lgamma((df + d) / 2) - math.lgamma(df / 2) - d / 2 * math.log(df * math.pi)
        peaks = constant + np.log(self.shares) - np.linalg.slogdet(self.scales)[1]
        logs = peaks[:, None] - (df + d) / 2 * np.log(1 + distances / df)
        if len(logs) == 1:
            return logs[0], np.ones_like(logs)
        top = logs.max(axis=0)
        parts = np.exp(logs - top)
        total = parts.sum(axis=0)
        return top + np.log(total), parts / total

    def refitted(self, points: Floats, weights: Floats) -> Proposal:
        """One step of weighted EM (Cappé, Douc, Guillin, Marin and Robert, 2008)."""
        distances, d = self.distances(points), len(points)
        claims = self.log_density(distances)[1] * weights
        centres, scales = self.centres.copy(), self.scales.copy()
        for centre, scale, claim, distance in zip(centres, scales, claims, distances, strict=True):
            if not claim.max() > 1e-100:
                continue
            share = claim / claim.sum()
            pull = share * ((self.df + d) / (self.df + distance))
            # The old values count as 2 d draws, so a few heavy weights cannot collapse it.
            trust = 1 / (1 + 2 * d * (share @ share))
            standard = np.linalg.inv(scale) @ (points - centre)
            shift = trust * (standard @ pull / pull.sum())[:, None]
            standard -= shift
            spread = trust * (standard * pull) @ standard.T + (1 - trust) * np.eye(d)
            centre += scale @ shift
            scale[:] = scale @ np.linalg.cholesky(spread)
        shares = np.maximum(claims.sum(axis=1) / claims.sum(), min(LEAST_SHARE, 0.1 / len(claims)))
        return Proposal(shares / shares.sum(), centres, scales, self.df)

    def extended(self, point: Floats) -> Proposal:
        """With one more component, at a point (a column) that it covers too thinly."""
        distances = self.distances(point)
        nearest = distances.argmin()
        widening = max(1.0, math.sqrt(distances.min() / len(point)) / 2)
        return replace(
            self,
            shares=np.append(self.shares * (1 - NEW_SHARE), NEW_SHARE),
            centres=np.concatenate([self.centres, point[None]]),
            scales=np.concatenate([self.scales, widening * self.scales[nearest, None]]),
        )


def fit_to_draws(proposal: Proposal, points: Floats, log_densities: Floats, more: int) -> Proposal:
    """Refits a proposal to a posterior's own draws, with `more` components where it is thinnest.

    The draws that it covers thinly weigh more, since a chain that proposes from it sticks there.
    """
    for number in range(more + 3):
        log_ratios = log_densities - proposal.log_density(proposal.distances(points))[0]
        if 0 < number <= more:
            proposal = proposal.extended(points[:, [log_ratios.argmax()]])
        weights = np.exp(np.clip(log_ratios - np.median(log_ratios), 0.0, 8.0) / 2)
        proposal = proposal.refitted(points, weights / weights.sum())
    return proposal


def fit_to_gradients(target: Target, mode: Mode, key: Key) -> tuple[Floats, Floats]:
    """The centre (a column) and the scale of a normal near the posterior, in the mode's frame.

    This is Gaussian variational inference by its fixed point (Opper and Archambeau, 2009): over the
    normal's draws the mean gradient is 0, and the mean Hessian is minus its precision. Regressing
    gradients on draws gives both, with no noise if the posterior is normal. In many dimensions it
    corrects the shift between mode and mean, which importance weights are too uneven to find.
    """
    d = len(mode.point)
    centre, scale = np.zeros((d, 1)), np.eye(d)
    half = samplers.normal.draw(key, (d, 100 + 10 * d), (0.0, 1.0), 1)
    z = np.hstack([half, -half])
    for _ in range(6):
        axes = mode.scale @ scale
        values, gradients = target.with_gradient(
            mode.point[:, None] + mode.scale @ centre + axes @ z
        )
        gradients = axes.T @ gradients
        if not (np.isfinite(values).all() and np.isfinite(gradients).all()):
            break
        hessian = np.linalg.solve(z @ z.T, z @ gradients.T)
        precisions, vectors = np.linalg.eigh(-(hessian + hessian.T) / 2)
        if not 0.02 < precisions[0] <= precisions[-1] < 20:  # far from normal, so EM must do it
            break
        whitening = vectors / np.sqrt(np.clip(precisions, 0.3, 3))
        shift = whitening.T @ gradients.mean(axis=1, keepdims=True)
        scale = scale @ whitening
        centre += scale @ shift
        if np.square(shift).sum() + np.square(np.log(precisions)).mean() < 0.02:
            break
    return centre, scale
