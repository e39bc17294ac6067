"""Every public call works under `np.seterr(all="raise")`, and gives the same answer.

The inputs are far enough apart for densities, weights and products to underflow.
"""

import numpy as np
import pytest
from scipy import stats

import posterity as po
from tests.distributions.families import FAMILIES

N = po.Normal
FAR = np.array([1e-300, 1e-5, 0.5, 40, 1e4])
TIMES = po.datasets.rat_survival()["times"]
CITIES = tuple(po.datasets.cancer_mortality().values())
WEIGHTS = np.r_[np.ones(1000), np.full(1000, 1e-308)]
VALUES = np.random.default_rng(0).normal(size=2000)


def rats(data=TIMES):
    priors = {"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)}
    return po.Model(priors, lambda alpha, beta: po.Gamma(alpha, rate=beta), data)


def twins():
    return po.Mixture([N(-50, 1), N(50, 1)], [0.5, 0.5])


def arms():
    return po.Beta([2, 3000, 9000], [9000, 3000, 2])


def ask(fit):
    x = fit[fit.names[0]]
    summaries = [po.mean(np.log(abs(x)), rng=0), po.interval(x, rng=0), po.hdi(x, rng=0)]
    return fit, fit.log_evidence, fit.summary(rng=0), x.sample(3, rng=0), summaries


def ask_groups(model):
    fit = po.fit(model, rng=0)
    groups = fit.groups()
    return po.mean(groups, rng=0), po.interval(groups, rng=0), po.mean(fit.population(), rng=0)


def by_every_route(summary):
    return [
        summary(x, rng=0)
        for x in (
            po.Gamma(0.01, rate=1),
            np.exp(-po.Gamma(400, rate=1)),
            twins(),
            N(0, 1) - po.Gamma(219, rate=112),
            np.exp(-200 * N(0, 1) ** 2) * po.Beta(2, 3) + po.Beta(1, 1),
            po.Poisson(po.Gamma(900, rate=1)),
            po.Draws(VALUES, WEIGHTS),
        )
    ]


def methods_of(x):
    names = ("cdf", "sf", "logcdf", "logsf", "pdf", "logpdf", "pmf", "logpmf")
    is_count = x.sample(1, rng=0).dtype == np.int64
    points = np.floor(FAR) if is_count else FAR
    found = [getattr(x, name)(points) for name in names[:4] + names[4 + 2 * is_count :][:2]]
    moments = () if isinstance(x, po.Cauchy) else (x.mean(), x.var(), x.std())
    return x, found, x.ppf(FAR[:3]), x.isf(FAR[:3]), moments


def check():
    return po.predictive_check(N(po.Draws(VALUES, WEIGHTS), 1), [1, 2], np.max, draws=500, rng=0)


def drawn(ax):
    return ax.get_xlim(), ax.get_ylim()


CALLS = {
    **{
        name: lambda row=row: methods_of(row.build(*row.ordinary[0]))
        for name, row in FAMILIES.items()
    },
    **{
        summary.__name__: lambda summary=summary: by_every_route(summary)
        for summary in (po.mean, po.var, po.std, po.interval, po.hdi, po.hdr, po.summary)
    },
    "quantile": lambda: by_every_route(lambda x, rng: po.quantile(x, [0.1, 0.5], rng=rng)),
    "prob": lambda: by_every_route(lambda x, rng: po.prob(x > N(45, 1), rng=rng)),
    "Mixture": lambda: (methods_of(twins()), twins().update(estimate=50, se=1)),
    "Dirichlet": lambda: (
        (x := po.Dirichlet([0.001, 900])).sample(9, rng=0),
        x.pdf([0.9, 0.1]),
        x.update(counts=[1, 2]).mean(),
    ),
    "Discrete": lambda: po.Discrete([0, 1e-200, 3], [1e-300, 1, 1e9]).var(),
    "Categorical": lambda: methods_of(po.Categorical([1e-300, 0.5, 0.5])),
    "OrderedLogistic": lambda: methods_of(po.OrderedLogistic(900, [0, 1])),
    "Multinomial": lambda: po.Multinomial(900, [1e-300, 1]).pmf([9, 891]),
    "LKJ": lambda: po.LKJ(3, 1e-3).sample(9, rng=0),
    "Flat": lambda: po.Flat(low=0).pdf(FAR),
    "Factor": lambda: po.fit(po.Model({"m": N(0, 1)}, lambda m: po.Factor(-np.exp(-900 * m * m)))),
    "from_scipy": lambda: methods_of(po.from_scipy(stats.norm())),
    "truncate": lambda: methods_of(N(0, 1).truncate(50, 60)),
    "MultivariateNormal": lambda: po.MultivariateNormal([0, 0], np.eye(2)).pdf([90, 90]),
    "NormalInverseGamma": lambda: (
        po.NormalInverseGamma(0, 1e-200, 2, 1).update(n=5, mean=1e-200, sd=1).sample(3, rng=0)
    ),
    "update": lambda: N(0, 1e200).update(estimate=1e-200, se=1e-100),
    "from_quantiles": lambda: [
        family.from_quantiles({0.1: 1e-9, 0.9: 0.5}) for family in (po.Beta, po.Gamma)
    ],
    "sample": lambda: po.sample(np.exp(N(-800, 1)), po.Beta(1, 1) ** 900, size=9, rng=0),
    "stack": lambda: po.stack([np.exp(N(-800, 1)), 1]).sample(9, rng=0),
    "apply": lambda: po.apply(np.exp, N(-800, 1)).sample(9, rng=0),
    "Draws": lambda: po.Draws(VALUES, WEIGHTS).sample(9, rng=0),
    "Estimate": lambda: (
        (tiny := po.Estimate([1e-310, 1], [1e-312, 0.1], "monte-carlo")),
        tiny.confidence_interval(),
    ),
    "trace": lambda: po.trace(po.Draws(VALUES, WEIGHTS)).band(),
    "draws_needed": lambda: po.draws_needed(np.exp(-200 * N(0, 1) ** 2), 0.01, rng=0),
    "predictive_check": check,
    "compound": lambda: po.interval(po.compound(po.Poisson(2), np.exp(-900 * N(0, 1) ** 2)), rng=0),
    "corr": lambda: po.corr(x := N(0, 1), np.exp(-200 * x * x) + x, given=x + N(0, 1) > 7, rng=0),
    "mcmc": lambda: ask(po.mcmc(rats(), draws=2000, rng=0)),
    "compare": lambda: (po.compare(arms()), po.compare([N(0, 1), po.Weibull(40, scale=50)])),
    "Model": lambda: rats().log_density(alpha=FAR, beta=1e-200),
    "Censored": lambda: ask(po.fit(rats(po.Censored(TIMES, np.where(TIMES > 9, np.inf, TIMES))))),
    "Density": lambda: ask(
        po.fit(po.Model({"m": po.Density(lambda m: -abs(m))}, lambda m: N(m, 1), VALUES))
    ),
    "fit": lambda: ask(po.fit(rats())),
    "quadrature": lambda: ask(po.quadrature(po.models.beta_binomial(*CITIES))),
    "laplace": lambda: (ask(fit := po.laplace(rats())), fit.pareto_k),
    "importance": lambda: ask(po.importance(rats(), draws=5000, rng=0)),
    "map_estimate": lambda: po.map_estimate(rats()),
    "bayes_factor": lambda: po.bayes_factor(
        *(po.fit(po.Model({"m": N(mean, 1)}, lambda m: N(m, 1), [0])) for mean in (50, 0))
    ),
    "to_arviz": lambda: po.to_arviz(po.importance(rats(), draws=5000, rng=0), rng=0).posterior.dims,
    "models": lambda: [
        ask_groups(po.models.beta_binomial(*CITIES)),
        ask_groups(po.models.gamma_poisson(*CITIES)),
        ask_groups(po.models.normal_normal([28, 8, -3, 7, -1, 900], [15, 10, 16, 11, 9, 11])),
    ],
    "special": lambda: [po.special.lgamma(FAR), po.special.lbeta(FAR, 1e300)],
    "plot": lambda: [
        drawn(po.plot.density(twins(), po.Draws(VALUES, WEIGHTS), prob=0.9)),
        drawn(po.plot.contour(rats())),
        drawn(po.plot.intervals(arms())),
        drawn(po.plot.trace(po.Draws(VALUES, WEIGHTS))),
        drawn(po.plot.check(check())),
    ],
}
# Exceptions, results and base classes, which the calls above reach, and plain data.
NOT_CALLS = {
    *("ComputationError", "ComputationWarning", "Comparison", "Fit", "PredictiveCheck"),
    *("Summary", "Trace", "Distribution", "Variable", "datasets"),
}


def test_every_public_name_is_tried():
    assert set(po.__all__) - NOT_CALLS <= set(CALLS)


@pytest.mark.filterwarnings("ignore::posterity.ComputationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_the_callers_error_state_changes_nothing(name):
    expected = repr(CALLS[name]())
    with np.errstate(all="raise"):
        assert repr(CALLS[name]()) == expected
