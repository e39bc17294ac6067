# Moments of a smooth function of one or two quantities, by nested sums and integrals.

@cython.final
cdef class Expectation(Integrand):
    """The moments of `function`, as `Inner` describes it, for a batch of this shape.

    Each of the one or two `sources` is a list of leaves. With two, this is the outer integrand: its
    outputs are the inner integrals, and then their errors and their sizes, which refine nothing.
    """

    cdef Inner inner
    cdef Source source
    cdef tuple shape
    cdef vector[Rule] rules, outer_rules
    cdef vector[Outer] batch  # the entries that are integrated together

    def __init__(
        self, function, tuple sources, list constants, correlation, tuple shape, int order,
        int steep, /,
    ):
        cdef Inner inner = Inner()
        inner.function, inner.order, inner.steep, inner.arrays = function, order, steep, []
        inner.source = Source(sources[len(sources) - 1], shape, len(sources) == 1)
        inner.correlation = column(correlation, shape, inner.arrays)
        inner.entries.assign(inner.source.axis.law.size, Entry(0, 0, 0, 0, 1))
        inner.outputs = order + steep + 1
        for each in constants:
            inner.constants.push_back(column(each, shape, inner.arrays))
        self.inner, self.shape, self.outputs = inner, shape, 3 * inner.outputs
        self.source = Source(sources[0], shape, False) if len(sources) == 2 else None
        self.rules.assign(order, Rule(1, MOMENT_TOLERANCE, MOMENT_TOLERANCE, MOMENT_TOLERANCE, 300))
        # Even nodes see little of a feature that they do not resolve.
        self.rules.resize(order + steep, Rule(0.25, 1e-6, 1e-3, 1e-30, 0))
        self.rules.push_back(Rule(1, 1e-6, 1e-3, 1e-30, 300))
        self.outer_rules = self.rules
        self.outer_rules.resize(self.outputs, Rule(1, 0, 0, INFINITY, 0))

    def run(self):
        """Rows with the means, the standard deviations and their errors; and the nodes used."""
        cdef Py_ssize_t i, first, size = self.inner.entries.size()
        cdef Py_ssize_t stride = 1024 if self.source is None else 16
        cdef cnp.ndarray found = np.empty((4,) + self.shape)
        cdef vector[Sums] totals
        for first in range(0, size, stride):
            self.batch.clear()
            for i in range(first, min(first + stride, size)):
                self.batch.push_back(Outer(i, 0, 0))
            self.inner.most_nodes = self.inner.nodes + MOST_NODES * self.batch.size()
            with nogil:
                self.guess()
                self.integrate(totals)
            for i in range(<Py_ssize_t>self.batch.size()):
                self.conclude(
                    &totals[i * self.inner.outputs], self.inner.entries[first + i],
                    doubles(found) + first + i, size,
                )
        return found, self.inner.nodes

    cdef int set_outer(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels
    ) except -1 nogil:
        cdef vector[Py_ssize_t] entries
        cdef vector[double] logs
        cdef vector[Query] points
        cdef Py_ssize_t i
        for i in range(panels):
            entries.push_back(self.batch[owners[i]].entry)
        logs.resize(panels * NODES)
        self.source.axis.nodes(w, entries.data(), panels, points, logs.data())
        self.inner.outer.resize(panels * NODES)
        for i in range(panels * NODES):
            self.inner.outer[i] = Outer(points[i].entry, points[i].x, logs[i])
        self.inner.outer_values.clear()
        return self.source.append_values(points, self.inner.outer_values)

    cdef int guess(self) except -1 nogil:
        # Each entry's scales, from one panel of nodes of each source.
        cdef vector[double] w, outer_widths, weights
        cdef vector[Py_ssize_t] owners
        cdef double[NODES] widths
        cdef Py_ssize_t i, j, count = self.batch.size(), each = 1 if self.source is None else NODES
        w.resize(count * each * NODES)
        outer_widths.assign(count * NODES, 1.0)
        for i in range(count * each):
            owners.push_back(i)
        self.inner.outer = self.batch
        if self.source is not None:
            for i in range(count):
                j = i * NODES
                self.source.pilot_nodes(self.batch[i].entry, &w[j], &outer_widths[j])
            self.set_outer(w.data(), owners.data(), count)
        for i in range(count * each):
            self.inner.source.pilot_nodes(self.inner.outer[i].entry, &w[i * NODES], widths)
        self.inner.sample(w.data(), owners.data(), count * each)
        self.inner.nodes += w.size()
        cdef double outer_weight, weight
        for i in range(count * each):
            outer_weight = exp(self.inner.outer[i].log_weight)
            for j in range(NODES):
                weight = outer_weight * self.inner.weights[self.inner.shared[i] + j]
                w[i * NODES + j] = at(self.inner.results[0], i * NODES + j)
                if not (isfinite(w[i * NODES + j]) and weight > 1e-20):
                    w[i * NODES + j] = weight = 0
                weights.push_back(weight * outer_widths[i] * widths[j])
        for i in range(count):
            set_scales(
                &self.inner.entries[self.batch[i].entry], &w[i * each * NODES],
                &weights[i * each * NODES], each * NODES, self.inner.steep,
            )
        return 0

    cdef int integrate(self, vector[Sums]& totals) except -1 nogil:
        cdef Py_ssize_t i, j, outputs = self.inner.outputs
        cdef vector[Sums] nested
        cdef const Sums* own
        if self.source is None:
            return self.inner.source.integrate(self.inner, self.batch, self.rules, totals)
        self.source.integrate(self, self.batch, self.outer_rules, nested)
        totals.clear()
        for i in range(<Py_ssize_t>self.batch.size()):
            for j in range(outputs):
                own = &nested[i * self.outputs + j]
                totals.push_back(
                    Sums(own.value, own.error + own[outputs].value, own[2 * outputs].value)
                )
        return 0

    cdef int evaluate(
        self, const double* w, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil:
        cdef Py_ssize_t i, j, size = panels * NODES, outputs = self.inner.outputs
        cdef vector[Sums] totals
        cdef double weight, share
        self.set_outer(w, owners, panels)
        self.inner.source.integrate(self.inner, self.inner.outer, self.rules, totals)
        for i in range(size):
            weight = exp(self.inner.outer[i].log_weight)
            for j in range(outputs):
                share = weight if self.rules[j].power == 1 else sqrt(sqrt(weight))
                values[j * size + i] = share * totals[i * outputs + j].value
                values[(outputs + j) * size + i] = share * totals[i * outputs + j].error
                values[(2 * outputs + j) * size + i] = share * totals[i * outputs + j].size
        return 0

    cdef void conclude(self, Sums* sums, Entry own, double* found, Py_ssize_t step) noexcept:
        # Writes one entry's four numbers, `step` apart.
        cdef int j, last = self.inner.order - 1, steep = self.inner.steep
        cdef Sums mass = sums[self.inner.outputs - 1]
        cdef bint is_resolved = fabs(mass.value - 1) < 1e-6 + mass.error
        cdef double width = 1
        for j in range(self.inner.outputs):
            is_resolved &= sums[j].error <= 30 * (
                self.rules[j].panels * sums[j].size + self.rules[j].absolute
            )
        # The nodes are rounded, which shifts a narrow feature among them. The mass of a Lorentzian
        # shows its width.
        for j in range(steep):
            width = fmin(width, sums[last + 1 + j].size)
        width = fmax(own.narrowest, 100 * width)
        # Mass goes missing where values round onto a pole at an end of the support.
        cdef double lost = 10 * fmax(fabs(mass.value - 1) - mass.error, 0)
        for j in range(last + 1):
            sums[j].error += (3e-14 + 4e-15 / width + lost) * sums[j].size + 300 * own.far
        # The variance and its error are in units of scale**2.
        cdef double ratio = own.unit / own.spread, scale = sqrt(own.unit) * sqrt(own.spread)
        cdef double sd = sqrt(fmax(sums[last].value - sums[0].value * sums[0].value * ratio, 0))
        cdef double error = sums[last].error + 2 * fabs(sums[0].value) * sums[0].error * ratio
        cdef double mean_error = own.unit * sums[0].error + 4e-15 * fabs(own.centre)
        if steep:  # where it is flat on every node, it may vary beyond them
            mean_error += MOMENT_TOLERANCE * LEAST_SPREAD if sums[0].size else exp(BULK)
            error += MOMENT_TOLERANCE * (LEAST_SPREAD / scale) * (LEAST_SPREAD / scale)
        cdef double sd_error = scale * fmin(error / sd, sqrt(error)) + 4e-15 * fabs(own.centre)
        found[0], found[step] = own.centre + own.unit * sums[0].value, scale * sd
        found[2 * step] = mean_error if is_resolved else INFINITY
        found[3 * step] = sd_error if is_resolved else INFINITY
        if own.far > 1e-14 * (sums[last].size + 1):  # the tails are too heavy
            found[0] = found[step] = NAN
            found[2 * step] = found[3 * step] = 0


cdef void set_scales(
    Entry* entry, const double* values, const double* weights, Py_ssize_t count, bint is_steep
) noexcept nogil:
    cdef double total = 1e-300, centre = 0, spread = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += weights[i]
    for i in range(count):
        centre += weights[i] / total * values[i]
    for i in range(count):
        spread += weights[i] / total * fabs(values[i] - centre)
    # A narrow feature that these nodes have missed must not overflow once it is found.
    spread += fmax(spacing(centre), 1e-307) + LEAST_SPREAD * is_steep
    entry.centre, entry.spread, entry.unit = centre, spread, spread + 4e-4 * fabs(centre)
