"""The search for modes, on posteriors that have several, and on badly scaled ones."""

import numpy as np
import pytest
from scipy import special

import posterity as po
from posterity.inference.modes import find_modes
from tests.checks import assert_agrees
from tests.inference.examples import on_reals
from tests.inference.multimodal import KINDS, bump

FLAT = po.Density(lambda x: 0.0)
REFERENCE_ERROR = 1e-8


@pytest.mark.parametrize("count", [10, pytest.param(1001, marks=pytest.mark.slow)])
def test_errors_hold_on_generated_models(count):
    deviations, refused = [], 0
    for number in range(count):
        generate = list(KINDS.values())[number % len(KINDS)]
        model, *truths = generate(np.random.default_rng(number))
        try:
            fit = po.fit(model, rng=number)
            found = fit.log_evidence, po.mean(fit[fit.names[0]])
        except po.ComputationError:
            refused += 1
            continue
        for estimate, truth in zip(found, truths, strict=True):
            deviations.append(abs(estimate.value - truth) / (estimate.error + REFERENCE_ERROR))
    assert refused <= count // 100
    assert max(deviations) < 6
    assert np.mean(np.array(deviations) <= 1.96) >= 0.93


@pytest.mark.parametrize("kind", ["one peak", "two peaks", "two peaks of any height", "period"])
def test_laplace_finds_the_highest_mode(kind):
    for seed in range(4):
        model, log_evidence, _ = KINDS[kind](np.random.default_rng(100 + seed))
        # Any other mode is lower by dozens, unless it is an image or the signal is faint.
        assert po.laplace(model).log_evidence.value > log_evidence - 3


@pytest.mark.parametrize("spread", [10, 30])
def test_the_repeats_of_a_phase_far_into_its_prior(spread):
    t = np.arange(30.0)
    y = np.random.default_rng(0).normal(2 * np.sin(t / 2 + 1), 1)

    def fit(prior):
        priors = {"phase": prior, "A": po.Normal(1, 3)}
        return po.fit(po.Model(priors, lambda phase, A: po.Normal(A * np.sin(t / 2 + phase), 1), y))

    # So wide a normal wraps to a uniform angle, and leaves its own mean and sd unchanged.
    wide = fit(po.Normal(0, spread))
    assert_agrees(wide.log_evidence, fit(po.Uniform(-0.5, 2 * np.pi - 0.5)).log_evidence.value)
    assert_agrees(po.mean(wide["phase"]), 0.0)
    assert_agrees(po.std(wide["phase"]), spread)


def test_a_frequency_with_its_phase():
    rng, t = np.random.default_rng(1), np.linspace(-100, 100, 400)
    priors = {"w": po.Uniform(0.05, 3), "A": po.Exponential(scale=5), "s": po.Exponential(scale=2)}
    priors["phase"] = po.Uniform(0, 2 * np.pi)
    for frequency, phase in rng.uniform([0.2, 0.3], [2.8, 6], (8, 2)):
        y = rng.normal(2 * np.sin(frequency * t + phase), 1)
        model = po.Model(priors, lambda w, A, s, phase: po.Normal(A * np.sin(w * t + phase), s), y)
        assert po.map_estimate(model)["w"] == pytest.approx(frequency, abs=0.004)


def test_a_mixture_with_unknown_sds_has_both_labellings():
    # A component that shrinks onto one observation is a spike without mass, so it is ignored.
    rng = np.random.default_rng(1)
    y = np.r_[rng.normal(-3, 0.5, 25), rng.normal(4, 1.5, 50)]
    mean, sd = po.Normal(0, 10), po.Exponential(scale=3)
    model = po.Model(
        {"a": mean, "b": mean, "s": sd, "t": sd, "w": po.Beta(1, 1)},
        lambda a, b, s, t, w: po.Mixture([po.Normal(a, s), po.Normal(b, t)], [w, 1 - w]),
        y,
    )
    fit = po.fit(model, rng=1)
    share = po.prob(fit["a"] < fit["b"])
    assert abs(share.value - 0.5) < 4 * share.error < 0.02
    best = po.map_estimate(model)
    assert sorted([best["a"], best["b"]]) == pytest.approx([y[:25].mean(), y[25:].mean()], abs=0.05)


def test_spikes_do_not_make_a_mixture_with_flat_priors_improper():
    rng = np.random.default_rng(3)
    y = np.r_[rng.normal(-2, 0.5, 25), rng.normal(3, 1.5, 50)]
    mean, sd = po.Density(lambda x: 0.0, -20, 20), po.Density(lambda x: 0.0, 0, 20)
    model = po.Model(
        {"a": mean, "b": mean, "s": sd, "t": sd},
        lambda a, b, s, t: po.Mixture([po.Normal(a, s), po.Normal(b, t)], [0.5, 0.5]),
        y,
    )
    fit = po.fit(model, rng=1)
    assert_agrees(po.prob(fit["a"] < fit["b"]), 0.5)
    best, simulated = po.map_estimate(model), model.log_density(a=-2, b=3, s=0.5, t=1.5)
    assert simulated < best.log_density < simulated + 10


def test_a_hierarchy_has_a_mode_beside_its_funnel():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.normal(0, 2, 60), 0.3)
    tau = po.Exponential(scale=1)
    model = po.Model({"tau": tau, "u": po.Normal(0, tau).iid(60)}, lambda u: po.Normal(u, 0.3), y)
    best = po.map_estimate(model)
    np.testing.assert_allclose(best["u"], y / (1 + (0.3 / best["tau"]) ** 2), atol=1e-7)
    assert best["u"] @ best["u"] == pytest.approx(best["tau"] ** 2 * (60 + best["tau"]))


def test_kinks_in_many_dimensions():
    y = np.random.default_rng(0).normal(0, 2, 25)
    model = po.Model({"b": po.DoubleExponential(0, 1).iid(25)}, lambda b: po.Normal(b, 1), y)
    soft_threshold = np.sign(y) * np.maximum(np.abs(y) - 1, 0)
    np.testing.assert_allclose(po.map_estimate(model)["b"], soft_threshold, atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_mode_that_rays_only_pass_by(seed):
    place = np.random.default_rng(seed).standard_normal((3, 1))
    place *= 19 / np.linalg.norm(place)

    def log_density(*x):
        return np.logaddexp(-np.square(x).sum(0) / 2, 3 - np.square((x - place) / 0.32).sum(0) / 2)

    assert len(find_modes(on_reals(log_density, 3).problem())) == 2


def test_fit_keeps_to_quadrature_for_a_cheap_model_with_a_large_grid():
    model, log_evidence, _ = KINDS["two components"](np.random.default_rng(8))
    evidence = po.fit(model).log_evidence
    assert (evidence.method, evidence.evaluations > 2**17) == ("quadrature", True)
    assert abs(evidence.value - log_evidence) <= evidence.error


def test_three_peaks_have_six_orders():
    rng, x = np.random.default_rng(2), np.linspace(0, 100, 200)
    y = rng.normal(5 * bump(x, 20, 1.5) + 3 * bump(x, 47, 1.5) + 4 * bump(x, 83, 1.5), 0.2)
    priors = dict.fromkeys("abc", po.Uniform(0, 100)) | dict.fromkeys(
        "ABC", po.Exponential(scale=5)
    )

    def likelihood(a, b, c, A, B, C):
        return po.Normal(A * bump(x, a, 1.5) + B * bump(x, b, 1.5) + C * bump(x, c, 1.5), 0.2)

    modes = find_modes(po.Model(priors, likelihood, y).problem())
    places = 100 * special.expit([mode.point[:3] for mode in modes])
    assert len({tuple(row) for row in places.argsort()}) == len(modes) == 6
    np.testing.assert_allclose(np.sort(places), [[20, 47, 83]] * 6, atol=0.3)


def test_modes_are_kept_by_mass_and_not_by_count():
    comb = po.Model.from_log_density(lambda x: 9 * np.cos(2 * np.pi * x), {"x": (0.5, 60.5)}, True)
    assert len(find_modes(comb.problem())) == 60
    evidence = po.fit(comb, rng=1).log_evidence
    assert abs(evidence.value - np.log(60 * special.i0(9))) < 4 * evidence.error + 1e-9


def test_endlessly_many_modes_are_refused():
    with pytest.raises(po.ComputationError, match=r"thousands of modes|improper"):
        po.fit(on_reals(lambda x: 9 * np.cos(x)), rng=1)


@pytest.mark.parametrize("method", [po.laplace, po.map_estimate])
def test_proper_priors_are_never_called_improper(method):
    # The density grows without limit as the sd shrinks onto the two equal observations.
    priors = {"m": po.Normal(0, 1), "s": po.Gamma(1.5, rate=1)}
    with pytest.raises(po.ComputationError) as refusal:
        method(po.Model(priors, lambda m, s: po.Normal(m, s), [0.5, 0.5]))
    assert "improper" not in str(refusal.value)


LINKS = {
    "normal": (lambda eta: po.Normal(eta, 1), lambda rng, z: rng.normal(z)),
    "poisson": (lambda eta: po.Poisson(np.exp(eta)), lambda rng, z: rng.poisson(np.exp(2 + z))),
    "weibull": (
        lambda eta: po.Weibull(0.2, scale=np.exp(eta)),
        lambda rng, z: rng.weibull(0.2, z.size) * np.exp(z),
    ),
    "gamma": (lambda eta: po.Gamma(2, scale=np.exp(eta)), lambda rng, z: rng.gamma(2, np.exp(z))),
}


@pytest.mark.parametrize("link", LINKS)
def test_a_timestamp_fits_as_the_centred_covariate_does(link):
    rng, (likelihood, simulate) = np.random.default_rng(0), LINKS[link]
    seconds = rng.integers(-1500, 1500, 12)
    y = simulate(rng, seconds / 3000)

    def fit(t):
        return po.fit(po.Model({"a": FLAT, "b": FLAT}, lambda a, b: likelihood(a + b * t), y))

    centred, stamped = po.mean(fit(seconds)["b"]), po.mean(fit(1.7e9 + seconds)["b"])
    assert abs(stamped.value - centred.value) <= stamped.error + centred.error < 1e-8
