"""Single passes over an array of doubles."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from .elementary cimport TWO_52
from .lanes cimport (
    WIDTH, Lanes, Mask, absolute, all_lanes, lane_sum, list_lanes, load, load_up_to, minimum, splat,
    where,
)

cnp.import_array()

cdef enum:
    CHUNK = 1024


def all_within(cnp.ndarray values, double low, double high, bint whole):
    """Whether every value lies in [low, high] and, if `whole`, is a whole number."""
    if not (cnp.PyArray_ISONESEGMENT(values) and cnp.PyArray_ISALIGNED(values)):
        values = values.copy("K")
    cdef const double* x = <double*>cnp.PyArray_DATA(values)
    cdef Py_ssize_t step, n = cnp.PyArray_SIZE(values)
    cdef Lanes value, size
    cdef Mask inside
    for step in range((n + WIDTH - 1) // WIDTH):
        value = load_up_to(x + step * WIDTH, n - step * WIDTH)
        inside = (value >= low) & (value <= high)
        if whole:
            size = minimum(TWO_52, absolute(value))
            inside = inside & ((size + TWO_52) - TWO_52 == size)
        if not all_lanes(inside):
            return False
    return True


def window(cnp.ndarray values, double low, double high, cnp.ndarray out):
    """Copies the contiguous `values` in [low, high] to `out`.

    Returns how many lie below the window and how many within it, or None if `out` is too short.
    """
    cdef const double* x = <double*>cnp.PyArray_DATA(values)
    cdef double* kept = <double*>cnp.PyArray_DATA(out)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(values), room = cnp.PyArray_SIZE(out)
    cdef Py_ssize_t start = 0, count = 0, size, step, at, hits
    cdef double[CHUNK + 8] padded
    cdef uint16_t[CHUNK + 8] places
    cdef const double* chunk
    cdef Lanes value, below = splat(0.0)
    with nogil:
        while start < n:
            chunk, size, hits = x + start, min(n - start, <Py_ssize_t>CHUNK), 0
            if size < CHUNK:  # padded with NaN, which is neither below nor within
                for at in range(size, size + WIDTH):
                    padded[at] = NAN
                chunk = <double*>memcpy(padded, chunk, size * sizeof(double))
            for step in range((size + WIDTH - 1) // WIDTH):
                at = step * WIDTH
                value = load(chunk + at)
                below += where(value < low, 1.0, 0.0)
                hits += list_lanes(places + hits, (value >= low) & (value <= high), at)
            if count + hits > room:
                break
            for at in range(hits):
                kept[count + at] = chunk[places[at]]
            count += hits
            start += size
    return (<Py_ssize_t>lane_sum(below), count) if start == n else None


cdef Py_ssize_t furthest_rival(
    const double* lows, const double* highs, Py_ssize_t best, Py_ssize_t end, int way, double noise
) noexcept:
    cdef double scale = 1.0 / (highs[best] - lows[best])
    cdef double steps = 0.0, longest = 0.0, step, excess
    cdef Py_ssize_t at = best, rival = best
    while at != end:
        at += way
        step = ((lows[at] - lows[at - way]) * scale) ** 2
        step += ((highs[at] - highs[at - way]) * scale) ** 2
        # The longest step does not count as noise, or a leap to an outlier would excuse itself.
        steps += min(step, longest)
        longest = max(step, longest)
        excess = (highs[at] - lows[at]) * scale - 1.0
        if excess * excess <= noise * steps:
            rival = at
    return rival


def shortest(cnp.ndarray low_ends, cnp.ndarray high_ends, double noise):
    """Of intervals with these sorted, contiguous ends: (first rival, shortest, last rival).

    A rival's squared excess in length is at most `noise` times the sum of the squared steps that
    both ends take from the shortest interval to it.
    """
    cdef const double* lows = <double*>cnp.PyArray_DATA(low_ends)
    cdef const double* highs = <double*>cnp.PyArray_DATA(high_ends)
    cdef Py_ssize_t at, best = 0, n = cnp.PyArray_SIZE(low_ends)
    cdef double least = INFINITY
    for at in range(n):
        if highs[at] - lows[at] < least:
            best, least = at, highs[at] - lows[at]
    return (
        furthest_rival(lows, highs, best, 0, -1, noise),
        best,
        furthest_rival(lows, highs, best, n - 1, 1, noise),
    )
