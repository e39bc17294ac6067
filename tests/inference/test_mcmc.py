import pickle

import numpy as np
import pytest

import posterity as po

N = po.Normal
EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def assert_close(estimate, right):
    assert np.all(np.abs(estimate.value - right) < 4.5 * estimate.error), (estimate, right)


def schools(errors=ERRORS):
    """The centred model, and the same posterior with the groups integrated out."""
    mu, tau = N(0, 5), po.HalfCauchy(5)
    priors = {"mu": mu, "tau": tau}
    right = po.quadrature(po.models.normal_normal(EFFECTS, errors, priors=priors))
    priors["theta"] = N(mu, tau).iid(8)
    return po.Model(priors, lambda theta: N(theta, errors), EFFECTS), right


@pytest.mark.parametrize("errors", [ERRORS, [0.01] * 8, [0.1] * 2 + [1e3] * 6])
def test_a_centred_hierarchy_with_weak_strong_or_uneven_data(errors):
    model, right = schools(errors)
    fit = po.mcmc(model, rng=1)
    assert fit.method == "mcmc"
    assert fit.r_hat < 1.01
    assert fit.ess >= 1000
    levels = [0.02, 0.5, 0.9]
    assert_close(po.quantile(fit["tau"], levels), po.quantile(right["tau"], levels).value)
    assert_close(po.mean(fit["theta"][0]), po.mean(right.groups()[0]).value)
    assert_close(fit.log_evidence, right.log_evidence.value)
    assert fit.log_evidence.error < 0.05


def test_a_fit_pickles_before_its_evidence_is_known():
    mu, tau = N(0, 5), po.HalfNormal(5)
    priors = {"mu": mu, "tau": tau, "theta": N(mu, tau).iid(8)}
    fit = po.mcmc(po.Model(priors, lambda theta: N(theta, ERRORS), EFFECTS), rng=1)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.log_evidence.value == fit.log_evidence.value
    assert repr(copy) == repr(fit)
