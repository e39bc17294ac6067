"""Models with group effects, in the centred form."""

import numpy as np
from scipy.special import expit

import posterity as po
from benchmarks.posteriordb.database import posterior


@posterior("eight_schools-eight_schools_centered")
def eight_schools(d):
    mu, tau = po.Normal(0, 5), po.HalfCauchy(5)
    priors = {"mu": mu, "tau": tau, "theta": po.Normal(mu, tau).iid(d.J)}
    return po.Model(priors, lambda theta: po.Normal(theta, d.sigma), d.y)


@posterior(
    "eight_schools-eight_schools_noncentered",
    derive=lambda fit, d: {"theta": fit["mu"] + fit["tau"] * fit["z"]},
)
def eight_schools_noncentred(d):
    """The only model that is not centred, since that is all that sets it apart."""
    priors = {"mu": po.Normal(0, 5), "tau": po.HalfCauchy(5), "z": po.Normal(0, 1).iid(d.J)}
    return po.Model(priors, lambda mu, tau, z: po.Normal(mu + tau * z, d.sigma), d.y)


def varying(name, groups, mu, sigma):
    """The priors of normal effects, and of their mean and sd."""
    return {f"mu_{name}": mu, f"sigma_{name}": sigma, name: po.Normal(mu, sigma).iid(groups)}


@posterior(
    "radon_mn-radon_hierarchical_intercept_centered",
    "radon_all-radon_hierarchical_intercept_centered",
)
def radon_intercepts(d):
    def likelihood(alpha, beta, sigma_y):
        mean = alpha[d.county_idx - 1] + beta[0] * d.log_uppm + beta[1] * d.floor_measure
        return po.Normal(mean, sigma_y)

    priors = {
        **varying("alpha", d.J, po.Normal(0, 10), po.HalfNormal(1)),
        "beta": po.Normal(0, 10).iid(2),
        "sigma_y": po.HalfNormal(1),
    }
    return po.Model(priors, likelihood, d.log_radon)


@posterior(
    "radon_mn-radon_variable_intercept_slope_centered",
    "radon_all-radon_variable_intercept_slope_centered",
)
def radon_intercepts_and_slopes(d):
    def likelihood(alpha, beta, sigma_y):
        county = d.county_idx - 1
        return po.Normal(alpha[county] + beta[county] * d.floor_measure, sigma_y)

    priors = {
        **varying("alpha", d.J, po.Normal(0, 10), po.HalfNormal(1)),
        **varying("beta", d.J, po.Normal(0, 10), po.HalfNormal(1)),
        "sigma_y": po.HalfNormal(1),
    }
    return po.Model(priors, likelihood, d.log_radon)


@posterior("rats_data-rats_model")
def rats(d):
    def likelihood(alpha, beta, sigma_y):
        return po.Normal(alpha[d.rat - 1] + beta[d.rat - 1] * (d.x - d.xbar), sigma_y)

    priors = {
        **varying("alpha", d.N, po.Normal(0, 100), po.Flat(low=0)),
        **varying("beta", d.N, po.Normal(0, 100), po.Flat(low=0)),
        "sigma_y": po.Flat(low=0),
    }
    return po.Model(priors, likelihood, d.y)


@posterior("pilots-pilots")
def pilots(d):
    def likelihood(a, b, sigma_y):
        return po.Normal(a[d.group_id - 1] + b[d.scenario_id - 1], sigma_y)

    priors = {"sigma_y": po.Uniform(0, 100)}
    for name, groups in ("a", d.n_groups), ("b", d.n_scenarios):
        mu = priors[f"mu_{name}"] = po.Normal(0, 1)
        sigma = priors[f"sigma_{name}"] = po.Uniform(0, 100)
        priors[name] = po.Normal(10 * mu, sigma).iid(groups)
    return po.Model(priors, likelihood, d.y)


@posterior("GLMM_Poisson_data-GLMM_Poisson_model")
def overdispersed_trend(d):
    def likelihood(alpha, beta1, beta2, beta3, eps):
        trend = alpha + beta1 * d.year + beta2 * d.year**2 + beta3 * d.year**3
        return po.Poisson(np.exp(trend + eps))

    sigma = po.Uniform(0, 5)
    priors = {
        "alpha": po.Uniform(-20, 20),
        **dict.fromkeys(["beta1", "beta2", "beta3"], po.Uniform(-10, 10)),
        "sigma": sigma,
        "eps": po.Normal(0, sigma).iid(d.n),
    }
    return po.Model(priors, likelihood, d.C)


@posterior("GLMM_data-GLMM1_model")
def counts_by_site(d):
    mu, sd = po.Normal(0, 10), po.Uniform(0, 5)
    priors = {"mu_alpha": mu, "sd_alpha": sd, "alpha": po.Normal(mu, sd).iid(d.nsite)}
    return po.Model(priors, lambda alpha: po.Poisson(np.exp(alpha[d.obssite - 1])), d.obs)


@posterior("seeds_data-seeds_model")
def seeds(d):
    def likelihood(alpha0, alpha1, alpha2, alpha12, b):
        fixed = alpha0 + alpha1 * d.x1 + alpha2 * d.x2 + alpha12 * d.x1 * d.x2
        return po.Binomial(d.N, expit(fixed + b))

    tau = po.Gamma(0.001, rate=0.001)
    priors = {
        **dict.fromkeys(["alpha0", "alpha1", "alpha2", "alpha12"], po.Normal(0, 1000)),
        "tau": tau,
        "b": po.Normal(0, 1 / np.sqrt(tau)).iid(d.I),
    }
    return po.Model(priors, likelihood, d.n)


@posterior("surgical_data-surgical_model")
def surgical(d):
    mu, sigmasq = po.Normal(0, 1000), po.InverseGamma(0.001, scale=0.001)
    priors = {"mu": mu, "sigmasq": sigmasq, "b": po.Normal(mu, np.sqrt(sigmasq)).iid(d.N)}
    return po.Model(priors, lambda b: po.Binomial(d.n, expit(b)), d.r)


@posterior("election88-election88_full")
def election(data):
    black, female = data.black, data.female
    X = np.column_stack([np.ones(data.N), black, female, data.v_prev_full, female * black])

    def likelihood(beta, a, b, c, d, e):
        person = a[data.age - 1] + b[data.edu - 1] + c[data.age_edu - 1]
        place = d[data.state - 1] + e[data.region_full - 1]
        return po.Bernoulli(expit(X @ beta + person + place))

    priors = {"beta": po.Normal(0, 100).iid(5)}
    sizes = data.n_age, data.n_edu, data.n_age_edu, data.n_state, data.n_region_full
    for name, groups in zip("abcde", sizes, strict=True):
        sigma = priors[f"sigma_{name}"] = po.Uniform(0, 100)
        priors[name] = po.Normal(0, sigma).iid(groups)
    return po.Model(priors, likelihood, data.y)


@posterior("irt_2pl-irt_2pl")
def item_response(d):
    def likelihood(theta, a, b):
        return po.Bernoulli(expit(a[:, None] * (theta - b[:, None])))

    sigma_theta, sigma_a = po.HalfCauchy(2), po.HalfCauchy(2)
    priors = {
        "sigma_theta": sigma_theta,
        "theta": po.Normal(0, sigma_theta).iid(d.J),
        "sigma_a": sigma_a,
        "a": po.LogNormal(0, sigma_a).iid(d.I),
        **varying("b", d.I, po.Normal(0, 5), po.HalfCauchy(2)),
    }
    return po.Model(priors, likelihood, d.y)


@posterior(
    "sat-hier_2pl",
    derive=lambda fit, d: {"xi1": fit["xi"][:, 0], "xi2": fit["xi"][:, 1], "r": fit["Omega"][1, 0]},
)
def correlated_item_response(d):
    def likelihood(theta, xi):
        discrimination, difficulty = np.exp(xi[:, 0]), xi[:, 1]
        item, person = d.ii - 1, d.jj - 1
        return po.Bernoulli(expit(discrimination[item] * (theta[person] - difficulty[item])))

    mu, tau, Omega = po.Normal(0, [1, 5]), po.Exponential(rate=0.1).iid(2), po.LKJ(2, 4)
    priors = {
        "theta": po.Normal(0, 1).iid(d.J),
        "mu": mu,
        "tau": tau,
        "Omega": Omega,
        "xi": po.MultivariateNormal(mu, tau[:, None] * Omega * tau).iid(d.I),
    }
    return po.Model(priors, likelihood, d.y)


@posterior("dogs-dogs_nonhierarchical", derive=lambda fit, d: {"r": fit["Omega"][1, 0]})
def dogs(d):
    shocks = np.cumsum(d.y, axis=1) - d.y
    avoidances = np.arange(d.n_trials) - shocks

    def likelihood(logit_ab):
        a, b = expit(logit_ab[:, :1]), expit(logit_ab[:, 1:])
        return po.Bernoulli(a**shocks * b**avoidances)

    mu, sigma, Omega = po.Logistic(0, 1).iid(2), po.HalfNormal(1).iid(2), po.LKJ(2, 2)
    # posteriordb's model has the factor's transpose first, so Omega is not the correlation.
    r = Omega[1, 0]
    factor = sigma[:, None] * po.stack([[1, 0], po.stack([r, np.sqrt(1 - r**2)])])
    priors = {
        "mu_logit_ab": mu,
        "sigma_logit_ab": sigma,
        "Omega": Omega,
        "logit_ab": po.MultivariateNormal(mu, factor.T @ factor).iid(d.n_dogs),
    }
    return po.Model(priors, likelihood, d.y)
