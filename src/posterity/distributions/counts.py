"""What the families of counts share."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from .._inputs import COUNT, OPEN_PROBABILITY
from .._typing import Array, Numbers
from ..graph.batches import take, take_law
from ..graph.law import Law, normal_quantile
from ..graph.variable import Variable
from .family import ScalarFamily

# With this many arguments, a table of the distinct ones can repay itself.
TABULATE_FROM = 32
TABULATE_MASSES_FROM = 2000  # these are compiled, so the table takes longer to repay
PLAIN_UP_TO = 1000  # up to this count, the textbook log masses round by less than 1e-12
NEIGHBOURS = np.arange(-1.0, 3.0)  # of the guess at a quantile, tried before any search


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
        scalars = all(isinstance(each, float) for each in self.parameters)
        if not (scalars and isinstance(k, np.ndarray) and k.size >= least_size and COUNT.holds(k)):
            return function(k)
        least, most = k.min(), k.max()
        if most - least > k.size / 2:
            return function(k)
        return function(np.arange(least, most + 1)).take((k - least).astype(np.intp))

    def logpdf(self, x: Numbers) -> Numbers:
        return self._by_table(super().logpdf, x, TABULATE_MASSES_FROM)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._by_table(lambda k: self._tail(k, upper, log=False), np.floor(x))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._by_table(lambda k: self._tail(k, upper, log=True), np.floor(x))

    def _tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        inside = (k >= 0) & (k < self.support()[1])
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

    def _searched(self, result: Numbers, missed: Array, q: Numbers, upper: bool) -> Numbers:
        """`result`, with a full search at the entries that the quick look `missed`."""
        if not OPEN_PROBABILITY.holds(q):
            missed = missed | OPEN_PROBABILITY.excludes(q)
        if not np.count_nonzero(missed):
            return result
        result, places = np.array(result), np.flatnonzero(missed)
        law = take_law(self, result.shape, places)
        result.flat[places] = Law.quantile(law, take(q, result.shape, places), upper)
        return result


def search_rows(tails: Array, rows: Array, q: Numbers, upper: bool) -> Array:
    """The first column in each of these rows of a table of tails that reaches its level q."""
    sign = -1 if upper else 1
    if len(tails) == 1:
        return np.searchsorted(sign * tails[0], sign * q) + rows
    # Complex numbers sort by their real parts first, so one search serves every row.
    keys = np.arange(len(tails))[:, np.newaxis] + sign * 1j * tails
    return np.searchsorted(keys.ravel(), rows + sign * 1j * q) - rows * tails.shape[1]


def tail_or_log(law: ScalarFamily, x: Numbers, upper: bool, log: bool) -> Numbers:
    return law.log_tail(x, upper) if log else law.tail(x, upper)
