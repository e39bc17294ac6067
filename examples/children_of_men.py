"""Children of men with and without a degree: does a Poisson fit? (Hoff, exercise 4.8)"""

import matplotlib.pyplot as plt
import numpy as np

import posterity as po

children = po.datasets.children_of_men()
degree, no_degree = (
    po.Gamma(2, rate=1).update(events=children[group].sum(), exposure=len(children[group]))
    for group in ("degree", "no_degree")
)
print("posteriors:", degree, no_degree)
print("difference in rates:", po.interval(no_degree - degree))
print("difference between two men:", po.interval(po.Poisson(no_degree) - po.Poisson(degree)))
print("predictive mean without a degree:", po.mean(po.Poisson(no_degree)))


def zeros_and_ones(y, axis):
    return np.sum(y == 0, axis=axis), np.sum(y == 1, axis=axis)


observed = children["no_degree"]
check = po.predictive_check(po.Poisson(no_degree), observed, zeros_and_ones, draws=100_000, rng=1)
print("P(as many men without children):", check.p_upper[0])
print("P(as few with one child):", check.p_lower[1])

_, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
po.plot.density(predictive=po.Poisson(no_degree), data=observed, ax=axes[0]).set_xlabel("children")
po.plot.check(check, names=["men without children", "men with one child"], ax=axes[1])
plt.savefig("children_of_men.png")
