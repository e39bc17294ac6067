"""The partial derivatives of every kernel, against mpmath's derivatives of its formula."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import posterity.distributions.partials  # noqa: F401
from posterity._kernels.distributions import densities, likelihoods, tails
from posterity.graph.operations import OPERATIONS, zero
from tests.distributions.families import FAMILIES, gamma, lbeta, normal


def log_expit(u):
    return -mp.log1p(mp.exp(-u))


def logit_beta(u, a, b):
    return a * log_expit(u) + b * log_expit(-u) - lbeta(a, b)


def binomial_logit(u, successes, failures):
    return successes * log_expit(u) + failures * log_expit(-u)


def log_between(below_lower, below_upper, above_lower, above_upper):
    pair = (below_upper, below_lower) if below_upper < above_lower else (above_lower, above_upper)
    return mp.log(mp.exp(pair[0]) - mp.exp(pair[1]))


def of(name):
    return FAMILIES[name].log_density


LOGITS = [(0.3, 2, 5), (-800, 0.01, 3), (40, 3, 0.5), (-1.0986, 1e6, 3e6)]
KERNELS = {
    densities.uniform: (of("Uniform"), [(0.5, -1, 3)]),
    densities.normal: (normal, [(0.3, 1.5, 2), (1e5, 0, 1e-3)]),
    densities.lognormal: (of("LogNormal"), [(0.3, 1.5, 2), (1e-200, 0, 30)]),
    densities.student_t: (of("StudentT"), [(0.3, 4, 1, 2), (1e9, 0.2, 0, 1), (3, 1e5, 0, 1)]),
    densities.half_cauchy: (of("HalfCauchy"), [(0.3, 2), (1e9, 0.1)]),
    densities.pareto: (of("Pareto"), [(3, 1.5, 2)]),
    densities.exponential: (of("Exponential"), [(0.3, 2)]),
    densities.weibull: (of("Weibull"), [(0.3, 1.5, 2), (1e-100, 0.1, 1e50), (5, 40, 4.9)]),
    densities.gamma: (gamma, [(0.3, 1.5, 2), (1e-200, 1e-3, 1e-3), (1.001, 1e6, 1e6), (3, 10, 2)]),
    densities.inverse_gamma: (of("InverseGamma"), [(0.3, 1.5, 2), (1e100, 1e-3, 1e-3)]),
    densities.beta: (of("Beta"), [(0.3, 1.5, 2), (1e-200, 0.01, 30), (0.2501, 1e6, 3e6)]),
    densities.log_gamma: (
        lambda u, a: a * u - mp.exp(u) - mp.loggamma(a),
        [(0.3, 2), (-900, 0.01)],
    ),
    densities.logit_beta: (logit_beta, LOGITS),
    densities.beta_at_logit: (
        lambda u, a, b: logit_beta(u, a, b) - binomial_logit(u, 1, 1),
        LOGITS,
    ),
    densities.poisson: (of("Poisson"), [(3, 2.5), (0, 1e-300)]),
    densities.binomial: (of("Binomial"), [(3, 10, 0.2), (0, 5, 1e-300), (5, 5, 0.999)]),
    densities.negative_binomial: (
        of("NegativeBinomial"),
        [(3, 4, 0.5), (0, 1e9, 0.1), (7, 4, 1e6)],
    ),
    densities.beta_binomial: (
        of("BetaBinomial"),
        [(3, 10, 0.5, 2), (0, 9, 1e-5, 3), (4, 9, 1e5, 2e5)],
    ),
    likelihoods.binomial_logit: (binomial_logit, LOGITS),
    likelihoods.binomial_logit_ratio: (binomial_logit, LOGITS),
    likelihoods.poisson_log: (lambda u, k: k * u - mp.exp(u), [(0.3, 4), (-800, 2)]),
    likelihoods.poisson_log_ratio: (lambda u, k: k * u - mp.exp(u), [(14, 1e6), (-800, 2)]),
    likelihoods.log1p_over: (
        lambda z, rate: mp.log1p(rate * z) / rate,
        [(0.3, 2), (3, -0.3), (2, 1e-9), (-2, 4.9e-4), (-2, 5.1e-4)],
    ),
    likelihoods.gamma_sample: (
        lambda a, rate, mean, spread: gamma(mean, a, rate) - a * spread,
        [(0.3, 2, 1.1, 0.7), (1e4, 2e4, 0.51, 1e-4)],
    ),
    likelihoods.log_hazard_cdf: (lambda u: mp.log(-mp.expm1(-mp.exp(u))), [(0.3,), (-800,), (3,)]),
    likelihoods.log_between: (log_between, [(-3, -2, -0.05, -0.15), (-0.15, -0.05, -2, -3)]),
    likelihoods.log_ratio: (lambda a, b: mp.log(a / b), [(3, 7)]),
    likelihoods.log_quotient: (lambda x, scale, log_scale: mp.log(x) - log_scale, [(3, 1, 0)]),
    likelihoods.clipped_product: (lambda a, b: a * b, [(3, -7)]),
    likelihoods.guard: (lambda x, floor, most: x, [(0.3, 0, 1)]),
}


def beta_tail(x, y, a, b, upper):
    if x > 0.9:
        x, a, b, upper = y, b, a, not upper
    lower = mp.betainc(a, b, 0, x, regularized=True)
    return 1 - lower if upper else lower


def gamma_tail(x, a, upper):
    return mp.gammainc(a, *((x, mp.inf) if upper else (0, x)), regularized=True)


def student_t_tail(x, df, loc, scale, upper):
    t = (x - loc) / scale
    smaller = beta_tail(df / (df + t * t), t * t / (df + t * t), df / 2, 0.5, False) / 2
    return smaller if (t > 0) == upper else 1 - smaller


def count_tail(name):
    def tail(k, *rest):
        *parameters, upper = rest
        lower = mp.fsum(mp.exp(of(name)(j, *parameters)) for j in range(int(k) + 1))
        return 1 - lower if upper else lower

    return tail


TAILS = {
    tails.normal: (
        lambda x, mean, sd, upper: mp.ncdf((mean - x if upper else x - mean) / sd),
        [(0.3, 1.5, 2), (-9, 0, 1)],
    ),
    tails.half_normal: (
        lambda x, scale, upper: (mp.erfc if upper else mp.erf)(x / scale / mp.sqrt(2)),
        [(0.3, 2), (9, 1)],
    ),
    tails.half_cauchy: (
        lambda x, scale, upper: mp.atan(scale / x if upper else x / scale) / (mp.pi / 2),
        [(0.3, 2), (1e9, 1)],
    ),
    tails.double_exponential: (
        lambda x, loc, scale, upper: abs((not upper) - mp.exp((loc - x) / scale) / 2),
        [(1.3, 1, 2), (9, 0, 1)],
    ),
    tails.student_t: (
        student_t_tail,
        [(0.3, 4, 1, 2), (1e9, 0.2, 0, 1), (3, 900, 0, 1), (2, 1, 0, 1)],
    ),
    tails.gamma: (
        lambda x, a, rate, upper: gamma_tail(x * rate, a, upper),
        [(0.3, 1.5, 2), (0.01, 1e-3, 1), (3, 2, 1), (2, 2, 1), (1.01, 5e3, 5e3), (40, 3.5, 1)],
    ),
    tails.log_gamma: (
        lambda u, a, upper: gamma_tail(mp.exp(u), a, upper),
        [(0.3, 2), (-900, 0.01), (2, 0.2)],
    ),
    tails.beta: (
        lambda x, a, b, upper: beta_tail(x, 1 - x, a, b, upper),
        [
            (0.3, 1.5, 2),
            (0.8, 3, 2),
            (0.5, 1, 1),
            (1e-9, 0.01, 30),
            (0.26, 300, 900),
            (0.01, 2, 800),
        ],
    ),
    tails.logit_beta: (
        lambda u, a, b, upper: beta_tail(mp.exp(log_expit(u)), mp.exp(log_expit(-u)), a, b, upper),
        LOGITS[:3],
    ),
    tails.poisson: (count_tail("Poisson"), [(3, 2.5), (0, 1e-9), (40, 9)]),
    tails.binomial: (count_tail("Binomial"), [(3, 10, 0.2), (0, 1, 1e-9), (40, 90, 0.7)]),
    tails.negative_binomial: (
        count_tail("NegativeBinomial"),
        [(3, 4, 0.5), (0, 1e3, 2), (7, 4, 90)],
    ),
}


def check(kernel, formula, points, flags=()):
    """Compares slopes in the log of each operand, which is how a model moves it."""
    operands = [*np.array(points, float).T, *flags]
    for place, partial in enumerate(OPERATIONS[kernel].partials):
        if partial is zero:
            continue
        expected = []
        for point in points:
            with mp.workdps(60):
                step = mp.mpf(point[place] or 1) * 1e-18
                moved = [
                    [mp.mpf(x) + (i == place) * by for i, x in enumerate(point)]
                    for by in (step, -step)
                ]
                expected.append((formula(*moved[0]) - formula(*moved[1])) / (2 * step))
        size = np.where(operands[place] == 0, 1, np.abs(operands[place]))
        with np.errstate(all="ignore"):
            found = partial(kernel(*operands), *operands)
        assert_allclose(
            found * size,
            np.array(expected, float) * size,
            rtol=1e-9,
            atol=1e-14,
            err_msg=f"by operand {place}",
        )


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_densities_and_likelihoods(kernel):
    check(kernel, *KERNELS[kernel])


@pytest.mark.parametrize(("upper", "log"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("kernel", TAILS, ids=lambda kernel: kernel.__name__)
def test_tails(kernel, upper, log):
    tail, points = TAILS[kernel]
    outer = mp.log if log else mp.mpf
    check(kernel, lambda *point: outer(tail(*point, upper)), points, (1.0 * upper, 1.0 * log))


def test_every_kernel_is_checked():
    kernels = {
        each
        for module in (densities, likelihoods, tails)
        for each in vars(module).values()
        if isinstance(each, np.ufunc)
    }
    by_formula = {likelihoods.expit, likelihoods.log_expit}
    by_formula |= {densities.half_normal, densities.double_exponential}
    assert kernels - {*KERNELS, *TAILS} == by_formula


@pytest.mark.parametrize("kernel", TAILS, ids=lambda kernel: kernel.__name__)
def test_a_tail_is_flat_at_an_infinite_end(kernel):
    for x, upper, log in itertools.product([-np.inf, np.inf], [0.0, 1.0], [0.0, 1.0]):
        operands = np.array([x, *TAILS[kernel][1][0][1:], upper, log])
        with np.errstate(all="ignore"):
            slopes = [each(kernel(*operands), *operands) for each in OPERATIONS[kernel].partials]
        assert not np.any(slopes)
