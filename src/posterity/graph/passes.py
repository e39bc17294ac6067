"""The two ways to walk a graph: to find a fact about each node, and to build a changed copy.

Both visit parents first and never recurse, so a graph may be of any depth.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from .._kernels.graph.schedule import ancestry as ancestry

if TYPE_CHECKING:
    from .variable import Variable

    Parents = tuple[Variable, ...]

T = TypeVar("T")


class OnNodes(Generic[T]):
    """A table of one fact that lives in a slot of each node, and so is never found twice."""

    def __init__(self, slot: str) -> None:
        self.slot = slot

    def __contains__(self, node: object) -> bool:
        return hasattr(node, self.slot)

    def __getitem__(self, node: Variable) -> T:
        fact: T = getattr(node, self.slot)
        return fact

    def __setitem__(self, node: Variable, fact: T) -> None:
        setattr(node, self.slot, fact)


def fold(
    x: Variable,
    rule: Callable[[Variable], T],
    found: dict[Variable, T] | OnNodes[T],
    parents_of: Callable[[Variable], Parents] | None = None,
) -> T:
    """`rule(x)`, after `found` has been given `rule(node)` for each ancestor that it lacks.

    The rule reads the parents' results from `found`. `parents_of` names those that it needs.
    """
    if x not in found:
        for node in ancestry((x,), found, parents_of):
            if node not in found:
                found[node] = rule(node)
    return found[x]


def rebuild(
    outputs: Sequence[Variable],
    rule: Callable[[Variable, Parents], Variable] | None = None,
    replacements: Mapping[Variable, Variable] | None = None,
) -> list[Variable]:
    """The outputs with these ancestors replaced, and each other node as `rule(node, new parents)`.

    The default rule keeps every node whose parents are unchanged.
    """
    new = dict(replacements or {})
    for node in ancestry(outputs, new):
        if node not in new:
            parents = tuple([new[parent] for parent in node.parents])
            new[node] = rule(node, parents) if rule else node.with_parents(parents)
    return [new[output] for output in outputs]
