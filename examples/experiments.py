"""5,000 simulated experiments with 2 to 10 arms and up to 100 million users an arm."""

import numpy as np

import posterity as po

rng = np.random.default_rng(1)
present = np.arange(10) < rng.integers(2, 11, (5000, 1))
users = np.floor(10 ** rng.uniform(-0.3, 8, (5000, 1)) * rng.uniform(0.9, 1.1, (5000, 10)))
rates = rng.uniform(0.01, 0.2, (5000, 1)) * rng.normal(1, 0.02, (5000, 10))
sales = rng.binomial(users.astype(int), rates)

arms = po.Beta(1, 1).update(successes=sales, trials=users)
result = po.compare(arms, where=present)
choice = result.expected_loss.value.argmin(axis=1)
ready = result.expected_loss.value.min(axis=1) < 1e-5
truly_best = choice == np.where(present, rates, 0).argmax(axis=1)
print(f"{ready.sum()} experiments can stop, with an expected loss below 0.001 percentage points")
print(f"in {truly_best[ready].mean():.1%} of those, the chosen arm is truly the best")

# The first variant against the control.
lift = arms[:, 1] / arms[:, 0] - 1
intervals, worthwhile = po.interval(lift), po.prob(lift > 0.02)
print(f"{(worthwhile > 0.95).sum()} first variants very probably lift sales by over 2%")

largest = users[:, 0].argmax()
print(f"\nThe largest experiment, with {users[largest, 0]:,.0f} users in its control:")
print(po.compare(arms[largest, present[largest]]))
print("95% interval of the lift:", intervals[largest])
