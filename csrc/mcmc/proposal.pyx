"""A mixture of multivariate t distributions that learns from weighted draws."""

cimport cython
cimport numpy as cnp
from libc cimport math
from libc.math cimport INFINITY, M_PI
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

from ..random.chunks cimport CHUNK, VECTORS, Parameter, draw_words, open_uniform, view
from ..random.draw_gamma cimport fill_gamma
from ..simd.elementary cimport exp, log
from ..simd.lanes cimport (
    WIDTH, Bits, Mask, Slot, absolute, any_lane, first_lanes, lane_sum, load, load_up_to, maximum,
    minimum, root, splat, store, store_up_to, where,
)
from ..special.log_gamma cimport log_rising_factorial
from .linear cimport LOWER, add_gram, cholesky, dot, invert_lower, multiply, row, vectors
from .rows cimport LANES, fill_normal

import numpy as np

cnp.import_array()

cdef enum:
    BLOCK = 248  # points at once; a power of two would put all the rows in one set of the cache

cdef double NEW_SHARE = 0.1
cdef double LEAST_SHARE = 0.002  # EM would starve a component in a thin tail, which bounds weights


cdef Matrix matrix_of(array) except *:
    # A view of a contiguous array of doubles, with all its axes after the first as the columns.
    cdef cnp.ndarray given = <cnp.ndarray?>array
    if cnp.PyArray_TYPE(given) != cnp.NPY_DOUBLE or not cnp.PyArray_IS_C_CONTIGUOUS(given):
        raise ValueError("the array must hold doubles in C order")
    cdef Py_ssize_t rows = given.shape[0] if given.ndim > 1 else 1
    return Matrix(<double*>given.data, rows, cnp.PyArray_SIZE(given) // max(rows, 1))


cdef double finite_median(const double* x, Py_ssize_t n) except? -1 nogil:
    # It is 0 if no value is finite.
    cdef vector[double] kept
    cdef Py_ssize_t k
    kept.reserve(n)
    for k in range(n):
        if math.isfinite(x[k]):
            kept.push_back(x[k])
    if kept.empty():
        return 0.0
    nth_element(kept.begin(), kept.begin() + kept.size() // 2, kept.end())
    return kept[kept.size() // 2]


cdef double sum_of(const vector[double]& values) noexcept nogil:
    cdef double total = 0.0
    cdef size_t k
    for k in range(values.size()):
        total += values[k]
    return total


cdef int assign(vector[double]& to, array) except -1:
    flat = np.ascontiguousarray(array, float).reshape(-1)
    cdef Matrix given = matrix_of(flat)
    to.assign(given.values, given.values + given.columns)
    return 0


cdef array_of(vector[double]& values, shape):
    cdef cnp.npy_intp size = values.size()
    return cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_DOUBLE, values.data()).reshape(shape)


@cython.final
cdef class Proposal:
    """Component k is `centres[k] + scales[k] @ t`, for a standard t with `df` degrees of freedom.

    Points are the columns of an array.
    """

    def __init__(self, shares, centres, scales, double df):
        self.count, self.d, self.df = len(centres), len(centres[0]), df
        assign(self.shares, shares)
        assign(self.centres, centres)
        assign(self.roots, np.linalg.qr(np.swapaxes(scales, 1, 2), "r").swapaxes(1, 2))
        self.refresh()

    def __reduce__(self):
        centres = array_of(self.centres, (self.count, self.d)).copy()
        return Proposal, (array_of(self.shares, -1).copy(), centres, self.scales, self.df)

    @property
    def scales(self):
        return array_of(self.roots, (self.count, self.d, self.d)).copy()

    def copy(self, double df):
        """The same components, with these degrees of freedom."""
        cdef Proposal other = Proposal.__new__(Proposal)
        other.count, other.d, other.df = self.count, self.d, df
        other.shares, other.centres = self.shares, self.centres
        other.roots = self.roots
        other.refresh()
        return other

    def log_density(self, points):
        cdef Matrix given = matrix_of(points)
        cdef Matrix out = matrix_of(found := np.empty(given.columns))
        with nogil:
            self.evaluate(given, out.values, NULL)
        return found

    def refit(self, points, weights):
        """One step of weighted EM (Cappé, Douc, Guillin, Marin and Robert 2008), in place."""
        cdef Matrix given = matrix_of(points), own = matrix_of(weights)
        with nogil:
            self.fit(given, own.values)

    def extend(self, point):
        """Adds a component, at a point that the others cover too thinly."""
        self.add_component(matrix_of(point := np.array(point)).values, 1)

    cdef Matrix root_of(self, Py_ssize_t k) noexcept nogil:
        return Matrix(&self.roots[k * self.d * self.d], self.d, self.d)

    cdef int refresh(self) except -1 nogil:
        # Derives the inverses and the peaks from the other attributes.
        cdef Py_ssize_t i, k, d = self.d
        cdef double constant = log_rising_factorial(splat(0.5 * self.df), splat(0.5 * d))[0]
        cdef double total = sum_of(self.shares)
        self.inverses.resize(self.roots.size())
        self.log_peaks.assign(self.count, constant - 0.5 * d * math.log(self.df * M_PI))
        for k in range(self.count):
            invert_lower(self.root_of(k), &self.inverses[k * d * d])
            self.log_peaks[k] += math.log(self.shares[k] / total)
            for i in range(d):
                self.log_peaks[k] -= math.log(math.fabs(self.roots[(k * d + i) * d + i]))
        return 0

    cdef int draw(self, Stream* stream, Matrix out) except -1 nogil:
        cdef Lanes[VECTORS] widths
        cdef Bits[VECTORS] words
        cdef Lanes offset, half = splat(self.df / 2)
        cdef Parameter[2] shape_and_rate = [view(&half, 0), view(&half, 0)]
        cdef Py_ssize_t i, k, v, n, first = 0, d = self.d
        cdef vector[double] normals = vector[double]((d + 1) * min(out.columns, BLOCK) + CHUNK)
        cdef vector[double] turned = vector[double](d * min(out.columns, BLOCK))
        cdef double below, total = sum_of(self.shares)
        cdef Slot* place
        cdef Mask owned
        while first < out.columns:
            n, below = min(out.columns - first, <Py_ssize_t>BLOCK), 0.0
            fill_normal(stream, <Slot*>normals.data(), d * n // LANES)
            fill_gamma(stream, widths, n, shape_and_rate)
            draw_words(stream, words, n)
            for v in range(n // WIDTH):
                widths[v] = 1.0 / root(widths[v])
            # Each component overwrites the points whose tickets are past the earlier shares.
            for k in range(self.count):
                multiply(self.root_of(k), LOWER, normals.data(), n, turned.data())
                for v in range(n // WIDTH):
                    owned = total * open_uniform(words[v]) > below
                    for i in range(d if any_lane(owned) else 0):
                        place = <Slot*>(row(&out, i) + first) + v
                        offset = load(&turned[i * n + v * WIDTH]) * widths[v]
                        place[0] = where(owned, self.centres[k * d + i] + offset, place[0])
                below += self.shares[k]
            first += n
        return 0

    cdef void standardize(
        self, Py_ssize_t k, const double* points, Py_ssize_t stride, Py_ssize_t n, double* work
    ) noexcept nogil:
        # `work` has 2 d + 1 rows, padded to whole vectors. The first d get the points in the units
        # of component k, and the next one their squared distances from it.
        cdef Py_ssize_t i, v, d = self.d, width = vectors(n) * WIDTH
        cdef double* shifted = work + (d + 1) * width
        cdef Lanes own, total
        for i in range(d):
            for v in range(vectors(n)):
                own = load_up_to(points + i * stride + v * WIDTH, n - v * WIDTH)
                store(shifted + i * width + v * WIDTH, own - self.centres[k * d + i])
        multiply(Matrix(&self.inverses[k * d * d], d, d), LOWER, shifted, width, work)
        for v in range(vectors(n)):
            total = splat(0.0)
            for i in range(d):
                own = load(work + i * width + v * WIDTH)
                total += own * own
            store(work + d * width + v * WIDTH, total)

    cdef Lanes log_component(self, Py_ssize_t k, Lanes distance) noexcept nogil:
        return self.log_peaks[k] - 0.5 * (self.df + self.d) * log(1.0 + distance * (1.0 / self.df))

    cdef int evaluate(self, Matrix points, double* out, double* nearest) except -1 nogil:
        cdef Lanes[VECTORS] tops, totals, least
        cdef Lanes distance, own, ratio
        cdef Py_ssize_t k, v, n, first = 0, d = self.d
        cdef vector[double] work = vector[double]((2 * d + 1) * min(points.columns + WIDTH, BLOCK))
        while first < points.columns:
            n = min(points.columns - first, <Py_ssize_t>BLOCK)
            for k in range(self.count):
                self.standardize(k, points.values + first, points.columns, n, work.data())
                for v in range(vectors(n)):
                    distance = load(&work[(d * vectors(n) + v) * WIDTH])
                    own = self.log_component(k, distance)
                    if k == 0:
                        tops[v], totals[v], least[v] = own, splat(1.0), distance
                        continue
                    # The sum is kept in units of its largest term.
                    ratio = exp(-absolute(own - tops[v]))
                    totals[v] = where(own > tops[v], totals[v] * ratio + 1.0, totals[v] + ratio)
                    tops[v], least[v] = maximum(own, tops[v]), minimum(distance, least[v])
            for v in range(vectors(n)):
                own = tops[v] + log(totals[v]) if self.count > 1 else tops[v]
                store_up_to(out + first + v * WIDTH, n - v * WIDTH, own)
                if nearest:
                    store_up_to(nearest + first + v * WIDTH, n - v * WIDTH, least[v])
            first += n
        return 0

    cdef int fit(self, Matrix points, const double* weights) except -1 nogil:
        cdef vector[double] log_densities = vector[double](points.columns)
        cdef Py_ssize_t k
        self.evaluate(points, log_densities.data(), NULL)
        for k in range(self.count):
            self.shares[k] = self.fit_component(k, points, weights, log_densities.data())
        cdef double least = sum_of(self.shares) * min(LEAST_SHARE, 0.1 / self.count)
        for k in range(self.count):
            self.shares[k] = max(self.shares[k], least)
        return self.refresh()

    cdef double fit_component(
        self, Py_ssize_t k, Matrix points, const double* weights, const double* log_densities
    ) except -1 nogil:
        # Moves the centre and the root, and returns the weight that the component claims.
        cdef Py_ssize_t i, j, v, n, left, first = 0, d = self.d
        cdef vector[double] work = vector[double]((2 * d + 1) * BLOCK)
        cdef vector[double] moments = vector[double]((d + 1) * (d + 1))  # of (t, 1), weighted
        cdef Lanes claim, factor, claims = splat(0.0), squares = splat(0.0)
        cdef Slot* own
        while first < points.columns:
            n = min(points.columns - first, <Py_ssize_t>BLOCK)
            self.standardize(k, points.values + first, points.columns, n, work.data())
            for v in range(vectors(n)):
                own, j, left = <Slot*>work.data() + v, first + v * WIDTH, n - v * WIDTH
                claim = self.log_component(k, own[d * vectors(n)])
                claim = exp(claim - load_up_to(log_densities + j, left))
                claim = first_lanes(claim * load_up_to(weights + j, left), left)
                claims, squares = claims + claim, squares + claim * claim
                factor = root(claim * (self.df + d) / (self.df + own[d * vectors(n)]))
                own[d * vectors(n)] = splat(1.0)
                for i in range(d + 1):
                    own[i * vectors(n)] = own[i * vectors(n)] * factor
            add_gram(Matrix(work.data(), d + 1, vectors(n) * WIDTH), moments.data())
            first += n

        cdef double total = lane_sum(claims), pull = moments.back()
        if not total > 1e-100:
            return 0.0
        # The old values count as 2 d draws, so a few heavy weights cannot collapse the component.
        cdef double trust = 1.0 / (1.0 + 2 * d * lane_sum(squares) / (total * total))
        cdef double* sums = &moments[d * (d + 1)]
        cdef vector[double] room = vector[double](2 * d * d)
        cdef Matrix spread = Matrix(room.data(), d, d), old = self.root_of(k)
        for i in range(d):
            self.centres[k * d + i] += trust / pull * dot(row(&old, i), sums, d)
            for j in range(d):
                row(&spread, i)[j] = (1.0 - trust) * (i == j) + trust / total * (
                    moments[i * (d + 1) + j] - trust * (2.0 - trust) * sums[i] * sums[j] / pull
                )
        if cholesky(&spread):
            multiply(old, LOWER, spread.values, d, &room[d * d])
            memcpy(old.values, &room[d * d], d * d * sizeof(double))
        return total

    cdef int add_component(self, const double* point, Py_ssize_t stride) except -1 nogil:
        # It has the shape of the nearest component, widened if that one is far away.
        cdef Py_ssize_t i, k, nearest = 0, d = self.d
        cdef vector[double] work = vector[double]((2 * d + 1) * WIDTH)
        cdef double least = INFINITY
        for k in range(self.count):
            self.standardize(k, point, stride, 1, work.data())
            if work[d * WIDTH] < least:
                least, nearest = work[d * WIDTH], k
        self.shares.push_back(sum_of(self.shares) * NEW_SHARE / (1.0 - NEW_SHARE))
        for i in range(d):
            self.centres.push_back(point[i * stride])
        for i in range(nearest * d * d, (nearest + 1) * d * d):
            self.roots.push_back(self.roots[i] * max(1.0, math.sqrt(least / d) / 2))
        self.count += 1
        return self.refresh()

    cdef int fit_to_chains(
        self, Matrix points, const double* log_densities, Py_ssize_t more
    ) except -1 nogil:
        # Refits to a posterior's own draws, with `more` components where it is thinnest. The draws
        # that it covers thinly weigh more, since a chain that proposes from it sticks there.
        cdef vector[double] ratios = vector[double](points.columns)
        cdef Py_ssize_t k, number, thinnest
        cdef double median
        for number in range(more + 3):
            self.evaluate(points, ratios.data(), NULL)
            thinnest = 0
            for k in range(points.columns):
                ratios[k] = log_densities[k] - ratios[k]
                thinnest = k if ratios[k] > ratios[thinnest] else thinnest
            if 0 < number <= more:
                self.add_component(points.values + thinnest, points.columns)
            median = finite_median(ratios.data(), points.columns)
            for k in range(points.columns):
                ratios[k] = math.exp(min(max(ratios[k] - median, 0.0), 8.0) / 2)
            self.fit(points, ratios.data())
        return 0
