"""What the families of counts share."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from .._inputs import COUNT, OPEN_PROBABILITY
from ..graph.law import Law, Values, normal_quantile
from .family import ScalarFamily

# With this many arguments, a table of the distinct ones can repay itself.
TABULATE_FROM = 32
TABULATE_MASSES_FROM = 2000  # these are compiled, so the table takes longer to repay
NEIGHBOURS = np.arange(-1.0, 3.0)  # of the guess at a quantile, tried before any search


class CountFamily(ScalarFamily):
    discrete = True

    @abstractmethod
    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        """The tail, or its log, at whole numbers from 0 to just below the largest value."""

    def lean(self) -> Values:
        """The third cumulant over the variance. It only improves the guess at a quantile."""
        return 0.0

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def _by_table(self, function: Callable[[Values], Values], k: Values) -> Values:
        """`function(k)`, computed once for each whole number where many of them repeat."""
        if self.shape or np.size(k) < TABULATE_FROM or not COUNT.holds(k):
            return function(k)
        least, most = k.min(), k.max()
        if most - least > k.size / 2:
            return function(k)
        return function(np.arange(least, most + 1)).take((k - least).astype(np.intp))

    def logpdf(self, x: Values) -> Values:
        return (
            self._by_table(super().logpdf, x)
            if np.size(x) >= TABULATE_MASSES_FROM
            else super().logpdf(x)
        )

    def tail(self, x: Values, upper: bool) -> Values:
        return self._by_table(lambda k: self._tail(k, upper, log=False), np.floor(x))

    def log_tail(self, x: Values, upper: bool) -> Values:
        return self._by_table(lambda k: self._tail(k, upper, log=True), np.floor(x))

    def _tail(self, k: Values, upper: bool, log: bool) -> Values:
        inside = (k >= 0) & (k < self.support()[1])
        if inside.all():
            return self.interior_tail(k, upper, log)
        outside = 1.0 * ((k < 0) == upper)
        interior = self.interior_tail(np.where(inside, k, 0.0), upper, log)
        return np.where(inside, interior, np.log(outside) if log else outside)

    def rough_quantile(self, q: Values, upper: bool) -> Values:
        """Wilson and Hilferty's, for a shifted gamma with the same three moments."""
        sd, z = self.std(), normal_quantile(q, upper)
        bend = self.lean() / (6 * sd)
        z = z - bend
        cubic = z * bend
        return self.mean() - 0.5 + sd * z * (1 + cubic * (1 + cubic / 3))

    def quantile(self, q: Values, upper: bool) -> Values:
        if not self.shape and np.size(q) > len(NEIGHBOURS):
            # A table of the tails from well below the answers to well above them, if that is short.
            ends = self.rough_quantile(np.array([np.min(q), np.max(q)]), upper)
            margin = 2 + self.std()
            first, last = max(ends.min() - margin, -1), ends.max() + margin
            if 0 < last - first < len(NEIGHBOURS) * np.size(q):
                counts = np.arange(math.floor(first), last, dtype=float)
                tails = self._tail(counts, upper, log=False)
                places = np.searchsorted(*((-tails, -q) if upper else (tails, q)))
                missed = (places == 0) | (places == len(counts))
                return self._searched(counts[0] + places, missed, q, upper)
        guess = np.floor(np.fmax(self.rough_quantile(q, upper), 0.0))
        tails = self._tail(np.add.outer(NEIGHBOURS, guess), upper, log=False)
        short = np.add.reduce(tails > q if upper else tails < q)
        missed = (short == 0) | (short == len(NEIGHBOURS))
        return self._searched(guess + (NEIGHBOURS[0] + short), missed, q, upper)

    def _searched(self, result: Values, missed: Values, q: Values, upper: bool) -> Values:
        if not OPEN_PROBABILITY.holds(q):
            missed = missed | OPEN_PROBABILITY.excludes(q)
        return self.patch(result, missed, q, lambda law, q: Law.quantile(law, q, upper))


def tail_or_log(law: ScalarFamily, x: Values, upper: bool, log: bool) -> Values:
    return law.log_tail(x, upper) if log else law.tail(x, upper)
