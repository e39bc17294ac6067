# The covariance that shapes the moves, and its fit to draws and their gradients.

from libc.math cimport INFINITY, fabs, hypot, log, sqrt
from libcpp.vector cimport vector

from ..optimize.arena cimport Arena, take
from ..simd.lanes cimport Lanes, Slot, splat
from ..tape.columns cimport as_columns
from .linear cimport (
    PLAIN, TRANSPOSED, Matrix, add_multiple, cholesky, dot, gram, new_matrix, product, rescale, row,
    transposed,
)
from .proposal cimport matrix_of
from .rows cimport PARTS


cdef enum:
    MOST_DENSE = 40  # in more dimensions, only the directions that need it get an axis
    FIRST_RANK = 16, MOST_RANK = 128

cdef enum Power:
    WHOLE
    ROOT
    INVERSE_ROOT

cdef double RIDGE = 1e-13  # keeps a covariance of too few draws invertible


cdef Matrix* principal_axes(
    Arena* arena, const Matrix* a, bint symmetric, double* singular_values
) except NULL with gil:
    # The left singular vectors of a finite square matrix, as rows, by NumPy's LAPACK.
    cdef Py_ssize_t i
    vectors, values, _ = np.linalg.svd(
        as_columns(a.values, a.rows, a.rows, a.rows), hermitian=symmetric
    )
    for i, value in enumerate(values.tolist()):
        singular_values[i] = value
    cdef Matrix found = matrix_of(vectors := np.ascontiguousarray(vectors))
    return transposed(arena, &found)


cdef Matrix* ridged_factor(Arena* arena, const Matrix* x) except NULL nogil:
    # The Cholesky factor of x @ x.T, with the least ridge that rounding allows.
    cdef double ridge = RIDGE * dot(x.values, x.values, x.rows * x.columns) + 1e-100
    cdef Matrix* factor
    cdef Py_ssize_t i
    while True:
        factor = gram(arena, x)
        for i in range(x.rows):
            row(factor, i)[i] += ridge
        if cholesky(factor) or not ridge < INFINITY:
            return factor
        ridge *= 100.0


cdef Matrix* geometric_mean(
    Arena* arena, const Matrix* x, const Matrix* gradients, double* variances
) except NULL nogil:
    # The axes and the variances of the matrix M with M cov(gradients) M = cov(x). With Cholesky
    # factors X and G, and X' G = V S U', it is X V S^-1 V' X'.
    cdef Matrix* factor = ridged_factor(arena, x)
    cdef Matrix* mixed = product(arena, factor, TRANSPOSED, ridged_factor(arena, gradients))
    cdef Matrix* turn = principal_axes(arena, mixed, False, variances)
    cdef Py_ssize_t i
    for i in range(x.rows):
        rescale(row(turn, i), 1.0 / sqrt(variances[i] + 1e-200), x.rows)
    mixed = product(arena, factor, PLAIN, transposed(arena, turn))
    return principal_axes(arena, gram(arena, mixed), True, variances)


cdef void orthonormalize(Matrix* basis) noexcept nogil:
    # Gram and Schmidt's method, twice over. A row that depends on the earlier ones is dropped.
    cdef Py_ssize_t i, j, _, kept = 0, d = basis.columns
    cdef double length = 0.0
    cdef double* own
    for i in range(basis.rows):
        own = row(basis, kept)
        for j in range(d):
            own[j] = row(basis, i)[j]
        for _ in range(2):
            for j in range(kept):
                add_multiple(own, -dot(own, row(basis, j), d), row(basis, j), d)
            length = sqrt(dot(own, own, d))
            rescale(own, 1.0 / length, d)
        kept += length > 0.5
    basis.rows = kept


cdef Matrix* leading_directions(Arena* arena, const Matrix* x, Py_ssize_t count) except NULL nogil:
    # Orthonormal rows near the leading principal axes of the columns, by subspace iteration.
    cdef Matrix* points = transposed(arena, x)
    cdef Matrix* basis = new_matrix(arena, count, x.rows)
    cdef Py_ssize_t k
    for k in range(count):
        add_multiple(row(basis, k), 1.0, row(points, k * (points.rows // count)), x.rows)
    for k in range(2):
        basis = product(arena, product(arena, basis, PLAIN, x), PLAIN, points)
        orthonormalize(basis)
    return basis


@cython.final
cdef class Metric:
    """S (1 + U' (diag(variances) - 1) U) S, with the `scales` in S and orthonormal `axes` in U."""

    cdef Py_ssize_t d, rank
    cdef vector[double] scales, variances
    cdef vector[double] axes  # rows of zeros fill them up to a multiple of 4
    cdef vector[double] factors  # for each axis and each Power, that of its variance less 1

    def __init__(self, Py_ssize_t d):
        self.d = d
        self.scales.assign(d, 1.0)

    cdef int keep_axes(
        self, const Matrix* axes, const double* variances, double least
    ) except -1 nogil:
        # Takes the axes whose log variance is `least` or more from 0. NULL stands for none.
        cdef Py_ssize_t i, k
        self.axes.clear()
        self.variances.clear()
        self.factors.clear()
        for k in range(axes.rows if axes else 0):
            if variances[k] > 0 and fabs(log(variances[k])) >= least:
                self.variances.push_back(variances[k])
                self.factors.push_back(variances[k] - 1.0)
                self.factors.push_back(sqrt(variances[k]) - 1.0)
                self.factors.push_back(1.0 / sqrt(variances[k]) - 1.0)
                for i in range(self.d):
                    self.axes.push_back(row(axes, k)[i])
        self.rank = self.variances.size()
        self.axes.resize((self.rank + 3) // 4 * 4 * self.d)
        self.factors.resize((self.rank + 3) // 4 * 12)
        return 0

    cdef void stretch(self, Power power, Slot* x) noexcept nogil:
        # Multiplies by a power of the middle matrix. Four axes at a time hide the latency.
        cdef Py_ssize_t i, j, v, d = self.d
        cdef const double* axes
        cdef const double* factors
        cdef Lanes a, b, c, e, own
        for j in range((self.rank + 3) // 4):
            axes, factors = &self.axes[4 * j * d], &self.factors[12 * j + <int>power]
            for v in range(PARTS):
                a = b = c = e = splat(0.0)
                for i in range(d):
                    own = x[i * PARTS + v]
                    a, b = a + own * axes[i], b + own * axes[d + i]
                    c, e = c + own * axes[2 * d + i], e + own * axes[3 * d + i]
                a, b, c, e = a * factors[0], b * factors[3], c * factors[6], e * factors[9]
                for i in range(d):
                    x[i * PARTS + v] = x[i * PARTS + v] + a * axes[i] + b * axes[d + i] + (
                        c * axes[2 * d + i] + e * axes[3 * d + i]
                    )

    cdef root(self):
        # A (d, d) array whose product with its transpose is the covariance.
        axes = as_columns(self.axes.data(), self.rank, self.d, self.d)
        middle = axes.T * (np.sqrt(self.variances) - 1) @ axes + np.eye(self.d)
        return np.reshape(self.scales, (-1, 1)) * middle

    cdef int fit_to_root(self, Arena* arena, Matrix given) except -1 nogil:
        cdef Matrix* root = new_matrix(arena, self.d, self.d)
        cdef double* sds = take(arena, self.d)
        cdef Py_ssize_t i, j
        for i in range(self.d):
            self.scales[i] = 0.0
            for j in range(self.d):
                self.scales[i] = hypot(self.scales[i], row(&given, i)[j])
            add_multiple(row(root, i), 1.0 / self.scales[i], row(&given, i), self.d)
        root = principal_axes(arena, root, False, sds)
        for i in range(self.d):
            sds[i] *= sds[i]
        return self.keep_axes(root, sds, 0.0)

    cdef int fit_to_gradients(self, Arena* arena, Matrix* x, Matrix* gradients) except -1 nogil:
        # The geometric mean of the draws' covariance and the inverse of the gradients'. Both are
        # centred, with a column for each draw, and are overwritten. This minimizes the Fisher
        # divergence from a normal, as nutpie does, and any d + 1 draws of a normal make it exact.
        cdef Py_ssize_t i, d = self.d, n = x.columns
        cdef Matrix* sums = new_matrix(arena, d, n)
        cdef double scale
        for i in range(d):
            scale = dot(row(x, i), row(x, i), n) / dot(row(gradients, i), row(gradients, i), n)
            self.scales[i] = sqrt(sqrt(scale)) if 0 < scale < INFINITY else self.scales[i]
            rescale(row(x, i), 1.0 / self.scales[i], n)
            rescale(row(gradients, i), self.scales[i], n)
            add_multiple(row(sums, i), 1.0, row(x, i), n)
            add_multiple(row(sums, i), 1.0, row(gradients, i), n)
        if not dot(sums.values, sums.values, d * n) < 1e100:
            return self.keep_axes(NULL, NULL, 0.0)

        cdef Py_ssize_t limit = min(d, <Py_ssize_t>MOST_RANK, n // 4)
        cdef Py_ssize_t rank = min(max(<Py_ssize_t>FIRST_RANK, self.rank + 8), limit)
        cdef double* variances = take(arena, d)
        cdef Matrix* basis
        cdef Matrix* axes
        while d > MOST_DENSE and d > min(2 * rank, limit):
            # The diagonal is right just in the directions where x + gradient is 0.
            basis = leading_directions(arena, sums, rank)
            if not basis.rows:
                return self.keep_axes(NULL, NULL, 0.0)
            axes = geometric_mean(
                arena, product(arena, basis, PLAIN, x), product(arena, basis, PLAIN, gradients),
                variances,
            )
            self.keep_axes(product(arena, axes, PLAIN, basis), variances, 0.6)
            if rank == limit or self.rank < 0.8 * rank:
                return 0
            rank = min(2 * rank, limit)
        axes = geometric_mean(arena, x, gradients, variances)
        return self.keep_axes(axes, variances, 0.2 if d <= MOST_DENSE else 0.6)

    cdef int fit_to_draws(self, Arena* arena, Matrix* x) except -1 nogil:
        # The covariance of centred draws, which are overwritten. Correlations are shrunk a little.
        cdef Py_ssize_t i, k, d = self.d, n = x.columns
        cdef double* variances = take(arena, d)
        cdef double scale, least = 0.01
        for i in range(self.rank):
            least = min(least, self.variances[i])
        for i in range(d):
            scale = sqrt(dot(row(x, i), row(x, i), n) / n)
            self.scales[i] = scale if 0 < scale < INFINITY else self.scales[i] / 10
            for k in range(n):
                row(x, i)[k] = row(x, i)[k] / scale if 0 < scale < INFINITY else 0.0
        cdef Matrix* axes = principal_axes(arena, gram(arena, x), True, variances)
        for i in range(d):
            variances[i] = variances[i] / n + 50.0 * least * (<double>d / (d + n)) ** 2
        return self.keep_axes(axes, variances, 0.0)
