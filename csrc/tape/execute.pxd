# Runs one Step of a Plan on one tile, in whichever of three layouts the plan's width implies:
#
#   width 1      one point, with the lanes along its entries
#   WIDTH        a point in each lane, so that a gather is a load and a loop runs over entries
#   any more     many points, with a loop over them for each entry

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from ..simd.lanes cimport (
    WIDTH, Lanes, first_lanes, lane_sum, load, load_up_to, splat, store,
)
from ..simd.summation cimport LaneSum, add_to_lanes, merge_lanes, sum_in_each_lane, sum_of
from .arithmetic cimport Stream, apply, at, chain, dot, log1p_square_sum, log_add_sum, logit_sum
from .instructions cimport (
    CHAIN_ADD, CHOLESKY, CONCAT, CUMSUM, CUMSUM_BACK, DOT, GATHER, INPUT, LOG1P_SQUARE_SUM,
    LOG_ADD_SUM, LOGIT_SUM, LONG_ROWS, MATVEC, MATVEC_TRANSPOSED, MAX_OPERANDS, OUTPUT,
    SCATTER, SCATTER_MAX, SOLVE_BACK, UPPER_PRODUCT, Op,
)
from .matrices cimport cholesky, from_entry, number_at, solve, upper_product
from .plan cimport Operand, Step
from .structure cimport (
    copy, cumsum, entry, fill, gather, matvec_of_one_point, matvec_of_points, scatter, scatter_max,
)
from .target cimport Batch


cdef struct Pass:
    # One run through a plan.
    double* work
    double* scratch
    Py_ssize_t scratch_size, width
    const Batch* batch
    Py_ssize_t point, points  # the first of the batch's points in this pass, and how many
    Py_ssize_t vectors  # that many points fill
    double* total
    double* adjoints


cdef inline const double* start(const Operand* x, const Pass* run, Py_ssize_t first) noexcept nogil:
    return (x.constant if x.constant else run.work + x.offset) + first * x.advance


cdef inline Stream entries(
    const Operand* x, const Pass* run, Py_ssize_t first, Py_ssize_t lane
) noexcept nogil:
    # An operand's entries, for the vector of points that starts at `lane`.
    return Stream(start(x, run, first) + (0 if x.constant else lane), x.entry, x.constant != NULL)


cdef inline void move_to_tail(
    Stream* x, int arity, Py_ssize_t count, double* tails
) noexcept nogil:
    # With lanes along rows: points each Stream at a copy of its last rows, padded with zeros.
    cdef Py_ssize_t j, left = count % WIDTH
    cdef Lanes tail
    for j in range(arity):
        tail = at(x[j], 0) if x[j].repeats else load_up_to(x[j].first + count - left, left)
        store(tails + j * WIDTH, first_lanes(tail, left))
        x[j] = Stream(tails + j * WIDTH, 0, False)


cdef inline void run_elementwise(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Stream[4] x
    cdef double[4 * WIDTH] tails
    cdef double* out = run.work + step.out + first * step.advance
    cdef const Operand* operands = step.operands
    cdef Py_ssize_t _, j
    for j in range(step.arity):
        x[j] = Stream(start(operands + j, run, first), operands[j].step, operands[j].repeats)
    if run.width > WIDTH:
        for _ in range(count):
            apply(step.op, x, out, run.vectors)
            out += run.width
            for j in range(step.arity):
                x[j].first += operands[j].entry
    elif run.width == WIDTH or step.extent == 1:
        apply(step.op, x, out, count)
    else:
        apply(step.op, x, out, count // WIDTH)
        if count % WIDTH:
            move_to_tail(x, step.arity, count, tails)
            apply(step.op, x, out + count - count % WIDTH, 1)


cdef inline void run_ufunc(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef double* out = run.work + step.out + first * step.advance
    cdef (const double*)[MAX_OPERANDS + 1] arguments
    cdef cnp.npy_intp[MAX_OPERANDS + 1] steps
    cdef cnp.npy_intp length = count * run.width if run.width <= WIDTH else run.points
    cdef const Operand* x
    cdef Py_ssize_t i, j
    for i in range(1 if run.width <= WIDTH else count):
        for j in range(step.arity):
            x = step.operands + j
            arguments[j], steps[j] = start(x, run, first) + i * x.entry, 0 if x.repeats else 8
            if run.width == WIDTH and count > 1 and x.entry == (x.constant != NULL):
                # Data, or a scalar of each point: no stride repeats these, so they are copied out.
                arguments[j], steps[j] = run.scratch + j * run.scratch_size, 8
                copy(entries(x, run, first, 0), <double*>arguments[j], WIDTH, count)
        arguments[step.arity], steps[step.arity] = out + i * run.width, 8
        step.loop(<char**>arguments, &length, steps, <void*>step.table)
        if run.width > WIDTH:  # the last vector's other lanes must hold numbers too
            for j in range(length, run.vectors * WIDTH):
                out[i * run.width + j] = out[i * run.width]


cdef inline Lanes sum_vectors(Op op, const Stream* x, Py_ssize_t count) noexcept nogil:
    if not count:
        return splat(0.0)
    if op == LOGIT_SUM:
        return logit_sum(x, count)
    if op == LOG_ADD_SUM:
        return log_add_sum(x, count)
    return log1p_square_sum(x[0], count) if op == LOG1P_SQUARE_SUM else dot(x[0], x[1], count)


cdef inline Lanes sum_entries(
    Op op, Stream* x, int arity, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    # For a single point the result's lanes are still to be added, and `x` is spoilt.
    cdef double[4 * WIDTH] tails
    cdef Py_ssize_t j
    if width > 1:
        return sum_vectors(op, x, count)
    for j in range(arity):
        x[j] = Stream(x[j].first, WIDTH * x[j].step, not x[j].step)
    cdef Lanes total = sum_vectors(op, x, count // WIDTH)
    if count % WIDTH:
        move_to_tail(x, arity, count, tails)  # each of the sums takes nothing from zeros
        total += sum_vectors(op, x, 1)
    return total


cdef inline void run_sum(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    # The tiles' sums are added with compensation, so that a million rows add no rounding.
    cdef Stream[4] x
    cdef double* high = run.work + step.out
    cdef double* low = high + max(run.width, <Py_ssize_t>WIDTH)
    cdef Py_ssize_t j, vector, lane
    cdef Lanes part
    cdef LaneSum total
    for vector in range(run.vectors):
        lane = vector * WIDTH
        for j in range(step.arity):
            x[j] = entries(step.operands + j, run, first, lane)
        part = sum_entries(step.op, x, step.arity, run.width, count)
        total = LaneSum(part, splat(0.0))
        if first:
            total = LaneSum(load(high + lane), load(low + lane))
            add_to_lanes(&total, part)
        if first + count < step.extent:
            store(high + lane, total.high)
            store(low + lane, total.low)
        elif run.width > 1:
            store(high + lane, sum_in_each_lane(total))
        else:
            high[0] = sum_of(merge_lanes(total)) if first else lane_sum(part)


cdef inline void add_transposed_product(
    const Step* step, Stream x, double* out, Py_ssize_t width, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Stream[4] pair
    cdef Py_ssize_t j
    cdef Lanes part
    for j in range(step.size):
        pair[0], pair[1] = Stream(<const double*>step.table + j * step.extent + first, 1, True), x
        part = sum_entries(step.op, pair, 2, width, count)
        if width == 1:
            out[j] += lane_sum(part)
        else:
            store(out + j * width, load(out + j * width) + part)


cdef inline void add_output(
    const Step* step, const Pass* run, Stream x, Py_ssize_t lane
) noexcept nogil:
    cdef Py_ssize_t i, stride = run.batch.stride, count = step.extent
    cdef Lanes weight = number_at(entries(step.operands + 1, run, 0, lane), 0, run.width)
    cdef double* out = run.total if step.row < 0 else run.adjoints + step.row * stride
    out += run.point + lane
    if run.width == 1:
        for i in range(count):
            out[i * stride] += chain(weight, splat(entry(x, i)))[0]
    else:
        for i in range(count):
            store(out + i * stride, load(out + i * stride) + chain(weight, at(x, i)))


cdef inline bint run_across_points(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    # Runs the commonest steps that are not elementwise with the loop over many points innermost.
    cdef const Operand* operands = step.operands
    cdef Py_ssize_t _, i, j, stride = run.batch.stride, length = 8 * WIDTH * run.vectors
    cdef double* out = run.work + step.out + first * step.advance
    cdef const double* rows = run.batch.free + run.point
    cdef Stream[4] x
    if step.op == INPUT:
        for i in range(count):
            memcpy(out + i * run.width, rows + (step.row + i) * stride, length)
        return True
    if step.op != OUTPUT and (step.op != DOT or step.extent >= LONG_ROWS):
        return False
    for j in range(step.arity):
        x[j] = Stream(start(operands + j, run, first), operands[j].step, operands[j].repeats)
    if step.op == OUTPUT:
        out = (run.total if step.row < 0 else run.adjoints + step.row * stride) + run.point
    elif first == 0:
        memset(out, 0, length)
    for _ in range(count):
        x[2] = Stream(out, WIDTH, False)
        apply(CHAIN_ADD, x, out, run.vectors)
        out += stride * (step.op == OUTPUT)
        for j in range(step.arity):
            x[j].first += operands[j].entry
    return True


cdef inline void run_on_matrices(
    const Step* step, Stream a, Stream b, double* out, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t n = (<const Py_ssize_t*>step.table)[0], m = (<const Py_ssize_t*>step.table)[1]
    cdef Py_ssize_t _, size = n * (n if step.op == UPPER_PRODUCT else m)
    for _ in range(step.size // size):
        if step.op == CHOLESKY:
            cholesky(a, out, width, n)
        elif step.op == UPPER_PRODUCT:
            upper_product(a, b, out, width, n, m)
        else:
            solve(a, b, out, width, n, m, step.op == SOLVE_BACK)
        a = from_entry(a, n * (m if step.op == UPPER_PRODUCT else n))
        b, out = from_entry(b, n * m), out + size * width


cdef inline void run_structural(
    const Step* step, const Pass* run, Py_ssize_t first, Py_ssize_t count, Py_ssize_t lane
) noexcept nogil:
    # For the one point, or for the vector of points that starts at `lane`.
    cdef Py_ssize_t j, width = run.width, stride = run.batch.stride
    cdef double* out = run.work + step.out + first * step.advance + lane
    cdef const Py_ssize_t* index = <const Py_ssize_t*>step.table
    cdef const double* matrix = <const double*>step.table
    cdef Op op = step.op
    cdef Stream x
    if op == INPUT:
        x = Stream(run.batch.free + step.row * stride + run.point + lane, stride, False)
        copy(x, out, width, count)
        return
    x = entries(step.operands, run, first, lane)
    if first == 0 and op in (SCATTER, SCATTER_MAX, MATVEC_TRANSPOSED):
        fill(out, width, step.size, -INFINITY if op == SCATTER_MAX else 0.0)
    if op == OUTPUT:
        add_output(step, run, x, lane)
    elif op == GATHER:
        gather(x, index + first, out, width, count)
    elif op == SCATTER:
        scatter(x, index + first, out, width, count)
    elif op == SCATTER_MAX:
        scatter_max(x, index + first, out, width, count)
    elif op == MATVEC and width == 1:
        matvec_of_one_point(matrix + first, step.extent, step.row, x, out, count)
    elif op == MATVEC:
        matvec_of_points(matrix + first, step.extent, step.row, x, out, width, count)
    elif op == MATVEC_TRANSPOSED:
        add_transposed_product(step, x, out, width, first, count)
    elif op in (CUMSUM, CUMSUM_BACK):
        cumsum(x, out, width, count, index[0], index[1], op == CUMSUM_BACK)
    elif CHOLESKY <= op <= UPPER_PRODUCT:
        run_on_matrices(step, x, entries(step.operands + step.arity - 1, run, 0, lane), out, width)
    elif op == CONCAT:
        for j in range(step.arity):
            x = entries(step.operands + j, run, 0, lane)
            copy(x, out + index[j] * width, width, index[j + 1] - index[j])
