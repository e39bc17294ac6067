# The lane types of lanes.h. A kernel written on them compiles for every instruction set.

from libc.stdint cimport uint16_t, uint64_t


cdef extern from *:
    enum: LINE "8"  # the doubles in a cache line
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef extern from "lanes.h" namespace "lanes" nogil:
    enum: WIDTH

    cdef cppclass Mask:
        Mask operator&(Mask)
        Mask operator|(Mask)
        Mask operator~()

    cdef cppclass Bits:
        Bits operator+(Bits)
        Bits operator+(uint64_t)
        Bits operator-(Bits)
        Bits operator-(uint64_t)
        Bits operator*(uint64_t)
        Bits operator&(Bits)
        Bits operator&(uint64_t)
        Bits operator|(Bits)
        Bits operator|(uint64_t)
        Bits operator^(Bits)
        Bits operator^(uint64_t)
        Bits operator<<(int)
        Bits operator>>(int)

    cdef cppclass Lanes:
        double operator[](int)
        Lanes operator-()
        Lanes operator+(Lanes)
        Lanes operator+(double)
        Lanes operator+(double, Lanes)
        Lanes operator-(Lanes)
        Lanes operator-(double)
        Lanes operator-(double, Lanes)
        Lanes operator*(Lanes)
        Lanes operator*(double)
        Lanes operator*(double, Lanes)
        Lanes operator/(Lanes)
        Lanes operator/(double)
        Lanes operator/(double, Lanes)
        Mask operator<(Lanes)
        Mask operator<(double)
        Mask operator<=(Lanes)
        Mask operator<=(double)
        Mask operator>(Lanes)
        Mask operator>(double)
        Mask operator>=(Lanes)
        Mask operator>=(double)
        Mask operator==(Lanes)
        Mask operator==(double)
        Mask operator!=(Lanes)
        Mask operator!=(double)

    Lanes splat(double)
    Bits splat_bits(uint64_t)
    Lanes load(const double*)
    Bits load_bits(const uint64_t*)
    void store(double*, Lanes)
    Bits as_bits(Lanes)
    Lanes as_lanes(Bits)
    Lanes absolute(Lanes)
    Lanes root(Lanes)
    Lanes reciprocal_root(Lanes)
    Lanes floor(Lanes)
    Lanes where(Mask, ...)  # each of the two choices is Lanes or a double
    Lanes minimum(...)  # (Lanes or a double, Lanes)
    Lanes maximum(...)
    Lanes polynomial(Lanes, ...)  # coefficients from the constant term up
    Lanes long_polynomial(Lanes, ...)  # the same, for eight or more
    unsigned mask_bits(Mask)
    bint any_lane(Mask)
    bint all_lanes(Mask)
    double lane_sum(Lanes)

    ctypedef Lanes Slot
    ctypedef Bits BitsSlot
    Bits as_integers(Lanes)  # of whole numbers
    Bits rotate_24(Bits)
    Mask signed_less(Bits, Bits)
    Lanes gather(const void*, ...)  # the indices are Bits or an array
    void gather_pairs(const double*, const uint64_t* index, Lanes* first, Lanes* second)
    int list_lanes(uint16_t*, Mask, uint16_t)


cdef inline Lanes load_strided(const char* first, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    # Lanes past `count` repeat the last value, so they take no branch that the real ones do not.
    cdef Py_ssize_t[WIDTH] places
    cdef Py_ssize_t lane, stride = step // <Py_ssize_t>sizeof(double)
    if step == sizeof(double) and count >= WIDTH:
        return load(<const double*>first)
    if step == 0:
        return splat((<const double*>first)[0])
    for lane in range(WIDTH):
        places[lane] = min(lane, count - 1) * stride
    return gather(first, places)


cdef inline void store_strided(
    char* first, Py_ssize_t step, Py_ssize_t count, Lanes x
) noexcept nogil:
    cdef double[WIDTH] values
    cdef Py_ssize_t lane
    if step == sizeof(double) and count >= WIDTH:
        store(<double*>first, x)
        return
    store(values, x)
    for lane in range(min(count, <Py_ssize_t>WIDTH)):
        (<double*>(first + lane * step))[0] = values[lane]


cdef inline Lanes load_up_to(const double* first, Py_ssize_t count) noexcept nogil:
    return load_strided(<const char*>first, sizeof(double), count)


cdef inline void store_up_to(double* first, Py_ssize_t count, Lanes x) noexcept nogil:
    store_strided(<char*>first, sizeof(double), count, x)


cdef inline Lanes first_lanes(Lanes x, Py_ssize_t count) noexcept nogil:
    # With zeros past `count`, for a sum.
    cdef double[8] numbers = [0, 1, 2, 3, 4, 5, 6, 7]
    return x if count >= WIDTH else where(load(numbers) < <double>count, x, 0.0)
