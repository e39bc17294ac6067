"""Summaries without draws, against SciPy's integrators and distributions."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import posterity as po


def close(tolerance):
    return lambda ours, theirs: np.allclose(ours, theirs, rtol=tolerance, atol=0)


def gamma_density(shape, rate):
    constant = shape * math.log(rate) - math.lgamma(shape)
    return lambda x: math.exp(constant + (shape - 1) * math.log(x) - rate * x)


def test_two_gammas(race):
    theta1, theta2 = po.Gamma(219, rate=112), po.Gamma(68, rate=45)
    first, second = gamma_density(219, 112), gamma_density(68, 45)

    def dblquad():
        return integrate.dblquad(
            lambda y, x: first(x) * second(y), 0, np.inf, 0, lambda x: x, epsabs=1e-10, epsrel=1e-10
        )[0]

    race(
        "P(θ₁ > θ₂) to 1e-10",
        lambda: po.prob(theta1 > theta2, tol=1e-10),
        {"dblquad": (dblquad, 50)},
        close(1e-10),
    )


def test_interval_of_a_difference(race):
    theta1, theta2 = po.Gamma(307, rate=219), po.Gamma(56, rate=59)
    density = gamma_density(56, 59)

    def cdf(d):
        return integrate.quad(
            lambda y: density(y) * special.gammainc(307, 219 * (y + d)), 0.2, 2.5
        )[0]

    race(
        "interval of θ₁ − θ₂",
        lambda: po.interval(theta1 - theta2),
        {
            "quad + brentq": (
                lambda: [optimize.brentq(lambda d, q: cdf(d) - q, 0, 1, q) for q in (0.025, 0.975)],
                2,
            )
        },
        close(1e-8),
    )


@pytest.mark.parametrize("size", [1, 100])
def test_shortest_interval(race, size):
    shapes = np.linspace(14, 140, size)
    theta = po.Beta(shapes, 4)

    def shortest(a):
        def width(p):
            return special.betaincinv(a, 4, p + 0.95) - special.betaincinv(a, 4, p)

        p = optimize.minimize_scalar(width, bounds=(0, 0.05), options={"xatol": 1e-12}).x
        return special.betaincinv(a, 4, [p, p + 0.95])

    race(
        f"shortest intervals of {size:,} betas",
        lambda: po.hdi(theta),
        {"minimize_scalar": (lambda: [shortest(a) for a in shapes], int(size > 1))},
        close(1e-7),
    )


def test_shortest_interval_of_a_sum(race):
    x, density = po.Gamma(7.5, rate=2) + po.Normal(1, 0.7), gamma_density(7.5, 2)

    def average(function, at):
        return integrate.quad(lambda y: density(y) * function((at - 1 - y) / 0.7), 0, 25)[0]

    def conditions(ends):
        low, high = (average(special.ndtr, at) for at in ends)
        left, right = (average(lambda z: math.exp(-z * z / 2), at) for at in ends)
        return high - low - 0.95, left - right

    race(
        "shortest interval of a gamma plus a normal",
        lambda: po.hdi(x),
        {"quad + fsolve": (lambda: optimize.fsolve(conditions, [1.7, 7.8]), 2)},
        close(1e-7),
    )


EXACT = {
    "mean": (po.mean, stats.gamma.mean),
    "std": (po.std, stats.gamma.std),
    "prob": (lambda x: po.prob(x > 20), lambda a: stats.gamma.sf(20, a)),
    "interval": (po.interval, lambda a: np.stack(stats.gamma.interval(0.95, a), -1)),
}


@pytest.mark.parametrize("size", [1, 100, 10_000])
@pytest.mark.parametrize("name", EXACT)
def test_exact_summaries(race, name, size):
    ours, theirs = EXACT[name]
    shapes = np.linspace(5, 50, size) if size > 1 else 17.0
    x = po.Gamma(shapes, rate=1)
    race(
        f"exact {name} of {size:,} gammas",
        lambda: ours(x),
        {"scipy.stats": (lambda: theirs(shapes), 2 if size > 100 else 1)},
        close(1e-12),
    )


# work: (the question about two arrays of shapes, SciPy's closed form for it)
FORMULAS = {
    "P(20 < θ < 30)": (
        lambda a, b: po.prob(((x := po.Gamma(a, rate=1)) > 20) & (x < 30)),
        lambda a, b: stats.gamma.cdf(30, a) - stats.gamma.cdf(20, a),
    ),
    "mean of 2θ + 1": (
        lambda a, b: po.mean(2 * po.Gamma(a, rate=1) + 1),
        lambda a, b: stats.gamma.mean(a, 1, 2),
    ),
    "mean of 1/θ": (
        lambda a, b: po.mean(1 / po.Gamma(a, rate=1)),
        lambda a, b: stats.invgamma.mean(a),
    ),
    "P(θ₁ > θ₂) of gammas": (
        lambda a, b: po.prob(po.Gamma(a, rate=1) > po.Gamma(b, rate=1)),
        lambda a, b: stats.betaprime.sf(1, a, b),
    ),
    "interval of a ratio of gammas": (
        lambda a, b: po.interval(po.Gamma(a, rate=1) / po.Gamma(b, rate=1)),
        lambda a, b: np.stack(stats.betaprime.interval(0.95, a, b), -1),
    ),
    "P(x > y) of normals": (
        lambda a, b: po.prob(po.Normal(a, 9) > po.Normal(b, 12)),
        lambda a, b: stats.norm.sf(0, a - b, np.hypot(9, 12)),
    ),
    "interval of a sum of normals": (
        lambda a, b: po.interval(po.Normal(a, 9) + po.Normal(b, 12)),
        lambda a, b: np.stack(stats.norm.interval(0.95, a + b, np.hypot(9, 12)), -1),
    ),
    "P(j > k) of Poisson counts": (
        lambda a, b: po.prob(po.Poisson(a) > po.Poisson(b)),
        lambda a, b: stats.skellam.sf(0, a, b),
    ),
}


@pytest.mark.parametrize("size", [1, 100, 10_000])
@pytest.mark.parametrize("name", FORMULAS)
def test_expressions_that_have_a_formula(race, name, size):
    ours, theirs = FORMULAS[name]
    a, b = np.random.default_rng(0).uniform(5, 50, (2, size))
    race(
        f"{name}, {size:,} entries",
        lambda: ours(a, b),
        {"scipy.stats": (lambda: theirs(a, b), int(size > 1))},
        lambda ours, theirs: np.allclose(ours, theirs, rtol=1e-9, atol=1e-14),
    )
