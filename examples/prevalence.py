"""Prevalence from an imperfect test, and what one positive result means. The counts are made up."""

import numpy as np

import posterity as po


def likelihood(prevalence, sensitivity, specificity):
    positive = prevalence * sensitivity + (1 - prevalence) * (1 - specificity)
    return {
        "survey": po.Binomial(2000, positive),
        "known sick": po.Binomial(120, sensitivity),
        "known well": po.Binomial(400, specificity),
    }


priors = {name: po.Beta(1, 1) for name in ("prevalence", "sensitivity", "specificity")}
fit = po.fit(po.Model(priors, likelihood, {"survey": 90, "known sick": 103, "known well": 396}))
print(fit)

sick = po.Bernoulli(fit["prevalence"])
positive = po.Bernoulli(np.where(sick == 1, fit["sensitivity"], 1 - fit["specificity"]))
print("P(sick | positive):", po.prob(sick, given=positive, rng=1))
print("correlation with specificity:", po.corr(fit["prevalence"], fit["specificity"]))
