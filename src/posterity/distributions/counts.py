"""What the families of counts share."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from .._inputs import COUNT
from ..variables.law import Values
from .family import ScalarFamily

# With this many probabilities at once, one table of the tails is quicker than searching for each.
TABULATE_FROM = 32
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
        outside = 1.0 * ((k < 0) == upper)
        interior = self.interior_tail(np.where(inside, k, 0.0), upper, log)
        return np.where(inside, interior, np.log(outside) if log else outside)

    def quantile(self, q: Values, upper: bool) -> Values:
        if not self.shape and np.size(q) >= TABULATE_FROM:
            least, most = np.sort(super().quantile(np.array([q.min(), q.max()]), upper))
            if most - least < q.size and q.min() > 0 and q.max() < 1:
                tails = self.tail(np.arange(least, most), upper)
                return least + np.searchsorted(*((-tails, -q) if upper else (tails, q)))
        return super().quantile(q, upper)


def tail_or_log(law: ScalarFamily, x: Values, upper: bool, log: bool) -> Values:
    return law.log_tail(x, upper) if log else law.tail(x, upper)
