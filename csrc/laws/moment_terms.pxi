# The integrand for the moments of a smooth function of one or two quantities.
#
# Its outputs are the scaled powers of the deviation from a first guess at the mean; a
# Lorentzian in each steep argument, whose wide shoulders lead the nodes to any narrow feature; and
# the density itself, which shows that they have found all of it.

cdef double MOMENT_TOLERANCE = 1e-11
cdef double FAR = -500  # the log weight beyond which a term shows that a tail has not ended
cdef double LEAST_SPREAD = 1e-140  # of an expression that may have a narrow feature
cdef double MOST_NODES = 6e6  # for each entry


class NoRouteError(Exception):
    """The expression is not smooth, or its random parts have no nodes."""


cdef int refuse() except -1 with gil:
    raise NoRouteError


cdef struct Entry:
    double centre, spread  # first guesses at the mean and at the mean absolute deviation
    double unit  # a scale of which the tolerance covers rounding
    double far  # the largest term at the end of a tail
    double narrowest  # the length of the shortest panel


cdef struct Outer:  # a node of the outer quantity, which owns one inner integral
    Py_ssize_t entry
    double v, log_weight


cdef struct Rule:  # what an output needs of the nodes
    double power  # of the density in it; 1/4 lets a narrow feature count even far out
    double even, panels  # the relative tolerance under each rule
    double absolute, beyond  # as in a Tolerance


@cython.final
cdef class Source:
    """One of the quantities, with the `leaves`: the maps of it that the function takes."""

    cdef list leaves
    cdef Axis axis
    cdef int most_panels
    cdef double most_terms

    def __init__(self, list leaves, tuple shape, bint is_alone, /):
        self.leaves = [as_map(leaf, shape) for leaf in leaves]
        self.axis = Axis(self.leaves[0])
        self.most_panels, self.most_terms = (14, 2**15) if is_alone else (8, 2**10)

    cdef int append_values(
        self, const vector[Query]& points, vector[double]& rows
    ) except -1 with gil:
        cdef vector[Query] images
        cdef size_t i
        for leaf in self.leaves:
            images = points
            (<Map>leaf).from_base(images.data(), images.size())
            for i in range(images.size()):
                rows.push_back(images[i].x)
        return 0

    cdef int pilot_nodes(self, Py_ssize_t entry, double* w, double* widths) except -1 nogil:
        # One panel across the bulk. A count's is denser near its lower end, like most counts.
        cdef Reach reach = self.axis.reach(False)[entry]
        cdef bint discrete = self.axis.law.discrete
        cdef double share
        cdef int i
        for i in range(NODES):
            share = i / (NODES - 1.0)
            w[i], widths[i] = reach.left + (reach.right - reach.left) * share, 1
            if discrete:
                w[i] = reach.left + 1 + (reach.right - reach.left - 2) * share * share
                widths[i] = i + 0.5
        return 0

    cdef int integrate(
        self, Integrand integrand, const vector[Outer]& owners, const vector[Rule]& rules,
        vector[Sums]& totals,
    ) except -1 nogil:
        # One integral for each owner: by even nodes over the bulk, and failing that, further out.
        cdef Py_ssize_t i, j, outputs = integrand.outputs, count = owners.size()
        cdef vector[Tolerance] tolerances
        cdef vector[Span] spans, panels
        cdef const Reach* reaches = self.axis.reach(False)
        cdef double[5] breaks
        cdef Span own
        totals.resize(count * outputs)
        tolerances.resize(count * outputs)
        set_tolerances(owners, rules, False, tolerances.data())
        for i in range(count):
            spans.push_back(Span(reaches[owners[i].entry].left, reaches[owners[i].entry].right, i))
        if self.axis.law.discrete:
            for j in range(2):
                reaches = self.axis.reach(True) if j and spans.size() else reaches
                for i in range(<Py_ssize_t>spans.size()):
                    spans[i].left = reaches[owners[spans[i].owner].entry].left
                    spans[i].right = reaches[owners[spans[i].owner].entry].right
                    if not spans[i].right - spans[i].left <= self.most_terms * (1 + 3 * j):
                        refuse()
                by_summing(integrand, spans, tolerances.data(), totals.data())
            return 0
        by_trapezoid(integrand, spans, tolerances.data(), self.most_panels, totals.data())
        for own in spans:
            breaks[:] = [own.left, fmax(own.left, -2.5), 0, fmin(own.right, 2.5), own.right]
            for j in range(4):
                if breaks[j] < breaks[j + 1]:
                    panels.push_back(Span(breaks[j], breaks[j + 1], own.owner))
        if panels.size():
            set_tolerances(owners, rules, True, tolerances.data())
            by_panels(integrand, panels, tolerances.data(), 24, 64, FURTHEST, totals.data())
        return 0


cdef void set_tolerances(
    const vector[Outer]& owners, const vector[Rule]& rules, bint for_panels, Tolerance* tolerances
) noexcept nogil:
    # An inner integral may be the rougher, the less its outer node weighs.
    cdef size_t i, j, outputs = rules.size()
    cdef double looseness
    for i in range(owners.size()):
        looseness = exp(-owners[i].log_weight)
        for j in range(outputs):
            tolerances[i * outputs + j] = Tolerance(
                rules[j].panels if for_panels else rules[j].even,
                rules[j].absolute * (looseness if rules[j].power == 1 else sqrt(sqrt(looseness))),
                rules[j].beyond,
            )


@cython.final
cdef class Inner(Integrand):
    """The integrand over the last source, at each of the `outer` nodes.

    `function` takes rows with the values of the outer leaves, of the inner leaves and of the
    `constants`. It returns the expression, its steep arguments, and the operands that have a pole.
    """

    cdef object function
    cdef list arrays
    cdef Source source
    cdef int order, steep
    cdef Column correlation  # of the unconstrained values, if they are jointly normal
    cdef vector[Column] constants
    cdef vector[Entry] entries
    cdef vector[Py_ssize_t] signs  # by pole and entry: 1 if its operand was negative, 2 positive
    cdef vector[Outer] outer
    cdef vector[double] outer_values
    cdef double most_nodes
    # What `sample` finds. The inner integrals of one entry mostly share their nodes.
    cdef vector[Py_ssize_t] shared  # for each panel, its first node among those
    cdef vector[double] log_weights, weights
    cdef vector[Column] results
    cdef list held

    cdef int sample(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels
    ) except -1 nogil:
        cdef vector[double] distinct
        cdef vector[Py_ssize_t] entries
        cdef vector[Query] points
        cdef Py_ssize_t block, i, j, twin, entry, first = 0, period = 0
        cdef double rho
        self.shared.resize(panels)
        for i in range(panels):
            if i and owners[i] != owners[i - 1]:
                first, period = i, i - first
            entry, twin = self.outer[owners[i]].entry, i - period
            if period and entry == self.outer[owners[twin]].entry and (
                w[i * NODES] == w[twin * NODES] and w[i * NODES + 1] == w[twin * NODES + 1]
            ) and not at(self.correlation, entry):
                self.shared[i] = self.shared[twin]
                continue
            self.shared[i] = distinct.size()
            for j in range(i * NODES, (i + 1) * NODES):
                distinct.push_back(w[j])
            entries.push_back(entry)
        cdef Py_ssize_t count = distinct.size()
        self.log_weights.resize(count)
        self.weights.resize(count)
        self.source.axis.nodes(
            distinct.data(), entries.data(), entries.size(), points, self.log_weights.data()
        )
        for block in range(blocks(count)):
            i = block * WIDTH
            store_up_to(
                &self.weights[i], count - i, lanes_exp(load_up_to(&self.log_weights[i], count - i))
            )
        for i in range(panels):
            rho = at(self.correlation, self.outer[owners[i]].entry)
            for j in range(self.shared[i], self.shared[i] + NODES * (rho != 0)):
                points[j].x *= sqrt((1 - rho) * (1 + rho))
                points[j].x += rho * self.outer[owners[i]].v
        return self.call(points, owners, panels)

    cdef int call(
        self, const vector[Query]& points, const Py_ssize_t* owners, Py_ssize_t panels
    ) except -1 with gil:
        cdef vector[double] values
        cdef Py_ssize_t i, j, k, outer = self.outer_values.size() // self.outer.size()
        cdef Py_ssize_t leaves = outer + len(self.source.leaves)
        cdef cnp.ndarray table = np.empty((leaves + self.constants.size(), panels * NODES))
        cdef double* cell = doubles(table)
        cdef double own
        self.source.append_values(points, values)
        for k in range(len(table)):
            for i in range(panels):
                if outer <= k < leaves:
                    for j in range(NODES):
                        cell[j] = values[(k - outer) * points.size() + self.shared[i] + j]
                else:
                    own = self.outer_values[k * self.outer.size() + owners[i]] if k < outer else (
                        at(self.constants[k - leaves], self.outer[owners[i]].entry)
                    )
                    for j in range(NODES):
                        cell[j] = own
                cell += NODES
        self.held = []
        self.results.clear()
        for row in <list?>self.function(*table):
            self.results.push_back(column(row, (panels * NODES,), self.held))
        return 0

    cdef int check_poles(self, const Py_ssize_t* owners, Py_ssize_t panels) except -1 nogil:
        cdef Py_ssize_t i, j, k, poles = self.results.size() - 1 - self.steep
        cdef const Outer* outer
        cdef double operand
        cdef Py_ssize_t* signs
        self.signs.resize(poles * self.entries.size())
        for k in range(poles):
            for i in range(panels):
                outer = &self.outer[owners[i]]
                signs = &self.signs[k * self.entries.size() + outer.entry]
                for j in range(NODES):
                    operand = at(self.results[1 + self.steep + k], i * NODES + j)
                    if self.log_weights[self.shared[i] + j] + outer.log_weight > BULK - 5:
                        signs[0] |= (operand < 0) + 2 * (operand > 0)
                if signs[0] == 3:
                    refuse()
        return 0

    cdef int evaluate(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        cdef Py_ssize_t i, j, k, size = panels * NODES
        cdef double first, last, argument, inverse, ratio
        cdef const double* weights
        cdef const double* logs
        cdef const Outer* outer
        cdef Entry* entry
        cdef double* terms
        cdef bint is_plain
        if self.nodes > self.most_nodes:
            refuse()
        self.sample(w, owners, panels)
        self.check_poles(owners, panels)
        for i in range(panels):
            outer, terms = &self.outer[owners[i]], values + i * NODES
            entry = &self.entries[outer.entry]
            entry.narrowest = min(entry.narrowest, w[i * NODES + NODES - 1] - w[i * NODES])
            weights, logs = &self.weights[self.shared[i]], &self.log_weights[self.shared[i]]
            inverse, ratio, is_plain = 1 / entry.unit, entry.unit / entry.spread, True
            for j in range(NODES):
                first = (at(self.results[0], i * NODES + j) - entry.centre) * inverse
                last = first * (first * ratio) if self.order == 2 else first
                is_plain &= (fabs(last) < 1e100) & (logs[j] + outer.log_weight > FAR)
                terms[j] = first * weights[j]
                terms[(self.order - 1) * size + j] = last * weights[j]
                terms[(self.outputs - 1) * size + j] = weights[j]
            for k in range(self.steep):
                for j in range(NODES):
                    argument = at(self.results[1 + k], i * NODES + j)
                    is_plain &= argument == argument
                    terms[(self.order + k) * size + j] = (
                        sqrt(sqrt(weights[j])) / (100 + argument * argument)
                    )
            if not is_plain:
                self.mask(terms, size, logs, outer, entry)
        return 0

    cdef int mask(
        self, double* terms, Py_ssize_t size, const double* logs, const Outer* outer, Entry* entry
    ) except -1 nogil:
        # Drops a panel's terms that are beyond the range of doubles, and notes the last of them.
        cdef double log_weight, term
        cdef Py_ssize_t j, k
        for j in range(NODES):
            log_weight = logs[j] + outer.log_weight
            for k in range(self.outputs):
                if not isfinite(terms[k * size + j]) and log_weight > BULK:
                    refuse()
                if not (isfinite(terms[k * size + j]) and log_weight > LAST):
                    terms[k * size + j] = 0
            term = fabs(terms[(self.order - 1) * size + j])
            if term and (log_weight < FAR or log(term) - logs[j] > -FAR):
                entry.far = fmax(entry.far, term * exp(outer.log_weight))
        return 0
