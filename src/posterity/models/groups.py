"""Each group's own rate or effect, as a Variable that is drawn jointly with a fit."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from .._typing import Array, Floats, Numbers
from ..distributions import Beta, Distribution, Gamma, Normal
from ..graph import Block, Law, Variable
from ..inference.quadrature import GridPosterior, Unsettled, quadrature
from .conjugates import Data
from .groups_law import GroupsLaw
from .groups_mixture import Mixtures

if TYPE_CHECKING:
    from .shrinkage import GroupModel

ROUGH_RTOL = 1e-3  # for a refit whose priors have a jump or a kink


class Refit(Mixtures):
    """Groups with more data than the model had. Their posterior is fitted on first use.

    Reweighting the earlier fit would fail just where it matters: data that conflict with the
    population move the posterior to where that fit has no nodes.
    """

    def __init__(self, model: GroupModel, data: Floats, is_new: bool) -> None:
        self.conjugate, self.data, self.model, self.is_new = model.conjugate, data, model, is_new

    @cached_property
    def posterior(self) -> GridPosterior:  # type: ignore[override]
        data = np.hstack([self.model.columns, self.data]) if self.is_new else self.data
        model = self.model.with_data(*data)
        try:
            joint = quadrature(model).joint
        except Unsettled:
            joint = quadrature(model, ROUGH_RTOL).joint
        assert isinstance(joint, GridPosterior)
        return joint


class Refits(Variable):
    """The two unconstrained parameters, on the last axis, after each of some separate updates."""

    is_random = is_continuous = True

    def __init__(self, model: GroupModel, data: Floats, is_new: bool) -> None:
        """`data` has the shape (*updates, 2, groups). Equal updates share a fit, but no draws."""
        self.batch_shape = data.shape[:-2]
        self.shape, each = (*self.batch_shape, 2), data.reshape(-1, *data.shape[-2:])
        seen: dict[bytes, int] = {}
        self.numbers = np.array([seen.setdefault(x.tobytes(), len(seen)) for x in each], np.intp)
        firsts = np.unique(self.numbers, return_index=True)[1]
        self.fits = [Refit(model, each[first], is_new) for first in firsts]

    def draw_block(self, block: Block, *parents: Array) -> Array:
        draws = np.empty((len(self.numbers), 2, block.size))
        for entry, number in enumerate(self.numbers):
            own = Block(block.key.child(entry), block.size, block.rows, block.workers)
            draws[entry] = self.fits[number].posterior.draw_block(own)
        return draws.reshape(*self.shape, block.size)


class Groups(Distribution):
    """A conjugate posterior given the model's two parameters, whose marginal law may be known."""

    model: GroupModel
    data: Data
    is_new: bool  # whether each entry is a separate new group, rather than one of the model's
    integrated: GroupsLaw | None

    @staticmethod
    def of(
        model: GroupModel,
        parameters: list[Variable],
        data: Data,
        is_new: bool,
        integrated: GroupsLaw | None,
    ) -> Groups:
        location, spread = cast(list[Numbers], parameters)
        groups = model.variable(*model.conjugate.given(location, spread, *data).parameters)
        vars(groups).update(model=model, data=data, is_new=is_new, integrated=integrated)
        groups.labels = () if is_new else model.labels
        return groups

    def compound_law(self) -> Law | None:
        return self.integrated

    def update_hierarchy(self, **more: Numbers) -> Groups:
        """New groups are updated one by one, and the model's own groups all together."""
        model, (observed, size) = self.model, more.values()
        shape = np.broadcast_shapes(self.shape, np.shape(observed), np.shape(size))
        if not self.is_new and shape[-1] != self.shape[-1]:
            raise ValueError(f"the model has one group, but {' and '.join(more)} have {shape[-1]}")
        observed, size = model.conjugate.pooled(self.data, (observed, size))
        data = np.broadcast_to(observed, shape), np.broadcast_to(size, shape)
        table = np.stack(data, -1)[..., None] if self.is_new else np.stack(data, -2)
        refits = Refits(model, table, self.is_new)
        free = (
            (refits[..., 0], refits[..., 1]) if self.is_new else (refits[..., :1], refits[..., 1:])
        )
        parameters = [
            c.constrain(u) for c, u in zip(model.problem().coordinates, free, strict=True)
        ]
        entries = refits.numbers[:, None] * table.shape[-1] + np.arange(table.shape[-1])
        law = GroupsLaw(model.conjugate, refits.fits, table.shape[-1], entries.reshape(shape))
        return Groups.of(model, parameters, data, self.is_new, law)


class BetaGroups(Groups, Beta):
    pass


class GammaGroups(Groups, Gamma):
    pass


class NormalGroups(Groups, Normal):  # type: ignore[misc]
    pass
