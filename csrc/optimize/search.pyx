"""The search for a density's modes.

It begins cheaply, with a few starts around the priors' centre and scans of rays from each mode.
Only if that meets a second local maximum, however low, does it scan the priors' whole range, and it
goes on with that for as long as modes with a significant mass turn up.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from .arena cimport Arena, release, take
from ..tape.target cimport Target

cnp.import_array()

include "matrices.pxi"
include "objective.pxi"
include "noise.pxi"
include "mode.pxi"
include "newton.pxi"
include "value_newton.pxi"
include "gradient_newton.pxi"
include "direct_search.pxi"
include "mode_set.pxi"
include "bounds.pxi"
include "scans.pxi"
include "symmetries.pxi"

cdef enum:
    MOST_SCANNED = 32  # in more dimensions, points from the priors find nothing
    MAX_ROUNDS = 8
    PRIOR_POINTS = 2048
    PRIOR_STARTS = 12


# How densely the search scans around a mode.
cdef struct Effort:
    int pairs, ray_length  # of opposite rays, and the points on each
    int line_length  # the points along each coordinate
    int most_moves  # among the swaps and reflections

# A maximum that a scan finds this far below a mode may have a significant mass, if it is wider.
cdef double PROMISING = 25.0


cdef Effort effort_for(int d, bint thorough) noexcept nogil:
    if d == 1:
        return Effort(1, 160, 64, 1) if thorough else Effort(1, 48, 16, 1)
    if d == 2:
        return Effort(8, 20, 24, 3) if thorough else Effort(3, 12, 8, 3)
    if d > MOST_SCANNED:
        return Effort(12, 4, 0, 0)
    if d > 8 and not thorough:
        return Effort(4, 4, 6, 16)
    return Effort(48, 18, 24, 256) if thorough else Effort(10, 12, 8, 16)


@cython.final
cdef class Search:
    cdef ModeSet modes
    cdef Scanner scanner
    cdef int d
    cdef Effort effort
    cdef bint unimodal, thorough
    cdef Arena arena
    cdef double* landmarks  # pairs of a row and a value
    cdef int landmark_count
    cdef const double[:, ::1] given  # starts, as rows

    def __init__(
        self, Target target, guesses, landmarks, bint unimodal, bint thorough, dict held,
        bint costly, starts,
    ):
        cdef Objective objective = Objective(target, held)
        self.modes, self.scanner = ModeSet(objective, costly), Scanner(objective, guesses)
        self.scanner.generators, self.d = self.modes.generators, objective.d
        self.unimodal, self.thorough, self.effort = unimodal, thorough, effort_for(self.d, thorough)
        self.landmark_count, self.landmarks = len(landmarks), take(&self.arena, 2 * len(landmarks))
        self.given = starts
        for k, (row, u) in enumerate(landmarks):
            self.landmarks[2 * k], self.landmarks[2 * k + 1] = row, u

    def __dealloc__(self):
        release(self.arena)

    cdef int run(self) except -1 nogil:
        cdef int before, _
        self.start_near_centre()
        self.start_as_given()
        if not self.modes.first or (self.unimodal and self.modes.best):
            return 0
        self.explore()
        if self.d > MOST_SCANNED or not self.may_have_more_modes():
            return 0
        self.effort = effort_for(self.d, True)
        if self.modes.best and not self.thorough:
            self.modes.best.explored = False
        for _ in range(MAX_ROUNDS):
            before = self.modes.discoveries
            self.scan_coordinates()
            self.scan_priors(NULL)
            if self.modes.best and self.d > 2:
                self.scan_priors(self.modes.best)
            if self.modes.discoveries == before or self.modes.is_full():
                break
        return 0

    cdef bint may_have_more_modes(self) noexcept nogil:
        # Two equal coordinates suggest a symmetry, as in a mixture whose components have merged.
        cdef const Maximum* best = self.modes.best
        cdef int i, j
        if not best or self.modes.maxima > 1:
            return True
        for i in range(self.d):
            for j in range(i):
                if fabs(best.point[i] - best.point[j]) < 1e-5 * min(best.sds[i], best.sds[j]):
                    return True
        return False

    cdef int start(self, int k, const double* widths, bint by_hill_valley) except -1 nogil:
        # From number k of the scanner's starts.
        return self.modes.maximize_from(
            self.scanner.starts.points[k], self.scanner.starts.values[k], widths, by_hill_valley
        )

    cdef int start_near_centre(self) except -1 nogil:
        # The hill-valley test will do where rays are dense, and where Newton's method is costly.
        cdef bint by_hill_valley = self.d <= 2 or self.d > (MOST_SCANNED if self.thorough else 12)
        cdef int k
        clear(&self.scanner.starts, 7)
        self.scanner.around_centre()
        for k in range(2):
            if not self.scanner.starts.count:
                self.scanner.at_any_distance(k)
        for k in range(self.scanner.starts.count):
            self.start(k, self.scanner.spreads, by_hill_valley)
            if self.modes.best and self.unimodal:
                break
            if self.modes.unsound_count and self.d > MOST_SCANNED:
                break
        return 0

    cdef int start_as_given(self) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(0 if self.given is None else self.given.shape[0]):
            clear(&self.scanner.starts, 1)
            memcpy(self.scanner.rows, &self.given[k, 0], self.d * sizeof(double))
            self.scanner.offer_rows(1)
            if self.scanner.starts.count:
                self.start(0, self.scanner.spreads, True)
        return 0

    cdef int explore(self) except -1 nogil:
        # Scans around each significant mode, including those that this finds.
        cdef Maximum* mode = self.modes.best
        while mode and not self.modes.is_full():
            if mode.explored or not self.modes.is_significant(mode):
                mode = mode.next
                continue
            if not self.has_image(mode, False):
                self.scan_from(mode)
            mode.explored = True
            self.try_images(mode)
            mode = self.modes.best
        return 0

    cdef bint has_image(self, const Maximum* mode, bint scanned) noexcept nogil:
        # Whether a mode of the same height, and so probably its mirror image, has been explored or
        # scanned. The same scans from this one would only find images again.
        cdef const Maximum* other = self.modes.best
        while other:
            if (other.scanned if scanned else other.explored) and self.modes.count > 2:
                if fabs(other.log_density - mode.log_density) < 1e-7:
                    return True
            other = other.next
        return False

    cdef int scan_from(self, const Maximum* mode) except -1 nogil:
        cdef int k, tried = 0
        clear(&self.scanner.starts, 16)
        self.scanner.along_rays(mode, self.effort.pairs, self.effort.ray_length)
        for k in range(self.d if self.effort.line_length else 0):
            self.scanner.along_coordinate(mode, k, self.effort.line_length)
        for k in range(self.scanner.starts.count):
            if tried < 4 and self.scanner.keeps_digits(mode, self.scanner.starts.points[k]):
                self.start(k, mode.sds, not self.thorough and self.d <= 2)
                tried += 1
        for k in range(self.landmark_count):
            clear(&self.scanner.starts, 1)
            self.scanner.at_landmark(mode, <int>self.landmarks[2 * k], self.landmarks[2 * k + 1])
            if self.scanner.starts.count:
                self.start(0, self.scanner.spreads, False)
        return 0

    cdef int try_images(self, const Maximum* mode) except -1 nogil:
        # With several modes the best images are tried even if low, since Newton may raise them.
        cdef int k, anyway = 3 if self.modes.maxima > 1 else 0
        clear(&self.scanner.starts, MOST_STARTS)
        offer_images(self.scanner, mode, self.effort.most_moves)
        for k in range(self.scanner.starts.count):
            if k < anyway or self.scanner.starts.values[k] > mode.log_density - PROMISING:
                self.start(k, mode.sds, True)
        offer_repeats(self.scanner, mode, self.modes.first)
        for k in range(self.scanner.starts.count):
            if self.scanner.starts.values[k] > self.modes.highest - PROMISING:
                self.start(k, mode.sds, True)
        return 0

    cdef int scan_coordinates(self) except -1 nogil:
        # Moves each coordinate of the best few modes through its prior's range, in steps of about
        # an sd. With the other parameters fitted, that is a matched filter for a peak or a period.
        cdef Maximum* mode
        cdef int i, k, _
        for _ in range(3):
            self.explore()
            mode = self.modes.best
            while mode and (mode.scanned or not mode.sound or self.has_image(mode, True)):
                mode = mode.next
            if not mode:
                break
            mode.scanned = True
            for i in range(self.d):
                clear(&self.scanner.starts, MOST_STARTS)
                self.scanner.along_coordinate(mode, i, 64)
                if self.scanner.starts.count and self.scanner.scales[i] > 16 * mode.sds[i]:
                    clear(&self.scanner.starts, MOST_STARTS)
                    self.scanner.along_coordinate(
                        mode, i, <int>min(4 * self.scanner.scales[i] / mode.sds[i], LONGEST_LINE)
                    )
                for k in range(self.scanner.starts.count):
                    if k < 5 or self.scanner.starts.values[k] > self.modes.highest - PROMISING:
                        if self.scanner.keeps_digits(mode, self.scanner.starts.points[k]):
                            self.start(k, mode.sds, False)
        return self.explore()

    cdef int scan_priors(self, const Maximum* around) except -1 nogil:
        # Starts from the best points that lie apart.
        cdef const double* widths = self.modes.best.sds if self.modes.best else self.scanner.spreads
        cdef int k, tried = 0
        clear(&self.scanner.starts, MOST_STARTS)
        self.scanner.over_priors(around, PRIOR_POINTS)
        for k in range(self.scanner.starts.count):
            if tried < PRIOR_STARTS and self.lies_apart(k, around):
                self.start(k, widths, False)
                tried += 1
        return self.explore()

    cdef bint lies_apart(self, int k, const Maximum* around) noexcept nogil:
        # Whether start k is far from all the better starts, and from a mode that they surround.
        cdef const double* point = self.scanner.starts.points[k]
        cdef const double* other
        cdef bint near
        cdef int i, better
        for better in range(-1 if around else 0, k):
            other, near = around.point if better < 0 else self.scanner.starts.points[better], True
            for i in range(self.d):
                near &= fabs(point[i] - other[i]) < 0.2 * self.scanner.scales[i]
            if near:
                return False
        return True


def search(
    Target target, guesses, landmarks, bint unimodal, bint thorough, dict held=None,
    bint costly=False, starts=None,
):
    """The modes, the greatest mass first, and whether there were too many to go on.

    `guesses` holds each coordinate's rough centre and spread, and `landmarks` the pairs (row, u)
    at which there may be a narrow mode. Any `starts` are points to try as well. All of these leave
    out the rows that are `held` at a value. See ModeSet for `costly`. There is no mode if the
    density is 0 wherever it was tried.
    """
    cdef Search job = Search(target, guesses, landmarks, unimodal, thorough, held, costly, starts)
    with nogil:
        job.run()
    return job.modes.to_list(), job.modes.is_full()
