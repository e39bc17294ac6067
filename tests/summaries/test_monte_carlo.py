import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import posterity as po
from tests.checks import assert_agrees

MONTE_CARLO = {"method": "monte-carlo", "rng": 0}
THETA1, THETA2 = po.Gamma(219, rate=112), po.Gamma(68, rate=45)


def test_birth_rates():
    assert_agrees(po.prob(THETA1 > THETA2, **MONTE_CARLO), 0.9725600554003752)
    assert_agrees(po.mean(THETA1 / THETA2, **MONTE_CARLO), 1.3132995735607675)
    assert_agrees(
        po.interval(THETA1 / THETA2, **MONTE_CARLO), [0.994670666824724, 1.717096612522752]
    )
    assert_agrees(
        po.prob(po.Poisson(THETA1) > po.Poisson(THETA2), **MONTE_CARLO), 0.4820894684841182
    )


def test_prior_sensitivity_is_one_call():
    n0 = np.arange(1, 51)
    below = po.Gamma(12 * n0 + 113, rate=n0 + 13) < po.Gamma(237, rate=20)
    truth = [0.9953949523911023, 0.9552743721445044, 0.7251381097586237]
    assert_agrees(po.prob(below, **MONTE_CARLO)[[0, 9, 49]], truth)


def test_squash_weights_as_a_hierarchy():
    sd = np.sqrt(1 / po.Gamma(10, rate=2.5))
    theta = po.Normal(4.1, sd / np.sqrt(20))
    weight = po.Mixture([po.Normal(k * theta, k * sd) for k in (1, 2, 3)], [0.31, 0.46, 0.23])
    assert_agrees(po.mean(weight, rng=0), 7.872)
    assert_agrees(po.interval(weight, 0.75, rng=0), [3.972260339189864, 12.134039182577498])
    pieces = [[3.226808012, 4.988499010], [6.655350675, 10.026062895], [11.857439717, 12.659560047]]
    assert_agrees(po.hdr(weight, 0.75, rng=0), pieces)


def test_a_shared_parameter_is_drawn_once():
    theta = po.Gamma(2, rate=0.1)
    # Independent counts would differ with a variance of 2 (20 + 200).
    assert_agrees(po.var(po.Poisson(theta) - po.Poisson(theta), rng=0), 40)
    assert_agrees(
        po.var(po.Poisson(theta) - po.Poisson(theta.independent_copy()), **MONTE_CARLO), 440
    )


def test_stored_draws_pair_row_by_row_and_are_not_resampled():
    values = np.random.default_rng(0).normal(size=1000)
    assert po.prob(po.Draws(values + 0.01) > po.Draws(values)).value == 1
    found = po.mean(values, draws=10**6)
    assert_allclose([found.value, found.error], [values.mean(), stats.sem(values)])
    assert found.evaluations == 1000
    with pytest.raises(po.ComputationError, match="1,000 draws that this rests on"):
        po.mean(values, tol=1e-3)


@pytest.mark.parametrize("size", [2, 7, 8, 9, 1023, 32_768, 32_769, 300_001])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e12, 1), (0, 1e-200), (0, 1e150)])
def test_summaries_of_arrays_match_numpy(size, shift, scale):
    unit = np.random.default_rng(size).gamma(3, size=size)
    values = shift + scale * unit
    assert_allclose(po.mean(values).value, values.mean(), rtol=1e-13)
    assert_allclose(po.std(values).value, scale * ((values - shift) / scale).std(ddof=1), rtol=1e-7)
    levels = [1e-5, 0.025, 0.5, 0.9]
    assert_allclose(po.quantile(values, levels).value, np.quantile(values, levels), rtol=1e-14)
    ordered, span = np.sort(values), int(0.9 * size)
    best = np.argmin(ordered[span:] - ordered[: size - span])
    assert_array_equal(po.hdi(values, 0.9).value, ordered[[best, best + span]])


@pytest.mark.parametrize(
    "arrange", [np.sort, lambda v: np.where(np.arange(len(v)) % 12, v, 99.5), np.floor]
)
def test_quantiles_of_sorted_periodic_and_tied_draws(arrange):
    values, levels = arrange(np.random.default_rng(0).normal(size=100_000)), [0.025, 0.5, 0.975]
    method = "inverted_cdf" if arrange is np.floor else "linear"
    assert_allclose(po.quantile(values, levels).value, np.quantile(values, levels, method=method))


def test_equal_weights_change_nothing_and_rows_without_weight_take_no_part():
    values = np.random.default_rng(0).normal(size=999)
    weighted = po.Draws([*values, np.inf], [*np.full(999, 1e300), 0])
    for summary in (po.mean, po.var, po.interval, po.hdi, po.hdr):
        assert_allclose(summary(weighted).value, summary(values).value, rtol=1e-10)
    assert_allclose(po.trace(weighted).value, po.trace(values).value)


def test_draws_with_nan_and_infinity():
    draws = [0, 1, 1.5, 2, 2.2, 3, 5, 9]
    with pytest.raises(ValueError, match=r"values\[8\] is missing"):
        po.hdi([*draws, np.nan], 0.7)
    assert po.hdi(draws, 0.7).value.tolist() == [0, 3]
    assert po.quantile([4, 5, np.inf], 0.5).value == 5
    assert po.quantile([-np.inf, 4.5, np.inf], 0.5).value == 4.5
    with pytest.raises(po.ComputationError, match="infinite"):
        po.mean([4, 5, np.inf])


def test_a_quantile_beyond_the_draws_has_no_finite_error():
    assert po.quantile(THETA1, 1e-7, **MONTE_CARLO).error == np.inf


def test_discrete_intervals_and_regions():
    assert po.interval(po.Poisson(4), **MONTE_CARLO).value.tolist() == list(
        stats.poisson(4).interval(0.95)
    )
    assert po.hdi(po.Poisson(4), 0.9, **MONTE_CARLO).value.tolist() == [1, 7]
    twins = po.Mixture([po.Binomial(4, 0.5), po.Binomial(4, 0.5).independent_copy()], [0.5, 0.5])
    apart = twins + 100 * (po.Uniform(0, 1) < 0.5)
    assert po.hdr(apart, 0.85, rng=0).value.tolist() == [[1, 3], [101, 103]]


@pytest.mark.parametrize(
    "x", [po.Uniform(0, 1), po.StudentT(1), po.Gamma(0.2, rate=1), po.Poisson(1e4)], ids=repr
)
def test_noise_does_not_split_a_region(x):
    assert {
        po.hdr(x, method="monte-carlo", draws=20_000, rng=seed).shape for seed in range(10)
    } == {(1, 2)}


def test_a_region_reaches_both_boundaries():
    edge = stats.beta(0.5, 0.5).ppf(0.25)
    found = po.hdr(po.Beta(0.5, 0.5), 0.5, **MONTE_CARLO)
    assert_agrees(found, [[0, edge], [1 - edge, 1]])


@pytest.mark.parametrize("summary", [po.mean, po.std, po.interval])
def test_tol_is_reached_without_much_waste(summary):
    found = summary(THETA1, tol=2e-4 if summary is not po.interval else 5e-4, **MONTE_CARLO)
    tol = 2e-4 if summary is not po.interval else 5e-4
    assert 0.7 * tol < np.max(found.error) <= tol


def test_draws_needed_and_unreachable_tolerances():
    assert_allclose(po.draws_needed(po.Normal(0, 3), 0.01, rng=0), 90_000, rtol=0.03)
    assert_allclose(po.draws_needed(po.Normal(0, 3) > 0, 0.001, rng=0), 250_000, rtol=0.03)
    with pytest.raises(po.ComputationError, match="limit"):
        po.mean(THETA1, tol=1e-12, **MONTE_CARLO)


def test_an_event_never_seen_has_an_error():
    never = po.Normal(0, 1) > 9
    for x in (never, ~never, 1 * never, np.maximum(po.Normal(-9, 1), 0)):
        assert 1e-5 < po.mean(x, **MONTE_CARLO).error < 3e-5
    assert po.prob(never, tol=1e-6, **MONTE_CARLO).evaluations < 3e6


@pytest.mark.parametrize(
    ("summary", "x"),
    [
        (po.mean, po.Normal(1, 1) / po.Normal(0.5, 1)),
        (po.mean, po.InverseGamma(0.9, scale=1e-200)),
        (po.mean, -1 / po.Uniform(0, 1) + 1e6),
        (po.mean, po.InverseGamma(0.1, scale=1)),
        (po.mean, po.LogNormal(0, 30)),
        (po.mean, po.StudentT(0.1)),
        (po.var, po.InverseGamma(0.2, scale=1)),
        (po.var, po.StudentT(1.8)),
        (po.std, po.InverseGamma(1.5, scale=1)),
    ],
)
def test_heavy_tails_are_refused(summary, x):
    for seed in range(10):
        with pytest.raises(po.ComputationError, match="too heavy a tail"):
            summary(x, method="monte-carlo", rng=seed)


@pytest.mark.parametrize(
    ("summary", "x"),
    [
        (po.mean, po.StudentT(3)),
        (po.mean, po.LogNormal(0, 1.5)),
        (po.mean, po.Gamma(0.001, rate=1)),
        (po.mean, po.Mixture([po.Normal(0, 1), po.Normal(0, 1000)], [0.998, 0.002])),
        (po.mean, po.Mixture([po.Normal(3, 0.3), po.InverseGamma(5, scale=4)], [0.7, 0.3])),
        (po.var, po.StudentT(6)),
        (po.var, po.LogNormal(0, 0.8)),
    ],
)
def test_long_but_tame_tails_are_not(summary, x):
    truth = getattr(x, summary.__name__)()
    for seed in range(10):
        assert_agrees(summary(x, method="monte-carlo", rng=seed), truth)


def test_in_a_batch_a_heavy_tail_is_nan_with_one_warning():
    with pytest.warns(po.ComputationWarning, match=r"NaN at \[1\].*heavy") as caught:
        found = po.mean(po.StudentT([10, 0.8]), **MONTE_CARLO)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(found.value).tolist() == [False, True]


def test_nan_at_any_step_raises():
    with pytest.raises(po.ComputationError, match="log gave NaN"):
        po.prob(np.log(po.Normal(0, 1)) > 0, **MONTE_CARLO)


def test_ties_from_underflow_raise_but_real_ties_do_not():
    x, y = po.Gamma(0.001, rate=1), po.Gamma(0.002, rate=1)
    for event in (x > y, x > 0, 2 * x >= y * po.Gamma(3, rate=1)):
        with pytest.raises(po.ComputationError, match="tie"):
            po.prob(event, **MONTE_CARLO)
    assert_agrees(po.prob(np.log(x) > np.log(y), **MONTE_CARLO), special.betainc(0.002, 0.001, 0.5))
    z = po.Normal(np.zeros(3), 1)
    assert_agrees(po.prob(z[0] == z.max(), **MONTE_CARLO), 1 / 3)
    assert_agrees(po.prob(np.maximum(z[0], 0) > 0, **MONTE_CARLO), 0.5)
    assert po.prob(z[0] - z[0] == 0, **MONTE_CARLO).value == 1


def test_the_log_of_a_tiny_gamma_is_the_same_quantity():
    x = po.Gamma([0.001, 2], rate=1)
    assert_agrees(po.mean(np.log(x[0]), **MONTE_CARLO), -1000.5755719318103)
    assert_agrees(po.var(np.log(x), **MONTE_CARLO)[0], 1000001.6425331958)
    plain, logs = po.sample(x, np.log(x), size=1000, rng=0)
    assert_allclose(plain, np.exp(logs), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("summary", [po.mean, po.var, po.interval, po.hdi, po.trace])
def test_one_seed_gives_the_same_bits_for_any_workers(summary):
    x = po.Poisson(THETA1) + THETA2
    one, three = (
        summary(x, draws=700_001, rng=5, workers=workers)
        if summary is po.trace
        else summary(x, method="monte-carlo", draws=700_001, rng=5, workers=workers)
        for workers in (1, 3)
    )
    assert_array_equal([one.value, one.error], [three.value, three.error])


def test_a_trace_is_the_running_mean():
    values = np.random.default_rng(0).normal(size=(70_000, 2))
    running = po.trace(values)
    assert_allclose(
        running.value.T, np.cumsum(values, axis=0)[running.draws - 1] / running.draws[:, None]
    )
    assert running.band().shape == (2, len(running.draws), 2)
    assert_allclose(po.trace(THETA1 > 2, rng=0).error[-1], po.prob(THETA1 > 2, **MONTE_CARLO).error)


@pytest.mark.parametrize("draws", [10**8, pytest.param(2**31 + 10**6, marks=pytest.mark.slow)])
def test_streaming_takes_constant_memory(draws):
    script = f"""
import resource, posterity as po
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
before, x = peak(), po.Uniform(0, 1)
for summary, of, truth in (po.var, x, 1 / 12), (po.prob, x > 1e-9, 1 - 1e-9):
    found = summary(of, method="monte-carlo", draws={draws}, rng=0)
    assert abs(found.value - truth) < 5 * found.error and found.evaluations == {draws}
print(peak() - before)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 20


def test_progress_shows_a_bar(capsys):
    po.mean(THETA1, draws=10**6, progress=True, **MONTE_CARLO)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: po.prob(THETA1), TypeError, "needs an event"),
        (lambda: po.interval(THETA1, 95), ValueError, "prob = 95 must be strictly between 0 and 1"),
        (lambda: po.quantile(THETA1, [0.5, 1]), ValueError, r"q\[1\] = 1 must be"),
        (lambda: po.mean([]), ValueError, "empty"),
        (lambda: po.mean(THETA1, method="mcmc"), ValueError, "must be one of"),
        (lambda: po.mean([1.5, 2], method="exact"), ValueError, "does not serve"),
        (lambda: po.mean(THETA1, draws=10**14), ValueError, "draws = .* must be a whole number"),
        (lambda: po.mean(THETA1, tol=0), ValueError, "tol = 0 must be positive"),
        (lambda: po.trace(THETA1, rng=-1), ValueError, "rng = -1 must be"),
        (lambda: THETA1.sample(rng=0.5), TypeError, "rng = 0.5 must be"),
        (lambda: po.mean(THETA1, workers=0), ValueError, "workers = 0"),
        (lambda: po.mean(THETA1, executor=4), TypeError, "Executor"),
        (lambda: po.hdi(THETA1, draws=10**12, **MONTE_CARLO), ValueError, "memory"),
        (lambda: po.hdr(po.Normal([0, 1], 1)), ValueError, "scalar"),
        (lambda: po.mean(po.Draws([1, 2]) + po.Draws([1, 2, 3])), ValueError, r"\[2, 3\] rows"),
        (lambda: po.Draws([1, 2], weights=[1, -1]), ValueError, r"weights\[1\] = -1"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("x", [po.Poisson(1e7), po.NegativeBinomial(mean=200, shape=2)], ids=repr)
def test_gaps_and_ties_among_wide_counts_are_not_modes(x):
    for seed in range(15):
        found = po.hdr(x, method="monte-carlo", draws=20_000, rng=seed)
        assert found.shape == (1, 2)


def test_a_region_does_not_span_a_gap_near_a_tail():
    x = po.Weibull(1.4, scale=20)  # the odds are below -1, or for 1.5% of the draws above 0
    for seed in range(5):
        pieces = po.hdr(x / (1 - x), rng=seed).value
        assert not np.any((pieces[:, 0] < -0.5) & (pieces[:, 1] > -0.5))


def test_a_quantile_at_a_jump_does_not_chase_its_tolerance():
    with pytest.raises(po.ComputationError, match="where the quantile jumps"):
        po.quantile(po.Bernoulli(np.full(2, 0.5)), 0.5, tol=0.01, method="monte-carlo", rng=0)


def test_a_predictive_sd_takes_no_draws_if_its_parameters_take_none():
    x = np.linspace(-1, 1, 30)
    fit = po.fit(po.Model({"b": po.Normal(0, 1)}, lambda b: po.Normal(b * x, 1), 2 * x))
    found = po.std(fit.predictive())
    np.testing.assert_allclose(found.value, np.sqrt(1 + x**2 / (1 + x @ x)), rtol=1e-6)
