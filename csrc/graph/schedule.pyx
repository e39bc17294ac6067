"""Flattens a graph of Variables into steps, and runs them.

This is compiled because with few draws, it would take longer in Python than the draws do.
"""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from ..random.stream cimport Key

from numpy import equal, subtract

from posterity._kernels.statistics.scans import all_within

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    Py_ssize_t PyArray_CountNonzero(cnp.ndarray) except -1


@cython.final
cdef class Block:
    """A request for `size` joint draws, to which stored draws contribute their `rows`.

    In a longer run, `first` is the number of its first draw, and `weights` are those of its rows.
    """

    cdef readonly Key key  # for the Variable that is being drawn, and no other
    cdef readonly object size, rows, workers, first, weights

    def __cinit__(self, Key key, size, rows, workers, first=0, weights=None):
        self.key, self.size, self.rows, self.workers = key, size, rows, workers
        self.first, self.weights = first, weights

    def __reduce__(self):
        return Block, (self.key, self.size, self.rows, self.workers, self.first, self.weights)


cpdef list ancestry(outputs, given=frozenset(), parents_of=None):
    """The outputs and their ancestors, parents first. The walk stops at those `given` (a set)."""
    cdef list order = [], pending = list(outputs)
    cdef set seen = set()
    pending.reverse()
    while pending:
        node = pending.pop()
        if node is None:  # the parents of the node below are done
            order.append(pending.pop())
        elif node not in seen:
            seen.add(node)
            pending.append(node)
            pending.append(None)
            if node not in given:
                for parent in reversed(<tuple?>(parents_of(node) if parents_of else node.parents)):
                    pending.append(parent)
    return order


@cython.final
cdef class Step:
    cdef object node, draw
    cdef list inputs  # places in the list of results
    cdef list last_used  # results that no later step needs
    cdef Py_ssize_t stream  # -1 if it draws nothing at random


cdef bint has_nan(draws):
    if not cnp.PyArray_Check(draws) or cnp.PyArray_TYPE(draws) != cnp.NPY_DOUBLE:
        return False
    return not all_within(draws, -INFINITY, INFINITY, False)


cdef cnp.ndarray where_equal(first, second):
    """A mask, or None if they are nowhere equal."""
    cdef cnp.ndarray mask = cnp.PyArray_FROM_O(equal(first, second))
    return mask if PyArray_CountNonzero(mask) else None


cdef Py_ssize_t most_ties(comparison, list sides) except -1:
    """The most draws in any one entry that doubles cannot decide."""
    cdef Py_ssize_t place
    tied = where_equal(sides[0], sides[1])
    for place in range(2):
        # A difference that has rounded to 0 cannot be compared with a number below its resolution.
        side = comparison.parents[place]
        if side.function is subtract and side.kind.value == "real":
            if (lost := where_equal(sides[place], 0.0)) is not None:
                lost = lost & (abs(sides[1 - place]) < DBL_EPSILON)
                tied = lost if tied is None else tied | lost
    return 0 if tied is None else tied.sum(axis=-1).max()


@cython.final
cdef class Schedule:
    """How to compute the outputs from the `given` Variables, and from draws of any other source.

    If nothing is given, each node's `shortcut` stands in for it.
    """

    cdef readonly list nodes  # the outputs and their ancestors, parents first
    cdef readonly list sources  # the random nodes that are not given
    cdef readonly Py_ssize_t widest  # the most entries that any node has
    cdef readonly list outputs  # their places among the results
    cdef list steps

    def __cinit__(self, outputs, given=()):
        cdef dict places = {node: place for place, node in enumerate(given)}
        cdef dict streams = {}, shortcuts = {}
        cdef list nodes = ancestry(outputs, places)
        cdef Step step
        self.nodes, self.widest, self.steps = nodes, 1, []
        for node in nodes:
            if node.shape:
                self.widest = max(self.widest, node.size)
            if node.is_random and node not in places:
                streams[node] = len(streams)
            elif not places and (shortcut := node.shortcut()) is not None:
                shortcuts[node] = shortcut
        self.sources = list(streams)
        if shortcuts:  # which may leave some nodes unused
            nodes = ancestry(
                outputs, places, lambda x: shortcuts[x].inputs if x in shortcuts else x.parents
            )
        for node in nodes:
            if node not in places:
                step = Step.__new__(Step)
                recipe = shortcuts.get(node) or (node.draw_block, node.parents, node)
                step.draw, inputs, owner = recipe
                step.node, step.stream = node, streams.get(owner, -1)
                step.inputs = [places[each] for each in <tuple>inputs]
                places[node] = len(given) + len(self.steps)
                self.steps.append(step)
        self.outputs = [places[output] for output in outputs]
        self.find_last_uses()

    cdef void find_last_uses(self):
        cdef set needed = set(self.outputs)
        cdef Step step
        for step in reversed(self.steps):
            step.last_used = [place for place in step.inputs if place not in needed]
            for place in step.last_used:
                needed.add(place)

    def run(self, Block block, given=(), list ties=None, mend=None):
        """The outputs' values, from those of the given Variables.

        With a list for `ties`, each comparison whose sides are ever equal is listed there with the
        most ties in any entry, and a NaN at any step gives None. But if there is a `mend`, each
        step's result is `mend(node, its place, its inputs' places, its inputs, result)` instead.
        """
        cdef list arguments, results = list(given)
        cdef Block own
        cdef Step step
        for step in self.steps:
            own = block
            if step.stream >= 0:
                own = Block(block.key.child(step.stream), block.size, block.rows, block.workers)
            arguments = [results[place] for place in step.inputs]
            values = step.draw(own, *arguments)
            if mend is not None:
                values = mend(step.node, len(results), step.inputs, arguments, values)
            results.append(values)
            if ties is not None and arguments:
                if not step.node.is_comparison:
                    if has_nan(values):
                        return None
                elif count := most_ties(step.node, arguments):
                    ties.append((step.node, count))
            for place in step.last_used:
                results[place] = None
        return [results[place] for place in self.outputs]
