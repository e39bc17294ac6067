"""Autoregressions, hidden Markov models and differential equations, as loops over Variables."""

from itertools import pairwise

import numpy as np

import posterity as po
from benchmarks.posteriordb.database import posterior


@posterior("arK-arK")
def autoregression(d):
    lags = np.column_stack([d.y[d.K - k : -k] for k in range(1, d.K + 1)])
    priors = {
        "alpha": po.Normal(0, 10),
        "beta": po.Normal(0, 10).iid(d.K),
        "sigma": po.HalfCauchy(2.5),
    }
    return po.Model(
        priors, lambda alpha, beta, sigma: po.Normal(alpha + lags @ beta, sigma), d.y[d.K :]
    )


@posterior("arma-arma11")
def arma(d):
    def likelihood(mu, phi, theta, sigma):
        forecasts = [mu + phi * mu]
        for y in d.y[:-1]:
            forecasts.append(mu + phi * y + theta * (y - forecasts[-1]))
        return po.Normal(po.stack(forecasts), sigma)

    priors = {
        "mu": po.Normal(0, 10),
        "phi": po.Normal(0, 2),
        "theta": po.Normal(0, 2),
        "sigma": po.HalfCauchy(2.5),
    }
    return po.Model(priors, likelihood, d.y)


@posterior("garch-garch11")
def garch(d):
    def likelihood(mu, alpha0, alpha1, beta1):
        variances = [d.sigma1**2]
        for y in d.y[:-1]:
            variances.append(alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variances[-1])
        return po.Normal(mu, np.sqrt(po.stack(variances)))

    alpha1 = po.Beta(1, 2)  # which makes the pair uniform on the triangle alpha1 + beta1 < 1
    priors = {
        "mu": po.Flat(),
        "alpha0": po.Flat(low=0),
        "alpha1": alpha1,
        "beta1": po.Uniform(0, 1 - alpha1),
    }
    return po.Model(priors, likelihood, d.y)


def hidden_markov(theta1, theta2, log_emissions):
    """The forward algorithm for two states. `log_emissions` has a row for each time."""
    from_first, from_second = np.log(theta1), np.log(theta2)
    forward = log_emissions[0]
    for row in log_emissions[1:]:
        forward = np.logaddexp(forward[0] + from_first, forward[1] + from_second) + row
    return po.Factor(np.logaddexp(forward[0], forward[1]))


@posterior("hmm_example-hmm_example")
def hmm_example(d):
    def likelihood(theta1, theta2, mu):
        return hidden_markov(theta1, theta2, po.Normal(mu, 1).logpdf(d.y[:, None]))

    priors = {
        "theta1": po.Dirichlet([1, 1]),
        "theta2": po.Dirichlet([1, 1]),
        "mu": po.Normal([3, 10], 1).truncate(low=0).ordered(),
    }
    return po.Model(priors, likelihood)


def drive(d, levels, speed, distance):
    """Whether a basketball player is driving, from two series and the family of each."""

    def likelihood(theta1, theta2, phi, lam):
        emissions = speed(phi).logpdf(d.u[:, None]) + distance(lam).logpdf(d.v[:, None])
        return hidden_markov(theta1, theta2, emissions)

    priors = {
        "theta1": po.Dirichlet(d.alpha[0]),
        "theta2": po.Dirichlet(d.alpha[1]),
        "phi": levels.ordered(),
        "lam": levels.ordered(),
    }
    return po.Model(priors, likelihood)


def reserved_name(fit, d):
    return {"lambda": fit["lam"]}


@posterior("bball_drive_event_0-hmm_drive_0", derive=reserved_name)
def exponential_drive(d):
    def waits(rate):
        return po.Exponential(rate=rate)

    return drive(d, po.Normal([0, 3], 1).truncate(low=0), waits, waits)


@posterior("bball_drive_event_1-hmm_drive_1", derive=reserved_name)
def normal_drive(d):
    return drive(
        d, po.Normal([0, 3], 1), lambda phi: po.Normal(phi, d.tau), lambda x: po.Normal(x, d.rho)
    )


def runge_kutta(slope, state, times, steps):
    """The states at `times` after the first, by the classical method with `steps` between two."""
    states = []
    for start, end in pairwise(times):
        h = (end - start) / steps
        for t in start + h * np.arange(steps):
            k1 = slope(t, state)
            k2 = slope(t + h / 2, state + h / 2 * k1)
            k3 = slope(t + h / 2, state + h / 2 * k2)
            k4 = slope(t + h, state + h * k3)
            state = state + h / 6 * (k1 + 2 * (k2 + k3) + k4)
        states.append(state)
    return states


@posterior("hudson_lynx_hare-lotka_volterra")
def lotka_volterra(d):
    def likelihood(theta, z_init, sigma):
        growth, predation = po.stack([theta[0], -theta[2]]), po.stack([-theta[1], theta[3]])

        def slope(t, log_z):
            return growth + predation * np.exp(log_z[::-1])

        start = np.log(z_init)
        path = runge_kutta(slope, start, [0, *d.ts], steps=3)
        return po.LogNormal(po.stack([start, *path]), sigma)

    priors = {
        "theta": po.Normal([1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05]).truncate(low=0),
        "z_init": po.LogNormal(np.log(10), 1).iid(2),
        "sigma": po.LogNormal(-1, 1).iid(2),
    }
    return po.Model(priors, likelihood, np.vstack([d.y_init, d.y]))


@posterior("one_comp_mm_elim_abs-one_comp_mm_elim_abs")
def one_compartment(d):
    def likelihood(k_a, K_m, V_m, sigma):
        def slope(t, C):
            return (d.D * k_a * np.exp(-k_a * t) - V_m * C / (K_m + C)) / d.V

        path = runge_kutta(slope, 0.0, [d.t0, *d.times], steps=4)
        return po.LogNormal(np.log(po.stack(path)), sigma)

    priors = dict.fromkeys(["k_a", "K_m", "V_m", "sigma"], po.HalfCauchy(1))
    return po.Model(priors, likelihood, d.C_hat)
