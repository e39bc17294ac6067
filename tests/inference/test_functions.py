"""Models from a user's own log density."""

import math

import numba
import numpy as np
import pytest
from scipy import LowLevelCallable

import posterity as po
from tests.inference.examples import on_reals

REAL = (-np.inf, np.inf)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("bounds", "centre", "sd"),
    [
        (REAL, 116, 3.81),
        ((0, np.inf), 116, 3.81),
        ((-np.inf, 2), -116, 3.81),
        ((1e6, np.inf), 1e6 + 1, 0.01),
        ((-3, 500), 116, 3.81),
        ((-1e12, 1e12), 3, 1e-6),
        ((-1e12, 10), 3, 1e-6),
        ((-10, 1e12), 3, 1e-6),
        ((-500, 700), -490, 0.01),
    ],
)
def test_every_kind_of_bound_has_its_jacobian(bounds, centre, sd, vectorized):
    def log_density(x):
        assert np.all((bounds[0] < x) & (x < bounds[1]))
        return -0.5 * ((x - centre) / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))

    model = po.Model.from_log_density(log_density, {"x": bounds}, vectorized)
    assert model.log_density(x=centre + sd) == log_density(centre + sd)
    assert po.quadrature(model).log_evidence.value == pytest.approx(0, abs=1e-6)
    fit = po.laplace(model, space="natural")
    assert fit.mode[0] == pytest.approx(centre, abs=1e-6 * sd)
    assert fit.cov[0, 0] == pytest.approx(sd**2, rel=1e-5)
    median = po.quantile(po.laplace(model)["x"], 0.5).value
    assert median == pytest.approx(centre, abs=0.05 * sd)
    x = po.quadrature(model)["x"]
    assert po.mean(x).value == pytest.approx(centre, abs=1e-5 * sd)
    assert po.prob(x < centre + sd).value == pytest.approx(0.841344746, abs=1e-6)


@pytest.mark.parametrize("method", [po.map_estimate, po.laplace, po.quadrature, po.importance])
@pytest.mark.parametrize(
    ("function", "vectorized", "error", "message"),
    [
        (lambda x: math.nan, False, po.ComputationError, "NaN at x = "),
        (lambda x: x * np.nan, True, po.ComputationError, "NaN at x = "),
        (lambda x: math.inf, False, po.ComputationError, "infinite at x = "),
        (lambda x: math.log(-1), False, po.ComputationError, "raised ValueError.* at x = "),
        (lambda x: {}["key"], True, po.ComputationError, "raised KeyError.* at x = "),
        (lambda x: [x, x], False, ValueError, r"shape \(2,\) at x = "),
        (lambda x: np.sum(x), True, ValueError, "one value a point"),
        (lambda x: None, False, TypeError, "returned None at x = "),
        (lambda x: -math.inf, False, po.ComputationError, "0 at every point"),
    ],
)
def test_faults_name_the_parameter_values(method, function, vectorized, error, message):
    with pytest.raises(error, match=message):
        method(po.Model.from_log_density(function, {"x": REAL}, vectorized))


@pytest.mark.parametrize("method", [po.laplace, po.quadrature, po.importance])
def test_nan_within_the_bulk_raises(method):
    with pytest.raises(po.ComputationError, match=r"NaN at x0 = \d"):
        method(on_reals(lambda x: np.where(x > 1.5, np.nan, -0.5 * x**2)))


def test_overflow_far_from_the_mass_does_not_stop_a_search():
    model = po.Model.from_log_density(lambda x: 3 * x - math.exp(5 * x), {"x": REAL})
    assert po.map_estimate(model)["x"] == pytest.approx(math.log(0.6) / 5, abs=1e-9)


def test_a_density_that_is_positive_only_far_away_is_found():
    model = on_reals(lambda x: np.where(abs(x - 55) < 5, -((x - 55) ** 2), -np.inf))
    assert po.map_estimate(model)["x0"] == pytest.approx(55)


def test_low_level_callable():
    types = numba.types

    @numba.cfunc(types.float64(types.intc, types.CPointer(types.float64), types.voidptr))
    def log_density(size, x, _):
        return size * math.log(x[0]) - x[0] - 0.5 * (x[1] - 3) ** 2

    bounds = {"rate": (0, np.inf), "mu": REAL}
    model = po.Model.from_log_density(LowLevelCallable(log_density.ctypes), bounds)
    evidence = math.log(2 * math.sqrt(2 * math.pi))
    assert po.quadrature(model).log_evidence.value == pytest.approx(evidence, abs=1e-8)
    assert dict(po.map_estimate(model)) == pytest.approx({"rate": 2, "mu": 3})
    other = numba.cfunc("float64(float64)")(lambda x: x)
    with pytest.raises(ValueError, match="signature"):
        po.Model.from_log_density(LowLevelCallable(other.ctypes), bounds)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"x": (1, 1)}, "must be below"),
        ({"x": (0, np.nan)}, "is missing"),
        ({"x": 3}, "must be a pair"),
        ({"x": (-1e308, 1e308)}, "overflows"),
        ({}, "at least one"),
        ([(0, 1)], "must be a dict"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises((ValueError, TypeError), match=message):
        po.Model.from_log_density(lambda x: 0.0, bounds)
