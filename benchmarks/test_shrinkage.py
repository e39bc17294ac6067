"""The whole posterior of 20,000 groups, beside SciPy's mode and its plug-in intervals."""

import numpy as np
import pytest
from scipy import special

import posterity as po
from benchmarks.test_models import beta_binomial_posterior, nelder_mead


def groups_from(a, b):
    rng = np.random.default_rng(2)
    trials = rng.integers(1, 15_001, 20_000)
    return rng.binomial(trials, rng.beta(a, b, len(trials))).astype(float), trials.astype(float)


@pytest.mark.parametrize("population", [(80, 230), (2, 2000)], ids=str)
def test_fit(race, population):
    successes, trials = groups_from(*population)
    log_density = beta_binomial_posterior(successes, trials)
    start = [special.logit(successes.sum() / trials.sum()), 5]

    def mode_is_central(fit, mode):
        free = special.logit(fit["eta"]), np.log(fit["K"])
        return all(
            abs(po.mean(u).value - at) < 0.05 * po.std(u).value
            for u, at in zip(free, mode, strict=True)
        )

    race(
        f"quadrature fit of 20,000 groups from Beta{population}",
        lambda: po.quadrature(po.models.beta_binomial(successes, trials)),
        {"Nelder-Mead, mode only": (lambda: nelder_mead(log_density, start), 5)},
        mode_is_central,
    )


# Without overdispersion the fit's own uncertainty, which the rival leaves out, shows in the ends.
@pytest.mark.parametrize(
    ("population", "gap"), [((80, 230), 0.01), ((2, 2000), 0.01), ((1e9, 1e12), 0.1)], ids=str
)
def test_intervals(race, population, gap):
    successes, trials = groups_from(*population)
    model = po.models.beta_binomial(successes, trials)
    logit, log_K = po.laplace(model).mode
    a, b = np.exp(log_K) * special.expit([logit, -logit])

    def plug_in():
        return special.betaincinv(a + successes, b + trials - successes, [[0.025], [0.975]]).T

    name = "Beta({:g}, {:g})".format(*population)
    race(
        f"20,000 groups' intervals from {name}, with the fit and the errors",
        lambda: po.interval(po.quadrature(model).groups()).value,
        {"plug-in betaincinv": (plug_in, 0.2)},
        lambda ours, theirs: np.all(np.abs(ours - theirs) < gap * np.diff(theirs)),
    )
