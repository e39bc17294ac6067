"""Three models of groups that are drawn from one population, with the groups integrated out."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from .._inputs import POSITIVE, numbers, paired_shape
from .._kernels.groups.group_sums import BetaBinomialSum, GammaPoissonSum, NormalNormalSum
from .._kernels.tape.target import Term
from .._labels import common_labels
from .._typing import Floats, Numbers, Numeric
from ..distributions import (
    BetaBinomial,
    Distribution,
    Flat,
    HalfCauchy,
    LogNormal,
    NegativeBinomial,
    Normal,
)
from ..distributions.priors import events_and_exposure, successes_and_trials
from ..errors import ignoring_underflow
from ..graph import Expression, Variable
from ..graph.batches import flat_positions, flatten
from ..graph.identity import the_only
from ..inference.density import Density
from ..inference.quadrature import GridPosterior
from ..model.fit import Fit
from ..model.model import Model
from ..model.parameters import Guess
from ..model.priors import Prior, Priors, read_priors
from .groups import BetaGroups, GammaGroups, Groups, NormalGroups, Origin
from .groups_law import GroupsLaw, Mixtures

Replacements = Mapping[str, Prior] | None
Reader = Callable[[Numeric, Numeric], tuple[Numbers, Numbers]]


def _flat_in_logit(eta: Expression) -> Expression:
    return -np.log(eta * (1 - eta))


def _uniform_shrinkage(precision: Expression) -> Expression:
    return -2 * np.log1p(precision)


# This prior makes 1 / (1 + x), the share of the variance that lies between groups, uniform.
UNIFORM_SHRINKAGE = Density(_uniform_shrinkage, low=0, normalized=True)
FLAT, FLAT_IN_LOGIT = Flat(), Density(_flat_in_logit, 0, 1)


@lru_cache(maxsize=4)
def _cached_priors(**priors: Prior) -> Priors:
    """Reading the priors would take longer than all the rest of building a small model."""
    return Priors(priors)


def _estimates_and_se(estimates: Numeric, se: Numeric) -> tuple[Numbers, Numbers]:
    return numbers("estimates", estimates), numbers("se", se, POSITIVE)


class GroupModel(Model, ABC):
    """A model of two parameters: where the population of groups lies, and how much it varies."""

    groups: ClassVar[type[Groups]]
    from_data: ClassVar[set[str]] = set()  # the default priors that depend on the data
    data: Floats
    exposure: Floats
    _earlier: GroupModel | None = None  # a model of further groups, whose likelihood counts too

    def __init__(self, read: Reader, replacements: Replacements, **given: Numeric) -> None:
        """`read` checks the two `given` columns: what was observed, and its size."""
        self.labels = common_labels(given)
        observed, size = read(*given.values())
        shape = paired_shape(dict(zip(given, (observed, size), strict=True))) or (1,)
        if len(shape) > 1 or not shape[0]:
            raise ValueError(
                f"{' and '.join(given)} need one entry for each group, but have the shape {shape}"
            )
        if not np.any(size):
            raise ValueError(
                f"the values of {list(given)[1]} are all 0, so there is nothing to learn from"
            )
        self._set_data(flatten(shape, observed, size))
        rough = self._rough_fit()
        self._choose_priors(self._default_priors(*rough[0]), replacements)
        self._set_guesses(*rough)

    @abstractmethod
    def _default_priors(self, centre: float, spread: float) -> dict[str, Prior]:
        """Given the guess of the first parameter. Their supports are the widest allowed."""

    @abstractmethod
    def _rough_fit(self) -> tuple[Guess, Guess, float]:
        """Guesses of both parameters, and the first one's sd if all groups were alike."""

    @abstractmethod
    def _sum(self) -> Term:
        """The log likelihood of the groups in `columns`."""

    def _set_data(self, columns: Floats) -> None:
        columns.flags.writeable = False
        self.columns, (self.data, self.exposure) = columns, columns

    def _choose_priors(self, defaults: dict[str, Prior], given: Replacements) -> None:
        if given is not None and not (
            isinstance(given, Mapping) and given.keys() <= defaults.keys()
        ):
            raise ValueError(f"priors must be a dict whose names are among {list(defaults)}")
        chosen = {**defaults, **(given or {})}
        self._adopt(read_priors(chosen) if given or self.from_data else _cached_priors(**chosen))
        self._normalized &= self.from_data <= set(given or ())
        for coordinate in self._coordinates:
            low, high = defaults[coordinate.name].support
            if coordinate.low < low or coordinate.high > high:
                raise ValueError(
                    f"the prior of {coordinate.name} must lie within {low:g} to {high:g}"
                )

    def _set_guesses(self, first: Guess, second: Guess, pooled_sd: float) -> None:
        self._guesses = [
            coordinate.guess(*guess) if coordinate.low < guess[0] < coordinate.high else fallback
            for coordinate, guess, fallback in zip(
                self._coordinates, (first, second), self._guesses, strict=True
            )
        ]
        self._pooled = first[0]
        self._funnel = self._coordinates[0].guess(self._pooled, pooled_sd)

    def _likelihood_terms(self) -> list[Term]:
        earlier = self._earlier.compiled_terms()[-1:] if self._earlier else ()
        return [*earlier, self._sum()] if self.columns[1].any() else [*earlier]

    def with_data(self, columns: Floats, joined: bool) -> Self:
        """The model of other groups under the very same priors, even those scaled to the data.

        If they are `joined` to this model's, its sum over those is shared rather than copied.
        """
        model = copy.copy(self)
        model._set_data(np.hstack([self.columns, columns]) if joined else columns.copy())
        model._set_guesses(*model._rough_fit())
        if joined:
            model._earlier = self
            model._set_data(columns.copy())
        return model

    def _groups(self, fit: Fit, data: Floats, is_new: bool) -> Groups:
        law, parameters = None, [fit[name] for name in self.names]
        if isinstance(fit.joint, GridPosterior):
            mixtures = Mixtures(self.groups, data.reshape(2, -1), fit.joint)
            law = GroupsLaw(self.groups, [mixtures], flat_positions(data.shape[1:]))
        return self.groups.of(
            Origin(self, fit.problem, is_new), parameters, (data[0], data[1]), law
        )

    @ignoring_underflow
    def groups_from(self, fit: Fit) -> Variable:
        return the_only(self._groups(fit, self.columns, is_new=False), fit.joint)

    def population_from(self, fit: Fit) -> Variable:
        return self._groups(fit, np.zeros(2), is_new=True)


class BetaBinomialModel(GroupModel):
    """Group i has the rate Beta(K eta, K (1 - eta)), and successes[i] of trials[i]."""

    groups = BetaGroups

    def _default_priors(self, centre: float, spread: float) -> dict[str, Prior]:
        return {"eta": FLAT_IN_LOGIT, "K": UNIFORM_SHRINKAGE}

    def _rough_fit(self) -> tuple[Guess, Guess, float]:
        successes, trials = self.columns.sum(axis=1).tolist()
        pooled, precision = (successes + 0.5) / (trials + 1), math.sqrt(trials / len(self.data))
        variance = pooled * (1 - pooled)
        return (pooled, variance / 2), (precision, 2 * precision), math.sqrt(variance / trials)

    def _sum(self) -> Term:
        return BetaBinomialSum(self.data, self.exposure, self._coordinates[0].high)

    def predictive_from(self, fit: Fit) -> Distribution:
        return BetaBinomial(self.exposure, mean=fit["eta"], precision=fit["K"]).labelled(
            self.labels
        )


class GammaPoissonModel(GroupModel):
    """Group i has the rate Gamma(shape, rate=shape / mean), and events[i] in exposure[i]."""

    groups, from_data = GammaGroups, {"mean"}

    def _default_priors(self, centre: float, spread: float) -> dict[str, Prior]:
        return {"mean": LogNormal(math.log(centre), 2.5), "shape": UNIFORM_SHRINKAGE}

    def _rough_fit(self) -> tuple[Guess, Guess, float]:
        events, exposure = self.columns.sum(axis=1).tolist()
        pooled = (events + 0.5) / exposure
        return (pooled, pooled / 2), (3.0, 6.0), math.sqrt(pooled) / math.sqrt(exposure)

    def _sum(self) -> Term:
        return GammaPoissonSum(self.data, self.exposure)

    def predictive_from(self, fit: Fit) -> Distribution:
        return NegativeBinomial(mean=fit["mean"] * self.exposure, shape=fit["shape"]).labelled(
            self.labels
        )


class NormalNormalModel(GroupModel):
    """Group i has the effect Normal(mu, tau), and estimates[i] with the standard error se[i]."""

    groups, from_data = NormalGroups, {"tau"}

    def _default_priors(self, centre: float, spread: float) -> dict[str, Prior]:
        return {"mu": FLAT, "tau": HalfCauchy(spread)}

    def _rough_fit(self) -> tuple[Guess, Guess, float]:
        estimates, se = self.columns
        weights = np.square(se.min() / se)
        centre = float(estimates @ (weights / weights.sum()))
        # Means of absolute values, which cannot overflow as squares could.
        spread = float(np.abs(estimates - centre).mean() + se.mean())
        return (centre, spread), (spread / 2, spread), float(se.min() / np.sqrt(weights.sum()))

    def _sum(self) -> Term:
        return NormalNormalSum(self.data, self.exposure, self._pooled)

    def predictive_from(self, fit: Fit) -> Distribution:
        return Normal(fit["mu"], np.hypot(fit["tau"], self.exposure)).labelled(self.labels)


@ignoring_underflow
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
    return BetaBinomialModel(successes_and_trials, priors, successes=successes, trials=trials)


@ignoring_underflow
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
    return GammaPoissonModel(events_and_exposure, priors, events=events, exposure=exposure)


@ignoring_underflow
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
    return NormalNormalModel(_estimates_and_se, priors, estimates=estimates, se=se)
