from libcpp.vector cimport vector


cdef enum:
    NODES = 20  # of one panel


cdef struct Span:  # a stretch of the axis of the integral number `owner`
    double left, right
    Py_ssize_t owner


cdef struct Tolerance:  # of one output of one integral
    double relative  # to the integral of the absolute value
    double absolute
    double beyond  # with even nodes, what lies past an end is taken to be this many end terms


cdef struct Sums:  # of one output, over a panel or over a whole integral
    double value, error
    double size  # the integral of the absolute value


cdef class Integrand:
    cdef Py_ssize_t outputs  # which share their nodes
    cdef Py_ssize_t nodes  # how many it has been evaluated at
    cdef const double* gauss_rule

    # Fills `values`, of shape (outputs, panels, NODES), from `x`, of shape (panels, NODES).
    # `owners` numbers the integral of each panel. Those of one integral are adjacent.
    cdef int evaluate(
        self, const double* x, const Py_ssize_t* owners, Py_ssize_t panels, double* values
    ) except -1 nogil


# Each rule overwrites the `totals` of the integrals in `spans`. Like `tolerances`, they have the
# shape (owners, outputs). The first two leave in `spans` those that miss their tolerance.

# The trapezoid rule, for an integrand that is smooth and has died away at both ends of its span.
cdef int by_trapezoid(
    Integrand integrand, vector[Span]& spans, const Tolerance* tolerances, int most_panels,
    Sums* totals,
) except -1 nogil

# The sum over the whole numbers of each span, and up to NODES more. The integrand rounds its x.
cdef int by_summing(
    Integrand integrand, vector[Span]& spans, const Tolerance* tolerances, Sums* totals
) except -1 nogil

# Gauss panels, which start as the spans: those of one integral are adjacent, and in order. An
# integral stops when one round would halve `most_panels`. With a `limit`, its outer ends lie on
# either side of 0, and move out towards the limit for as long as the integrand matters there.
cdef int by_panels(
    Integrand integrand, const vector[Span]& spans, const Tolerance* tolerances, int most_splits,
    size_t most_panels, double limit, Sums* totals,
) except -1 nogil
