"""Each group's own rate or effect, as a Variable that is drawn jointly with a fit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np

from .._typing import Array, Floats, Numbers
from ..distributions import Beta, Distribution, Gamma, Normal
from ..graph import Block, Law, Variable
from ..inference.quadrature import MOST_NODES, GridPosterior, Unsettled, integrate
from ..model.problem import Problem
from .conjugates import Data
from .groups_law import GroupsLaw
from .groups_mixture import Mixtures

if TYPE_CHECKING:
    from .shrinkage import GroupModel

ROUGH_RTOL = 1e-3  # for a refit whose priors have a jump or a kink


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
        self.conjugate, self.data, self.origin = origin.model.conjugate, data, origin

    @cached_property
    def posterior(self) -> GridPosterior:  # type: ignore[override]
        model = self.origin.model.with_data(self.data, joined=self.origin.is_new)
        problem = replace(model.problem(), functions=self.origin.problem.functions)
        try:
            joint = integrate(model, problem, None, MOST_NODES).joint
        except Unsettled:
            joint = integrate(model, problem, ROUGH_RTOL, MOST_NODES).joint
        assert isinstance(joint, GridPosterior)
        return joint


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


class Groups(Distribution):
    """A conjugate posterior given the model's two parameters, whose marginal law may be known."""

    origin: Origin
    data: Data
    integrated: GroupsLaw | None

    @staticmethod
    def of(origin: Origin, parameters: list[Variable], data: Data, law: GroupsLaw | None) -> Groups:
        model, (location, spread) = origin.model, cast(list[Numbers], parameters)
        groups = type(model).variable(*model.conjugate.given(location, spread, *data).parameters)
        groups.origin, groups.data, groups.integrated = origin, data, law
        groups.labels = () if origin.is_new else model.labels
        return groups

    def compound_law(self) -> Law | None:
        return self.integrated

    def update_hierarchy(self, **more: Numbers) -> Self:
        """New groups are updated one by one, and the model's own groups all together."""
        (model, problem, is_new), (observed, size) = self.origin, more.values()
        shape = np.broadcast_shapes(self.shape, np.shape(observed), np.shape(size))
        if not is_new and shape[-1] != self.shape[-1]:
            raise ValueError(f"the model has one group, but {' and '.join(more)} have {shape[-1]}")
        observed, size = model.conjugate.pooled(self.data, (observed, size))
        data = np.broadcast_to(observed, shape), np.broadcast_to(size, shape)
        table = np.stack(data, -1)[..., None] if is_new else np.stack(data, -2)
        refits, groups = Refits(self.origin, table), table.shape[-1]
        free = [refits[..., row] if is_new else refits[..., row, None] for row in (0, 1)]
        parameters = [each.constrain(u) for each, u in zip(problem.coordinates, free, strict=True)]
        entries = refits.numbers[:, None] * groups + np.arange(groups)
        law = GroupsLaw(model.conjugate, refits.fits, groups, entries.reshape(shape))
        return cast(Self, Groups.of(self.origin, parameters, data, law))


class BetaGroups(Groups, Beta):
    pass


class GammaGroups(Groups, Gamma):
    def __init__(self, shape: Variable, rate: Variable) -> None:
        super().__init__(shape, rate=rate)


class NormalGroups(Groups, Normal):
    pass
