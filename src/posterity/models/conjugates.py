"""The three populations of groups, each in terms of a location and a spread."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from .._typing import Floats, Numbers
from ..distributions.beta import BetaLaw
from ..distributions.gamma import GammaLaw
from ..distributions.normal import NormalLaw

# What was observed, and its trials, exposure or standard error. A size of 0 means no data.
Data = tuple[Numbers, Numbers]
ConjugateLaw = BetaLaw | GammaLaw | NormalLaw


class Conjugate(ABC):
    """`given` uses only ufuncs, so its location and spread may be Variables too."""

    @abstractmethod
    def population(self, location: Numbers, spread: Numbers, /) -> ConjugateLaw: ...

    @abstractmethod
    def matching(self, mean: Floats, sd: Floats) -> ConjugateLaw:
        """The member of the family with these moments."""

    @abstractmethod
    def variance_function(self, mean: Floats) -> Floats:
        """What the variance is proportional to, among posteriors from equally much data."""

    def given(
        self, location: Numbers, spread: Numbers, observed: Numbers, size: Numbers
    ) -> ConjugateLaw:
        """A group's posterior at these parameters."""
        return self.population(location, spread).updated(observed, size)

    def pooled(self, earlier: Data, later: Data) -> Data:
        """The data that say as much about a group as these two together."""
        return earlier[0] + later[0], earlier[1] + later[1]


class BetaConjugate(Conjugate):
    def population(self, eta: Numbers, precision: Numbers) -> BetaLaw:
        return BetaLaw(precision * eta, precision * (1 - eta))

    def matching(self, mean: Floats, sd: Floats) -> BetaLaw:
        precision = np.fmax(mean / sd * ((1 - mean) / sd) - 1, 1e-17)
        return BetaLaw(np.fmax(precision * mean, 1e-300), np.fmax(precision * (1 - mean), 1e-300))

    def variance_function(self, mean: Floats) -> Floats:
        return np.maximum(mean * (1 - mean), 1e-300)


class GammaConjugate(Conjugate):
    def population(self, mean: Numbers, shape: Numbers) -> GammaLaw:
        return GammaLaw(shape, shape / mean)

    def matching(self, mean: Floats, sd: Floats) -> GammaLaw:
        return GammaLaw(np.square(mean / sd), mean / sd / sd)

    def variance_function(self, mean: Floats) -> Floats:
        return mean


class NormalConjugate(Conjugate):
    def population(self, mu: Numbers, tau: Numbers) -> NormalLaw:
        return NormalLaw(mu, tau)

    def matching(self, mean: Floats, sd: Floats) -> NormalLaw:
        return NormalLaw(mean, sd)

    def variance_function(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def given(self, mu: Numbers, tau: Numbers, estimate: Numbers, se: Numbers) -> ConjugateLaw:
        return super().given(mu, tau, estimate, se) if np.all(se) else NormalLaw(mu, tau)

    def pooled(self, earlier: Data, later: Data) -> Data:
        both = NormalLaw(*earlier).updated(*later) if np.all(earlier[1]) else NormalLaw(*later)
        return both.loc, both.sd
