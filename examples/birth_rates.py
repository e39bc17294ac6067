"""Do women without a degree have more children? (Hoff, chapters 3 and 4)"""

import matplotlib.pyplot as plt

import posterity as po

prior = po.Gamma(2, rate=1)
theta1 = prior.update(events=217, exposure=111)  # without a degree
theta2 = prior.update(events=66, exposure=44)

print("P(θ1 > θ2):", po.prob(theta1 > theta2))
print("P(θ2 < 1.75):", po.prob(theta2 < 1.75))
print("mean of θ1 / θ2:", po.mean(theta1 / theta2))
print("95% interval:", po.interval(theta1 / theta2))
print("P(one woman has more than another):", po.prob(po.Poisson(theta1) > po.Poisson(theta2)))

_, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
po.plot.density({"prior": prior, "θ1": theta1, "θ2": theta2}, ax=axes[0])
po.plot.density({"θ1 / θ2": theta1 / theta2}, prob=0.95, ax=axes[1])
po.plot.trace(theta1 > theta2, rng=1, ax=axes[2]).set_ylabel("P(θ1 > θ2)")
plt.savefig("birth_rates.png")
