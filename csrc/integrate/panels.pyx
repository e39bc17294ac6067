"""Many integrals at once, each over its own Gauss-Legendre panels, which split until resolved.

All the panels of one round are evaluated together, so an integrand may be a vectorised Python
function. An integrand may have several outputs, which share their panels.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, fmax, fmin

from functools import cache

import numpy as np

cnp.import_array()

cdef double GROWTH = 1.4  # of an open end's distance from 0, each time that it moves out


cdef enum Flags:
    OPEN_LEFT = 1
    OPEN_RIGHT = 2
    LEFT_HALF = 4  # of a panel that was split; the right half comes next
    RIGHT_HALF = 8
    UNRESOLVED = 16


cdef struct Panel:
    double left, right
    Py_ssize_t owner, flags
    Py_ssize_t parent  # its number in the last round


cdef struct Sums:  # of one output, over a panel or over a whole integral
    double value, error
    double size  # the integral of the absolute value


@cache
def rule():
    """Rows: the nodes; their weights; what gives the last two terms of the Legendre series
    through them; and for each node, the weights of the integral up to it."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(NODES)
    series = (np.arange(NODES) + 0.5)[:, None] * legendre.legvander(nodes, NODES - 1).T * weights
    partial = legendre.legval(nodes, legendre.legint(series, lbnd=-1)).T
    return np.ascontiguousarray(np.vstack([nodes, weights, series[NODES - 2:], partial]))


cdef class Integrand:
    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef cnp.ndarray view(const void* data, tuple shape, int type_number):
    cdef cnp.npy_intp[3] sizes
    for axis, size in enumerate(shape):
        sizes[axis] = size
    return cnp.PyArray_SimpleNewFromData(len(shape), sizes, type_number, <void*>data)


cdef class Callback(Integrand):
    """The integrand `function(x, owners)`, with x of shape (panels, nodes)."""

    cdef object function
    cdef Py_ssize_t outputs

    def __init__(self, function, Py_ssize_t outputs=1):
        self.function, self.outputs = function, outputs

    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        with gil:
            result = self.function(
                view(x, (panels, NODES), cnp.NPY_DOUBLE).copy(),
                view(owners, (panels,), cnp.NPY_INTP).copy(),
            )
            shape = self.outputs, panels, NODES
            view(values, shape, cnp.NPY_DOUBLE)[...] = np.reshape(result, shape)
        return 0


cdef inline Sums sum_panel(const double* values, double half, const double* table) noexcept nogil:
    # The error is that of the polynomial through the nodes, which is far above the sum's.
    cdef double value = 0, size = 0, last_but_one = 0, last = 0
    cdef int node
    for node in range(NODES):
        value += table[NODES + node] * values[node]
        size += table[NODES + node] * fabs(values[node])
        last_but_one += table[2 * NODES + node] * values[node]
        last += table[3 * NODES + node] * values[node]
    return Sums(half * value, half * (fabs(last_but_one) + fabs(last)), half * size)


cdef inline void* allocate(list keep, Py_ssize_t size) except NULL:
    # Zeroed memory that lives as long as `keep`.
    cdef cnp.npy_intp doubles = size // sizeof(double) + 1
    keep.append(cnp.PyArray_ZEROS(1, &doubles, cnp.NPY_DOUBLE, 0))
    return cnp.PyArray_DATA(keep[len(keep) - 1])


@cython.final
cdef class Round:
    # The panels that are evaluated together. Those of one integral are adjacent.
    cdef list memory
    cdef Py_ssize_t count, outputs
    cdef Panel* panels
    cdef double* values
    cdef Sums* sums  # (panels, outputs)

    def __cinit__(self, Py_ssize_t capacity, Py_ssize_t outputs):
        self.memory, self.outputs = [], outputs
        self.panels = <Panel*>allocate(self.memory, capacity * sizeof(Panel))

    cdef inline void add(self, Panel panel) noexcept nogil:
        self.panels[self.count] = panel
        self.count += 1

    cdef int evaluate(self, Integrand integrand, const double* table) except -1:
        cdef Py_ssize_t i, j, count = self.count, outputs = self.outputs
        cdef double* x = <double*>allocate(self.memory, count * NODES * sizeof(double))
        cdef Py_ssize_t* owners = <Py_ssize_t*>allocate(self.memory, count * sizeof(Py_ssize_t))
        cdef double half
        self.values = <double*>allocate(self.memory, outputs * count * NODES * sizeof(double))
        self.sums = <Sums*>allocate(self.memory, count * outputs * sizeof(Sums))
        with nogil:
            for i in range(count):
                half = self.panels[i].right / 2 - self.panels[i].left / 2
                owners[i] = self.panels[i].owner
                for j in range(NODES):
                    x[i * NODES + j] = self.panels[i].left + half + half * table[j]
            integrand.evaluate(x, owners, count, self.values)
            for j in range(outputs):
                for i in range(count):
                    half = self.panels[i].right / 2 - self.panels[i].left / 2
                    self.sums[i * outputs + j] = sum_panel(
                        self.values + (j * count + i) * NODES, half, table
                    )
        return 0

    cdef void compare_with(self, const Sums* parents) noexcept nogil:
        # The change from a panel to its halves is the sharper estimate, but can vanish by luck.
        cdef Py_ssize_t i, j
        cdef Sums* left
        cdef Sums* right
        cdef double change
        for i in range(self.count):
            for j in range(self.outputs if self.panels[i].flags & LEFT_HALF else 0):
                left = self.sums + i * self.outputs + j
                right = left + self.outputs
                change = parents[self.panels[i].parent * self.outputs + j].value
                change = fabs(change - (left.value + right.value))
                left.error = fmin(fmax(change, 1e-3 * left.error), left.error)
                right.error = fmin(fmax(change, 1e-3 * right.error), right.error)

    cdef void open_end(
        self, Py_ssize_t i, bint right, const double* negligible, double limit, Sums* totals,
        Round following,
    ) noexcept nogil:
        # Adds a panel beyond an end where the integrand matters, or else counts it as an error.
        cdef Panel panel = self.panels[i]
        cdef double end = panel.right if right else panel.left
        cdef double further = fmin(fmax(GROWTH * end, -limit), limit)
        cdef const double* edge = self.values + i * NODES + (NODES - 1 if right else 0)
        cdef Py_ssize_t j, stride = self.count * NODES
        for j in range(self.outputs if further != end else 0):
            if fabs(edge[j * stride] * end) > negligible[j]:
                if right:
                    following.add(Panel(end, further, panel.owner, OPEN_RIGHT, 0))
                else:
                    following.add(Panel(further, end, panel.owner, OPEN_LEFT, 0))
                return
        for j in range(self.outputs):
            totals[j].error += fabs(edge[j * stride] * end)

    cdef void settle(
        self, Py_ssize_t first, Py_ssize_t last, double* allowed, const double* tolerances,
        int most_panels, double limit, Sums* totals, Round following,
    ) noexcept nogil:
        # Adds the resolved panels of one integral to its totals, and halves the others.
        cdef Py_ssize_t i, j, unresolved = 0, outputs = self.outputs
        cdef Panel panel
        cdef double middle, size
        cdef double* negligible = allowed + outputs
        for j in range(outputs):
            size = totals[j].size
            for i in range(first, last):
                size += self.sums[i * outputs + j].size
            allowed[j] = (tolerances[2 * j] * size + tolerances[2 * j + 1]) / 8
            # An integrand that is still rising at an end may be large beyond it, however small yet.
            negligible[j] = fmin(1e-2 * allowed[j], 1e-2 * size)
        for i in range(first, last):
            for j in range(outputs):
                if self.sums[i * outputs + j].error > allowed[j]:
                    self.panels[i].flags |= UNRESOLVED
                    unresolved += 1
                    break
        for i in range(first, last):
            panel = self.panels[i]
            if panel.flags & OPEN_LEFT:
                self.open_end(i, False, negligible, limit, totals, following)
            if panel.flags & OPEN_RIGHT:
                self.open_end(i, True, negligible, limit, totals, following)
            if panel.flags & UNRESOLVED and unresolved < most_panels:
                middle = panel.left + (panel.right / 2 - panel.left / 2)
                following.add(Panel(panel.left, middle, panel.owner, LEFT_HALF, i))
                following.add(Panel(middle, panel.right, panel.owner, RIGHT_HALF, i))
                continue
            for j in range(outputs):
                totals[j].value += self.sums[i * outputs + j].value
                totals[j].error += self.sums[i * outputs + j].error
                totals[j].size += self.sums[i * outputs + j].size


cdef Round first_round(cnp.ndarray breaks, Py_ssize_t outputs, bint open_ends):
    cdef Py_ssize_t owner, i, first, length = cnp.PyArray_DIM(breaks, 1)
    cdef Round result = Round(cnp.PyArray_SIZE(breaks), outputs)
    cdef const double* points
    for owner in range(cnp.PyArray_DIM(breaks, 0)):
        points, first = <double*>cnp.PyArray_DATA(breaks) + owner * length, result.count
        for i in range(length - 1):
            if points[i] < points[i + 1]:
                result.add(Panel(points[i], points[i + 1], owner, 0, 0))
        if open_ends and result.count > first:
            result.panels[first].flags |= OPEN_LEFT
            result.panels[result.count - 1].flags |= OPEN_RIGHT
    return result


cdef tuple integrate_panels(
    Integrand integrand, cnp.ndarray breaks, cnp.ndarray tolerances, int most_splits,
    int most_panels, double limit,
):
    # `tolerances` is contiguous, of shape (integrals, outputs, relative or absolute).
    # Returns a table of Sums of shape (integrals, outputs), and the number of nodes.
    cdef Py_ssize_t outputs = cnp.PyArray_DIM(tolerances, 1), first, last, owner, nodes = 0
    cdef cnp.ndarray totals = np.zeros((len(breaks), outputs, 3)), allowed = np.empty(2 * outputs)
    cdef const double* table = <double*>cnp.PyArray_DATA(rule())
    cdef Round current = first_round(np.sort(breaks), outputs, limit > 0), previous = None
    cdef Round following
    cdef int splits = 0
    while current.count:
        PyErr_CheckSignals()
        current.evaluate(integrand, table)
        nodes += current.count * NODES
        if previous is not None:
            current.compare_with(previous.sums)
        following, first = Round(4 * current.count, outputs), 0
        while first < current.count:
            owner, last = current.panels[first].owner, first
            while last < current.count and current.panels[last].owner == owner:
                last += 1
            current.settle(
                first, last, <double*>cnp.PyArray_DATA(allowed),
                <double*>cnp.PyArray_DATA(tolerances) + 2 * outputs * owner,
                most_panels if splits < most_splits else 0, limit,
                <Sums*>cnp.PyArray_DATA(totals) + outputs * owner, following,
            )
            first = last
        previous, current, splits = current, following, splits + 1
    return totals, nodes


def integrate(
    function, breaks, rtol, atol, outputs=1, int most_splits=50, int most_panels=200,
    double limit=0,
):
    """The integrals of `function(x, owners)`, and the number of nodes that they took.

    Each row of `breaks` has the limits of one integral and points near its features, unsorted.
    `x` has shape (panels, nodes), and `owners` gives each panel's row. The result has shape
    (3, integrals, outputs): the integrals, their errors, and the integrals of the absolute
    values, to which `rtol` refers. An integral stops when one round would halve `most_panels`.
    With a `limit`, the outer breaks lie on either side of 0, and move out towards it for as long
    as the integrand matters there.
    """
    tolerances = np.empty((len(breaks), outputs, 2))
    tolerances[..., 0], tolerances[..., 1] = rtol, atol
    totals, nodes = integrate_panels(
        Callback(function, outputs), np.ascontiguousarray(breaks, float), tolerances, most_splits,
        most_panels, limit,
    )
    return totals.transpose(2, 0, 1), nodes
