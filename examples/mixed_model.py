"""Reaction times with a random intercept and slope for each subject. The data are simulated."""

import numpy as np
import pandas as pd

import posterity as po

rng = np.random.default_rng(2)
subjects = [f"S{number}" for number in range(12)]
df = pd.DataFrame({"subject": np.repeat(subjects, 8), "day": np.tile(np.arange(8), 12)})
start, slowing = rng.normal([250, 10], [25, 6], (12, 2)).repeat(8, axis=0).T
df["time"] = start + slowing * df.day + rng.normal(0, 20, len(df))

a, sd_a, b, sd_b = po.Normal(250, 100), po.HalfNormal(50), po.Normal(0, 20), po.HalfNormal(10)
model = po.Model(
    priors={
        "a": a,
        "sd_a": sd_a,
        "b": b,
        "sd_b": sd_b,
        "sigma": po.HalfNormal(50),
        "intercept": po.Normal(a, sd_a).iid(subjects),
        "slope": po.Normal(b, sd_b).iid(subjects),
    },
    likelihood=lambda intercept, slope, sigma, subject, day: po.Normal(
        intercept.loc[subject] + slope.loc[subject] * day, sigma
    ),
    data=df.time,
    covariates=df,
)
fit = po.fit(model, rng=1)
print(po.summary(fit["a"], fit["sd_a"], fit["b"], fit["sd_b"], fit["sigma"]))
print("correlation of S0's intercept and slope:", po.corr(fit["intercept"][0], fit["slope"][0]))

known, unknown = fit.predictive(subject=["S0", "a newcomer"], day=[9, 9])
print(po.summary(S0=known, newcomer=unknown, rng=1))
po.plot.intervals(fit["slope"]).figure.savefig("mixed_model.png")
