"""Right answers from mpmath, and the check that an error covers the distance to them."""

import mpmath as mp
import numpy as np

import posterity as po


def gamma(shape, rate=1):
    return po.Gamma(shape, rate=rate)


def assert_right(estimate, truth, method="quadrature", rtol=1e-9):
    """The error covers the truth, up to rounding, and is itself small."""
    truth = np.array(truth, float)
    assert estimate.method == method
    assert estimate.shape == truth.shape
    slack = 1e-11 if method == "exact" else 1e-14
    assert np.all(np.abs(estimate.value - truth) <= estimate.error + slack * np.abs(truth)), (
        estimate,
        truth,
    )
    assert np.all(estimate.error <= rtol * np.abs(truth)), estimate


def beta_cdf(a, b, x):
    """By the series of positive terms, from the nearer end."""
    a, b, x = map(mp.mpf, (a, b, x))
    if x <= 0 or x >= 1:
        return mp.mpf(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(b, a, 1 - x)
    term, total, n = mp.mpf(1), 0, 0
    while term > mp.eps * total:
        total, term, n = total + term, term * x * (a + b + n) / (a + 1 + n), n + 1
    return total * x**a * (1 - x) ** b / (a * mp.beta(a, b))


def gamma_ratio_below(a, b, ratio):
    """P(X / Y <= ratio) for gammas of rate 1."""
    with mp.workdps(70):
        ratio = mp.mpf(ratio)
        return beta_cdf(a, b, ratio / (1 + ratio))


def beta_exceeds(a, b, c, d):
    """P(Beta(a, b) > Beta(c, d)) for a whole number a, as a finite sum."""
    with mp.workdps(40):
        b, c, d = map(mp.mpf, (b, c, d))
        term, total = mp.beta(c, b + d) / mp.beta(c, d), 0
        for i in range(a):
            total, term = total + term, term * (b + i) * (c + i) / ((i + 1) * (b + c + d + i))
        return total
