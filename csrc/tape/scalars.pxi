# Runs a plan's short instructions entry by entry, from a compact list.
#
# Starting a Step takes several times as long as one entry's arithmetic. That would be nearly all
# the time of a recursion, and much of that of any small model.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..simd.lanes cimport Lanes, load, splat, store
from .arithmetic cimport Stream, apply, chain
from .instructions cimport (
    ADD, CHAIN, CHAIN_ADD, CONCAT, COPY, GATHER, LOGIT_SLOPE, MULTIPLY, MULTIPLY_ADD,
    MULTIPLY_SUBTRACT, OUTPUT, SCATTER, STANDARDIZE, SUBTRACT, Op,
)

cdef enum:
    SHORT = 4  # the most entries of an instruction that is unrolled
    MOST_UNROLLED_DOUBLES = 1 << 30  # of a workspace, so that its offsets fit an int

ctypedef map[uint64_t, int] Places  # the offset of each constant, by its bits


cdef int unroll_short_steps(Plan plan) except -1:
    cdef size_t i, kept = 0, start = 0
    cdef Places places
    for i in range(plan.steps.size()):
        if i + 1 == plan.steps.size() or not unroll(plan, &plan.steps[i], &places):
            plan.steps[kept] = plan.steps[i]
            plan.steps[kept].scalars, start = plan.scalars.size() - start, plan.scalars.size()
            kept += 1
    plan.steps.resize(kept)
    plan.size += padded(plan.constants.size() * plan.width)
    return 0


cdef bint unroll(Plan plan, const Step* step, Places* places) except -1:
    # Appends the same work as ScalarSteps, if the step is short.
    cdef const Py_ssize_t* index = <const Py_ssize_t*>step.table
    cdef const Operand* x = step.operands
    cdef Py_ssize_t i, j, width = plan.width
    cdef int[3] sources
    cdef int out
    cdef Op op
    if step.op == CONCAT and step.size <= SHORT * step.arity:
        for j in range(step.arity):
            for i in range(index[j], index[j + 1]):
                sources[0] = offset_of(plan, x + j, i - index[j], places)
                plan.scalars.push_back(ScalarStep(COPY, step.out + i * width, sources[0], 0, 0))
        return True
    if not 0 < step.extent <= SHORT or step.size > SHORT or step.op == LOGIT_SLOPE:
        return False
    if step.op <= UFUNC and step.op not in (INPUT, OUTPUT, GATHER, SCATTER, DOT):
        return False
    for i in range(step.size if step.op == SCATTER else 0):
        sources[0] = constant_at(plan, 0.0, places)
        plan.scalars.push_back(ScalarStep(COPY, step.out + i * width, sources[0], 0, 0))
    for i in range(step.extent):
        op, out = step.op, step.out + i * width
        sources[0] = sources[1] = sources[2] = constant_at(plan, 0.0, places)
        for j in range(step.arity):
            sources[j] = offset_of(plan, x + j, index[i] if op == GATHER else i, places)
        if op == INPUT:
            sources[0] = step.row + i
        elif op == OUTPUT:
            out = step.row + i
        elif op == GATHER:
            op = COPY
        elif op == SCATTER:
            op, out = ADD, step.out + index[i] * width
            sources[1] = out
        elif op == DOT:
            op, out, sources[2] = CHAIN_ADD if i else CHAIN, step.out, step.out
        plan.scalars.push_back(ScalarStep(op, out, sources[0], sources[1], sources[2]))
    return True


cdef int offset_of(Plan plan, const Operand* x, Py_ssize_t i, Places* places) except -1:
    # Where entry i of an operand is in the workspace.
    if x.constant:
        return constant_at(plan, x.constant[i * x.entry], places)
    return x.offset + i * x.entry


cdef int constant_at(Plan plan, double x, Places* places) except -1:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    if not places.count(bits):
        places[0][bits] = plan.size + plan.constants.size() * plan.width
        plan.constants.push_back(x)
    return places[0][bits]


cdef inline void write_constants(Plan plan, double* work) noexcept nogil:
    cdef Py_ssize_t i, count = plan.constants.size()
    cdef const double* constants = plan.constants.data()
    work += plan.size - padded(count * plan.width)
    for i in range(count):
        put_entry(work + i * plan.width, splat(constants[i]), plan.width == 1)


cdef inline Lanes entry_at(const double* x, bint one_point) noexcept nogil:
    return splat(x[0]) if one_point else load(x)


cdef inline void put_entry(double* out, Lanes x, bint one_point) noexcept nogil:
    if one_point:
        out[0] = x[0]
    else:
        store(out, x)


cdef void run_scalars(
    const ScalarStep* step, Py_ssize_t count, const Pass* run, bint one_point
) noexcept nogil:
    cdef const ScalarStep* end = step + count
    cdef const double* rows = run.batch.free + run.point
    cdef Py_ssize_t stride = run.batch.stride
    cdef double* work = run.work
    cdef double* out
    cdef double[WIDTH] result
    cdef Stream[4] x
    cdef Lanes a, b, c
    while step < end:
        out = work + step.out
        a = entry_at(rows + step.a * stride if step.op == INPUT else work + step.a, one_point)
        b, c = entry_at(work + step.b, one_point), entry_at(work + step.c, one_point)
        if step.op == ADD:
            a = a + b
        elif step.op == SUBTRACT:
            a = a - b
        elif step.op == MULTIPLY:
            a = a * b
        elif step.op == MULTIPLY_ADD:
            a = a * b + c
        elif step.op == MULTIPLY_SUBTRACT:
            a = c - a * b
        elif step.op == CHAIN:
            a = chain(a, b)
        elif step.op == CHAIN_ADD:
            a = chain(a, b) + c
        elif step.op == STANDARDIZE:
            a = (a - b) * c
        elif step.op == OUTPUT:
            out = (run.total if step.out < 0 else run.adjoints + step.out * stride) + run.point
            a = chain(a, b) + entry_at(out, one_point)
        elif step.op == COPY or step.op == INPUT:
            pass
        else:
            x[0] = Stream(work + step.a, 0, one_point)
            x[1], x[2] = Stream(work + step.b, 0, one_point), Stream(work + step.c, 0, one_point)
            apply(step.op, x, result, 1)
            a = load(result)
        put_entry(out, a, one_point)
        step += 1
