# The shortest interval that holds a given probability.
#
# An interval is placed by its split: the log of the ratio of the lower tail to the upper. Its width
# has a local minimum where the ends are equally dense, or where one of them is at an edge.

cdef double FURTHEST_SPLIT = 33  # beyond it, one tail is lost in the rounding of the other
cdef double MASS_ROUNDING = 3e-16


cdef enum:
    ENTRIES_AT_ONCE = 2048  # without a survey
    POINTS_AT_ONCE = 65536  # of a survey
    MOST_STEPS = 30  # of a search on a density from quadrature; only a rough one needs more


cdef struct Basin:  # the splits between two local maxima of the width
    Search search
    Py_ssize_t entry
    double least_width  # a lower bound


cdef struct Interval:
    double low, high, error
    double rank  # where widths differ only by rounding, the lower rank wins


cdef struct Shortest:  # of one entry
    Interval best
    double bound  # the least width of an interval that might have been the best, but was not found


cdef void offer(Shortest* found, Interval other) noexcept nogil:
    cdef Interval best = found.best
    cdef double width = other.high - other.low
    cdef double rounding = 1e-15 * (fabs(other.low) + fabs(other.high)) + other.error + best.error
    if not other.error < INFINITY:
        found.bound = fmin(found.bound, width)
    elif isnan(best.low) or (
        width < best.high - best.low + rounding * (-1 if other.rank >= best.rank else 1)
    ) or (isinf(best.high - best.low) and isfinite(width)):
        found.best = other if width == width else best


cdef inline double clamped(double split) noexcept nogil:
    return fmax(fmin(split, FURTHEST_SPLIT), -FURTHEST_SPLIT)


cdef class IntervalSearch(Surveyor):
    """Without `levels`, the density has one peak or none, and no survey is made."""

    def run(self):
        """The ends, on a last axis; their errors; and the nodes that they took."""
        cdef cnp.ndarray ends = np.empty(self.law.shape + (2,)), errors = np.empty(self.law.shape)
        cdef Py_ssize_t i, first = 0, count = ENTRIES_AT_ONCE
        cdef vector[Shortest] found
        cdef Interval best
        if self.levels.size():
            count = 1 + POINTS_AT_ONCE // (self.levels.size() * self.pieces * self.edges.size())
        while first < self.law.size:
            count = min(count, self.law.size - first)
            found.assign(count, Shortest(Interval(NAN, NAN, 0, 0), INFINITY))
            with nogil:
                self.search(first, count, found.data() - first)
            for i in range(count):
                best = found[i].best
                doubles(ends)[2 * (first + i)] = best.low
                doubles(ends)[2 * (first + i) + 1] = best.high
                doubles(errors)[first + i] = best.error if best.high - best.low <= (
                    found[i].bound + 2 * best.error + 1e-9 * (fabs(best.low) + fabs(best.high))
                ) else INFINITY
            first += count
            PyErr_CheckSignals()
        return ends, errors, self.law.evaluations()

    cdef int search(self, Py_ssize_t first, Py_ssize_t count, Shortest* found) except -1 nogil:
        # `found` is indexed by entry.
        cdef vector[Basin] basins
        cdef Survey survey
        cdef Py_ssize_t i, start, size
        if self.levels.size():
            self.survey(first, count, &survey)
        for i in range(count):
            if self.levels.empty():
                basins.push_back(basin(0, -INFINITY, INFINITY, first + i, 0))
                continue
            start, size = survey.starts[i], survey.starts[i + 1] - survey.starts[i]
            if size and is_settled(&survey.points[start], size):
                self.sweep(&survey.points[start], size - 1, first + i, found + first + i, basins)
            else:
                found[first + i].bound = -INFINITY
        self.try_edges(first, count, found)
        return self.descend(basins, found)

    cdef int sweep(
        self, const Point* points, Py_ssize_t cells, Py_ssize_t entry, Shortest* found,
        vector[Basin]& basins,
    ) except -1 nogil:
        # Slides an interval through the survey, with its ends in the cells i and j. The cells' mean
        # densities show whether it narrows or widens. Appends the basins that may hold the best.
        cdef Py_ssize_t i = 0, j = 0
        cdef size_t k, kept = basins.size(), first = kept
        cdef double split = -INFINITY, following, start = 0, low = -INFINITY, least = INFINITY
        cdef double tail, spare = self.spare, most = spare + MASS_ROUNDING, bound = INFINITY
        cdef bint has_narrowed = False, has_widened = False, lower_moves
        while j < cells - 1 and points[j + 1].above > most:
            j += 1
        while j < cells and i < cells:
            # From the left of one cell to the right of the other is at least the probability. If
            # it is no more than that, the interval may end at a gap or a zero of the density.
            bound = fmin(bound, points[j + 1].x - points[i].x)
            if self.law.is_exact and points[i].below + points[j + 1].above > spare - MASS_ROUNDING:
                offer(found, Interval(points[i].x, points[j + 1].x, 0, 2))
            lower_moves = points[i + 1].below + points[j + 1].above <= most
            tail = points[i + 1].below if lower_moves else points[j + 1].above
            following = log(tail / fmax(spare - tail, 0)) * (1 if lower_moves else -1)
            if density_after(points + i, 1) < density_after(points + j, -1):
                if has_widened:
                    basins.push_back(basin(start, low, split, entry, least))
                    low, least, has_widened = split, INFINITY, False
                start, has_narrowed = following if following < FURTHEST_SPLIT else split + 1, True
            elif not has_widened and density_after(points + i, -1) > density_after(points + j, 1):
                has_widened = True
                start = (start + split) / 2 if has_narrowed else split
                start = start if start > -FURTHEST_SPLIT else fmin(following, 0) - 1
            least = fmin(least, points[j].x - points[i + 1].x)
            i, j, split = i + lower_moves, j + (not lower_moves), following
        basins.push_back(basin(start, low, INFINITY, entry, least))
        found.bound = bound
        for k in range(first, basins.size()):
            if not basins[k].least_width > bound or k == kept == first == basins.size() - 1:
                basins[kept] = basins[k]
                kept += 1
        basins.resize(kept)
        return 0

    cdef int try_edges(self, Py_ssize_t first, Py_ssize_t count, Shortest* found) except -1 nogil:
        # The intervals that start or stop at an edge, where there is room for them.
        cdef vector[Query] edges, others
        cdef Py_ssize_t entry
        cdef size_t i, kept = 0
        cdef double edge
        cdef int upper
        for upper in range(2):
            for entry in range(first, first + count):
                for i in range(self.edges.size()):
                    edge = at(self.edges[i], entry)
                    if isfinite(edge) and edge != self.law.end(entry, not upper):
                        edges.push_back(query(edge, entry, upper))
        others = edges
        self.law.tails(others.data(), others.size())
        for i in range(edges.size()):
            edge = self.spare - others[i].value
            if edge > 0:
                others[kept] = query(edge, edges[i].entry, not edges[i].upper)
                edges[kept] = edges[i]
                kept += 1
        self.law.quantiles(others.data(), kept)
        for i in range(kept):
            edge = edges[i].x
            offer(
                found + edges[i].entry,
                Interval(others[i].value, edge, others[i].error, 1) if edges[i].upper
                else Interval(edge, others[i].value, others[i].error, 1),
            )
        return 0

    cdef int find_ends(self, const vector[Basin]& basins, vector[Query]& ends) except -1 nogil:
        # The lower ends at the searches' splits, and then the upper.
        cdef size_t i, count = basins.size()
        cdef double split
        ends.resize(2 * count)
        for i in range(count):
            split = clamped(basins[i].search.x)
            ends[i] = query(self.spare / (1 + exp(-split)), basins[i].entry, False)
            ends[count + i] = query(self.spare / (1 + exp(split)), basins[i].entry, True)
        return self.law.quantiles(ends.data(), ends.size())

    cdef int descend(self, vector[Basin]& running, Shortest* found) except -1 nogil:
        # Finds where the log of the ratio of the ends' densities, which has the sign of the width's
        # slope, rises through 0. In a narrow interval that log is small, and so is scaled up.
        cdef double gap, low, high, error, tolerance = 1e-11 if self.law.is_costly else 1e-14
        cdef double scale = fmax(1, 0.1 / self.prob)
        cdef vector[Basin] ended
        cdef vector[Query] ends
        cdef size_t i, kept, count
        cdef Py_ssize_t entry
        cdef Search* search
        while not running.empty():
            self.find_ends(running, ends)
            count, kept = running.size(), 0
            for i in range(2 * count):  # an end that has rounded onto the support's moves inside
                entry = running[i % count].entry
                low, high = self.law.end(entry, False), self.law.end(entry, True)
                ends[i] = query(ends[i].value, entry, False)
                if ends[i].x <= low or ends[i].x >= high:
                    ends[i].x = nextafter(low, high) if ends[i].x <= low else nextafter(high, low)
            self.law.log_densities(ends.data(), ends.size())
            for i in range(count):
                search, gap = &running[i].search, ends[i].value - ends[count + i].value
                if (isnan(gap) and self.law.is_exact) or (
                    fabs(search.x) >= FURTHEST_SPLIT and not gap * search.x > 0
                ):
                    gap = 0
                if secant_step(search, scale * gap, scale * tolerance) and (
                    self.law.is_exact or search.steps < MOST_STEPS
                ):
                    running[kept] = running[i]
                    kept += 1
                    continue
                # On a plateau the slope is noise, and a last step by it may go anywhere.
                if fabs(gap) < 1e-6 and fabs(search.x - search.last_x) > 1e-3:
                    search.x = search.last_x
                ended.push_back(running[i])
            running.resize(kept)
        self.find_ends(ended, ends)
        count = ended.size()
        for i in range(count):
            search = &ended[i].search
            error = scale * self.error_factor * (ends[i].error + ends[count + i].error) / 2
            error = INFINITY if isnan(search.error) else error
            low, high = ends[i].value, ends[count + i].value
            offer(found + ended[i].entry, Interval(low, high, error, 2 * (fabs(search.x) > 20)))
            if isnan(low + high) and fabs(search.x) < FURTHEST_SPLIT:
                found[ended[i].entry].bound = -INFINITY
        return 0


cdef inline Basin basin(
    double start, double low, double high, Py_ssize_t entry, double least_width
) noexcept nogil:
    low, high = fmax(fmin(low, 80), -80), fmax(fmin(high, 80), -80)  # both past FURTHEST_SPLIT
    cdef Basin own
    own.search = start_search(clamped(start), 1, low, high)
    own.entry, own.least_width = entry, least_width
    return own
