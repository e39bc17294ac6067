"""Conjugate updates, and the checks on their data."""

from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np

from .._inputs import (
    COUNT,
    NON_NEGATIVE,
    Domain,
    first_entry,
    numbers,
    paired_shape,
    require_at_most,
)
from .._labels import common_labels
from .._typing import Numbers, Numeric
from ..errors import ignoring_underflow
from .base import Distribution
from .form import batch_shape, line_up


class ConjugatePrior(Distribution):
    """A distribution with an `update`.

    Given checked data by name, a subclass's `posterior` is the updated distribution, and its
    `log_evidence` their log probability, less any term that is the same for every prior.
    """

    posterior: Callable[..., Self]
    log_evidence: Callable[..., Numbers]
    # The data's likelihood with this prior integrated out, as a message shows it.
    marginal_likelihood: ClassVar[str]

    @ignoring_underflow
    def _update(self, read: Callable[..., tuple[Numbers, ...]], **given: Numeric) -> Self:
        """The posterior after the data, which `read` checks."""
        rank = max(each.rank for each in self.form.parameters)  # 1 for counts of categories
        prior = ("the prior", self, len(self.event_shape))
        labels = line_up([*((*named, rank) for named in given.items()), prior], prior[2])
        data = dict(zip(given, read(**given), strict=True))
        shape = batch_shape([*((*named, rank) for named in data.items()), prior]) + self.event_shape
        posterior = self.update_hierarchy(**data) if self.law is None else self.posterior(**data)
        posterior = posterior if posterior.shape == shape else posterior.broadcast_to(shape)
        return posterior.labelled(labels)

    def update_hierarchy(self, **data: Numbers) -> Self:
        """The posterior where the parameters are Variables, which the data inform too."""
        raise TypeError(
            f"{type(self).__name__}.update needs numeric parameters, as the data also inform those "
            f"that are Variables. Give those priors in a Model, and fit that: po.Model(priors, "
            f"lambda ...: {self.marginal_likelihood}). For groups, see po.models"
        )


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
