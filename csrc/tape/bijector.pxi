# The maps of bounds.pxd for arrays, so that Python and the kernels agree to the last bit.

cdef enum Map:
    TO_NATURAL
    TO_FREE
    LOG_JACOBIAN


cdef mapped(Map which, values, double low, double high):
    cdef cnp.ndarray x = cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(x.ndim, x.shape, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t i = 0, count = cnp.PyArray_SIZE(x)
    cdef double log_width = log(high - low) if high - low < INFINITY else 0.0
    cdef Lanes lanes
    with nogil:
        while i < count:
            lanes = load_up_to(<double*>x.data + i, count - i)
            if which == TO_NATURAL:
                lanes = constrain(lanes, low, high).x
            elif which == TO_FREE:
                lanes = unconstrain(lanes, low, high)
            else:
                lanes = constrain(lanes, low, high).log_jacobian + log_width
            store_up_to(<double*>out.data + i, count - i, lanes)
            i += WIDTH
    return out[()]


def to_natural(u, double low, double high):
    """The value within (low, high) of each unconstrained u."""
    return mapped(TO_NATURAL, u, low, high)


def to_free(x, double low, double high):
    """The inverse of `to_natural`."""
    return mapped(TO_FREE, x, low, high)


def log_jacobian(u, double low, double high):
    """log |dx / du|."""
    return mapped(LOG_JACOBIAN, u, low, high)
