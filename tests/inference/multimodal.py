"""Generated models with several modes, and their answers by sums that need no search.

Each generator returns a model, its log evidence, and the posterior mean of its first parameter.
"""

import itertools

import numpy as np
from scipy import special, stats

import posterity as po

AMPLITUDE_SD = 5.0


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def answers(log_likelihoods, places):
    """For a likelihood on an even grid over uniform priors; `places` lie along its first axis."""
    weights = special.softmax(log_likelihoods).reshape(len(places), -1).sum(axis=1)
    return special.logsumexp(log_likelihoods) - np.log(log_likelihoods.size), weights @ places


def with_two_amplitudes(y, noise, squares, cross, projections):
    """The log likelihood of y = A u + B v + noise, with normal A and B integrated out.

    `squares` are u.u and v.v, `cross` is u.v, and `projections` are u.y and v.y.
    """
    ridge = (noise / AMPLITUDE_SD) ** 2
    (uu, vv), (uy, vy) = (each + ridge for each in squares), projections
    determinant = uu * vv - cross**2
    explained = (vv * uy**2 - 2 * cross * uy * vy + uu * vy**2) / determinant
    base = stats.norm.logpdf(y, 0, noise).sum()
    return base + explained / (2 * noise**2) - np.log(determinant / ridge**2) / 2


def bump(x, place, width):
    return np.exp(-0.5 * ((x - place) / width) ** 2)


def one_peak(rng):
    """A line of unknown height, from plain to barely visible, in noise."""
    size, width = rng.choice([100, 300, 600]), rng.uniform(1.5, 4)
    x = np.arange(float(size))
    y = rng.normal(rng.uniform(1.5, 8) * bump(x, rng.uniform(0.05, 0.95) * size, width), 1)
    model = po.Model(
        {"c": po.Uniform(0, size), "A": po.Normal(0, AMPLITUDE_SD)},
        lambda c, A: po.Normal(A * bump(x, c, width), 1),
        y,
    )
    # Gauss-Legendre panels, since a faint line leaves mass at the ends of the range.
    nodes, weights = np.polynomial.legendre.leggauss(12)
    places = (np.arange(2 * size)[:, None] + (nodes + 1) / 2).ravel() / 2
    u = bump(x, places[:, None], width)
    logs = with_two_amplitudes(y, 1, ((u * u).sum(axis=1), 0), 0, (u @ y, 0))
    return model, *answers(logs + np.log(np.tile(6 * weights, 2 * size)), places)


def two_peaks(rng, free_heights):
    x, width, noise = np.linspace(0, 40, 120), rng.uniform(0.8, 1.5), rng.uniform(0.4, 0.6)
    first, second = 5.0, rng.uniform(3, 4.8)
    a, b = rng.permutation([rng.uniform(5, 17), rng.uniform(23, 35)])
    y = rng.normal(first * bump(x, a, width) + second * bump(x, b, width), noise)
    places, priors = midpoints(0, 40, 900), {"a": po.Uniform(0, 40), "b": po.Uniform(0, 40)}
    u = bump(x, places[:, None], width)
    cross, along = u @ u.T, u @ y
    squares, projections = (cross.diagonal()[:, None], cross.diagonal()), (along[:, None], along)
    if free_heights:
        priors |= {"A": po.Normal(0, AMPLITUDE_SD), "B": po.Normal(0, AMPLITUDE_SD)}
        logs = with_two_amplitudes(y, noise, squares, cross, projections)
    else:
        fitted = first**2 * squares[0] + 2 * first * second * cross + second**2 * squares[1]
        gain = first * projections[0] + second * projections[1] - fitted / 2
        logs = stats.norm.logpdf(y, 0, noise).sum() + gain / noise**2

    def likelihood(a, b, A=first, B=second):
        return po.Normal(A * bump(x, a, width) + B * bump(x, b, width), noise)

    return po.Model(priors, likelihood, y), *answers(logs, places)


def period(rng):
    """A sinusoid at irregular times, whose frequency may lie in any of hundreds of lobes."""
    span, frequency = rng.choice([30, 100, 300]), rng.uniform(0.3, 2.8)
    t = rng.uniform(0, span, 60) - rng.choice([0, span / 2])
    y = rng.normal(rng.uniform(1.6, 4) * np.sin(frequency * t + rng.uniform(0, 2 * np.pi)), 1)
    amplitude = po.Normal(0, AMPLITUDE_SD)
    model = po.Model(
        {"w": po.Uniform(0.1, 3), "A": amplitude, "B": amplitude},
        lambda w, A, B: po.Normal(A * np.cos(w * t) + B * np.sin(w * t), 1),
        y,
    )
    places = midpoints(0.1, 3, 60 * span)
    u, v = np.cos(places[:, None] * t), np.sin(places[:, None] * t)
    squares, cross = ((u * u).sum(axis=1), (v * v).sum(axis=1)), (u * v).sum(axis=1)
    return model, *answers(with_two_amplitudes(y, 1, squares, cross, (u @ y, v @ y)), places)


def mixture(rng, components):
    """Unit normals with unknown means, summed over every assignment of the data to them.

    Two components have an unknown weight too. The priors are exchangeable in half of the models.
    """
    size = 12 if components == 2 else 8
    y = rng.normal(rng.uniform(3, 8) * (np.arange(size) % components - 0.7), 1)
    centres = rng.choice([0, 3]) * rng.standard_normal(components)
    priors = {f"m{k}": po.Normal(centre, 10) for k, centre in enumerate(centres)}
    labels = np.array(list(itertools.product(range(components), repeat=size)))
    members = labels[:, None, :] == np.arange(components)[:, None]
    counts, sums = members.sum(axis=2), (members * (y - centres[:, None])).sum(axis=2)
    squares, precisions = (members * (y - centres[:, None]) ** 2).sum(axis=2), counts + 0.01
    logs = (sums**2 / precisions - squares - np.log(100 * precisions)).sum(axis=1) / 2
    logs -= size * np.log(2 * np.pi) / 2
    if components == 2:
        priors["w"] = po.Beta(2, 2)
        logs += special.betaln(*(2 + counts.T)) - special.betaln(2, 2)
    else:
        logs -= size * np.log(components)

    def likelihood(w=None, **means):
        weights = np.full(components, 1 / components) if w is None else [w, 1 - w]
        return po.Mixture([po.Normal(mean, 1) for mean in means.values()], weights)

    mean = centres[0] + special.softmax(logs) @ (sums[:, 0] / precisions[:, 0])
    return po.Model(priors, likelihood, y), special.logsumexp(logs), mean


KINDS = {
    "one peak": one_peak,
    "two peaks": lambda rng: two_peaks(rng, free_heights=False),
    "two peaks of any height": lambda rng: two_peaks(rng, free_heights=True),
    "period": period,
    "two components": lambda rng: mixture(rng, 2),
    "three components": lambda rng: mixture(rng, 3),
    "four components": lambda rng: mixture(rng, 4),
}
