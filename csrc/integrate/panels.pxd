cimport numpy as cnp


cdef enum:
    NODES = 20  # of one panel


cdef class Integrand:
    # Fills `values`, of shape (outputs, panels, NODES), from `x`, of shape (panels, NODES).
    # `owners` numbers the integral that each panel belongs to, in increasing order.
    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil


cdef tuple integrate_panels(
    Integrand integrand, cnp.ndarray breaks, cnp.ndarray tolerances, int most_splits,
    int most_panels, double limit,
)
