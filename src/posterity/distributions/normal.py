"""The normal and lognormal distributions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .._inputs import FINITE, POSITIVE, shape_of
from .._kernels.distributions import densities
from .._kernels.random import samplers
from .._typing import Array, Numbers, Numeric, Rng, Size
from ..graph import tails as algebra
from ..graph.bijectors import Affine, Chain, Curve
from ..graph.expressions import kernel
from ..graph.law import Law
from ..graph.variable import Variable
from .family import CompiledTails, Draw, ScalarFamily, TailsOf
from .form import form_of
from .formulas import normal_sample
from .observations import Sample, Summand
from .priors import ConjugatePrior, Elicited, Quantile, paired
from .transformed import Transformed


class NormalLaw(CompiledTails):
    loc: Numbers
    sd: Numbers

    name = "normal"
    is_log_concave = ends_with_scale = True

    def mean(self) -> Numbers:
        return self.loc

    mode = mean

    def std(self) -> Numbers:
        return self.sd

    def updated(self, estimate: Numbers, se: Numbers) -> NormalLaw:
        spread = np.hypot(self.sd, se)  # no variance is formed, since it could overflow
        loc = self.loc * (se / spread) ** 2 + estimate * (self.sd / spread) ** 2
        return NormalLaw(loc, np.minimum(self.sd, se) * (np.maximum(self.sd, se) / spread))

    def log_evidence(self, estimate: Numbers, se: Numbers) -> Numbers:
        return densities.normal(estimate, self.loc, np.hypot(self.sd, se))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.location_scale(of(self.loc), of(self.sd), algebra.standard_normal())

    def unconstrained(self) -> tuple[Law, Chain]:
        return STANDARD_NORMAL, () if self is STANDARD_NORMAL else (Affine(self.sd, self.loc),)

    def peak(self) -> tuple[Numbers, Numbers]:
        return self.loc, self.sd

    def standard_form(self) -> tuple[str, Numbers, Numbers] | None:
        return ("student_t", np.inf, 0.0) if self is STANDARD_NORMAL else None

    def log_mgf_terms(self, inner: Chain) -> Callable[[Numbers], list[Numbers]] | None:
        return None if inner else lambda p: [p * self.loc, np.square(p * self.sd) / 2]

    def closed_sum(
        self, scale: Numbers, other: Law, other_scale: Numbers
    ) -> tuple[Law, Numbers, bool] | None:
        if self is STANDARD_NORMAL and other is STANDARD_NORMAL:
            return self, np.hypot(scale, other_scale), False
        return None

    def pooled(self, sample: Sample, offset: float = 0.0) -> list[Summand]:
        centre = sample.mean
        statistics = centre, sample.rms_deviation(centre)
        average = kernel(normal_sample, self.loc, self.sd, *statistics)
        return [Summand(average, sample.size, offset)]


class BoxMullerLaw(NormalLaw):
    sampler = samplers.box_muller


STANDARD_NORMAL = NormalLaw(0.0, 1.0)


def _estimate_and_se(estimate: Numeric, se: Numeric) -> tuple[Numbers, ...]:
    return paired(estimate=(estimate, FINITE), se=(se, POSITIVE))


class Normal(ConjugatePrior, Elicited):
    """The normal distribution with this `mean` and standard deviation `sd`.

    Examples
    --------
    >>> round(Normal(100, 15).cdf(130), 4)
    0.9772
    """

    form, domain = form_of(NormalLaw, mean=FINITE, sd=POSITIVE), FINITE
    marginal_likelihood = "po.Normal(mean, np.hypot(sd, se)), data=estimate"

    def __init__(self, mean: Numeric, sd: Numeric) -> None:
        super().__init__(self.form, mean, sd)

    @staticmethod
    def through(lower: Quantile, upper: Quantile) -> dict[str, Numbers]:
        sd = (upper[1] - lower[1]) / (special.ndtri(upper[0]) - special.ndtri(lower[0]))
        return {"mean": lower[1] - sd * special.ndtri(lower[0]), "sd": sd}

    def update(self, *, estimate: Numeric, se: Numeric) -> Normal:
        """The posterior after a normal `estimate` with the known standard error `se`.

        Examples
        --------
        >>> Normal(0, 3).update(estimate=5, se=4)
        Normal(mean=1.8, sd=2.4)
        """
        return self._update(_estimate_and_se, estimate=estimate, se=se)

    def conjugate_law(self) -> Any:
        # Entries that share a mean would inform one another, which separate updates cannot do.
        separate = self.parents and shape_of(self.arguments[0]) == self.shape
        return (separate and self.compound_law()) or super().conjugate_law()

    def sample(
        self, size: Size = (), *, rng: Rng = None, workers: int | None = None, method: str = "auto"
    ) -> Array:
        """Random draws; see `Variable.sample`. `method` is ``"auto"`` or ``"box-muller"``.

        ``"auto"`` is the quickest method, at present a ziggurat.
        """
        if method not in ("auto", "box-muller"):
            raise ValueError(f"method = {method!r} must be 'auto' or 'box-muller'")
        if method == "box-muller":
            form = self.form._replace(build=BoxMullerLaw)
            twin = self.replaced(form=form, law=self.law and BoxMullerLaw(*self.arguments))
            return twin.sample(size, rng=rng, workers=workers)
        return super().sample(size, rng=rng, workers=workers)

    def compound_law(self) -> Law | None:
        mean, sd = self.arguments
        prior = mean.law if isinstance(mean, Normal) else None
        if isinstance(prior, NormalLaw) and not isinstance(sd, Variable):
            return NormalLaw(prior.loc, np.hypot(prior.sd, sd))
        return None


class LogNormalLaw(Transformed, ScalarFamily):
    mean_log: Numbers
    sd_log: Numbers

    name, bounds = "lognormal", (0.0, np.inf)
    is_unimodal = ends_with_scale = True
    forward = np.exp

    @cached_property
    def base(self) -> NormalLaw:  # type: ignore[override]
        return NormalLaw(self.mean_log, self.sd_log)

    def backward(self, x: Numbers) -> Numbers:
        return np.log(np.maximum(x, 0.0))

    def draw_of(self, function: object) -> Draw | None:
        return self.base.draw if function is np.log else None

    def mean(self) -> Numbers:
        return np.exp(self.mean_log + np.square(self.sd_log) / 2)

    def std(self) -> Numbers:
        variance = np.square(self.sd_log)
        return np.exp(self.mean_log + variance) * np.sqrt(-np.expm1(-variance))

    def mode(self) -> Numbers:
        return np.exp(self.mean_log - np.square(self.sd_log))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        return algebra.exp(True, self.base.tail_classes(of))

    def unconstrained(self) -> tuple[Law, Chain]:
        return STANDARD_NORMAL, (Affine(self.sd_log, self.mean_log), Curve.EXP)

    def pooled(self, sample: Sample) -> list[Summand]:
        logs = sample.logs()
        return self.base.pooled(logs, offset=-logs.total(logs.values))


class LogNormal(Elicited):
    """The distribution whose log is normal, with mean `mean_log` and standard deviation `sd_log`.

    Examples
    --------
    >>> LogNormal(0, 2).ppf(0.5)
    1.0
    """

    domain = POSITIVE

    def __init__(self, mean_log: Numeric, sd_log: Numeric) -> None:
        super().__init__(form_of(LogNormalLaw, mean_log=FINITE, sd_log=POSITIVE), mean_log, sd_log)

    @staticmethod
    def through(*quantiles: Quantile) -> dict[str, Numbers]:
        of_log = Normal.through(*((p, np.log(x)) for p, x in quantiles))
        return {f"{name}_log": value for name, value in of_log.items()}
