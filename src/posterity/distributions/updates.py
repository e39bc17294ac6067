"""Checks on the data of a conjugate update."""

from typing import Any

import numpy as np

from .._inputs import COUNT, NON_NEGATIVE, common_shape, first_entry, numbers, require_at_most
from .._typing import Numbers, Numeric


def successes_and_trials(
    successes: Numeric, trials: Numeric, **others: Any
) -> tuple[Numbers, Numbers]:
    """Checked binomial data, which must broadcast with the `others`."""
    successes, trials = numbers("successes", successes, COUNT), numbers("trials", trials, COUNT)
    common_shape({"successes": successes, "trials": trials, **others})
    require_at_most("successes", successes, "trials", trials)
    return successes, trials


def events_and_exposure(
    events: Numeric, exposure: Numeric, **others: Any
) -> tuple[Numbers, Numbers]:
    """Checked Poisson data, which must broadcast with the `others`."""
    events, exposure = numbers("events", events, COUNT), numbers("exposure", exposure, NON_NEGATIVE)
    common_shape({"events": events, "exposure": exposure, **others})
    impossible = np.asarray((events > 0) & (exposure == 0))
    if impossible.any():
        raise ValueError(
            f"{first_entry('events', events, impossible)} is impossible with "
            f"{first_entry('exposure', exposure, impossible)}"
        )
    return events, exposure
