# Sums discrete parameters out of a log density.

from libc.math cimport exp

from ..simd cimport elementary

cdef enum:
    PAIRS = 1056  # of a point and a combination in a chunk: whole passes of a tape's widest layout
    SIGNAL_CHUNKS = 64


cdef struct Run:
    # The pairs from `start` to `end` of a chunk: one point, with combinations from `first` on.
    Py_ssize_t point, first, start, end


@cython.final
cdef class Summed(Term):
    """The log of the sum over combinations of exp(log mass + the sum of the `terms`).

    The terms take the `dimension` continuous coordinates, and after them a row for each discrete
    parameter. `combinations` has such rows, and a column for each of the `log_masses`.
    """

    cdef tuple terms
    cdef const double[:, ::1] combinations
    cdef const double[::1] log_masses
    cdef Py_ssize_t dimension

    def __init__(self, tuple terms, Py_ssize_t dimension, combinations, log_masses):
        self.terms, self.dimension = terms, dimension
        self.combinations, self.log_masses = combinations, log_masses
        self.has_gradient = all([term.has_gradient for term in terms])
        self.exact_gradient = all([term.exact_gradient for term in terms])

    cpdef bint reads(self, Py_ssize_t row):
        row += self.combinations.shape[0] * (row >= self.dimension)
        return any([(<Term>term).reads(row) for term in self.terms])

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        return self.add_gradient(batch, total, NULL)

    cdef int add_gradient(
        self, const Batch* batch, double* total, double* adjoints
    ) except -1 nogil:
        # A running log-sum-exp. For the point in hand, `sums` has the sum of exp(value - greatest),
        # and then the sums of the adjoints with those weights.
        cdef Py_ssize_t d = self.dimension, whole = d + self.combinations.shape[0]
        cdef Py_ssize_t count = self.log_masses.shape[0], slopes = 2 * d if adjoints else 0
        cdef Py_ssize_t stride = min(<Py_ssize_t>PAIRS, CHUNK_VALUES // whole, batch.count * count)
        stride = padded(stride)
        cdef vector[double] memory, sums
        cdef vector[Run] runs
        cdef Py_ssize_t i, k, done = 0
        cdef double greatest = -INFINITY, shift, shrink
        cdef double* inner_row
        cdef Run run
        memory.resize((4 * whole + 2) * stride + 2 * WIDTH)
        sums.resize(1 + slopes)
        cdef double* rows = memory.data() + (-(<size_t>memory.data() // 8)) % WIDTH
        cdef double* values = rows + 2 * whole * stride
        cdef double* inner_adjoints = values + stride
        cdef double* weights = inner_adjoints + 2 * whole * stride
        cdef Batch pairs = Batch(rows, rows + whole * stride, NULL, 0, stride, whole, batch.strict)
        while done < batch.count * count:
            pairs.count = min(stride, batch.count * count - done)
            self.fill(batch, &pairs, done, values, runs)
            for k in range(2 * whole * stride if adjoints else 0):
                inner_adjoints[k] = 0.0
            for i in range(tuple_size(<PyObject*>self.terms)):
                if adjoints:
                    (<Term>borrow_item(<PyObject*>self.terms, i)).add_gradient(
                        &pairs, values, inner_adjoints
                    )
                else:
                    (<Term>borrow_item(<PyObject*>self.terms, i)).add(&pairs, values)
            for run in runs:
                shift = greatest if run.first else -INFINITY
                for k in range(run.start, run.end):
                    shift = values[k] if values[k] > shift else shift
                shrink, greatest = exp(greatest - shift) if shift > greatest else 1.0, shift
                for i in range(1 + slopes):
                    sums[i] = sums[i] * shrink if run.first and shrink else 0.0
                sums[0] += exponentiate(values, weights, run, shift if shift > -INFINITY else 0.0)
                for i in range(slopes):
                    inner_row = inner_adjoints + (i if i < d else i - d + whole) * stride
                    for k in range(run.start, run.end):
                        sums[1 + i] += weights[k] * inner_row[k] if weights[k] else 0.0
                if run.first + run.end - run.start == count:
                    total[run.point] += greatest + log(sums[0])
                    for i in range(slopes):
                        adjoints[i * batch.stride + run.point] += sums[1 + i] / sums[0]
            done += pairs.count
            if done % (SIGNAL_CHUNKS * stride) == 0:
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef int fill(
        self, const Batch* batch, const Batch* pairs, Py_ssize_t done, double* values,
        vector[Run]& runs,
    ) except -1 nogil:
        # Writes the pairs that follow the first `done`, and starts each value at its log mass.
        cdef Py_ssize_t i, k, count = self.log_masses.shape[0], stride = pairs.stride
        cdef Run run = Run(done // count, done % count, 0, 0)
        cdef double* free
        cdef double* natural
        runs.clear()
        while run.start < pairs.count:
            run.end = min(run.start + count - run.first, pairs.count)
            runs.push_back(run)
            for k in range(run.start, run.end):
                values[k] = self.log_masses[run.first + k - run.start]
            run = Run(run.point + 1, 0, run.end, 0)
        for i in range(pairs.dimension):
            free, natural = <double*>pairs.free + i * stride, <double*>pairs.natural + i * stride
            for run in runs:
                if i < self.dimension:
                    for k in range(run.start, run.end):
                        free[k] = batch.free[i * batch.stride + run.point]
                        natural[k] = batch.natural[i * batch.stride + run.point]
                else:
                    for k in range(run.start, run.end):
                        free[k] = self.combinations[i - self.dimension, run.first + k - run.start]
                        natural[k] = free[k]
            for k in range(pairs.count, stride):
                free[k], natural[k] = free[k - 1], natural[k - 1]
        return 0


cdef inline double exponentiate(
    const double* values, double* weights, Run run, double shift
) noexcept nogil:
    # Writes exp(value - shift) for a run, and maybe a little past its end; returns their sum.
    cdef Py_ssize_t k = run.start
    cdef double total = 0.0
    while k < run.end:
        store(weights + k, elementary.exp(load(values + k) - shift))
        k += WIDTH
    for k in range(run.start, run.end):
        total += weights[k]
    return total
