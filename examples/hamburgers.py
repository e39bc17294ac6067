"""13 of 16 tasters prefer one hamburger: the exact posterior, and three ways to approximate it."""

import matplotlib.pyplot as plt

import posterity as po

exact = po.Beta(1, 1).update(successes=13, trials=16)
print("P(0.5 < θ < 0.9):", po.prob((exact > 0.5) & (exact < 0.9)))
print("equal tails:", po.interval(exact))
print("shortest interval:", po.hdi(exact))

model = po.Model({"theta": po.Beta(1, 1)}, lambda theta: po.Binomial(16, theta), data=13)
laplace, quadrature = po.laplace(model, space="natural"), po.quadrature(model)
print("mode:", po.map_estimate(model)["theta"])
print("log evidence:", quadrature.log_evidence)
importance = po.importance(model, rng=1)
print(
    po.summary(
        exact=exact,
        laplace=laplace["theta"],
        quadrature=quadrature["theta"],
        importance=importance["theta"],
    )
)

po.plot.density(Laplace=laplace["theta"], exact=exact, prob=0.95, region="hdi").set_xlabel("θ")
plt.savefig("hamburgers.png")
