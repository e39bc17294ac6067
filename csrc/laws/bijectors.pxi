# Evaluates the chains of monotone steps that graph/bijectors.py builds.

cdef enum Bijector:  # the values of bijectors.Curve; opposite numbers are inverses
    AFFINE = 0
    EXP = 1
    EXPM1 = 2
    LOG_EXPIT = 3


cdef struct Step:
    int code
    Column scale, shift


cdef Lanes log_one_minus_exp(Lanes x) noexcept nogil:
    return curve(-EXP, absolute(curve(EXPM1, minimum(0.0, x))))


cdef Lanes curve(int code, Lanes x) noexcept nogil:
    # Beyond its domain, a curve keeps the value at the end.
    if code == EXP:
        return lanes_exp(x)
    if code == -EXP:
        return lanes_log(maximum(0.0, x))
    if code == EXPM1:
        return expm1(x)
    if code == -EXPM1:
        return log1p(maximum(-1.0, x))
    return -log1p_exp(-x) if code == LOG_EXPIT else x - log_one_minus_exp(x)


cdef Lanes log_slope_of(int code, Lanes x, Lanes y) noexcept nogil:
    # That of the curve from x to y.
    if code == LOG_EXPIT:
        return curve(code, -x)
    if code == -LOG_EXPIT:
        return -log_one_minus_exp(x)
    return x if code > 0 else -y


cdef int read_chain(tuple chain, tuple shape, list owners, vector[Step]& steps) except -1:
    cdef Step step
    for each in chain:
        step.code = AFFINE if isinstance(each, tuple) else each
        if step.code == AFFINE:
            step.scale, step.shift = column(each[0], shape, owners), column(each[1], shape, owners)
        steps.push_back(step)
    return 0


cdef Lanes forward(
    const vector[Step]& steps, Lanes x, const Query* queries, Py_ssize_t left, Lanes* log_slope
) noexcept nogil:
    # Also adds to `log_slope`, unless that is NULL.
    cdef const Step* step
    cdef Lanes y, scale
    cdef size_t k
    for k in range(steps.size()):
        step = &steps[k]
        if step.code == AFFINE:
            scale = at_each(step.scale, queries, left)
            y = x * scale + at_each(step.shift, queries, left)
            if log_slope:
                log_slope[0] = log_slope[0] + curve(-EXP, absolute(scale))
        else:
            y = curve(step.code, x)
            if log_slope:
                log_slope[0] = log_slope[0] + log_slope_of(step.code, x, y)
        x = y
    return x


cdef Lanes backward(
    const vector[Step]& steps, Lanes y, const Query* queries, Py_ssize_t left
) noexcept nogil:
    cdef const Step* step
    cdef Py_ssize_t k
    for k in reversed(range(<Py_ssize_t>steps.size())):
        step = &steps[k]
        if step.code == AFFINE:
            y = (y - at_each(step.shift, queries, left)) / at_each(step.scale, queries, left)
        else:
            y = curve(-step.code, y)
    return y


cdef enum Evaluation:
    FORWARD
    BACKWARD
    LOG_SLOPE


cdef cnp.ndarray evaluate_chain(tuple chain, values, Evaluation which):
    cdef tuple shape = chain_shape(chain, values)
    cdef list owners = []
    cdef vector[Step] steps
    read_chain(chain, shape, owners, steps)
    cdef Column given = column(values, shape, owners)
    cdef cnp.ndarray out = np.empty(shape)
    cdef Py_ssize_t block, lane, left, size = cnp.PyArray_SIZE(out)
    cdef Query[WIDTH] entries
    cdef Lanes x, log_slope
    for block in range(blocks(size)):
        left, log_slope = size - block * WIDTH, splat(0.0)
        for lane in range(WIDTH):
            entries[lane].entry = block * WIDTH + lane
        x = at_each(given, entries, left)
        if which == BACKWARD:
            x = backward(steps, x, entries, left)
        else:
            x = forward(steps, x, entries, left, &log_slope if which == LOG_SLOPE else NULL)
        store_up_to(doubles(out) + block * WIDTH, left, log_slope if which == LOG_SLOPE else x)
    return out


cpdef tuple chain_shape(tuple chain, values):
    """That of the chain's results at these values, or under a law of this shape."""
    return joint_shape(values, *[x for step in chain if isinstance(step, tuple) for x in step])


def chain_forward(tuple chain, x):
    return evaluate_chain(chain, x, FORWARD)[()]


def chain_backward(tuple chain, y):
    return evaluate_chain(chain, y, BACKWARD)[()]


def chain_log_slope(tuple chain, x):
    return evaluate_chain(chain, x, LOG_SLOPE)[()]


def chain_image(tuple chain, low, high):
    """The lower and the upper ends of the images of these intervals."""
    low, high = chain_forward(chain, low), chain_forward(chain, high)
    if isinstance(low, float) and isinstance(high, float):
        return (high, low) if <double>high < <double>low else (low, high)
    return np.minimum(low, high), np.maximum(low, high)
