"""What the families of counts share."""

from abc import abstractmethod

import numpy as np

from ..variables.law import Values
from .family import ScalarFamily

# With this many probabilities at once, one table of the tails is quicker than searching for each.
TABULATE_FROM = 32


class CountFamily(ScalarFamily):
    discrete = True

    @abstractmethod
    def interior_tail(self, k: Values, upper: bool, log: bool) -> Values:
        """The tail, or its log, at whole numbers from 0 to just below the largest value."""

    def support(self) -> tuple[Values, Values]:
        return 0.0, np.inf

    def tail(self, x: Values, upper: bool) -> Values:
        return self._tail(x, upper, log=False)

    def log_tail(self, x: Values, upper: bool) -> Values:
        return self._tail(x, upper, log=True)

    def _tail(self, x: Values, upper: bool, log: bool) -> Values:
        k = np.floor(x)
        if not self.shape and k.size >= TABULATE_FROM and (span := np.ptp(k)) < k.size / 2:
            least = k.min()
            return self._tail(least + np.arange(span + 1), upper, log)[(k - least).astype(np.intp)]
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
