"""The multivariate normal distribution, and priors for a normal's correlations and moments."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from .._inputs import FINITE, MEAN_COUNT, NON_NEGATIVE, POSITIVE, draw_count, first_entry
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._kernels.random.stream import key_from
from .._kernels.special.functions import log_rising_factorial
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..graph import tails as algebra
from ..graph.arrays import Cholesky, Whitened
from ..graph.batches import first_axis_last, take
from ..graph.expressions import as_variable
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .beta import BetaLaw
from .derived import AffineLaw
from .dirichlet import blocks_of
from .family import Family, Seed, TailsOf, VectorFamily
from .form import Form, Parameter, form_of
from .gamma import InverseGammaLaw
from .normal import NormalLaw
from .priors import ConjugatePrior, paired
from .symmetric import StudentTLaw

TOLERANCE = 1e-6  # of a correlation's symmetry; lets in a matrix that was held as float32


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Their products. The entries lie first in memory, so that the loops run along the batch."""
    length = vectors.shape[-1]
    if matrices.size == length**2:  # one matrix for all, so one product does it
        products = matrices.reshape(length, length) @ vectors.T.reshape(length, -1)
        return products.reshape(vectors.shape[::-1]).T
    matrices = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    return first_axis_last(np.einsum("ij...,j...->i...", matrices, np.moveaxis(vectors, -1, 0)))


def _traced_density(deviations: Any, cov: Any) -> Any:
    """The log density as an expression. It is NaN on a tape unless cov is positive definite."""
    factor, diagonal = Cholesky(as_variable("cov", cov)), np.arange(cov.shape[-1])
    scores: Any = Whitened(factor, as_variable("x", deviations))
    log_scale = np.log(factor[..., diagonal, diagonal]).sum(axis=-1)
    return densities.normal(scores, 0.0, 1.0).sum(axis=-1) - log_scale


class MultivariateNormalLaw(VectorFamily):
    loc: Array
    cov: Array

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.cov)

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        length = self.loc.shape[-1]
        draws = samplers.normal.draw(rng, (length, *batch), (0.0, 1.0), workers)
        if self._factor.ndim > 2 or self.loc.ndim > 1:
            return _times(self._factor, first_axis_last(draws)) + self.loc
        for block in blocks_of(draws):
            np.add(self._factor @ block, self.loc[:, np.newaxis], out=block)
        return first_axis_last(draws)

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        """The matrix that makes the entries standard normal, and the log density at the mean."""
        scales = np.diagonal(self._factor, axis1=-2, axis2=-1)
        return np.linalg.inv(self._factor), -np.log(scales * math.sqrt(2 * math.pi)).sum(axis=-1)

    def logpdf(self, x: Numbers) -> Numbers:
        traces = isinstance(x, Variable) or isinstance(self.loc, Variable)
        if isinstance(self.cov, Variable) or (traces and self.cov.ndim > 2):
            return _traced_density(x - self.loc, self.cov)
        matrix, peak = self._whitening
        if traces:
            return peak - 0.5 * np.square((x - self.loc) @ matrix.T).sum(axis=-1)
        if (self.loc.ndim, matrix.ndim) == (1, 2) and len(matrix) <= densities.LONGEST_VECTOR:
            rows = np.require(x, float, "A").reshape(-1, len(matrix))
            loc, matrix = np.ascontiguousarray(self.loc), np.ascontiguousarray(matrix)
            found = densities.multivariate_normal(rows, loc, matrix, float(peak))
            return found.reshape(np.shape(x)[:-1])
        # With each entry contiguous, the loops run along the points rather than the few entries.
        standard = _times(matrix, np.subtract(x, self.loc, order="F"))
        result = peak - 0.5 * np.einsum("...i,...i", standard, standard)
        return np.fmax(result, -np.inf)  # an infinite x gives NaN above

    @property
    def entries(self) -> NormalLaw:
        return NormalLaw(self.loc, self.std())

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        sd = algebra.raised(algebra.absolute(True, of(self.cov)), 0.5)
        spread = algebra.multiply(True, sd, algebra.standard_normal())
        return algebra.add(False, of(self.loc), spread).bounds()._replace(inverse=algebra.UNKNOWN)

    def mean(self) -> Numbers:
        return self.loc

    mode = mean

    def var(self) -> Numbers:
        return np.diagonal(self.cov, axis1=-2, axis2=-1)


def _check_covariance(mean: Array, cov: Array) -> None:
    try:
        np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise ValueError("cov must be positive definite") from None
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    asymmetric = np.abs(cov - cov.mT) > TOLERANCE * sd[..., None] * sd[..., None, :]
    if asymmetric.any():
        raise ValueError(f"cov must be symmetric, unlike {first_entry('cov', cov, asymmetric)}")


def _event_shape(mean: Array, cov: Array) -> Shape:
    if not mean.shape[-1] or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ValueError(f"mean has {mean.shape[-1]} entries, but cov has shape {cov.shape[-2:]}")
    return mean.shape[-1:]


class MultivariateNormal(Distribution):
    """Jointly normal entries on the last axis, with this `mean` and covariance matrix `cov`.

    Examples
    --------
    >>> MultivariateNormal([0, 1], [[4, 1], [1, 9]]).std().tolist()
    [2.0, 3.0]
    """

    def __init__(self, mean: Numeric, cov: Numeric) -> None:
        own = Parameter("mean", FINITE, rank=1), Parameter("cov", FINITE, rank=2)
        super().__init__(
            Form(MultivariateNormalLaw, own, _check_covariance, _event_shape), mean, cov
        )

    def normal_correlation(self, first: Array, second: Array) -> Floats | None:
        if self.law is None or self.batch_shape:
            return None
        cov, sd = self.arguments[1], self.std()
        return np.asarray(cov[first, second] / sd[first] / sd[second])


class LKJLaw(Family):
    """The correlation matrices of Lewandowski, Kurowicka and Joe (2009).

    The partial correlations of a C-vine are independent, each 2 Beta(a, a) - 1.
    """

    n: int
    concentration: Any

    bounds = (-1.0, 1.0)
    closed_support = True

    def vine_shape(self, column: int) -> Numbers:
        """The shape a of the partial correlations below the diagonal in this column."""
        return self.concentration + (self.n - 2 - column) / 2

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        key, factor = key_from(rng), np.zeros((self.n, self.n, *batch))
        left = np.ones((self.n, *batch))  # the length that each row of the factor has yet to take
        for column in range(self.n - 1):
            a, below = self.vine_shape(column), slice(column + 1, None)
            logits = samplers.logit_beta.draw(key.child(column), left[below].shape, (a, a), workers)
            factor[column, column] = left[column]
            factor[below, column] = np.tanh(logits / 2) * left[below]
            left[below] /= np.cosh(np.clip(logits / 2, -700, 700))
        factor[-1, -1] = left[-1]
        matrices = np.einsum("ik...,jk...->...ij", factor, factor).clip(-1, 1)
        return np.where(np.eye(self.n, dtype=bool), 1.0, matrices)

    def log_normalizer(self) -> Numbers:
        """The log of the integral of det(x)**(concentration - 1)."""
        shapes: list[Any] = [self.vine_shape(column) for column in range(self.n - 1)]
        return sum((self.n - 1 - i) * special.betaln(0.5, a) for i, a in enumerate(shapes))

    def logpdf(self, x: Any) -> Numbers:
        flaw = np.maximum(np.abs(x - x.mT), np.eye(self.n) * np.abs(x - 1)).max(axis=(-2, -1))
        roots = np.linalg.eigvalsh(np.where(np.isfinite(x), x, 0.0))
        inside = (self.concentration - 1) * np.log(roots).sum(axis=-1) - self.log_normalizer()
        return np.where((flaw <= TOLERANCE) & (roots[..., 0] > 0), inside, -np.inf)

    def marginal(self, positions: Array | None) -> Law | None:
        if positions is None or np.any(positions % self.n**2 % (self.n + 1) == 0):  # the diagonal
            return None
        a = take(self.vine_shape(0), np.shape(self.concentration), positions // self.n**2)
        return AffineLaw(BetaLaw(a, a), 2.0, -1.0)

    def mean(self) -> Numbers:
        return np.eye(self.n)

    def var(self) -> Numbers:
        return np.multiply.outer(1 / (2 * self.vine_shape(0) + 1), 1 - np.eye(self.n))

    def mode(self) -> Numbers:
        return np.multiply.outer(np.where(self.concentration > 1, 1.0, np.nan), np.eye(self.n))


class LKJ(Distribution):
    """An `n` by `n` correlation matrix, with density proportional to det**(concentration - 1).

    Examples
    --------
    >>> LKJ(2, 1.5).var().tolist()
    [[0.0, 0.25], [0.25, 0.0]]
    """

    constraint = "correlation"

    def __init__(self, n: int, concentration: Numeric) -> None:
        self.event_shape = (draw_count("n", n, at_least=2),) * 2
        super().__init__(
            form_of(partial(LKJLaw, self.event_shape[0]), concentration=POSITIVE), concentration
        )

    @property
    def parameters(self) -> dict[str, Any]:
        return {"n": self.event_shape[0], **super().parameters}


class NormalInverseGammaLaw(Family):
    loc: Numbers
    n: Numbers
    a: Numbers
    scale: Numbers

    bounds = (np.array([-np.inf, 0.0]), np.inf)

    def _entries(self) -> tuple[StudentTLaw, InverseGammaLaw]:
        loc, n, a, scale = np.broadcast_arrays(*self.parameters)
        return StudentTLaw(2 * a, loc, np.sqrt(scale / a / n)), InverseGammaLaw(a, scale)

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        key = key_from(rng)
        variance = samplers.inverse_gamma.draw(key.child(0), batch, (self.a, self.scale), workers)
        mean = samplers.normal.draw(key, batch, (self.loc, np.sqrt(variance / self.n)), workers)
        return first_axis_last(np.array([mean, variance]))

    def logpdf(self, x: Any) -> Numbers:
        # The normal's factor 1 / sqrt(variance) joins the inverse gamma's power, to save a log.
        gap, variance = x[..., 0] - self.loc, x[..., 1]
        constant = log_rising_factorial(self.a, 0.5) + np.log(self.n / math.tau / self.scale) / 2
        result = densities.inverse_gamma(variance, self.a + 0.5, self.scale) + constant
        result = result - self.n / 2 * (gap / variance * gap)
        return np.fmax(result, -np.inf)  # outside the support, the terms may give inf - inf

    def marginal(self, positions: Array | None) -> Law | None:
        if positions is None or len(entries := np.unique(positions % 2)) != 1:
            return None
        return self._entries()[int(entries[0])].take(np.asarray(positions // 2))

    def mode(self) -> Numbers:
        return np.stack(np.broadcast_arrays(self.loc, self.scale / (self.a + 1.5)), -1)

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        mean = StudentTLaw(2 * self.a, self.loc, np.sqrt(self.scale / self.a / self.n))
        entries = mean, InverseGammaLaw(self.a, self.scale)
        return algebra.either([each.tail_classes(of) for each in entries]).bounds()

    def mean(self) -> Numbers:
        return np.stack([entry.mean() for entry in self._entries()], -1)

    def var(self) -> Numbers:
        return np.stack([entry.var() for entry in self._entries()], -1)

    @np.errstate(over="ignore")  # the new scale is then refused as infinite
    def _added_scale(self, n: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
        between = self.n * (n / (self.n + n)) * (mean - self.loc) * (mean - self.loc)
        return (np.maximum(n - 1, 0) * sd * sd + between) / 2

    def updated(self, n: Numbers, mean: Numbers, sd: Numbers) -> NormalInverseGammaLaw:
        loc = self.loc + n / (self.n + n) * (mean - self.loc)
        scale = self.scale + self._added_scale(n, mean, sd)
        return NormalInverseGammaLaw(loc, self.n + n, self.a + n / 2, scale)

    def log_evidence(self, n: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
        """Without the power of 2 pi, which is the same for every prior."""
        added = self._added_scale(n, mean, sd)
        result = log_rising_factorial(self.a, n / 2) - self.a * np.log1p(added / self.scale)
        return result - n / 2 * np.log(self.scale + added) - np.log1p(n / self.n) / 2


def _read_sample(n: Numeric, mean: Numeric, sd: Numeric) -> tuple[Numbers, ...]:
    return paired(n=(n, MEAN_COUNT), mean=(mean, FINITE), sd=(sd, NON_NEGATIVE))


class NormalInverseGamma(ConjugatePrior):
    """The conjugate prior of a normal sample's ``["mean"]`` and ``["variance"]``.

    The variance is InverseGamma(`shape`, `scale`). Given that, the mean is normal about `mean`,
    as precise as `n` observations. The two lie on the last axis, in that order.

    Examples
    --------
    >>> import posterity as po
    >>> po.mean(NormalInverseGamma(0, 1, 3, 4)["variance"])
    2 (exact)
    """

    form = form_of(NormalInverseGammaLaw, mean=FINITE, n=POSITIVE, shape=POSITIVE, scale=POSITIVE)
    event_shape, entry_names = (2,), ("mean", "variance")
    marginal_likelihood = "po.Normal(mean, np.sqrt(variance)), data=observations"

    def __init__(self, mean: Numeric, n: Numeric, shape: Numeric, scale: Numeric) -> None:
        super().__init__(self.form, mean, n, shape, scale)

    def update(self, *, n: Numeric, mean: Numeric, sd: Numeric) -> NormalInverseGamma:
        """The posterior after `n` observations with this `mean` and `sd` (n - 1 in its divisor).

        Examples
        --------
        >>> NormalInverseGamma(0, 1, 1, 1).update(n=3, mean=4, sd=1)
        NormalInverseGamma(mean=3, n=4, shape=2.5, scale=8)
        """
        return self._update(_read_sample, n=n, mean=mean, sd=sd)
