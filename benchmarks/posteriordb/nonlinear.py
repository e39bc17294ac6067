"""Gaussian processes, splines, growth curves and mixtures."""

import numpy as np
from scipy.special import expit, logit

import posterity as po
from benchmarks.posteriordb.database import posterior


def squared_exponential(x, rho, alpha):
    return alpha**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * rho**2))


@posterior("gp_pois_regr-gp_regr")
def gp_regression(d):
    def likelihood(rho, alpha, sigma):
        cov = squared_exponential(d.x, rho, alpha) + sigma * np.eye(d.N)
        return po.MultivariateNormal(np.zeros(d.N), cov)

    priors = {"rho": po.Gamma(25, rate=4), "alpha": po.HalfNormal(2), "sigma": po.HalfNormal(1)}
    return po.Model(priors, likelihood, d.y)


@posterior("gp_pois_regr-gp_pois_regr")
def gp_poisson(d):
    rho, alpha = po.Gamma(25, rate=4), po.HalfNormal(2)
    cov = squared_exponential(d.x, rho, alpha) + 1e-10 * np.eye(d.N)
    priors = {"rho": rho, "alpha": alpha, "f": po.MultivariateNormal(np.zeros(d.N), cov)}
    return po.Model(priors, lambda f: po.Poisson(np.exp(f)), d.k)


@posterior("mcycle_splines-accel_splines")
def splines(d):
    def likelihood(Intercept, bs, s, Intercept_sigma, bs_sigma, s_sigma):
        log_sd = Intercept_sigma + d.Xs_sigma @ bs_sigma + d.Zs_sigma_1_1 @ s_sigma
        return po.Normal(Intercept + d.Xs @ bs + d.Zs_1_1 @ s, np.exp(log_sd))

    sds, sds_sigma = (po.StudentT(3, 0, 36).truncate(low=0) for _ in range(2))
    priors = {
        "Intercept": po.StudentT(3, -13, 36),
        "bs": po.Flat().iid(d.Ks),
        "sds_1_1": sds,
        "s": po.Normal(0, sds).iid(d.knots_1),
        "Intercept_sigma": po.StudentT(3, 0, 10),
        "bs_sigma": po.Flat().iid(d.Ks_sigma),
        "sds_sigma_1_1": sds_sigma,
        "s_sigma": po.Normal(0, sds_sigma).iid(d.knots_sigma_1),
    }
    return po.Model(priors, likelihood, d.Y)


@posterior("loss_curves-losscurve_sislob")
def loss_curves(d):
    cohort, t = d.cohort_id - 1, d.t_value[d.t_idx - 1]
    premium = d.premium[cohort]

    def likelihood(omega, theta, LR, loss_sd):
        developed = 1 - np.exp(-((t / theta) ** omega))
        return po.Normal(LR[cohort] * premium * developed, loss_sd * premium)

    mu_LR, sd_LR = po.Normal(0, 0.5), po.LogNormal(0, 0.5)
    priors = {
        "omega": po.LogNormal(0, 0.5),
        "theta": po.LogNormal(0, 0.5),
        "mu_LR": mu_LR,
        "sd_LR": sd_LR,
        "LR": po.LogNormal(mu_LR, sd_LR).iid(d.n_cohort),
        "loss_sd": po.LogNormal(0, 0.7),
    }
    return po.Model(priors, likelihood, d.loss)


@posterior("low_dim_gauss_mix-low_dim_gauss_mix")
def normal_mixture(d):
    def likelihood(mu, sigma, theta):
        return po.Mixture([po.Normal(mu[k], sigma[k]) for k in range(2)], [theta, 1 - theta])

    priors = {
        "mu": po.Normal(0, 2).iid(2).ordered(),
        "sigma": po.HalfNormal(2).iid(2),
        "theta": po.Beta(5, 5),
    }
    return po.Model(priors, likelihood, d.y)


@posterior("Mh_data-Mh_model")
def capture_recapture(d):
    """A row is a real animal with probability omega, and otherwise is never caught."""

    def likelihood(omega, mean_p, eps):
        caught = po.Binomial(d.T, expit(logit(mean_p) + eps))
        return po.Mixture([caught, 0], [omega, 1 - omega])

    sigma = po.Uniform(0, 5)
    priors = {
        "omega": po.Uniform(0, 1),
        "mean_p": po.Uniform(0, 1),
        "sigma": sigma,
        "eps": po.Normal(0, sigma).iid(d.M),
    }
    return po.Model(priors, likelihood, d.y)
