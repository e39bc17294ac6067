"""Linear regressions. `d` holds the data, under posteriordb's names."""

import numpy as np

import posterity as po
from benchmarks.posteriordb.database import posterior

FLAT_SCALE = po.Flat(low=0)


def regression(y, *columns, sigma=FLAT_SCALE):
    """An intercept and a slope for each column, with flat priors."""
    X = np.column_stack([np.ones(len(y)), *columns])
    priors = {"beta": po.Flat().iid(X.shape[1]), "sigma": sigma}
    return po.Model(priors, lambda beta, sigma: po.Normal(X @ beta, sigma), y)


def standardized(x):
    return (x - x.mean()) / x.std(ddof=1)


@posterior("earnings-earn_height")
def earn_height(d):
    return regression(d.earn, d.height)


@posterior("earnings-log10earn_height")
def log10earn_height(d):
    return regression(np.log10(d.earn), d.height)


@posterior("earnings-logearn_height")
def logearn_height(d):
    return regression(np.log(d.earn), d.height)


@posterior("earnings-logearn_height_male")
def logearn_height_male(d):
    return regression(np.log(d.earn), d.height, d.male)


@posterior("earnings-logearn_interaction")
def logearn_interaction(d):
    return regression(np.log(d.earn), d.height, d.male, d.height * d.male)


@posterior("earnings-logearn_interaction_z")
def logearn_interaction_z(d):
    z = standardized(d.height)
    return regression(np.log(d.earn), z, d.male, z * d.male)


@posterior("earnings-logearn_logheight_male")
def logearn_logheight_male(d):
    return regression(np.log(d.earn), np.log(d.height), d.male)


@posterior("kidiq-kidscore_momhs")
def kidscore_momhs(d):
    return regression(d.kid_score, d.mom_hs, sigma=po.HalfCauchy(2.5))


@posterior("kidiq-kidscore_momiq")
def kidscore_momiq(d):
    return regression(d.kid_score, d.mom_iq, sigma=po.HalfCauchy(2.5))


@posterior("kidiq-kidscore_momhsiq")
def kidscore_momhsiq(d):
    return regression(d.kid_score, d.mom_hs, d.mom_iq, sigma=po.HalfCauchy(2.5))


@posterior("kidiq-kidscore_interaction")
def kidscore_interaction(d):
    hs, iq = d.mom_hs, d.mom_iq
    return regression(d.kid_score, hs, iq, hs * iq, sigma=po.HalfCauchy(2.5))


@posterior("kidiq_with_mom_work-kidscore_interaction_c")
def kidscore_interaction_c(d):
    hs, iq = d.mom_hs - d.mom_hs.mean(), d.mom_iq - d.mom_iq.mean()
    return regression(d.kid_score, hs, iq, hs * iq)


@posterior("kidiq_with_mom_work-kidscore_interaction_c2")
def kidscore_interaction_c2(d):
    hs, iq = d.mom_hs - 0.5, d.mom_iq - 100
    return regression(d.kid_score, hs, iq, hs * iq)


@posterior("kidiq_with_mom_work-kidscore_interaction_z")
def kidscore_interaction_z(d):
    hs, iq = standardized(d.mom_hs) / 2, standardized(d.mom_iq) / 2
    return regression(d.kid_score, hs, iq, hs * iq)


@posterior("kidiq_with_mom_work-kidscore_mom_work")
def kidscore_mom_work(d):
    return regression(d.kid_score, d.mom_work == 2, d.mom_work == 3, d.mom_work == 4)


@posterior("mesquite-mesquite")
def mesquite(d):
    sizes = d.diam1, d.diam2, d.canopy_height, d.total_height, d.density
    return regression(d.weight, *sizes, d.group)


def log_mesquite(d, *sizes):
    return regression(np.log(d.weight), *np.log(sizes), d.group)


def canopy(d):
    """The volume, area and shape of each bush's canopy."""
    return d.diam1 * d.diam2 * d.canopy_height, d.diam1 * d.diam2, d.diam1 / d.diam2


@posterior("mesquite-logmesquite")
def logmesquite(d):
    return log_mesquite(d, d.diam1, d.diam2, d.canopy_height, d.total_height, d.density)


@posterior("mesquite-logmesquite_logvolume")
def logmesquite_logvolume(d):
    volume, _, _ = canopy(d)
    return regression(np.log(d.weight), np.log(volume))


@posterior("mesquite-logmesquite_logva")
def logmesquite_logva(d):
    volume, area, _ = canopy(d)
    return log_mesquite(d, volume, area)


@posterior("mesquite-logmesquite_logvas")
def logmesquite_logvas(d):
    return log_mesquite(d, *canopy(d), d.total_height, d.density)


@posterior("mesquite-logmesquite_logvash")
def logmesquite_logvash(d):
    return log_mesquite(d, *canopy(d), d.total_height)


@posterior(*(f"nes{year}-nes" for year in range(1972, 2001, 4)))
def nes(d):
    ages = [d.age_discrete == band for band in (2, 3, 4)]
    return regression(d.partyid7, d.real_ideo, d.race_adj, *ages, d.educ1, d.gender, d.income)


@posterior("sblrc-blr", "sblri-blr")
def blr(d):
    priors = {"beta": po.Normal(0, 10).iid(d.D), "sigma": po.HalfNormal(10)}
    return po.Model(priors, lambda beta, sigma: po.Normal(d.X @ beta, sigma), d.y)


@posterior("kilpisjarvi_mod-kilpisjarvi")
def kilpisjarvi(d):
    priors = {
        "alpha": po.Normal(d.pmualpha, d.psalpha),
        "beta": po.Normal(d.pmubeta, d.psbeta),
        "sigma": po.Flat(low=0),
    }
    return po.Model(priors, lambda alpha, beta, sigma: po.Normal(alpha + beta * d.x, sigma), d.y)


@posterior("diamonds-diamonds")
def diamonds(d):
    Z = d.X[:, 1:] - d.X[:, 1:].mean(axis=0)
    priors = {
        "b": po.Normal(0, 1).iid(Z.shape[1]),
        "Intercept": po.StudentT(3, 8, 10),
        "sigma": po.StudentT(3, 0, 10).truncate(low=0),
    }
    return po.Model(priors, lambda b, Intercept, sigma: po.Normal(Intercept + Z @ b, sigma), d.Y)


@posterior("radon_mn-radon_county_intercept")
def radon_county_intercept(d):
    def likelihood(alpha, beta, sigma_y):
        return po.Normal(alpha[d.county_idx - 1] + beta * d.floor_measure, sigma_y)

    priors = {
        "alpha": po.Normal(0, 10).iid(d.J),
        "beta": po.Normal(0, 10),
        "sigma_y": po.HalfNormal(1),
    }
    return po.Model(priors, likelihood, d.log_radon)
