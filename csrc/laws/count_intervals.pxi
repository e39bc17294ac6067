# The shortest interval of a count, or of a monotone map of one, by branch and bound.
#
# The upper end rises with the lower. So no interval that starts between two others is shorter than
# the overlap of those two. A stretch of lower ends is halved only while it may hold the best.

cdef enum:
    COUNTS_AT_ONCE = 256  # entries
    MOST_STRETCHES = 1 << 16  # only a wide law that is nearly flat needs more


cdef struct Trial:  # the shortest interval from one count
    Py_ssize_t entry
    double start, stop  # counts
    double first, last  # their values under any map
    double spare  # the probability that it holds beyond what it must
    int lean  # 1 if the best starts further up, -1 if further down, and 0 if that is unknown


cdef inline double width_of(const Trial* own) noexcept nogil:
    return fabs(own.last - own.first)


cdef bint is_better(const Trial* own, const Trial* best) noexcept nogil:
    # Of intervals that are equally short, the better holds more, or else starts lower.
    cdef double width = width_of(own), least = width_of(best)
    if width < least * (1 - 1e-12) or not width <= least * (1 + 1e-12):
        return width < least
    return own.spare > best.spare or (own.spare == best.spare and own.start < best.start)


cdef bint may_hold_better(const Trial* ends, const Trial* best) noexcept nogil:
    # Whether an interval that starts between ends[0] and ends[1] may.
    cdef double overlap = fabs(ends[0].last - ends[1].first) if ends[0].stop > ends[1].start else 0
    return ends[0].lean >= 0 >= ends[1].lean and overlap <= width_of(best) * (1 + 1e-12)


@cython.final
cdef class CountIntervalSearch:
    cdef CountMap law
    cdef double spare
    cdef bint is_unimodal

    def __init__(self, law, double prob, /):
        self.law, self.spare, self.is_unimodal = as_map(law, law.shape), 1 - prob, law.is_unimodal

    def run(self):
        """The ends, on a last axis; their errors; and the nodes that they took."""
        cdef cnp.ndarray ends = np.empty(self.law.shape + (2,)), errors = np.empty(self.law.shape)
        cdef Py_ssize_t i, first, count
        cdef Trial[COUNTS_AT_ONCE] best
        for first in range(0, self.law.size, COUNTS_AT_ONCE):
            count = min(self.law.size - first, <Py_ssize_t>COUNTS_AT_ONCE)
            with nogil:
                self.search(first, count, best)
            for i in range(count):
                doubles(ends)[2 * (first + i)] = fmin(best[i].first, best[i].last)
                doubles(ends)[2 * (first + i) + 1] = fmax(best[i].first, best[i].last)
                doubles(errors)[first + i] = INFINITY if isnan(best[i].spare) else 0
        return ends, errors, self.law.evaluations()

    cdef int search(self, Py_ssize_t first, Py_ssize_t count, Trial* best) except -1 nogil:
        # A `spare` of NaN marks a search that failed.
        cdef vector[Query] starts
        cdef vector[Trial] ends, middles, halves  # `ends` has a pair for each stretch
        cdef Trial* own
        cdef double middle
        cdef bint is_open
        cdef size_t i
        for i in range(2 * <size_t>count):
            starts.push_back(query(self.spare if i % 2 else 1e-17, first + i // 2, False))
        self.law.base.quantiles(starts.data(), starts.size())
        for i in range(starts.size()):
            starts[i].x = starts[i].value if isfinite(starts[i].value + starts[i].error) else NAN
        self.measure(starts, ends)
        for i in range(<size_t>count):
            best[i] = ends[2 * i + is_better(&ends[2 * i + 1], &ends[2 * i])]
            best[i].spare = NAN if isnan(starts[2 * i].x + starts[2 * i + 1].x) else best[i].spare
        while not ends.empty():
            starts.clear()
            halves.clear()
            for i in range(0, ends.size(), 2):
                own = best + (ends[i].entry - first)
                middle = floor(ends[i].start / 2 + ends[i + 1].start / 2)
                is_open = ends[i].start < middle < ends[i + 1].start
                if not (is_open and may_hold_better(&ends[i], own)):
                    continue
                if starts.size() == MOST_STRETCHES + 1024 * <size_t>count:
                    own.spare = NAN
                if not isnan(own.spare):
                    starts.push_back(query(middle, ends[i].entry, False))
                    halves.resize(halves.size() + 3, ends[i])
                    halves.push_back(ends[i + 1])
            self.measure(starts, middles)
            for i in range(middles.size()):
                own = best + (middles[i].entry - first)
                halves[4 * i + 1] = halves[4 * i + 2] = middles[i]
                if not isnan(own.spare) and is_better(&middles[i], own):
                    own[0] = middles[i]
            ends.swap(halves)
            check_signals()
        return 0

    cdef int measure(self, const vector[Query]& starts, vector[Trial]& trials) except -1 nogil:
        cdef vector[Query] own
        cdef size_t i, step, count = starts.size()
        trials.resize(count)
        own.resize(4 * count)
        for i in range(count):
            trials[i].entry, trials[i].start = starts[i].entry, starts[i].x
            own[i] = query(starts[i].x - 1, starts[i].entry, False)
        self.law.base.tails(own.data(), count)
        for i in range(count):
            trials[i].spare = fmax(self.spare - own[i].value, 0)
            own[i] = query(trials[i].spare, trials[i].entry, True)
        self.law.base.quantiles(own.data(), count)
        for i in range(count):
            trials[i].stop = fmax(own[i].value, trials[i].start)
            own[i] = query(trials[i].stop, trials[i].entry, True)
        self.law.base.tails(own.data(), count)
        for i in range(count):
            trials[i].spare -= own[i].value
        for i in range(count):
            own[2 * i] = query(trials[i].start, trials[i].entry, False)
            own[2 * i + 1] = query(trials[i].stop, trials[i].entry, False)
        self.law.from_base(own.data(), 2 * count)
        for i in range(count):
            trials[i].first, trials[i].last, trials[i].lean = own[2 * i].x, own[2 * i + 1].x, 0
        if not self.is_unimodal:
            return 0
        # With one peak, no count outside the best interval is likelier than one inside it.
        for i in range(count):
            for step in range(2):
                own[4 * i + step] = query(trials[i].start - 1 + step, trials[i].entry, False)
                own[4 * i + 2 + step] = query(trials[i].stop + step, trials[i].entry, False)
        self.law.base.log_densities(own.data(), 4 * count)
        for i in range(count):
            trials[i].lean = own[4 * i + 1].value < own[4 * i + 3].value
            trials[i].lean -= own[4 * i].value > own[4 * i + 2].value
        return 0
