"""What the summaries ask of a distribution in order to answer without draws."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._kernels.laws.laws import INVERSE, CompiledLaw, Leaf, Map, Mixture, ask
from .._typing import Array, Numbers, Shape
from .batches import take_law

if TYPE_CHECKING:
    from .bijectors import Chain


class Measured(NamedTuple):
    """Values, cautious estimates of their absolute errors, and the nodes that they took."""

    value: Numbers
    error: Numbers = 0.0
    evaluations: int = 0


class Kernels(NamedTuple):
    """A law's ufuncs of doubles, whose loops compiled code calls without the GIL."""

    log_density: np.ufunc  # of (x, *parameters)
    tail: np.ufunc  # of (x, *parameters, upper, log), where the last two are 0 or 1
    parameters: tuple[Numbers, ...]
    quantile: np.ufunc | None = None  # of (q, *parameters, upper)


def normal_quantile(q: Numbers, upper: bool) -> Numbers:
    score: Numbers = ndtri(q)
    return -score if upper else score


class Law:  # not an ABC, whose isinstance is several times slower
    """The marginal distribution of each entry of a Variable, as numeric functions.

    Arguments broadcast against `shape`, may lie outside the support, and are not checked.
    Callers silence NumPy's floating-point warnings. An answer that does not exist is NaN.
    Only the four abstract methods are needed; the rest open quicker or further routes.
    """

    shape: Shape
    discrete = False  # if so, its values are whole numbers and logpdf is the log mass
    method = "exact"  # or "quadrature": the route that an answer from this law counts as
    evaluations = 0
    # Whether a density that falls towards both ends of the support is sure to have one peak.
    is_unimodal = False
    # Bounds the error of a highest-density interval's ends, as a multiple of a quantile's error.
    density_error_factor = 1e3
    # A mixture's laws and their weights, which sum to 1.
    components: Sequence[Law] = ()
    weights: Sequence[Numbers] = ()

    @property
    def has_atoms(self) -> bool:
        """Whether any single value has positive probability."""
        return self.discrete

    @property
    def tail_cost(self) -> float:
        """About how many terms or nodes one tail takes, for the costliest entry."""
        return sum(each.tail_cost for each in self.components) if self.components else 1.0

    @abstractmethod
    def support(self) -> tuple[Numbers, Numbers]: ...

    @abstractmethod
    def logpdf(self, x: Numbers) -> Numbers: ...

    @abstractmethod
    def tail(self, x: Numbers, upper: bool) -> Numbers:
        """P(X > x) if `upper`, otherwise P(X <= x); each is accurate where it is small."""

    @abstractmethod
    def take(self, positions: Array) -> Law:
        """The law of the entries at these flat positions, in the shape of `positions`."""

    def pdf(self, x: Numbers) -> Numbers:
        return np.exp(self.logpdf(x))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.log(self.tail(x, upper))

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        """The inverse of `tail`; for a discrete law, the least value that reaches `q`."""
        return ask(self, INVERSE, q, upper)[0]

    def rough_quantile(self, q: Numbers, upper: bool) -> Numbers:
        """Where the search for a quantile starts. Any value works, even NaN."""
        mean, sd = self.mean(), self.std()
        return np.nan if mean is None or sd is None else mean + sd * normal_quantile(q, upper)

    def mean(self) -> Numbers | None:
        """None where the law has no formula for it; inf where it is known to be infinite."""
        return None

    def var(self) -> Numbers | None:
        return None

    def std(self) -> Numbers | None:
        variance = self.var()
        return None if variance is None else np.sqrt(variance)

    def probability_error(self, x: Numbers) -> Numbers:
        """A cautious estimate of the absolute error of tail(x)."""
        return 0.0

    def moment_error(self, order: int) -> Numbers:
        """A cautious estimate of the absolute error of mean() (order 1) or var() (order 2)."""
        return 0.0

    def measure_tail(self, x: Numbers, upper: bool) -> Measured:
        return Measured(self.tail(x, upper), self.probability_error(x), self.evaluations)

    def measure_quantile(self, q: Numbers, upper: bool) -> Measured:
        x = self.quantile(q, upper)
        if self.method == "exact" or self.discrete:
            return Measured(x, 0.0, self.evaluations)
        return Measured(x, self.probability_error(x) / self.pdf(x), self.evaluations)

    def unconstrained(self) -> tuple[Law, Chain]:
        """A smooth law with one peak on the whole line, and the bijectors from it to this law.

        Quadratures run on that axis, where tiny shapes do not underflow and no end is singular.
        The methods below are asked only of such a law.
        """
        return self, ()

    def peak(self) -> tuple[Numbers, Numbers]:
        """The location and width of the density's narrowest feature."""
        low, high = self.quantile(0.25, False), self.quantile(0.25, True)
        return (low + high) / 2, (high - low) / 2

    def kernels(self) -> Kernels | None:
        """Without these, compiled code calls `logpdf` and `tail` on arrays."""
        return None

    def compiled(self, shape: Shape) -> CompiledLaw:
        """The form on which searches and integrals run, with the batch broadcast to `shape`."""
        if self.components:
            return Mixture(self, shape)
        if (kernels := self.kernels()) is None:
            base, chain = self.unconstrained()
            if base.kernels():
                return Map(self, shape, base, chain)
        return Leaf(self, shape, kernels, partial(take_law, self, shape))

    def mass_ratio(self) -> tuple[Numbers, Numbers, Numbers] | None:
        """For a count from 0, numbers with p(k + 1) / p(k) = (alpha + beta k) gamma / (k + 1)."""
        return None

    def log_mgf_terms(self, inner: Chain) -> Callable[[Numbers], list[Numbers]] | None:
        """From p to terms that sum to log E[exp(p inner(X))], or to inf where that diverges.

        They are kept apart so that the caller can judge their cancellation.
        """
        return None

    def closed_sum(
        self, scale: Numbers, other: Law, other_scale: Numbers
    ) -> tuple[Law, Numbers, bool] | None:
        """A law Z and a factor c such that scale X + other_scale Y is c Z, for independent Y.

        The flag says whether shifts along this axis are logarithms, and so have been rounded.
        """
        return None

    def standard_form(self) -> tuple[str, Numbers, Numbers] | None:
        """The name and two shapes under which the kernels of `compare` know this law."""
        return None
