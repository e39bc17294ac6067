"""Tumours in two strains of mice, and how much the prior matters (Hoff, exercises 4.2 and 4.3)."""

import matplotlib.pyplot as plt
import numpy as np

import posterity as po

counts = po.datasets.tumour_counts()


def posterior(prior, tumours):
    return prior.update(events=tumours.sum(), exposure=len(tumours))


def signal_to_noise(y, axis):
    return y.mean(axis=axis) / y.std(axis=axis, ddof=1)


n0 = np.arange(1, 51)  # the strength of the prior that strain B is like strain A
theta_a = posterior(po.Gamma(120, rate=10), counts["a"])
theta_b = posterior(po.Gamma(12 * n0, rate=n0), counts["b"])
rates = po.prob(theta_b < theta_a)
new_mice = po.prob(po.Poisson(theta_b) < po.Poisson(theta_a))
print("P(θB < θA) at n0 = 1, 10, 50:", rates[[0, 9, 49]])
print("P(new B < new A):", new_mice[[0, 9, 49]])

_, axes = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained")
po.plot.intervals(rates, at=n0, ax=axes[0])
po.plot.intervals(new_mice, at=n0, ax=axes[0]).set(xlabel="n0", ylabel="P(B < A)")
axes[0].legend(axes[0].lines, ["rates", "new mice"], frameon=False)
for (strain, tumours), ax in zip(counts.items(), axes[1:], strict=True):
    predictive = po.Poisson(posterior(po.Gamma(2, rate=1), tumours))
    check = po.predictive_check(predictive, tumours, signal_to_noise, draws=100_000, rng=1)
    print(f"strain {strain}, P(replicated mean / sd ≥ observed):", check.p_upper)
    po.plot.check(check, names=[f"mean / sd, strain {strain.upper()}"], ax=ax)
plt.savefig("tumour_rates.png")
