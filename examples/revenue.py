"""Revenue per user in an A/B test: conversion times order value. The orders are simulated."""

import numpy as np

import posterity as po

rng = np.random.default_rng(4)
visitors = {"A": 5000, "B": 5100}
orders = {"A": rng.lognormal(3.6, 0.7, 160), "B": rng.lognormal(3.5, 0.7, 215)}

revenue = {}
for arm, values in orders.items():
    conversion = po.Beta(1, 1).update(successes=len(values), trials=visitors[arm])
    priors = {"mu": po.Normal(3, 2), "sigma": po.Uniform(0, 3)}
    fit = po.fit(po.Model(priors, lambda mu, sigma: po.LogNormal(mu, sigma), values))
    revenue[arm] = conversion * fit.predictive().mean()

print(po.summary(revenue, rng=1))
print(po.compare(revenue, rng=1))
print("lift, in percent:", 100 * po.interval(revenue["B"] / revenue["A"] - 1, rng=1))
po.plot.density(revenue, rng=1).figure.savefig("revenue.png")
