"""Cancer deaths in 20 cities whose rates differ (Albert, chapter 5)."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import logit

import posterity as po

cities = po.datasets.cancer_mortality()
model = po.models.beta_binomial(cities["deaths"], cities["at_risk"])
normal = po.laplace(model)
print("mode:", normal.mode, "covariance:", normal.cov, sep="\n")

fit = po.quadrature(model)
print("log evidence:", fit.log_evidence, "against", normal.log_evidence)
print(po.summary({"eta": fit["eta"], "logit eta": logit(fit["eta"]), "log K": np.log(fit["K"])}))
try:
    print("mean of K:", po.mean(fit["K"]))
except po.ComputationError as error:
    print("mean of K:", error)

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
po.plot.contour(fit, ax=axes[0])
names = [f"{deaths} of {size:,}" for deaths, size in zip(*cities.values(), strict=True)]
po.plot.intervals(1000 * fit.groups(), names=names, ax=axes[1]).set_xlabel("deaths per 1,000")
plt.savefig("cancer_mortality.png")
