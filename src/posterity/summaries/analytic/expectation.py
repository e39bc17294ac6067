"""Reads an expression as a smooth function of one or two distributions, for its moments.

The distributions are its sources. Its leaves are the longest monotone maps of those, which are
evaluated in their simplified form, so that no value underflows on the way.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from ..._kernels.laws.laws import Expectation, NoRouteError
from ..._typing import Numbers
from ...distributions.conditional import Conditional
from ...graph.arrays import Indexed
from ...graph.dependence import independent
from ...graph.expressions import Constant
from ...graph.law import Law
from ...graph.passes import ancestry, rebuild
from ...graph.rewrite import peel, same
from ...graph.variable import Variable
from .formulas import Moments, mixed
from .mapped import is_unconstrained, unconstrained, weighted_components
from .reading import single_law
from .smooth import is_smooth, poles_of, smooth_function, steep_arguments

MOST_PAIRS = 1000  # of two mixtures' components, each of which takes its own grid

Leaves = dict[Variable, Law]


def _has_nodes(law: Law) -> bool:
    return law.has_atoms == law.discrete and all(
        each.method == "exact" and (each.discrete or is_unconstrained(unconstrained(each)))
        for _, each in weighted_components(law)
    )


def _read(x: Variable) -> tuple[dict[Variable, Leaves], list[Variable], list[Variable]]:
    """Each source's leaves, the steps from those to x, and the steep arguments."""
    sources: dict[Variable, Leaves] = {}
    steps, steep, pending, seen = [], [], [x], set()
    while pending:
        if isinstance(node := pending.pop(), Constant) or node in seen:
            continue
        seen.add(node)
        if (law := single_law(node)) and _has_nodes(law):
            source = peel(node)[0]
            known = next((each for each in sources if same(source, each)), source)
            sources.setdefault(known, {})[node] = law
            # A steep argument within a leaf becomes a leaf too, so that it can be watched.
            within = [] if law.discrete else steep_arguments(ancestry((node,), {source}))
            steep += within
            pending += within
        elif node.is_entrywise and is_smooth(node):
            steps.append(node)
            pending += node.parents
        else:
            raise NoRouteError
    if len(sources) not in (1, 2):
        raise NoRouteError
    leaves = {leaf for own in sources.values() for leaf in own}
    # Simplifying a density's formula may reach past a leaf, to the source beneath it.
    steep = [
        argument
        for argument in dict.fromkeys(steep_arguments(steps) + steep)
        if all(node in leaves or not node.is_random for node in ancestry((argument,), leaves))
    ]
    return sources, steps, steep


def _correlation(x: Variable, y: Variable) -> Numbers:
    """That of two jointly normal entries, or 0 if x and y are independent."""
    if independent(x, y):
        return 0.0
    if isinstance(x, Indexed) and isinstance(y, Indexed) and x.parents[0] is y.parents[0]:
        correlation = x.parents[0].normal_correlation(x.positions, y.positions)
        if correlation is not None:
            return correlation.clip(-1, 1)
    raise NoRouteError


def _for_any_entry(
    outputs: Sequence[Variable], leaves: Sequence[Variable]
) -> tuple[list[Variable], list[Constant]]:
    """The outputs as single numbers, and the constants that must be given along with the leaves."""
    constants: dict[Constant, None] = {}

    def single(node: Variable, parents: tuple[Variable, ...]) -> Variable:
        ranks = (
            [each.rank for each in node.form.parameters] if isinstance(node, Conditional) else []
        )
        for parent, rank in zip(node.parents, ranks + [0] * len(parents), strict=False):
            if rank and not (isinstance(parent, Constant) and parent.ndim == rank):
                raise NoRouteError
            if isinstance(parent, Constant) and parent.ndim > rank:
                constants[parent] = None
        if not (node.is_entrywise or isinstance(node, Constant)):
            raise NoRouteError
        return node.replaced(parents=parents, shape=(), labels=()) if node.parents else node

    return rebuild(outputs, single, {leaf: leaf for leaf in leaves}), list(constants)


def _components(leaves: Leaves) -> list[tuple[Numbers, list[Law]]]:
    """The weight of each component of a source, and the leaves' laws within it."""
    return [
        (row[0][0], [law if law.discrete else unconstrained(law) for _, law in row])
        for row in zip(*map(weighted_components, leaves.values()), strict=True)
    ]


def _integrate(x: Variable, order: int) -> Moments:
    sources, steps, steep = _read(x)
    correlation = _correlation(*sources) if len(sources) == 2 else 0.0
    leaves = [leaf for own in sources.values() for leaf in own]
    outputs, constants = _for_any_entry([x, *steep, *poles_of(steps)], leaves)
    function = smooth_function(outputs, leaves + constants)
    components = list(map(_components, sources.values()))
    if math.prod(map(len, components)) > MOST_PAIRS:
        raise NoRouteError
    weights, pieces, values = [], [], [each.value for each in constants]
    for chosen in product(*components):
        shares, laws = zip(*chosen, strict=True)
        job = Expectation(function, laws, values, correlation, x.shape, order, len(steep))
        (mean, sd, mean_error, sd_error), evaluations = job.run()
        weights.append(math.prod(shares))
        pieces.append(Moments(mean, sd, mean_error, sd_error, evaluations))
    return pieces[0] if len(pieces) == 1 else mixed(weights, pieces)


def integrated_moments(x: Variable, order: int) -> Moments | None:
    """The mean, and for `order` 2 the standard deviation too; None unless x is smooth."""
    try:
        return _integrate(x, order)
    except NoRouteError:
        return None
