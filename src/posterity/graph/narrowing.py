"""Drops the entries of batches that an expression never reads.

A question about two of 20,000 groups then draws only those two.
"""

import operator

import numpy as np

from .._kernels.graph.schedule import ancestry
from .._typing import Array
from .arrays import Indexed, MatrixProduct, numbered
from .batches import take
from .expressions import Constant
from .variable import Variable

LEAST_ENTRIES = 8  # a smaller batch is drawn whole


def _partners(node: Variable, parent: Variable, positions: Array) -> Array:
    """The flat positions in `parent` that these entries of `node` rest on."""
    if isinstance(node, Indexed):
        return np.asarray(node.positions.flat[positions])
    if isinstance(node, MatrixProduct):
        return numbered(parent)[positions]
    return (
        positions if parent.shape == node.shape else take(numbered(parent), node.shape, positions)
    )


def _is_by_rows(node: Variable) -> bool:
    """Whether it is a matrix times a vector, so that each entry reads one row."""
    return isinstance(node, MatrixProduct) and [x.ndim for x in node.parents] == [2, 1]


def _entries_read(nodes: list[Variable]) -> dict[Variable, Array]:
    """The positions that are read, in each node whose other entries can be left out."""
    reads: dict[Variable, list[Array]] = {node: [] for node in nodes}
    whole, narrow = {nodes[-1]}, {}
    for node in reversed(nodes):
        separable = node.is_entrywise or node.has_independent_entries or isinstance(node, Indexed)
        if (separable or _is_by_rows(node)) and node.shape and node not in whole:
            positions = np.unique(np.concatenate(reads[node], axis=None))
            if len(positions) < node.size:
                narrow[node] = positions
        for parent in node.parents:
            if _is_by_rows(node) and parent.ndim == 1:
                whole.add(parent)
            elif parent.shape and node in narrow:
                reads[parent].append(_partners(node, parent, narrow[node]))
            elif isinstance(node, Indexed):
                reads[parent].append(node.positions)
            else:
                whole.add(parent)
    return narrow


def narrowed(x: Variable) -> Variable:
    """A quantity distributed as x is, whose ancestors have only the entries that it reads."""
    nodes = ancestry((x,))
    wholes = (node.parents[0] for node in nodes if isinstance(node, Indexed))
    if not any(whole.size >= LEAST_ENTRIES for whole in wholes):
        return x
    kept = _entries_read(nodes)
    rebuilt: dict[Variable, Variable] = {}

    def entries(node: Variable, positions: Array) -> Variable:
        if isinstance(node, Constant):
            values = take(node.value, node.shape, positions)
            return Constant(values if values.ndim else float(values))
        if node in kept:
            positions = np.asarray(kept[node].searchsorted(positions))
        return Indexed(rebuilt[node], positions)

    for node in nodes:
        parents = tuple(rebuilt[parent] for parent in node.parents)
        if isinstance(node, Indexed):
            (whole,) = node.parents
            positions = _partners(node, whole, kept[node]) if node in kept else node.positions
            rebuilt[node] = entries(whole, positions)
        elif node in kept and _is_by_rows(node):
            matrix = node.parents[0]
            rows = entries(matrix, _partners(node, matrix, kept[node]))
            rebuilt[node] = MatrixProduct(rows, parents[1])
        elif node in kept:
            parents = tuple(
                entries(old, _partners(node, old, kept[node])) if old.shape else new
                for old, new in zip(node.parents, parents, strict=True)
            )
            rebuilt[node] = node.restricted(kept[node], parents)
        else:
            unchanged = all(map(operator.is_, parents, node.parents))
            rebuilt[node] = node if unchanged else node.replaced(parents=parents)
    return rebuilt[x]
