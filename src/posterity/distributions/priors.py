"""What priors offer beyond other distributions: conjugate updates, and elicitation."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from .._inputs import (
    COUNT,
    NON_NEGATIVE,
    OPEN_PROBABILITY,
    Domain,
    first_entry,
    numbers,
    paired_shape,
    require_at_most,
    scalar,
)
from .._labels import common_labels
from .._typing import Numbers, Numeric, Shape
from ..errors import ComputationError, ignoring_underflow
from .base import Distribution
from .form import Form, line_up, require_below

Quantile: TypeAlias = tuple[float, Numbers]  # a probability and the value there


class ConjugatePrior(Distribution):
    """A distribution with an `update`.

    Given checked data by name, its Family's `updated` is the posterior's Family, and `log_evidence`
    their log probability, less any term that is the same for every prior.
    """

    form: Form  # on the class, the one whose parameters are the Family's own
    # The data's likelihood with this prior integrated out, as a message shows it.
    marginal_likelihood: ClassVar[str]

    @ignoring_underflow
    def _update(self, read: Callable[..., tuple[Numbers, ...]], **given: Numeric) -> Self:
        """The posterior after the data, which `read` checks."""
        rank = self.form.parameters[0].rank  # 1 for counts of categories
        data, event_rank = dict(zip(given, read(**given), strict=True)), len(self.event_shape)
        named = [(name, given[name], x, rank) for name, x in data.items()]
        batch, labels = line_up([*named, ("the prior", self, self, event_rank)], event_rank)
        return self._posterior(data, batch).labelled(labels)

    def _posterior(self, data: dict[str, Numbers], batch: Shape) -> Self:
        """The same for checked data. The groups of a hierarchy replace it by a new fit."""
        updated, posterior = self.conjugate_law().updated(**data), self.__new__(type(self))
        Distribution.__init__(posterior, type(self).form, *updated.parameters, copy=False)
        if posterior.batch_shape != batch:  # as after iid
            posterior = posterior.broadcast_to(batch + self.event_shape)
        return posterior

    def conjugate_law(self) -> Any:
        """The Family to update. Raises where the data would inform other Variables too."""
        if self.law is not None:
            return self.law
        raise TypeError(
            f"{type(self).__name__}.update needs numeric parameters, as the data also inform those "
            f"that are Variables. Give those priors in a Model, and fit that: po.Model(priors, "
            f"lambda ...: {self.marginal_likelihood}). For groups, see po.models"
        )


class Elicited(Distribution):
    """A distribution with two parameters, which two quantiles determine."""

    domain: ClassVar[Domain]  # of its quantiles
    # The parameters by name, from the lower and the upper Quantile; NaN for a shape out of range.
    through: ClassVar[Callable[..., dict[str, Numeric]]]

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, Numeric]) -> Self:
        """The distribution of this family with two given quantiles.

        Examples
        --------
        >>> import posterity as po
        >>> round(po.Gamma.from_quantiles({0.05: 2, 0.95: 9}).cdf(9), 9)
        0.95
        """
        if not isinstance(quantiles, Mapping):
            raise TypeError("quantiles must be a dict such as {0.05: low, 0.95: high}")
        if len(quantiles) != 2:
            raise ValueError(f"two parameters need exactly two quantiles, not {len(quantiles)}")
        by_level = {scalar("probability", p, OPEN_PROBABILITY): x for p, x in quantiles.items()}
        given = {f"quantiles[{p}]": by_level[p] for p in sorted(by_level)}
        low, high = paired(**{name: (x, cls.domain) for name, x in given.items()})
        low_name, high_name = given
        require_below(low_name, low, high_name, high)
        with np.errstate(all="ignore"):  # an infinite parameter is refused by name
            parameters = cls.through((min(by_level), low), (max(by_level), high))
        if np.isnan(next(iter(parameters.values()))).any():
            raise ComputationError(
                "no shape from 1e-10 to 1e+15 gives these quantiles; they are too close together "
                "or too far apart"
            )
        return cls(**parameters).labelled(common_labels(given))


def paired(**given: tuple[Numeric, Domain]) -> tuple[Numbers, ...]:
    """Data that go entry by entry together, each checked against its domain."""
    common_labels({name: x for name, (x, _) in given.items()})
    data = {name: numbers(name, *each) for name, each in given.items()}
    paired_shape(data, tables=True)
    return tuple(data.values())


def successes_and_trials(
    successes: Numeric, trials: Numeric, counts: Domain = COUNT
) -> tuple[Numbers, Numbers]:
    """Checked binomial data."""
    successes, trials = paired(successes=(successes, counts), trials=(trials, counts))
    require_at_most("successes", successes, "trials", trials)
    return successes, trials


def events_and_exposure(
    events: Numeric, exposure: Numeric, counts: Domain = COUNT
) -> tuple[Numbers, Numbers]:
    """Checked Poisson data."""
    events, exposure = paired(events=(events, counts), exposure=(exposure, NON_NEGATIVE))
    impossible = np.asarray((events > 0) & (exposure == 0))
    if impossible.any():
        raise ValueError(
            f"{first_entry('events', events, impossible)} is impossible with "
            f"{first_entry('exposure', exposure, impossible)}"
        )
    return events, exposure
