"""Support for a policy: 57 of 100 in one county, 30 of 50 in another (Hoff, exercise 4.1)."""

import matplotlib.pyplot as plt

import posterity as po

first, second = po.Beta(1, 1).update(successes=[57, 30], trials=[100, 50])
print("P(first < second):", po.prob(first < second))

po.plot.density({"second − first": second - first}, prob=0.95)
plt.savefig("two_counties.png")
