"""The beta-binomial distribution."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._inputs import COUNT, LARGEST, OPEN_PROBABILITY, POSITIVE, shape_of
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Array, Numbers, Numeric
from ..graph import tails as algebra
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import BetaLaw
from .counts import CountFamily, search_rows
from .family import TailsOf
from .form import form_of

MAX_SUMMED = 10**7  # tails are sums over every count
SUMMED_AT_ONCE = 2**20


class BetaBinomialLaw(CountFamily):
    n: Numbers
    a: Numbers
    b: Numbers

    sampler = samplers.beta_binomial
    log_density = densities.beta_binomial

    def support(self) -> tuple[Numbers, Numbers]:
        return 0.0, self.n

    @cached_property
    def _tables(self) -> dict[bool, tuple[Array, Array]]:
        return {}

    def _tails(self, log: bool) -> tuple[Array, Array]:
        """Both tails of each entry (a row) at every count (a column), or their logs."""
        if log not in self._tables:
            columns = (np.broadcast_to(each, self.shape).reshape(-1, 1) for each in self.parameters)
            masses = self.log_density(np.arange(np.max(self.n, initial=0) + 2), *columns)
            add, divide = (np.logaddexp, np.subtract) if log else (np.add, np.divide)
            masses = masses if log else np.exp(masses)
            lower = add.accumulate(masses[:, :-1], axis=1)
            upper = add.accumulate(masses[:, :0:-1], axis=1)[:, ::-1]
            total = add(lower, upper)  # all the mass but for rounding, which this takes out
            self._tables[log] = divide(lower, total), divide(upper, total)
        return self._tables[log]

    def _look_up(
        self, find: Callable[[Array, Array, Array], Array], at: Numbers, upper: bool, log: bool
    ) -> Numbers:
        """`find(table of tails, rows in it, at)`, for as many entries at a time as fit."""
        longest, entries = np.max(self.n, initial=0), math.prod(self.shape)
        if longest > MAX_SUMMED:
            raise ValueError(f"a beta-binomial's tails are summed only up to n = {MAX_SUMMED:,}")
        rows, stride = (
            np.arange(entries).reshape(self.shape),
            max(1, int(SUMMED_AT_ONCE // (longest + 1))),
        )
        if entries <= stride:
            return find(self._tails(log)[upper], rows, np.asarray(at))
        rows, at = np.broadcast_arrays(rows, at)
        result = np.empty(at.shape)
        for first in range(0, entries, stride):
            last = min(first + stride, entries)
            part = self.take(np.arange(first, last))
            here = (first <= rows) & (rows < last)
            result[here] = find(part._tails(log)[upper], rows[here] - first, at[here])
        return result

    def interior_tail(self, k: Numbers, upper: bool, log: bool) -> Numbers:
        if any(isinstance(each, Variable) for each in (k, *self.parameters)):
            return self._summed_tail(k, upper) if log else np.exp(self._summed_tail(k, upper))
        return self._look_up(
            lambda tails, rows, k: tails[rows, k], np.asarray(k, np.intp), upper, log
        )

    def _summed_tail(self, k: Any, upper: bool) -> Any:
        """The log tail as an expression: a log-sum-exp over a new first axis of counts."""
        rank = max(len(shape_of(k)), len(self.shape))
        counts = np.arange(np.max(self.n) + 1).reshape(-1, *(1,) * rank)
        logs = np.where(counts > k if upper else counts <= k, self.logpdf(counts), -np.inf)
        largest = np.maximum(logs.max(axis=0), -LARGEST)
        return largest + np.log(np.exp(logs - largest).sum(axis=0))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        search = partial(search_rows, upper=upper)
        return np.where(q == (not upper), self.n, self._look_up(search, q, upper, log=False))

    @property
    def tail_cost(self) -> float:
        return float(np.max(self.n, initial=0)) / 100  # one quick table serves a whole search

    def marginal(self, positions: Array | None) -> Law | None:
        return super().marginal(positions) if np.all(self.n <= MAX_SUMMED) else None

    def mode(self) -> Numbers:
        turn = np.floor((self.n + 1) * np.divide(self.a - 1, self.a + self.b - 2))
        return self.likeliest(np.fmin(np.fmax(turn, 0.0), self.n), 0.0, self.n)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.like_size(False, of(self.n))

    def mean(self) -> Numbers:
        return self.n * BetaLaw(self.a, self.b).mean()

    def var(self) -> Numbers:
        return self.n * BetaLaw(self.a, self.b).var() * (self.a + self.b + self.n)


def _from_mean(n: Numbers, mean: Numbers, precision: Numbers) -> BetaBinomialLaw:
    return BetaBinomialLaw(n, mean * precision, (1 - mean) * precision)


BY_MEAN = form_of(_from_mean, n=COUNT, mean=OPEN_PROBABILITY, precision=POSITIVE)


class BetaBinomial(Distribution):
    """The successes in `n` trials that share one Beta(`a`, `b`) probability.

    Give either `a` and `b`, or that probability's `mean` and its `precision` a + b.

    Examples
    --------
    >>> round(BetaBinomial(4, 1, 1).pmf(3), 9)
    0.2
    """

    def __init__(
        self,
        n: Numeric,
        a: Numeric = None,
        b: Numeric = None,
        *,
        mean: Numeric = None,
        precision: Numeric = None,
    ) -> None:
        given = [each is not None for each in (a, b, mean, precision)]
        if given == [True, True, False, False]:
            super().__init__(form_of(BetaBinomialLaw, n=COUNT, a=POSITIVE, b=POSITIVE), n, a, b)
        elif given == [False, False, True, True]:
            super().__init__(BY_MEAN, n, mean, precision)
        else:
            raise TypeError("BetaBinomial needs either a and b, or mean= and precision=")
