"""Survival of pumps that were already running when a study began. The lifetimes are simulated."""

import numpy as np

import posterity as po

rng = np.random.default_rng(6)
life, entry = 10 * rng.weibull(2, 300), rng.uniform(0, 10, 300)
life, entry = life[life > entry], entry[life > entry]  # the others had failed, and were never seen
end = entry + 5
ages = po.Censored(np.minimum(life, end), np.where(life < end, life, np.inf))

model = po.Model(
    priors={"shape": po.LogNormal(0, 1), "scale": po.LogNormal(2, 1)},
    likelihood=lambda shape, scale, entry: po.Weibull(shape, scale=scale).truncate(low=entry),
    data=ages,
    covariates={"entry": entry},
)
fit = po.fit(model)
print(fit)

pump = po.Weibull(fit["shape"], scale=fit["scale"])
print("median life:", po.interval(pump.median(), rng=1))
print("P(reaches 12 years | has reached 8):", po.prob(pump > 12, given=pump > 8, rng=1))
print("years left at 8:", po.mean(pump - 8, given=pump > 8, rng=1))
print("the same from the model:", po.mean(fit.predictive(entry=8) - 8, rng=1))
