"""The assurance and the operating characteristics of a planned trial, with made-up numbers."""

import numpy as np
import pandas as pd

import posterity as po

PATIENTS = 120  # in each arm


def succeeds(control_rate, treated_rate):
    """The event that the trial ends with a posterior probability of benefit above 97.5%."""
    cured = [po.Binomial(PATIENTS, rate) for rate in (control_rate, treated_rate)]
    control, treated = (po.Beta(1 + each, 1 + PATIENTS - each) for each in cured)
    # The difference of two such posteriors is close to normal.
    benefit = po.Normal(treated.mean() - control.mean(), np.hypot(treated.std(), control.std()))
    return benefit.sf(0) > 0.975


rates = pd.Series([0.30, 0.40, 0.45, 0.50, 0.55], name="rate under treatment")
power = po.prob(succeeds(0.3, rates), rng=1)
print(f"type I error {power[0]:.3f}, power {power[1:]:.2f}")
po.plot.intervals(power, at=rates).figure.savefig("trial_design.png")

# Assurance is the power averaged over what a pilot study has shown.
control = po.Beta(1, 1).update(successes=9, trials=30)
treated = po.Beta(1, 1).update(successes=14, trials=30)
success = succeeds(control, treated)
print("assurance, in percent:", 100 * po.prob(success, rng=1))
print("chance that a success is false:", po.prob(treated <= control, given=success, rng=1))
print("true benefit after a success:", po.interval(treated - control, given=success, rng=1))
