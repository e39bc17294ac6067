# The integrand of arithmetic on two independent quantities: the density or the mass of one, which
# is "known" at each node, times the tail of the other where the result crosses x.

# A continuous operand is integrated in w, where its unconstrained value is middle + STRETCH width
# sinh(w). The nodes are even within that many widths of its peak, and geometric beyond.
cdef double STRETCH = 3, FURTHEST = 699
# Logs of the tails that are left out: at first, and where the first nodes do not suffice.
cdef double BULK = -45, LAST = -650


cdef struct Reach:
    double left, right  # values of w, or counts
    double outside  # the probability beyond them


@cython.final
cdef class Axis:
    """The nodes of the law under a map: counts, or values of w."""

    cdef CompiledLaw law
    cdef bint is_leaf
    cdef Column middle, width
    cdef vector[Reach] near, far  # of each entry, to BULK and to LAST

    def __init__(self, Map mapped, /):
        self.law, self.is_leaf = mapped.base, isinstance(mapped.base, Leaf)
        self.law.need_support()
        if not self.law.discrete:
            peak = self.law.law.peak()
            self.middle, self.width = self.law.column(peak[0]), self.law.column(peak[1])

    cdef inline double position(self, double v, Py_ssize_t entry) noexcept nogil:
        return asinh((v - at(self.middle, entry)) / (STRETCH * at(self.width, entry)))

    cdef inline double value(self, double w, Py_ssize_t entry) noexcept nogil:
        return at(self.middle, entry) + STRETCH * at(self.width, entry) * sinh(w)

    cdef const Reach* reach(self, bint far) except NULL nogil:
        # Far out, a continuous law takes the whole axis.
        cdef vector[Reach]* found = &self.far if far else &self.near
        cdef vector[Query] ends
        cdef Py_ssize_t i, size = self.law.size
        cdef double[2] w
        cdef int side
        if not found.empty():
            return found.data()
        for side in range(2):
            for i in range(size):
                ends.push_back(query(exp(LAST if far else BULK), i, side))
        if self.law.discrete or not far:
            self.law.quantiles(ends.data(), ends.size())
        found.resize(size + 1)
        for i in range(size):
            for side in range(2):
                w[side] = ends[side * size + i].value
                if self.law.discrete:  # with a count to spare, whose term shows what is left out
                    w[side] = w[side] + 2 * side - 1
                    continue
                # A quantile may round to an end of the support, which says nothing of the mass.
                w[side] = (2 * side - 1) * self.position(w[side], i)
                w[side] = FURTHEST if far else fmax(w[side], 0.5) if w[side] < FURTHEST else 4
                w[side] *= 2 * side - 1
                ends[side * size + i] = query(self.value(w[side], i), i, side)
            found[0][i] = Reach(w[0], w[1], 0)
        if not self.law.discrete:
            self.law.tails(ends.data(), ends.size())
            for i in range(size):
                found[0][i].outside = ends[i].value + ends[size + i].value
        return found.data()

    cdef int nodes(
        self, const double* w, const Py_ssize_t* entries, Py_ssize_t panels, vector[Query]& points,
        double* log_weights,
    ) except -1 nogil:
        # Makes a query at the law's value for each node of these panels.
        cdef Py_ssize_t block, i, j, count = panels * NODES
        cdef Lanes own, growth, decay, width, distance
        cdef Query* queries
        points.resize(count)
        queries = points.data()
        for i in range(panels):
            for j in range(i * NODES, (i + 1) * NODES):
                queries[j].entry, queries[j].upper = entries[i], 0
        if self.law.discrete:
            for i in range(count):
                queries[i].x, log_weights[i] = rint(w[i]), 0
        for block in range(blocks(0 if self.law.discrete else count)):
            i = block * WIDTH
            own = load_up_to(w + i, count - i)
            width = STRETCH * at_each(self.width, queries + i, count - i)
            growth = expm1(absolute(own))
            decay = 1.0 / (growth + 1.0)
            distance = 0.5 * width * (growth + growth * decay)  # width * sinh(|w|)
            own = where(own < 0.0, -distance, distance)
            own = own + at_each(self.middle, queries + i, count - i)
            store_field(&queries[i].x, count - i, own)
            store_up_to(log_weights + i, count - i, lanes_log(distance + width * decay))
        cdef vector[Query] copies
        if not self.is_leaf:  # others may overwrite x
            copies = points
            queries = copies.data()
        self.law.log_densities(queries, count)
        for i in range(count):
            log_weights[i] += queries[i].value
            log_weights[i] = log_weights[i] if log_weights[i] < INFINITY else -INFINITY
        for i in range(count if self.law.discrete else 0):  # a map may be undefined further out
            points[i].x = self.law.within_support(points[i].x, points[i].entry)
        return 0


@cython.final
cdef class Crossing(Integrand):
    """Each integral is the tail that one of the `problems` asks for, or its density."""

    cdef Map known
    cdef CompiledLaw other
    cdef Axis axis
    cdef Operation operation
    cdef const Query* problems
    cdef bint are_tails
    cdef vector[Py_ssize_t] entries, places
    cdef vector[Query] points, results

    def __init__(self, Map known, CompiledLaw other, Operation operation, /):
        self.known, self.other, self.operation, self.are_tails = known, other, operation, True
        self.axis = Axis(known)
        if operation == KNOWN_OVER:
            other.need_support()

    cdef int evaluate(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        cdef Py_ssize_t block, i, j, kept = 0, count = panels * NODES
        cdef bint needs_results = self.other.discrete or not self.are_tails
        cdef const Query* problem
        cdef double known, sign = 1
        self.entries.resize(panels)
        self.places.resize(count)
        for i in range(panels):
            self.entries[i] = self.problems[owners[i]].entry
        self.axis.nodes(w, self.entries.data(), panels, self.points, values)
        cdef Query* points = self.points.data()
        self.known.from_base(points, count)
        for block in range(blocks(count)):
            i = block * WIDTH
            store_up_to(values + i, count - i, lanes_exp(load_up_to(values + i, count - i)))
        self.results.resize(count if needs_results else 0)
        for i in range(panels):
            problem = self.problems + owners[i]
            if self.operation == KNOWN_OVER:
                sign = 1 if self.other.end(problem.entry, True) > 0 else -1
            for j in range(i * NODES, (i + 1) * NODES):
                if values[j] > 0:  # tails are costly, and most far nodes have no weight
                    known, self.places[kept] = points[j].x, j
                    points[kept].x = solve(self.operation, known, problem.x, sign)
                    points[kept].entry = problem.entry
                    points[kept].upper = (
                        rises_with_other(self.operation, known) == (problem.upper != 0)
                    )
                    if needs_results:
                        self.results[kept] = problem[0]
                        self.results[kept].value = known
                    kept += 1
        if self.other.discrete:
            (<CountMap>self.other).measure(
                points, kept, self.are_tails, self.results.data(), self.operation
            )
        elif self.are_tails:
            self.other.tails(points, kept)
        else:
            self.other.log_densities(points, kept)
        for i in range(kept):
            values[self.places[i]] *= points[i].value if self.are_tails else self.density(i)
        return 0

    cdef double density(self, Py_ssize_t i) noexcept nogil:
        # That of the result given the known operand, from the other's log density.
        cdef double known = self.results[i].value, x = self.results[i].x
        cdef double own = exp(self.points[i].value)
        if self.operation >= MULTIPLY and known == 0:
            return x == 0
        if self.operation < MULTIPLY or self.other.discrete or own == 0:
            return own
        if self.operation == KNOWN_OVER:
            return own * fabs(known / x / x)
        return own / fabs(known) if self.operation == MULTIPLY else own * fabs(known)
