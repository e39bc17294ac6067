"""Evidence of awkward densities, and the refusals."""

import signal
import threading
import time

import numpy as np
import pytest
from numpy import log
from scipy import integrate, special, stats

import posterity as po
from tests.inference import examples
from tests.inference.quadrature.known import POSITIVE, REAL, UNIT, model_of

LOG_2PI = log(2 * np.pi)
normal = stats.norm.logpdf


def assert_evidence(model, truth, rtol=None):
    evidence = po.quadrature(model, rtol).log_evidence
    assert abs(evidence.value - truth) <= evidence.error <= 2 * (rtol or 1e-8)


@pytest.mark.parametrize("bounds", [POSITIVE, REAL, (0, 1e12)])
@pytest.mark.parametrize(("mean", "sd"), [(116, 3.81), (1e6, 10), (1e-6, 1e-9)])
def test_a_narrow_peak_far_from_the_origin(mean, sd, bounds):
    assert_evidence(model_of(lambda x: normal(x, mean, sd), x=bounds), 0)


@pytest.mark.parametrize("power", [0.5, 0.2, 0.03])
@pytest.mark.parametrize("end", [0, 1, -5, 1000])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_singularity_at_a_bound(power, end, side):
    def singular(x):
        return (power - 1) * log(side * (x - end))

    assert_evidence(model_of(singular, x=sorted([end, end + side])), -log(power))
    one_sided = model_of(lambda x: singular(x) - abs(x - end), x=sorted([end, side * np.inf]))
    assert_evidence(one_sided, special.gammaln(power))


def test_part_of_a_singular_beta_density():
    model = model_of(lambda x: stats.beta.logpdf(x, 0.05, 3), x=(0, 0.0005))
    assert_evidence(model, log(0.735937589811175))


@pytest.mark.parametrize("shape", np.geomspace(1e-6, 1e-3, 7))
def test_no_events_under_a_vague_gamma_prior(shape):
    for rate in shape, 1:
        model = po.Model({"r": po.Gamma(shape, rate=rate)}, lambda r: po.Poisson(r), [0, 0, 0])
        assert_evidence(model, shape * log(rate / (rate + 3)))


SHAPES = {
    "mass below the least double": (
        model_of(lambda x: -0.999 * log(x) - x, x=POSITIVE),
        special.gammaln(0.001),
    ),
    "singular corner": (
        model_of(lambda x, y: -0.8 * log(1 - x) - 0.5 * log(y * (1 - y)), x=UNIT, y=UNIT),
        log(5 * np.pi),
    ),
    "flat top": (
        model_of(lambda x, y: -(x**4) - y**8, x=REAL, y=REAL),
        log(4) + special.gammaln([1.25, 1.125]).sum(),
    ),
    "kink at the mode": (model_of(lambda x: -abs(x), x=REAL), log(2)),
    "funnel": (model_of(lambda x, v: normal(v) + normal(x, 0, np.exp(v)), x=REAL, v=REAL), 0),
    "correlated at the mode, with a heavy tail": (
        model_of(
            lambda x, v: -np.exp(-v) - v + normal(x, v, np.exp(v / 2)),
            x=REAL,
            v=REAL,
        ),
        0,
    ),
    "thin banana": (
        model_of(lambda x, y: -((1 - x) ** 2) - 100 * (y - x * x) ** 2, x=REAL, y=REAL),
        log(np.pi / 10),
    ),
    "ring": (
        model_of(lambda x, y: -((x * x + y * y - 9) ** 2) / 2, x=REAL, y=REAL),
        log(np.pi) + LOG_2PI / 2,
    ),
    "cross": (
        model_of(lambda x, y: -(x * x + y * y) / 2 - 50 * (x * y) ** 2, x=REAL, y=REAL),
        log(special.k0e(1 / 400) / 10) + LOG_2PI / 2,
    ),
    "trough at the start": (examples.two_normals(-2, 2), 0),
    "distant modes": (examples.two_normals(50, -100, sd=0.1), 0),
    "spike in a slab": (
        model_of(
            lambda x, y: np.logaddexp(normal([x, y], 0, 1e-4).sum(0), normal([x, y]).sum(0)),
            x=REAL,
            y=REAL,
        ),
        log(2),
    ),
    "unlike scales": (examples.gaussian([0, 1e9], [1e-6, 1e9], [[1, 0.9999], [0.9999, 1]]), 0),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes(shape):
    assert_evidence(*SHAPES[shape])


def test_many_slanting_modes():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 12, 15)
    y = rng.normal(0.7 * np.sin(2.3 * x))
    priors = {"w": po.Uniform(0, 10), "phase": po.Uniform(0, 2 * np.pi)}
    model = po.Model(priors, lambda w, phase: po.Normal(0.7 * np.sin(w * x + phase), 1), y)
    nodes, weights = special.roots_sh_legendre(1000)
    phases = np.arange(48)[:, None, None] * (2 * np.pi / 48)
    logs = normal(y, 0.7 * np.sin(10 * nodes[:, None] * x + phases)).sum(axis=-1)
    assert_evidence(model, special.logsumexp(logs, b=weights / 48))


@pytest.mark.parametrize("sds", [3, 3.5, 4, 4.3, 4.6, 5, 5.5])
def test_a_kink_in_the_tail(sds):
    centre = sds + 1
    model = model_of(lambda x, y: normal(x, centre) - abs(x) + normal(y), x=REAL, y=REAL)
    sides = np.array([-centre, centre])
    assert_evidence(model, special.logsumexp(sides + 0.5 + special.log_ndtr(-sides - 1)))


@pytest.mark.parametrize(("sds", "rtol"), [(1, 1e-3), (4.7, None), (5, None), (5.5, None)])
def test_a_wall_in_the_tail(sds, rtol):
    def cut_off(x, y):
        return np.where(x > -sds, -(x * x + y * y) / 2, -np.inf)

    assert_evidence(model_of(cut_off, x=REAL, y=REAL), LOG_2PI + special.log_ndtr(sds), rtol)


@pytest.mark.parametrize("rtol", [0.1, 1e-3, 1e-6, 1e-12])
def test_the_tolerance_is_met(rtol):
    assert_evidence(model_of(lambda x, y: normal(x, y) + log(y) - y, x=REAL, y=POSITIVE), 0, rtol)


def regression(a, b, sigma):
    return -2 * log(sigma) - ((1 - a) ** 2 + (3 - a - b) ** 2) / (2 * sigma**2)


@pytest.mark.parametrize(
    "model",
    [
        model_of(lambda x: -2 * log(x), x=UNIT),
        model_of(lambda x: -log(1 - x), x=UNIT),
        model_of(lambda x: -np.log1p(x * x) / 2, x=REAL),
        model_of(lambda x, y: -np.log1p(x * x + y * y), x=REAL, y=REAL),
        model_of(lambda x, y: np.logaddexp(-x * x, -15) - y * y, x=REAL, y=REAL),
        model_of(lambda x, y: -((x - y) ** 2), x=REAL, y=REAL),
        model_of(regression, a=REAL, b=REAL, sigma=POSITIVE),
    ],
)
def test_improper_posteriors_are_refused(model):
    with pytest.raises(po.ComputationError, match="improper"):
        po.quadrature(model)


def test_mass_beyond_doubles_is_not_guessed():
    model = model_of(lambda x: -log(x) - 2 * log(-log(x)), x=(0, 0.5))
    with pytest.raises(po.ComputationError, match="reach of doubles as x approaches 0"):
        po.quadrature(model)


def test_a_tolerance_out_of_reach_is_refused():
    with pytest.raises(po.ComputationError, match="did not reach rtol = 1e-08"):
        po.quadrature(model_of(lambda x: np.where(x > -1, -x * x, -np.inf), x=REAL))
    rounded = model_of(lambda x: 1e9 - x * x, x=REAL)
    with pytest.raises(po.ComputationError, match="rounding"):
        po.quadrature(rounded, rtol=1e-8)
    evidence = po.quadrature(rounded).log_evidence
    assert abs(evidence.value - 1e9 - log(np.pi) / 2) <= evidence.error < 1e-5


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"must be a po\.Model"):
        po.quadrature(po.Normal(0, 1))
    with pytest.raises(ValueError, match="1 to 3 parameters, but this model has 4"):
        po.quadrature(examples.gaussian(np.zeros(4), np.ones(4), np.eye(4)))
    for rtol in (0, -1e-8, 1, np.nan):
        with pytest.raises(ValueError, match="rtol"):
            po.quadrature(examples.hamburgers(), rtol)


def test_a_nan_among_the_nodes_is_named():
    with pytest.raises(po.ComputationError, match="NaN at x = "):
        po.quadrature(model_of(lambda x: np.where(x > 4, np.nan, -x * x / 2), x=REAL))


def test_an_interrupt_ends_a_long_fit():
    # With a compiled density, this takes many seconds to reach the limit on nodes.
    priors = {"a": po.Normal(0, 1), "b": po.Normal(0, 1)}
    x = np.linspace(0, 1, 5000)
    model = po.Model(priors, lambda a, b: po.StudentT(3, (abs(a) + abs(b)) * x, 100), x)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        po.quadrature(model)
    assert time.monotonic() - start < 10


def test_fit_takes_kinks_on_a_small_grid_at_a_looser_tolerance():
    y = np.array([-1.2, 0.1, 0.4, 2.0, 3.5])
    model = po.Model({"m": po.Flat(), "s": po.Flat(0)}, lambda m, s: po.DoubleExponential(m, s), y)
    # The scale integrates out to 3! / (2**5 sum(|y - m|)**4).
    parts = [
        integrate.quad(lambda m: 6 / 32 / np.abs(y - m).sum() ** 4, *ends, epsrel=1e-12)[0]
        for ends in zip([-np.inf, *y], [*y, np.inf], strict=True)
    ]
    fit = po.fit(model)
    assert (fit.method, fit.log_evidence.evaluations < 2**18) == ("quadrature", True)
    assert abs(fit.log_evidence.value - np.log(sum(parts))) <= fit.log_evidence.error <= 1e-5
    below = po.prob(fit["m"] <= y[2])
    assert abs(below.value - sum(parts[:3]) / sum(parts)) <= below.error < 1e-4


def test_a_density_with_a_jump_is_a_distribution():
    step = po.Density(lambda x: np.where(x > 0, -x, 2 * x - 1))
    left = np.exp(-1) / 2
    for found, right in (po.prob(step <= 0), left), (po.mean(step), 1 - left / 2):
        assert abs(found.value - right / (1 + left)) <= found.error < 1e-3


def test_a_costly_leaning_grid_gives_way_to_an_upright_one():
    rng = np.random.default_rng(109)
    model = po.models.normal_normal(rng.normal(size=5), rng.uniform(0.3, 2, 5))
    assert po.std(po.fit(model)["mu"]).evaluations < 100_000
