"""The proposal for importance sampling of normal scores: a defensive mixture (Hesterberg, 1995).

Its first part widens about one score at a time, which finds the single large jumps that make heavy
tails. The next two widen them all, which finds joint events. Further parts are standard normals
with shifted means. The weights stay below 10.

Scores have the shape (scores, entries, draws), and shifts (parts, scores, entries). Each entry has
a mixture of its own.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log, pow

from ..simd.elementary cimport exp
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, load_up_to, maximum, minimum, splat, store_up_to, where,
)

import numpy as np

cnp.import_array()


cdef extern from *:
    # The sds of a single widened score, and how often it has the larger one.
    const double NEAR_SD "4.0"
    const double FAR_SD "12.0"
    const double FAR_SHARE "0.25"
    # The sds of all the scores, in the second and third parts.
    const double WIDE_SD "2.0"
    const double WIDER_SD "3.5"
    const double LEAST_GAIN "1e-4"  # the share of the mean that keeps a shift
    const double FEWEST_ELITE "30.0"  # the effective draws that a shift is fitted to


cdef struct Shares:
    double single, joint, shifted  # of the first part, of the next two each, and of each other


cdef Shares shares_with(Py_ssize_t shifts) noexcept nogil:
    return Shares(0.4, 0.05, 0.5 / shifts) if shifts else Shares(0.5, 0.25, 0.0)


cdef inline Lanes widening(Lanes squares, double sd, Py_ssize_t scores) noexcept nogil:
    # The density of normal scores with this sd over that of standard ones.
    return exp(squares * ((1.0 - 1.0 / (sd * sd)) / 2.0) - scores * log(sd))


cdef void move_scores(
    double* z, const double* tickets, Py_ssize_t stride, Lanes choice,
    const double[:, :, ::1] shifts, Py_ssize_t entry, Py_ssize_t left,
) noexcept nogil:
    # Turns one vector of standard normal draws into draws of the parts that `choice` picks.
    cdef Py_ssize_t score, part, parts = shifts.shape[0], count = shifts.shape[1]
    cdef Shares shares = shares_with(parts)
    cdef double shifted_from = shares.single + 2.0 * shares.joint
    cdef Mask is_single = choice < shares.single
    cdef Lanes ticket, sd, mean
    cdef Lanes joint_sd = where(choice < shares.single + shares.joint, WIDE_SD, WIDER_SD)
    if parts:
        joint_sd = where(choice < shifted_from, joint_sd, 1.0)
    for score in range(count):
        ticket = load_up_to(tickets + score * stride, left) * (count + 1.0)
        sd = where(ticket < 1.0, where(ticket < FAR_SHARE, FAR_SD, NEAR_SD), 1.0)
        mean = splat(0.0)
        for part in range(parts):
            mean = where(
                choice >= shifted_from + part * shares.shifted, shifts[part, score, entry], mean
            )
        sd = where(is_single, sd, joint_sd)
        store_up_to(z + score * stride, left, load_up_to(z + score * stride, left) * sd + mean)


cdef Lanes weight_of(
    const double* z, Py_ssize_t stride, const double[:, :, ::1] shifts, Py_ssize_t entry,
    Py_ssize_t left,
) noexcept nogil:
    # The density of standard normal scores over that of the mixture.
    cdef Py_ssize_t score, part, count = shifts.shape[1]
    cdef Shares shares = shares_with(shifts.shape[0])
    cdef double shift, rate = 1.0 / (count + 1.0)
    cdef Lanes square, exponent, squares = splat(0.0), ratio = splat(shares.single)
    for score in range(count):
        square = load_up_to(z + score * stride, left)
        square = square * square
        squares += square
        ratio = ratio * (1.0 - rate + rate * (
            (1.0 - FAR_SHARE) * widening(square, NEAR_SD, 1)
            + FAR_SHARE * widening(square, FAR_SD, 1)
        ))
    ratio += shares.joint * (widening(squares, WIDE_SD, count) + widening(squares, WIDER_SD, count))
    for part in range(shifts.shape[0]):
        exponent = splat(0.0)
        for score in range(count):
            shift = shifts[part, score, entry]
            exponent += shift * (load_up_to(z + score * stride, left) - shift / 2.0)
        ratio += shares.shifted * exp(exponent)
    return 1.0 / ratio


def mix_scores(
    double[:, :, ::1] z, const double[:, :, ::1] tickets, const double[::1] choices,
    const double[:, :, ::1] shifts, double limit,
):
    """Turns standard normals into scores from the mixture, in place, and returns their weights.

    `tickets` has a standard uniform for each score, and `choices` one for each draw. After they
    are weighed, the scores are clipped to the `limit` on either side.
    """
    cdef Py_ssize_t entry, step, score, at, left, n = z.shape[2], stride = z.shape[1] * n
    found = np.empty((z.shape[1], n))
    cdef double[:, ::1] weights = found
    cdef double* own
    with nogil:
        for entry in range(z.shape[1]):
            for step in range((n + WIDTH - 1) // WIDTH):
                at, left = step * WIDTH, n - step * WIDTH
                own = &z[0, entry, at]
                move_scores(
                    own, &tickets[0, entry, at], stride, load_up_to(&choices[at], left), shifts,
                    entry, left,
                )
                store_up_to(&weights[entry, at], left, weight_of(own, stride, shifts, entry, left))
                for score in range(z.shape[0]):
                    own = &z[score, entry, at]
                    store_up_to(own, left, minimum(limit, maximum(-limit, load_up_to(own, left))))
    return found


cdef Py_ssize_t nearest_shift(
    const double[:, :, :] z, const double[:, :, ::1] shifts, Py_ssize_t entry, Py_ssize_t draw
) noexcept nogil:
    # The part under which a draw is likeliest, or the number of parts if that is the unshifted one.
    cdef Py_ssize_t part, score, nearest = shifts.shape[0]
    cdef double shift, closeness, best = 0.0
    for part in range(shifts.shape[0] - 1, -1, -1):
        closeness = 0.0
        for score in range(z.shape[0]):
            shift = shifts[part, score, entry]
            closeness += shift * (z[score, entry, draw] - shift / 2.0)
        if closeness >= best:
            best, nearest = closeness, part
    return nearest


cdef double tempering(const double* gains, Py_ssize_t n) noexcept nogil:
    # The highest power of the gains, which are at most 1, that leaves enough effective draws. The
    # square gives the shift that lowers the variance most. Lower powers take smaller steps.
    cdef double[5] powers = [2.0, 1.0, 0.5, 0.25, 0.1]
    cdef double share, total, squares
    cdef Py_ssize_t i, k
    for k in range(4):
        total = squares = 0.0
        for i in range(n):
            share = pow(gains[i], powers[k])
            total, squares = total + share, squares + share * share
        if total * total >= FEWEST_ELITE * squares:
            return powers[k]
    return powers[4]


def refitted(const double[:, :, ::1] shifts, const double[:, :, :] z, const double[:, :] gains):
    """One step of the cross-entropy method, for the `gains` (entries, draws) of these scores.

    It moves each shift to the gains that lie nearest it, and adds one for those near none. A shift
    that gains next to nothing in every entry is dropped.
    """
    cdef Py_ssize_t entry, part, score, i, count, parts = shifts.shape[0] + 1, n = z.shape[2]
    found, is_kept = np.zeros((parts, z.shape[0], z.shape[1])), np.zeros(parts, np.uint8)
    cdef double[:, :, ::1] new = found
    cdef unsigned char[::1] kept = is_kept
    cdef cnp.npy_intp[::1] nearest = np.empty(n, np.intp), members = np.empty(n, np.intp)
    cdef double[::1] shares = np.empty(n)
    cdef double whole, total, highest, power
    for entry in range(z.shape[1]):
        PyErr_CheckSignals()
        with nogil:
            whole = 0.0
            for i in range(n):
                whole += gains[entry, i]
                nearest[i] = nearest_shift(z, shifts, entry, i) if gains[entry, i] > 0.0 else -1
            for part in range(parts):
                count, total, highest = 0, 0.0, 0.0
                for i in range(n):
                    if nearest[i] == part:
                        members[count], count = i, count + 1
                        total, highest = total + gains[entry, i], max(highest, gains[entry, i])
                kept[part] |= total > LEAST_GAIN * whole
                for i in range(count):
                    shares[i] = gains[entry, members[i]] / highest
                power, total = tempering(&shares[0], count), 0.0
                for i in range(count):
                    shares[i] = pow(shares[i], power)
                    total += shares[i]
                for score in range(z.shape[0]):
                    for i in range(count):
                        new[part, score, entry] += z[score, entry, members[i]] * shares[i] / total
    return found[is_kept.view(bool)]
