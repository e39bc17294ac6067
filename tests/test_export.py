import arviz_stats
import pytest
from scipy import stats

import posterity as po

MODEL = po.Model({"theta": po.Beta(1, 1)}, lambda theta: po.Binomial(8, theta), data=[6, 7])


@pytest.mark.parametrize("method", [po.quadrature, lambda model: po.importance(model, rng=0)])
def test_arviz_summarises_the_posterior(method):
    tree = po.to_arviz(method(MODEL), rng=0)
    row = arviz_stats.summary(tree, round_to="none").loc["theta"]
    assert abs(row["mean"] - stats.beta(14, 4).mean()) < 4.5 * row["mcse_mean"]
    assert abs(row["sd"] - stats.beta(14, 4).std()) < 4.5 * row["mcse_sd"]
    assert row["r_hat"] < 1.01
    assert tree.observed_data["data"].values.tolist() == [6, 7]


def test_an_importance_fit_gives_no_more_draws_than_it_is_worth():
    fit = po.importance(MODEL, draws=2000, rng=0)
    assert po.to_arviz(fit, draws=10**6).posterior["theta"].size <= fit.ess
