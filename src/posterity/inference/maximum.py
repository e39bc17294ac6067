"""The mode of the posterior on the parameters' own scales."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .._inputs import scalar
from .._kernels.tape.target import Callback, Target
from .._typing import Floats, Numeric
from ..errors import ComputationError
from ..model.model import Model, require_model
from .modes import climb_from, search
from .summit import Mode, require_proper

Start = Mapping[str, Numeric] | None


@dataclass(frozen=True, eq=False, repr=False)
class MapEstimate(Mapping[str, float]):
    """The most probable value of each parameter, by name.

    Attributes
    ----------
    log_density : float
        As `Model.log_density` has it; ``inf`` if the density grows without limit towards a bound.
    on_boundary : bool
        Whether any parameter is on a bound.
    """

    _values: dict[str, float]
    log_density: float
    on_boundary: bool

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value:.8g}" for name, value in self.items())
        return f"MapEstimate({listed}){' on the boundary' if self.on_boundary else ''}"


def summits(model: Model, target: Target, start: Start) -> list[Mode]:
    """The one that `start` leads to, or else all that a search finds."""
    if start is None:
        return search(model, target, thorough=False)
    if not isinstance(start, Mapping) or not start.keys() <= set(model.names):
        raise ValueError(f"start must be a dict whose names are among {list(model.names)}")
    point, spread = np.array(model.problem().guesses).T
    for row, coordinate in enumerate(model.problem().coordinates):
        name, low, high, _ = coordinate
        if name in start:
            value = scalar(f"start[{name!r}]", start[name])
            if not low < value < high:
                raise ValueError(
                    f"start[{name!r}] = {value:g} must be strictly between {low:g} and {high:g}"
                )
            point[row] = np.clip(coordinate.unconstrain(value), *coordinate.trusted)
    return [climb_from(target, point, spread.tolist())]


def _with_one_fixed(target: Target, row: int, value: float) -> Target:
    def log_density(free: Floats, natural: Floats, strict: bool) -> Floats:
        return target(np.insert(free, row, value, axis=0), strict)

    others = target.coordinates[:row] + target.coordinates[row + 1 :]
    return Target(others, (Callback(log_density),), jacobian=False)


def _end_as_high(target: Target, mode: Mode) -> tuple[int, bool, float] | None:
    """(row, whether the upper end, the log density there) for a bound that is no lower."""
    for row, coordinate in enumerate(target.coordinates):
        for upper, (end, limit) in enumerate(zip(coordinate.ends, coordinate.trusted, strict=True)):
            if math.isfinite(end):
                points = np.repeat(mode.point[:, None], 2, axis=1)
                points[row] = limit, limit + (-3.0 if upper else 3.0)
                there, just_inside = target(points, strict=False)
                if there >= mode.log_density - min(1e-11 + 10 * mode.rounding, 1e-6):
                    if there > just_inside + 3.0 - 1e-3:  # as 1 / distance, or faster
                        raise ComputationError(
                            "the posterior is improper, or has an endless spike: its density "
                            f"grows without limit as {coordinate.approaching(bool(upper))}"
                        )
                    return row, bool(upper), math.inf if there > just_inside + 1e-3 else there
    return None


def highest(
    target: Target, mode: Mode, guesses: list[tuple[float, float]]
) -> tuple[dict[str, float], float, list[str]]:
    """The natural values at a summit, the log density there, and the names that are on a bound."""
    found = None if mode.smooth else _end_as_high(target, mode)
    if found is None:
        require_proper(mode, target.coordinates, guesses)
        pairs = zip(target.coordinates, mode.point, strict=True)
        return {c.name: float(c.constrain(u)) for c, u in pairs}, mode.log_density, []
    row, upper, height = found
    coordinate = target.coordinates[row]
    values: dict[str, float] = {}
    pinned: list[str] = []
    if target.dimension > 1:
        rest = _with_one_fixed(target, row, coordinate.trusted[upper])
        guesses = guesses[:row] + guesses[row + 1 :]
        mode = climb_from(rest, np.delete(mode.point, row), [spread for _, spread in guesses])
        try:
            values, best, pinned = highest(rest, mode, guesses)
        except ComputationError as error:
            raise ComputationError(
                f"the density rises as {coordinate.approaching(upper)}, and there {error}"
            ) from None
        height = max(height, best)
    return {**values, coordinate.name: coordinate.ends[upper]}, height, [coordinate.name, *pinned]


def without_jacobian(model: Model) -> Target:
    return Target(model.problem().coordinates, model.problem().target.terms, jacobian=False)


def map_estimate(model: Model, start: Start = None) -> MapEstimate:
    """The mode of `Model.log_density`: the maximum a posteriori estimate.

    Parameters
    ----------
    model : Model
    start : dict, optional
        Values by name to climb from. Without it, the result is the highest mode that climbs from
        spread-out starts reach.

    Examples
    --------
    >>> import posterity as po
    >>> po.map_estimate(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), 13))
    MapEstimate(p=0.8125)
    >>> po.map_estimate(po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(2, p), 0))
    MapEstimate(p=0) on the boundary
    """
    require_model(model)
    target = without_jacobian(model)
    values, height, pinned = highest(
        target, summits(model, target, start)[0], model.problem().guesses
    )
    return MapEstimate({name: values[name] for name in model.names}, float(height), bool(pinned))
