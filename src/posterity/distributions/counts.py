"""What the families of counts share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs import COUNT
from .._typing import Array, Numbers
from ..graph.law import normal_quantile
from ..graph.variable import Variable
from .family import ScalarFamily

# With this many arguments, a table of the distinct ones can repay itself.
TABULATE_FROM = 32
TABULATE_MASSES_FROM = 2000  # these are compiled, so the table takes longer to repay
PLAIN_UP_TO = 1000  # up to this count, the textbook log masses round by less than 1e-12
SEARCH_COST = 4  # about how many tails the search for one quantile takes


class CountFamily(ScalarFamily):
    discrete = closed_support = is_unimodal = True
    bounds = (0.0, np.inf)

    @abstractmethod
    def interior_tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        """The tail, or its log, at whole numbers from 0 to just below the largest value."""

    def skew_scale(self) -> Numbers:
        """The third cumulant over the variance. It only improves the guess at a quantile."""
        return 0.0

    def _by_table(
        self, function: Callable[[Numbers], Numbers], k: Numbers, least_size: int = TABULATE_FROM
    ) -> Numbers:
        """`function(k)`, computed once for each whole number where many of them repeat."""
        if self.shape or not isinstance(k, np.ndarray) or k.size < least_size or not COUNT.holds(k):
            return function(k)
        least, most = k.min(), k.max()
        if most - least > k.size / 2:
            return function(k)
        table: Any = function(np.arange(least, most + 1))
        places = (k - least).astype(np.intp)
        return table.take(places) if isinstance(table, np.ndarray) else table[places]

    def logpdf(self, x: Numbers) -> Numbers:
        return self._by_table(super().logpdf, x, TABULATE_MASSES_FROM)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._by_table(lambda k: self._tail(k, upper, log=False), np.floor(x))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._by_table(lambda k: self._tail(k, upper, log=True), np.floor(x))

    def _tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        inside: Any = (k >= 0) & (k < self.support()[1])
        if not isinstance(inside, Variable) and inside.all():
            return self.interior_tail(k, upper, log)
        outside = 1.0 * ((k < 0) == upper)
        interior = self.interior_tail(np.where(inside, k, 0.0), upper, log)
        return np.where(inside, interior, np.log(outside) if log else outside)

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        """Wilson and Hilferty's, for a shifted gamma with the same three moments."""
        sd, z = self.std(), normal_quantile(q, upper)
        skew = self.skew_scale() / (6 * sd)
        z = z - skew
        cubic = z * skew
        return self.mean() - 0.5 + sd * z * (1 + cubic * (1 + cubic / 3))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        if not self.shape and np.size(q) >= TABULATE_FROM:
            # A table of the tails from well below the answers to well above them, if that is short.
            ends = np.asarray(self.rough_quantile(np.array([np.min(q), np.max(q)]), upper))
            margin = 2 + self.std()
            first, last = max(ends.min() - margin, -1), ends.max() + margin
            if 0 < last - first < SEARCH_COST * np.size(q):
                counts = np.arange(math.floor(first), last, dtype=float)
                tails = np.atleast_2d(self._tail(counts, upper, log=False))
                places = search_rows(tails, 0, q, upper)
                result, missed = counts[0] + places, (places == 0) | (places == len(counts))
                if missed.any():
                    result[missed] = super().quantile(np.asarray(q)[missed], upper)
                return result
        return super().quantile(q, upper)


def search_rows(tails: Array, rows: Array | int, q: Numbers, upper: bool) -> Array:
    """The first column in each of these rows of a table of tails that reaches its level q."""
    sign = -1 if upper else 1
    if len(tails) == 1:
        return np.searchsorted(sign * tails[0], -q if upper else q) + rows
    # Complex numbers sort by their real parts first, so one search serves every row.
    keys = np.arange(len(tails))[:, np.newaxis] + sign * 1j * tails
    return np.searchsorted(keys.ravel(), rows + sign * 1j * q) - rows * tails.shape[1]


def tail_or_log(law: ScalarFamily, x: Numbers, upper: bool, log: bool) -> Numbers:
    return law.log_tail(x, upper) if log else law.tail(x, upper)
