"""The weight of a plant's one, two or three squashes: three modes (Hoff, exercise 4.7)."""

import matplotlib.pyplot as plt
import numpy as np

import posterity as po

shares = [0.31, 0.46, 0.23]

# As the problem states it, which Monte Carlo answers.
squash = po.NormalInverseGamma(mean=4.1, n=20, shape=10, scale=2.5)
sd = np.sqrt(squash["variance"])
simulated = po.Mixture([po.Normal(k * squash["mean"], k * sd) for k in (1, 2, 3)], shares)

# With the mean and the variance integrated out, each part is a t, and the answers are exact.
scale = np.sqrt(2.5 / 10 * (1 + 1 / 20))
exact = po.Mixture([po.StudentT(20, k * 4.1, k * scale) for k in (1, 2, 3)], shares)

for weight in (simulated, exact):
    print("mean:", po.mean(weight, rng=1))
    print("75% interval:", po.interval(weight, 0.75, rng=1))
    print("75% highest-density region:", po.hdr(weight, 0.75, rng=1), sep="\n")

po.plot.density(simulated=simulated, exact=exact, prob=0.75, region="hdr", rng=1)
plt.savefig("squash_weights.png")
