"""Each group's own rate or effect, as a Variable that is drawn jointly with a fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, cast

import numpy as np

from .._typing import Array, Floats, Numbers, Shape
from ..distributions import Beta, Gamma, Normal
from ..distributions.beta import BetaLaw
from ..distributions.gamma import GammaLaw
from ..distributions.normal import NormalLaw
from ..distributions.priors import ConjugatePrior
from ..graph import Block, Law, Variable
from ..inference.quadrature import GridPosterior
from ..inference.quadrature.fit import DESPITE_JUMPS, integrate
from ..model.problem import Problem
from .groups_law import ConjugateLaw, GroupsLaw, Mixtures

if TYPE_CHECKING:
    from .shrinkage import GroupModel

Data = tuple[Numbers, Numbers]  # what was observed, and its size


class Origin(NamedTuple):
    """The fit that some groups came from."""

    model: GroupModel
    problem: Problem  # as it was fitted, since a user's prior may have changed since
    is_new: bool  # whether each entry is a separate new group, rather than one of the model's


class Refit(Mixtures):
    """Groups with more data than the model had. Their posterior is fitted on first use.

    Reweighting the earlier fit would fail just where it matters: data that conflict with the
    population move the posterior to where that fit has no nodes.
    """

    def __init__(self, origin: Origin, data: Floats) -> None:
        self.family, self.data, self.origin = origin.model.groups, data, origin

    @cached_property
    def posterior(self) -> GridPosterior:  # type: ignore[override]
        model = self.origin.model.with_data(self.data, joined=self.origin.is_new)
        problem = replace(model.problem(), functions=self.origin.problem.functions)
        return integrate(model, problem, DESPITE_JUMPS).joint


class Refits(Variable):
    """The two unconstrained parameters, on the last axis, after each of some separate updates."""

    is_random = is_continuous = True

    def __init__(self, origin: Origin, data: Floats) -> None:
        """`data` has the shape (*updates, 2, groups). Equal updates share a fit, but no draws."""
        self.batch_shape = data.shape[:-2]
        self.shape, each = (*self.batch_shape, 2), data.reshape(-1, *data.shape[-2:])
        seen: dict[bytes, int] = {}
        self.numbers = np.array([seen.setdefault(x.tobytes(), len(seen)) for x in each], np.intp)
        firsts = np.unique(self.numbers, return_index=True)[1]
        self.fits = [Refit(origin, each[first]) for first in firsts]

    def draw_block(self, block: Block, *parents: Array) -> Array:
        draws = np.empty((len(self.numbers), 2, block.size))
        for entry, number in enumerate(self.numbers):
            own = Block(block.key.child(entry), block.size, block.rows, block.workers)
            draws[entry] = self.fits[number].posterior.draw_block(own)
        return draws.reshape(*self.shape, block.size)


class Groups(ConjugatePrior):
    """A conjugate posterior given the model's two parameters, whose marginal law may be known."""

    population: ClassVar[str]  # the kernel's name for the family
    origin: Origin
    data: Data
    integrated: GroupsLaw | None

    @staticmethod
    def given(location: Numbers, spread: Numbers, observed: Numbers, size: Numbers) -> ConjugateLaw:
        """A group's posterior at the model's parameters, which may be Variables.

        The size is its trials, exposure or standard error, or 0 for no data.
        """
        raise NotImplementedError

    @classmethod
    def of(
        cls, origin: Origin, parameters: list[Variable], data: Data, law: GroupsLaw | None
    ) -> Self:
        family: Callable[..., Self] = cls  # each subclass is also a Beta, a Gamma or a Normal
        groups = family(*cls.given(*cast(Data, parameters), *data).parameters)
        groups.origin, groups.data, groups.integrated = origin, data, law
        groups.labels = () if origin.is_new else origin.model.labels
        return groups

    def pooled(self, observed: Numbers, size: Numbers) -> Data:
        """The data that say as much about a group as its own and these together."""
        return self.data[0] + observed, self.data[1] + size

    def compound_law(self) -> Law | None:
        return self.integrated

    def _posterior(self, more: dict[str, Numbers], shape: Shape) -> Self:
        """New groups are updated one by one, and the model's own groups all together."""
        (_, problem, is_new), (observed, size) = self.origin, more.values()
        if not is_new and shape[-1] != self.shape[-1]:
            raise ValueError(f"the model has one group, but {' and '.join(more)} have {shape[-1]}")
        observed, size = self.pooled(observed, size)
        data = np.broadcast_to(observed, shape), np.broadcast_to(size, shape)
        table = np.stack(data, -1)[..., None] if is_new else np.stack(data, -2)
        refits, groups = Refits(self.origin, table), table.shape[-1]
        free = [refits[..., row] if is_new else refits[..., row, None] for row in (0, 1)]
        parameters = [each.constrain(u) for each, u in zip(problem.coordinates, free, strict=True)]
        entries = refits.numbers[:, None] * groups + np.arange(groups)
        law = GroupsLaw(type(self), refits.fits, entries.reshape(shape))
        return self.of(self.origin, parameters, data, law)


class BetaGroups(Groups, Beta):
    population = "beta"

    @staticmethod
    def given(eta: Numbers, precision: Numbers, successes: Numbers, trials: Numbers) -> BetaLaw:
        return BetaLaw(precision * eta, precision * (1 - eta)).updated(successes, trials)


class GammaGroups(Groups, Gamma):
    population = "gamma"

    def __init__(self, shape: Variable, rate: Variable) -> None:
        super().__init__(shape, rate=rate)

    @staticmethod
    def given(mean: Numbers, shape: Numbers, events: Numbers, exposure: Numbers) -> GammaLaw:
        return GammaLaw(shape, shape / mean).updated(events, exposure)


class NormalGroups(Groups, Normal):
    population = "normal"

    @staticmethod
    def given(mu: Numbers, tau: Numbers, estimate: Numbers, se: Numbers) -> NormalLaw:
        return NormalLaw(mu, tau).updated(estimate, se) if np.all(se) else NormalLaw(mu, tau)

    def pooled(self, estimate: Numbers, se: Numbers) -> Data:
        both = self.given(estimate, se, *self.data)
        return both.loc, both.sd
