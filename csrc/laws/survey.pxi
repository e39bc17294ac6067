# A table of each entry's tails, from which the searches for intervals and regions start.

cdef double FLAT = 1e-7  # smaller changes of a log density may be its error


cdef struct Point:
    double x, below, above, error


cdef struct Survey:
    # The points of the i-th entry that was surveyed run from starts[i] to starts[i + 1]. They
    # increase, from one end of the support to the other.
    vector[Point] points
    vector[Py_ssize_t] starts


cdef inline double mass_after(const Point* point) noexcept nogil:
    # That of the cell up to the next point, from the smaller tails.
    return point[1].below - point.below if point[1].below < 0.5 else point.above - point[1].above


cdef inline double density_after(const Point* point, int side) noexcept nogil:
    # The cell's mean density: the least that its errors allow if `side` is -1, or the most for 1.
    cdef double error = point.error + point[1].error + 1e-15 * fmin(point[1].below, point.above)
    cdef double mass = mass_after(point)
    return fmax(mass + side * (error + FLAT * mass), 0) / (point[1].x - point.x)


cdef bint comes_before(Query a, Query b) noexcept nogil:
    return a.entry < b.entry or (a.entry == b.entry and a.x < b.x)


cdef class Surveyor:
    """Searches a law for a set that holds the probability `prob`.

    Its survey has points near the quantiles of each component at `levels`, in either tail, and at
    the `edges`, where the density may jump. Each cell between those is cut into so many `pieces`.
    """

    cdef CompiledLaw law
    cdef double prob, spare  # the latter is the probability that is left out
    cdef double error_factor
    cdef vector[double] levels
    cdef vector[Column] edges
    cdef int pieces

    def __init__(self, law, double prob, list levels, tuple edges, int pieces, /):
        self.law, self.prob, self.spare = law.compiled(law.shape), prob, 1 - prob
        self.pieces, self.error_factor = pieces, law.density_error_factor
        for level in levels:
            self.levels.push_back(level)
        self.edges.resize(len(edges))
        self.law.read(edges, self.edges.data())
        self.law.need_support()

    cdef int survey(self, Py_ssize_t first, Py_ssize_t count, Survey* survey) except -1 nogil:
        cdef vector[Query] levels, marks, points
        cdef Py_ssize_t entry
        cdef double x, length
        cdef Query mark
        cdef size_t i
        cdef int side, piece
        for entry in range(first, first + count):
            for side in range(2):
                marks.push_back(query(self.law.end(entry, side), entry, side))
                for x in self.levels:
                    if x < 0.5 or not side:
                        levels.push_back(query(x, entry, side))
            for i in range(self.edges.size()):  # which come in pairs
                marks.push_back(query(at(self.edges[i], entry), entry, i % 2))
        self.law.landmarks(levels, marks)
        for mark in marks:
            if self.law.end(mark.entry, False) <= mark.x <= self.law.end(mark.entry, True):
                points.push_back(mark)
        sort(points.begin(), points.end(), comes_before)
        marks.swap(points)
        points.clear()
        for i in range(marks.size()):
            mark = marks[i]
            if i and marks[i - 1].entry == mark.entry:
                length = mark.x - marks[i - 1].x
                if not mark.x > marks[i - 1].x:
                    continue
                for piece in range(1, self.pieces if length < INFINITY else 0):
                    x = marks[i - 1].x + length * piece / self.pieces
                    if points.back().x < x < mark.x:
                        points.push_back(query(x, mark.entry, mark.upper != 0))
            points.push_back(mark)
        marks = points
        self.law.tails(marks.data(), marks.size())
        survey.points.clear()
        survey.starts.assign(count + 1, 0)
        for i in range(points.size()):
            x, mark = marks[i].value, points[i]
            if mark.x == self.law.end(mark.entry, False):
                x, marks[i].error = mark.upper, 0
            elif mark.x == self.law.end(mark.entry, True):
                x, marks[i].error = 1 - mark.upper, 0
            survey.points.push_back(
                Point(mark.x, 1 - x, x, marks[i].error) if mark.upper
                else Point(mark.x, x, 1 - x, marks[i].error)
            )
            survey.starts[mark.entry - first + 1] = i + 1
        return 0


cdef bint is_settled(const Point* points, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if not isfinite(points[i].below + points[i].error):
            return False
    return True
