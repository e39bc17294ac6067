"""Which of 20,000 sellers really have a high rate of returns?"""

import numpy as np

import posterity as po

rng = np.random.default_rng(1)
orders = np.exp(rng.uniform(0, np.log(15_000), 20_000)).astype(int)
true_rates = rng.beta(6, 94, len(orders))
returns = rng.binomial(orders, true_rates)

fit = po.quadrature(po.models.beta_binomial(returns, orders))
rates = fit.groups()
print(f"mean rate: {po.mean(fit['eta'])}")
print(f"a new seller's rate, 95%: {po.interval(fit.population())}")

raw, shrunk, intervals = returns / orders, po.mean(rates).value, po.interval(rates).value
above = po.prob(rates > 0.12).value
for title, score in (("raw rate", raw), ("shrunk rate", shrunk)):
    print(f"\nworst by {title}\n returns  orders    raw  shrunk    95% interval  P(> 12%)   true")
    for i in np.argsort(-score)[:4]:
        low, high = intervals[i]
        print(
            f"{returns[i]:8} {orders[i]:7} {raw[i]:6.3f} {shrunk[i]:7.3f}  {low:.3f} to {high:.3f}"
            f" {above[i]:9.3f} {true_rates[i]:6.3f}"
        )

covered = (intervals[:, 0] < true_rates) & (true_rates < intervals[:, 1])
print(f"\nthe intervals hold {covered.mean():.1%} of the true rates")
for title, estimate in (("raw", raw), ("shrunk", shrunk)):
    print(f"root mean square error, {title}: {np.sqrt(np.mean((estimate - true_rates) ** 2)):.4f}")
