"""What follows from the structure of an expression, found in one pass over its graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np

from .._kernels.graph.schedule import ancestry
from .arrays import Cumulative, Indexed, MatrixProduct, Reduced, Stacked
from .expressions import Constant, Elementwise
from .operations import Smoothness
from .ranges import Range
from .variable import Kind, Variable

Fact = TypeVar("Fact")


class Analysis:
    """Facts about each ancestor of the `outputs`. Each kind of fact is found on first use.

    A fact holds for all the entries of a node, so it is that of the worst of them.
    """

    def __init__(self, *outputs: Variable) -> None:
        self.nodes = ancestry(outputs)

    def fold(
        self, rule: Callable[..., Fact], known: Mapping[Variable, Fact] | None = None
    ) -> dict[Variable, Fact]:
        """`rule(node, *facts of its parents)` for each node that is not `known`, parents first."""
        facts = dict(known or {})
        for node in self.nodes:
            if node not in facts:
                facts[node] = rule(node, *[facts[parent] for parent in node.parents])
        return facts

    @cached_property
    def ranges(self) -> dict[Variable, Range]:
        return self.fold(lambda node, *parents: node.range_given(*parents))

    @cached_property
    def whole(self) -> dict[Variable, bool]:
        """Whether it takes only whole numbers."""
        return self.fold(_is_whole)

    @cached_property
    def smoothness(self) -> dict[Variable, Smoothness]:
        """As a function of the nearest random ancestors, away from any pole."""
        return self.fold(
            lambda node, *parents: (
                Smoothness.SMOOTH if node.is_random else min([own_smoothness(node), *parents])
            )
        )


def range_of(x: Variable) -> Range:
    return Analysis(x).ranges[x]


def _is_whole(node: Variable, *parents: bool) -> bool:
    if isinstance(node, Constant):
        return bool(np.all(np.floor(node.value) == node.value))
    if isinstance(node, Elementwise) and node.kind is not Kind.EVENT:
        rounds = node.operation.gives is not None and node.function is not np.heaviside
        return rounds or (node.operation.keeps_whole and all(parents))
    if isinstance(node, Indexed | Stacked | Reduced | Cumulative | MatrixProduct):
        return all(parents)
    return node.kind is Kind.EVENT or (node.is_random and node.kind is Kind.DISCRETE)


def own_smoothness(node: Variable) -> Smoothness:
    """That of this one step, in its parents."""
    if node.operation is not None:
        return node.operation.smoothness
    if isinstance(node, Reduced) and node.ufunc is not np.add:
        return Smoothness.KINKS
    is_linear = isinstance(
        node, Constant | Indexed | Stacked | Reduced | Cumulative | MatrixProduct
    )
    return Smoothness.SMOOTH if is_linear else Smoothness.JUMPS


def pole_of(node: Variable) -> Variable | None:
    """The operand that must keep one sign for this step to be smooth, if there is one."""
    if node.operation is None or node.operation.pole is None:
        return None
    last = node.parents[-1]
    is_power = node.operation.function in (np.power, np.float_power)
    if (
        is_power
        and isinstance(last, Constant)
        and np.all((last.value >= 0) & (last.value % 1 == 0))
    ):
        return None
    return node.parents[node.operation.pole]
