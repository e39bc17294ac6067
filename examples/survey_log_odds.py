"""The log odds of agreeing, after 441 of 860 people did (Hoff, chapter 4)."""

import matplotlib.pyplot as plt
from scipy.special import logit

import posterity as po

prior = po.Beta(1, 1)
log_odds = logit(prior.update(successes=441, trials=860))

print("mean:", po.mean(log_odds))
print("sd:", po.std(log_odds))
print("95% interval:", po.interval(log_odds))
print("sd under the prior:", po.std(logit(prior)))

_, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
po.plot.density(prior=logit(prior), posterior=log_odds, ax=axes[0])
po.plot.density({"2,000 draws": log_odds.sample(2000, rng=1), "exact": log_odds}, ax=axes[1])
plt.savefig("survey_log_odds.png")
