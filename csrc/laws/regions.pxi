# The highest-density region of one continuous quantity, in as many pieces as it has.

cdef double RELEVANT = 7  # how far below the region's log density a turn is still examined


cdef enum:
    MOST_TROUGHS = 6  # of a density from quadrature
    TURN_HALVINGS = 24


ctypedef pair[double, double] Sample  # a point, and the log density there


cdef struct Boundary:
    Search search  # in sign * x, which runs inwards, so that at a jump it ends within the region
    double sign
    size_t place  # among the region's ends


cdef int count_troughs(const vector[Point]& points, double least) noexcept nogil:
    # Those among the cells' mean densities that errors cannot explain. Any below `least` are alike.
    cdef double low, high, top = 0, bottom = NAN
    cdef int troughs = 0
    cdef size_t i
    for i in range(points.size() - 1):
        low = fmax(density_after(&points[i], -1), least)
        high = fmax(density_after(&points[i], 1), least)
        if low > bottom:
            troughs, top, bottom = troughs + 1, low, NAN
        top = fmax(top, low)
        bottom = fmin(bottom, high) if high < top else bottom
    return troughs


@cython.final
cdef class RegionSearch(Surveyor):
    cdef vector[Sample] profile  # the log density is monotone between these
    cdef vector[double] region  # the ends of its pieces
    cdef double level

    def run(self):
        """The pieces' ends, their error and the nodes that they took.

        True if the density has one peak, so that the region is the shortest interval. None if it
        is rough, or flat at the cut.
        """
        cdef double error = NAN
        cdef int turns
        with nogil:
            turns = self.trace()
            if turns > 0:
                error = self.find_level()
        if turns == 0:
            return True
        if isnan(error):
            return None
        return np.reshape(self.region, (-1, 2)), error, self.law.evaluations()

    cdef int add_samples(self, vector[Query]& queries) except -1 nogil:
        cdef size_t i, first = self.profile.size()
        for i in range(queries.size()):
            self.profile.push_back(Sample(queries[i].x, NAN))
        self.law.log_densities(queries.data(), queries.size())
        for i in range(queries.size()):
            self.profile[first + i].second = fmax(queries[i].value, -INFINITY)
        sort(self.profile.begin(), self.profile.end())
        queries.clear()
        return 0

    cdef int trace(self) except -2 nogil:
        # Finds a rough level and the profile. Returns the number of troughs, or -1 for noise.
        cdef vector[Query] queries
        cdef vector[Sample] cells
        cdef Survey survey
        cdef const Point* point
        cdef double x, left, right, mass = 0
        cdef size_t i
        cdef int side
        self.survey(0, 1, &survey)
        if not is_settled(survey.points.data(), survey.points.size()):
            return -1
        for i in range(survey.points.size() - 1):
            point = &survey.points[i]
            cells.push_back(Sample(-density_after(point, 0), mass_after(point)))
        sort(cells.begin(), cells.end())
        for i in range(cells.size()):
            if mass < self.prob:
                self.level, mass = log(-cells[i].first), mass + cells[i].second
        cdef int troughs = count_troughs(survey.points, exp(self.level - RELEVANT))
        if not troughs or (troughs > MOST_TROUGHS and not self.law.is_exact):
            return -1 if troughs else 0
        for i in range(1, survey.points.size() - 1):
            queries.push_back(query(survey.points[i].x, 0, False))
        for i in range(self.edges.size()):  # just past an edge, the density may drop
            x = nextafter(at(self.edges[i], 0), INFINITY if i % 2 else -INFINITY)
            if self.law.end(0, False) < x < self.law.end(0, True):
                queries.push_back(query(x, 0, False))
        self.add_samples(queries)
        # Samples crowd towards each turn, even if it is a jump, until the density is level there.
        for _ in range(TURN_HALVINGS):
            for i in range(1, self.profile.size() - 1):
                for side in range(2 if self.turns_at(i) else 0):
                    left, right = self.profile[i + side - 1].first, self.profile[i + side].first
                    x = left / 2 + right / 2
                    if left < x < right and (queries.empty() or x != queries.back().x):
                        queries.push_back(query(x, 0, False))
            if queries.empty():
                break
            self.add_samples(queries)
        return troughs

    cdef bint turns_at(self, size_t i) noexcept nogil:
        cdef double own = self.profile[i].second
        cdef double before = own - self.profile[i - 1].second
        cdef double after = self.profile[i + 1].second - own
        return own > self.level - RELEVANT and before * after <= 0 and fabs(before - after) > FLAT

    cdef int cut(self, double level) except -1 nogil:
        # Finds the region where the log density is at least `level`.
        cdef Py_ssize_t i, count = self.profile.size()
        cdef vector[Boundary] running
        cdef vector[Query] queries
        cdef Boundary boundary
        cdef Sample inner, outer
        cdef double sign, slope, start
        cdef bint was_inside = False, is_inside
        cdef size_t k, kept
        self.region.clear()
        for i in range(count + 1):
            is_inside = i < count and self.profile[i].second >= level
            if is_inside == was_inside:
                continue
            was_inside, sign = is_inside, 1 if is_inside else -1
            self.region.push_back(self.law.end(0, i > 0))
            if 0 < i < count:
                inner, outer = self.profile[i - (not is_inside)], self.profile[i - is_inside]
                slope = (inner.second - outer.second) / fabs(inner.first - outer.first)
                start = sign * inner.first + (level - inner.second) / slope
                boundary.search = start_search(start, slope, sign * outer.first, sign * inner.first)
                boundary.sign, boundary.place = sign, self.region.size() - 1
                running.push_back(boundary)
        while not running.empty():
            queries.clear()
            for k in range(running.size()):
                queries.push_back(query(running[k].sign * running[k].search.x, 0, False))
            self.law.log_densities(queries.data(), queries.size())
            kept = 0
            for k in range(running.size()):
                if not secant_step(&running[k].search, queries[k].value - level, self.tolerance()):
                    self.region[running[k].place] = running[k].sign * running[k].search.x + 0.0
                elif not self.law.is_exact and running[k].search.steps >= MOST_STEPS:
                    self.region[running[k].place] = NAN
                else:
                    running[kept] = running[k]
                    kept += 1
            running.resize(kept)
        return 0

    cdef inline double tolerance(self) noexcept nogil:
        return 1e-11 if self.law.is_costly else 1e-13

    cdef double shortfall(self, double level, double* error) except? -2 nogil:
        # The probability that the region at this level lacks, and the largest error of a tail.
        cdef vector[Query] ends
        cdef double total = self.prob
        cdef size_t i
        self.cut(level)
        for i in range(self.region.size()):
            if isnan(self.region[i]):
                return NAN
            ends.push_back(query(self.region[i], 0, False))
        self.law.tails(ends.data(), ends.size())
        error[0] = 0
        for i in range(ends.size()):
            total += -ends[i].value if i % 2 else ends[i].value
            error[0] = fmax(error[0], ends[i].error)
        return total

    cdef double find_level(self) except? -2 nogil:
        # Returns the error of the region's ends, or NaN.
        cdef double lowest = INFINITY, highest = -INFINITY, error
        cdef Sample each
        for each in self.profile:
            lowest = fmin(lowest, each.second) if isfinite(each.second) else lowest
            highest = fmax(highest, each.second)
        cdef Search search = start_search(self.level, fmin(self.prob, self.spare), lowest, highest)
        while secant_step(&search, self.shortfall(search.x, &error), 10 * self.tolerance()):
            if not self.law.is_exact and search.steps >= MOST_STEPS:
                return NAN
        if isnan(search.x) or not fabs(self.shortfall(search.x, &error)) < 1e-9:
            return NAN
        return self.error_factor * error / exp(search.x)
