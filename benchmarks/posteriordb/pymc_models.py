"""Some of the same posteriors in PyMC, for nutpie to give references and to be timed.

A hierarchy comes in both forms. Variables whose names end in an underscore are auxiliary; the
others have the names that they have in posterity's models.
"""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def effects(name, mu, sigma, groups, centred):
    if centred:
        return pm.Normal(name, mu, sigma, shape=groups)
    return pm.Deterministic(name, mu + sigma * pm.Normal(f"{name}_z_", shape=groups))


def lognormal_effects(name, mu, sigma, groups, centred):
    return pm.Deterministic(name, pt.exp(effects(f"log_{name}_", mu, sigma, groups, centred)))


def correlation(concentration):
    """The one free entry of a 2 by 2 LKJ matrix."""
    return pm.Deterministic("r", 2 * pm.Beta("r_", concentration, concentration) - 1)


def eight_schools(d, centred):
    theta = effects("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), d.J, centred)
    pm.Normal("y", theta, d.sigma, observed=d.y)


def county_effects(name, d, centred):
    mu, sigma = pm.Normal(f"mu_{name}", 0, 10), pm.HalfNormal(f"sigma_{name}", 1)
    return effects(name, mu, sigma, d.J, centred)[d.county_idx - 1]


def radon(d, mean):
    pm.Normal("y", mean, pm.HalfNormal("sigma_y", 1), observed=d.log_radon)


def radon_unpooled(d, centred):
    alpha, beta = pm.Normal("alpha", 0, 10, shape=d.J), pm.Normal("beta", 0, 10)
    radon(d, alpha[d.county_idx - 1] + beta * d.floor_measure)


def radon_intercepts(d, centred):
    alpha, beta = county_effects("alpha", d, centred), pm.Normal("beta", 0, 10, shape=2)
    radon(d, alpha + beta[0] * d.log_uppm + beta[1] * d.floor_measure)


def radon_intercepts_and_slopes(d, centred):
    alpha, beta = county_effects("alpha", d, centred), county_effects("beta", d, centred)
    radon(d, alpha + beta * d.floor_measure)


def rats(d, centred):
    alpha, beta = (
        effects(name, pm.Normal(f"mu_{name}", 0, 100), pm.HalfFlat(f"sigma_{name}"), d.N, centred)
        for name in ("alpha", "beta")
    )
    mean = alpha[d.rat - 1] + beta[d.rat - 1] * (d.x - d.xbar)
    pm.Normal("y", mean, pm.HalfFlat("sigma_y"), observed=d.y)


def pilots(d, centred):
    a, b = (
        effects(name, 10 * pm.Normal(f"mu_{name}"), pm.Uniform(f"sigma_{name}", 0, 100), n, centred)
        for name, n in (("a", d.n_groups), ("b", d.n_scenarios))
    )
    mean = a[d.group_id - 1] + b[d.scenario_id - 1]
    pm.Normal("y", mean, pm.Uniform("sigma_y", 0, 100), observed=d.y)


def overdispersed_trend(d, centred):
    trend = pm.Uniform("alpha", -20, 20)
    for power in 1, 2, 3:
        trend += pm.Uniform(f"beta{power}", -10, 10) * d.year**power
    log_rate = effects("log_rate_", trend, pm.Uniform("sigma", 0, 5), d.n, centred)
    pm.Deterministic("eps", log_rate - trend)
    pm.Poisson("y", pt.exp(log_rate), observed=d.C)


def counts_by_site(d, centred):
    mu, sd = pm.Normal("mu_alpha", 0, 10), pm.Uniform("sd_alpha", 0, 5)
    alpha = effects("alpha", mu, sd, d.nsite, centred)
    pm.Poisson("y", pt.exp(alpha[d.obssite - 1]), observed=d.obs)


def seeds(d, centred):
    columns = {"alpha0": 1, "alpha1": d.x1, "alpha2": d.x2, "alpha12": d.x1 * d.x2}
    fixed = sum(pm.Normal(name, 0, 1000) * x for name, x in columns.items())
    b = effects("b", 0, pm.Gamma("tau", 0.001, 0.001) ** -0.5, d.I, centred)
    pm.Binomial("y", d.N, logit_p=fixed + b, observed=d.n)


def surgical(d, centred):
    mu, variance = pm.Normal("mu", 0, 1000), pm.InverseGamma("sigmasq", 0.001, 0.001)
    pm.Binomial("y", d.n, logit_p=effects("b", mu, pt.sqrt(variance), d.N, centred), observed=d.r)


def election(d, centred):
    """Rewritten exactly, since nutpie's chains do not mix on the plain form.

    Each batch of effects is its mean plus deviations that sum to zero. The data see only the sum of
    the intercept and those means, so that sum is sampled. Rows with equal covariates are pooled.
    """
    groups = {"a": "age", "b": "edu", "c": "age_edu", "d": "state", "e": "region_full"}
    columns = [getattr(d, key) for key in (*groups.values(), "black", "female", "v_prev_full")]
    _, first, cell = np.unique(columns, axis=1, return_index=True, return_inverse=True)
    X = np.column_stack([d.black, d.female, d.v_prev_full, d.female * d.black])
    intercept, slopes = pm.Flat("sum_"), pm.Normal("slopes_", 0, 100, shape=4)
    logit = intercept + X[first] @ slopes
    for name, key in groups.items():
        sigma, count = pm.Uniform(f"sigma_{name}", 0, 100, initval=0.2), getattr(d, f"n_{key}")
        mean = sigma * pm.Normal(f"{name}_mean_", 0, count**-0.5)
        deviations = sigma * pm.ZeroSumNormal(f"{name}_deviations_", shape=count)
        pm.Deterministic(name, mean + deviations)
        intercept, logit = intercept - mean, logit + deviations[getattr(d, key)[first] - 1]
    pm.Potential("intercept_prior", pm.logp(pm.Normal.dist(0, 100), intercept))
    pm.Deterministic("beta", pt.concatenate([intercept[None], slopes]))
    votes = np.bincount(cell[d.y == 1], minlength=len(first))
    pm.Binomial("y", np.bincount(cell), logit_p=logit, observed=votes)


def item_response(d, centred):
    theta = effects("theta", 0, pm.HalfCauchy("sigma_theta", 2), d.J, centred)
    a = lognormal_effects("a", 0, pm.HalfCauchy("sigma_a", 2), d.I, centred)
    b = effects("b", pm.Normal("mu_b", 0, 5), pm.HalfCauchy("sigma_b", 2), d.I, centred)
    pm.Bernoulli("y", logit_p=a[:, None] * (theta - b[:, None]), observed=d.y)


def correlated_item_response(d, centred):
    theta, r = pm.Normal("theta", shape=d.J), correlation(4)
    mu, tau = pm.Normal("mu", 0, [1, 5]), pm.Exponential("tau", 0.1, shape=2)
    xi1 = effects("xi1", mu[0], tau[0], d.I, centred)
    given_xi1 = mu[1] + r * tau[1] * (xi1 - mu[0]) / tau[0]
    xi2 = effects("xi2", given_xi1, tau[1] * pt.sqrt(1 - r**2), d.I, centred)
    logit = pt.exp(xi1)[d.ii - 1] * (theta[d.jj - 1] - xi2[d.ii - 1])
    pm.Bernoulli("y", logit_p=logit, observed=d.y)


def dogs(d, centred):
    m, s = pm.Logistic("mu_logit_ab", shape=2), pm.HalfNormal("sigma_logit_ab", shape=2)
    r = correlation(2)
    shared = effects("shared_", 0, s[1], d.n_dogs, centred)
    logit_a = effects("logit_a_", m[0] + r * shared, s[0], d.n_dogs, centred)
    logit_b = m[1] + pt.sqrt(1 - r**2) * shared
    log_a, log_b = -pt.softplus(-logit_a)[:, None], -pt.softplus(-logit_b)[:, None]
    pm.Deterministic("logit_ab", pt.stack([logit_a, logit_b], axis=1))
    shocks = np.cumsum(d.y, axis=1)[:, :-1]  # the first trial is a shock for certain
    avoidances = np.arange(1, d.n_trials) - shocks
    pm.Bernoulli("y", pt.exp(shocks * log_a + avoidances * log_b), observed=d.y[:, 1:])


def splines(d, centred):
    def curve(suffix, intercept, X, Z):
        sds = pm.HalfStudentT(f"sds{suffix}_1_1", nu=3, sigma=36, initval=0.1)
        smooth = Z @ effects(f"s{suffix}", 0, sds, Z.shape[1], centred)
        return intercept + X @ pm.Flat(f"bs{suffix}", shape=X.shape[1]) + smooth

    mean = curve("", pm.StudentT("Intercept", nu=3, mu=-13, sigma=36), d.Xs, d.Zs_1_1)
    intercept = pm.StudentT("Intercept_sigma", nu=3, mu=0, sigma=10, initval=4)
    log_sd = curve("_sigma", intercept, d.Xs_sigma, d.Zs_sigma_1_1)
    pm.Normal("y", mean, pt.exp(log_sd), observed=d.Y)


def loss_curves(d, centred):
    omega, theta, sd = (pm.LogNormal(name, 0, 0.5) for name in ("omega", "theta", "sd_LR"))
    ratio = lognormal_effects("LR", pm.Normal("mu_LR", 0, 0.5), sd, d.n_cohort, centred)
    developed = 1 - pt.exp(-((d.t_value / theta) ** omega))
    premium = d.premium[d.cohort_id - 1]
    mean = ratio[d.cohort_id - 1] * premium * developed[d.t_idx - 1]
    pm.Normal("y", mean, pm.LogNormal("loss_sd", 0, 0.7) * premium, observed=d.loss)


def capture_recapture(d, centred):
    omega, mean_p = pm.Uniform("omega"), pm.Uniform("mean_p")
    eps = effects("eps", 0, pm.Uniform("sigma", 0, 5), d.M, centred)
    p = pm.math.invlogit(pm.math.logit(mean_p) + eps)
    pm.ZeroInflatedBinomial("y", psi=omega, n=d.T, p=p, observed=d.y)


def kidscore_interaction(d, centred):
    X = np.column_stack([np.ones(d.N), d.mom_hs, d.mom_iq, d.mom_hs * d.mom_iq])
    pm.Normal("y", X @ pm.Flat("beta", shape=4), pm.HalfCauchy("sigma", 2.5), observed=d.kid_score)


def diamonds(d, centred):
    Z = d.X[:, 1:] - d.X[:, 1:].mean(axis=0)
    mean = pm.StudentT("Intercept", nu=3, mu=8, sigma=10) + Z @ pm.Normal("b", shape=Z.shape[1])
    pm.Normal("y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=d.Y)


def autoregression(d, centred):
    lags = np.column_stack([d.y[d.K - k : -k] for k in range(1, d.K + 1)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=d.K)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=d.y[d.K :])


def garch(d, centred):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    beta1, first = pm.Uniform("beta1", 0, 1 - alpha1), pt.constant(d.sigma1**2, dtype="float64")
    later = pytensor.scan(
        lambda news, variance, beta1: news + beta1 * variance,
        sequences=alpha0 + alpha1 * (d.y[:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=d.y)


def normal_mixture(d, centred):
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    first, second = (pm.logp(pm.Normal.dist(mu[k], sigma[k]), d.y) for k in range(2))
    # Written out, which is quicker than pm.NormalMixture.
    pm.Potential("y", pt.logaddexp(pt.log(theta) + first, pt.log1p(-theta) + second))


MODELS = {
    "arK-arK": autoregression,
    "diamonds-diamonds": diamonds,
    "dogs-dogs_nonhierarchical": dogs,
    "eight_schools-eight_schools_centered": eight_schools,
    "election88-election88_full": election,
    "garch-garch11": garch,
    "GLMM_data-GLMM1_model": counts_by_site,
    "GLMM_Poisson_data-GLMM_Poisson_model": overdispersed_trend,
    "irt_2pl-irt_2pl": item_response,
    "kidiq-kidscore_interaction": kidscore_interaction,
    "loss_curves-losscurve_sislob": loss_curves,
    "low_dim_gauss_mix-low_dim_gauss_mix": normal_mixture,
    "mcycle_splines-accel_splines": splines,
    "Mh_data-Mh_model": capture_recapture,
    "pilots-pilots": pilots,
    "radon_all-radon_hierarchical_intercept_centered": radon_intercepts,
    "radon_all-radon_variable_intercept_slope_centered": radon_intercepts_and_slopes,
    "radon_mn-radon_county_intercept": radon_unpooled,
    "radon_mn-radon_hierarchical_intercept_centered": radon_intercepts,
    "radon_mn-radon_variable_intercept_slope_centered": radon_intercepts_and_slopes,
    "rats_data-rats_model": rats,
    "sat-hier_2pl": correlated_item_response,
    "seeds_data-seeds_model": seeds,
    "surgical_data-surgical_model": surgical,
}


def pymc_model(name, data, centred):
    with pm.Model() as model:
        MODELS[name](data, centred)
    return model


def reported(model):
    """The names of a model's variables, without the auxiliary ones."""
    return [x.name for x in model.unobserved_RVs if not x.name.endswith("_")]
