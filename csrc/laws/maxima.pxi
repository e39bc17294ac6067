# Which of several independent arms is the largest, from their tail probabilities alone.
#
# Arm k is the largest with the probability that is the Stieltjes integral of G dF, where F is its
# CDF and G the product of the others'. All arms share adaptive Gauss-Lobatto panels, so the cost is
# linear in the arms. Lobatto nodes include a panel's ends, so no mass can hide between nodes, and
# since F and G are monotone the trapezoid rule has a strict error bound even at a singularity.

cpdef enum:
    LOBATTO_NODES = 24

cdef enum:
    TAILS_AT_ONCE = 1 << 14  # which then stay in the cache
    MOST_PANELS = 1000  # for one experiment, and a tenth as many again for each arm

cdef double PANEL_TOLERANCE = 1e-11
cdef double HUGE = 1e300  # the end of the axis, and the most that its slope counts as
cdef double[7] FIRST_BREAKS = [-HUGE, -32, -4, 0, 4, 32, HUGE]


cdef struct Lobatto:
    double[LOBATTO_NODES] nodes, weights  # from 0 to 1
    double[2][LOBATTO_NODES] last_coefficients  # of the Legendre series through the nodes
    # [j][i] is the slope at node i of the polynomial of node j.
    double[LOBATTO_NODES][LOBATTO_NODES] derivative


cdef struct Share:  # of an integral
    double value, error


cdef struct Nodes:  # of one panel
    double[LOBATTO_NODES] u, slope  # the latter is dx/du
    double[LOBATTO_NODES] leader_cdf, beaten  # P(leader <= u), and P(some rival > u)


cdef inline double log_span(Span panel) noexcept nogil:
    # Nodes are spaced geometrically in a panel that covers several octaves; otherwise this is 0.
    cdef double ratio = panel.right / panel.left if panel.left and panel.right else 1.0
    return log(ratio) if ratio > 8 or ratio < 0.125 else 0.0


cdef inline double part_way(Span panel, double span, double share) noexcept nogil:
    if span:
        return panel.left * exp(span * share)
    return panel.left + (panel.right - panel.left) * share


cdef double roughness(const Lobatto* rule, const double* values) noexcept nogil:
    # Estimates how far the polynomial through the values strays from the function.
    cdef double even = 0.0, odd = 0.0
    cdef int i
    for i in range(LOBATTO_NODES):
        even += rule.last_coefficients[0][i] * (values[i] - values[0])
        odd += rule.last_coefficients[1][i] * (values[i] - values[0])
    return 4 * (fabs(even) + fabs(odd))


cdef Share stieltjes(const Lobatto* rule, const double* others, const double* tail) noexcept nogil:
    # The integral of `others` against the mass that `tail` loses, by the better of two rules.
    cdef Share trapezoid = Share(0.0, 0.0), spectral = Share(0.0, INFINITY)
    cdef int block, i, j, last = LOBATTO_NODES - 1
    cdef Lanes density
    for i in range(last):
        trapezoid.value += 0.5 * (others[i] + others[i + 1]) * (tail[i] - tail[i + 1])
        trapezoid.error += 0.5 * fabs((others[i + 1] - others[i]) * (tail[i] - tail[i + 1]))
    if trapezoid.error > 1e-16:  # by parts, each function's error meets the other's variation
        spectral.error = (
            roughness(rule, tail) * fabs(others[last] - others[0])
            + roughness(rule, others) * fabs(tail[0] - tail[last])
        )
    if not spectral.error < trapezoid.error:
        return trapezoid
    for block in range(blocks(LOBATTO_NODES)):
        i, density = block * WIDTH, splat(0.0)
        for j in range(LOBATTO_NODES):
            density = density + load(&rule.derivative[j][i]) * (tail[0] - tail[j])
        spectral.value += lane_sum(load(&rule.weights[i]) * load(others + i) * density)
    return spectral


cdef Share regret_within(const Lobatto* rule, Span panel, const Nodes* own) noexcept nogil:
    # The integral of P(leader <= x < some rival) dx. Of its factors one rises and the other
    # falls, which bounds it between nodes. The bound is the error until the rule resolves it.
    cdef double span = log_span(panel), total = 0.0, bound = 0.0, chance
    cdef double[LOBATTO_NODES] values
    cdef int i
    for i in range(LOBATTO_NODES):
        values[i] = own.leader_cdf[i] * own.beaten[i] * own.slope[i] * (
            own.u[i] * span if span else panel.right - panel.left
        )
        total += rule.weights[i] * values[i]
    for i in range(LOBATTO_NODES - 1):
        chance = own.leader_cdf[i + 1] * own.beaten[i]
        bound += chance * max(own.slope[i], own.slope[i + 1]) * (own.u[i + 1] - own.u[i])
    cdef double error = roughness(rule, values)
    return Share(total, error if error < 1e-3 * total else fmax(bound, total))


cdef double regret_beyond_doubles(const Nodes* own) noexcept nogil:
    # A tail that barely has a mean still adds to the regret where the axis or x runs out.
    cdef double most = 0.0
    cdef int i
    for i in range(LOBATTO_NODES):
        if max(fabs(own.u[i]), own.slope[i]) >= 0.1 * HUGE:
            most = fmax(most, own.leader_cdf[i] * own.beaten[i] * own.slope[i] * fabs(own.u[i]))
    return 100 * most


@cython.final
cdef class Contest:
    """Each arm's probability of being the largest, and the leader's regret, on one axis u.

    The `laws`, of u, share out the rows of `present`, whose shape is (arms, experiments). `axis`
    maps u to the arms' values. The regret is the mean of the largest value less the leader's, and
    errors below `floors` are left in it.
    """

    cdef list owned
    cdef vector[PyObject*] laws
    cdef vector[Step] axis
    cdef const Lobatto* rule
    cdef Py_ssize_t arms, size
    cdef Column present, leaders, floors
    cdef vector[Nodes] nodes  # of the panels that are evaluated together
    cdef vector[double] tails  # there, of shape (panels, arms, nodes)

    def __init__(self, cnp.ndarray rule, list laws, tuple axis, present, leaders, floors, /):
        self.arms, self.size, self.owned = len(present), len(leaders), [rule]
        self.rule, self.present = <Lobatto*>rule.data, column(present, present.shape, self.owned)
        cdef tuple shape = leaders.shape, block = (self.arms // len(laws), self.size)
        self.leaders = column(leaders, shape, self.owned)
        self.floors = column(floors, shape, self.owned)
        read_chain(axis, shape, self.owned, self.axis)
        for law in laws:
            compiled = law.compiled(block)
            self.owned.append(compiled)
            self.laws.push_back(<PyObject*>compiled)

    def run(self):
        """Pairs of a value and its error, of shape (experiments, arms + 2, 2).

        After the arms come the regret, and the largest error of an arm's own tail.
        """
        cdef cnp.ndarray totals = np.zeros((self.size, self.arms + 2, 2))
        with nogil:
            self.integrate(<Share*>totals.data)
        return totals

    cdef int integrate(self, Share* totals) except -1 nogil:
        cdef vector[Span] panels
        cdef vector[Py_ssize_t] used
        cdef vector[Share] shares
        cdef vector[double] scratch
        cdef Py_ssize_t i, k, count, first = 0, arms = self.arms
        cdef double worst, allowed, middle
        cdef Share* total
        cdef Span panel
        used.resize(self.size)
        shares.resize(arms + 1)
        scratch.resize(arms * LOBATTO_NODES)
        for k in range(6):
            for i in range(self.size):
                panels.push_back(Span(FIRST_BREAKS[k], FIRST_BREAKS[k + 1], i))
        while first < <Py_ssize_t>panels.size():
            count = max(8, TAILS_AT_ONCE // (arms * LOBATTO_NODES))
            count = min(count, <Py_ssize_t>panels.size() - first)
            self.evaluate(&panels[first], count, totals)
            for i in range(count):
                panel = panels[first + i]
                total = totals + panel.owner * (arms + 2)
                worst = self.share_panel(i, panel.owner, scratch.data(), shares.data())
                shares[arms] = regret_within(self.rule, panel, &self.nodes[i])
                allowed = at(self.floors, panel.owner)
                allowed += PANEL_TOLERANCE * (total[arms].value + fmin(shares[arms].value, HUGE))
                middle = part_way(panel, log_span(panel), 0.5)
                used[panel.owner] += 1
                if (
                    (worst > PANEL_TOLERANCE or shares[arms].error > allowed)
                    and used[panel.owner] < MOST_PANELS + MOST_PANELS // 10 * arms
                    and panel.right - panel.left > 1e-14 * fabs(middle) + 1e-100
                ):
                    panels.push_back(Span(panel.left, middle, panel.owner))
                    panels.push_back(Span(middle, panel.right, panel.owner))
                    continue
                shares[arms].error += regret_beyond_doubles(&self.nodes[i])
                for k in range(arms + 1):
                    total[k].value += shares[k].value
                    total[k].error += shares[k].error
            first += count
            check_signals()
        return 0

    cdef void place_nodes(self, Span panel, Nodes* own) noexcept nogil:
        cdef Query experiment = query(0, panel.owner, False)
        cdef double span = log_span(panel)
        cdef Lanes log_slope
        cdef int i
        for i in range(LOBATTO_NODES - 1):
            own.u[i] = part_way(panel, span, self.rule.nodes[i])
        own.u[LOBATTO_NODES - 1] = panel.right
        for i in range(blocks(LOBATTO_NODES)):
            log_slope = splat(0.0)
            forward(self.axis, load(own.u + i * WIDTH), &experiment, 1, &log_slope)
            store(own.slope + i * WIDTH, minimum(HUGE, lanes_exp(log_slope)))

    cdef int evaluate(self, const Span* panels, Py_ssize_t count, Share* totals) except -1 nogil:
        # Fills in the nodes and the tails. Each law is asked once for all the panels.
        cdef Py_ssize_t law, i, j, arm, owner, rows = self.arms // self.laws.size()
        cdef vector[Query] queries
        cdef vector[Py_ssize_t] places  # in `tails`; for a leader's CDF, -1 less its panel
        cdef const Nodes* own
        cdef Query* each
        cdef double* values
        cdef double* inherited
        cdef int upper
        self.nodes.resize(count)
        self.tails.assign(count * self.arms * LOBATTO_NODES, 0.0)
        queries.resize(count * (rows + 1) * LOBATTO_NODES)
        for i in range(count):
            self.place_nodes(panels[i], &self.nodes[i])
        for law in range(<Py_ssize_t>self.laws.size()):
            each = queries.data()
            places.clear()
            for i in range(count):
                own, owner = &self.nodes[i], panels[i].owner
                for arm in range(law * rows, (law + 1) * rows):
                    for upper in range(arm != at(self.leaders, owner), 2):
                        if upper and not at(self.present, arm * self.size + owner):
                            continue
                        places.push_back((i * self.arms + arm) * LOBATTO_NODES if upper else ~i)
                        for j in range(LOBATTO_NODES):
                            each[j] = query(own.u[j], arm % rows * self.size + owner, upper)
                            each[j].allowed = min(1e-15, 1e-3 * at(self.floors, owner) / (
                                own.slope[j] * (4 + fabs(own.u[j]))
                            ))
                        each += LOBATTO_NODES
            (<CompiledLaw>self.laws[law]).tails(queries.data(), each - queries.data())
            each = queries.data()
            for i in places:
                values = &self.tails[i] if i >= 0 else self.nodes[~i].leader_cdf
                inherited = &totals[(each.entry % self.size + 1) * (self.arms + 2) - 1].error
                for j in range(LOBATTO_NODES):
                    values[j], inherited[0] = each[j].value, max(inherited[0], each[j].error)
                each += LOBATTO_NODES
        return 0

    cdef double share_panel(
        self, Py_ssize_t panel, Py_ssize_t owner, double* earlier, Share* shares
    ) noexcept nogil:
        # Fills in each arm's share and the panel's `beaten`, and returns the largest error.
        # Running products from both ends leave one arm out.
        cdef const double* tail = &self.tails[panel * self.arms * LOBATTO_NODES]
        cdef double* beaten = self.nodes[panel].beaten
        cdef double worst = 0.0, leader = at(self.leaders, owner)
        cdef double[LOBATTO_NODES] before, after, others
        cdef Py_ssize_t k
        cdef int i
        for i in range(LOBATTO_NODES):
            before[i], after[i], beaten[i] = 1.0, 1.0, 0.0
        for k in range(self.arms):
            for i in range(LOBATTO_NODES):
                earlier[i] = before[i]
                before[i] *= 1.0 - tail[i]
                beaten[i] += 0.0 if k == leader else tail[i] * (1.0 - beaten[i])
            tail, earlier = tail + LOBATTO_NODES, earlier + LOBATTO_NODES
        for k in reversed(range(self.arms)):
            tail, earlier = tail - LOBATTO_NODES, earlier - LOBATTO_NODES
            for i in range(LOBATTO_NODES):
                others[i] = earlier[i] * after[i]
                after[i] *= 1.0 - tail[i]
            shares[k] = stieltjes(self.rule, others, tail)
            worst = fmax(worst, shares[k].error)
        return worst
