# Gauss rules for a fit of two parameters, and the search for the size that its groups need.

from libc.math cimport fmax, isnan, sqrt
from libcpp.vector cimport vector

import numpy as np

from posterity._kernels.quadrature.posterior import Rows


cdef enum:
    LEVELS = 8
    LARGEST_RULE = 40
    PILOT_GROUPS = 3  # of each sort
    MANY_COMPONENTS = 100_000  # over all the groups together

# The nodes each way at each level. The last level only checks the one before it.
cdef int[LEVELS] SIZES = [2, 3, 5, 8, 12, 18, 27, LARGEST_RULE]
cdef double TOLERANCE = 1e-5  # of a probability
cdef double LOOSE_TOLERANCE = 1e-4  # once there are MANY_COMPONENTS
CAUTION = 4.0  # the error over the difference from the next rule, which may share most of it
PILOT_PROBABILITIES = np.array([[0.02], [0.16], [0.5], [0.84], [0.98]])


cdef void lanczos(
    const double* points, const double* weights, Py_ssize_t count, Py_ssize_t size,
    double* current, double* behind, double* jacobi,
) noexcept nogil:
    # Fills the diagonal and the subdiagonal of the Jacobi matrix, by the three-term recurrence of
    # the orthonormal polynomials. The two vectors are scratch space.
    cdef double total = 0.0, centre, norm, following
    cdef Py_ssize_t i, degree
    for i in range(count):
        total += weights[i]
    for i in range(count):
        current[i], behind[i] = sqrt(weights[i] / total), 0.0
    for degree in range(size):
        centre = norm = 0.0
        for i in range(count):
            behind[i] = points[i] * current[i] - behind[i]
            centre += behind[i] * current[i]
        jacobi[degree * (size + 1)] = centre
        if degree + 1 == size:
            return
        for i in range(count):
            behind[i] -= centre * current[i]
            norm += behind[i] * behind[i]
        jacobi[degree * (size + 1) + size] = norm = sqrt(norm)
        for i in range(count):
            following = behind[i] / (norm + 1e-300)
            behind[i], current[i] = norm * current[i], following


cdef tuple gauss_rules(points, weights, Py_ssize_t size):
    # The nodes and weights of a Gauss rule for each row of `weights` (Golub and Welsch). `points`
    # has the same shape, and sorted rows. Each rule's weights sum to 1.
    points = np.ascontiguousarray(points, float)
    matrices = np.zeros((len(points), size, size))
    cdef const double[:, ::1] x = points, w = np.ascontiguousarray(weights, float)
    cdef double[:, :, ::1] jacobi = matrices
    cdef Py_ssize_t row, count = x.shape[1]
    cdef vector[double] scratch = vector[double](2 * count)
    with nogil:
        for row in range(x.shape[0]):
            lanczos(
                &x[row, 0], &w[row, 0], count, size, scratch.data(), scratch.data() + count,
                &jacobi[row, 0, 0],
            )
    nodes, vectors = np.linalg.eigh(matrices)
    return nodes.clip(points[:, :1], points[:, count - 1:]), vectors[:, 0] ** 2


cdef class Pilot:
    """A few groups, whose probabilities at fixed points show how fine a rule must be."""

    cdef str population
    cdef object grid, to_natural, data, points
    cdef dict rules, found  # by the levels of the rows and of the columns
    cdef Py_ssize_t kinds  # the number of distinct groups

    def __init__(self, str population, data, fit, to_natural, /):
        self.population, self.to_natural, self.rules, self.found = population, to_natural, {}, {}
        self.grid = Rows(fit, 1, 3 * LARGEST_RULE // 2 + 1)
        cdef vector[Py_ssize_t] distinct
        find_distinct(data, data[:1], distinct, np.empty(data.shape[1], np.intp))
        data, self.kinds = data.take(distinct, axis=1), distinct.size()
        # It takes the groups that depend most on the parameters, and some of every size.
        own_share = answer(population, self.rule(0, 0), OWN_SHARE, data, data[:1])[0, 0]
        spaced = np.linspace(0, self.kinds - 1, PILOT_GROUPS).astype(np.intp)
        self.data = data[:, np.union1d(np.argsort(own_share)[:PILOT_GROUPS], spaced)]
        levels = PILOT_PROBABILITIES.repeat(self.data.shape[1], axis=1)
        self.points = answer(population, self.rule(1, 1), ROUGH_QUANTILE, self.data, levels)[0]

    cdef rule(self, int rows, int columns):
        # A Gauss rule for the second parameter, and at each of its nodes one for the first.
        if (rows, columns) not in self.rules:
            nodes, weights = gauss_rules(self.grid.t[None], self.grid.masses[None], SIZES[rows])
            fixed, along, masses = self.grid.conditionals(nodes[0], (SIZES[columns] + 5) // 6)
            along, shares = gauss_rules(along, masses, SIZES[columns])
            rule = self.rules[rows, columns] = np.empty((4, SIZES[rows], SIZES[columns]))
            rule[0], rule[1] = self.to_natural[0](along), self.to_natural[1](fixed[:, None])
            rule[2], rule[3] = shares, weights.T
        return self.rules[rows, columns]

    cdef probabilities(self, int rows, int columns):
        if (rows, columns) not in self.found:
            rule = self.rule(rows, columns)
            self.found[rows, columns] = answer(self.population, rule, TAIL, self.data, self.points)
        return self.found[rows, columns]


def choose_rules(str population, data, fit, to_natural, /):
    """The rule that answers, the one that checks it, and the error of the pilot's probabilities.

    The rows, and the columns, grow while their next level moves those by more than the tolerance,
    unless the other has five times that error. `to_natural` maps each parameter to its own scale.
    """
    cdef Pilot pilot = Pilot(population, data, fit, to_natural)
    cdef int rows = 0, columns = 0
    cdef double by_rows, by_columns, enough
    cdef bint many, grow_rows, grow_columns
    while True:
        now = pilot.probabilities(rows, columns)
        by_rows = CAUTION * abs(pilot.probabilities(rows + 1, columns) - now).max()
        by_columns = CAUTION * abs(pilot.probabilities(rows, columns + 1) - now).max()
        many = SIZES[rows] * SIZES[columns] * pilot.kinds > MANY_COMPONENTS
        enough = fmax(LOOSE_TOLERANCE if many else TOLERANCE, fmax(by_rows, by_columns) / 5)
        grow_rows = by_rows > enough and rows + 2 < LEVELS
        grow_columns = by_columns > enough and columns + 2 < LEVELS
        if isnan(by_rows + by_columns) or not (grow_rows or grow_columns):
            break
        rows, columns = rows + grow_rows, columns + grow_columns
    return pilot.rule(rows, columns), pilot.rule(rows + 1, columns + 1), by_rows + by_columns
