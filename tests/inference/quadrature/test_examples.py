"""The worked examples, whose answers were computed with mpmath."""

import numpy as np
import pytest
from scipy import special

import posterity as po
from tests.inference import examples


def assert_right(estimate, truth):
    assert estimate.method == "quadrature"
    gap = np.abs(estimate.value - truth)
    assert np.all(gap <= estimate.error + 1e-15)
    assert np.all(gap <= 1e-8 * np.abs(truth))
    assert np.all(estimate.error <= 2e-7 * np.abs(truth))


def test_hamburgers():
    fit = po.quadrature(examples.hamburgers())
    p = fit["p"]
    assert_right(fit.log_evidence, -2.833213344056216)
    assert_right(po.mean(p), 0.7777777777777778)
    assert_right(po.var(p), 0.009096816114359974)
    assert_right(po.prob((p > 0.5) & (p < 0.9)), 0.9109964624048738)
    assert_right(po.interval(p), [0.5656821271557161, 0.9318922595626433])
    assert_right(po.hdi(p), [0.5904831494590732, 0.9471535286298124])


def test_rat_survival():
    fit = po.quadrature(examples.rats())
    alpha, beta = fit["alpha"], fit["beta"]
    assert_right(fit.log_evidence, -108.77289868927227)
    assert_right(po.mean(alpha), 7.717253313440461)
    assert_right(po.std(alpha), 1.8749232356306595)
    assert_right(po.mean(beta), 0.06887447853251506)
    assert_right(po.std(beta), 0.017413311358306156)
    assert_right(po.mean(alpha / beta), 112.72428393205169)
    assert_right(po.interval(alpha), [4.496792588763569, 11.807822484665186])


@pytest.mark.parametrize("model", [examples.cancer, examples.cancer_from_parts])
def test_cancer_mortality(model):
    fit = po.quadrature(model())
    logit_eta, log_K = special.logit(fit["eta"]), np.log(fit["K"])
    assert_right(fit.log_evidence, -35.75096186444622)
    assert_right(po.mean(fit["eta"]), 0.0011473966340761464)
    assert_right(po.mean(logit_eta), -6.8153935313049185)
    assert_right(po.std(logit_eta), 0.2942129837587076)
    assert_right(po.mean(log_K), 7.9393178235146875)
    assert_right(po.std(log_K), 1.4267741097731783)
    levels = [0.025, 0.5, 0.975]
    assert_right(
        po.quantile(logit_eta, levels), [-7.352589061361288, -6.833229817448857, -6.178578443910106]
    )
    assert_right(
        po.quantile(log_K, levels), [5.62361821666133, 7.758234250477447, 11.262911833774305]
    )
    for heavy in (fit["K"], fit["K"] * fit["eta"], 1e-12 * fit["K"] + 1):
        with pytest.raises(po.ComputationError, match="too heavy"):
            po.mean(heavy)


def test_a_formula_that_loses_its_digits_far_out_serves_a_looser_tolerance():
    evidence = po.quadrature(examples.cancer_from_function(), rtol=1e-5).log_evidence
    assert abs(evidence.value + 35.75096186444622) <= evidence.error
