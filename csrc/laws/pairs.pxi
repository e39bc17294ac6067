# Where the searches for the quantiles of arithmetic on two independent quantities start.

cdef double SHOULDER = 0.15  # the tail beyond which an operand's spread is measured


cdef struct Bulk:
    double centre, spread


cdef class Pair(CompiledLaw):
    """What arithmetic on any two quantities shares: guesses at its quantiles.

    The sum or the integral runs over the `known` operand, and takes the tails of the `other`.
    """

    cdef tuple given  # the operands' laws, until `need_operands` compiles them
    cdef Map other, known
    cdef Operation operation
    cdef Column inherited  # the error of the operands' own tails
    cdef vector[Bulk] bulks  # of each entry's other operand, and then of its known one

    def __init__(self, law, tuple shape, other, known, Operation operation, /):
        CompiledLaw.__init__(self, law, shape)
        self.given, self.operation, self.is_costly = (other, known), operation, True

    cdef int read_operands(self) except -1 with gil:
        self.other, self.known = [as_map(each, self.shape) for each in self.given]
        self.inherited = self.column(self.law.inherited_error())
        return 0

    cdef int need_operands(self) except -1 nogil:
        # The two-arm kernel seldom needs them, and takes less time than compiling them does.
        return 0 if self.inherited.first else self.read_operands()

    cdef int need_bulks(self) except -1 nogil:
        cdef vector[Query] ends
        cdef Py_ssize_t i, size = self.size
        cdef int operand
        self.need_operands()
        for operand in range(2 if self.bulks.empty() else 0):
            ends.clear()
            for i in range(3 * size):
                ends.push_back(query(0.5 if i < size else SHOULDER, i % size, i >= 2 * size))
            if operand:
                self.known.quantiles(ends.data(), ends.size())
            else:
                self.other.quantiles(ends.data(), ends.size())
            for i in range(size):
                self.bulks.push_back(
                    Bulk(ends[i].value, ends[2 * size + i].value / 2 - ends[size + i].value / 2)
                )
        return 0

    cdef Bulk bulk(self, Py_ssize_t entry) noexcept nogil:
        # The result's, propagated from those of the operands.
        cdef Bulk a = self.bulks[entry], b = self.bulks[self.size + entry]
        if self.operation < MULTIPLY:
            return Bulk(apply(self.operation, b.centre, a.centre), hypot(a.spread, b.spread))
        if self.operation == KNOWN_OVER:
            a, b = b, a
        cdef double size = hypot(b.centre, b.spread)
        if self.operation != MULTIPLY:
            b, size = Bulk(b.centre / size / size, b.spread / size / size), 1 / size
        return Bulk(a.centre * b.centre, hypot(a.spread * size, a.centre * b.spread))

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        # In a sum, the distances of the operands' own quantiles add in squares, which keeps a skew.
        cdef vector[Query] others, knowns
        cdef Py_ssize_t i, entry
        cdef double level, distance
        cdef bint upper
        cdef Bulk own
        self.need_bulks()
        for i in range(count):
            own = self.bulk(queries[i].entry)
            queries[i].value = own.centre + own.spread * signed_score(queries[i])
            queries[i].error = own.spread
            if self.operation < MULTIPLY and queries[i].x < SHOULDER and not self.discrete:
                level, entry, upper = queries[i].x, queries[i].entry, queries[i].upper != 0
                others.push_back(query(level, entry, upper != (self.operation == KNOWN_MINUS)))
                knowns.push_back(query(level, entry, upper != (self.operation == MINUS_KNOWN)))
        if others.empty():
            return 0
        self.other.guesses(others.data(), others.size())
        self.known.guesses(knowns.data(), knowns.size())
        for i in reversed(range(count)):
            if queries[i].x < SHOULDER:
                entry = queries[i].entry
                distance = hypot(
                    others.back().value - self.bulks[entry].centre,
                    knowns.back().value - self.bulks[self.size + entry].centre,
                )
                others.pop_back()
                knowns.pop_back()
                if isfinite(distance):
                    queries[i].error = distance / fabs(signed_score(queries[i]))
                    queries[i].value = self.bulk(entry).centre
                    queries[i].value += distance if queries[i].upper else -distance
        return 0
