# What every compiled law answers, the search for its quantiles, and the calls from Python.

cdef double NEGLIGIBLE = 1e-290  # a probability


cdef enum:
    QUERIES_AT_ONCE = 1000  # not a power of 2, whose copies would share cache sets
    MOST_FAILURES = 4  # tails that do not converge, which are the costliest, before a search ends


cdef struct Inversion:  # the search for one quantile
    Search search
    Query target  # the smaller tail, which has the digits
    Py_ssize_t place  # among the queries
    int failures


cdef class CompiledLaw:
    """Each method fills in the values of its queries, and may overwrite their x and their side.

    The errors are absolute. An infinite one marks a quadrature that did not converge.
    """

    cdef object law
    cdef tuple shape
    cdef Py_ssize_t size, nodes
    cdef list arrays, operands
    cdef bint is_exact, discrete, has_atoms
    cdef bint is_costly  # whether a density costs at least a sum or an integral
    cdef Column[2] ends

    def __init__(self, law, tuple shape, /):
        self.law, self.shape, self.size = law, shape, prod(shape)
        self.arrays, self.operands = [], []
        self.is_exact, self.discrete = law.method == "exact", law.discrete
        self.has_atoms = law.has_atoms

    cdef Column column(self, values) except *:
        return column(values, self.shape, self.arrays)

    cdef int read(self, tuple numbers, Column* columns) except -1:
        cdef Py_ssize_t i
        for i in range(len(numbers)):
            columns[i] = self.column(numbers[i])
        return 0

    cdef CompiledLaw operand(self, law):
        cdef CompiledLaw compiled = law.compiled(self.shape)
        self.operands.append(compiled)
        self.is_costly |= compiled.is_costly
        return compiled

    cdef Py_ssize_t evaluations(self) except -1:
        cdef Py_ssize_t total = self.nodes
        for each in self.operands:
            total += (<CompiledLaw>each).evaluations()
        return total

    cdef int read_support(self) except -1 with gil:
        return self.read(tuple(self.law.support()), self.ends)

    cdef int need_support(self) except -1 nogil:
        # To be called before `end`.
        return 0 if self.ends[0].first else self.read_support()

    cdef inline double end(self, Py_ssize_t entry, bint upper) noexcept nogil:
        return at(self.ends[upper], entry)

    cdef inline double within_support(self, double x, Py_ssize_t entry) noexcept nogil:
        cdef double low = self.end(entry, False), high = self.end(entry, True)
        return low if x < low else high if x > high else x

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        # Rough quantiles, with a standard deviation as the error. Any number will do, even NaN.
        return self.quantiles(queries, count)

    cdef int quantiles(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.invert(queries, count, 0)

    cdef int landmarks(self, vector[Query] levels, vector[Query]& points) except -1 nogil:
        # Appends queries at points near the quantiles at `levels`: those of each part of a mixture.
        cdef size_t i
        if self.is_costly:
            self.invert(levels.data(), levels.size(), 0.1)
        else:
            self.quantiles(levels.data(), levels.size())
        for i in range(levels.size()):
            points.push_back(query(levels[i].value, levels[i].entry, levels[i].upper != 0))
        return 0

    cdef int start_inversions(
        self, Query* queries, Py_ssize_t count, vector[Inversion]& running
    ) except -1 nogil:
        cdef vector[Query] starts
        cdef Inversion own
        cdef Query* each
        cdef double low, high
        cdef Py_ssize_t i
        self.need_support()
        for i in range(count):
            each, own.place, own.failures = queries + i, i, 0
            low, high = self.end(each.entry, False), self.end(each.entry, True)
            each.value, each.error = high if (each.x == 0) == each.upper else low, 0
            if 0 < each.x < 1 and low < high:
                own.target = each[0]
                if each.x > 0.5 and not self.discrete:
                    own.target = query(1 - each.x, each.entry, not each.upper)
                running.push_back(own)
                starts.push_back(own.target)
        self.guesses(starts.data(), starts.size())
        for i in range(<Py_ssize_t>running.size()):
            low, high = self.end(starts[i].entry, False), self.end(starts[i].entry, True)
            if self.discrete:
                running[i].search = start_whole_search(starts[i].value, low, high)
            else:  # the quantile may be an atom at the lower end
                low = nextafter(low, -INFINITY) if self.has_atoms and self.is_costly else low
                running[i].search = start_search(starts[i].value, 1 / starts[i].error, low, high)
        return 0

    cdef int invert(self, Query* queries, Py_ssize_t count, double slack) except -1 nogil:
        # Searches the tails for quantiles. A costly law's may miss by `slack` in the normal score.
        cdef vector[Inversion] running
        cdef vector[Query] tails, densities
        cdef Inversion* own
        cdef Query* answer
        cdef size_t i, kept
        self.start_inversions(queries, count, running)
        while not running.empty():
            tails.resize(running.size())
            for i in range(running.size()):
                tails[i] = running[i].target
                tails[i].x = running[i].search.x
            densities = tails
            self.tails(tails.data(), tails.size())
            if not (self.discrete or self.is_costly):
                self.log_densities(densities.data(), densities.size())
            kept = 0
            for i in range(running.size()):
                own, answer = &running[i], queries + running[i].place
                if self.discrete:
                    if not step_among_counts(own, tails[i], answer):
                        continue
                elif self.is_costly:
                    if not step_on_score(own, tails[i], slack, self.has_atoms, answer):
                        continue
                elif not step_on_log_tail(own, tails[i], exp(densities[i].value), answer):
                    # A quantile beyond every double rounds to the end of the support.
                    if nextafter(answer.value, -INFINITY) == self.end(answer.entry, False):
                        answer.value = self.end(answer.entry, False)
                    answer.error = 0 if self.is_exact else answer.error
                    continue
                running[kept] = own[0]
                kept += 1
            running.resize(kept)
        return 0


cdef inline double spacing(double x) noexcept nogil:
    return nextafter(fabs(x), INFINITY) - fabs(x)


# Each step returns False once its search has ended, with the quantile in `answer`.

cdef bint step_among_counts(Inversion* own, Query tail, Query* answer) noexcept nogil:
    cdef double gap = tail.value - own.target.x
    cdef bint goes_on = whole_step(&own.search, -gap if own.target.upper else gap)
    answer.value = own.search.x
    answer.error = INFINITY if isinf(tail.error) else answer.error
    return goes_on


cdef bint step_on_log_tail(
    Inversion* own, Query tail, double density, Query* answer
) noexcept nogil:
    # Newton's method, with the slope that the density gives. Between two distant peaks the tail
    # may be nearly right and the step still long, so only a short step can be the last.
    cdef double gap = log(tail.value / own.target.x), slope = density / tail.value
    cdef double x = own.search.x, brief = fmax(1e-9 * fabs(x), 1e-3 * fabs(x - own.search.last_x))
    if not fabs(gap) <= 2e-16 * (1 + own.search.steps) and newton_step(
        &own.search, -gap if own.target.upper else gap, slope, 1e-17 * (fabs(gap) < brief * slope)
    ):
        return True
    answer.value, answer.error = own.search.x, 2 * tail.error / density + spacing(own.search.x)
    return False


cdef bint step_on_score(
    Inversion* own, Query tail, double slack, bint has_atoms, Query* answer
) noexcept nogil:
    # The secant method on the tail's normal score, which is nearly straight and needs no density.
    # With atoms it closes in on a jump.
    cdef double[8] both = [tail.value, own.target.x, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]
    cdef Lanes scores = normal_score(load(both))
    cdef double gap = scores[1] - scores[0] if own.target.upper else scores[0] - scores[1]
    own.failures += not isfinite(tail.error)
    gap = NAN if own.failures >= MOST_FAILURES else 0.0 if fabs(gap) < slack else gap
    cdef bint stalls = fabs(gap) > fmax(1e-13, fabs(own.search.last_value) / 2)
    if secant_step(&own.search, gap, -1.0 if has_atoms else 0.0 if stalls else 1e-11):
        return True
    cdef double density = own.search.slope * exp(-scores[1] * scores[1] / 2) / sqrt(2 * M_PI)
    answer.value = own.search.x
    answer.error = own.search.error + 2 * tail.error / density + spacing(own.search.x)
    if has_atoms or not isfinite(tail.error):
        answer.error = 0 if isfinite(tail.error) else INFINITY
    return False


cpdef enum:  # the questions
    LOG_DENSITY
    TAIL
    QUANTILE
    INVERSE  # the quantile by a search, whatever formula there is


def ask(law, int question, x, bint upper, /):
    """The answers of `law.compiled` at x, their errors, and the nodes that they took."""
    cdef cnp.ndarray points = as_doubles(x)
    cdef tuple own = law.shape, shape = (<object>points).shape
    if own and own != shape:
        shape = np.broadcast_shapes(own, shape) if shape else own
    cdef CompiledLaw compiled = law.compiled(shape[len(shape) - len(own):])
    cdef Column given = column(points, shape, compiled.arrays)
    cdef cnp.ndarray values = np.empty(shape), errors = np.empty(shape)
    cdef double* value = doubles(values)
    cdef double* error = doubles(errors)
    cdef Py_ssize_t i, first = 0, entry = 0, size = cnp.PyArray_SIZE(values)
    cdef Py_ssize_t count = min(size, <Py_ssize_t>QUERIES_AT_ONCE)
    cdef vector[Query] queries
    with nogil:
        queries.resize(count)
        while count:
            for i in range(count):
                queries[i] = query(at(given, first + i), entry, upper)
                entry = 0 if entry + 1 == compiled.size else entry + 1
            if question == LOG_DENSITY:
                compiled.log_densities(queries.data(), count)
            elif question == TAIL:
                compiled.tails(queries.data(), count)
            elif question == QUANTILE:
                compiled.quantiles(queries.data(), count)
            else:
                compiled.invert(queries.data(), count, 0)
            for i in range(count):
                value[first + i], error[first + i] = queries[i].value, queries[i].error
            first += count
            count = min(count, size - first)
            if count:
                check_signals()
    if not shape:
        return values[()], errors[()], compiled.evaluations()
    return values, errors, compiled.evaluations()
