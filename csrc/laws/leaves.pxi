# Laws that answer by their own formulas, and mixtures of any laws.

@cython.final
cdef class Leaf(CompiledLaw):
    """Runs the law's `kernels` where it has them, and otherwise calls its methods.

    `take(entries)` gives the law of the entries at those flat positions of `shape`.
    """

    cdef object take
    cdef Loop log_density, tail, quantile

    def __init__(self, law, tuple shape, kernels, take, /):
        CompiledLaw.__init__(self, law, shape)
        self.take, self.nodes = take, law.evaluations
        if kernels is None:
            return
        cdef tuple given = (None,) + kernels.parameters
        cdef int side = len(given)
        bind(&self.log_density, kernels.log_density, given, 0, -1, self)
        bind(&self.tail, kernels.tail, given + (None, 0.0), 0, side, self)
        if kernels.quantile is not None:
            bind(&self.quantile, kernels.quantile, given + (None,), 0, side, self)

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        if not self.tail.function:
            return self.call(b"measure_tail", queries, count)
        run(&self.tail, queries, count)
        return 0

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        if not self.log_density.function:
            return self.call(b"logpdf", queries, count, False)
        run(&self.log_density, queries, count)
        return 0

    cdef int quantiles(self, Query* queries, Py_ssize_t count) except -1 nogil:
        if not self.quantile.function:
            return self.call(b"measure_quantile", queries, count)
        run(&self.quantile, queries, count)
        return 0

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        if not self.quantile.function:
            return self.call(b"rough_quantile", queries, count)
        return self.quantiles(queries, count)

    cdef int call(
        self, const char* name, Query* queries, Py_ssize_t count, bint has_side=True
    ) except -1 with gil:
        cdef vector[Py_ssize_t] places
        cdef Py_ssize_t i
        cdef int upper
        for upper in range(2):
            places.clear()
            for i in range(count):
                if (has_side and queries[i].upper != 0) == upper:
                    places.push_back(i)
            if not places.empty():
                self.call_on(name.decode(), (upper == 1,) if has_side else (), queries, places)
        return 0

    cdef int call_on(
        self, str name, tuple side, Query* queries, const vector[Py_ssize_t]& places
    ) except -1:
        # Neighbouring queries of one entry share a column of x, since a law may build a table for
        # each entry. A column that is not filled repeats its first point.
        cdef Py_ssize_t i, row = 0, runs = 1, count = places.size(), height
        cdef bint is_batch = bool(self.law.shape)
        cdef vector[Py_ssize_t] firsts
        for i in range(1, count if is_batch else 0):
            runs += queries[places[i]].entry != queries[places[i - 1]].entry
        height = count // runs
        for i in range(count):
            if i == 0 or i - firsts.back() == height or (
                is_batch and queries[places[i]].entry != queries[places[i - 1]].entry
            ):
                firsts.push_back(i)
        cdef Py_ssize_t place, width = firsts.size()
        cdef cnp.ndarray x = np.empty(height * width), entries = np.empty(width, np.intp)
        firsts.push_back(count)
        for i in range(width):
            (<cnp.npy_intp*>cnp.PyArray_DATA(entries))[i] = queries[places[firsts[i]]].entry
            for row in range(height):
                place = firsts[i] + row if firsts[i] + row < firsts[i + 1] else firsts[i]
                doubles(x)[row * width + i] = queries[places[place]].x
        if is_batch and height > 1:
            x = x.reshape(height, width)
        answer = getattr(self.take(entries) if is_batch else self.law, name)(x, *side)
        answer, held = answer if isinstance(answer, tuple) else (answer, 0.0), []
        cdef Column values = column(answer[0], (<object>x).shape, held)
        cdef Column errors = column(answer[1], (<object>x).shape, held)
        for i in range(width):
            for row in range(firsts[i + 1] - firsts[i]):
                place = places[firsts[i] + row]
                queries[place].value = at(values, row * width + i)
                queries[place].error = at(errors, row * width + i)
        return 0


@cython.final
cdef class Mixture(CompiledLaw):
    """The law's `components`, by its `weights`."""

    cdef vector[Column] weights
    cdef vector[PyObject*] parts

    def __init__(self, law, tuple shape, /):
        CompiledLaw.__init__(self, law, shape)
        self.weights.resize(len(law.weights))
        self.read(tuple(law.weights), self.weights.data())
        for component in tuple(law.components):
            part = self.operand(component)
            self.parts.push_back(<PyObject*>part)

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef vector[Query] own
        cdef Py_ssize_t i
        cdef double weight
        cdef size_t k
        for k in range(self.parts.size()):
            own.assign(queries, queries + count)
            (<CompiledLaw>self.parts[k]).tails(own.data(), count)
            # The products are rounded before they are added, as in the mixture's own formula.
            for i in range(count):
                weight = at(self.weights[k], queries[i].entry)
                own[i].value = weight * own[i].value if weight else 0
                own[i].error = weight * own[i].error if weight else 0
            for i in range(count):
                queries[i].value = min(own[i].value + (queries[i].value if k else 0), 1.0)
                queries[i].error = own[i].error + (queries[i].error if k else 0)
        return 0

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef vector[Query] own
        cdef Py_ssize_t block, i
        cdef Lanes total, term, larger
        cdef size_t k
        for k in range(self.parts.size()):
            own.assign(queries, queries + count)
            (<CompiledLaw>self.parts[k]).log_densities(own.data(), count)
            for block in range(blocks(count)):
                i = block * WIDTH
                term = lanes_log(at_each(self.weights[k], queries + i, count - i))
                term = maximum(term + load_field(&own[i].value, count - i), splat(-INFINITY))
                if k:
                    total = load_field(&queries[i].value, count - i)
                    larger = maximum(total, term)
                    total = larger + log1p(lanes_exp(-absolute(total - term)))
                    term = where(absolute(larger) < INFINITY, total, larger)
                store_field(&queries[i].value, count - i, term)
        return 0

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        # The furthest point at which one part alone would give the tail.
        cdef vector[Query] own
        cdef Py_ssize_t i
        cdef size_t k
        for k in range(self.parts.size()):
            own.assign(queries, queries + count)
            for i in range(count):
                own[i].x = fmin(own[i].x / at(self.weights[k], own[i].entry), 0.99)
            (<CompiledLaw>self.parts[k]).guesses(own.data(), count)
            for i in range(count):
                if not k or (own[i].value > queries[i].value) == queries[i].upper:
                    queries[i].value, queries[i].error = own[i].value, own[i].error
        return 0

    cdef int landmarks(self, vector[Query] levels, vector[Query]& points) except -1 nogil:
        cdef size_t k
        for k in range(self.parts.size()):
            (<CompiledLaw>self.parts[k]).landmarks(levels, points)
        return 0
