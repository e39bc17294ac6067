"""The multivariate normal distribution."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs import FINITE, first_entry
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._kernels.random.stream import Key
from .._typing import Array, Floats, Numbers, Numeric, Rng, Shape
from ..graph import tails as algebra
from ..graph.arrays import Cholesky, Whitened
from ..graph.batches import first_axis_last
from ..graph.expressions import as_variable
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .family import Family, TailsOf, blocks_of
from .form import Form, Parameter
from .normal import NormalLaw

SYMMETRY_TOLERANCE = 1e-6  # in correlation; lets in a matrix that was held as float32


def _times(matrix: Array, vectors: Array) -> Array:
    if matrix.size == matrix.shape[-1] ** 2:  # one matrix for all, so one product does it
        product: Array = vectors @ matrix.reshape(matrix.shape[-2:]).T
        return product
    return np.asarray(np.einsum("...ij,...j->...i", matrix, vectors))


def _traced_density(deviations: Any, cov: Any) -> Any:
    """The log density as an expression. It is NaN on a tape unless cov is positive definite."""
    factor, diagonal = Cholesky(as_variable("cov", cov)), np.arange(cov.shape[-1])
    scores: Any = Whitened(factor, as_variable("x", deviations))
    log_scale = np.log(factor[..., diagonal, diagonal]).sum(axis=-1)
    return densities.normal(scores, 0.0, 1.0).sum(axis=-1) - log_scale


class MultivariateNormalLaw(Family):
    loc: Array
    cov: Array

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.cov)

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
        length = self.loc.shape[-1]
        draws = samplers.normal.draw(rng, (length, *batch), (0.0, 1.0), workers)
        if self._factor.ndim > 2 or self.loc.ndim > 1:
            return np.add(_times(self._factor, first_axis_last(draws)), self.loc)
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
        # With each entry contiguous, the loops run along the points rather than the few entries.
        deviations = np.subtract(x, self.loc, order="F")
        standard = (
            (matrix @ deviations.T).T
            if deviations.ndim == matrix.ndim == 2
            else _times(matrix, deviations)
        )
        result = peak - 0.5 * np.einsum("...i,...i", standard, standard)
        return np.fmax(result, -np.inf)  # an infinite x gives NaN above

    def marginal(self, positions: Array | None) -> Law | None:
        return NormalLaw(self.loc, self.std()).marginal(positions)

    def mode(self) -> Numbers:
        return self.loc

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        sd = algebra.raised(algebra.absolute(True, of(self.cov)), 0.5)
        spread = algebra.multiply(True, sd, algebra.standard_normal())
        return algebra.add(False, of(self.loc), spread).bounds()._replace(inverse=algebra.UNKNOWN)

    def mean(self) -> Numbers:
        return self.loc

    def var(self) -> Numbers:
        return np.diagonal(self.cov, axis1=-2, axis2=-1)


def _check_covariance(mean: Array, cov: Array) -> None:
    try:
        np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise ValueError("cov must be positive definite") from None
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    asymmetric = np.abs(cov - cov.mT) > SYMMETRY_TOLERANCE * sd[..., None] * sd[..., None, :]
    if asymmetric.any():
        raise ValueError(f"cov must be symmetric, unlike {first_entry('cov', cov, asymmetric)}")


def _event_shape(mean: Array, cov: Array) -> Shape:
    if not mean.shape[-1] or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ValueError(f"mean has {mean.shape[-1]} entries, but cov has shape {cov.shape[-2:]}")
    return mean.shape[-1:]


PARAMETERS = Parameter("mean", FINITE, rank=1), Parameter("cov", FINITE, rank=2)
FORM = Form(MultivariateNormalLaw, PARAMETERS, _check_covariance, _event_shape)


class MultivariateNormal(Distribution):
    """Jointly normal entries on the last axis, with this `mean` and covariance matrix `cov`.

    Examples
    --------
    >>> MultivariateNormal([0, 1], [[4, 1], [1, 9]]).std().tolist()
    [2.0, 3.0]
    """

    def __init__(self, mean: Numeric, cov: Numeric) -> None:
        super().__init__(FORM, mean, cov)

    def normal_correlation(self, first: Array, second: Array) -> Floats | None:
        if self.law is None or self.batch_shape:
            return None
        cov, sd = self.arguments[1], self.std()
        return np.asarray(cov[first, second] / sd[first] / sd[second])
