"""P(X > g(Y)) for independent X and Y on the whole line and a chain of bijectors g.

It is the integral of X's tail at g(v) times Y's density at v, over Gauss panels in
w = asinh((v - location) / width), where those two describe Y's peak.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, asinh, fmax, fmin, sinh
from libc.stdlib cimport free, malloc
from libc.string cimport memmove

from ..simd.elementary cimport exp, expm1, log, log1p, log1p_exp
from ..simd.lanes cimport (
    WIDTH, Lanes, absolute, load_up_to, maximum, minimum, store_up_to, where,
)
from .panels cimport NODES, Integrand, integrate_panels

import numpy as np

cnp.import_array()

ctypedef void (*InnerLoop)(char**, cnp.npy_intp*, cnp.npy_intp*, void*) noexcept nogil


cdef enum:
    MOST_ARGUMENTS = 16  # of a ufunc, with its result
    MOST_SPLITS = 50
    MOST_PANELS = 200  # that one integral halves in one round; only noise needs more
    MARKS = 23


cdef enum Bijector:  # the values of bijectors.Curve; opposite numbers are inverses
    AFFINE = 0
    EXP = 1
    EXPM1 = 2
    LOG_EXPIT = 3


cdef struct Problem:  # the start of a row of the table; each step's scale and shift follow
    double x_location, x_width, y_location, y_width, low, high, rtol


# Values of w that part a peak's centre and each depth of its tails.
cdef double[MARKS] LADDER = [
    -INFINITY, -700, -350, -120, -40, -14, -7, -4.5, -3.5, -2.5, -1.5, 0,
    1.5, 2.5, 3.5, 4.5, 7, 14, 40, 120, 350, 700, INFINITY,
]
cdef double FURTHEST = 700
REACH = sinh(FURTHEST)  # of the integral, in widths of Y's peak


cdef inline Lanes curve(Py_ssize_t code, Lanes x) noexcept nogil:
    # Beyond its domain, a curve keeps the value at the end.
    if code == EXP:
        return exp(x)
    if code == -EXP:
        return log(maximum(0.0, x))
    if code == EXPM1:
        return expm1(x)
    if code == -EXPM1:
        return log1p(maximum(-1.0, x))
    if code == LOG_EXPIT:
        return -log1p_exp(-x)
    return x - log(absolute(expm1(minimum(0.0, x))))


@cython.final
cdef class Loop(Integrand):
    """`ufunc(x, *parameters[owner])`, by a direct call of its inner loop."""

    cdef cnp.ufunc ufunc
    cdef cnp.ndarray parameters
    cdef InnerLoop loop
    cdef void* loop_data
    cdef double* table
    cdef int width

    def __init__(self, cnp.ufunc ufunc, parameters):
        self.ufunc, self.parameters = ufunc, np.ascontiguousarray(parameters, float)
        self.table = <double*>cnp.PyArray_DATA(self.parameters)
        self.width = cnp.PyArray_DIM(self.parameters, 1)
        if self.width + 2 > MOST_ARGUMENTS:
            raise ValueError(f"a law's kernel may take at most {MOST_ARGUMENTS - 1} arguments")
        cdef int number = (<object>ufunc).types.index("d" * (self.width + 1) + "->d")
        self.loop = <InnerLoop>ufunc.functions[number]
        self.loop_data = ufunc.data[number] if ufunc.data else NULL

    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        cdef char* arrays[MOST_ARGUMENTS]
        cdef cnp.npy_intp[MOST_ARGUMENTS] strides
        cdef cnp.npy_intp size
        cdef Py_ssize_t first = 0, last, i
        strides[0] = strides[self.width + 1] = sizeof(double)
        while first < panels:
            last = run_end(owners, first, panels)
            arrays[0] = <char*>(x + first * NODES)
            for i in range(self.width):
                arrays[i + 1] = <char*>(self.table + owners[first] * self.width + i)
                strides[i + 1] = 0
            arrays[self.width + 1] = <char*>(values + first * NODES)
            size = (last - first) * NODES
            self.loop(arrays, &size, strides, self.loop_data)
            first = last
        return 0


cdef inline Py_ssize_t run_end(
    const Py_ssize_t* owners, Py_ssize_t first, Py_ssize_t panels
) noexcept nogil:
    cdef Py_ssize_t last = first
    while last < panels and owners[last] == owners[first]:
        last += 1
    return last


@cython.final
cdef class Crossing(Integrand):
    cdef Integrand tail, log_density
    cdef const Py_ssize_t* codes
    cdef const double* table
    cdef Py_ssize_t steps, width

    cdef inline const Problem* problem(self, Py_ssize_t owner) noexcept nogil:
        return <const Problem*>(self.table + owner * self.width)

    cdef void apply_chain(
        self, Py_ssize_t owner, double* x, Py_ssize_t count, bint inverse
    ) noexcept nogil:
        cdef const double* numbers = <const double*>(self.problem(owner) + 1)
        cdef Py_ssize_t done, step, block, i
        cdef Lanes value
        for done in range(self.steps):
            step = self.steps - 1 - done if inverse else done
            for block in range((count + WIDTH - 1) // WIDTH):
                i = block * WIDTH
                value = load_up_to(x + i, count - i)
                if self.codes[step] != AFFINE:
                    value = curve(-self.codes[step] if inverse else self.codes[step], value)
                elif inverse:
                    value = (value - numbers[2 * step + 1]) / numbers[2 * step]
                else:
                    value = value * numbers[2 * step] + numbers[2 * step + 1]
                store_up_to(x + i, count - i, value)

    cdef void place_breaks(self, Py_ssize_t owner, double* breaks) noexcept nogil:
        # Y's ladder, and X's ladder carried back through the chain, both within the limits.
        cdef const Problem* problem = self.problem(owner)
        cdef double low = asinh((problem.low - problem.y_location) / problem.y_width)
        cdef double high = asinh((problem.high - problem.y_location) / problem.y_width)
        cdef int i
        for i in range(MARKS):
            breaks[i] = problem.x_location + problem.x_width * sinh(LADDER[i])
        self.apply_chain(owner, breaks, MARKS, True)
        for i in range(MARKS):
            breaks[i] = asinh((breaks[i] - problem.y_location) / problem.y_width)
            breaks[MARKS + i] = LADDER[i]
        for i in range(2 * MARKS):
            breaks[i] = fmin(fmax(breaks[i], fmax(low, -FURTHEST)), fmin(high, FURTHEST))

    cdef void from_axis(
        self, Py_ssize_t owner, const double* w, Py_ssize_t count, double* v, double* log_slope
    ) noexcept nogil:
        cdef const Problem* problem = self.problem(owner)
        cdef Lanes at, growth, decay, distance
        cdef Py_ssize_t block, i
        for block in range((count + WIDTH - 1) // WIDTH):
            i = block * WIDTH
            at = load_up_to(w + i, count - i)
            growth = expm1(absolute(at))
            decay = 1.0 / (growth + 1.0)
            distance = 0.5 * problem.y_width * (growth + growth * decay)  # width * sinh(|w|)
            store_up_to(v + i, count - i, problem.y_location + where(at < 0.0, -distance, distance))
            store_up_to(log_slope + i, count - i, log(distance + problem.y_width * decay))

    cdef int evaluate(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        cdef double* scratch = <double*>malloc(panels * (2 * NODES + 2) * sizeof(double))
        if not scratch:
            with gil:
                raise MemoryError
        try:
            self.evaluate_in(w, owners, panels, values, scratch)
        finally:
            free(scratch)
        return 0

    cdef int evaluate_in(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels, double* values,
        double* v,
    ) except -1 nogil:
        cdef Py_ssize_t size = panels * NODES, first = 0, last, block, i, j, kept = 0
        cdef double* other = v + size
        cdef Py_ssize_t* kept_owners = <Py_ssize_t*>(other + size)
        cdef Py_ssize_t* kept_panels = kept_owners + panels
        cdef double mass
        while first < panels:
            last, i = run_end(owners, first, panels), first * NODES
            self.from_axis(owners[first], w + i, last * NODES - i, v + i, other + i)
            first = last
        self.log_density.evaluate(v, owners, panels, values)
        for block in range((size + WIDTH - 1) // WIDTH):
            i = block * WIDTH
            store_up_to(
                values + i, size - i,
                exp(load_up_to(values + i, size - i) + load_up_to(other + i, size - i)),
            )
        # Tails are costly, and most far panels have no density.
        for i in range(panels):
            mass = 0
            for j in range(i * NODES, (i + 1) * NODES):
                values[j] = values[j] if values[j] > 0 else 0.0
                mass += values[j]
            if mass > 0:
                memmove(v + kept * NODES, v + i * NODES, NODES * sizeof(double))
                kept_owners[kept], kept_panels[kept] = owners[i], i
                kept += 1
        first = 0
        while first < kept:
            last = run_end(kept_owners, first, kept)
            self.apply_chain(kept_owners[first], v + first * NODES, (last - first) * NODES, False)
            first = last
        if kept:
            self.tail.evaluate(v, kept_owners, kept, other)
        for i in range(kept):
            for j in range(NODES):
                if values[kept_panels[i] * NODES + j]:
                    values[kept_panels[i] * NODES + j] *= other[i * NODES + j]
        return 0


def integrate_crossing(Integrand tail, Integrand log_density, codes, table, double atol):
    """The integrals, their errors, and the number of nodes that they took.

    `tail` is X's and `log_density` is Y's. `codes` names the steps of the chain. Each row of
    `table` is one integral: the location and width of X's peak and of Y's, the limits on Y, the
    relative tolerance, and then a scale and a shift for every step.
    """
    cdef cnp.ndarray steps = np.array(codes, np.intp), rows = np.ascontiguousarray(table, float)
    cdef cnp.ndarray breaks = np.empty((len(rows), 2 * MARKS))
    cdef cnp.ndarray tolerances = np.full((len(rows), 1, 2), atol)
    cdef Crossing crossing = Crossing()
    cdef Py_ssize_t row
    crossing.tail, crossing.log_density = tail, log_density
    crossing.codes, crossing.steps = <Py_ssize_t*>cnp.PyArray_DATA(steps), len(steps)
    crossing.table, crossing.width = <double*>cnp.PyArray_DATA(rows), cnp.PyArray_DIM(rows, 1)
    for row in range(len(rows)):
        crossing.place_breaks(row, <double*>cnp.PyArray_DATA(breaks) + 2 * MARKS * row)
        (<double*>cnp.PyArray_DATA(tolerances))[2 * row] = crossing.problem(row).rtol
    totals, nodes = integrate_panels(crossing, breaks, tolerances, MOST_SPLITS, MOST_PANELS, 0)
    return totals[:, 0, 0], totals[:, 0, 1], nodes
