"""The layout of a grid: its axes, where its nodes crowd, and how far they reach at first."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate.frame import Stretch
from ..._kernels.integrate.lattice import Lattice, ellipsoids
from ..._typing import Array, Floats
from ..continuation import Continued
from ..summit import Mode
from .grid import MAX_NODES, Frame, Grid, Unsettled, settle, weights_in_units_of

FIRST_STEP = 0.6  # in widths; enough for 1e-8 if the posterior is normal
NORMAL_SPAN = 6.0  # the span at which a normal density needs the fewest nodes
NECK_SPAN = 2.0
NEARLY_UPRIGHT = 0.97  # a correlation below a quarter is not worth leaning for
FLAT_LYING = 0.05  # upright axes are hopeless for a mode this much thinner than it is long
MANY_NODES = {1: MAX_NODES, 2: 2**15, 3: 2**18}  # by dimension
RUNGS = (2.0, 6.0, 18.0)  # the distances at which the density is probed, in sds
NEAR_DROP, FAR_DROP = 2.0, 21.0  # of the log density
NORMAL_REACH = math.sqrt(2 * FAR_DROP)


class Profile(NamedTuple):
    """How one mode lies along one axis."""

    centre: float
    width: float
    span: float
    below: float  # the distances to FAR_DROP
    above: float


def settled_grid(
    density: Continued,
    modes: list[Mode],
    tolerance: float,
    most_nodes: int = MAX_NODES,
    first: int = 0,
) -> tuple[Grid, float]:
    """A grid whose first index fixes parameter number `first`, and its sum's relative error.

    Axes that lean with the mode's correlations usually need the fewest nodes. But far along a
    heavy tail they lean away from the mass, so if they struggle, upright ones get a try.
    """
    integrand, many = weights_in_units_of(tolerance), MANY_NODES[len(modes[0].point)]

    def attempt(upright: bool, limit: int) -> tuple[Grid, float]:
        grid, errors = settle(first_grid(density, modes, first, upright), integrand, limit)
        return grid, errors[0] * tolerance

    thinness = abs(np.linalg.det(modes[0].scale / modes[0].sds[:, None]))
    if many < most_nodes and thinness > FLAT_LYING:
        for upright, limit in ((False, many), (True, min(4 * many, most_nodes))):
            with suppress(Unsettled):
                return attempt(upright, limit)
    return attempt(False, most_nodes)


def first_grid(density: Continued, modes: list[Mode], first: int, upright: bool) -> Grid:
    main = modes[0]
    order = [first, *(i for i in range(len(main.point)) if i != first)]
    neck = narrow_neck(density, main)
    triangle = np.transpose(np.linalg.qr(main.scale[order].T, mode="r"))
    sds = main.sds[order]
    # Only upright axes can keep nodes crowded all along a neck.
    if upright or neck or (np.abs(triangle.diagonal()) > NEARLY_UPRIGHT * sds).all():
        triangle = np.diag(sds)
    axes = np.empty_like(triangle)
    axes[order] = triangle * np.sign(triangle.diagonal())
    profiles = [profile(density, mode, main, axes) for mode in modes]
    by_axis = [list(along) for along in zip(*profiles, strict=True)]
    if neck:
        along_first = order.index(0)
        centre, width = (neck[0] - main.point[0]) / sds[along_first], neck[1] / sds[along_first]
        by_axis[along_first].append(Profile(centre, width, NECK_SPAN, 0.0, 0.0))
    stretches = tuple(map(stretch_for, by_axis))
    extents = [
        [extent(along, stretch) for along, stretch in zip(each, stretches, strict=True)]
        for each in profiles
    ]
    frame = Frame(density, main.point, axes, stretches, (FIRST_STEP,) * len(order))
    patch = frame.weigh(ellipsoids(extents))
    return Grid(frame, Lattice(len(order), patch.keys, patch.log_weights), patch.in_doubt)


def narrow_neck(density: Continued, main: Mode) -> tuple[float, float] | None:
    """The model's neck, if it is far narrower than the mode and the posterior may reach it."""
    neck = density.model.problem().funnel
    if neck is None:
        return None
    width, length = main.sds
    return neck if neck[1] < width / 5 and length > 0.25 else None


def profile(density: Continued, mode: Mode, main: Mode, axes: Floats) -> list[Profile]:
    dimension = len(axes)
    centres: Array = np.zeros(dimension)
    sds: Array = np.ones(dimension)
    if mode is not main:
        centres = np.linalg.solve(axes, mode.point - main.point)
        sds = 1 / np.linalg.norm(np.linalg.solve(mode.scale, axes), axis=0)
    offsets = (axes * sds)[:, :, None] * [sign * rung for sign in (-1, 1) for rung in RUNGS]
    heights = density(mode.point[:, None] + offsets.reshape(dimension, -1), False)[0]
    drops = (mode.log_density - heights).reshape(dimension, 2, len(RUNGS)).tolist()
    profiles = []
    for centre, sd, sides in zip(centres.tolist(), sds.tolist(), drops, strict=True):
        width = min(1.0, *(distance_to(NEAR_DROP, side) / 2 for side in sides))
        below, above = (distance_to(FAR_DROP, side) for side in sides)
        # The longer a tail, the sooner the steps should grow; much sooner for a power law.
        shortness = NORMAL_REACH * width / max(below, above)
        span = max(1.25, NORMAL_SPAN * min(1.0, math.sqrt(shortness), 2 * shortness))
        profiles.append(Profile(centre, sd * width, span, sd * below, sd * above))
    return profiles


def distance_to(drop: float, drops: list[float]) -> float:
    """Where the log density has fallen by `drop`, if it falls as a power between the rungs."""
    rung = int(drops[1] < drop)
    near, far = min(max(drops[rung], 0.1), 1e3), drops[rung + 1]
    power = math.log(min(max(far, 1.5 * near), 1e3 * near) / near) / math.log(RUNGS[1] / RUNGS[0])
    return float(min(max(RUNGS[rung] * (drop / near) ** (1 / power), 0.2), 200.0))


def stretch_for(profiles: list[Profile]) -> Stretch:
    """A focus on each mode that the narrower ones do not resolve already."""
    stretch = Stretch(())
    for each in sorted(profiles, key=lambda each: each.width):
        if stretch.slope(each.centre) * each.width < 0.7:
            stretch = Stretch((*stretch.foci, (each.centre, each.width, each.span)))
    return stretch


def extent(profile: Profile, stretch: Stretch) -> tuple[int, int, int]:
    low, centre, high = (
        stretch.coordinate(profile.centre + offset) / FIRST_STEP
        for offset in (-profile.below, 0.0, profile.above)
    )
    return math.floor(low), round(centre), math.ceil(high)
