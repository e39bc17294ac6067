# The laws of monotone maps, given as chains of bijectors.

cdef double TAIL_ROUNDING = 1e-13  # relative


cdef class Map(CompiledLaw):
    """The law of `chain` applied to a continuous quantity whose law is `base`."""

    cdef CompiledLaw base
    cdef vector[Step] steps

    def __init__(self, law, tuple shape, base, tuple chain, /):
        CompiledLaw.__init__(self, law, shape)
        self.base = self.operand(base)
        read_chain(chain, shape, self.arrays, self.steps)

    cdef inline bint rises(self, Py_ssize_t entry) noexcept nogil:
        cdef bint result = True
        cdef size_t k
        for k in range(self.steps.size()):
            result ^= self.steps[k].code == AFFINE and at(self.steps[k].scale, entry) < 0
        return result

    cdef void flip_sides(self, Query* queries, Py_ssize_t count) noexcept nogil:
        # A falling map turns each tail into the other.
        cdef Py_ssize_t i
        cdef Column scale
        cdef size_t k
        for k in range(self.steps.size()):
            scale = self.steps[k].scale
            if self.steps[k].code == AFFINE and (scale.step or scale.first[0] < 0):
                for i in range(count):
                    if at(scale, queries[i].entry) < 0:
                        queries[i].upper = 1 - queries[i].upper

    cdef void to_base(self, Query* queries, Py_ssize_t count) noexcept nogil:
        # Replaces each x by the value of the base that maps to it.
        cdef Py_ssize_t block, i
        cdef Lanes x
        for block in range(blocks(count if self.steps.size() else 0)):
            i = block * WIDTH
            x = load_field(&queries[i].x, count - i)
            store_field(&queries[i].x, count - i, backward(self.steps, x, queries + i, count - i))

    cdef void from_base(self, Query* queries, Py_ssize_t count) noexcept nogil:
        # Replaces each x by its image.
        cdef Py_ssize_t block, i
        cdef Lanes x
        for block in range(blocks(count if self.steps.size() else 0)):
            i = block * WIDTH
            x = load_field(&queries[i].x, count - i)
            x = forward(self.steps, x, queries + i, count - i, NULL)
            store_field(&queries[i].x, count - i, x)

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        self.to_base(queries, count)
        self.flip_sides(queries, count)
        return self.base.tails(queries, count)

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef vector[Query] inner
        cdef Lanes x, log_slope, result
        cdef Py_ssize_t block, i
        self.to_base(queries, count)
        inner.assign(queries, queries + count)
        self.base.log_densities(inner.data(), count)
        for block in range(blocks(count)):
            i = block * WIDTH
            x, log_slope = load_field(&queries[i].x, count - i), splat(0.0)
            forward(self.steps, x, queries + i, count - i, &log_slope)
            result = load_field(&inner[i].value, count - i) - log_slope
            result = where(absolute(x) == INFINITY, -INFINITY, result)
            store_field(&queries[i].value, count - i, result)
        return 0

    cdef void map_answers(self, Query* queries, Py_ssize_t count, bint with_errors) noexcept nogil:
        cdef Lanes x, log_slope, size
        cdef Py_ssize_t block, i
        for block in range(blocks(count if self.steps.size() else 0)):
            i = block * WIDTH
            x, log_slope = load_field(&queries[i].value, count - i), splat(0.0)
            x = forward(self.steps, x, queries + i, count - i, &log_slope if with_errors else NULL)
            store_field(&queries[i].value, count - i, x)
            if with_errors:
                size = absolute(x)
                if self.steps.back().code == AFFINE:
                    size = size + absolute(at_each(self.steps.back().shift, queries + i, count - i))
                x = load_field(&queries[i].error, count - i) * lanes_exp(log_slope) + 4e-16 * size
                store_field(&queries[i].error, count - i, x)

    cdef int quantiles(self, Query* queries, Py_ssize_t count) except -1 nogil:
        self.flip_sides(queries, count)
        self.base.quantiles(queries, count)
        self.map_answers(queries, count, not self.base.is_exact)
        return 0

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        self.flip_sides(queries, count)
        self.base.guesses(queries, count)
        self.map_answers(queries, count, self.is_costly)
        return 0

    cdef int landmarks(self, vector[Query] levels, vector[Query]& points) except -1 nogil:
        cdef Py_ssize_t first = points.size()
        self.flip_sides(levels.data(), levels.size())
        self.base.landmarks(levels, points)
        self.flip_sides(points.data() + first, points.size() - first)
        self.from_base(points.data() + first, points.size() - first)
        return 0


@cython.final
cdef class RoundedMap(Map):
    """An affine map whose shift has been rounded by at most `shift_error`."""

    cdef Column shift_error

    def __init__(self, law, tuple shape, base, affine, shift_error, /):
        Map.__init__(self, law, shape, base, (affine,))
        self.shift_error = self.column(shift_error)

    cdef int measure(self, Query* queries, Py_ssize_t count, bint are_tails) except -1 nogil:
        # Errors from the rounding of the point and of the tail, between which the density converts.
        cdef vector[Query] standard
        cdef Lanes z, scale, moved, density, tail, error
        cdef Py_ssize_t block, i, left
        if are_tails:
            self.to_base(queries, count)
        self.flip_sides(queries, count)
        standard.assign(queries, queries + count)
        if are_tails:
            self.base.tails(queries, count)
        else:
            self.base.quantiles(queries, count)
            for i in range(count):
                queries[i].x, standard[i].x = standard[i].x, queries[i].value
            self.map_answers(queries, count, False)
        self.base.log_densities(standard.data(), count)
        for block in range(blocks(count)):
            i = block * WIDTH
            left = count - i
            z = load_field(&standard[i].x, left)
            density = lanes_exp(load_field(&standard[i].value, left))
            scale = absolute(at_each(self.steps[0].scale, queries + i, left))
            moved = at_each(self.shift_error, queries + i, left) / scale + 1e-15 * absolute(z)
            if are_tails:
                error = TAIL_ROUNDING * load_field(&queries[i].value, left) + NEGLIGIBLE
                error = error + where(density > 0.0, density * moved, 0.0)
            else:
                tail = load_field(&queries[i].x, left)
                error = scale * (moved + TAIL_ROUNDING * minimum(tail, 1.0 - tail) / density)
                error = error + 2.3e-16 * absolute(load_field(&queries[i].value, left))
                error = where(absolute(z) < INFINITY, error, 0.0)
            store_field(&queries[i].error, left, error)
        return 0

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.measure(queries, count, True)

    cdef int quantiles(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.measure(queries, count, False)


@cython.final
cdef class CountMap(Map):
    """A monotone map of a count.

    Its values come from the `maps` as they were written, so that ties fall just as they do among
    draws. Their `chain` only finds the count that is nearest to a value.
    """

    cdef vector[Loop] maps

    def __init__(self, law, tuple shape, base, tuple chain, tuple maps, /):
        Map.__init__(self, law, shape, base, chain)
        cdef Loop loop
        cdef bint is_second
        self.base.need_support()
        for each in maps:
            constant, is_second = each.constant, each.constant_first
            given = (constant, None) if is_second else (None, constant)
            bind(&loop, each.function, (None,) if constant is None else given, is_second, -1, self)
            self.maps.push_back(loop)

    cdef void from_base(self, Query* queries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i
        cdef size_t k
        for k in range(self.maps.size()):
            run(&self.maps[k], queries, count)
            for i in range(count):
                queries[i].x = queries[i].value

    cdef int locate(self, Query* queries, Py_ssize_t count, vector[Query]& images) except -1 nogil:
        # Replaces each x by the nearest count, whose value becomes the x of an image.
        cdef Py_ssize_t i
        self.to_base(queries, count)
        for i in range(count):
            queries[i].x = self.base.within_support(rint(queries[i].x), queries[i].entry)
        images.assign(queries, queries + count)
        self.from_base(images.data(), count)
        return 0

    cdef int measure(
        self, Query* queries, Py_ssize_t count, bint are_tails, const Query* results=NULL,
        Operation operation=ADD,
    ) except -1 nogil:
        # Tails or log masses. With `results`, they are those of an operation on this count and on
        # a known `results.value`, at `results.x`; the queries then have the solution for the count.
        cdef vector[Query] images, given
        cdef double known, x, image
        cdef bint rises
        cdef Py_ssize_t i
        if not results:
            given.assign(queries, queries + count)
        self.locate(queries, count, images)
        for i in range(count):
            known, x = results[i].value if results else 0, results[i].x if results else given[i].x
            image = apply(operation, known, images[i].x)
            if are_tails:
                rises = self.rises(queries[i].entry) == rises_with_other(operation, known)
                queries[i].x -= (image <= x) != rises
                queries[i].upper = rises == ((results[i].upper if results else given[i].upper) != 0)
            elif image != x:
                queries[i].x = self.base.end(queries[i].entry, False) - 1
        if are_tails:
            return self.base.tails(queries, count)
        return self.base.log_densities(queries, count)

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.measure(queries, count, True)

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.measure(queries, count, False)

    cdef int quantiles(self, Query* queries, Py_ssize_t count) except -1 nogil:
        # If a falling map reaches a level exactly, the least such value comes from the next count.
        cdef Py_ssize_t i
        for i in range(count):
            if not self.rises(queries[i].entry):
                queries[i].x = nextafter(queries[i].x, queries[i].upper)
        self.flip_sides(queries, count)
        self.base.quantiles(queries, count)
        cdef vector[Query] images
        images.assign(queries, queries + count)
        for i in range(count):
            images[i].x = queries[i].value
        self.from_base(images.data(), count)
        for i in range(count):
            queries[i].value = images[i].x
        return 0

    cdef int guesses(self, Query* queries, Py_ssize_t count) except -1 nogil:
        return self.quantiles(queries, count)


cdef Map as_map(law, tuple shape):
    # The compiled law, under an empty chain if it is not a map.
    compiled = law.compiled(shape)
    if isinstance(compiled, Map) and not isinstance(compiled, RoundedMap):
        return compiled
    return CountMap(law, shape, law, (), ()) if law.discrete else Map(law, shape, law, ())
