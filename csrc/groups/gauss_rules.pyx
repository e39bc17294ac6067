"""Gauss rules for discrete distributions, and the search for the size that a rule needs."""

from libc.math cimport fmax, isnan, sqrt
from libcpp.vector cimport vector

import numpy as np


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


def gauss_rules(points, weights, Py_ssize_t size):
    """The nodes and weights of a Gauss rule for each row of `weights` (Golub and Welsch).

    `points` has the same shape, and sorted rows. Each rule's weights sum to 1.
    """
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


def refine(change, tolerance, int levels):
    """The levels along two axes at which a product rule has settled, and its error there.

    `change(at, to)` is how far the answers move between two pairs of levels. An axis is refined
    while its next level moves them by more than `tolerance(at)`, unless the other axis has five
    times that error. The last level only checks the one before it. A NaN ends the search.
    """
    cdef int first = 0, second = 0
    cdef double along_first, along_second, enough
    cdef bint grow_first, grow_second
    while True:
        along_first = change((first, second), (first + 1, second))
        along_second = change((first, second), (first, second + 1))
        enough = fmax(tolerance((first, second)), fmax(along_first, along_second) / 5)
        grow_first = along_first > enough and first + 2 < levels
        grow_second = along_second > enough and second + 2 < levels
        if isnan(along_first + along_second) or not (grow_first or grow_second):
            return first, second, along_first + along_second
        first, second = first + grow_first, second + grow_second
