import arviz_stats
import numpy as np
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


def test_resampled_draws_are_worth_their_number():
    fit = po.importance(MODEL, draws=2000, rng=0)
    exported = po.to_arviz(fit, rng=0).posterior["theta"].to_numpy()
    _, repeats = np.unique(exported, return_counts=True)
    assert exported.size > 1000
    assert repeats @ repeats < 1.06 * exported.size  # the variance of their mean, in its units
    assert po.mean(po.to_arviz(fit, rng=0).posterior["theta"]).shape == ()


def test_parameters_named_like_dimensions_are_kept():
    names = ["draw", "draw_", "chain"]
    model = po.Model(
        dict.fromkeys(names, po.Beta(1, 1)),
        lambda draw, draw_, chain: po.Binomial(98, po.stack([draw, draw_, chain])),
        [9, 49, 89],
    )
    posterior = po.to_arviz(po.fit(model), rng=0).posterior
    means = [float(posterior[name].mean()) for name in ("draw__", "draw_", "chain_")]
    assert means == pytest.approx([0.1, 0.5, 0.9], abs=0.005)
