"""Which of twelve seedlings grows fastest, when some were measured only twice?"""

import numpy as np

import posterity as po

rng = np.random.default_rng(1)
visits = np.array([8, 8, 8, 8, 6, 6, 4, 4, 3, 2, 2, 2])
plant = np.repeat(np.arange(12), visits)
week = np.concatenate([np.arange(count) for count in visits])
true_start, true_growth = rng.multivariate_normal([10, 2], [[4, 0.5], [0.5, 0.25]], 12).T
height = rng.normal(true_start[plant] + true_growth[plant] * week, 1.0)

mean, sd, correlation = po.Normal([10, 0], [10, 5]), po.HalfNormal([5, 2]), po.LKJ(2, 2)
model = po.Model(
    {
        "mean": mean,
        "sd": sd,
        "correlation": correlation,
        "line": po.MultivariateNormal(mean, sd[:, None] * correlation * sd).iid(12),
        "noise": po.HalfNormal(3),
    },
    lambda line, noise: po.Normal(line[plant, 0] + line[plant, 1] * week, noise),
    height,
)
fit = po.fit(model, rng=1)
print(f"{fit.ess:,.0f} effective draws, R-hat {fit.r_hat:.3f}")
print(f"mean growth a week: {po.mean(fit['mean'][1])}")
print(f"P(taller seedlings grow faster): {po.prob(fit['correlation'][0, 1] > 0)}")

growth = fit["line"][:, 1]
pooled, fastest = po.mean(growth).value, po.prob(growth == growth.max()).value
print("\nplant  visits  own slope  pooled  P(fastest)   true")
for i, count in enumerate(visits):
    own = np.polyfit(week[plant == i], height[plant == i], 1)[0]
    print(f"{i:5} {count:7} {own:10.2f} {pooled[i]:7.2f} {fastest[i]:11.3f} {true_growth[i]:6.2f}")
