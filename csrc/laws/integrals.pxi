# The laws of arithmetic on two independent continuous quantities.

cdef double EVEN_TOLERANCE = 1e-11  # relative, of the trapezoid rule
cdef double END_ERROR = 0.1  # of that rule, in end terms, where a density stops abruptly
cdef double UNSETTLED_FROM = 1e-6  # a relative error
cdef double GRADING = 1e3  # the most that a panel's ends differ in their distance from a factor's 0
cdef double DIFFERENCE_STEP = 2e-4  # of the differences that give a density, in spreads


cdef enum:
    INTEGRALS_AT_ONCE = 256
    MOST_SHRINKINGS = 5  # of the step of the differences
    MARKS = 23

# Values of w that part a peak's centre and each depth of its tails.
cdef double[MARKS] LADDER = [
    -INFINITY, -699, -350, -120, -39, -13, -6, -3.4, -2.4, -1.45, -0.66, 0,
    0.66, 1.45, 2.4, 3.4, 6, 13, 39, 120, 350, 699, INFINITY,
]


cdef class Integral(Pair):
    """`operation(first, second)`, where both are maps of unconstrained laws.

    At its `corner`, the operands' maps may cancel: `law.at_corner()` then gives a simpler law with
    the same tails at 0.
    """

    cdef Crossing over_second, over_first
    cdef bint may_swap  # whether the integral may be over the first operand
    cdef Column corner
    cdef CompiledLaw at_corner
    cdef vector[Tolerance] roundings  # of each entry
    cdef vector[Py_ssize_t] is_rough  # whether the trapezoid rule has failed, by entry and operand

    def __init__(self, law, tuple shape, first, second, Operation operation, corner, /):
        Pair.__init__(self, law, shape, first, second, operation)
        self.corner = self.column(corner)

    cdef Py_ssize_t evaluations(self) except -1:
        cdef Py_ssize_t total = CompiledLaw.evaluations(self)
        return total if self.over_first is None else (
            total + self.over_second.nodes + self.over_first.nodes
        )

    cdef int tails(self, Query* queries, Py_ssize_t count) except -1 nogil:
        cdef vector[Query*] inside
        cdef Query* each
        cdef Py_ssize_t i
        self.need_support()
        for i in range(count):
            each = queries + i
            each.value = (each.x <= self.end(each.entry, False)) == each.upper
            each.value, each.error = NAN if isnan(each.x) else each.value, 0
            if self.end(each.entry, False) < each.x < self.end(each.entry, True):
                inside.push_back(each)
        return self.interior_tails(inside)

    cdef int interior_tails(self, vector[Query*]& wanted) except -1 nogil:
        cdef vector[Query] own
        cdef vector[Query*] corners, others
        cdef size_t i, first = 0, count
        for i in range(wanted.size()):
            if wanted[i].x == at(self.corner, wanted[i].entry):
                corners.push_back(wanted[i])
                own.push_back(query(0, wanted[i].entry, wanted[i].upper != 0))
            else:
                others.push_back(wanted[i])
        if not corners.empty():
            if self.at_corner is None:
                self.read_corner()
            self.at_corner.tails(own.data(), own.size())
        for i in range(corners.size()):
            corners[i].value, corners[i].error = own[i].value, own[i].error
        while first < others.size():
            count = min(others.size() - first, <size_t>INTEGRALS_AT_ONCE)
            own.resize(count)
            for i in range(count):
                own[i] = others[first + i][0]
            self.integrate(own.data(), count)
            for i in range(count):
                others[first + i][0] = own[i]
            first += count
        return 0

    cdef int read_corner(self) except -1 with gil:
        self.at_corner = self.operand(self.law.at_corner())
        return 0

    cdef int make_crossings(self) except -1 with gil:
        first, second = self.given
        self.may_swap = self.operation < MULTIPLY and second.tail_cost <= first.tail_cost
        self.over_second = Crossing(self.known, self.other, self.operation)
        self.over_first = Crossing(
            self.other, self.known, KNOWN_MINUS if self.operation == MINUS_KNOWN else self.operation
        )
        return 0

    cdef int prepare(self) except -1 nogil:
        # Finds each entry's errors from rounding. The relative one is that of the unconstrained
        # values, with the probability that both operands overflow. The absolute one is a divisor's
        # mass within rounding of 0, where the nodes are too coarse for its reciprocal.
        cdef vector[Query] firsts, seconds
        cdef Py_ssize_t i, size = self.size
        cdef Bulk divisor
        cdef double coarseness
        self.need_bulks()
        self.make_crossings()
        self.is_rough.resize(2 * size)
        self.roundings.resize(size)
        for i in range(2 * size):
            firsts.push_back(query(-DBL_MAX if i < size else DBL_MAX, i % size, i >= size))
        seconds = firsts
        self.other.tails(firsts.data(), 2 * size)
        self.known.tails(seconds.data(), 2 * size)
        for i in range(size):
            self.roundings[i].relative = (
                rounding_on(self.over_first.axis, i) + rounding_on(self.over_second.axis, i)
                + (firsts[i].value + firsts[size + i].value)
                * (seconds[i].value + seconds[size + i].value)
            )
            seconds[i].x = 0
        if self.operation == OVER_KNOWN:
            self.known.log_densities(seconds.data(), size)
            for i in range(size):
                divisor = self.bulks[size + i]
                coarseness = fabs(divisor.centre) + divisor.spread * (self.known.steps.size() > 1)
                self.roundings[i].absolute = fmax(1e-15 * coarseness * exp(seconds[i].value), 0)
        return 0

    cdef double rounding(self, Query problem) noexcept nogil:
        # The relative change of a tail when the operands are held as doubles.
        cdef Bulk a = self.bulks[problem.entry], b = self.bulks[self.size + problem.entry]
        cdef Bulk own = self.bulk(problem.entry)
        cdef double ratio = 1 / hypot(a.spread / a.centre, b.spread / b.centre)
        if self.operation < MULTIPLY:
            # Tiny shapes crowd the mass into a point, from which the density falls with distance.
            ratio = fmax(own.spread, fabs(problem.x - own.centre) / 40)
            ratio = (fabs(a.centre) + fabs(b.centre)) / ratio
        return fmax(3e-16 * ratio, 0) + self.roundings[problem.entry].relative

    cdef int integrate(self, Query* problems, Py_ssize_t count) except -1 nogil:
        # Tries the trapezoid rule over the narrower operand, on whose scale the other's tail is
        # smooth; then over the wider; then panels, first over the bulk and then the whole line.
        cdef vector[Tolerance] tolerances
        cdef vector[Sums] totals
        cdef vector[Py_ssize_t] left
        cdef Py_ssize_t i
        cdef double rounding, inherited
        if self.over_second is None:
            self.prepare()
        self.over_second.problems = self.over_first.problems = problems
        totals.resize(count)
        for i in range(count):
            inherited = at(self.inherited, problems[i].entry)
            tolerances.push_back(Tolerance(self.rounding(problems[i]), inherited / 100, 0))
            tolerances[i].absolute += self.roundings[problems[i].entry].absolute
            tolerances[i].absolute += problems[i].allowed + NEGLIGIBLE
            problems[i].error = INFINITY
            if tolerances[i].relative < UNSETTLED_FROM:
                left.push_back(i)
        self.by_trapezoid(problems, left, tolerances, totals.data(), over_narrower=True)
        self.by_trapezoid(problems, left, tolerances, totals.data(), over_narrower=False)
        self.by_panels(problems, left, tolerances.data(), totals.data(), far=False)
        self.by_panels(problems, left, tolerances.data(), totals.data(), far=True)
        for i in range(count):
            # Far out, a shift of the axis changes the probability faster.
            rounding = tolerances[i].relative * (1 - 0.1 * log(totals[i].value + NEGLIGIBLE))
            problems[i].value = fmin(totals[i].value, 1.0) if totals[i].value > -1 else NAN
            problems[i].error += rounding * problems[i].value + NEGLIGIBLE
            problems[i].error += self.roundings[problems[i].entry].absolute
            if not problems[i].error <= (
                UNSETTLED_FROM * problems[i].value + 1e3 * tolerances[i].absolute
            ):
                problems[i].error = INFINITY
            problems[i].error += at(self.inherited, problems[i].entry)
        return 0

    cdef int by_trapezoid(
        self, Query* problems, vector[Py_ssize_t]& left, vector[Tolerance] tolerances, Sums* totals,
        bint over_narrower,
    ) except -1 nogil:
        # Like `by_panels`, it leaves in `left` the problems that it does not settle.
        cdef vector[Span] spans
        cdef vector[Py_ssize_t] tried
        cdef const Reach* reaches
        cdef PyObject* crossing
        cdef Py_ssize_t i, entry
        cdef int over_first
        cdef bint is_narrower
        cdef double allowed
        cdef Span span
        for over_first in range(2 if self.may_swap else 1):
            crossing = <PyObject*>self.over_first if over_first else <PyObject*>self.over_second
            tried.clear()
            spans.clear()
            for i in left:
                entry = problems[i].entry
                if self.is_rough[2 * entry + over_first]:
                    continue
                is_narrower = self.bulks[entry].spread < self.bulks[self.size + entry].spread
                is_narrower = over_first == (self.may_swap and is_narrower)
                if is_narrower == over_narrower and self.keeps_sign(entry):
                    tried.push_back(i)
            if tried.empty():
                continue
            reaches = (<Crossing>crossing).axis.reach(False)
            for i in tried:
                entry = problems[i].entry
                spans.push_back(Span(reaches[entry].left, reaches[entry].right, i))
                tolerances[i].relative += EVEN_TOLERANCE
                tolerances[i].beyond = END_ERROR
            by_trapezoid(<Crossing>crossing, spans, tolerances.data(), 14, totals)
            for i in tried:
                problems[i].error = totals[i].error + reaches[problems[i].entry].outside
            for span in spans:  # a failure in the bulk will recur, so the entry is not tried again
                if totals[span.owner].value > 1e-3:
                    self.is_rough[2 * problems[span.owner].entry + over_first] = True
        tried.clear()
        for i in left:
            allowed = tolerances[i].relative * totals[i].size + tolerances[i].absolute
            if not problems[i].error <= 2 * allowed:
                tried.push_back(i)
        left.swap(tried)
        return 0

    cdef bint keeps_sign(self, Py_ssize_t entry) except -1 nogil:
        # Whether a second factor or a divisor does on all its nodes. Near its 0, the integrand has
        # a narrow feature.
        if self.operation < MULTIPLY:
            return True
        cdef Reach reach = self.over_second.axis.reach(False)[entry]
        cdef Query zero = query(0, entry, False)
        self.known.to_base(&zero, 1)
        return not reach.left < self.over_second.axis.position(zero.x, entry) < reach.right

    cdef int by_panels(
        self, Query* problems, vector[Py_ssize_t]& left, const Tolerance* tolerances, Sums* totals,
        bint far,
    ) except -1 nogil:
        cdef vector[Span] spans
        cdef vector[Py_ssize_t] tried, unsettled
        cdef const Reach* reaches = NULL
        cdef Py_ssize_t i
        cdef double outside
        for i in left:  # a small probability may come from anywhere
            if far or not (totals[i].value < 1e-7 and problems[i].error < INFINITY):
                reaches = self.over_second.axis.reach(far)
                self.place_panels(problems[i], reaches[problems[i].entry], i, spans)
                tried.push_back(i)
            else:
                unsettled.push_back(i)
        by_panels(self.over_second, spans, tolerances, 50, 200, 0, totals)
        for i in tried:
            outside = reaches[problems[i].entry].outside
            problems[i].error = totals[i].error + outside
            if not outside <= EVEN_TOLERANCE * totals[i].size + tolerances[i].absolute:
                unsettled.push_back(i)
        left.swap(unsettled)
        return 0

    cdef int place_panels(
        self, Query problem, Reach reach, Py_ssize_t owner, vector[Span]& spans
    ) except -1 nogil:
        # Breaks at the second operand's ladder, where it is 0, and where the crossing passes each
        # rung of the first operand's ladder.
        cdef Query[MARKS + 1] marks
        cdef double[2 * MARKS + 1] breaks
        cdef Py_ssize_t entry = problem.entry
        cdef double own, zero, x = problem.x
        cdef int i
        for i in range(MARKS):
            marks[i] = query(self.over_first.axis.value(LADDER[i], entry), entry, False)
        self.other.from_base(marks, MARKS)
        for i in range(MARKS):
            own = marks[i].x
            marks[i].x = (
                x - own if self.operation == ADD else own - x if self.operation == MINUS_KNOWN
                else x / own if self.operation == MULTIPLY else own / x
            )
        marks[MARKS] = query(0 if self.operation >= MULTIPLY else NAN, entry, False)
        self.known.to_base(marks, MARKS + 1)
        for i in range(2 * MARKS + 1):
            own = LADDER[i % MARKS]
            if i >= MARKS:
                own = self.over_second.axis.position(marks[i - MARKS].x, entry)
            breaks[i] = fmin(fmax(own, reach.left), reach.right)
        zero = self.over_second.axis.position(marks[MARKS].x, entry)
        sort(breaks, breaks + 2 * MARKS + 1)
        for i in range(2 * MARKS):
            push_graded(spans, Span(breaks[i], breaks[i + 1], owner), zero)
        return 0

    cdef int log_densities(self, Query* queries, Py_ssize_t count) except -1 nogil:
        # Central differences of the smaller tail, of the fourth order. The step shrinks until they
        # are smooth, since one operand may be far narrower than the other.
        cdef vector[Query] stencils
        cdef vector[Py_ssize_t] running
        cdef Py_ssize_t i, j, kept
        cdef double inner, outer, first, gap
        cdef Query* each
        cdef Bulk own
        self.need_bulks()
        self.need_support()
        for i in range(count):  # the error holds the step
            each, own = queries + i, self.bulk(queries[i].entry)
            inner = fmin(each.x - self.end(each.entry, False), self.end(each.entry, True) - each.x)
            each.error = DIFFERENCE_STEP * fmin(hypot(own.spread, (each.x - own.centre) / 8), inner)
            each.value, each.upper = -INFINITY, each.x > own.centre
            if each.error > 0 and isfinite(each.x):
                running.push_back(i)
        for _ in range(MOST_SHRINKINGS):
            stencils.clear()
            for i in running:
                for j in range(4):
                    inner = queries[i].x + (j - 2 + (j > 1)) * queries[i].error
                    stencils.push_back(query(inner, queries[i].entry, queries[i].upper != 0))
            self.tails(stencils.data(), stencils.size())
            kept = 0
            for i in range(<Py_ssize_t>running.size()):
                each = queries + running[i]
                inner = stencils[4 * i + 2].value - stencils[4 * i + 1].value
                outer = stencils[4 * i + 3].value - stencils[4 * i].value
                first = (8 * inner - outer) / 12
                each.value = log(max((-first if each.upper else first) / each.error, 0.0))
                gap = fabs(2 * inner - outer) / 12  # from the difference of the second order
                if gap > 1e-4 * fabs(first) + 1e-11 * stencils[4 * i].value:
                    each.error /= 30
                    running[kept] = running[i]
                    kept += 1
            running.resize(kept)
        return 0


cdef int push_graded(vector[Span]& spans, Span span, double zero) except -1 nogil:
    # Appends the span in pieces that grow geometrically with their distance from `zero`. A heavy
    # tail makes the integrand a power of that distance, whose mass could lie before the first node.
    cdef double cut
    while span.left < span.right:
        cut = zero + (span.left - zero) * (GRADING if span.left > zero else 1 / GRADING)
        if not span.left < cut < span.right or span.left == zero or span.right == zero:
            cut = span.right
        spans.push_back(Span(span.left, cut, span.owner))
        span.left = cut
    return 0


cdef inline double rounding_on(Axis axis, Py_ssize_t entry) noexcept nogil:
    return 1e-13 + 3e-16 * (1 + fabs(at(axis.middle, entry))) / at(axis.width, entry)
