# Reduces a sum of squared residuals of a linear predictor by a QR factorization, so that the rows
# are read once, while the tape is written, and not at each point.
#
# Effects of groups are projected out first, group by group. That leaves a row for each group and
# each kind of effect, and the triangle of the other columns.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.string cimport memset

from ..simd.lanes cimport lane_sum, load, maximum, minimum, splat, store
from .arithmetic cimport Stream, dot

cdef enum:
    LEAST_REDUCTION = 2  # rows for each one that is left; fewer are not worth reducing
    CLOSEST_FIT = 100  # a response this many times its residuals would round too much
    BLOCK = 264  # rows that are factored at once, in the cache; there are no more columns than this
    BLOCKS = 64  # of a partial triangle; two levels keep a million rows' rounding small

cdef double WIDEST = 1e60  # the squares of products of two such numbers stay among the doubles
cdef double LARGEST = 1e180  # and so do the terms of a coefficient that is clipped to this


cdef Value reduced_squares(Code code, Value z, Value weights):
    # The sum of z**2, times any constant weights, or None if it cannot be reduced.
    if z.op != STANDARDIZE or z.size < LONG_ROWS:
        return None
    cdef Value inverse_sd, units, data = z.operands[0]
    cdef Predictor mean = Predictor(code)
    inverse_sd, units = scale_and_rest(code, z.operands[2])
    if data.op != CONSTANT or data.size == 1 or units.op != CONSTANT:
        return None
    if not mean.add(z.operands[1], code.number(1.0), None):
        return None
    scales = units.payload if weights is None else np.sqrt(weights.payload) * numbers_of(units)
    cdef list columns = mean.columns()
    cdef Py_ssize_t last = len(columns)
    columns.append(data.payload if mean.known is None else data.payload - mean.known)
    # Factoring would round in proportion to the columns' levels, so those are taken off first.
    cdef list levels = [level_of(column) for column in columns]
    others = [level_of(x) for x in [scales] + [term[2] for term in mean.effects] if x is not None]
    if None in levels + others or len(columns) >= BLOCK:
        return None
    cdef Value factors = None
    if mean.coefficients:  # they are clipped so that the sum of their terms cannot be inf - inf
        factors = code.elementwise(CLIP, (mean.joined(()), code.number(LARGEST)))
    if any(levels[:last]):
        level = code.emit(DOT, (code.constant(levels[:last]), factors), 1, last, None)
        mean.intercept = arithmetic(code, ADD, mean.intercept, level)
    mean.intercept = arithmetic(code, SUBTRACT, mean.intercept, code.number(levels[last]))
    if mean.effects:
        return squares_by_group(mean, factors, columns, levels, scales, inverse_sd)
    if z.size < LEAST_REDUCTION * (len(columns) + 1):
        return None
    factor = triangle([None] + columns, [0.0] + levels, scales, z.size)
    if not keeps_its_digits(factor):
        return None
    return squared_residuals(code, factor, [mean.intercept], factors, inverse_sd)


cdef Value squares_by_group(
    Predictor mean, Value factors, list columns, list levels, scales, Value inverse_sd
):
    cdef Code code = mean.code
    cdef Py_ssize_t j, rows = len(columns[0])
    cdef Value effect = mean.effects[0][1]
    cdef Py_ssize_t count = (<Value>effect.operands[0]).size if effect.op == GATHER else 0
    # Groups without rows may stay, with entries of 0, since leaving them out would take a gather.
    group, members = mean.indices[0], None
    if len(mean.indices) > 1 or not 0 < LEAST_REDUCTION * count < rows:
        group, members = groups_of(mean.indices)
        count = len(members)
    cdef list effects = [mean.intercept], slopes = []
    for scale, effect, column in mean.effects:
        effect = effect.operands[0] if members is None else code.take(effect, members, GROUP_DEPTH)
        effect = arithmetic(code, MULTIPLY, scale, effect)
        if column is None:
            effects[0] = arithmetic(code, ADD, effects[0], effect)
        else:
            effects.append(effect)
            slopes.append(column)
    cdef Py_ssize_t own = len(effects)
    if rows < LEAST_REDUCTION * (own * count + len(columns)):
        return None
    table = np.array([np.ones(rows)] + slopes + columns)
    table[own:] -= np.array(levels)[:, np.newaxis]
    if scales is not None:
        table *= scales
    between = [project_out(table[j:], group, count) for j in range(own)]
    within = triangle(list(table[own:]), [0.0] * len(columns), None, rows)
    if not keeps_its_digits(within):
        return None
    cdef Value total = squared_residuals(code, within, [], factors, inverse_sd)
    for j in range(own):
        squares = squared_residuals(code, between[j], effects[j:], factors, inverse_sd)
        total = arithmetic(code, ADD, total, squares)
    return total


cdef Value squared_residuals(Code code, table, list effects, Value factors, Value inverse_sd):
    # The table has a row for each effect, one for each of the factors, and then the response.
    cdef Py_ssize_t own = len(effects), last = len(table) - 1
    fitted = code.number(0.0) if factors is None else code.matvec(table[own:last].T, factors)
    for column, effect in zip(table, effects):
        term = code.elementwise(CHAIN, (code.constant(column), effect))
        fitted = arithmetic(code, ADD, fitted, term)
    z = code.elementwise(STANDARDIZE, (code.constant(table[last]), fitted, inverse_sd))
    return code.emit(DOT, (z, z), 1, table.shape[1], None)


cdef level_of(cnp.ndarray column):
    # The point of its range that is nearest 0, so that subtracting it enlarges nothing. It is None
    # if the column is too large or too small to be factored.
    cdef const double* x = doubles(column)
    cdef Py_ssize_t i = 0, count = column.shape[0]
    cdef Lanes entries, lows = splat(x[0]), highs = lows
    cdef double low = x[0], high = low
    while i < count:
        entries = load_up_to(x + i, count - i)
        lows, highs, i = minimum(lows, entries), maximum(highs, entries), i + WIDTH
    for i in range(WIDTH):
        low, high = min(low, lows[i]), max(high, highs[i])
    if (low or high) and not 1 / WIDEST < max(-low, high) < WIDEST:
        return None
    return max(low, 0.0) or min(high, 0.0)


cdef bint keeps_its_digits(const double[:, ::1] factor) noexcept:
    # Whether the residuals are large enough beside the response. A NaN reaches them from anywhere.
    cdef Py_ssize_t i, last = factor.shape[0] - 1
    for i in range(last + 1):
        if not abs(factor[last, i]) < CLOSEST_FIT * factor[last, last]:
            return False
    return True


cdef tuple groups_of(list indices):
    # Numbers the rows that agree in all the indices, and gives one row of each such group.
    group = indices[0]
    for other in indices[1:]:
        if not np.array_equal(indices[0], other):
            group = np.unique(group * (other.max() + 1) + other, return_inverse=True)[1]
    is_present = np.bincount(group) > 0
    group = (np.cumsum(is_present) - 1)[group]
    members = np.empty(np.count_nonzero(is_present), np.intp)
    members[group] = np.arange(len(group))
    return group, members


cdef project_out(table, group, Py_ssize_t count):
    # A step of modified Gram-Schmidt within each of `count` groups. It takes the table's first row
    # out of the others, and gives a column for each group, with its entries of R.
    found = np.zeros((len(table), count))
    found[0] = np.sqrt(np.bincount(group, np.square(table[0]), count))
    unit = table[0] / np.where(found[0] > 0, found[0], 1.0)[group]
    for column, entries in zip(table[1:], found[1:]):
        for _ in range(2):  # the second pass removes the rounding of the first
            share = np.bincount(group, unit * column, count)
            column -= share[group] * unit
            entries += share
    return found


cdef cnp.ndarray triangle(list columns, list levels, scales, Py_ssize_t count):
    # The transpose of R, for the table whose columns are (column - level) * scales. None is ones.
    cdef Py_ssize_t j, first, start = 0, k = len(columns)
    cdef cnp.ndarray whole = np.zeros((k, k))
    cdef vector[double] part = vector[double](k * k), block = vector[double](k * BLOCK)
    cdef vector[double] shifts = levels
    cdef vector[const double*] sources
    cdef const double* factors = doubles(scales)
    for column in columns:
        sources.push_back(doubles(column))
    while start < count:
        PyErr_CheckSignals()
        with nogil:
            first, start = start, min(start + BLOCKS * BLOCK, count)
            while first < start:
                for j in range(k):
                    fill_column(&block[j * BLOCK], sources[j], shifts[j], factors, first, start)
                absorb(part.data(), block.data(), k, min(<Py_ssize_t>BLOCK, start - first))
                first += BLOCK
            for j in range(k):
                fill_column(&block[j * BLOCK], &part[j * k], 0.0, NULL, 0, k)
            absorb(<double*>whole.data, block.data(), k, k)
            memset(part.data(), 0, 8 * k * k)
    return whole


cdef inline void fill_column(
    double* out, const double* x, double level, const double* scales, Py_ssize_t first,
    Py_ssize_t end,
) noexcept nogil:
    # With the rows from `first` on, as far as a block or the `end`, and padded with zeros.
    cdef Py_ssize_t i = first
    cdef Lanes entries
    while i < min(first + BLOCK, end):
        entries = load_up_to(x + i, end - i) - level if x else splat(1.0)
        if scales:
            entries = entries * load_up_to(scales + i, end - i)
        store(out + i - first, first_lanes(entries, end - i))
        i += WIDTH


cdef void absorb(double* factor, double* block, Py_ssize_t k, Py_ssize_t rows) noexcept nogil:
    # Householder reflections fold the rows of a block into a triangle, both stored by columns.
    cdef Py_ssize_t i, j, other
    cdef double squares, diagonal, norm, entry, multiple
    cdef double* pivot
    cdef double* column
    for j in range(k):
        pivot, diagonal = block + j * BLOCK, factor[j * k + j]
        squares = inner_product(pivot, pivot, rows)
        if squares < 1e-300:  # nothing, beside any column that `level_of` lets in
            continue
        factor[j * k + j] = norm = sqrt(diagonal * diagonal + squares)
        for other in range(j + 1, k):
            column = block + other * BLOCK
            entry = (diagonal * factor[other * k + j] + inner_product(pivot, column, rows)) / norm
            multiple = (factor[other * k + j] + entry) / (diagonal + norm)
            factor[other * k + j], i = entry, 0
            while i < rows:
                store(column + i, load(column + i) - multiple * load(pivot + i))
                i += WIDTH


cdef inline double inner_product(const double* a, const double* b, Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t vectors = (rows + WIDTH - 1) // WIDTH
    return lane_sum(dot(Stream(a, WIDTH, False), Stream(b, WIDTH, False), vectors))
