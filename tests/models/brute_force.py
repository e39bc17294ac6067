"""The groups' posteriors from SciPy alone, on dense rectangular grids, under the default priors."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

# Past it betaln and gammaln lose more to rounding than the limit of no overdispersion is wrong by.
HUGE = 1e9


class Posterior(NamedTuple):
    weights: np.ndarray
    given: object  # (observed, size) -> a SciPy distribution with one entry a node

    def cdf(self, x, *data):
        return self.weights @ self.given(*data).cdf(x)

    def mean_and_sd(self, *data):
        law = self.given(*data)
        mean = self.weights @ law.mean()
        return mean, np.sqrt(self.weights @ (law.var() + (law.mean() - mean) ** 2))


def weighted(logs, *grids, least=1e-10):
    weights = np.exp(logs - logs.max())
    for edge in (weights[0], weights[-1], weights[..., 0], weights[..., -1]):
        assert logs.ndim == 1 or edge.max() < 1e-7, "the box is too small"
    kept = weights > least
    return weights[kept] / weights[kept].sum(), *(grid[kept] for grid in grids)


def tally(observed, size):
    pairs, counts = np.unique([observed, size], axis=1, return_counts=True)
    return zip(*pairs, counts, strict=True)


def beta_binomial(successes, trials, logits, log_precisions):
    eta, precision = np.meshgrid(special.expit(logits), np.exp(log_precisions))
    a, b = precision * eta, precision * (1 - eta)
    logs = np.log(precision) - 2 * np.log1p(precision)
    for y, n, count in tally(successes, trials):
        limit = y * np.log(eta) + (n - y) * np.log1p(-eta)
        mixed = special.betaln(a + y, b + n - y) - special.betaln(a, b)
        logs += count * np.where(precision > HUGE, limit, mixed)
    weights, a, b = weighted(logs, a, b)
    return Posterior(weights, lambda y, n: stats.beta(a + y, b + n - y))


def gamma_poisson(events, exposure, log_means, log_shapes, earlier=None):
    """The prior is scaled to the first `earlier` groups."""
    mean, shape = np.meshgrid(np.exp(log_means), np.exp(log_shapes))
    centre = np.log((np.sum(events[:earlier]) + 0.5) / np.sum(exposure[:earlier]))
    logs = np.log(shape) - 2 * np.log1p(shape) - (np.log(mean) - centre) ** 2 / (2 * 2.5**2)
    for y, t, count in tally(events, exposure):
        rising = sum(np.log1p(i / shape) for i in range(int(y)))
        logs += count * (rising + y * np.log(mean) - (shape + y) * np.log1p(mean * t / shape))
    weights, mean, shape = weighted(logs, mean, shape)
    return Posterior(weights, lambda y, t: stats.gamma(shape + y, scale=1 / (shape / mean + t)))


def normal_normal(estimates, se, earlier=None, scale=None):
    """Given tau everything is normal, so one dimension is left."""
    estimates, se = np.asarray(estimates, float), np.asarray(se, float)
    known, errors = estimates[:earlier], se[:earlier]  # which set the prior's scale
    scale = scale or np.abs(known - np.average(known, weights=errors**-2)).mean() + errors.mean()
    tau = scale * np.exp(np.arange(-30, 15, 0.005))
    precisions = 1 / (se**2 + tau[:, None] ** 2)
    total = precisions.sum(axis=1)
    mu = precisions @ estimates / total
    squares = precisions * (estimates - mu[:, None]) ** 2 - np.log(precisions)
    logs = np.log(tau / (scale**2 + tau**2)) - (np.log(total) + squares.sum(axis=1)) / 2
    weights, tau, mu, total = weighted(logs, tau, mu, total, least=1e-25)

    def given(estimate, error):
        pooling = 1 / (1 + (tau / error) ** 2)
        mean = pooling * mu + (1 - pooling) * estimate
        return stats.norm(mean, np.sqrt(pooling * tau**2 + pooling**2 / total))

    return Posterior(weights, given)
