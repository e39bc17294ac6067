"""The formulas of a family from outside the package need not hold at the ends of its support."""

import numpy as np
from scipy import integrate, special, stats

import posterity as po
from posterity.distributions.family import ScalarFamily
from posterity.distributions.form import POSITIVE, PROBABILITY, form_of
from tests.checks import assert_agrees


class WaldLaw(ScalarFamily):
    """Its textbook cdf is NaN at infinity."""

    centre: float

    bounds = (0.0, np.inf)

    def logpdf(self, x):
        own = -np.log(2 * np.pi * x**3) / 2 - (x / self.centre - 1) ** 2 / (2 * x)
        return np.where((x > 0) & (x < np.inf), own, -np.inf)

    def tail(self, x, upper):
        x, sign = np.maximum(x, 0.0), -1 if upper else 1
        mirrored = np.exp(2 / self.centre) * special.ndtr(-(x / self.centre + 1) / np.sqrt(x))
        return special.ndtr(sign * (x / self.centre - 1) / np.sqrt(x)) + sign * mirrored


class GeometricLaw(ScalarFamily):
    p: float

    bounds, discrete = (0.0, np.inf), True

    def logpdf(self, x):
        return np.log(self.p) + x * np.log1p(-self.p)

    def tail(self, x, upper):
        above = (1 - self.p) ** np.maximum(np.floor(x) + 1, 0)
        return above if upper else 1 - above


def test_tails_take_their_limits():
    arms = [po.Distribution(form_of(WaldLaw, centre=POSITIVE), centre) for centre in (1, 1.2)]
    first, second = stats.invgauss(1), stats.invgauss(1.2)
    wins = integrate.quad(lambda x: first.pdf(x) * second.cdf(x), 0, 200, epsabs=1e-12)[0]
    assert_agrees(po.compare(arms).prob_best, [wins, 1 - wins])


def test_a_count_may_lie_on_its_bound():
    form = form_of(GeometricLaw, p=PROBABILITY)
    model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Distribution(form, p), [0, 3, 0])
    assert_agrees(po.mean(po.fit(model)["p"]), 4 / 8)


def test_mass_that_rounds_onto_a_pole_shows_in_the_error():
    found = po.mean(po.from_scipy(stats.beta(2, 0.5)))
    assert abs(found.value - 0.8) <= found.error < 1e-7
