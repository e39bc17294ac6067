"""What the families of counts share."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from .._inputs import COUNT, OPEN_PROBABILITY
from ..variables.law import Values
from .family import ScalarFamily

# With this many arguments, a table of the distinct ones can repay itself.
TABULATE_FROM = 32
SHORT_TABLE = 200  # costs less than the fixed work of a search
TABULATE_MASSES_FROM = 2000  # these are compiled, so the table takes longer to repay


class CountFamily(ScalarFamily):
    discrete = True

    @abstractmethod
    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        """The tail, or its log, at whole numbers from 0 to just below the largest value."""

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

    def quantile(self, q: Values, upper: bool) -> Values:
        if self.shape or not OPEN_PROBABILITY.holds(q):
            return super().quantile(q, upper)
        # A table of the tails from well below the answers to well above them, if that is short.
        extreme = min(np.min(q, initial=0.5), 1 - np.max(q, initial=0.5))
        centre, reach = self.mean(), (self.std() + 2) * (1 - 1.3 * ndtri(extreme))
        if reach < max(np.size(q), SHORT_TABLE):
            counts = np.arange(max(math.floor(centre - reach), -1), centre + reach, dtype=float)
            tails = self._tail(counts, upper, log=False)
            places = np.searchsorted(*((-tails, -q) if upper else (tails, q)))
            if np.all((places > 0) & (places < len(counts))):
                return counts[places]
        return super().quantile(q, upper)


def tail_or_log(law: ScalarFamily, x: Values, upper: bool, log: bool) -> Values:
    return law.log_tail(x, upper) if log else law.tail(x, upper)
