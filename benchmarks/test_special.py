"""posterity.special against scipy.special, which checks nothing and cancels at large arguments."""

import numpy as np
import pytest
from scipy import special

import posterity as po

PAIRS = {
    "lgamma": (lambda x, _: po.special.lgamma(x), lambda x, _: special.gammaln(x)),
    "lbeta": (po.special.lbeta, special.betaln),
    "log_rising_factorial": (
        po.special.log_rising_factorial,
        lambda x, n: special.gammaln(x + n) - special.gammaln(x),
    ),
}


@pytest.mark.parametrize(("size", "goal"), [(1, 0), (100, 1), (10**4, 2), (10**7, 2)])
@pytest.mark.parametrize("name", PAIRS)
def test_special_function(race, name, size, goal):
    x, y = 10 ** np.random.default_rng(0).uniform(-1, 4, (2, size))
    ours, theirs = PAIRS[name]
    rivals = {"scipy.special": (lambda: theirs(x, y), goal)}
    race(f"{name}, {size:,} values", lambda: ours(x, y), rivals, np.allclose)
