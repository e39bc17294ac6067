"""A sum of expressions as a term of a Target, with its gradient, run without Python."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals, PyErr_Occurred
from cpython.object cimport PyObject
from libc.stdlib cimport free, malloc
from libcpp.vector cimport vector

from ..simd.lanes cimport WIDTH
from .code cimport Kernel, Value
from .columns cimport as_columns
from .execute cimport (
    Pass, run_across_points, run_elementwise, run_structural, run_sum, run_ufunc, start,
)
from .instructions cimport (
    CALLBACK, CHOLESKY, CONSTANT, DOT, INPUT, LONG_ROWS, MATVEC, MAX_OPERANDS, SOLVE, UFUNC,
    UPPER_PRODUCT, is_sum,
)
from .plan cimport Operand, ScalarStep, Step
from .target cimport Batch, Term

import numpy as np

from posterity._kernels.distributions.densities import normal

cnp.import_array()

cdef enum:
    TILE = 1024  # doubles; a few tiles stay in the first-level cache. A gradient has more, of half.
    MANY_POINTS = 32  # from here, short rows get a loop over the points
    WIDE = 264  # the points of such a pass; not a power of 2, whose rows would share cache sets
    WIDE_TILE = 4
    MOST_WIDE_DOUBLES = 1 << 17  # a larger workspace would leave the second-level cache
    MOST_DOUBLES = 1 << 23  # beyond it, points are taken one at a time to spare memory
    # Past so many rows, passes of single points take each tile in turn while it is in the cache.
    CACHED_ROWS = 1 << 15
    TOGETHER = 8
    STACK_DOUBLES = 4096  # a workspace up to this size needs no call of malloc
    DISPATCH = 16  # starting an instruction takes about as long as this many entries
    SIGNAL_EFFORT = 1 << 24  # doubles computed between looks for Ctrl-C

cdef enum Layout:
    ONE_POINT
    POINT_IN_EACH_LANE
    LOOP_OVER_POINTS

include "plan.pxi"
include "scalars.pxi"


cdef bint can_raise(Kernel kernel) except -1:
    # The loops of NumPy and of this library set no exception; SciPy's and Numba's may.
    ufunc = kernel.ufunc
    ours = (<cnp.ufunc>ufunc).functions[0] == (<cnp.ufunc>normal).functions[0]
    return not ours and vars(np).get(ufunc.__name__) is not ufunc


cdef bint needs_differences(Value value) except -1:
    if value.differentiable and value.op == UFUNC:
        for operand, partial in zip(value.operands, (<Kernel>value.payload).partials):
            if partial is None and (<Value>operand).differentiable:
                return True
    return value.differentiable and value.op == CALLBACK


cdef bint takes_scalars(Value call) except -1:
    return len(call.operands) > 1 and all([(<Value>x).size == 1 for x in call.operands[1:]])


@cython.final
cdef class Program:
    """A finished list of instructions, with a Plan for each Layout that has been needed."""

    cdef list instructions, plans
    cdef (PyObject*)[3] borrowed  # the same plans, for use without the GIL
    cdef Py_ssize_t tile, longest
    cdef bint calls_back, can_raise
    cdef bint long_rows  # whether loops along rows outweigh the short steps, as of a recursion
    cdef bint hoists  # whether some long ufunc is much quicker if its parameters are scalars

    def __cinit__(self, list instructions, Py_ssize_t tile):
        cdef Value value
        self.instructions, self.plans, self.tile = instructions, [], tile
        cdef Py_ssize_t short_steps = 0, long_entries = 0, hoisting_entries = 0
        for value in self.instructions:
            self.longest = max(self.longest, value.extent)
            self.calls_back |= value.op == CALLBACK
            self.can_raise |= value.op == UFUNC and can_raise(value.payload)
            if CHOLESKY <= value.op <= UPPER_PRODUCT:
                short_steps += value.size  # it has about one loop for each entry
            elif value.extent < LONG_ROWS:
                short_steps += value.op != CONSTANT
            else:
                long_entries += value.extent
                if value.op == UFUNC and takes_scalars(value):
                    hoisting_entries += value.extent
        self.hoists = hoisting_entries > 0
        self.long_rows = long_entries > DISPATCH * short_steps or hoisting_entries > short_steps

    cdef PyObject* plan(self, Layout layout) except NULL nogil:
        if not self.borrowed[<int>layout]:
            self.make_plan(layout)
        return self.borrowed[<int>layout]

    cdef int make_plan(self, Layout layout) except -1 with gil:
        # It stands apart because a function with a Python variable takes the GIL at every return.
        cdef Py_ssize_t width = (1, WIDTH, WIDE)[<int>layout]
        plan = Plan(self.instructions, width, WIDE_TILE if width == WIDE else self.tile // width)
        self.plans.append(plan)
        self.borrowed[<int>layout] = <PyObject*>plan
        return 0

    cdef PyObject* plan_for(self, Py_ssize_t points) except NULL nogil:
        cdef PyObject* plan
        cdef bint long_rows = self.long_rows
        cdef bint fills_lanes = 4 * points >= 3 * ((points + WIDTH - 1) // WIDTH * WIDTH)
        if points == 1 or (long_rows and not self.calls_back and (self.hoists or not fills_lanes)):
            return self.plan(ONE_POINT)
        if points >= MANY_POINTS and (self.calls_back or not long_rows):
            plan = self.plan(LOOP_OVER_POINTS)
            if (<Plan>plan).size <= MOST_WIDE_DOUBLES:
                return plan
        plan = self.plan(POINT_IN_EACH_LANE)
        return plan if (<Plan>plan).size <= MOST_DOUBLES else self.plan(ONE_POINT)

    cdef int run(self, const Batch* batch, double* total, double* adjoints) except -1 nogil:
        cdef PyObject* plan = self.plan_for(batch.count)
        cdef Py_ssize_t size = (<Plan>plan).size, width = (<Plan>plan).width
        cdef Py_ssize_t count, together = 1, point = 0, effort = 0
        cdef Pass[TOGETHER] passes
        cdef Pass* run
        if width == 1 and self.longest > CACHED_ROWS and size * TOGETHER <= MOST_WIDE_DOUBLES:
            together = TOGETHER
        cdef double[STACK_DOUBLES + WIDTH] stack
        cdef void* memory = stack
        if together * size > STACK_DOUBLES:
            memory = malloc(8 * (together * size + WIDTH))
        if not memory:
            raise MemoryError
        cdef double* work = <double*>((<size_t>memory + 8 * WIDTH - 1) // (8 * WIDTH) * (8 * WIDTH))
        for count in range(together):
            write_constants(<Plan>plan, work + count * size)
        try:
            while point < batch.count:
                count = 0
                while count < together and point < batch.count:
                    run = &passes[count]
                    run.work, run.width, run.batch = work + count * size, width, batch
                    run.scratch = run.work + (<Plan>plan).scratch
                    run.scratch_size = (<Plan>plan).scratch_size
                    run.point, run.points = point, min(batch.count - point, width)
                    run.vectors = (run.points + WIDTH - 1) // WIDTH
                    run.total, run.adjoints = total, adjoints
                    count, point = count + 1, point + width
                run_plan(<Plan>plan, passes, count, &effort)
            if self.can_raise:
                look_for_errors()
        finally:
            if memory != stack:
                free(memory)
        return 0


cdef int look_for_errors() except -1 with gil:
    # A ufunc's loop cannot return an error, so it only sets one.
    return -1 if PyErr_Occurred() else PyErr_CheckSignals()


cdef int run_plan(
    Plan plan, const Pass* passes, Py_ssize_t together, Py_ssize_t* effort
) except -1 nogil:
    cdef const Step* step = plan.steps.data()
    cdef const ScalarStep* scalars = plan.scalars.data()
    cdef Py_ssize_t i, k, first, count, length, tile
    while True:
        for k in range(together if step.scalars else 0):
            if plan.width == 1:
                run_scalars(scalars, step.scalars, passes + k, True)
            else:
                run_scalars(scalars, step.scalars, passes + k, False)
        scalars, effort[0] = scalars + step.scalars, effort[0] + WIDTH * step.scalars
        if effort[0] > SIGNAL_EFFORT:
            effort[0] = look_for_errors()
        if step == &plan.steps.back():
            return 0
        length, tile, first = step.loop_length, plan.tile, 0
        if not length:
            length, tile = 1, step.extent
        while first < step.extent:
            count = min(tile, step.extent - first)
            for k in range(together):
                for i in range(length):
                    run_step(step + i, passes + k, first, count)
            first += count
            effort[0] += length * (count * together * passes.points + WIDTH)
            if effort[0] > SIGNAL_EFFORT:
                effort[0] = look_for_errors()
        step += length


cdef inline int run_step(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count
) except -1 nogil:
    cdef Py_ssize_t i
    if step.op > UFUNC:
        run_elementwise(step, run, first, count)
    elif step.op == UFUNC:
        run_ufunc(step, run, first, count)
    elif run.width > WIDTH and run_across_points(step, run, first, count):
        pass
    elif step.op >= DOT:
        run_sum(step, run, first, count)
    elif step.op == CALLBACK:
        call_back(step, run)
    else:
        for i in range(run.vectors):
            run_structural(step, run, first, count, i * WIDTH)
    return 0


cdef int call_back(const Step* step, const Pass* run) except -1 with gil:
    cdef Value operand, value = <Value>step.value
    cdef const Batch* batch = run.batch
    cdef const Operand* x
    cdef Py_ssize_t i, k
    look_for_errors()
    natural = as_columns(batch.natural + run.point, batch.dimension, batch.stride, run.points)
    arguments = []
    for i, operand in enumerate(value.operands):
        x = step.operands + i
        k = 1 if x.constant else run.points
        arguments.append(as_columns(start(x, run, 0), operand.size, x.entry, k))
    result = np.ascontiguousarray(value.payload(natural, batch.strict, *arguments), float)
    cdef const double* values = <double*>cnp.PyArray_DATA(result.reshape(step.size, run.points))
    cdef double* out = run.work + step.out
    for i in range(step.size):
        for k in range(min(run.width, run.vectors * WIDTH)):
            out[i * run.width + k] = values[i * run.points + min(k, run.points - 1)]
    return 0


@cython.final
cdef class Tape(Term):
    """The sum that a Code holds.

    The backward pass is written when it is first needed, since most small fits never need it.
    """

    cdef object code
    cdef Program values, gradients
    cdef vector[bint] rows_read

    def __init__(self, code):
        cdef Value value
        cdef Py_ssize_t row
        self.code, self.values = code, Program(code.for_values(), TILE)
        self.has_gradient = self.exact_gradient = True
        for value in self.values.instructions:
            self.exact_gradient &= not needs_differences(value)
            for row in range(value.row, value.row + value.size * (value.op == INPUT)):
                self.rows_read.resize(max(self.rows_read.size(), <size_t>row + 1))
                self.rows_read[row] = True

    @property
    def calls_back(self):
        """Whether some node needs Python."""
        return self.values.calls_back

    @property
    def cost(self):
        """A low estimate of the nanoseconds that one point of a batch takes."""
        cdef Value value
        cdef double cost = 0.0
        for value in self.values.instructions:
            if value.op == MATVEC:
                cost += 0.05 * value.extent * len(value.payload)
            elif value.op in (CHOLESKY, SOLVE):
                cost += 0.05 * value.size * value.payload[0]
            elif value.op != CONSTANT:
                cost += value.extent * (1.0 if value.op in (CALLBACK, UFUNC) else 0.1)
        return cost

    cpdef bint reads(self, Py_ssize_t row):
        # A callback gets every parameter, for the sake of its messages.
        if self.values.calls_back:
            return True
        return <size_t>row < self.rows_read.size() and self.rows_read[row]

    cdef int add(self, const Batch* batch, double* total) except -1 nogil:
        return self.values.run(batch, total, NULL)

    cdef int add_gradient(
        self, const Batch* batch, double* total, double* adjoints
    ) except -1 nogil:
        if self.gradients is None:
            self.differentiate()
        return self.gradients.run(batch, total, adjoints)

    cdef int differentiate(self) except -1 with gil:
        program = Program(self.code.for_gradients(), TILE // 2)
        if self.gradients is None:  # another thread may have been quicker
            self.gradients = program
        return 0
