"""The samplers at the edges of their domains, and beyond."""

import contextlib
import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import posterity as po
from posterity._kernels.random import samplers
from tests.kernels.goodness import ALPHA, fit
from tests.kernels.laws import NAMES, parameter_sets

DRAWS = 100_000


def draw(name, *parameters, size=DRAWS):
    return getattr(samplers, name).draw(1, (size,), parameters, 1)


def has_chance(events, chance):
    return stats.binomtest(int(events.sum()), events.size, chance).pvalue > ALPHA


def test_gamma_draws_round_to_zero_as_often_as_they_should():
    assert has_chance(draw("gamma", 1e-3, 1) == 0, 0.4749447367008432)
    overflows = np.finfo(float).max ** -1e-3 / special.gamma(1.001)
    assert has_chance(draw("inverse_gamma", 1e-3, 1) == np.inf, overflows)


@pytest.mark.parametrize("rate", [1e-300, 1, 1e300])
def test_a_gamma_draw_underflows_only_if_its_scaled_value_does(rate):
    logs = draw("log_gamma", 1e-3, rate)
    np.testing.assert_allclose(draw("gamma", 1e-3, rate), np.exp(logs), rtol=1e-11, atol=1e-322)


def test_log_gamma_draws_have_the_right_moments_at_a_tiny_shape():
    logs, variance = draw("log_gamma", 1e-3, 1), 1000001.6425331958
    assert logs.mean() == pytest.approx(-1000.5755719318103, abs=5 * np.sqrt(variance / DRAWS))
    assert logs.var() == pytest.approx(variance, rel=5 * np.sqrt(8 / DRAWS))


@pytest.mark.parametrize("tiny", [1e-12, 1e-49, 1e-300])
def test_transformed_draws_reach_their_limiting_laws_at_tiny_shapes(tiny):
    assert fit(-tiny * draw("log_gamma", tiny, 1), stats.expon()) > ALPHA
    assert fit(tiny * draw("log_inverse_gamma", tiny, 1), stats.expon()) > ALPHA
    assert fit(tiny * draw("log_weibull", tiny, 1), stats.gumbel_l()) > ALPHA
    assert fit(tiny * draw("logit_beta", tiny, tiny), stats.laplace()) > ALPHA


@pytest.mark.parametrize(("a", "b"), [(1e-49, 1e-40), (1e-40, 1e-49), (1e-300, 3e-300)])
def test_beta_draws_are_0_or_1_at_tiny_shapes(a, b):
    for draws in (draw("beta", a, b), draw("beta_binomial", 7, a, b) / 7):
        assert np.isin(draws, (0, 1)).all()
        assert has_chance(draws == 1, a / (a + b))


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "variance"),
    [
        ("gamma", (1e20, 1), 1e20, 1e20),
        ("beta", (1e20, 1e20), 0.5, 1.25e-21),
        *[("poisson", (rate,), rate, rate) for rate in (1e10, 1e14, 2.0**53, 1e16, 9e18)],
        *[("binomial", (2.0**53, p), 2**53 * p, 2**53 * p * (1 - p)) for p in (1e-6, 0.5, 0.9)],
        ("negative_binomial", (1e15, 1e15), 1e15, 2e15),
        ("beta_binomial", (1e15, 5e14, 5e14), 5e14, 5e14),
    ],
)
def test_draws_are_normal_at_huge_parameters(name, parameters, mean, variance):
    draws = draw(name, *parameters)
    assert fit((draws - mean) / np.sqrt(variance), stats.norm()) > ALPHA
    if draws.dtype == np.int64:
        assert fit(draws % 16, stats.randint(0, 16)) > ALPHA


@pytest.mark.parametrize("tiny", [1e-4, 1e-49, 1e-300])
def test_dirichlet_draws_share_out_the_corners_at_tiny_shapes(tiny):
    draws = po.Dirichlet(tiny * np.array([1, 1, 2, 4])).sample(DRAWS, rng=1)
    np.testing.assert_allclose(draws.sum(axis=-1), 1, rtol=1e-14)
    assert all(map(has_chance, draws.T > 0.5, [1 / 8, 1 / 8, 1 / 4, 1 / 2]))


@pytest.mark.parametrize("least", [np.nextafter(0.1, 0), 0.1])
def test_dirichlet_entries_are_beta_with_and_without_logs(least):
    alpha = np.array([[least, 2, 5], [30, 1, 4]])
    draws = po.Dirichlet(alpha).sample(DRAWS, rng=1)
    for row, entry in np.ndindex(alpha.shape):
        law = stats.beta(alpha[row, entry], alpha[row].sum() - alpha[row, entry])
        assert fit(draws[:, row, entry], law) > ALPHA


def test_counts_reach_their_limiting_laws():
    n = 2**53
    assert fit(n - draw("binomial", n, 1 - 2.0**-50), stats.poisson(8)) > ALPHA
    assert fit(n - draw("binomial", n, 1 - 2.0**-46), stats.poisson(128)) > ALPHA
    assert fit(n - draw("beta_binomial", n, 2.0**53, 2), stats.nbinom(2, 0.5)) > ALPHA
    assert fit(draw("beta_binomial", 1000, 5e18, 5e18), stats.binom(1000, 0.5)) > ALPHA
    for shape in (6e16, 1e300, np.inf):
        assert fit(draw("negative_binomial", 54.6, shape), stats.poisson(54.6)) > ALPHA


def test_student_t_reaches_the_largest_doubles():
    df, limit = 0.01, 1e250
    beyond = limit**-df * df ** (df / 2) / (df / 2 * special.beta(df / 2, 0.5))
    assert has_chance(np.abs(draw("student_t", df, 0, 1)) > limit, beyond)


def test_uniform_spans_all_the_doubles():
    assert fit(draw("uniform", -1.5e308, 1.5e308) / 1.5e308, stats.uniform(-1, 2)) > ALPHA


@pytest.mark.parametrize(
    ("name", "parameters", "limit"),
    [
        ("uniform", (3, 3), 3),
        ("normal", (3, 0), 3),
        ("lognormal", (0, 0), 1),
        *[("student_t", (df, 3, 0), 3) for df in (0, 1e-3, 5)],
        ("exponential", (0,), np.inf),
        *[("weibull", (shape, 0), 0) for shape in (0, 1e-3, 2)],
        *[("gamma", (0, rate), 0) for rate in (1e-300, 1)],
        *[("gamma", (shape, 0), np.inf) for shape in (1e-3, 2)],
        *[("inverse_gamma", (shape, 0), 0) for shape in (1e-3, 2)],
        ("inverse_gamma", (0, 1), np.inf),
        ("beta", (0, 2), 0),
        ("beta", (0.5, 0), 1),
        ("poisson", (0,), 0),
        *[("binomial", (n, p), n * p) for n in (0, 9, 1e15) for p in (0, 1)],
        ("binomial", (0, 0.7), 0),
        ("negative_binomial", (0, 0.01), 0),
        ("negative_binomial", (5, 0), 0),
        ("beta_binomial", (0, 1, 1), 0),
        ("beta_binomial", (9, 1, 0), 9),
    ],
)
def test_a_parameter_on_the_edge_gives_the_limit(name, parameters, limit):
    for given in (parameters, [np.full(2000, value) for value in parameters]):
        assert (draw(name, *given, size=2000) == limit).all()


@pytest.mark.parametrize("name", [name for name in NAMES if "binomial" not in name])
def test_no_draw_is_nan_at_any_magnitude(name):
    magnitudes = [1e-300, 1e-30, 1e-3, 1, 1e3, 1e15] + [1e30, 1e300] * (name != "poisson")
    for parameters in itertools.product(magnitudes, repeat=parameter_sets(name).shape[1]):
        assert not np.isnan(draw(name, *parameters, size=600)).any(), parameters


ABSURD = [np.nan, -np.inf, -1e300, -0.6666666, -0.0, 5e-324, 0.4, 7, 80.5, 1e19, 1e308, np.inf]


def absurd_grid(name):
    return np.array(list(itertools.product(ABSURD, repeat=parameter_sets(name).shape[1])))


def draw_at_every_absurd_parameter():
    for name in NAMES:
        grid = absurd_grid(name)
        for parameters, size in [(grid.T, len(grid)), *((row, 300) for row in grid)]:
            with contextlib.suppress(po.ComputationError):
                draw(name, *parameters, size=size)


def test_absurd_parameters_end_promptly():
    # In a process of its own, since a rejection loop that never ends cannot be interrupted.
    code = f"import {__name__} as here; here.draw_at_every_absurd_parameter()"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize("name", NAMES)
def test_absurd_parameters_spoil_only_their_own_draws(name):
    ordinary, grid = parameter_sets(name)[0], absurd_grid(name)
    places = np.eye(len(ordinary), dtype=bool)
    if draw(name, *ordinary, size=1).dtype == np.int64:
        # Integers have no NaN, so a count whose parameters are outside its domain is refused.
        for place, value in itertools.product(places, [np.nan, -1e300, -0.6666666]):
            with pytest.raises(po.ComputationError, match="outside its domain"):
                draw(name, *np.where(place, value, ordinary), size=300)
        return
    for place in places:
        assert np.isnan(draw(name, *np.where(place, np.nan, ordinary), size=300)).all()
    rows = np.tile(ordinary, (6000, 1))
    rows[::2] = np.resize(grid, (3000, len(ordinary)))
    draws = draw(name, *rows.T, size=len(rows))
    alone = getattr(samplers, name).draw(2, (3000,), tuple(ordinary), 1)
    assert stats.ks_2samp(draws[1::2], alone).pvalue > ALPHA


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("poisson", (1e19,)),
        ("poisson", (np.r_[np.ones(DRAWS - 1), np.nan],)),
        ("binomial", (10, np.nan)),
        ("binomial", (np.nan, 0.9)),
        ("binomial", (10, 1.5)),
        ("negative_binomial", (9e15, 1e-3)),
    ],
)
def test_a_count_that_cannot_be_drawn_is_refused(name, parameters):
    with pytest.raises(po.ComputationError, match="int64"):
        draw(name, *parameters)
