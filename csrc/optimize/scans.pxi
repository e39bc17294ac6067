# Scans of the log density, each of which offers starts for a local search.

cimport cython
from libc.math cimport INFINITY, M_PI, cos, fabs, fmax, fmin, pow, sin, sinh, sqrt

from .arena cimport Arena, release, take
from .quasi_random cimport logit, uniform

cdef enum:
    BATCH = 32
    LONGEST_RAY = 160
    LONGEST_LINE = 4096
    MOST_STARTS = 128

# How far a scan goes in a log or a logit, where users' formulas soon lose all their digits.
cdef double FAR_LOG = 12.0
cdef double RAY_LENGTH = 600.0  # in sds
cdef double LEVEL = 0.01  # a smaller change from one point to the next counts as level
cdef double BULK = 3.0  # a NaN before a ray has fallen this far below the mode is an error


# The highest of the points that a scan has offered as starts.
cdef struct Shortlist:
    int d, count, capacity
    double* values  # the highest first
    double** points


cdef int allocate(Shortlist* starts, Arena* arena, int d, int most) except -1 nogil:
    cdef double* rows = take(arena, most * d)
    cdef int k
    starts.d, starts.values, starts.points = d, take(arena, most), <double**>take(arena, most)
    for k in range(most):
        starts.points[k] = rows + k * d
    return 0


cdef void clear(Shortlist* starts, int capacity) noexcept nogil:
    starts.count, starts.capacity = 0, capacity


cdef void offer(
    Shortlist* starts, double value, const double* origin, const double* direction, double step
) noexcept nogil:
    # Offers the point origin + step * direction.
    cdef int i, k = min(starts.count, starts.capacity - 1)
    cdef double* point = starts.points[k]
    if not value > (starts.values[k] if k < starts.count else -INFINITY):
        return
    starts.count = k + 1
    while k and starts.values[k - 1] < value:
        starts.values[k], starts.points[k] = starts.values[k - 1], starts.points[k - 1]
        k -= 1
    starts.values[k], starts.points[k] = value, point
    for i in range(starts.d):
        point[i] = origin[i] + step * direction[i]


cdef bint is_shoulder(const double* value, double top) noexcept nogil:
    # Whether a ray flattens here: the drop below `top` grows by a much smaller factor in the step
    # to this value than in the steps before and after.
    cdef const double* before = value - 2
    cdef double[3] growth
    cdef int k
    if not (top - before[0] > BULK and value[1] > -INFINITY):
        return False
    for k in range(3):
        growth[k] = (top - before[k + 1]) / (top - before[k])
    return growth[1] < 0.8 * min(growth[0], growth[2], 2.5)


@cython.final
cdef class Scanner:
    """`guesses` holds the rough centre and spread of the prior along each coordinate."""

    cdef Objective objective
    cdef int d
    cdef Shortlist starts  # each scan offers its starts here
    cdef double* centres  # of the priors, roughly
    cdef double* spreads
    cdef double* scales  # of the logistic distributions that stand in for the priors
    cdef const double* generators

    cdef Arena arena
    cdef double* rows  # room for BATCH points or directions
    cdef double* values
    cdef double* reach
    cdef Py_ssize_t drawn  # the number of quasi-random points so far

    def __init__(self, Objective objective, guesses):
        cdef int i, d = objective.d
        self.objective, self.d = objective, d
        allocate(&self.starts, &self.arena, d, MOST_STARTS)
        self.centres, self.spreads = take(&self.arena, d), take(&self.arena, d)
        self.scales, self.reach = take(&self.arena, d), take(&self.arena, d)
        self.rows, self.values = take(&self.arena, BATCH * d), take(&self.arena, BATCH * BATCH)
        for i in range(d):
            self.centres[i], self.spreads[i] = guesses[i]
            if objective.high[i] - objective.low[i] < INFINITY:
                self.scales[i] = fmin(self.spreads[i], 1.0)  # at 1 the parameter is uniform
            else:
                self.scales[i] = 0.8 * self.spreads[i]  # half as wide again as the prior

    def __dealloc__(self):
        release(self.arena)

    cdef int around_centre(self) except -1 nogil:
        # The priors' centre, and up to six points two spreads from it.
        cdef int i, k, d = self.d, pairs = min(d, 3)
        cdef double offset
        for k in range(pairs):
            self.find_direction(k, pairs, self.reach)
            for i in range(d):
                offset = 2 * sqrt(d) * self.spreads[i] * self.reach[i]
                self.rows[i] = self.centres[i]
                self.rows[(2 * k + 1) * d + i] = self.centres[i] + offset
                self.rows[(2 * k + 2) * d + i] = self.centres[i] - offset
        return self.offer_rows(2 * pairs + 1)

    cdef int at_any_distance(self, bint far) except -1 nogil:
        # Points at distances of many magnitudes, for a density that is 0 near the centre.
        cdef double[4] shares = [0.05, 0.2, 1.0, 1.0]
        cdef double log_reach
        cdef int i, k
        for k in range(8192):
            for i in range(self.d):
                if self.objective.is_bounded(i):
                    log_reach = 7.3 if far else 4.0
                else:
                    log_reach = 700.0 if far else 30.0
                self.rows[k % BATCH * self.d + i] = self.centres[i] + self.spreads[i] * sinh(
                    log_reach * shares[k % 4] * (2 * uniform(self.generators[i], k) - 1)
                )
            if (k + 1) % BATCH == 0:
                self.offer_rows(BATCH)
        return 0

    cdef int over_priors(self, const Maximum* mode, int count) except -1 nogil:
        # Quasi-random points from the priors. Given a mode, each point takes only two coordinates
        # from the priors, such as a frequency and its phase, and the others from the mode.
        cdef int i, k, first, second, d = self.d
        cdef double* point
        for k in range(count):
            point, first, second = self.rows + k % BATCH * d, k % d, k // d % d
            for i in range(d):
                if mode and i != first and i != second:
                    point[i] = mode.point[i]
                else:
                    point[i] = self.centres[i] + self.scales[i] * logit(
                        uniform(self.generators[i], self.drawn + k)
                    )
            if (k + 1) % BATCH == 0:
                self.offer_rows(BATCH)
        self.drawn += count
        return 0

    cdef int along_rays(self, const Maximum* mode, int pairs, int length) except -1 nogil:
        # Rays from a mode, in `pairs` of opposite directions among its own axes and both ways along
        # each coordinate. Each has `length` points, evenly spaced in the log of the distance.
        cdef double[LONGEST_RAY] radii
        cdef double* direction
        cdef double ratio = pow(RAY_LENGTH, 1.0 / (length - 1))
        cdef int i, k, ray, waiting = 0, d = self.d
        cdef int count = pairs + (d if d > 1 else 0), most = min(BATCH, BATCH * BATCH // length)
        for k in range(length):
            radii[k] = ratio * radii[k - 1] if k else 1.0
        self.limit_reach(mode)
        for k in range(count):
            direction = self.rows + waiting * d
            if k < pairs:
                self.find_direction(k, pairs, direction + d)
                apply(d, mode.axes, True, direction + d, direction)
            else:
                for i in range(d):
                    direction[i] = mode.sds[i] if i == k - pairs else 0.0
            for i in range(d):
                direction[d + i] = -direction[i]
            waiting += 2
            if waiting + 2 > most or k == count - 1:
                self.objective.along(
                    Lines(mode.point, self.rows, waiting, &radii[0], length, self.reach),
                    self.values,
                    NULL,
                )
                for ray in range(waiting):
                    self.read_ray(
                        mode, self.rows + ray * d, radii, self.values + ray * length, length
                    )
                waiting = 0
        return 0

    cdef int along_coordinate(self, const Maximum* mode, int i, int length) except -1 nogil:
        # Moves one coordinate of a mode through evenly spaced quantiles of its prior, and offers
        # the local maxima other than the mode's own.
        cdef Arena arena = NULL
        cdef double* steps = take(&arena, 2 * length + 2)
        cdef double* values = steps + length + 1  # with -inf on each side
        cdef double inner, shift = 0.1 + 0.8 * uniform(self.generators[0], self.drawn)
        cdef int k, outwards
        for k in range(self.d):
            self.rows[k] = k == i
        for k in range(length):
            steps[k] = self.scales[i] * logit((k + shift) / length)
            steps[k] += self.centres[i] - mode.point[i]
        self.limit_reach(mode)
        steps[length] = values[length] = -INFINITY
        try:
            self.objective.along(
                Lines(mode.point, self.rows, 1, &steps[0], length, self.reach), values, NULL
            )
            for k in range(length):
                outwards, inner = 1 if steps[k] > 0 else -1, mode.log_density
                if 0 <= k - outwards < length and outwards * steps[k - outwards] > 0:
                    inner = values[k - outwards]
                if values[k] > inner + LEVEL and values[k] >= values[k + outwards]:
                    offer(&self.starts, values[k], mode.point, self.rows, steps[k])
        finally:
            release(arena)
        return 0

    cdef int at_landmark(self, const Maximum* mode, int i, double u) except -1 nogil:
        # The point at which a mode would lie if coordinate i were held at u.
        cdef double sds = fmax(-10.0, fmin((u - mode.point[i]) / mode.sds[i], 10.0))
        cdef int k, d = self.d
        for k in range(d):
            self.rows[d + k] = sds * (mode.axes[k * d + i] / mode.sds[i])
        apply(d, mode.axes, True, self.rows + d, self.rows)
        for k in range(d):
            self.rows[k] = u if k == i else mode.point[k] + self.rows[k]
        return self.offer_rows(1)

    cdef int keeps_digits(self, const Maximum* mode, const double* point) except -1 nogil:
        # Whether the formula stays precise from the mode to a point. If not, a rise is rounding.
        cdef double share
        cdef bint far = False
        cdef int i, k, d = self.d
        for i in range(d):
            far |= fabs(point[i] - self.centres[i]) > 6 * fmin(
                self.scales[i], 1.0 if self.objective.is_bounded(i) else INFINITY
            )
        if not far:
            return True
        for k in range(BATCH):
            share = pow(0.01, k / (BATCH - 1.0))
            for i in range(d):
                self.rows[k * d + i] = share * (point[i] - mode.point[i])
        rounding_along(self.objective, mode.point, self.rows, BATCH, self.values)
        for k in range(BATCH):
            if self.values[k] >= 1:
                return False
        return True

    cdef int offer_rows(self, int count) except -1 nogil:
        cdef int k
        self.objective.at(self.rows, count, self.values)
        for k in range(count):
            offer(&self.starts, self.values[k], self.objective.zeros, self.rows + k * self.d, 1.0)
        return 0

    cdef void find_direction(self, int k, int pairs, double* unit) noexcept nogil:
        # Number k of so many unit vectors, which with their opposites are evenly spread.
        cdef double length, angle = M_PI * (k + 0.5) / pairs
        cdef int i
        if self.d <= 2:
            for i in range(self.d):
                unit[i] = cos(angle) if i else sin(angle)
            return
        if self.d == 3:  # a Fibonacci spiral over a hemisphere
            unit[2], angle = (k + 0.5) / pairs, k * M_PI * (3 - sqrt(5.0))
            length = sqrt(1 - unit[2] * unit[2])
            unit[0], unit[1] = length * cos(angle), length * sin(angle)
            return
        for i in range(self.d):
            unit[i] = logit(uniform(self.generators[i], k))
        length = sqrt(dot(self.d, unit, unit))
        for i in range(self.d):
            unit[i] /= length

    cdef void limit_reach(self, const Maximum* mode) noexcept nogil:
        cdef int i
        for i in range(self.d):
            self.reach[i] = INFINITY
            if self.objective.is_bounded(i):
                self.reach[i] = fmin(fmax(FAR_LOG, 5 * mode.sds[i]), 4 * FAR_LOG)

    cdef int read_ray(
        self, const Maximum* mode, const double* direction, const double* radii,
        const double* values, int length,
    ) except -1 nogil:
        # Offers each point at which the density has stopped falling, before it falls again, and
        # each shoulder, which may be the flank of a narrow mode that the ray passes by.
        cdef Arena arena = NULL
        cdef double* point
        cdef int i, r = 0
        while r < length - 1 and values[r] > mode.log_density - BULK:
            r += 1
        if r and values[r] == -INFINITY:
            point = take(&arena, self.d)
            try:
                for i in range(self.d):
                    point[i] = radii[r] * direction[i]
                    point[i] += mode.point[i] if fabs(point[i]) <= self.reach[i] else INFINITY
                self.objective.strictly_at(point)  # raises if the -inf stood for a NaN
            finally:
                release(arena)
        for r in range(1, length):
            if values[r] > values[r - 1] - LEVEL and not (
                r + 1 < length and values[r + 1] > values[r] - LEVEL
            ) or (1 < r < length - 1 and is_shoulder(values + r, mode.log_density)):
                offer(&self.starts, values[r], mode.point, direction, radii[r])
        return 0
