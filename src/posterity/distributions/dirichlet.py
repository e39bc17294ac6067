"""The Dirichlet and multinomial distributions."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np

from .._inputs import (
    COUNT,
    FINITE,
    MEAN_COUNT,
    POSITIVE,
    PROBABILITY,
    TINIEST,
    Domain,
    first_entry,
    numbers,
    shape_of,
)
from .._kernels.distributions import densities, likelihoods
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._kernels.special.functions import lgamma, log
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..graph.batches import first_axis_last
from ..graph.expressions import call, kernel
from ..graph.plan import BLOCK_VALUES, WIDE_BLOCK_DRAWS
from ..graph.tails import Tails
from ..graph.variable import Expression, Variable
from .base import Distribution
from .beta import BetaLaw
from .binomial import BinomialLaw
from .family import Draw, Seed, TailsOf, VectorFamily
from .form import Form, Parameter
from .priors import ConjugatePrior

PLAIN_TOTAL = 100.0  # up to this sum of alpha, the textbook log density loses under 1e-13
SUM_TOLERANCE = 1e-6  # lets in proportions that were held as float32
NEAR_ONE = Domain(1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE, "1")


def check_total(name: str, *parameters: Floats) -> None:
    """Raises unless the last of the parameters sums to 1."""
    totals = parameters[-1].sum(axis=-1)
    if (wrong := NEAR_ONE.excludes(totals)).any():
        raise ValueError(f"{first_entry(f'the sum of {name}', totals, wrong)}; it must be 1")


def checked_total(total: Expression) -> Any:
    """A sum of probabilities. One that is a Variable, which no check has seen, is NaN unless 1."""
    if not isinstance(total, Variable):
        return total
    return kernel(likelihoods.guard, total - NEAR_ONE.low, 0.0, 2 * SUM_TOLERANCE) + NEAR_ONE.low


def blocks_of(draws: Array) -> list[Array]:
    """Views of new `(entries, *batch)` draws as `(entries, n)`, to be changed within the cache."""
    rows = draws if draws.ndim == 2 else draws.reshape(len(draws), -1)
    if rows.size <= BLOCK_VALUES:
        return [rows]
    length = max(BLOCK_VALUES // len(rows), WIDE_BLOCK_DRAWS)
    return [rows[:, start : start + length] for start in range(0, rows.shape[1], length)]


def _entries_first(vectors: Floats, batch: Shape) -> Floats:
    """Vectors that broadcast to `(entries, *batch)`, as loops along a short last axis are slow."""
    padded = vectors[(np.newaxis,) * (len(batch) + 1 - vectors.ndim)]
    return padded.transpose(len(batch), *range(len(batch)))


class DirichletLaw(VectorFamily):
    alpha: Array

    bounds = (0.0, 1.0)

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        if self.alpha.min(initial=1.0) < 0.1:  # at 0.1, one gamma draw in 1e30 underflows
            return np.exp(self._draw_logs(rng, batch, workers))
        alpha = _entries_first(self.alpha, batch)
        gammas = samplers.gamma.draw(rng, (len(alpha), *batch), (alpha, 1.0), workers)
        for block in blocks_of(gammas):
            block /= np.add.reduce(block)
        return first_axis_last(gammas)

    def _draw_logs(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        alpha = _entries_first(self.alpha, batch)
        logs = samplers.log_gamma.draw(rng, (len(alpha), *batch), (alpha, 1.0), workers)
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        return first_axis_last(logs)

    def draw_of(self, function: object) -> Draw | None:
        return self._draw_logs if function is np.log else None

    def impossible(self, data: Floats) -> tuple[Array, str]:
        unbalanced = NEAR_ONE.excludes(data.sum(axis=-1, keepdims=True))
        return unbalanced & (data > 0), "is in a row that must sum to 1 under"

    @cached_property
    def _plain_constant(self) -> float | None:
        """The log normalizer of the textbook density, where that formula keeps its digits."""
        if self.alpha.ndim > 1 or (total := self.alpha.sum()) > PLAIN_TOTAL:
            return None
        return float(lgamma(total) - lgamma(self.alpha).sum())

    def logpdf(self, x: Any) -> Numbers:
        numeric = not isinstance(x, Variable) and not isinstance(self.alpha, Variable)
        if numeric and self._plain_constant is not None:
            result = log(x) @ (self.alpha - 1)
            if FINITE.holds(result) and NEAR_ONE.holds(x @ np.ones(x.shape[-1])):
                return result + self._plain_constant
        # Independent gammas, given that their sum is 1. At this rate no term is large.
        x, total = np.asfortranarray(x) if numeric else x, self.alpha.sum(axis=-1)
        sums, each = x.sum(axis=-1), densities.gamma(x, self.alpha, total[..., np.newaxis])
        result = each.sum(axis=-1) - densities.gamma(1.0, total, total)
        result = result + total * (sums - 1)  # undoes the rounding of the sum
        if not numeric:
            return np.where(abs(sums - 1) > SUM_TOLERANCE, -np.inf, result)
        return np.where(NEAR_ONE.excludes(sums) | np.isnan(result), -np.inf, result)

    @cached_property
    def entries(self) -> BetaLaw:
        # Summed from both sides, since total - alpha would lose the small entries.
        others = np.zeros_like(self.alpha)
        others[..., 1:] += np.cumsum(self.alpha[..., :-1], axis=-1)
        others[..., -2::-1] += np.cumsum(self.alpha[..., :0:-1], axis=-1)
        return BetaLaw(self.alpha, others)

    def mode(self) -> Numbers:
        excess = np.where(self.alpha >= 1, self.alpha - 1, np.nan)
        return excess / excess.sum(axis=-1)[..., np.newaxis]

    def tail_classes(self, of: TailsOf) -> Tails:
        return BetaLaw(self.alpha, 1.0).tail_classes(of)

    def updated(self, counts: Floats) -> DirichletLaw:
        return DirichletLaw(self.alpha + counts)

    def log_evidence(self, counts: Floats) -> Numbers:
        """Each count is beta-binomial, given those before it."""
        alpha_from, counts_from = (
            np.cumsum(x[..., ::-1], -1)[..., ::-1] for x in (self.alpha, counts)
        )
        shares = BetaLaw(self.alpha[..., :-1], alpha_from[..., 1:])
        return np.sum(shares.log_evidence(counts[..., :-1], counts_from[..., :-1]), axis=-1)


def _categories(*parameters: Array) -> Shape:
    return parameters[-1].shape[-1:]


class Dirichlet(ConjugatePrior):
    """Proportions that sum to 1 along the last axis, with concentrations `alpha`.

    Examples
    --------
    >>> Dirichlet([1, 1, 2]).mean().tolist()
    [0.25, 0.25, 0.5]
    """

    form = Form(DirichletLaw, (Parameter("alpha", POSITIVE, rank=1),), event_shape=_categories)
    constraint = "simplex"
    marginal_likelihood = "po.Multinomial(n, p), data=counts"

    def __init__(self, alpha: Numeric) -> None:
        super().__init__(self.form, alpha)
        if self.shape[-1] < 2:
            raise ValueError("alpha needs at least two categories on its last axis")

    def update(self, *, counts: Numeric) -> Dirichlet:
        """The posterior after these `counts` of the categories, on the last axis.

        Examples
        --------
        >>> Dirichlet([1, 1, 1]).update(counts=[5, 0, 2])
        Dirichlet(alpha=[6, 1, 3])
        """
        return self._update(self._read_counts, counts=counts)

    def _read_counts(self, counts: Numeric) -> tuple[Numbers]:
        counts = numbers("counts", counts, MEAN_COUNT)
        if shape_of(counts)[-1:] != self.event_shape:
            raise ValueError(f"counts must have {self.event_shape[0]} categories on its last axis")
        return (counts,)


def _split(n: Array, p: Floats, key: Key, workers: int | None) -> Array:
    """Multinomial counts, on the first axis. Categories merge in pairs, which binomials split."""
    if not (pairs := len(p) // 2):
        return n[np.newaxis]
    merged = np.concatenate([p[:pairs] + p[-pairs:], p[pairs:-pairs]])
    counts = _split(n, merged, key.child(0), workers)
    parameters = counts[:pairs].astype(float), p[-pairs:] / np.maximum(merged[:pairs], TINIEST)
    later = samplers.binomial.draw(key.child(1), counts[:pairs].shape, parameters, workers)
    return np.concatenate([counts[:pairs] - later, counts[pairs:], later])


class MultinomialLaw(VectorFamily):
    n: Numbers
    p: Floats

    discrete = closed_support = True

    @property
    def entries(self) -> BinomialLaw:
        n = self.n if isinstance(self.n, float) else self.n[..., np.newaxis]
        return BinomialLaw(n, self.p / checked_total(self.p.sum(axis=-1)[..., np.newaxis]))

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        n = np.broadcast_to(self.n, batch).astype(np.int64)
        return first_axis_last(_split(n, _entries_first(self.p, batch), key_from(rng), workers))

    def support(self) -> tuple[Numbers, Numbers]:
        return self.entries.support()

    def impossible(self, data: Floats) -> tuple[Array, str]:
        wrong = np.floor(data) != data
        if not isinstance(self.n, Variable):
            wrong = wrong | (data.sum(axis=-1) != self.n)[..., np.newaxis]
        return wrong, "is in a row that must hold whole numbers that sum to n under"

    def logpdf(self, x: Any) -> Numbers:
        """Independent Poisson counts, given their total. At these rates no term is large."""
        each = call(densities.poisson, x, self.entries.mean()).sum(axis=-1)
        inside = each - call(densities.poisson, self.n, self.n)
        return np.where(x.sum(axis=-1) == self.n, inside, -np.inf)

    def mode(self) -> Numbers:
        """D'Hondt's method: from the means rounded down, adds the counts that gain the most."""
        counts, places = np.floor(self.mean() * (1 - 1e-15)), np.arange(self.p.shape[-1])
        while (short := counts.sum(axis=-1) < self.n).any():
            best = np.argmax(self.p / (counts + 1), axis=-1)[..., np.newaxis]
            counts = counts + (places == best) * short[..., np.newaxis]
        return counts


class Multinomial(Distribution):
    """The counts of each category in `n` trials, with the probabilities on the last axis of `p`.

    Examples
    --------
    >>> round(Multinomial(3, [0.5, 0.25, 0.25]).pmf([1, 1, 1]), 9)
    0.1875
    """

    def __init__(self, n: Numeric, p: Numeric) -> None:
        own = Parameter("n", COUNT), Parameter("p", PROBABILITY, rank=1)
        super().__init__(Form(MultinomialLaw, own, partial(check_total, "p"), _categories), n, p)
