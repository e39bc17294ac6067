# Many integrals at once, by the trapezoid rule or by Gauss-Lobatto panels that split.
#
# Nodes come in panels under either rule. Many panels are evaluated together, so an integrand may
# call a vectorised Python function. Where the trapezoid rule converges, it is far quicker.
#
# Each `by_` function overwrites the `totals` of the integrals in its `spans`. Like `tolerances`,
# they have the shape (owners, outputs).

cdef double END_GAP = 1e-10  # between a panel's end and its nearest node, in half widths
cdef double GROWTH = 1.4  # of an open end's distance from 0, each time that it moves out


cdef enum:
    NODES = 20  # of one panel
    PANELS_AT_ONCE = 512  # their values stay in the second-level cache
    FIRST_PANELS = 3  # of the trapezoid rule


cdef enum Flags:
    OPEN_LEFT = 1
    OPEN_RIGHT = 2
    LEFT_HALF = 4  # of a panel that was split; the right half comes next
    UNRESOLVED = 8


cdef struct Span:  # a stretch of the axis of the integral number `owner`
    double left, right
    Py_ssize_t owner


cdef struct Tolerance:  # of one output of one integral
    double relative  # to the integral of the absolute value
    double absolute
    double beyond  # with even nodes, what lies past an end is taken to be this many end terms


cdef struct Sums:  # of one output, over a panel or over a whole integral
    double value, error
    double size  # the integral of the absolute value


cdef struct Panel:
    double left, right
    Py_ssize_t owner, flags
    Py_ssize_t parent  # its number in the last round


cdef struct Terms:  # of one output on one panel
    Sums sums
    double one, other  # the sums under the rule's two rows for the error
    double first, last  # the values at the end nodes


@cache
def gauss_rule():
    """Rows: the nodes; their weights; what gives the last two terms of the Legendre series
    through them; and for each node, the weights of the integral up to it."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(NODES)
    series = (np.arange(NODES) + 0.5)[:, None] * legendre.legvander(nodes, NODES - 1).T * weights
    partial = legendre.legval(nodes, legendre.legint(series, lbnd=-1)).T
    return np.ascontiguousarray(np.vstack([nodes, weights, series[NODES - 2:], partial]))


@cache
def closed_rule():
    """The first four of those rows for Lobatto's nodes, between which no jump or kink can hide.

    The outer ones lie just within the panel, since an integrand may have no value on a break.
    """
    legendre = np.polynomial.legendre
    inner = legendre.Legendre.basis(NODES - 1).deriv().roots().real
    nodes = np.r_[END_GAP - 1, inner, 1 - END_GAP]
    series = np.linalg.inv(legendre.legvander(nodes, NODES - 1))
    # The last row is padding for vector loads.
    return np.vstack([nodes, 2 * series[0], series[NODES - 2:], 0 * nodes])


# The midpoint rule in the same rows, with a cosine and a sine in place of the Legendre terms.
cdef double[5 * NODES] EVEN_RULE
cdef int node
for node in range(NODES):
    EVEN_RULE[node] = (2 * node + 1.0) / NODES - 1
    EVEN_RULE[NODES + node] = 2.0 / NODES
    EVEN_RULE[2 * NODES + node] = 2.0 / NODES * cos(0.9 * M_PI * node)
    EVEN_RULE[3 * NODES + node] = 2.0 / NODES * sin(0.9 * M_PI * node)


cdef class Integrand:
    cdef Py_ssize_t outputs  # which share their nodes
    cdef Py_ssize_t nodes  # how many it has been evaluated at
    cdef const double* rule

    def __cinit__(self):
        self.outputs, self.rule = 1, doubles(closed_rule())

    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        # Fills `values`, of shape (outputs, panels, NODES), from `x`, of shape (panels, NODES).
        # `owners` numbers the integral of each panel. Those of one integral are adjacent.
        with gil:
            raise NotImplementedError


cdef inline Terms sum_panel(const double* values, double half, const double* rule) noexcept nogil:
    # The error is that of the polynomial through the nodes, which is far above the sum's.
    cdef Lanes value = splat(0.0), size = value, last_but_one = value, last = value, own, weights
    cdef int block, i
    for block in range(blocks(NODES)):
        i = block * WIDTH
        own, weights = first_lanes(load(values + i), NODES - i), load(rule + NODES + i)
        value, size = value + weights * own, size + weights * absolute(own)
        last_but_one = last_but_one + load(rule + 2 * NODES + i) * own
        last = last + load(rule + 3 * NODES + i) * own
    cdef Terms terms
    terms.one, terms.other = half * lane_sum(last_but_one), half * lane_sum(last)
    terms.sums.value, terms.sums.size = half * lane_sum(value), half * lane_sum(size)
    terms.sums.error = fabs(terms.one) + fabs(terms.other)
    terms.first, terms.last = values[0], values[NODES - 1]
    return terms


cdef int sum_panels(
    Integrand integrand, const vector[Panel]& panels, const double* rule, vector[Terms]& terms
) except -1 nogil:
    # Fills `terms`, of shape (panels, outputs).
    cdef Py_ssize_t first = 0, i, j, outputs = integrand.outputs
    cdef Py_ssize_t count = min(<Py_ssize_t>panels.size(), <Py_ssize_t>PANELS_AT_ONCE)
    cdef vector[double] x, values
    cdef Py_ssize_t[PANELS_AT_ONCE] owners
    cdef double[PANELS_AT_ONCE] halves
    x.resize(count * NODES)
    values.resize(outputs * count * NODES + WIDTH)
    terms.resize(panels.size() * outputs)
    while count:
        for i in range(count):
            halves[i] = panels[first + i].right / 2 - panels[first + i].left / 2
            owners[i] = panels[first + i].owner
            for j in range(NODES):
                x[i * NODES + j] = panels[first + i].left + halves[i] + halves[i] * rule[j]
        integrand.evaluate(x.data(), owners, count, values.data())
        for j in range(outputs):
            for i in range(count):
                terms[(first + i) * outputs + j] = sum_panel(
                    &values[(j * count + i) * NODES], halves[i], rule
                )
        if (integrand.nodes + count * NODES) >> 18 != integrand.nodes >> 18:
            check_signals()
        integrand.nodes, first = integrand.nodes + count * NODES, first + count
        count = min(count, <Py_ssize_t>panels.size() - first)
    return 0


cdef inline void add(Sums* total, Sums part) noexcept nogil:
    total[0] = Sums(total.value + part.value, total.error + part.error, total.size + part.size)


# Even nodes.

cdef int sum_evenly(
    Integrand integrand, const vector[Span]& spans, const vector[Py_ssize_t]& counts,
    vector[Terms]& joined,
) except -1 nogil:
    # Cuts each span into so many panels, and fills `joined`, of shape (spans, outputs).
    cdef Py_ssize_t i, j, k, first = 0, last = 0, outputs = integrand.outputs
    cdef vector[Panel] panels
    cdef vector[Terms] terms
    cdef const Terms* own
    cdef double left, length
    cdef Terms total, part
    joined.clear()
    while first < <Py_ssize_t>spans.size():  # in groups, since one sum may be long
        panels.clear()
        while last < <Py_ssize_t>spans.size() and panels.size() < 8 * PANELS_AT_ONCE:
            length = (spans[last].right - spans[last].left) / counts[last]
            for k in range(counts[last]):
                left = spans[last].left + k * length
                panels.push_back(Panel(left, left + length, spans[last].owner, 0, 0))
            last += 1
        sum_panels(integrand, panels, EVEN_RULE, terms)
        own = terms.data()
        for i in range(first, last):
            for j in range(outputs):
                total = own[j]
                for k in range(1, counts[i]):
                    part = own[k * outputs + j]
                    add(&total.sums, part.sums)
                    total.one, total.other = total.one + part.one, total.other + part.other
                    total.last = part.last
                joined.push_back(total)
            own += counts[i] * outputs
        first = last
    return 0


cdef inline double beyond(Terms own, double ends, Tolerance tolerance) noexcept nogil:
    # An integrand that is still rising at an end may be large beyond it, however small yet.
    return INFINITY if tolerance.beyond * ends > own.sums.size else tolerance.beyond * ends


cdef inline double allowed_for(double size, Tolerance tolerance) noexcept nogil:
    return tolerance.relative * size + tolerance.absolute


cdef int by_trapezoid(
    Integrand integrand, vector[Span]& spans, const Tolerance* tolerances, int most_panels,
    Sums* totals,
) except -1 nogil:
    # For an integrand that is smooth and has died away at both ends of its span. It leaves in
    # `spans` those that miss their tolerance.
    #
    # The rule's error is the integrand's Fourier amplitude at one cycle a node. That at 0.45 cycles
    # stands for it: unlike the change from every other node, it cannot vanish by luck of phase.
    # It falls geometrically with the nodes, which tells how many a second attempt needs.
    cdef Py_ssize_t i, j, place, kept, outputs = integrand.outputs
    cdef vector[Py_ssize_t] counts
    cdef vector[Span] running
    cdef vector[Terms] terms
    cdef double ends, outside, allowed, share, growth
    cdef Terms own
    running.swap(spans)
    counts.assign(running.size(), FIRST_PANELS)
    while not running.empty():
        sum_evenly(integrand, running, counts, terms)
        kept = 0
        for i in range(<Py_ssize_t>running.size()):
            growth = 0
            for j in range(outputs):
                own, place = terms[i * outputs + j], running[i].owner * outputs + j
                # The end terms have an amplitude of their own, however smooth the integrand is.
                ends = (running[i].right - running[i].left) / (counts[i] * NODES)
                ends *= fabs(own.first) + fabs(own.last)
                outside = beyond(own, ends, tolerances[place])
                own.sums.error = max(hypot(own.one, own.other), ends) - ends + outside
                totals[place], allowed = own.sums, allowed_for(own.sums.size, tolerances[place])
                if own.sums.error <= allowed:
                    continue
                share = own.sums.error / own.sums.size
                share = log(allowed / own.sums.size) / log(share) if share < 1 else INFINITY
                growth = fmax(growth, share if outside < allowed else INFINITY)
            if growth * counts[i] > 2 * most_panels or (growth and counts[i] >= most_panels):
                spans.push_back(running[i])
            elif growth:
                running[kept] = running[i]
                counts[kept] = min(<int>ceil(1.1 * growth * counts[i]), most_panels)
                kept += 1
        running.resize(kept)
    return 0


cdef int by_summing(
    Integrand integrand, vector[Span]& spans, const Tolerance* tolerances, Sums* totals
) except -1 nogil:
    # The sum over the whole numbers of each span, and up to NODES more; the integrand rounds its x.
    # It leaves in `spans` those that miss their tolerance.
    cdef Py_ssize_t i, j, place, outputs = integrand.outputs
    cdef vector[Py_ssize_t] counts
    cdef vector[Span] padded
    cdef vector[Terms] terms
    cdef bint is_resolved
    cdef Terms own
    cdef Span span
    for span in spans:
        counts.push_back(<Py_ssize_t>((span.right - span.left) / NODES) + 1)
        padded.push_back(Span(span.left - 0.5, span.left - 0.5 + NODES * counts.back(), span.owner))
    sum_evenly(integrand, padded, counts, terms)
    spans.clear()
    for i in range(<Py_ssize_t>padded.size()):
        is_resolved = True
        for j in range(outputs):
            own, place = terms[i * outputs + j], padded[i].owner * outputs + j
            own.sums.error = beyond(own, fabs(own.first) + fabs(own.last), tolerances[place])
            totals[place] = own.sums
            is_resolved &= own.sums.error <= allowed_for(own.sums.size, tolerances[place])
        if not is_resolved:
            spans.push_back(padded[i])
    return 0


# Lobatto panels.

cdef struct Round:  # the panels of one integral that were evaluated together
    Panel* panels
    const Terms* terms
    Py_ssize_t first, last, outputs
    const Tolerance* tolerances
    Sums* totals


cdef void compare_halves(
    const vector[Panel]& panels, Terms* terms, const Terms* parents, Py_ssize_t outputs
) noexcept nogil:
    # The change from a panel to its halves is the sharper estimate, but can vanish by luck. So it
    # lowers an error no further than the halving did, which at a cusp is hardly at all.
    cdef Py_ssize_t i, j
    cdef Sums* left
    cdef Sums* right
    cdef const Terms* parent
    cdef double change, fall
    for i in range(<Py_ssize_t>panels.size()):
        for j in range(outputs if panels[i].flags & LEFT_HALF else 0):
            left, right = &terms[i * outputs + j].sums, &terms[(i + 1) * outputs + j].sums
            parent = parents + panels[i].parent * outputs + j
            change = fabs(parent.sums.value - (left.value + right.value))
            fall = (left.error + right.error) / (fabs(parent.one) + fabs(parent.other))
            fall = fmax(8 * fall, 1e-3)
            left.error = fmin(fmax(change, fall * left.error), left.error)
            right.error = fmin(fmax(change, fall * right.error), right.error)


cdef int open_end(
    Round own, Py_ssize_t i, bint right, const double* negligible, double limit,
    vector[Panel]& following,
) except -1 nogil:
    # Adds a panel beyond an end where the integrand matters, or else counts it as an error.
    cdef Panel panel = own.panels[i]
    cdef const Terms* terms = own.terms + i * own.outputs
    cdef double end = panel.right if right else panel.left
    cdef double further = fmin(fmax(GROWTH * end, -limit), limit)
    cdef Py_ssize_t j
    for j in range(own.outputs if further != end else 0):
        if fabs((terms[j].last if right else terms[j].first) * end) > negligible[j]:
            if right:
                following.push_back(Panel(end, further, panel.owner, OPEN_RIGHT, 0))
            else:
                following.push_back(Panel(further, end, panel.owner, OPEN_LEFT, 0))
            return 0
    for j in range(own.outputs):
        own.totals[j].error += fabs((terms[j].last if right else terms[j].first) * end)
    return 0


cdef int settle(
    Round own, size_t most_panels, double limit, double* negligible, vector[Panel]& following
) except -1 nogil:
    # Adds the resolved panels to the totals, and halves the others.
    cdef Py_ssize_t i, j
    cdef size_t unresolved = 0
    cdef Panel panel
    cdef double middle, size, allowed
    for j in range(own.outputs):
        size = own.totals[j].size
        for i in range(own.first, own.last):
            size += own.terms[i * own.outputs + j].sums.size
        allowed = allowed_for(size, own.tolerances[j]) / 8
        # An integrand that is still rising at an end may be large beyond it, however small yet.
        negligible[j] = 1e-2 * fmin(allowed, size)
        for i in range(own.first, own.last):
            if own.terms[i * own.outputs + j].sums.error > allowed:
                unresolved += not own.panels[i].flags & UNRESOLVED
                own.panels[i].flags |= UNRESOLVED
    for i in range(own.first, own.last):
        panel = own.panels[i]
        if panel.flags & OPEN_LEFT:
            open_end(own, i, False, negligible, limit, following)
        if panel.flags & OPEN_RIGHT:
            open_end(own, i, True, negligible, limit, following)
        if panel.flags & UNRESOLVED and unresolved < most_panels:
            middle = panel.left + (panel.right / 2 - panel.left / 2)
            following.push_back(Panel(panel.left, middle, panel.owner, LEFT_HALF, i))
            following.push_back(Panel(middle, panel.right, panel.owner, 0, i))
        else:
            for j in range(own.outputs):
                add(own.totals + j, own.terms[i * own.outputs + j].sums)
    return 0


cdef int by_panels(
    Integrand integrand, const vector[Span]& spans, const Tolerance* tolerances, int most_splits,
    size_t most_panels, double limit, Sums* totals,
) except -1 nogil:
    # The panels start as the spans: those of one integral are adjacent, and in order. An integral
    # stops when one round would halve `most_panels`. With a `limit`, its outer ends lie on either
    # side of 0, and move out towards the limit for as long as the integrand matters there.
    cdef Py_ssize_t i, j, owner, flags, count = spans.size(), outputs = integrand.outputs
    cdef vector[Panel] panels, following
    cdef vector[Terms] terms, parents
    cdef vector[double] negligible
    cdef int splits = 0
    cdef Round own
    negligible.resize(outputs)
    for i in range(count):
        owner = spans[i].owner
        flags = OPEN_LEFT * (i == 0 or spans[i - 1].owner != owner)
        flags += OPEN_RIGHT * (i == count - 1 or spans[i + 1].owner != owner)
        panels.push_back(Panel(spans[i].left, spans[i].right, owner, flags if limit else 0, 0))
        for j in range(outputs):
            totals[owner * outputs + j] = Sums(0, 0, 0)
    while not panels.empty():
        sum_panels(integrand, panels, integrand.rule, terms)
        compare_halves(panels, terms.data(), parents.data(), outputs)
        own, count = Round(panels.data(), terms.data(), 0, 0, outputs, NULL, NULL), panels.size()
        while own.last < count:
            own.first, owner = own.last, panels[own.last].owner
            while own.last < count and panels[own.last].owner == owner:
                own.last += 1
            own.tolerances, own.totals = tolerances + owner * outputs, totals + owner * outputs
            settle(own, most_panels * (splits < most_splits), limit, negligible.data(), following)
        panels.swap(following)
        following.clear()
        terms.swap(parents)
        splits += 1
    return 0
