"""Conjugate updates, and the checks on their data."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .._inputs import COUNT, NON_NEGATIVE, first_entry, numbers, paired_shape, require_at_most
from .._typing import Numbers, Numeric
from .base import Distribution
from .form import batch_shape


class ConjugatePrior(Distribution):
    """A distribution with an `update`.

    Given checked data by name, a subclass's `posterior` is the updated distribution, and its
    `log_evidence` their log probability, less any term that is the same for every prior.
    """

    posterior: Callable[..., Any]
    log_evidence: Callable[..., Any]
    # The data's likelihood with this prior integrated out, as a message shows it.
    marginal_likelihood: ClassVar[str]

    def updated(self, read: Callable[..., tuple[Numbers, ...]], **given: Numeric) -> Any:
        """The posterior after the data, which `read` checks."""
        data = dict(zip(given, read(**given), strict=True))
        rank = len(self.event_shape)
        own_rank = max(each.rank for each in self.form.parameters)  # that of counts of categories
        batch_shape([*((*named, own_rank) for named in data.items()), ("the prior", self, rank)])
        return self.update_hierarchy(**data) if self.law is None else self.posterior(**data)

    def update_hierarchy(self, **data: Numbers) -> Any:
        """The posterior where the parameters are Variables, which the data inform too."""
        raise TypeError(
            f"{type(self).__name__}.update needs numeric parameters, as the data also inform those "
            f"that are Variables. Give those priors in a Model, and fit that: po.Model(priors, "
            f"lambda ...: {self.marginal_likelihood}). For groups, see po.models"
        )


def successes_and_trials(successes: Numeric, trials: Numeric) -> tuple[Numbers, Numbers]:
    """Checked binomial data."""
    successes, trials = numbers("successes", successes, COUNT), numbers("trials", trials, COUNT)
    paired_shape({"successes": successes, "trials": trials}, tables=True)
    require_at_most("successes", successes, "trials", trials)
    return successes, trials


def events_and_exposure(events: Numeric, exposure: Numeric) -> tuple[Numbers, Numbers]:
    """Checked Poisson data."""
    events, exposure = numbers("events", events, COUNT), numbers("exposure", exposure, NON_NEGATIVE)
    paired_shape({"events": events, "exposure": exposure}, tables=True)
    impossible = np.asarray((events > 0) & (exposure == 0))
    if impossible.any():
        raise ValueError(
            f"{first_entry('events', events, impossible)} is impossible with "
            f"{first_entry('exposure', exposure, impossible)}"
        )
    return events, exposure
