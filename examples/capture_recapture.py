"""The size of a population from two rounds of trapping. The counts are made up."""

import numpy as np
from scipy.special import gammaln

import posterity as po

first, second, both = 60, 75, 14
seen = first + second - both


def likelihood(size, p, q):
    """Each animal is caught in the first round with probability p, and in the second with q."""
    orders = gammaln(size + 1) - gammaln(size - seen + 1)
    rounds = [n * np.log(r) + (size - n) * np.log1p(-r) for n, r in ((first, p), (second, q))]
    return po.Factor(orders + sum(rounds))


priors = {"size": po.Discrete(np.arange(seen, 1500)), "p": po.Beta(1, 1), "q": po.Beta(1, 1)}
fit = po.fit(po.Model(priors, likelihood), rng=1)
print(fit)
print("P(more than 400 animals):", po.prob(fit["size"] > 400, rng=1))
