"""The sum of a random number of terms."""

import numpy as np

from .._inputs import COUNT, common_shape, numbers, shape_of
from .._kernels.graph.schedule import Schedule
from .._kernels.statistics.scans import joint_shape
from .._labels import common_labels
from .._typing import Array, Numbers, Numeric, Shape
from ..errors import ComputationError, brief
from ..graph import Block, Kind, Variable, stack
from ..graph.analysis import is_whole, tails_of
from ..graph.arrays import Indexed
from ..graph.batches import flat_positions
from ..graph.expressions import Constant, as_variable
from ..graph.passes import ancestry, rebuild
from ..graph.ranges import Range
from ..graph.rewrite import narrowed
from ..graph.tails import UNKNOWN
from .base import Distribution
from .form import as_parents

CHUNK_VALUES = 2**16  # the terms are drawn so many at a time, which bounds the memory
MOST_TERMS = 1e8  # of one sum


class StandIn(Variable):
    """Stands in a term for a quantity that all its copies share."""

    def __init__(self, shape: Shape, kind: Kind) -> None:
        self.shape, self.kind = shape, kind


class Compound(Variable):
    """Sums of copies of `term`. Its parents are the count, and the values of the `stand_ins`.

    With one count, `term` is x. With a batch of counts, it is one entry of the entrywise
    expression x, and stands for each of them.
    """

    is_random = True

    def __init__(self, n: Variable, x: Variable, shared: list[Variable]) -> None:
        self.parents, self.shape = (n, *shared), joint_shape(n, x)
        self.has_independent_entries = bool(n.shape)
        self.stand_ins = [StandIn(() if n.shape else each.shape, each.kind) for each in shared]

        def copy(node: Variable, parents: tuple[Variable, ...]) -> Variable:
            if n.shape and node.shape:
                return node.restricted(np.array(0), parents)
            return node.replaced(parents=parents)

        self.term = narrowed(rebuild([x], copy, dict(zip(shared, self.stand_ins, strict=True)))[0])
        self.kind = Kind.DISCRETE if is_whole(x) else Kind.REAL
        # By Minkowski's inequality, the sum has every moment that this product has.
        product = tails_of(n * x)
        self.tail_bound, self._range = product.bounds()._replace(inverse=UNKNOWN), product.range

    @property
    def batch_shape(self) -> Shape:  # type: ignore[override]
        return self.shape if self.has_independent_entries else ()

    def range_given(self, *parents: Range) -> Range:
        return self._range

    def draw_block(self, block: Block, *parents: Numbers) -> Array:
        batch = (*self.batch_shape, block.size)
        counts, *shared = (
            np.broadcast_to(draws, own + batch).reshape(*own, -1)
            for draws, own in zip(parents, [(), *(x.shape for x in self.stand_ins)], strict=True)
        )
        if (bad := ~((counts >= 0) & (counts <= MOST_TERMS) & (counts % 1 == 0))).any():
            raise ComputationError(
                f"n of po.compound took the value {counts[bad][0]:g}, but must be a whole number "
                f"from 0 to {MOST_TERMS:.0e}"
            )
        steps = Schedule([self.term], self.stand_ins)
        totals = np.zeros((*self.term.shape, len(counts)))
        ends, length = np.append(0, counts.cumsum(dtype=np.intp)), CHUNK_VALUES // steps.widest + 1
        for start in range(0, ends[-1], length):
            # The chunk holds `within` terms of each of the sums from `first` to `last`.
            first, last = ends.searchsorted([start + 1, start + length]) - [1, 0]
            edges = (ends[first : last + 1] - start).clip(0, length)
            (filled,) = (within := np.diff(edges)).nonzero()
            given = [x[..., first : first + len(within)].repeat(within, axis=-1) for x in shared]
            (terms,) = steps.run(Block(block.key.child(start), edges[-1], {}, 1), given)
            totals[..., first + filled] += np.add.reduceat(terms, edges[filled], -1, float)
        return totals.reshape(*self.shape, block.size)


def _with_arrays_as_parents(node: Variable, parents: tuple[Variable, ...]) -> Variable:
    if isinstance(node, Distribution) and node.law and any(map(shape_of, node.arguments)):
        return node.replaced(law=None, parents=as_parents(node.arguments))
    return node.with_parents(parents)


def compound(n: Numeric, x: Variable) -> Variable:
    """The sum of `n` fresh copies of `x`, such as a year's claims.

    Each copy draws the distributions in `x` anew. As with `iid`, the copies share any uncertain
    parameters of those, and also any fit, stored draws, or quantity that `n` depends on.

    Parameters
    ----------
    n : Variable or array_like
        A count.
    x : Variable
        One term, which may be a vector. A batch of counts broadcasts against it, and then each
        entry draws terms of its own.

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
        if isinstance(node, Compound):  # its count is drawn anew, like its terms
            roots += [each for each in node.parents[1:] if each is not node.parents[0]]
        elif node.is_random:
            roots += node.parents if isinstance(node, Distribution) else [node]
    fixed = {node for node in ancestry(roots) if node.parents or node.is_random}
    nodes = ancestry((term,), fixed)
    if not any(node.is_random and node not in fixed for node in nodes):
        raise ValueError(
            "x has no distribution to draw anew for each copy; write n * x for equal terms, or "
            "po.Discrete(values) to resample past ones"
        )
    shared, named = [node for node in nodes if node in fixed], {"n": count, "x": term}
    shape, labels = common_shape(named), common_labels(named)
    if not count.shape:
        return Compound(count, term, shared).replaced(labels=labels)
    own = [x for x in nodes if x not in fixed and (x.parents or x.is_random)]
    if all(x.is_entrywise or x.has_independent_entries for x in own):
        (term,) = rebuild([term], _with_arrays_as_parents, {each: each for each in shared})
        arrays = [x for x in ancestry((term,), fixed) if isinstance(x, Constant) and x.shape]
        return Compound(count, term, shared + arrays).replaced(labels=labels)
    counts, terms = (
        [Indexed(each, np.asarray(at)) if each.shape else each for at in places.flat]
        for each in (count, term)
        for places in [np.broadcast_to(flat_positions(each.shape), shape)]
    )
    sums = stack([Compound(*pair, shared) for pair in zip(counts, terms, strict=True)])
    return Indexed(sums, flat_positions(sums.shape).reshape(shape), labels)
