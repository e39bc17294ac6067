"""Three models of groups that are drawn from one population, with the groups integrated out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._inputs import POSITIVE, common_shape, numbers
from .._kernels.groups.group_sums import BetaBinomialSum, GammaPoissonSum, NormalNormalSum
from .._kernels.tape.target import Term
from .._typing import Floats, Numbers, Numeric
from ..distributions import BetaBinomial, Distribution, LogNormal, NegativeBinomial, Normal
from ..distributions.updates import events_and_exposure, successes_and_trials
from ..graph import Variable
from ..inference.fit import Fit
from ..model.model import Model
from ..model.priors import Density, Prior, Priors
from .groups import BetaGroups, GammaGroups, NormalGroups

Replacements = Mapping[str, Prior] | None


def _flat(x: Any) -> float:
    return 0.0


def _flat_in_logit(eta: Any) -> Any:
    return -np.log(eta * (1 - eta))


def _uniform_shrinkage(precision: Any) -> Any:
    return -2 * np.log1p(precision)


def _half_cauchy(scale: float, x: Any) -> Any:
    return math.log(2 / math.pi * scale) - 2 * np.log(np.hypot(scale, x))


# Under it 1 / (1 + x), the share of the variance that lies between groups, is uniform.
UNIFORM_SHRINKAGE = Density(_uniform_shrinkage, low=0, normalized=True)
FLAT_IN_LOGIT = Density(_flat_in_logit, 0, 1)


@lru_cache(maxsize=4)
def _default_priors(**priors: Prior) -> Priors:
    """Reading the priors would take longer than all the rest of building a small model."""
    return Priors(priors)


def _columns(**given: Numbers) -> list[Floats]:
    """Read-only contiguous copies with one entry a group."""
    shape = common_shape(given) or (1,)
    if len(shape) > 1 or not shape[0]:
        raise ValueError(
            f"{' and '.join(given)} need one entry for each group, but have the shape {shape}"
        )
    columns = np.empty((len(given), *shape))
    columns[0], columns[1] = given.values()
    columns.flags.writeable = False
    return list(columns)


class GroupModel(Model):
    """A model of two parameters: where the population of groups lies, and how much it varies."""

    def _choose_priors(
        self,
        defaults: dict[str, Prior],
        given: Replacements,
        guesses: list[tuple[float, float] | None],
        pooled: tuple[float, float],
    ) -> None:
        """The defaults' supports are the widest allowed. `guesses` are (value, spread) pairs.

        `pooled` is that pair for the first parameter if all groups were alike.
        """
        if given is not None and not (
            isinstance(given, Mapping) and given.keys() <= defaults.keys()
        ):
            raise ValueError(f"priors must be a dict whose names are among {list(defaults)}")
        self._adopt(Priors({**defaults, **given}) if given else _default_priors(**defaults))
        for row, (coordinate, guess) in enumerate(zip(self._coordinates, guesses, strict=True)):
            low, high = defaults[coordinate.name].support
            if coordinate.low < low or coordinate.high > high:
                raise ValueError(
                    f"the prior of {coordinate.name} must lie within {low:g} to {high:g}"
                )
            if guess and coordinate.low < guess[0] < coordinate.high:
                self._guesses[row] = coordinate.guess(*guess)
        self._neck = self._coordinates[0].guess(*pooled)


class BetaBinomialModel(GroupModel):
    """Group i has the rate Beta(K eta, K (1 - eta)), and successes[i] of trials[i]."""

    def __init__(self, successes: Numeric, trials: Numeric, priors: Replacements) -> None:
        successes, trials = successes_and_trials(successes, trials)
        self.successes, self.trials = _columns(successes=successes, trials=trials)
        self.data, total = self.successes, float(self.trials.sum())
        if not total:
            raise ValueError("trials are all 0, so there is nothing to learn from")
        pooled = (float(self.successes.sum()) + 0.5) / (total + 1)
        precision = math.sqrt(total / len(self.trials))
        self._choose_priors(
            {"eta": FLAT_IN_LOGIT, "K": UNIFORM_SHRINKAGE},
            priors,
            [(pooled, pooled * (1 - pooled) / 2), (precision, 2 * precision)],
            (pooled, math.sqrt(pooled * (1 - pooled) / total)),
        )

    def _likelihood_terms(self) -> list[Term]:
        return [BetaBinomialSum(self.successes, self.trials, self._coordinates[0].high)]

    def predictive_from(self, fit: Fit) -> Distribution:
        return BetaBinomial(self.trials, mean=fit["eta"], precision=fit["K"])

    def groups_from(self, fit: Fit) -> Variable:
        return BetaGroups.of(fit, self.successes, self.trials)

    def population_from(self, fit: Fit) -> Variable:
        return BetaGroups.of(fit, 0.0, 0.0)


class GammaPoissonModel(GroupModel):
    """Group i has the rate Gamma(shape, rate=shape / mean), and events[i] in exposure[i]."""

    def __init__(self, events: Numeric, exposure: Numeric, priors: Replacements) -> None:
        events, exposure = events_and_exposure(events, exposure)
        self.events, self.exposure = _columns(events=events, exposure=exposure)
        self.data, total = self.events, float(self.exposure.sum())
        if not total:
            raise ValueError("exposure is all 0, so there is nothing to learn from")
        pooled = (float(self.events.sum()) + 0.5) / total
        self._choose_priors(
            {"mean": LogNormal(math.log(pooled), 2.5), "shape": UNIFORM_SHRINKAGE},
            priors,
            [(pooled, pooled / 2), (3.0, 6.0)],
            (pooled, math.sqrt(pooled) / math.sqrt(total)),
        )
        self._normalized &= "mean" in (priors or {})  # the default is centred on the data

    def _likelihood_terms(self) -> list[Term]:
        return [GammaPoissonSum(self.events, self.exposure)]

    def predictive_from(self, fit: Fit) -> Distribution:
        return NegativeBinomial(mean=fit["mean"] * self.exposure, shape=fit["shape"])

    def groups_from(self, fit: Fit) -> Variable:
        return GammaGroups.of(fit, self.events, self.exposure)

    def population_from(self, fit: Fit) -> Variable:
        return GammaGroups.of(fit, 0.0, 0.0)


class NormalNormalModel(GroupModel):
    """Group i has the effect Normal(mu, tau), and estimates[i] with the standard error se[i]."""

    def __init__(self, estimates: Numeric, se: Numeric, priors: Replacements) -> None:
        self.estimates, self.se = _columns(
            estimates=numbers("estimates", estimates), se=numbers("se", se, POSITIVE)
        )
        self.data = self.estimates
        weights = np.square(self.se.min() / self.se)
        self._centre = float(self.estimates @ (weights / weights.sum()))
        # Means of absolute values, which cannot overflow as squares could.
        spread = float(np.abs(self.estimates - self._centre).mean() + self.se.mean())
        self._choose_priors(
            {"mu": Density(_flat), "tau": Density(partial(_half_cauchy, spread), low=0)},
            priors,
            [(self._centre, spread), (spread / 2, spread)],
            (self._centre, float(self.se.min() / np.sqrt(weights.sum()))),
        )

    def _likelihood_terms(self) -> list[Term]:
        return [NormalNormalSum(self.estimates, self.se, self._centre)]

    def predictive_from(self, fit: Fit) -> Distribution:
        return Normal(fit["mu"], np.hypot(fit["tau"], self.se))

    def groups_from(self, fit: Fit) -> Variable:
        return NormalGroups.of(fit, self.estimates, 1 / self.se)

    def population_from(self, fit: Fit) -> Variable:
        return NormalGroups.of(fit, 0.0, 0.0)


def beta_binomial(successes: Numeric, trials: Numeric, *, priors: Replacements = None) -> Model:
    """Proportions whose own rates are beta, with the mean ``eta`` and the precision ``K``.

    Parameters
    ----------
    successes, trials : array_like
        One entry for each group. A group may have no trials.
    priors : dict, optional
        Replaces the prior of either parameter. The default density is
        1 / (eta (1 - eta) (1 + K)²), whose posterior is proper if the data hold both a success and
        a failure. Under it ``K`` has no mean.

    Examples
    --------
    >>> import posterity as po
    >>> cities = po.datasets.cancer_mortality()
    >>> model = po.models.beta_binomial(cities["deaths"], cities["at_risk"])
    >>> round(model.log_density(eta=0.001, K=2000), 6)
    -37.167139
    """
    return BetaBinomialModel(successes, trials, priors)


def gamma_poisson(events: Numeric, exposure: Numeric, *, priors: Replacements = None) -> Model:
    """Counts whose own rates are gamma, with the parameters ``mean`` and ``shape``.

    Parameters
    ----------
    events, exposure : array_like
        One entry for each group. A group may have no exposure.
    priors : dict, optional
        Replaces the prior of either parameter. By default ``mean`` is lognormal, with
        ``sd_log=2.5`` about (all events + ½) / all exposure, and ``shape`` has the density
        1 / (1 + shape)², under which it has no mean. The posterior is always proper.

    Examples
    --------
    >>> import posterity as po
    >>> po.models.gamma_poisson([5, 1, 14], [94.3, 15.7, 125.8]).names
    ('mean', 'shape')
    """
    return GammaPoissonModel(events, exposure, priors)


def normal_normal(estimates: Numeric, se: Numeric, *, priors: Replacements = None) -> Model:
    """Estimates of effects that are normal, with the mean ``mu`` and the sd ``tau``.

    Parameters
    ----------
    estimates, se : array_like
        Each group's estimate and its known standard error.
    priors : dict, optional
        Replaces the prior of either parameter. By default ``mu`` is flat and ``tau`` is
        half-Cauchy. Its scale is the mean of `se` plus the estimates' mean distance from their
        precision-weighted mean. The posterior is always proper.

    Examples
    --------
    >>> import posterity as po
    >>> po.models.normal_normal([28, 8, -3], [15, 10, 16]).names
    ('mu', 'tau')
    """
    return NormalNormalModel(estimates, se, priors)
