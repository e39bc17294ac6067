"""Every family's sampler, which cuts an array of any shape into chunks and shares out the work."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..simd.lanes cimport LINE, WIDTH, Lanes, Slot, prefetch, splat
from .broadcast cimport (
    MAX_AXES, add_outer_axis, finish_broadcast, read_values, start_broadcast, value_at,
)
from .chunks cimport CHUNK, MAX_PARAMETERS, VECTORS, Parameter, vectors_in, view
from .draw_alias cimport binomial_run, negative_binomial_run, poisson_run
from .draw_beta cimport fill_beta, fill_logit_beta
from .draw_counts cimport fill_beta_binomial, fill_binomial, fill_negative_binomial, fill_poisson
from .draw_elementary cimport (
    fill_box_muller, fill_exponential, fill_half_normal, fill_log_weibull, fill_lognormal,
    fill_normal, fill_pareto, fill_student_t, fill_uniform, fill_weibull,
)
from .draw_gamma cimport fill_gamma, fill_inverse_gamma, fill_log_gamma, fill_log_inverse_gamma
from .stream cimport Key, key_from, seed_stream

from posterity._kernels.threads import map_on_threads, worker_count
from posterity.errors import ComputationError

cnp.import_array()

include "choice.pxi"


cdef enum:
    # Each segment of the output has its own stream, so threads cannot change the draws.
    SEGMENT = 1 << 18
    # The most segments in one task. More would save little overhead, and would delay Ctrl-C.
    MAX_PIECE = 8
    # A parameter that changes more often than this is read afresh for each draw.
    SHORTEST_RUN = 128
    # Giving up the GIL can cost a switch interval, which a short job should not wait for.
    RELEASE_GIL_FROM = 2048


cdef bint fill_chunk(
    const Method* method, Stream* stream, double* out, int count, const Parameter* parameters
) noexcept nogil:
    cdef Lanes[VECTORS] padded
    cdef int64_t signs = 0
    cdef int i
    if count == vectors_in(count) * WIDTH:
        method.fill(stream, <Slot*>out, count, parameters)
    else:
        method.fill(stream, padded, count, parameters)
        memcpy(out, padded, count * sizeof(double))
    if method.counts:
        for i in range(count):
            signs |= (<int64_t*>out)[i]
    return signs >= 0


cdef bint fill_range(
    const Method* method, Stream* stream, double* out, Py_ssize_t start, Py_ssize_t stop,
    const Broadcast* sources,
) noexcept nogil:
    # Writes out[start:stop], and returns false if some count could not be drawn.
    cdef Lanes[MAX_PARAMETERS][VECTORS] values
    cdef double[MAX_PARAMETERS] constants
    cdef Parameter[MAX_PARAMETERS] parameters
    cdef Py_ssize_t run_end, steady
    cdef bint drawn = True
    cdef int i, count, varies
    while start < stop:
        run_end, varies = stop, 0
        for i in range(method.arity):
            steady = sources[i].steady
            parameters[i] = view(values[i], -1 if sources[i].axes and steady < SHORTEST_RUN else 0)
            varies |= parameters[i].varies
            if not parameters[i].varies:
                constants[i] = value_at(sources + i, start)
                values[i][0] = splat(constants[i])
                run_end = min(run_end, start - start % steady + steady)
        if method.fill_run and not varies:
            if method.fill_run(stream, out + start, run_end - start, constants):
                start = run_end
        while start < run_end:
            count = min(run_end - start, <Py_ssize_t>CHUNK)
            for i in range(method.arity):
                if parameters[i].varies:
                    parameters[i].values = <const Slot*>read_values(
                        sources + i, start, count, vectors_in(count) * WIDTH, <double*>values[i]
                    )
            # Only the compiled API fills so much at once, into memory that is seldom in the cache.
            if stop - start > SEGMENT:
                for i in range(count // LINE):
                    prefetch(out + start + i * LINE)
            drawn &= fill_chunk(method, stream, out + start, count, parameters)
            start += count
    return drawn


@cython.final
@cython.no_gc
cdef class Job:
    cdef const Method* method
    cdef Key key
    cdef cnp.ndarray out
    cdef tuple arrays  # keeps the sources' data alive
    cdef double[MAX_PARAMETERS] scalars
    cdef Broadcast[MAX_PARAMETERS] sources
    cdef Py_ssize_t size

    cdef void bind(self, int i, parameter):
        cdef Broadcast* source = &self.sources[i]
        if isinstance(parameter, float):
            self.scalars[i] = parameter
            start_broadcast(source, &self.scalars[i])
        else:
            array = cnp.PyArray_FROM_OTF(parameter, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ALIGNED)
            self.bind_array(source, array)
        finish_broadcast(source, self.size)

    cdef void bind_array(self, Broadcast* source, cnp.ndarray array):
        cdef int axis, missing = self.out.ndim - array.ndim
        cdef Py_ssize_t length
        if missing < 0:
            raise ValueError("a parameter has more axes than the draws")
        self.arrays += (array,)
        start_broadcast(source, cnp.PyArray_DATA(array))
        for axis in reversed(range(self.out.ndim)):
            length = self.out.shape[axis]
            if axis < missing or array.shape[axis - missing] == 1:
                add_outer_axis(source, length, 0)
            elif array.shape[axis - missing] == length:
                add_outer_axis(source, length, array.strides[axis - missing])
            else:
                raise ValueError("a parameter does not broadcast to the shape of the draws")

    cdef bint fill_segments(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Stream stream
        cdef bint drawn = True
        while start < stop:
            seed_stream(&stream, self.key.low, self.key.high, start // SEGMENT)
            drawn &= fill_range(
                self.method, &stream, <double*>self.out.data, start, min(start + SEGMENT, stop),
                self.sources,
            )
            start += SEGMENT
        return drawn

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop):
        cdef bint drawn
        if stop - start < RELEASE_GIL_FROM:
            drawn = self.fill_segments(start, stop)
        else:
            with nogil:
                drawn = self.fill_segments(start, stop)
        if not drawn:
            raise ComputationError(
                "a count does not fit in int64: its rate is above 9.2e18, or a parameter is NaN "
                "or outside its domain"
            )

    def run_piece(self, piece):
        self.run(piece.start, piece.stop)

    cdef void run_on_threads(self, workers):
        threads = worker_count(workers)
        step = SEGMENT * min(max(self.size // (4 * SEGMENT * threads), 1), MAX_PIECE)
        pieces = [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]
        for _ in map_on_threads(self.run_piece, pieces, threads):
            PyErr_CheckSignals()


cdef class Sampler:
    """One family's compiled sampler."""

    def draw(self, rng, tuple shape, tuple parameters, workers):
        """A new array of `shape`, to which the parameters must broadcast."""
        cdef cnp.npy_intp[MAX_AXES] lengths
        cdef Job job = Job.__new__(Job)
        cdef int i
        if len(parameters) != self.method.arity:
            raise TypeError(f"expected {self.method.arity} parameters, not {len(parameters)}")
        if len(shape) > MAX_AXES:
            raise ValueError(f"draws cannot have {len(shape)} axes; the limit is {<int>MAX_AXES}")
        if workers is not None and not (type(workers) is int and workers > 0):
            worker_count(workers)  # raises for a bad value, even if the job needs no threads
        for i in range(len(shape)):
            lengths[i] = shape[i]
        job.method = &self.method
        job.out = cnp.PyArray_SimpleNew(
            len(shape), lengths, cnp.NPY_INT64 if self.method.counts else cnp.NPY_DOUBLE
        )
        job.size = cnp.PyArray_SIZE(job.out)
        job.key = key_from(rng)
        if job.size == 0:
            return job.out
        job.arrays = ()
        for i in range(self.method.arity):
            job.bind(i, parameters[i])
        if job.size < 2 * SEGMENT:
            job.run(0, job.size)
        else:
            job.run_on_threads(workers)
        return job.out


cdef Sampler sampler(Fill fill, int arity, bint counts=False, FillRun fill_run=NULL):
    cdef Sampler made = Sampler.__new__(Sampler)
    made.method = Method(fill, fill_run, arity, counts)
    return made


uniform = sampler(fill_uniform, 2)
exponential = sampler(fill_exponential, 1)
pareto = sampler(fill_pareto, 2)
weibull = sampler(fill_weibull, 2)
log_weibull = sampler(fill_log_weibull, 2)

normal = sampler(fill_normal, 2)
box_muller = sampler(fill_box_muller, 2)
half_normal = sampler(fill_half_normal, 1)
lognormal = sampler(fill_lognormal, 2)
student_t = sampler(fill_student_t, 3)

gamma = sampler(fill_gamma, 2)
log_gamma = sampler(fill_log_gamma, 2)
inverse_gamma = sampler(fill_inverse_gamma, 2)
log_inverse_gamma = sampler(fill_log_inverse_gamma, 2)
beta = sampler(fill_beta, 2)
logit_beta = sampler(fill_logit_beta, 2)

poisson = sampler(fill_poisson, 1, True, poisson_run)
binomial = sampler(fill_binomial, 2, True, binomial_run)
negative_binomial = sampler(fill_negative_binomial, 2, True, negative_binomial_run)
beta_binomial = sampler(fill_beta_binomial, 3, True)
