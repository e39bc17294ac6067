"""A regression with a categorical predictor, and predictions. The rents are simulated."""

import numpy as np
import pandas as pd

import posterity as po

rng = np.random.default_rng(1)
flats = pd.DataFrame({"area": rng.uniform(30, 120, 150)})
flats["district"] = rng.choice(["centre", "docks", "hills"], 150)
premium = flats.district.map({"centre": 500, "docks": 200, "hills": 300})
flats["rent"] = premium + 9 * flats.area + rng.normal(0, 80, 150)

model = po.Model(
    priors={
        "base": po.Normal(0, 1000).iid(flats.district.unique()),
        "per_m2": po.Normal(0, 20),
        "sigma": po.HalfNormal(200),
    },
    likelihood=lambda base, per_m2, sigma, area, district: po.Normal(
        base.loc[district] + per_m2 * area, sigma
    ),
    data=flats.rent,
    covariates=flats,
)
fit = po.fit(model, rng=1)
print(fit)
print("centre less docks:", po.interval(fit["base"].loc["centre"] - fit["base"].loc["docks"]))

new = pd.DataFrame({"area": [45, 100], "district": ["centre", "hills"]}, index=["small", "large"])
print(po.summary(rent=fit.predictive(**new), rng=1))
