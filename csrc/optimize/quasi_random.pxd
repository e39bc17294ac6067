# Richtmyer's low-discrepancy sequence: coordinate i of point k is the fraction of k sqrt(prime i).

from libc.math cimport floor, log, sqrt


cdef inline void find_generators(int d, double* generators) noexcept nogil:
    cdef int divisor, found = 0, number = 2
    while found < d:
        divisor = 2
        while divisor * divisor <= number and number % divisor:
            divisor += 1
        if divisor * divisor > number:
            generators[found] = sqrt(number)
            found += 1
        number += 1


cdef inline double uniform(double generator, Py_ssize_t k) noexcept nogil:
    # Strictly between 0 and 1, for k from 0.
    cdef double multiple = (k + 1) * generator
    return multiple - floor(multiple)


cdef inline double logit(double p) noexcept nogil:
    return log(p / (1 - p))
