# The errors of the trapezoid rule on a lattice, from its runs of neighbours along one axis.

from libc.math cimport M_PI, cos, fabs, sqrt
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef enum:
    NONE = -1
    PERIOD = 16
    REACH = 6  # of a twelfth difference
    KINK_GAIN = 3000  # the sum of a kink's twelfth differences, over the error that it causes
    WALL = 10  # a larger second difference of the log weights may be a jump
    NEGLIGIBLE = 32  # this far below the peak, log weights may plunge without any harm


cdef struct Runs:
    Py_ssize_t size
    const int32_t* before  # each node's neighbours, or NONE
    const int32_t* after
    const double* logs  # of the weights
    double peak  # the greatest of those


cdef inline double kinks_in(const vector[double]& heights, const vector[double]& sizes) noexcept:
    cdef double[REACH + 1] weights = [924, -792, 495, -220, 66, -12, 1]
    cdef double difference, total = 0
    cdef Py_ssize_t i, j
    for i in range(REACH, <Py_ssize_t>heights.size() - REACH):
        difference = weights[0] * heights[i]
        for j in range(1, REACH + 1):
            difference += weights[j] * (heights[i - j] + heights[i + j])
        if fabs(difference) > 0.1:  # smaller ones are usual without a kink
            total += fabs(difference) * sizes[i]
    return total / <int>KINK_GAIN


cdef inline double roughness(const Runs* runs, const double* values) noexcept:
    # A kink or a wall in the tail hides below the bulk's spectrum, yet hardly decays. It stands out
    # in high differences of the log weights, since the bulk's are nearly quadratic.
    cdef const double* logs = runs.logs
    cdef double total = 0
    cdef vector[double] heights, sizes
    cdef Py_ssize_t first, node, before, after
    cdef bint counts
    for first in range(runs.size):
        node = first if runs.before[first] == NONE else NONE
        while node != NONE:
            before, after = runs.before[node], runs.after[node]
            if before != NONE and after != NONE:
                if 2 * logs[node] - logs[before] - logs[after] > WALL:
                    total += fabs(values[node])
            counts = logs[node] > runs.peak - NEGLIGIBLE
            if counts:
                heights.push_back(logs[node] - runs.peak)
                sizes.push_back(fabs(values[node]))
            if not counts or after == NONE:
                total += kinks_in(heights, sizes)
                heights.clear()
                sizes.clear()
            node = after
    return total


cdef inline double aliasing(const Runs* runs, const double* values, double most_gain) noexcept:
    # The trapezoid rule errs by the integrand's spectrum at twice the highest frequency that the
    # nodes show. So follow the decay of what they do show, at 6, 7 and 8 eighths of that, for 6 of
    # the 8 eighths that remain. Amplitudes are added run by run: the errors of an oblique ridge
    # would cancel.
    cdef double[PERIOD] cosines
    cdef double[3] real, imaginary
    cdef double sixth = 0, seventh = 0, highest = 0, expected
    cdef Py_ssize_t first, node
    cdef size_t place
    cdef int i
    for i in range(PERIOD):
        cosines[i] = cos(i * M_PI / 8)
    for first in range(runs.size):
        if runs.before[first] != NONE:
            continue
        real, imaginary, node, place = [0, 0, 0], [0, 0, 0], first, 0
        while node != NONE:
            for i in range(3):
                real[i] += values[node] * cosines[(6 + i) * place % PERIOD]
                imaginary[i] += values[node] * cosines[((6 + i) * place + PERIOD // 4) % PERIOD]
            node, place = runs.after[node], place + 1
        sixth += 2 * sqrt(real[0] * real[0] + imaginary[0] * imaginary[0])
        seventh += 2 * sqrt(real[1] * real[1] + imaginary[1] * imaginary[1])
        highest += fabs(real[2])
    if seventh >= sixth or highest >= seventh:
        return max(seventh, highest)
    # The highest frequency has no sine, so an unlucky phase can hide it.
    highest = max(highest, seventh * (seventh / sixth))
    expected = highest * max((highest / seventh) ** 6, 1 / most_gain)
    if expected > 1:  # no second opinion could change the verdict
        return expected
    if seventh < 0.01:
        return seventh
    return max(expected, min(seventh, roughness(runs, values)))


cdef inline double truncation(const Runs* runs, const double* values, double longest) noexcept:
    # Continues each run at both ends as a geometric series.
    cdef const int32_t* outer = runs.before
    cdef const int32_t* inner = runs.after
    cdef double last, decay, total = 0
    cdef Py_ssize_t i, _
    for _ in range(2):
        for i in range(runs.size):
            if outer[i] == NONE and values[i] != 0:
                last = fabs(values[i])
                decay = 0 if inner[i] == NONE else last / fabs(values[inner[i]])
                total += last / max(1 - decay, 1 / longest)
        outer, inner = inner, outer
    return total
