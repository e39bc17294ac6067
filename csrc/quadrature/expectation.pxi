# Posterior means. The integrand is weight * (function - mean), whose sum's error is the mean's.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, isnan, sqrt
from libcpp.vector cimport vector

from ..simd.lanes cimport (
    WIDTH, Lanes, absolute, first_lanes, lane_sum, load_up_to, splat, store_up_to,
)
from .lattice cimport NONE, Lattice

# Below this share of the mass, a density turns 0 only because its formula overflows, as
# log(1 + x**2) does.
cdef double FAR_OUT = 1e-60
cdef double GUIDE_TOLERANCE = 1e-3

# Writes the values of some functions at the grid's nodes, in the shape (functions, nodes).
ctypedef int (*Functions)(void* context, Grid* grid, vector[double]& values) except -1 nogil


# The bits of `Means.failures`.
cpdef enum Failure:
    IS_NAN = 1
    OVERFLOWS = 2


cdef struct Means:
    # The question.
    Functions functions
    void* context
    double rtol, rounding  # the second is that of the log density
    double tol  # the absolute error wanted, or infinity
    double floor  # an absolute error that is always good enough
    # So many of the last functions only guide the grid to narrow features of the others. They are
    # positive, need few digits, and count further out than the mass does.
    Py_ssize_t guides
    # The answer, with an entry for each function but the guides.
    vector[double] means, errors
    vector[double] spreads  # the mean absolute deviations
    vector[int] failures
    vector[double] allowed  # the errors aimed at


cdef double weighted_mean(Grid* grid, const double* values) noexcept nogil:
    cdef const double* weights = grid.lattice.weights.data()
    cdef Py_ssize_t i = 0, size = grid.lattice.size
    cdef double inverse = 1 / grid.lattice.total
    cdef Lanes shares, total = splat(0.0)
    while i < size:
        shares = load_up_to(weights + i, size - i) * inverse
        total = total + first_lanes(shares * load_up_to(values + i, size - i), size - i)
        i += WIDTH
    return lane_sum(total)


cdef void to_terms(Means* job, size_t row, Grid* grid, double* values, double mean) noexcept nogil:
    # Turns one function's finite values into its terms, in units of the error allowed.
    cdef const double* weights = grid.lattice.weights.data()
    cdef Py_ssize_t i = 0, size = grid.lattice.size
    cdef double inverse = 1 / grid.lattice.total
    cdef Lanes terms, excess = splat(0.0), spreads = splat(0.0)
    while i < size:
        terms = load_up_to(weights + i, size - i) * inverse
        terms = first_lanes(terms * (load_up_to(values + i, size - i) - mean), size - i)
        store_up_to(values + i, size - i, terms)
        excess, spreads = excess + terms, spreads + absolute(terms)
        i += WIDTH
    cdef double spread = lane_sum(spreads), magnitude = fabs(mean) + spread
    cdef double allowed = min(job.rtol * min(magnitude, 10 * spread), job.tol / 2)
    allowed += 8 * DBL_EPSILON * magnitude + job.floor + 1e-300
    job.means[row], job.spreads[row], job.allowed[row] = mean + lane_sum(excess), spread, allowed
    inverse = 1 / allowed
    for i in range(size):
        values[i] *= inverse


cdef int failures_of(
    Lattice* lattice, const double* terms, vector[int]& faults, double rtol
) noexcept nogil:
    # A NaN or an overflow is harmless only where there is no mass, and the terms have died away
    # before it. `faults` has the Failure of each node's value, or 0.
    cdef double[3] harm = [0, 0, 0]  # by Failure
    cdef Py_ssize_t i, side, other
    cdef double share
    cdef int near
    for i in range(lattice.size):
        near, share = 0, lattice.weights[i] / lattice.total
        for side in range(2 * lattice.dimension):
            other = lattice.neighbours[side * lattice.size + i]
            if other != NONE:
                near |= faults[other]
                if share < FAR_OUT and lattice.logs[other] == -INFINITY:
                    near |= OVERFLOWS
        harm[faults[i]] += share / rtol
        if near & IS_NAN:
            harm[<int>IS_NAN] += fabs(terms[i])
        if near & OVERFLOWS:
            harm[<int>OVERFLOWS] += fabs(terms[i])
    return IS_NAN * (harm[<int>IS_NAN] > 1) | OVERFLOWS * (harm[<int>OVERFLOWS] > 1)


cdef void temper(Lattice* lattice, double* values) noexcept nogil:
    # Turns a guide's values into its terms. With the fourth root of the weights, the grid follows
    # it out to events with a probability of about 1e-18.
    cdef double total = 1e-300
    cdef Py_ssize_t i
    for i in range(lattice.size):
        values[i] = values[i] * sqrt(sqrt(lattice.weights[i])) if values[i] > 0 else 0.0
        total += values[i]
    for i in range(lattice.size):
        values[i] /= GUIDE_TOLERANCE * total


cdef int centred_terms(void* context, Grid* grid, vector[double]& terms) except -1 nogil:
    cdef Means* job = <Means*>context
    job.functions(job.context, grid, terms)
    cdef Py_ssize_t row, i, zeros = 0, size = grid.lattice.size
    cdef Py_ssize_t rows = terms.size() // size - job.guides
    cdef vector[int] faults
    cdef double* values
    cdef double mean
    job.means.resize(rows)
    job.spreads.resize(rows)
    job.allowed.resize(rows)
    job.failures.resize(rows)
    for i in range(size):
        zeros += grid.lattice.logs[i] == -INFINITY
    for row in range(rows):
        values = terms.data() + row * size
        mean = weighted_mean(grid, values)
        if isfinite(mean) and not zeros:
            to_terms(job, row, grid, values, mean)
        else:
            faults.assign(size, 0)
            for i in range(size):
                if not isfinite(values[i]):
                    faults[i], values[i] = IS_NAN if isnan(values[i]) else OVERFLOWS, 0
            to_terms(job, row, grid, values, weighted_mean(grid, values))
            job.failures[row] |= failures_of(&grid.lattice, values, faults, job.rtol)
        if job.failures[row]:  # the grid need not adapt to it any further
            for i in range(size):
                values[i] = 0
    for row in range(rows, rows + job.guides):
        temper(&grid.lattice, terms.data() + row * size)
    return 0


cdef int find_means(Means* job, Grid* grid, ContinuedDensity density) except -1 nogil:
    # On a grid that adapts to the functions. Returns an Outcome.
    cdef int outcome = settle(grid, density, centred_terms, job, 1.0, job.errors)
    cdef size_t row
    for row in range(job.means.size() if outcome == SETTLED else 0):
        job.errors[row] *= job.allowed[row]
        job.errors[row] += job.rounding * job.spreads[row] + 4 * DBL_EPSILON * fabs(job.means[row])
    return outcome
