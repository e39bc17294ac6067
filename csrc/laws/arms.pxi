# Differences and ratios within one family, by the two-arm kernel of integrate/contest.pyx.

cdef double GOOD_ENOUGH = 1e-9  # the relative error up to which the two-arm kernel's answer stands


cdef enum:
    STUDENT, GAMMA, BETA  # the kernel's families
    FIELDS = 7  # of an arm


@cython.final
cdef class TwoArms(Integral):
    """The first operand less the second, where each is `scale` times a standard variable of
    `family` with the shapes `a` and `b`; or, `in_logs`, the log of that.

    Tails that the kernel cannot vouch for are left to the general integral.
    """

    cdef int family
    cdef bint in_logs
    cdef Column[2][3] arms  # the shapes a and b of each, and its scale

    def __init__(
        self, law, tuple shape, first, second, Operation operation, corner, int family,
        bint in_logs, tuple first_arm, tuple second_arm, /,
    ):
        Integral.__init__(self, law, shape, first, second, operation, corner)
        self.family, self.in_logs = family, in_logs
        self.read(first_arm, self.arms[0])
        self.read(second_arm, self.arms[1])
        if family != BETA or in_logs:
            self.read((-INFINITY, INFINITY), self.ends)

    cdef void place(self, const Query* problem, double[2][3] places) noexcept nogil:
        # Each arm's `below`, `stretch` and `above`, for P(X > scale Y + shift). For gammas and
        # betas the axis covers the values that both arms can take.
        cdef double own = fabs(at(self.arms[0][2], problem.entry))
        cdef double scale = fabs(at(self.arms[1][2], problem.entry)) / own, shift = problem.x / own
        if self.in_logs:
            scale, shift = scale * exp(problem.x), 0
        cdef double width = 1 + at(self.arms[0][0], problem.entry), excess = 0
        if self.family == BETA:
            width, excess = fmin(1.0, scale + shift) - fmax(shift, 0), (scale - 1) + shift
        places[0][:] = [fmax(shift, 0), width, fmax(-excess, 0)]
        places[1][:] = [fmax(-shift, 0) / scale, width / scale, fmax(excess, 0) / scale]
        if self.family == STUDENT:  # the narrower arm sits at 0, where the axis has the most digits
            places[0][:] = [-shift if scale < 1 else 0, 1, 0]
            places[1][:] = [0 if scale < 1 else shift, scale, 0]

    cdef int fill(self, int arm, const vector[Query*]& wanted, double* table) except -1 nogil:
        # One operand's part of the kernel's table, where the arm that is to be the larger is first.
        cdef Py_ssize_t i, entry, first, count = wanted.size()
        cdef vector[Query] cut_off  # its mass beyond the ends of the axis
        cdef vector[Py_ssize_t] cells
        cdef double[2][3] places
        cdef double end
        cdef int side
        for i in range(count):
            self.place(wanted[i], places)
            entry, first = wanted[i].entry, (arm == wanted[i].upper) * FIELDS * count + i
            for side in range(3):
                table[first + (2 + side) * count] = places[arm][side]
            for side in range(2):
                table[first + side * count] = at(self.arms[arm][side], entry)
                end, table[first + (5 + side) * count] = places[arm][2 * side], 0
                if end and self.family != STUDENT:
                    end = log(end if self.family == GAMMA else end / (1 - end))
                    cut_off.push_back(query(-end if side else end, entry, side))
                    cells.push_back(first + (5 + side) * count)
        if cut_off.empty():
            return 0
        self.need_operands()
        if arm:
            self.known.base.tails(cut_off.data(), cut_off.size())
        else:
            self.other.base.tails(cut_off.data(), cut_off.size())
        for i in range(<Py_ssize_t>cells.size()):
            table[cells[i]] = cut_off[i].value
        return 0

    cdef int sweep(self, vector[Query*]& wanted) except -1 with gil:
        # Leaves in `wanted` the queries that it cannot answer.
        cdef Py_ssize_t i, kept = 0, count = wanted.size()
        cdef cnp.ndarray table = np.empty((2, FIELDS, count))
        self.fill(0, wanted, doubles(table))
        self.fill(1, wanted, doubles(table))
        table = exceeds(self.family, gauss_rule(), table)
        cdef const double* found = doubles(table)
        for i in range(count):
            wanted[i].value, wanted[i].error = found[i], found[count + i]
            self.nodes += <Py_ssize_t>found[2 * count + i]
            if not wanted[i].error <= GOOD_ENOUGH * wanted[i].value + NEGLIGIBLE:
                wanted[kept] = wanted[i]
                kept += 1
        wanted.resize(kept)
        return 0

    cdef int interior_tails(self, vector[Query*]& wanted) except -1 nogil:
        if not wanted.empty():
            self.sweep(wanted)
        return Integral.interior_tails(self, wanted)
