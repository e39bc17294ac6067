"""Each group's own rate or effect, as a Variable that is drawn jointly with a fit."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from .._typing import Array, Numbers
from ..distributions import Beta, Distribution, Gamma, Normal
from ..distributions.beta import BetaLaw
from ..distributions.family import ScalarFamily
from ..distributions.gamma import GammaLaw
from ..distributions.normal import NormalLaw
from ..graph.law import Law, Values
from ..inference.fit import Fit
from ..inference.quadrature.posterior import GridPosterior
from .groups_law import GroupsLaw
from .groups_mixture import Conjugate, Mixtures


class Groups(Distribution):
    """A conjugate posterior given the fit's two parameters, whose marginal law may be known."""

    conjugate: ClassVar[Conjugate]
    _integrated: GroupsLaw | None = None

    @classmethod
    def of(cls, fit: Fit, observed: Numbers, size: Numbers) -> Groups:
        """A `size` of 0 means no data: the population itself."""
        location, spread = (fit[name] for name in fit.names)
        groups = cls._build(*cls.conjugate.update(location, spread, observed, size))
        if isinstance(fit.joint, GridPosterior):
            mixtures = Mixtures(cls.conjugate, fit.joint, np.ravel(observed), np.ravel(size))
            groups._integrated = GroupsLaw(mixtures, np.arange(groups.size).reshape(groups.shape))
        return groups

    @classmethod
    def _build(cls, *parameters: Any) -> Groups:
        return cls(*parameters)

    def marginal(self) -> Law | None:
        return self._integrated

    def marginal_at(self, positions: Array) -> Law | None:
        return None if self._integrated is None else self._integrated.take(positions)


class BetaConjugate(Conjugate):
    law = BetaLaw

    def update(self, eta: Any, precision: Any, successes: Any, trials: Any) -> tuple[Any, Any]:
        return precision * eta + successes, precision * (1 - eta) + (trials - successes)

    def variance_function(self, mean: Values) -> Values:
        return np.maximum(mean * (1 - mean), 1e-300)

    def matching(self, mean: Values, sd: Values) -> ScalarFamily:
        precision = np.fmax(mean / sd * ((1 - mean) / sd) - 1, 1e-17)
        return self.law(np.fmax(precision * mean, 1e-300), np.fmax(precision * (1 - mean), 1e-300))


class GammaConjugate(Conjugate):
    law = GammaLaw

    def update(self, mean: Any, shape: Any, events: Any, exposure: Any) -> tuple[Any, Any]:
        return shape + events, shape / mean + exposure

    def variance_function(self, mean: Values) -> Values:
        return mean

    def matching(self, mean: Values, sd: Values) -> ScalarFamily:
        return self.law(np.square(mean / sd), mean / sd / sd)


class NormalConjugate(Conjugate):
    law = NormalLaw

    def update(self, mu: Any, tau: Any, estimate: Any, over_se: Any) -> tuple[Any, Any]:
        ratio = tau * over_se
        gain = np.hypot(1.0, ratio)
        return mu / gain / gain + (ratio / gain) ** 2 * estimate, tau / gain

    def variance_function(self, mean: Values) -> Values:
        return np.ones_like(mean)

    def matching(self, mean: Values, sd: Values) -> ScalarFamily:
        return self.law(mean, sd)


class BetaGroups(Groups, Beta):
    conjugate = BetaConjugate()


class GammaGroups(Groups, Gamma):
    conjugate = GammaConjugate()

    @classmethod
    def _build(cls, *parameters: Any) -> Groups:
        return cls(parameters[0], rate=parameters[1])


class NormalGroups(Groups, Normal):
    conjugate = NormalConjugate()
