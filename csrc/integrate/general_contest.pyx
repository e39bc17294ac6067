"""Which of several independent arms is the largest, from their tail probabilities alone.

Arm k is the largest with the probability that is the Stieltjes integral of G dF, where F is its CDF
and G the product of the others'. All arms share adaptive Gauss-Lobatto panels, so the cost is
linear in the arms. Lobatto nodes include a panel's ends, so no mass can hide between nodes, and
since F and G are monotone the trapezoid rule has a strict error bound even at a singularity.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs, fmax, fmin, log
from libcpp.deque cimport deque
from libcpp.vector cimport vector

import numpy as np

cnp.import_array()


cdef enum:
    NODES = 24
    VALUES_AT_ONCE = 1 << 17  # tails in one call, which then stay in the cache
    PANELS = 1000  # the most for one problem, and a tenth as many again for each arm

cdef double TOLERANCE = 1e-11  # for one panel
cdef double FARTHEST = 1e300
BREAKS = (-FARTHEST, -32.0, -4.0, 0.0, 4.0, 32.0, FARTHEST)


cdef struct Rule:
    double[NODES] nodes  # from 0 to 1
    double[NODES] weights
    double[2][NODES] last_coefficients  # of the Legendre series through the nodes
    double[NODES][NODES] derivative  # [j][i] is the slope at node i of the polynomial of node j


cdef struct Panel:
    double low, high
    Py_ssize_t problem


cdef struct Integral:
    double value, error


cdef Rule rule


cdef void fill_rule() except *:
    legendre = np.polynomial.legendre
    nodes = np.r_[-1, legendre.Legendre.basis(NODES - 1).deriv().roots().real, 1]
    series = np.linalg.inv(legendre.legvander(nodes, NODES - 1))
    rule.derivative = (2 * legendre.legval(nodes, legendre.legder(series))).tolist()
    rule.last_coefficients = series[NODES - 2:].tolist()
    rule.nodes = ((nodes + 1) / 2).tolist()
    rule.weights = series[0].tolist()  # last, since it marks the rule as filled


cdef inline double log_span(Panel panel) noexcept nogil:
    # Nodes are spaced geometrically in a panel that covers several octaves; otherwise this is 0.
    cdef double ratio = panel.high / panel.low if panel.low and panel.high else 1.0
    return log(ratio) if ratio > 8 or ratio < 0.125 else 0.0


cdef inline double point(Panel panel, double span, double share) noexcept nogil:
    return panel.low * exp(span * share) if span else panel.low + (panel.high - panel.low) * share


cdef inline double roughness(const double* values) noexcept nogil:
    # Estimates how far the polynomial through the values strays from the function.
    cdef double even = 0.0, odd = 0.0
    cdef int i
    for i in range(NODES):
        even += rule.last_coefficients[0][i] * (values[i] - values[0])
        odd += rule.last_coefficients[1][i] * (values[i] - values[0])
    return 4 * (fabs(even) + fabs(odd))


cdef Integral stieltjes(const double* others, const double* tail) noexcept nogil:
    # The integral of `others` against the mass that `tail` loses, by the better of two rules.
    cdef Integral trapezoid = Integral(0.0, 0.0), spectral = Integral(0.0, INFINITY)
    cdef double[NODES] density
    cdef int i, j
    for i in range(NODES - 1):
        trapezoid.value += 0.5 * (others[i] + others[i + 1]) * (tail[i] - tail[i + 1])
        trapezoid.error += 0.5 * fabs((others[i + 1] - others[i]) * (tail[i] - tail[i + 1]))
    if trapezoid.error > 1e-16:  # by parts, each function's error meets the other's variation
        spectral.error = (
            roughness(tail) * fabs(others[NODES - 1] - others[0])
            + roughness(others) * fabs(tail[0] - tail[NODES - 1])
        )
    if not spectral.error < trapezoid.error:
        return trapezoid
    for i in range(NODES):
        density[i] = 0.0
    for j in range(NODES):
        for i in range(NODES):
            density[i] += rule.derivative[j][i] * (tail[0] - tail[j])
    for i in range(NODES):
        spectral.value += rule.weights[i] * others[i] * density[i]
    return spectral


cdef Integral regret_within(
    Panel panel, const double* u, const double* leader_cdf, const double* beaten,
    const double* slope,
) noexcept nogil:
    # The integral of P(leader <= x < some rival) dx. Of its factors one rises and the other
    # falls, which bounds it between nodes. The bound is the error until the rule resolves it.
    cdef double[NODES] values
    cdef double span = log_span(panel), total = 0.0, bound = 0.0, chance
    cdef int i
    for i in range(NODES):
        values[i] = leader_cdf[i] * beaten[i] * slope[i] * (
            u[i] * span if span else panel.high - panel.low
        )
        total += rule.weights[i] * values[i]
    for i in range(NODES - 1):
        chance = leader_cdf[i + 1] * beaten[i]
        bound += chance * fmax(slope[i], slope[i + 1]) * (u[i + 1] - u[i])
    cdef double error = roughness(values)
    return Integral(total, error if error < 1e-3 * total else fmax(bound, total))


cdef double regret_beyond_doubles(
    const double* u, const double* leader_cdf, const double* beaten, const double* slope
) noexcept nogil:
    # A tail that barely has a mean still adds to the regret where the axis or x runs out.
    cdef double most = 0.0
    cdef int i
    for i in range(NODES):
        if fmax(fabs(u[i]), slope[i]) >= 0.1 * FARTHEST:
            most = fmax(most, 100 * leader_cdf[i] * beaten[i] * slope[i] * fabs(u[i]))
    return most


cdef double share_panel(
    const double* tails, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t leader,
    double* earlier, Integral* shares, double* beaten,
) noexcept nogil:
    # Fills in each arm's share and the chance that a rival of the leader is beyond each node, and
    # returns the largest error. Running products from both ends leave one arm out.
    cdef double[NODES] product, others
    cdef const double* tail
    cdef double worst = 0.0
    cdef Py_ssize_t k
    cdef int i
    for i in range(NODES):
        product[i], beaten[i] = 1.0, 0.0
    for k in range(count):
        tail = tails + k * stride
        for i in range(NODES):
            earlier[k * NODES + i] = product[i]
            product[i] *= 1.0 - tail[i]
            beaten[i] += 0.0 if k == leader else tail[i] * (1.0 - beaten[i])
    for i in range(NODES):
        product[i] = 1.0
    for k in reversed(range(count)):
        tail = tails + k * stride
        for i in range(NODES):
            others[i] = earlier[k * NODES + i] * product[i]
            product[i] *= 1.0 - tail[i]
        shares[k] = stieltjes(others, tail)
        worst = fmax(worst, shares[k].error)
    return worst


cdef inline double* doubles(cnp.ndarray array) noexcept nogil:
    return <double*>array.data


def largest(evaluate, Py_ssize_t count, leaders, floors):
    """Each arm's probability of being the largest, and the leader's regret, on one axis u.

    `evaluate(u, problems)` gets nodes of shape (panels, nodes) and each panel's problem. It returns
    P(arm > u) of shape (count, panels, nodes), P(leader <= u), and dx/du, which is at most 1e300.
    The regret is the mean of the largest x less the leader's; errors below `floors` are left in it.

    Returns an array of shape (problems, count + 1, 2), with the regret after the arms, and with
    values and errors on the last axis.
    """
    cdef cnp.ndarray output = np.zeros((len(leaders), count + 1, 2))
    cdef cnp.ndarray u, owners, tails, leader_cdf, slope
    cdef vector[Py_ssize_t] leader = leaders, used = vector[Py_ssize_t](len(leaders))
    cdef vector[double] floor = floors, earlier = vector[double](count * NODES)
    cdef vector[Integral] shares = vector[Integral](count + 1)
    cdef deque[Panel] waiting
    cdef double[NODES] beaten
    cdef double span, worst, middle, allowed
    cdef Integral* totals
    cdef Py_ssize_t p, k, size, at
    cdef Panel panel
    if not rule.weights[0]:
        fill_rule()
    for k in range(len(BREAKS) - 1):
        panel.low, panel.high = BREAKS[k], BREAKS[k + 1]
        for p in range(len(leaders)):
            panel.problem = p
            waiting.push_back(panel)
    while not waiting.empty():
        size = min(<Py_ssize_t>waiting.size(), max(32, VALUES_AT_ONCE // (count * NODES)))
        u, owners = np.empty((size, NODES)), np.empty(size, np.intp)
        for p in range(size):
            panel, span = waiting[p], log_span(waiting[p])
            (<cnp.npy_intp*>owners.data)[p] = panel.problem
            for k in range(NODES - 1):
                doubles(u)[p * NODES + k] = point(panel, span, rule.nodes[k])
            doubles(u)[p * NODES + NODES - 1] = panel.high
        tails, leader_cdf, slope = evaluate(u, owners)
        tails = np.ascontiguousarray(tails, float).reshape(count, size, NODES)
        leader_cdf = np.ascontiguousarray(leader_cdf, float).reshape(size, NODES)
        slope = np.ascontiguousarray(slope, float).reshape(size, NODES)
        with nogil:
            for p in range(size):
                panel, at = waiting.front(), p * NODES
                waiting.pop_front()
                totals = <Integral*>output.data + panel.problem * (count + 1)
                worst = share_panel(
                    doubles(tails) + at, size * NODES, count, leader[panel.problem],
                    earlier.data(), shares.data(), beaten,
                )
                shares[count] = regret_within(
                    panel, doubles(u) + at, doubles(leader_cdf) + at, beaten, doubles(slope) + at
                )
                allowed = floor[panel.problem] + TOLERANCE * (
                    totals[count].value + fmin(shares[count].value, FARTHEST)
                )
                middle = point(panel, log_span(panel), 0.5)
                used[panel.problem] += 1
                if (
                    (worst > TOLERANCE or shares[count].error > allowed)
                    and used[panel.problem] < PANELS + PANELS // 10 * count
                    and panel.high - panel.low > 1e-14 * fabs(middle) + 1e-100
                ):
                    waiting.push_back(Panel(panel.low, middle, panel.problem))
                    waiting.push_back(Panel(middle, panel.high, panel.problem))
                    continue
                shares[count].error += regret_beyond_doubles(
                    doubles(u) + at, doubles(leader_cdf) + at, beaten, doubles(slope) + at
                )
                for k in range(count + 1):
                    totals[k].value += shares[k].value
                    totals[k].error += shares[k].error
    return output
