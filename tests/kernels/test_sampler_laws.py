"""The samplers draw from the right laws, independently."""

import numpy as np
import pytest
from scipy import stats

import posterity as po
from posterity._kernels.random import samplers
from tests.kernels.goodness import ALPHA, Histogram, fit, independence, serial_independence
from tests.kernels.laws import FAMILIES, TRANSFORMED, cycled, parameter_sets

DRAWS = 200_000
SEGMENT = 2**18


@pytest.mark.parametrize(
    ("name", "parameters"), [(name, row) for name, (_, rows) in FAMILIES.items() for row in rows]
)
def test_fit_with_scalar_parameters(name, parameters):
    draws = getattr(samplers, name).draw(1, (DRAWS,), parameters, 1)
    assert fit(draws, FAMILIES[name][0](*parameters)) > ALPHA


@pytest.mark.parametrize("name", FAMILIES)
def test_fit_with_parameters_that_change_at_every_draw(name):
    sets = parameter_sets(name)
    draws = getattr(samplers, name).draw(2, (DRAWS, len(sets)), tuple(sets.T), 1)
    for column, parameters in zip(draws.T, sets, strict=True):
        assert fit(column, FAMILIES[name][0](*parameters)) > ALPHA, parameters


@pytest.mark.parametrize("name", ["gamma", "poisson", "binomial"])
@pytest.mark.parametrize("run", [20, 130])
def test_fit_in_runs_too_short_for_a_table(name, run):
    for parameters in parameter_sets(name):
        columns = tuple(np.full((DRAWS // run, 1), value) for value in parameters)
        draws = getattr(samplers, name).draw(3, (DRAWS // run, run), columns, 1)
        assert fit(draws, FAMILIES[name][0](*parameters)) > ALPHA, parameters


@pytest.mark.parametrize("name", FAMILIES)
def test_draws_are_independent_at_every_lag(name):
    draws = getattr(samplers, name).draw(4, (2**16,), tuple(parameter_sets(name)[1]), 1)
    assert serial_independence(draws) > ALPHA


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("normal", (0, 1)), ("gamma", (1.5, 1)), ("poisson", (40,)), ("beta", (0.6, 0.4))],
)
def test_lanes_segments_and_seeds_are_independent(name, parameters):
    sampler = getattr(samplers, name)
    first, second = sampler.draw(5, (2, SEGMENT), parameters, 1)
    lanes = first.reshape(-1, 8)
    assert independence(first, second) > ALPHA
    assert independence(first, sampler.draw(6, (SEGMENT,), parameters, 1)) > ALPHA
    assert min(independence(lanes[:, 0], lanes[:, lane]) for lane in range(1, 8)) > ALPHA


def test_box_muller_pairs_have_a_uniform_angle_and_a_rayleigh_radius():
    draws = po.Normal(0, 1).sample((1000, 2, 256), rng=7, method="box-muller")
    assert np.array_equal(draws, samplers.box_muller.draw(7, draws.shape, (0, 1), 1))
    x, y = draws.swapaxes(0, 1)  # the two of a pair are half a chunk apart
    angle, radius = np.arctan2(y, x), np.hypot(x, y)
    assert fit(angle, stats.uniform(-np.pi, 2 * np.pi)) > ALPHA
    assert fit(radius, stats.rayleigh()) > ALPHA
    assert independence(angle, radius) > ALPHA


@pytest.mark.parametrize(
    ("name", "parameters", "law", "top", "tail"),
    [("normal", (0, 1), stats.halfnorm, 0.2, 4.0388), ("exponential", (1,), stats.expon, 0.03, 10)],
)
def test_the_top_and_the_tail_of_a_ziggurat(name, parameters, law, top, tail):
    # Few draws land in either, and they take paths of their own.
    rng, near, far = np.random.default_rng(7), [], []
    for _ in range(40):
        draws = getattr(samplers, name).draw(rng, (500_000,), parameters, 1)
        sizes = abs(draws)
        near.append(sizes[sizes < top])
        far.append(draws[sizes > tail])
    near, far = np.concatenate(near), np.concatenate(far)
    assert stats.binomtest(len(near), 20_000_000, law.cdf(top)).pvalue > ALPHA
    assert stats.binomtest(len(far), 20_000_000, law.sf(tail)).pvalue > ALPHA
    assert fit(law.cdf(near) / law.cdf(top), stats.uniform()) > ALPHA
    assert stats.kstest(law.sf(abs(far)) / law.sf(tail), "uniform").pvalue > ALPHA
    assert stats.binomtest(int(sum(far < 0)), len(far), 0.5 * (name == "normal")).pvalue > ALPHA


@pytest.mark.parametrize("chance", [0, 1e-3, 0.2, 0.5])
@pytest.mark.parametrize("means", [(10, 15), (15, 100), (100, 1e5)])
def test_large_counts_are_the_exact_quantiles_of_the_normal_draws(chance, means):
    # A test of fit could not see one count in a million that is off by one.
    mean = np.geomspace(*means, 100_000)
    if chance:
        name, family, parameters = "binomial", stats.binom, (np.ceil(mean / chance), chance)
    else:
        name, family, parameters = "poisson", stats.poisson, (mean,)
    counts = getattr(samplers, name).draw(1, mean.shape, parameters, 1)
    z = samplers.normal.draw(1, mean.shape, (0, 1), 1)
    assert (family.cdf(counts - 1, *parameters) < stats.norm.cdf(z)).all()
    assert (family.cdf(counts, *parameters) >= stats.norm.cdf(z)).all()


@pytest.mark.parametrize("name", TRANSFORMED)
def test_transformed_samplers_give_the_same_draws(name):
    plain, transform = TRANSFORMED[name]
    parameters = cycled(name, 5000)
    draws = getattr(samplers, plain).draw(8, (5000,), parameters, 1)
    transformed = getattr(samplers, name).draw(8, (5000,), parameters, 1)
    exact = abs(draws - 1) > 1e-3  # nearer to 1, a logit magnifies the draw's rounding
    np.testing.assert_allclose(transformed[exact], transform(draws[exact]), rtol=1e-12, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters", "per_draw"),
    [
        *[("normal", (0, 1), False), ("exponential", (1,), False)],
        *[("gamma", (shape, 1), False) for shape in (0.3, 2, 68)],
        *[("beta", shapes, False) for shapes in ((442, 420), (0.5, 2), (0.4, 0.9))],
        *[("poisson", (12,), False), ("poisson", (12,), True), ("poisson", (9,), True)],
        *[("binomial", (860, 0.51), False), ("binomial", (40, 0.3), True)],
        ("binomial", (20, 0.5), True),
    ],
)
def test_fit_of_a_billion_draws(name, parameters, per_draw):
    histogram = Histogram(FAMILIES[name][0](*parameters), 10**9)
    if per_draw:
        parameters = tuple(np.full(1000, value) for value in parameters)
    rng = np.random.default_rng(9)
    for _ in range(1000):
        histogram.add(getattr(samplers, name).draw(rng, (1000, 1000), parameters, 1))
    assert histogram.p_value() > ALPHA
