"""How long do the units last, when 3 of 500 have failed in 1,000 hours, or none has?"""

import numpy as np

import posterity as po

UNITS, HOURS = 500, 1000

# What the engineer believed before the test, as ranges that hold 90%.
LIFE = po.LogNormal.from_quantiles({0.05: 2_000, 0.95: 200_000})
SHAPE = po.LogNormal.from_quantiles({0.05: 0.7, 0.95: 3.5})
SPREAD = po.LogNormal.from_quantiles({0.05: 0.4, 0.95: 2.0})


def report(failures):
    data = po.Censored(
        lower=[*failures, HOURS],
        upper=[*failures, np.inf],
        counts=[1] * len(failures) + [UNITS - len(failures)],
    )
    weibull = po.Model(
        {"shape": SHAPE, "scale": LIFE}, lambda shape, scale: po.Weibull(shape, scale=scale), data
    )
    lognormal = po.Model(
        {"median": LIFE, "sd_log": SPREAD},
        lambda median, sd_log: po.LogNormal(np.log(median), sd_log),
        data,
    )
    fits = {"Weibull": po.fit(weibull), "lognormal": po.fit(lognormal)}

    print(f"{len(failures)} failures among {UNITS} units in {HOURS} hours")
    for family, fit in fits.items():
        b10 = fit.predictive().ppf(0.1)  # the uncertain time by which 10% fail
        bound, median = po.quantile(b10, [0.05, 0.5], rng=1)
        print(f"  {family}: hours until 10% fail: median {median}")
        print(f"    with probability 95%, at least {bound}")
    print(f"  Bayes factor, Weibull over lognormal: {po.bayes_factor(*fits.values())}")


report([310, 650, 940])
report([])
