"""A meta-regression of log risk ratios on dose, and its next study. The studies are simulated."""

import numpy as np

import posterity as po

rng = np.random.default_rng(3)
dose, se = rng.uniform(0, 3, 14), rng.uniform(0.08, 0.3, 14)
estimates = rng.normal(-0.1 - 0.2 * dose, np.hypot(0.15, se))

model = po.Model(
    priors={"a": po.Normal(0, 1), "b": po.Normal(0, 1), "tau": po.HalfNormal(0.5)},
    likelihood=lambda a, b, tau, dose, se: po.Normal(a + b * dose, np.hypot(tau, se)),
    data=estimates,
    covariates={"dose": dose, "se": se},
)
fit = po.fit(model, rng=1)
print(fit)

# The next study has a dose of 2 and a standard error of 0.15.
effect = fit.predictive(dose=2, se=0)
estimate = po.Normal(effect, 0.15)
significant = estimate < -1.96 * 0.15
print("its true risk ratio:", po.interval(np.exp(effect), rng=1))
print(f"it is significant with probability {po.prob(significant, rng=1):.1%}")
print("its true risk ratio if it is not:", po.interval(np.exp(effect), given=~significant, rng=1))
