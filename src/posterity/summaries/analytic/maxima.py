"""Which of several independent quantities is the largest, or the smallest.

Arrays here have the arms on the first axis and the problems on the second.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate import best_arm
from ..._kernels.threads import map_on_threads
from ..._typing import Array, Floats, Shape
from ...distributions.cores import rounding_of
from ...distributions.mixture import MixtureLaw
from ...graph import bijectors
from ...graph.batches import take_law
from ...graph.law import Law, Values
from .arms import BETA, GAMMA, as_affine, compiled_family
from .combined import bulk_of
from .crossing import average, inherited_error, landmarks, tail_at
from .mapped import Mapped, on_core
from .panels import rule

ARMS_AT_ONCE = 2**13  # a few milliseconds of the kernel's work, which repays a thread


class Contest(NamedTuple):
    best: Floats  # each arm's probability of being best
    error: Floats  # of any of those
    lift: Floats  # the mean of the best arm's distance beyond its own mean
    lift_error: Floats


def compiled_contest(
    laws: Sequence[Law], shape: Shape, present: Array, highest: bool, workers: int | None
) -> Contest | None:
    """For arms of one family. `laws` has one law for each arm, or one for all of `shape`."""
    count, size = present.shape
    table, families = np.empty((count, 6, *shape[:-1])), set()
    for number, law in enumerate(map(on_core, laws)):
        found = compiled_family(law.base)
        affine = found and as_affine(law.chain, found[0])
        if not (found and affine):
            return None
        families.add(found[0])
        for field, values in enumerate((*found[1:], affine.shift, abs(affine.scale))):
            if len(laws) == count:
                table[number, field] = np.broadcast_to(values, shape[:-1])
            else:
                np.moveaxis(table[:, field], 0, -1)[...] = values
    table = table.reshape(count, 6, size)
    family, shift, scale = families.pop(), table[:, 2], table[:, 3]
    unit = scale[0].copy()
    if families or (family in (GAMMA, BETA) and np.any(shift != shift[0])):
        return None
    if family == BETA and np.any(scale != unit):
        return None
    if family == GAMMA:  # puts the arms near 0, where the axis has the most digits
        unit *= np.maximum(table[0, 0], 1.0)
    if family in (GAMMA, BETA):
        shift[...], scale[...] = 0.0, unit / scale
    else:  # and here, the leader
        side = 1 if highest else -1
        leader = side * np.where(present, side * shift, -np.inf).max(axis=0)
        shift[...], scale[...] = (shift - leader) / unit, scale / unit
    table[:, 4], table[:, 5] = 0.0, present

    def run(first: int) -> Floats:
        piece = np.ascontiguousarray(table[..., first : first + stride])
        return best_arm.best(family, rule(), piece, highest)

    stride = max(8, ARMS_AT_ONCE // count)
    results = np.hstack(list(map_on_threads(run, range(0, max(size, 1), stride), workers)))
    return Contest(results[:-3], results[-3], unit * results[-2], unit * results[-1])


def components(law: Law) -> list[tuple[Values, Mapped]]:
    """Each part of a mixture on its core, with its weight."""
    if not isinstance(law, MixtureLaw):
        return [(1.0, on_core(law))]
    return [
        (weight * share, part)
        for weight, component in zip(law.weights, law.components, strict=True)
        for share, part in components(component)
    ]


def _beats_all(
    own: Mapped, rivals: Sequence[tuple[Law, Array]], highest: bool, size: int
) -> tuple[Callable[[Floats, Array], Floats], list[Floats]]:
    """The chance that every rival present falls short of `own` at v, and where that changes."""
    marks, shortfalls = [], []
    for law, present in rivals:
        terms = []
        for weight, part in components(law):
            bound = bijectors.extend(own.chain, bijectors.inverse(part.chain))
            marks += landmarks(part.base, bound)
            upper = bijectors.rising(part.chain) != highest
            terms.append((weight + np.zeros(size), tail_at(part.base, bound, upper, size)))
        shortfalls.append((present, terms))

    def chance(v: Floats, owner: Array) -> Floats:
        result = np.ones(v.shape)
        for present, terms in shortfalls:
            short = sum(weight[owner] * tail(v, owner) for weight, tail in terms)
            result *= np.where(present[owner], short, 1.0)
        return result

    return chance, marks


def general_contest(laws: Sequence[Law], means: Floats, present: Array, highest: bool) -> Contest:
    """For any arms that have cores, by one adaptive integral after another."""
    count, size = present.shape
    best, (error, lift, lift_error) = np.zeros((count, size)), np.zeros((3, size))
    for number, law in enumerate(laws):
        rivals = [(laws[other], present[other]) for other in range(count) if other != number]
        mean = means[number]
        for weight, own in components(law):
            chance, marks = _beats_all(own, rivals, highest, size)

            def beyond_mean(v: Floats, owner: Array) -> Floats:
                value = bijectors.forward(bijectors.take_chain(own.chain, (size,), owner), v)  # noqa: B023
                gain, wins = value - mean[owner], chance(v, owner)  # noqa: B023
                return np.where(np.isfinite(gain), gain * wins, 0.0)

            share, rounding = weight * present[number], rounding_of(own.base)
            found, doubt, _ = average(chance, own.base, size, marks, 0.0, 2 * rounding)
            best[number] += share * found
            error += share * (doubt + rounding + inherited_error(own.base))
            centre, spread = bulk_of(own)
            noise = 10 * rounding * spread + 1e-15 * np.abs(centre)
            found, doubt, _ = average(beyond_mean, own.base, size, marks, 1e-12, noise)
            lift += np.where(share > 0, share * found, 0.0)
            lift_error += np.where(share > 0, share * (doubt + noise + 1e-12 * np.abs(found)), 0.0)
    error += np.abs(1 - best.sum(axis=0))
    return Contest(best, error, lift if highest else -lift, lift_error)


def contest_at(
    laws: Sequence[Law], shape: Shape, rows: Array, means: Floats, present: Array, highest: bool
) -> Contest:
    count = len(present)
    if len(laws) == count:
        chosen = [take_law(law, shape[:-1], rows) for law in laws]
    else:
        chosen = [take_law(laws[0], shape, rows * count + arm) for arm in range(count)]
    return general_contest(chosen, means[:, rows], present[:, rows], highest)
