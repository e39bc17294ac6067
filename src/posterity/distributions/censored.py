"""Data that are known only to lie in an interval."""

from typing import NoReturn

import numpy as np

from .._inputs import ANY, COUNT, first_entry, observations, paired_shape, require_at_most
from .._labels import Labels, common_labels
from .._typing import Floats, Numeric


class Censored:
    """Values that are each known to lie in ``(lower, upper]``, as the data of a `Model`.

    A value is exact if its ends are equal. For a unit that is still running, `upper` is ``inf``;
    for one that had failed by its first inspection, `lower` is 0 (or ``-inf``).

    Parameters
    ----------
    lower, upper : array_like
    counts : array_like, optional
        How many units share each interval; 1 by default.

    Examples
    --------
    Three failures, and 497 units that have lasted 1,000 hours:

    >>> import numpy as np
    >>> Censored([310, 650, 940, 1000], [310, 650, 940, np.inf], counts=[1, 1, 1, 497])
    <500 values, 497 of them censored>
    """

    labels: Labels = ()

    def __init__(self, lower: Numeric, upper: Numeric, counts: Numeric = None) -> None:
        self.labels = common_labels({"lower": lower, "upper": upper, "counts": counts})
        given = {
            "lower": observations("lower", lower, ANY),
            "upper": observations("upper", upper, ANY),
            "counts": observations("counts", 1 if counts is None else counts, COUNT),
        }
        self.shape = paired_shape(given)
        require_at_most("lower", given["lower"], "upper", given["upper"])
        for name, end in (("lower", np.inf), ("upper", -np.inf)):
            if (bad := given[name] == end).any():
                raise ValueError(f"{first_entry(name, given[name], bad)} leaves no possible value")
        if not given["counts"].any():
            raise ValueError("counts are all 0; at least one must be positive")
        self.lower, self.upper, self.counts = (
            np.broadcast_to(values, self.shape) for values in given.values()
        )

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "censored data are not an array of values, so they have no statistic and no predictive "
            "check; compare the counts in each interval with the fitted probabilities instead"
        )

    def __repr__(self) -> str:
        censored = self.counts[self.lower < self.upper].sum()
        return f"<{self.counts.sum():,.0f} values, {censored:,.0f} of them censored>"


def _tally(data: Floats | Censored) -> Floats:
    """The distinct intervals in order, and the running count of their units."""
    data = data if isinstance(data, Censored) else Censored(data, data)
    lower, upper, counts = (each[data.counts > 0] for each in (data.lower, data.upper, data.counts))
    lower[(lower == 0) & (upper > 0)] = -np.inf  # the two ways to write a left-censored value
    table = np.array([lower, upper, counts])[:, np.lexsort([upper, lower])]
    table[2] = table[2].cumsum()
    return table[:, np.append((table[:2, 1:] != table[:2, :-1]).any(axis=0), True)]


def same_data(first: Floats | Censored | None, second: Floats | Censored | None) -> bool:
    """Whether two models' data are the same in some order, as far as can be told."""
    if first is None or second is None or first is second:
        return True
    if isinstance(first, Censored) or isinstance(second, Censored):
        return np.array_equal(_tally(first), _tally(second))
    return np.array_equal(first, second) or np.array_equal(
        np.sort(first, axis=None), np.sort(second, axis=None)
    )
