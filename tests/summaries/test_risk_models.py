"""Errors hold on generated risk models, with skewed inputs, rare losses, caps and floors."""

import numpy as np
import pytest

import posterity as po
from tests.summaries.risk_models import risk_model


@pytest.mark.parametrize(
    ("models", "least_coverage"),
    # Of 40 honest intervals, fewer than 34 cover once in 300 times.
    [(40, 0.85), pytest.param(1000, 0.93, marks=pytest.mark.slow)],
)
@pytest.mark.parametrize(("summary", "name"), [(po.mean, "mean"), (po.std, "sd")])
@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
def test_intervals_cover_and_none_is_far_out(method, summary, name, models, least_coverage):
    scores, shares = [], []
    for seed in range(models):
        model = risk_model(seed)
        truth = getattr(model, name)
        found = summary(model.x, method=method, draws=100_000 if models > 100 else 20_000, rng=seed)
        # The reference itself loses digits in an excess over a far cut.
        scores.append(abs(found.value - truth) / (found.error + 1e-7 * truth))
        shares.append(found.error / truth)
    assert np.mean(np.less(scores, 1.96)) >= least_coverage
    assert max(scores) < 6
    assert np.quantile(shares, 0.85) < 0.1
