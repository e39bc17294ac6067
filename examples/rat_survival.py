"""Gamma lifetimes of 20 rats, with both parameters unknown."""

import matplotlib.pyplot as plt
import numpy as np

import posterity as po

rats = po.Model(
    priors={"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)},
    likelihood=lambda alpha, beta: po.Gamma(alpha, rate=beta),
    data=po.datasets.rat_survival()["times"],
)
normal = po.laplace(rats, space="natural")
print("mode:", normal.mode, "covariance:", normal.cov, sep="\n")

fit = po.fit(rats)
print(fit)
print("mean survival in weeks:", po.mean(fit["alpha"] / fit["beta"]))
check = po.predictive_check(fit.predictive(), rats.data, np.min, rng=1)
print("P(a first death as early):", check.p_lower)

_, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
po.plot.contour(fit, space="natural", ax=axes[0])
po.plot.contour(fit, space="unconstrained", ax=axes[1])
po.plot.check(check, names=["week of the first death"], ax=axes[2])
plt.savefig("rat_survival.png")
