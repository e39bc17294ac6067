"""The main job: three problems, each answered two ways, with errors and times."""

import time

import numpy as np
from scipy.special import logit

import posterity as po
from posterity._kernels import BUILD


def show(label, compute):
    """Prints an answer and how long it takes, once the first call has warmed the caches."""
    compute()
    start = time.perf_counter()
    answer = compute()
    milliseconds = 1000 * (time.perf_counter() - start)
    print(f"  {label:<28}{milliseconds:8.2f} ms   {answer}")


def show_laplace(model, space):
    show(f"log evidence, {space}", lambda: po.laplace(model, space).log_evidence)
    fit = po.laplace(model, space)
    with np.printoptions(precision=8, suppress=True):
        print(f"    mode {fit.mode}\n    cov  {fit.cov[0]} {fit.cov[1]}")
    print(f"    Pareto k {fit.pareto_k:.2f} (below 0.5 is good; above 0.7, prefer quadrature)")


print(f"posterity {po.__version__}, {BUILD} kernels")

print("\nBirth rates: 217 children of 111 women, and 66 of 44")
prior = po.Gamma(2, rate=1)
theta1, theta2 = prior.update(events=217, exposure=111), prior.update(events=66, exposure=44)
show("P(θ1 > θ2)", lambda: po.prob(theta1 > theta2, tol=1e-10))
show(
    "P(θ1 > θ2), 10⁶ draws",
    lambda: po.prob(theta1 > theta2, method="monte-carlo", draws=10**6, rng=1),
)
show("mean of θ1 / θ2", lambda: po.mean(theta1 / theta2))
show("95% interval of θ1 / θ2", lambda: po.interval(theta1 / theta2))

print("\nRat survival: gamma lifetimes with shape alpha and rate beta")
rats = po.Model(
    priors={"alpha": po.Gamma(5, rate=1), "beta": po.Gamma(2, rate=1)},
    likelihood=lambda alpha, beta: po.Gamma(alpha, rate=beta),
    data=po.datasets.rat_survival()["times"],
)
show_laplace(rats, "natural")
show_laplace(rats, "unconstrained")
show("log evidence", lambda: po.quadrature(rats).log_evidence)
fit = po.quadrature(rats)
show("mean of alpha", lambda: po.mean(fit["alpha"]))
show("mean of beta", lambda: po.mean(fit["beta"]))
show("mean survival, weeks", lambda: po.mean(fit["alpha"] / fit["beta"]))
show("95% interval of alpha", lambda: po.interval(fit["alpha"]))

print("\nCancer mortality in 20 cities: beta-binomial with mean eta and precision K")
cities = po.datasets.cancer_mortality()
cancer = po.models.beta_binomial(cities["deaths"], cities["at_risk"])
show_laplace(cancer, "unconstrained")
show("log evidence", lambda: po.quadrature(cancer).log_evidence)
fit = po.quadrature(cancer)
show("mean of logit eta", lambda: po.mean(logit(fit["eta"])))
show("mean of log K", lambda: po.mean(np.log(fit["K"])))
show("sd of log K", lambda: po.std(np.log(fit["K"])))
