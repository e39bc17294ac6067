"""The normal-inverse-gamma distribution."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._inputs import FINITE, MEAN_COUNT, NON_NEGATIVE, POSITIVE
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._kernels.random.stream import Key, key_from
from .._kernels.special.functions import log_rising_factorial
from .._typing import Array, Numbers, Numeric, Rng, Shape
from ..graph import tails as algebra
from ..graph.batches import first_axis_last
from ..graph.law import Law
from .family import Family, TailsOf
from .form import form_of
from .gamma import InverseGammaLaw
from .symmetric import StudentTLaw
from .updates import ConjugatePrior, paired


class NormalInverseGammaLaw(Family):
    loc: Numbers
    n: Numbers
    a: Numbers
    scale: Numbers

    bounds = (np.array([-np.inf, 0.0]), np.inf)

    def _entries(self) -> tuple[StudentTLaw, InverseGammaLaw]:
        loc, n, a, scale = np.broadcast_arrays(*self.parameters)
        return StudentTLaw(2 * a, loc, np.sqrt(scale / a / n)), InverseGammaLaw(a, scale)

    def draw(self, rng: Key | Rng, batch: Shape, workers: int | None) -> Array:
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


FORM = form_of(NormalInverseGammaLaw, mean=FINITE, n=POSITIVE, shape=POSITIVE, scale=POSITIVE)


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

    event_shape, entry_names = (2,), ("mean", "variance")
    marginal_likelihood = "po.Normal(mean, np.sqrt(variance)), data=observations"

    def __init__(self, mean: Numeric, n: Numeric, shape: Numeric, scale: Numeric) -> None:
        super().__init__(FORM, mean, n, shape, scale)

    def update(self, *, n: Numeric, mean: Numeric, sd: Numeric) -> NormalInverseGamma:
        """The posterior after `n` observations with this `mean` and `sd` (n - 1 in its divisor).

        Examples
        --------
        >>> NormalInverseGamma(0, 1, 1, 1).update(n=3, mean=4, sd=1)
        NormalInverseGamma(mean=3, n=4, shape=2.5, scale=8)
        """
        return self._update(_read_sample, n=n, mean=mean, sd=sd)

    def posterior(self, n: Numbers, mean: Numbers, sd: Numbers) -> NormalInverseGamma:
        prior_mean, prior_n, shape, scale = self.arguments
        share, shift = n / (prior_n + n), mean - prior_mean
        squares = _added_squares(n, shift, sd, prior_n)
        return NormalInverseGamma(
            prior_mean + share * shift, prior_n + n, shape + n / 2, scale + squares / 2
        )

    def log_evidence(self, n: Numbers, mean: Numbers, sd: Numbers) -> Numbers:
        """Without the power of 2 pi, which is the same for every prior."""
        prior_mean, prior_n, shape, scale = self.arguments
        squares = _added_squares(n, mean - prior_mean, sd, prior_n)
        return (
            log_rising_factorial(shape, n / 2)
            - shape * np.log1p(squares / 2 / scale)
            - n / 2 * np.log(scale + squares / 2)
            - np.log1p(n / prior_n) / 2
        )


@np.errstate(over="ignore")  # the new scale is then refused as infinite
def _added_squares(n: Numbers, shift: Numbers, sd: Numbers, prior_n: Numbers) -> Numbers:
    return np.maximum(n - 1, 0) * sd * sd + prior_n * (n / (prior_n + n)) * shift * shift
