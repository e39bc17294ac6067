"""The improper flat prior."""

from typing import Any, NoReturn

import numpy as np

from .._inputs import ANY, first_entry
from .._typing import Numbers, Numeric
from . import uniform
from .base import Distribution
from .family import Family
from .form import checked, form_of


class FlatLaw(Family):
    low: Numbers
    high: Numbers

    closed_support = resolves_bounds = is_log_concave = True

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def logpdf(self, x: Numbers) -> Numbers:
        return np.where((x >= self.low) & (x <= self.high), 0.0, -np.inf)

    def log_prior(self, x: Any) -> float:
        return 0.0

    def marginal(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "po.Flat is improper, so it has no draws or summaries; use it as a prior of a Model, "
            "or give it two finite bounds"
        )

    draw = tail = log_tail = quantile = mode = marginal


def _check_order(low: Numbers, high: Numbers) -> None:
    if (bad := np.greater_equal(low, high)).any():
        raise ValueError(
            f"{first_entry('low', low, bad)} must be below {first_entry('high', high, bad)}"
        )


FORM = form_of(FlatLaw, low=ANY, high=ANY)._replace(check=_check_order)


class Flat(Distribution):
    """A prior with a constant density from `low` to `high`.

    With an infinite bound it is improper, and serves only in a `Model`. Otherwise it is uniform.

    Examples
    --------
    >>> Flat(low=0).logpdf(5)
    0.0
    """

    def __init__(self, low: Numeric = -np.inf, high: Numeric = np.inf) -> None:
        ends = checked("low", low, ANY), checked("high", high, ANY)
        self.normalized = not any(
            isinstance(x, float | np.ndarray) and np.isinf(x).any() for x in ends
        )
        super().__init__(uniform.FORM if self.normalized else FORM, low, high)
