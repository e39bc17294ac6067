"""Quantiles of any law, by searching its tail probabilities."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from .._kernels.optimize.roots import find_roots, find_whole_roots
from .._typing import Array, Floats, Numbers
from .batches import flatten, joint_shape, take_law

if TYPE_CHECKING:
    from .law import Law

MOST_FAILURES = 4  # tails that do not converge, which are the costliest, before a search gives up


class Inversion:
    """The searches for x with `law.tail(x, upper) = q`, one for each entry of the result."""

    def __init__(self, law: Law, q: Numbers, upper: bool, start: Numbers) -> None:
        self.law, self.upper, self.shape = law, upper, joint_shape(law.shape, np.shape(q))
        self.q, self.start, self.low, self.high = flatten(self.shape, q, start, *law.support())
        self.roots: Floats = np.where((self.q == 0) == upper, self.high, self.low)
        self.inside = (self.q > 0) & (self.q < 1) & (self.low < self.high)

    def _by_smaller_tail(self) -> Iterator[tuple[bool, Array]]:
        """Each side and its entries: the smaller tail has the digits, and 1 - q is then exact."""
        self.smaller, from_above = np.minimum(self.q, 1 - self.q), (self.q > 0.5) != self.upper
        for upper in (False, True):
            if len(rows := np.flatnonzero(self.inside & (from_above == upper))):
                yield upper, rows

    def among_whole_numbers(self) -> Floats:
        rows = np.flatnonzero(self.inside)

        def excess(x: Floats, searches: Array) -> Floats:
            tail = take_law(self.law, self.shape, rows[searches]).tail(x, self.upper)
            gap: Floats = tail - self.q[rows[searches]]
            return -gap if self.upper else gap

        if len(rows):
            bracket = self.low[rows], self.high[rows]
            self.roots[rows] = find_whole_roots(excess, self.start[rows], *bracket)
        return self.roots.reshape(self.shape)

    def by_newton(self) -> Floats:
        """Steps on the log of the tail, whose slope the density gives."""

        def excess(upper: bool, rows: Array, x: Floats, searches: Array) -> tuple[Floats, Floats]:
            law = take_law(self.law, self.shape, rows[searches])
            log_tail = law.log_tail(x, upper)
            gap = log_tail - np.log(self.smaller[rows[searches]])
            return -gap if upper else gap, np.exp(law.logpdf(x) - log_tail)

        for upper, rows in self._by_smaller_tail():
            low, high = self.low[rows], self.high[rows]
            x, _, _ = find_roots(
                partial(excess, upper, rows), self.start[rows], 1, low, high, 1e-17
            )
            # A quantile beyond every double rounds to the end of the support.
            self.roots[rows] = np.where(x == np.nextafter(low, high), low, x)
        return self.roots.reshape(self.shape)

    def by_secant(self, sd: Numbers) -> tuple[Floats, Floats, int]:
        """Steps on the tail's normal score, which is nearly straight and needs no density.

        `sd` is a guess. Also returns the errors, and the nodes that the tails took.
        """
        slopes, errors, tail_errors, failures = flatten(self.shape, 1 / sd, 0.0, 0.0, 0.0)
        evaluations = 0

        def excess(upper: bool, rows: Array, x: Floats, searches: Array) -> Floats:
            nonlocal evaluations
            rows = rows[searches]
            tail, error, used = take_law(self.law, self.shape, rows).measure_tail(x, upper)
            evaluations, tail_errors[rows] = evaluations + used, error
            failures[rows] += ~np.isfinite(error)
            gap = ndtri(tail) - ndtri(self.smaller[rows])
            return np.where(failures[rows] < MOST_FAILURES, -gap if upper else gap, np.nan)

        for upper, rows in self._by_smaller_tail():
            # With atoms the search closes in on a jump, which may be at the lower end.
            low, tolerance = self.low[rows], -1.0 if self.law.has_atoms else 1e-11
            low = np.nextafter(low, -np.inf) if self.law.has_atoms else low
            guess = self.start[rows], slopes[rows], low, self.high[rows]
            x, slope, error = find_roots(partial(excess, upper, rows), *guess, tolerance)
            density = slope * np.exp(-(ndtri(self.smaller[rows]) ** 2) / 2) / math.sqrt(2 * math.pi)
            error = error + 2 * tail_errors[rows] / density + np.spacing(np.abs(x))
            self.roots[rows], errors[rows] = x, error
        if self.law.has_atoms:
            errors = np.where(np.isinf(tail_errors), np.inf, 0.0)
        return self.roots.reshape(self.shape), errors.reshape(self.shape), evaluations


def invert(law: Law, q: Numbers, upper: bool, start: Numbers) -> Floats:
    """x with `law.tail(x, upper) = q`, searched for from `start`."""
    inversion = Inversion(law, q, upper, start)
    return inversion.among_whole_numbers() if law.discrete else inversion.by_newton()
