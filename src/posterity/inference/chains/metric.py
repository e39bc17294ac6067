"""The covariance that shapes a chain's moves, from draws and their gradients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._typing import Floats

MOST_DENSE = 40  # in more dimensions, only the directions that need it get an axis
FIRST_RANK, MOST_RANK = 16, 128
RIDGE = 1e-13  # keeps a covariance of too few draws invertible


class Metric(NamedTuple):
    """In units of `scales` it is the identity, but for `variances` along the rows of `axes`."""

    scales: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def diagonal(cls, scales: Floats) -> Metric:
        return cls(scales, np.empty((0, len(scales))), np.empty(0))

    @classmethod
    def of_root(cls, root: Floats) -> Metric:
        """That whose covariance is `root @ root.T`."""
        scales = np.hypot.reduce(root, axis=1)
        axes, sds, _ = np.linalg.svd(root / scales[:, None])
        return cls(scales, axes.T, sds * sds)

    def root(self) -> Floats:
        middle = (self.axes.T * (np.sqrt(self.variances) - 1)) @ self.axes
        return np.asarray(self.scales[:, None] * (middle + np.eye(len(middle))))


def from_gradients(x: Floats, gradients: Floats, old: Metric) -> Metric:
    """The geometric mean of the draws' covariance and the inverse of the gradients'.

    Both are centred, with a column for each draw. This minimizes the Fisher divergence from a
    normal, as nutpie's adaptation does, and for a normal posterior any d + 1 draws make it exact.
    """
    d = len(x)
    scales = (np.vecdot(x, x) / np.vecdot(gradients, gradients)) ** 0.25
    scales = np.where((scales > 0) & (scales < np.inf), scales, old.scales)
    x, gradients = x / scales[:, None], gradients * scales[:, None]
    if not np.isfinite(x + gradients).all():
        return Metric.diagonal(scales)
    rank, limit = max(FIRST_RANK, len(old.axes) + 8), min(d, MOST_RANK, x.shape[1] // 4)
    while True:
        if d <= MOST_DENSE or d <= min(2 * rank, limit):
            axes, variances = _geometric_mean(x, gradients)
        else:  # the diagonal is right just in the directions where x + gradient is 0
            basis = _leading_directions(x + gradients, min(rank, limit))
            axes, variances = _geometric_mean(basis @ x, basis @ gradients)
            axes = axes @ basis
        needed = np.abs(np.log(variances)) > (0.2 if d <= MOST_DENSE else 0.6)
        if len(axes) >= limit or needed.sum() < 0.8 * len(axes):
            return Metric(scales, axes[needed], variances[needed])
        rank *= 2


def from_draws(x: Floats, old: Metric) -> Metric:
    """The covariance of centred draws, whose correlations are shrunk a little."""
    scales = np.sqrt(np.vecdot(x, x) / x.shape[1])
    scales = np.where((scales > 0) & (scales < np.inf), scales, old.scales / 10)
    x, shrinkage = x / scales[:, None], 0.5 * (len(x) / (len(x) + x.shape[1])) ** 2
    variances, axes = np.linalg.eigh(np.nan_to_num(x @ x.T) / x.shape[1])
    floor = shrinkage * min(1.0, 100 * old.variances.min(initial=1.0))
    return Metric(scales, axes.T, np.maximum(variances, 0.0) + floor)


def _leading_directions(columns: Floats, count: int) -> Floats:
    """Orthonormal rows near the leading principal axes, by subspace iteration."""
    basis = columns[:, :: columns.shape[1] // count][:, :count]
    for _ in range(2):
        basis = np.linalg.qr(columns @ (columns.T @ basis))[0]
    return basis.T


def _geometric_mean(x: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """The axes and the variances of the matrix M with M cov(gradients) M = cov(x).

    With Cholesky factors X and G, and G' X = U S V', it is X V S^-1 V' X'.
    """
    factors = []
    for each in x, gradients:
        products = each @ each.T
        products.flat[:: len(each) + 1] += RIDGE * products.trace() + 1e-100
        factors.append(np.linalg.cholesky(products))
    _, singular, rows = np.linalg.svd(factors[1].T @ factors[0])
    axes, sds, _ = np.linalg.svd(factors[0] @ rows.T / np.sqrt(singular))
    return axes.T, sds * sds
