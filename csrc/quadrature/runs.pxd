# The errors of the trapezoid rule on a lattice, from its runs of neighbours along one axis.

from libc.math cimport M_PI, cos, fabs, sqrt
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..simd.lanes cimport WIDTH, Lanes, load, splat, store
from .lattice cimport NONE, Lattice, beside


cdef enum:
    PERIOD = 16
    WAVES = 8  # a cosine and a sine at three frequencies, padded to a whole vector
    REACH = 6  # of a twelfth difference
    KINK_GAIN = 3000  # the sum of a kink's twelfth differences, over the error that it causes
    WALL = 10  # a larger second difference of the log weights may be a jump
    NEGLIGIBLE = 32  # this far below the peak, log weights may plunge without any harm


cdef struct Runs:
    vector[int32_t] nodes  # run after run
    vector[int32_t] starts  # each run's place in `nodes`, and then their number
    bint measured  # whether `measure_roughness` has filled in the next two
    vector[int32_t] rough_nodes
    vector[double] roughness
    double[PERIOD][WAVES] waves


cdef inline int list_runs(Runs* runs, Lattice* lattice, int axis) except -1 nogil:
    cdef const int32_t* before = beside(lattice, axis, False)
    cdef const int32_t* after = beside(lattice, axis, True)
    cdef double[PERIOD] cosines
    cdef int32_t first, node, count = 0
    cdef bint last_axis = axis == lattice.dimension - 1  # whose runs are in the nodes' own order
    cdef int place, i
    runs.nodes.resize(lattice.size)
    runs.starts.clear()
    for first in range(lattice.size):
        if before[first] == NONE:
            runs.starts.push_back(count)
        if last_axis:
            runs.nodes[first], count = first, count + 1
        elif before[first] == NONE:
            node = first
            while node != NONE:
                runs.nodes[count] = node
                node, count = after[node], count + 1
    runs.starts.push_back(count)
    for place in range(PERIOD):
        cosines[place] = cos(place * M_PI / 8)
    for place in range(PERIOD):
        for i in range(WAVES):
            runs.waves[place][i] = cosines[((6 + i // 2) * place + i % 2 * PERIOD // 4) % PERIOD]
    runs.measured = False
    return 0


cdef inline int measure_roughness(Runs* runs, Lattice* lattice) except -1 nogil:
    # The share of a node's term that a kink or a wall there may add to the error. One in the
    # tail hides below the bulk's spectrum, yet hardly decays. It stands out in high differences
    # of the log weights, since the bulk's are nearly quadratic.
    cdef double[REACH + 1] binomials = [924, -792, 495, -220, 66, -12, 1]
    cdef vector[double] ordered, differences
    cdef Py_ssize_t run, i, j, first, last, unbroken, size = lattice.size
    cdef double difference
    ordered.resize(size)
    differences.resize(size)
    runs.rough_nodes.clear()
    runs.roughness.clear()
    runs.measured = True
    cdef double* logs = ordered.data()
    cdef double* twelfth = differences.data()
    for i in range(size):
        logs[i] = lattice.logs[runs.nodes[i]] - lattice.peak
    for i in range(REACH, size - REACH):
        difference = binomials[0] * logs[i]
        for j in range(1, REACH + 1):
            difference += binomials[j] * (logs[i - j] + logs[i + j])
        twelfth[i] = fabs(difference)
    for run in range(<Py_ssize_t>runs.starts.size() - 1):
        first, last, unbroken = runs.starts[run], runs.starts[run + 1] - 1, 0
        for i in range(first, last + 1):
            if first < i < last and 2 * logs[i] - logs[i - 1] - logs[i + 1] > WALL:
                runs.rough_nodes.push_back(runs.nodes[i])
                runs.roughness.push_back(1.0)
            unbroken = unbroken + 1 if logs[i] > -<double>NEGLIGIBLE else 0
            # Smaller differences are usual without a kink.
            if unbroken > 2 * REACH and twelfth[i - REACH] > 0.1:
                runs.rough_nodes.push_back(runs.nodes[i - REACH])
                runs.roughness.push_back(twelfth[i - REACH] / <int>KINK_GAIN)
    return 0


cdef inline double aliasing(
    Runs* runs, Lattice* lattice, const double* terms, double most_gain
) except -1 nogil:
    # The trapezoid rule errs by the integrand's spectrum at twice the highest frequency that the
    # nodes show. So follow the decay of what they do show, at 6, 7 and 8 eighths of that, for 6 of
    # the 8 eighths that remain. Amplitudes are added run by run: the errors of an oblique ridge
    # would cancel. The terms are in units of the tolerance.
    cdef const int32_t* nodes
    cdef double[WAVES] sums
    cdef double sixth = 0, seventh = 0, highest = 0, rough = 0, expected
    cdef Lanes total, other
    cdef const double* waves
    cdef size_t run, place, length
    cdef int i
    for run in range(runs.starts.size() - 1):
        nodes = runs.nodes.data() + runs.starts[run]
        length = runs.starts[run + 1] - runs.starts[run]
        for i in range(WAVES // WIDTH):
            total, other = splat(0.0), splat(0.0)  # two sums, so that additions overlap
            for place in range(0, length - 1, 2):
                waves = &runs.waves[place % PERIOD][i * WIDTH]
                total = total + terms[nodes[place]] * load(waves)
                other = other + terms[nodes[place + 1]] * load(waves + WAVES)
            if length % 2:
                place = length - 1
                total = total + terms[nodes[place]] * load(&runs.waves[place % PERIOD][i * WIDTH])
            store(&sums[i * WIDTH], total + other)
        sixth += 2 * sqrt(sums[0] * sums[0] + sums[1] * sums[1])
        seventh += 2 * sqrt(sums[2] * sums[2] + sums[3] * sums[3])
        highest += fabs(sums[4])
    if seventh >= sixth or highest >= seventh:
        return max(seventh, highest)
    # The highest frequency has no sine, so an unlucky phase can hide it.
    highest = max(highest, seventh * (seventh / sixth))
    expected = highest * max((highest / seventh) ** 6, 1 / most_gain)
    if expected > 1:  # the step is too long already, whatever the roughness
        return expected
    if seventh < 0.01:
        return seventh
    if not runs.measured:
        measure_roughness(runs, lattice)
    for place in range(runs.rough_nodes.size()):
        rough += runs.roughness[place] * fabs(terms[runs.rough_nodes[place]])
    return max(expected, min(seventh, rough))


cdef inline double geometric_tail(double last, double inner, double longest) noexcept nogil:
    # The sum of a series that goes on from `inner` and `last`, of at most `longest` times `last`.
    return fabs(last) / max(1 - fabs(last / inner), 1 / longest) if last else 0.0


cdef inline double truncation(Runs* runs, const double* terms, double longest) noexcept nogil:
    # What lies beyond both ends of every run.
    cdef const int32_t* nodes = runs.nodes.data()
    cdef double total = 0
    cdef Py_ssize_t run, first, last
    for run in range(<Py_ssize_t>runs.starts.size() - 1):
        first, last = runs.starts[run], runs.starts[run + 1] - 1
        if first == last:
            total += 2 * fabs(terms[nodes[first]])
        else:
            total += geometric_tail(terms[nodes[first]], terms[nodes[first + 1]], longest)
            total += geometric_tail(terms[nodes[last]], terms[nodes[last - 1]], longest)
    return total
