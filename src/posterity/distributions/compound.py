"""The sum of a random number of terms."""

from __future__ import annotations

import numpy as np

from .._inputs import COUNT, common_shape, numbers
from .._kernels.graph.schedule import Schedule
from .._labels import common_labels
from .._typing import Array, Numbers, Numeric
from ..errors import ComputationError, brief
from ..graph import Block, Kind, Variable, stack
from ..graph.analysis import Analysis, is_whole
from ..graph.arrays import Indexed, numbered
from ..graph.dependence import ancestry
from ..graph.expressions import as_variable
from ..graph.identity import substitute
from ..graph.ranges import Range
from ..graph.rewrite import narrowed
from ..graph.tails import UNKNOWN
from .base import Distribution

CHUNK_VALUES = 2**16  # the terms are drawn so many at a time, which bounds the memory
MOST_TERMS = 1e8  # of one sum


class Shared(Variable):
    """Stands for a quantity that all the terms of a sum share."""

    def __init__(self, like: Variable) -> None:
        self.shape, self.kind = like.shape, like.kind


class Compound(Variable):
    """One sum. Its parents are the count and what the terms share, on which `term` depends."""

    is_random = True

    def __init__(self, n: Variable, x: Variable, shared: list[Variable]) -> None:
        self.parents, self.stand_ins = (n, *shared), list(map(Shared, shared))
        self.term = narrowed(substitute(x, dict(zip(shared, self.stand_ins, strict=True))))
        self.kind = Kind.DISCRETE if is_whole(x) else Kind.REAL
        # By Minkowski's inequality, the sum has every moment that this product has.
        product = Analysis(n, x).tails(n * x)
        self.tail_bound, self._range = product.bounds()._replace(inverse=UNKNOWN), product.range

    def range_given(self, *parents: Range) -> Range:
        return self._range

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        counts = np.broadcast_to(parents[0], block.size)
        if (bad := ~((counts >= 0) & (counts <= MOST_TERMS) & (counts % 1 == 0))).any():
            raise ComputationError(
                f"n of po.compound took the value {counts[bad][0]:g}, but must be a whole number "
                f"from 0 to {MOST_TERMS:.0e}"
            )
        steps, totals = Schedule([self.term], self.stand_ins), np.zeros(block.size)
        ends, length = np.append(0, counts.cumsum(dtype=np.intp)), CHUNK_VALUES // steps.widest + 1
        for start in range(0, ends[-1], length):
            owners = np.repeat(np.arange(block.size), np.diff(ends.clip(start, start + length)))
            given = [np.take(each, owners, axis=-1, mode="clip") for each in parents[1:]]
            (terms,) = steps.run(Block(block.key.child(start), len(owners), {}, 1), given)
            totals += np.bincount(owners, terms, block.size)
        return totals


def compound(n: Numeric, x: Variable) -> Variable:
    """The sum of `n` fresh copies of `x`, such as a year's claims.

    Each copy draws the distributions in `x` anew. As with `iid`, the copies share any uncertain
    parameters of those, and also any fit, stored draws, or quantity that `n` depends on.

    Parameters
    ----------
    n : Variable or array_like
        A count.
    x : Variable
        One term. A batch broadcasts against `n`, and gives a sum for each entry.

    Examples
    --------
    >>> import posterity as po
    >>> po.mean(po.compound(po.Poisson(3), po.Exponential(rate=0.5)))
    6 (exact)
    """
    if not isinstance(n, Variable):
        numbers("n", n, COUNT)
    count, term = as_variable("n", n), as_variable("x", x)
    if count.kind is Kind.REAL and count.is_continuous:
        raise ValueError(f"n must be a count, such as po.Poisson(3), not {brief(n)}")
    roots = [count]
    for node in ancestry((term,)):
        if node.is_random:
            roots += node.parents if isinstance(node, Distribution | Compound) else [node]
    fixed = {node for node in ancestry(roots) if node.parents or node.is_random}
    nodes = ancestry((term,), fixed)
    if not any(node.is_random and node not in fixed for node in nodes):
        raise ValueError(
            "x has no distribution to draw anew for each copy; write n * x for equal terms, or "
            "po.Discrete(values) to resample past ones"
        )
    shared, named = [node for node in nodes if node in fixed], {"n": count, "x": term}
    if not (shape := common_shape(named)):
        return Compound(count, term, shared)
    counts, terms = (
        [Indexed(each, np.asarray(at)) if each.shape else each for at in places.flat]
        for each in (count, term)
        for places in [np.broadcast_to(numbered(each), shape)]
    )
    sums = stack([Compound(*pair, shared) for pair in zip(counts, terms, strict=True)])
    return Indexed(sums, numbered(sums).reshape(shape), common_labels(named))
