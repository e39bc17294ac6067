"""One entry's draws in order, sorted no further than each question needs."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..._kernels import scans
from ..._typing import Array, Floats

SELECT_FROM = 3000  # with fewer draws, a full sort is as quick
SURVEY_SDS = 3.0  # a window that misses costs only the full sort
MOST_WINDOWS = 8


class Ordered:
    """Draws with optional weights that sum to 1."""

    def __init__(self, values: Floats, weights: Floats | None) -> None:
        self._values, self._weights = values, weights
        self.count = len(values)
        self.effective_count = self.count if weights is None else 1 / float(weights @ weights)
        self._windows_left = MOST_WINDOWS if self.count >= SELECT_FROM else 0

    @property
    def weighted(self) -> bool:
        return self._weights is not None

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self._values)

    @cached_property
    def values(self) -> Floats:
        return self._values[self._order] if self.weighted else np.sort(self._values)

    @cached_property
    def weights(self) -> Floats:
        if self._weights is None:
            return np.full(self.count, 1 / self.count)
        return self._weights[self._order]

    @cached_property
    def cumulative(self) -> Floats:
        """The weight up to and including each of `values`."""
        if self._weights is None:
            return np.arange(1, self.count + 1) / self.count
        total = np.cumsum(self.weights)
        return total / float(total[-1])

    @cached_property
    def _survey(self) -> Floats:
        return np.sort(self._values[:: round(self.count ** (1 / 3))])

    def between(self, first: int, stop: int) -> Floats:
        """`values[first:stop]`. A survey of the draws brackets those, and one pass finds them."""
        if self._windows_left and stop - first < self.count // 3 and "values" not in vars(self):
            self._windows_left -= 1
            survey = self._survey
            low, high = self._bracket(first, -1), self._bracket(stop, +1)
            room = np.empty(2 * (high - low + 1) * self.count // len(survey))
            found = scans.window(
                self._values,
                survey[low] if low >= 0 else -math.inf,
                survey[high] if high < len(survey) else math.inf,
                room,
            )
            if found and found[0] <= first and stop <= sum(found):
                below, within = found
                room[:within].sort()
                return room[first - below : stop - below]
        return self.values[first:stop]

    def _bracket(self, rank: int, side: int) -> int:
        share, size = rank / self.count, len(self._survey)
        return round(share * size + side * (SURVEY_SDS * math.sqrt(size * share * (1 - share)) + 3))

    def tallies(self) -> tuple[Floats, Floats, Floats]:
        """The distinct values, their weights, and their sums of squared weights."""
        starts = np.flatnonzero(np.concatenate([[True], self.values[1:] != self.values[:-1]]))
        weights = self.weights
        return (
            self.values[starts],
            np.add.reduceat(weights, starts),
            np.add.reduceat(weights**2, starts),
        )


def gap(high: Floats | float, low: Floats | float) -> Floats:
    """high - low, which is 0 also between equal infinities."""
    return np.where(high == low, 0.0, np.subtract(high, low))
