# Bracketed searches for the point where an increasing function crosses 0.
#
# The caller evaluates the function, so that it can run many searches in lanes or in a batch:
#
#     search = start_search(guess, slope, low, high)
#     while newton_step(&search, f(search.x), slope_of_f(search.x), tolerance):
#         pass
#
# A step returns False once the search has ended. `search.x` is then the root, or NaN if the
# function was NaN. The ends of the bracket may be infinite, and are never evaluated.

from libc.math cimport INFINITY, NAN, fabs, floor, fmax, fmin, isfinite, isinf, isnan, nextafter
from libc.stdint cimport int64_t

from ..simd.ordering cimport middle_double


cdef enum:
    FAST_STEPS = 40  # after these, only bisection of the bits, which ends within 64 more


cdef struct Search:
    double x  # the next point to evaluate, and in the end the root
    double slope  # the latest estimate; among whole numbers, the stride
    double error  # of the root, once the search has ended
    double low, high, last_x, last_value
    int64_t steps


cdef inline double safeguarded(const Search* search) noexcept nogil:
    # The proposed point if it lies within the bracket, and otherwise one that does.
    cdef double middle = search.low / 2 + search.high / 2, overshoot, inside
    if search.steps < FAST_STEPS and search.low < search.x < search.high:
        return search.x
    if search.steps >= FAST_STEPS or not isfinite(middle):
        return middle_double(search.low, search.high)
    # A slight overshoot hints at a root next to that end, which halving would only creep up to.
    overshoot = fmax(search.x - search.high, search.low - search.x)
    if search.steps and overshoot < (middle - search.low) / 8:
        inside = fmax(overshoot, 1e-9 * (middle - search.low))
        inside = search.high - inside if search.x > middle else search.low + inside
        return inside if search.low < inside < search.high else middle
    # A root that halving does not find soon may be many orders of magnitude smaller.
    return middle_double(search.low, search.high) if search.steps > 5 else middle


cdef inline Search start_search(double x, double slope, double low, double high) noexcept nogil:
    # Any `x` works, even NaN. `slope` is a guess that only the first secant step uses.
    cdef Search search = Search(x, slope, NAN, low, high, NAN, NAN, 0)
    search.x = safeguarded(&search)
    return search


cdef inline bint take_step(
    Search* search, double value, double contraction, double tolerance
) noexcept nogil:
    # `contraction` is about the share of `value` that the step will leave.
    cdef double step = 0.0 if isnan(value / search.slope) else value / search.slope
    if value < 0:
        search.low = search.x
    else:
        search.high = search.x
    search.last_x, search.last_value, search.x = search.x, value, search.x - step
    search.steps += 1
    if fabs(value) * contraction <= tolerance and fabs(value) < 1e-6:
        search.x = fmin(fmax(search.x, search.low), search.high)
        search.error = fabs(step) * contraction
        return False
    if isnan(value) or not nextafter(search.low, search.high) < search.high:
        search.x, search.error = NAN if isnan(value) else search.high, search.high - search.low
        return False
    search.x = safeguarded(search)
    return True


cdef inline bint secant_step(Search* search, double value, double tolerance) noexcept nogil:
    # Ends with a step that is expected to leave a value below `tolerance`. The function should
    # be scaled so that it is nearly straight over a change of 1. With a negative tolerance the
    # search closes in on a jump, and ends on the least double whose value is not negative.
    cdef double secant = (value - search.last_value) / (search.x - search.last_x)
    if 0 < secant < INFINITY:
        search.slope = secant
        return take_step(search, value, fmin(10 * fabs(search.last_value), 1.0), tolerance)
    if search.steps:
        search.slope /= 4
    return take_step(search, value, 1.0, tolerance)


cdef inline bint newton_step(
    Search* search, double value, double slope, double tolerance
) noexcept nogil:
    # Like `secant_step`, for a function whose slope is known.
    search.slope = slope
    if fabs(value) < 1e-3 and slope < INFINITY and search.x - value / slope == search.x:
        search.error = fabs(value / slope)  # no other double is closer
        return False
    return take_step(search, value, fmin(10 * fabs(value), 1.0), tolerance)


cdef inline Search start_whole_search(double x, double low, double high) noexcept nogil:
    # For the least whole number in [low, high] that passes a test, which `high` is taken to pass.
    x = floor(x + 0.5) if isfinite(x) else 0.0
    cdef double stride = fmax(1.0, nextafter(fabs(x), INFINITY) - fabs(x))
    return Search(fmax(fmin(x, high - 1), low), stride, 0.0, low - 1, high, NAN, NAN, 0)


cdef inline bint whole_step(Search* search, double value) noexcept nogil:
    # The test is value >= 0. Strides double away from the start until they would pass the middle
    # of the bracket, so a good guess takes two evaluations.
    if value < 0:
        search.low = search.x
    else:
        search.high = search.x
    cdef double middle = floor(search.low / 2 + search.high / 2)
    if value < 0:
        search.x = fmin(search.x + search.slope, middle)
    else:
        search.x = fmax(search.x - search.slope, middle)
    search.slope *= 2
    search.steps += 1
    if isnan(value) or isinf(search.x) or (
        isfinite(middle) and not search.low < middle < search.high
    ):
        search.x = NAN if isnan(value) else search.high
        return False
    return True
