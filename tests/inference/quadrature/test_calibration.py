"""Reported errors against true ones, on generated posteriors."""

import numpy as np
import pytest

import posterity as po
from tests.inference.quadrature.known import known_posterior

LEVELS = [1e-4, 0.025, 0.3, 0.5, 0.9]


def error_ratios(known):
    """True error over reported error: the evidence's, the means', a marginal's and the table's."""
    fit = po.quadrature(known.model)
    pairs = [(fit.log_evidence, known.log_evidence)]
    pairs += [(po.mean(fit[name], rng=1), mean) for name, mean in known.means.items()]
    name, law = known.marginal
    cuts = po.quantile(fit[name], LEVELS, rng=1).value
    pairs.append((po.prob(fit[name] <= cuts, rng=2), law.cdf(cuts)))
    if table := fit.table(np.array(LEVELS)):
        values, errors, _ = table
        columns = {each: column for column, each in enumerate(fit.names)}
        for each, mean in known.means.items():
            at = 0, columns[each]
            pairs.append((po.Estimate(values[at], errors[at], "quadrature"), mean))
        cuts, reach = values[2:, columns[name]], errors[2:, columns[name]]
        low, middle, high = (law.cdf(cuts + sign * reach) for sign in (-1, 0, 1))
        pairs.append((po.Estimate(middle, (high - low) / 2, "quadrature"), LEVELS))
    return [
        # Should a grid be too large, draws answer, and their error is no bound but a standard one.
        np.max(np.abs(found.value - truth) / (found.error + np.spacing(np.abs(truth))))
        / (1 if found.method == "quadrature" else 4)
        for found, truth in pairs
    ]


def worst_ratio(seed):
    """NaN if refused."""
    try:
        return max(error_ratios(known_posterior(seed)))
    except po.ComputationError:
        return np.nan


@pytest.mark.parametrize("count", [48, pytest.param(1000, marks=pytest.mark.slow)])
def test_errors_are_honest(count):
    ratios = np.array([worst_ratio(seed) for seed in range(count)])
    answered = ratios[~np.isnan(ratios)]
    print(f"{count - len(answered)} refused; the worst true error is {answered.max():.2f} reported")
    assert len(answered) >= 0.98 * count
    assert np.mean(answered <= 1) >= 0.99
    assert answered.max() <= 100
