# The law of arithmetic on a count and another quantity, by summing over the count.

cdef double FIRST_REACH = 10  # of a sum to either side, in standard deviations
cdef double MOST_TERMS = 2**21
cdef double MANY_TERMS = 2**12  # from here on, a probability below 1e-17 has an absolute error
cdef double LEAST_MASS = 1e-280  # that a recurrence may start from


cdef struct Masses:  # of a count in each lane; p(k + 1) / p(k) = (alpha + beta k) gamma / (k + 1)
    Lanes alpha, beta, gamma, k, mass
    Mask rising


cdef inline void advance(Masses* own) noexcept nogil:
    cdef Lanes lower = where(own.rising, own.k, own.k - 1.0)
    cdef Lanes above = (own.alpha + own.beta * lower) * own.gamma, below = lower + 1.0
    cdef Lanes ratio = where(own.rising, above, below) / where(own.rising, below, above)
    own.mass = own.mass * where(lower < 0.0, 0.0, ratio)
    own.k = where(own.rising, below, lower)


cdef inline Masses masses_at(
    const Column* ratio, const Query* starts, Py_ssize_t left
) noexcept nogil:
    # From queries with the first count, its log mass, and `upper` if the counts rise.
    cdef Masses own
    own.alpha, own.beta = at_each(ratio[0], starts, left), at_each(ratio[1], starts, left)
    own.gamma, own.k = at_each(ratio[2], starts, left), load_field(&starts.x, left)
    own.mass = lanes_exp(load_field(&starts.value, left))
    own.rising = load_field(&starts.upper, left) != 0.0
    return own


@cython.final
cdef class Sum(Pair):
    """`operation(other, counted)`, where the count under `counted` has this mean and sd.

    `ratios` has the `mass_ratio` of the other operand and then of the counted one, if both are
    plain counts in a sum or a difference.
    """

    cdef Crossing terms
    cdef Column mean, sd
    cdef Column[2][3] ratios

    def __init__(self, law, tuple shape, other, counted, Operation operation, mean, sd, ratios, /):
        Pair.__init__(self, law, shape, other, counted, operation)
        self.read_operands()
        self.terms = Crossing(self.known, self.other, operation)
        self.mean, self.sd = self.column(mean), self.column(sd)
        self.read(ratios, self.ratios[0])

    cdef Py_ssize_t evaluations(self) except -1:
        return self.nodes + self.terms.nodes

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i
        self.sum(queries, count, True)
        for i in range(count):
            queries[i].value = 1.0 if queries[i].value > 1 else queries[i].value
            queries[i].error += at(self.inherited, queries[i].entry)
        return 0

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i
        self.sum(queries, count, False)
        for i in range(count):
            queries[i].value = log(queries[i].value)
        return 0

    cdef int sum(self, Query* queries, Py_ssize_t count, bint are_tails) except -1 nogil:
        # A first sum shows how wide the last must be.
        cdef vector[Span] spans
        cdef vector[Query] ends
        cdef Py_ssize_t i, kept = 0
        cdef double mean, reach, allowed
        self.terms.problems, self.terms.are_tails = queries, are_tails
        for i in range(count):
            mean = at(self.mean, queries[i].entry)
            reach = FIRST_REACH * (at(self.sd, queries[i].entry) + 0.5)
            spans.push_back(Span(floor(mean - reach), ceil(mean + reach), i))
        self.sum_over(spans, queries, count)
        for i in range(count):
            allowed = 1e-30 if spans[i].right - spans[i].left > 2 * MANY_TERMS else NEGLIGIBLE
            allowed += TAIL_ROUNDING * queries[i].value
            if allowed + rounding_of_sum(spans[i]) * queries[i].value < queries[i].error < INFINITY:
                ends.push_back(query(allowed / 2, queries[i].entry, False))
                ends.push_back(query(allowed / 2, queries[i].entry, True))
                spans[kept] = spans[i]
                kept += 1
        spans.resize(kept)
        self.known.base.quantiles(ends.data(), ends.size())
        for i in range(kept):
            spans[i].left, spans[i].right = ends[2 * i].value, ends[2 * i + 1].value
        return self.sum_over(spans, queries, count) if kept else 0

    cdef int sum_over(self, vector[Span]& spans, Query* queries, Py_ssize_t count) except -1 nogil:
        # The error is the mass outside a span, and rounding.
        cdef vector[Query] outside
        cdef vector[Span] possible
        cdef vector[Tolerance] tolerances
        cdef vector[Sums] totals
        cdef Py_ssize_t i, entry, size = spans.size()
        cdef Query* each
        outside.resize(2 * size)
        for i in range(size):
            entry = queries[spans[i].owner].entry
            spans[i].left = fmax(spans[i].left, self.known.base.end(entry, False))
            spans[i].right = fmin(spans[i].right, self.known.base.end(entry, True))
            outside[i] = query(spans[i].left - 1, entry, False)
            outside[size + i] = query(spans[i].right, entry, True)
            if spans[i].right - spans[i].left < MOST_TERMS:
                possible.push_back(spans[i])
        self.known.base.tails(outside.data(), 2 * size)
        totals.assign(count, Sums(0, INFINITY, 0))
        if self.ratios[0][0].first and self.terms.are_tails:
            self.by_recurrence(possible, queries, totals.data())
        if not possible.empty():
            tolerances.assign(count, Tolerance(0, INFINITY, 0))
            by_summing(self.terms, possible, tolerances.data(), totals.data())
        for i in range(size):
            each = queries + spans[i].owner
            each.value = totals[spans[i].owner].value
            each.error = totals[spans[i].owner].error + outside[i].value + outside[size + i].value
            each.error += rounding_of_sum(spans[i]) * each.value
        return 0

    cdef int by_recurrence(self, vector[Span]& spans, Query* queries, Sums* totals) except -1 nogil:
        # The other count's cut moves by one with k, so each of its tails is the last plus one mass.
        # Every sum starts from the smallest tail, which leaves all its terms positive. Those whose
        # first masses underflow stay in `spans`.
        cdef vector[Query] counts, cuts, others
        cdef vector[double] lengths
        cdef Py_ssize_t block, i, lane, step, left, kept = 0, size = spans.size()
        cdef double k, cut, skipped, x, longest
        cdef bint side, rising
        cdef Query* each
        for i in range(size):
            each = queries + spans[i].owner
            side = each.upper != (self.operation == KNOWN_MINUS)  # of the other count's tail
            rising = side == (self.operation == ADD)
            k, x = spans[i].left if rising else spans[i].right, floor(each.x)
            cut = x - k if self.operation == ADD else x + k
            cut = k - x - 1 if self.operation == KNOWN_MINUS else cut
            skipped = fmax(cut + 1 - self.other.base.end(each.entry, True) if side else -cut, 0)
            k, cut = k + (skipped if rising else -skipped), cut + (-skipped if side else skipped)
            counts.push_back(query(k, each.entry, rising))
            cuts.push_back(query(cut, each.entry, side))
            others.push_back(query(cut + (not side), each.entry, not side))
            lengths.push_back(spans[i].right - spans[i].left + 1 - skipped)
        self.known.base.log_densities(counts.data(), size)
        self.other.base.log_densities(others.data(), size)
        self.other.base.tails(cuts.data(), size)
        cdef Masses counted, other
        cdef Lanes total, tail
        for block in range(blocks(size)):
            i = block * WIDTH
            left, longest = size - i, 0
            for lane in range(min(left, <Py_ssize_t>WIDTH)):
                longest = fmax(longest, lengths[i + lane])
            other = masses_at(self.ratios[0], &others[i], left)
            counted = masses_at(self.ratios[1], &counts[i], left)
            total, tail = splat(0.0), load_field(&cuts[i].value, left)
            for step in range(<Py_ssize_t>longest):
                total, tail = total + counted.mass * tail, tail + other.mass
                advance(&counted)
                advance(&other)
            store_field(&cuts[i].error, left, total)
        for i in range(size):
            x = fmin(counts[i].value, 0 if cuts[i].value > 0.5 else others[i].value)
            if x > log(LEAST_MASS) and isfinite(cuts[i].error + lengths[i]):
                totals[spans[i].owner] = Sums(cuts[i].error, 4e-16 * lengths[i] * cuts[i].error, 0)
                totals[spans[i].owner].error = fabs(totals[spans[i].owner].error)
                self.nodes += <Py_ssize_t>fmax(lengths[i], 0)
            else:
                spans[kept] = spans[i]
                kept += 1
        spans.resize(kept)
        return 0


cdef inline double rounding_of_sum(Span span) noexcept nogil:
    return TAIL_ROUNDING * (1 + sqrt(span.right - span.left) / 10)
