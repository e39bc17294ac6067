"""A year's insured loss and its expected shortfall. The past claims are simulated."""

import numpy as np

import posterity as po

claims = np.random.default_rng(5).lognormal(9, 1.1, 85)  # in ten years

rate = po.Gamma(1, rate=0.1).update(events=len(claims), exposure=10)
priors = {"mu": po.Normal(10, 3), "sigma": po.Uniform(0, 3)}
fit = po.fit(po.Model(priors, lambda mu, sigma: po.LogNormal(mu, sigma), claims))

# The claims of one year share the uncertain mu and sigma. Each is paid up to a limit.
claim = np.minimum(fit.predictive(), 500_000)
loss = po.compound(po.Poisson(rate), claim)
at_risk = po.quantile(loss, 0.995, rng=1)
print("mean loss:", po.mean(loss, rng=1))
print("99.5% value at risk:", at_risk)
print("expected shortfall:", po.mean(loss, given=loss > at_risk, rng=2))
po.plot.density(loss=loss, prob=0.9, rng=1).figure.savefig("compound_loss.png")
