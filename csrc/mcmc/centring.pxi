# A posterior in coordinates z that remove the funnels of its hierarchical priors.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libcpp.vector cimport vector

from ..optimize.arena cimport Arena, release
from ..random.stream cimport Stream, seed_stream
from ..simd.lanes cimport WIDTH, Lanes, Slot, splat, where
from ..tape.target cimport Target
from .level cimport KEPT, SCALE, SCORE, SD, WEIGHT, Level, backward, forward, invert, kept
from .linear cimport Matrix, new_matrix, row
from .proposal cimport finite_median, matrix_of
from .rows cimport LANES, PARTS, copy_rows, fill_normal, load_columns, store_columns, take_rows

cnp.import_array()

cdef double NUDGE = 1e-4  # of z, for a second derivative


# Points in the chains' coordinates, as columns, with their log densities and gradients.
cdef struct Standard:
    Matrix* z
    Matrix* log_densities
    Matrix* gradients  # NULL if they are not wanted


cdef int allocate_standard(
    Standard* out, Arena* arena, const Matrix* points, bint with_gradient
) except -1 nogil:
    out.z = new_matrix(arena, points.rows, points.columns)
    out.log_densities = new_matrix(arena, 1, points.columns)
    out.gradients = new_matrix(arena, points.rows, points.columns) if with_gradient else NULL
    return 0


cdef void* data_of(array) except? NULL:
    if array is not None and not array.flags.c_contiguous:
        raise ValueError("the arrays of a level must be contiguous")
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Target own_copy(Target target):
    # A target counts its evaluations. Two threads that share that count are slower than one.
    return Target(target.coordinates, target.terms, target.jacobian)


@cython.final
cdef class Centred:
    """`target` after the maps of `levels`, whose arrays it shares. It serves one thread at once."""

    cdef Target target
    cdef list owners
    cdef Py_ssize_t d
    cdef vector[Level] levels
    cdef Py_ssize_t skipped  # levels at the front that are left out for the moment
    cdef Slot* z  # these four are room for a point in each lane
    cdef Slot* u
    cdef Slot* gradient
    cdef Slot* nudged_gradient
    cdef Arena arena

    def __init__(self, Target target, levels):
        cdef Level level
        self.target, self.d, self.owners = own_copy(target), target.dimension, []
        self.z, self.u = take_rows(&self.arena, self.d), take_rows(&self.arena, self.d)
        self.gradient = take_rows(&self.arena, self.d)
        self.nudged_gradient = take_rows(&self.arena, self.d)
        for given in levels:
            link = own_copy(given.link.target)
            self.owners.append((given, link))
            level.link, level.parent_count = <PyObject*>link, len(given.link.parents)
            level.slot_count, level.adapts = link.dimension - level.parent_count, given.adapts
            level.size, level.width = given.scale_slots.shape
            level.source_count = 0 if given.sources is None else len(given.sources)
            level.rows = <Py_ssize_t*>data_of(given.rows)
            level.parents = <Py_ssize_t*>data_of(given.link.parents)
            level.location_slots = <Py_ssize_t*>data_of(given.location_slots)
            level.scale_slots = <Py_ssize_t*>data_of(given.scale_slots)
            level.sources = <Py_ssize_t*>data_of(given.sources)
            level.information = <double*>data_of(given.information)
            level.estimates = <double*>data_of(given.estimates)
            level.coupling = <double*>data_of(given.coupling)
            level.axes = <double*>data_of(given.axes)
            level.inputs = take_rows(&self.arena, link.dimension)
            level.slopes = take_rows(&self.arena, link.dimension)
            level.partials = take_rows(&self.arena, <int>KEPT * level.size)
            level.work = take_rows(&self.arena, level.size)
            level.gathered = take_rows(&self.arena, max(level.source_count, level.size))
            self.levels.push_back(level)

    def __dealloc__(self):
        release(self.arena)

    def __call__(self, points, bint standard):
        """z, its log density and its gradient at (d, 8 n) points: z if `standard`, or else u."""
        cdef Matrix given = matrix_of(points)
        found = np.empty_like(points), np.empty(given.columns), np.empty_like(points)
        cdef Matrix z = matrix_of(found[0]), values = matrix_of(found[1])
        cdef Matrix gradients = matrix_of(found[2])
        self.at(&given, 0, given.columns // LANES, standard, Standard(&z, &values, &gradients))
        return found

    cdef int evaluate(
        self, const Slot* z, Slot* u, double* log_density, Slot* gradient
    ) except -1 nogil:
        # Gives the model's coordinates `u` at `z`, the log density of z, and its gradient unless
        # that is NULL.
        cdef Lanes[PARTS] log_jacobian
        cdef Lanes total
        cdef Py_ssize_t k, count = self.levels.size()
        copy_rows(u, z, self.d)
        for k in range(PARTS):
            log_jacobian[k] = splat(0.0)
        for k in range(self.skipped, count):
            forward(&self.levels[k], u, log_jacobian)
        if gradient:
            self.target.gradient(<double*>u, LANES, log_density, <double*>gradient)
            for k in range(count - 1, self.skipped - 1, -1):
                backward(&self.levels[k], gradient)
        else:
            self.target.probe(<double*>u, LANES, log_density)
        for k in range(PARTS):
            total = (<Slot*>log_density)[k] + log_jacobian[k]
            (<Slot*>log_density)[k] = where(total < INFINITY, total, -INFINITY)
        return 0

    cdef int standardize(self, Slot* x) except -1 nogil:
        # Turns u into z.
        cdef Py_ssize_t k
        for k in range(<Py_ssize_t>self.levels.size() - 1, self.skipped - 1, -1):
            invert(&self.levels[k], x)
        return 0

    cdef int at(
        self, const Matrix* points, Py_ssize_t first, Py_ssize_t stop, bint standard, Standard out
    ) except -1 nogil:
        # Fills these blocks of LANES columns of `out`, from z if `standard` or else from u.
        cdef Slot* gradient = self.gradient if out.gradients else NULL
        cdef Py_ssize_t k
        for k in range(first, stop):
            load_columns(self.z, points, k)
            if not standard:
                self.standardize(self.z)
            self.evaluate(self.z, self.u, out.log_densities.values + k * LANES, gradient)
            store_columns(out.z, k, self.z)
            if gradient:
                store_columns(out.gradients, k, gradient)
            if k % 64 == 63:
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef int refit(self, Arena* arena, const Matrix* draws) except -1 nogil:
        # Estimates each adaptive level's I and y from draws of u. Children come first. A parent
        # then sees the data through them, as if they were integrated out, because their z stay
        # fixed while it moves. The same goes within a vector.
        cdef Py_ssize_t k, entry
        for k in range(<Py_ssize_t>self.levels.size() - 1, -1, -1):
            for entry in range(self.levels[k].width * self.levels[k].adapts - 1, -1, -1):
                self.refit_entry(arena, &self.levels[k], entry, draws)
        return 0

    cdef int refit_entry(
        self, Arena* arena, Level* level, Py_ssize_t first_entry, const Matrix* draws
    ) except -1 nogil:
        # That entry of all the level's vectors is nudged at once, with random signs, so that cross
        # terms average out (Hutchinson's estimator). Medians ignore chains far from the mass.
        cdef Py_ssize_t i, k, v, at, entry, n = draws.columns, size = level.size // level.width
        cdef Matrix* curvatures = new_matrix(arena, size, n)  # by u, less those of a normal prior
        cdef Matrix* slopes = new_matrix(arena, size, n)  # likewise
        cdef Slot* nudges = take_rows(arena, size)
        cdef double[LANES] unused
        cdef double information, pull
        cdef const Slot* own
        cdef Lanes rise
        cdef Stream stream
        seed_stream(&stream, 0, 0, 0)
        for k in range(n // LANES):
            load_columns(self.z, draws, k)
            self.standardize(self.z)
            self.evaluate(self.z, self.u, unused, self.gradient)
            fill_normal(&stream, nudges, size)
            for i in range(size * PARTS):
                at = level.rows[i // PARTS * level.width + first_entry] * PARTS + i % PARTS
                nudges[i] = where(nudges[i] > 0.0, NUDGE, -NUDGE)
                self.z[at] = self.z[at] + nudges[i]
            self.evaluate(self.z, self.u, unused, self.nudged_gradient)
            for i in range(size * PARTS):
                entry, v = i // PARTS * level.width + first_entry, i % PARTS
                at, own = level.rows[entry] * PARTS + v, kept(level, entry, v)
                rise = (self.gradient[at] - self.nudged_gradient[at]) / nudges[i]
                (<Slot*>row(curvatures, i // PARTS))[k * PARTS + v] = (
                    (rise - own[<int>WEIGHT]) / (own[<int>SD] * own[<int>SD])
                )
                (<Slot*>row(slopes, i // PARTS))[k * PARTS + v] = (
                    self.nudged_gradient[at] / own[<int>SD] + own[<int>SCORE] / own[<int>SCALE]
                )
        for i in range(size):
            entry, pull = i * level.width + first_entry, finite_median(row(slopes, i), n)
            # Where the likelihood is nearly linear, the floor keeps y within two sds.
            information = max(finite_median(row(curvatures, i), n), 0.25 * pull * pull, 1e-300)
            for k in range(n):
                row(slopes, i)[k] /= information
                row(slopes, i)[k] += row(draws, level.rows[entry])[k]
            level.information[entry] = information if information > 1e-300 else 0.0
            level.estimates[entry] = finite_median(row(slopes, i), n)
        return 0
