# One parameter's law, from polynomials through the logarithms of a grid's row sums.

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, exp, fabs, fmax, isfinite, isnan, log
from libc.stdint cimport int64_t
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from ..optimize.roots cimport Search, newton_step, start_search
from ..simd cimport elementary
from ..simd.lanes cimport WIDTH, Lanes, lane_sum, load, splat
from .frame cimport Axis, coordinate, position, slope
from .lattice cimport index_of, index_range


cdef enum:
    STENCIL = 16  # the rows that fix a cell's polynomial
    CHECKING_STENCIL = 14
    GAUSS = 8  # the nodes of the Gauss-Legendre rule within a cell

# Rows count down to this share of the tolerance. Their nodes go deeper than a fit's by
# MARGINAL_DEPTH, so that even the last row has a smooth logarithm.
cdef double LAST_ROW = 2e-4, MARGINAL_DEPTH = 1e-5

cdef double[GAUSS] NODES = [
    -0.9602898564975363, -0.7966664774136267, -0.525532409916329, -0.1834346424956498,
    0.1834346424956498, 0.525532409916329, 0.7966664774136267, 0.9602898564975363,
]
cdef double[GAUSS] WEIGHTS = [
    0.10122853629037626, 0.22238103445337448, 0.31370664587788727, 0.362683783378362,
    0.362683783378362, 0.31370664587788727, 0.22238103445337448, 0.10122853629037626,
]


# The law of one unconstrained parameter. Cell i lies between rows i and i + 1 of a grid. Beyond the
# last row that counts, the density is 0.
cdef struct Marginal:
    Axis axis
    double origin
    int64_t first_row  # the index of an empty row before the grid's first
    vector[double] coefficients  # of the log density in each cell, by the position within it
    vector[double] below, above  # the mass of the first n cells, and of the last n
    double error  # of any probability
    Py_ssize_t evaluations


# Lagrange's basis: entry [cell][row][power], for the position within that cell of a stencil.
cdef struct Basis:
    int size
    double[STENCIL - 1][STENCIL][STENCIL] entries


cdef void fill_basis(Basis* basis, int size) noexcept:
    cdef int cell, row, other, power
    cdef double divisor
    cdef double* product
    basis.size = size
    for cell in range(size - 1):
        for row in range(size):
            product, divisor = basis.entries[cell][row], 1
            product[0] = 1
            for other in range(size):
                if other != row:
                    divisor *= row - other
                    for power in reversed(range(size)):
                        product[power] *= cell - other
                        product[power] += product[power - 1] if power else 0.0
            for power in range(size):
                product[power] /= divisor


cdef Basis FINE, CHECKING
fill_basis(&FINE, STENCIL)
fill_basis(&CHECKING, CHECKING_STENCIL)


cdef void interpolate(
    const Basis* basis, const double* logs, Py_ssize_t cell, Py_ssize_t first, Py_ssize_t last,
    double* coefficients,
) noexcept nogil:
    # A cell's polynomial, through the nearest of the rows from `first` to `last`.
    cdef Py_ssize_t start = min(max(cell - (basis.size // 2 - 1), first), last - (basis.size - 1))
    cdef double[STENCIL] sums
    cdef int row, power
    cdef double rise
    for power in range(STENCIL):
        sums[power] = 0
    for row in range(basis.size):
        rise = logs[start + row] - logs[cell]
        for power in range(STENCIL):
            sums[power] += rise * basis.entries[cell - start][row][power]
    for power in range(STENCIL):
        coefficients[power] = sums[power]
    coefficients[0] = logs[cell]


cdef inline Lanes horner(const double* coefficients, Lanes x) noexcept nogil:
    cdef Lanes total = splat(coefficients[STENCIL - 1])
    cdef int power
    for power in reversed(range(STENCIL - 1)):
        total = total * x + coefficients[power]
    return total


cdef double integrate(const double* coefficients, double start, double end) noexcept nogil:
    # The integral of exp(polynomial) over part of a cell.
    cdef double half = (end - start) / 2
    cdef Lanes x, total = splat(0.0)
    cdef int i
    for i in range(GAUSS // WIDTH):
        x = (start + half) + half * load(&NODES[i * WIDTH])
        total = total + load(&WEIGHTS[i * WIDTH]) * elementary.exp(horner(coefficients, x))
    return half * lane_sum(total)


cdef int sum_rows(Grid* grid, int axis, vector[double]& sums, int64_t* first_row) except -1 nogil:
    # The mass in each row across an axis, with an empty row at each end. `first_row` gets the index
    # of the first.
    cdef int64_t low, high
    cdef Py_ssize_t i
    low, high = index_range(grid.lattice.keys, axis)
    first_row[0] = low - 1
    sums.assign(high - low + 3, 0.0)
    for i in range(grid.lattice.size):
        sums[index_of(grid.lattice.keys[i], axis) - (low - 1)] += grid.lattice.weights[i]
    for i in range(high - low + 3):
        sums[i] /= grid.lattice.total
    return 0


cdef double fit_cells(Marginal* marginal, vector[double]& sums, double least) except -1 nogil:
    # Interpolates each stretch of rows that exceed `least`. Returns the error that this adds to
    # probabilities: how far a smaller stencil moves them, and the mass that is left out.
    cdef Py_ssize_t cell, first = 0, last, count = sums.size()
    cdef vector[double] logs, masses
    cdef double[STENCIL] checking
    cdef double* fine
    cdef double total = 0, error = 0, change = 0, most_change = 0
    logs.resize(count)
    masses.assign(count, 0.0)
    marginal.coefficients.assign(count * STENCIL, 0.0)
    for cell in range(count):
        logs[cell], marginal.coefficients[cell * STENCIL] = log(sums[cell]), -INFINITY
    while first < count:
        last = first
        while sums[last] > least and sums[last + 1] > least:
            last += 1
        if last - first < STENCIL - 1:
            error += sums[first]
            first += 1
            continue
        for cell in range(first, last):
            fine = &marginal.coefficients[cell * STENCIL]
            interpolate(&FINE, logs.data(), cell, first, last, fine)
            interpolate(&CHECKING, logs.data(), cell, first, last, checking)
            masses[cell] = integrate(fine, 0, 1)
            total += masses[cell]
            change += masses[cell] - integrate(checking, 0, 1)
            most_change = max(most_change, fabs(change))
        error += sums[first] + sums[last]
        first = last + 1
    marginal.below.assign(count + 1, 0.0)
    marginal.above.assign(count + 1, 0.0)
    for cell in range(count):
        marginal.coefficients[cell * STENCIL] -= log(total)
        marginal.below[cell + 1] = marginal.below[cell] + masses[cell] / total
        marginal.above[cell + 1] = marginal.above[cell] + masses[count - 1 - cell] / total
    # Normalizing can double the change in a probability; the other factor of 2 is a margin.
    return error + 4 * most_change + fabs(total - 1) if isfinite(change + total) else INFINITY


cdef int find_marginal(
    Marginal* marginal, Grid* grid, ContinuedDensity density, int axis, double rtol, double rounding
) except -1 nogil:
    # Refines a grid of MARGINAL_DEPTH along the axis that fixes a parameter, until probabilities
    # are within `rtol`, and fills in the marginal. Returns an Outcome.
    cdef double error, least = LAST_ROW * max(rtol / 2, 2 * rounding)
    cdef vector[double] sums
    cdef int halvings = 0, outcome = SETTLED
    while outcome == SETTLED:
        sum_rows(grid, axis, sums, &marginal.first_row)
        error = fit_cells(marginal, sums, least * grid.frame.axes[axis].step)
        marginal.error = error + grid.error + rounding
        if marginal.error <= rtol or error <= max(rtol / 2, 2 * rounding) or density is None:
            marginal.axis, marginal.evaluations = grid.frame.axes[axis], grid.lattice.size
            marginal.origin = grid.frame.origin[marginal.axis.parameter]
            break
        outcome = halve(grid, density, axis, grid.lattice.weights.data(), 0.0)
        # New rows are a little shorter than their neighbours, which matters only once it adds up.
        if outcome == SETTLED and halvings:
            outcome = settle_mass(grid, density, rtol - rounding, MARGINAL_DEPTH)
        halvings += 1
    return outcome


cdef inline double unit_of(Marginal* marginal) noexcept nogil:
    return marginal.axis.direction[marginal.axis.parameter]


cdef (Py_ssize_t, double) locate(Marginal* marginal, double z) noexcept nogil:
    # The cell, and the position within it. The first and the last cell are empty.
    cdef double place = coordinate(&marginal.axis, z) / marginal.axis.step - marginal.first_row
    cdef double last = marginal.below.size() - 2
    place = 0.0 if place < 0 else last if place > last else place
    return <Py_ssize_t>fmax(place, 0), place - <Py_ssize_t>fmax(place, 0)


cdef double log_density_at(Marginal* marginal, double u) noexcept nogil:
    cdef double within, z = (u - marginal.origin) / unit_of(marginal)
    cdef double rate = slope(&marginal.axis, z) / (marginal.axis.step * unit_of(marginal))
    cdef Py_ssize_t cell
    cell, within = locate(marginal, z)
    return horner(&marginal.coefficients[cell * STENCIL], splat(within))[0] + log(rate)


cdef double tail_at(Marginal* marginal, double u, bint upper) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double within, mass
    cell, within = locate(marginal, (u - marginal.origin) / unit_of(marginal))
    cdef const double* coefficients = &marginal.coefficients[cell * STENCIL]
    if upper:
        mass = marginal.above[marginal.above.size() - 2 - cell] + integrate(coefficients, within, 1)
    else:
        mass = marginal.below[cell] + integrate(coefficients, 0, within)
    return 1.0 if mass > 1 else mass


cdef double quantile_at(Marginal* marginal, double q, bint upper) noexcept nogil:
    # The u that leaves the probability q above it if `upper`, and otherwise below it.
    if q > 0.5:
        q, upper = 1 - q, not upper
    if not q > 0:
        return NAN if isnan(q) else INFINITY if upper else -INFINITY
    cdef vector[double]* tails = &marginal.above if upper else &marginal.below
    cdef Py_ssize_t passed = upper_bound(tails.begin(), tails.end(), q) - tails.begin() - 1
    cdef Py_ssize_t cell = tails.size() - 2 - passed if upper else passed
    cdef const double* coefficients = &marginal.coefficients[cell * STENCIL]
    cdef double excess, density, rest = q - tails[0][passed]
    cdef double mass = tails[0][passed + 1] - tails[0][passed]
    cdef Search search = start_search(1 - rest / mass if upper else rest / mass, 1.0, 0.0, 1.0)
    while True:
        if upper:
            excess = rest - integrate(coefficients, search.x, 1)
        else:
            excess = integrate(coefficients, 0, search.x) - rest
        density = exp(horner(coefficients, splat(search.x))[0])
        if not newton_step(&search, excess / mass, density / mass, 1e-15):
            break
    cdef double t = (marginal.first_row + cell + search.x) * marginal.axis.step
    return marginal.origin + unit_of(marginal) * position(&marginal.axis, t)


cdef enum Question:
    LOG_DENSITY
    TAIL
    QUANTILE


cdef answer(Marginal* marginal, Question question, arguments, bint upper):
    cdef cnp.ndarray result = cnp.PyArray_FROM_OTF(
        arguments, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY
    )
    cdef double* x = <double*>result.data
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(result)
    with nogil:
        for i in range(count):
            if question == LOG_DENSITY:
                x[i] = log_density_at(marginal, x[i])
            elif question == TAIL:
                x[i] = tail_at(marginal, x[i], upper)
            else:
                x[i] = quantile_at(marginal, x[i], upper)
    return result[()]


cdef class MarginalTable:
    """A Marginal, for arrays of arguments. It never changes, so threads may share it."""

    cdef Marginal marginal

    @property
    def error(self):
        return self.marginal.error

    @property
    def evaluations(self):
        return self.marginal.evaluations

    def logpdf(self, u):
        return answer(&self.marginal, LOG_DENSITY, u, False)

    def tail(self, u, bint upper):
        return answer(&self.marginal, TAIL, u, upper)

    def quantile(self, q, bint upper):
        return answer(&self.marginal, QUANTILE, q, upper)
