# The evidence from the draws of Markov chains, by bridge sampling (Meng and Wong 1996).

from libc.math cimport exp, fabs, log
from libc.string cimport memcpy

from ..optimize.arena cimport Arena, release
from ..random.stream cimport Key, Stream, seed_stream
from ..tape.target cimport Target
from .linear cimport Matrix, mean_and_variance, new_matrix, row
from .proposal cimport Proposal, finite_median, matrix_of
from .rows cimport LANES


cdef enum:
    HEAVY_ROUNDS = 20  # of EM, which undo the pull of a heavy tail's far draws on the proposal


cdef Proposal normal_proposal(Centred density, Arena* arena, const Standard* at, double df):
    # A t distribution with the draws' mean and metric. It overwrites their gradients.
    cdef Py_ssize_t i, k, d = density.d, n = at.z.columns
    cdef Matrix* offsets = new_matrix(arena, d, n)
    cdef double* centre = matrix_of(centres := np.empty((1, d))).values
    cdef Metric metric = Metric(d)
    with nogil:
        for i in range(d):
            centre[i] = mean_and_variance(row(at.z, i), n).mean
            for k in range(n):
                row(offsets, i)[k] = row(at.z, i)[k] - centre[i]
        if at.gradients:
            metric.fit_to_gradients(arena, offsets, at.gradients)
        else:
            metric.fit_to_draws(arena, offsets)
    return Proposal([1.0], centres, [metric.root()], df)


cdef int find_log_ratios(
    Centred density, Proposal proposal, Arena* arena, const Matrix* points, bint standard,
    double* out,
) except -1 nogil:
    cdef Standard at
    cdef Py_ssize_t k
    allocate_standard(&at, arena, points, False)
    density.at(points, 0, points.columns // LANES, standard, at)
    proposal.evaluate(at.z[0], out, NULL)
    for k in range(points.columns):
        out[k] = at.log_densities.values[k] - out[k]
    return 0


cdef double solve_bridge(const Matrix* log_ratios, Matrix* terms) except? -1 nogil:
    # The fixed point at which the two rows of terms have equal sums.
    cdef double ours, theirs, log_evidence = finite_median(log_ratios.values, log_ratios.columns)
    cdef Py_ssize_t k, _
    for _ in range(200):
        ours = theirs = 0.0
        for k in range(terms.columns):
            row(terms, 0)[k] = 1.0 / (1.0 + exp(row(log_ratios, 0)[k] - log_evidence))
            row(terms, 1)[k] = 1.0 / (1.0 + exp(log_evidence - row(log_ratios, 1)[k]))
            ours, theirs = ours + row(terms, 0)[k], theirs + row(terms, 1)[k]
        log_evidence += log(theirs / ours)
        if not fabs(log(theirs / ours)) > 1e-8:
            break
    return log_evidence


def bridge_sample(Target target, values, levels, Proposal mixture, bint heavy_tails, Key key):
    """The log evidence, and the terms of its two sums: over the chains' draws and the proposal's.

    `values` has the shape (d, 16, draws), and `levels` are the chains' centring. Half of the chains
    shape the proposal and the others are weighed against it, which avoids bias.
    """
    cdef Centred density = Centred(target, levels)
    cdef Matrix draws = matrix_of(values)
    cdef Py_ssize_t i, _, rounds = 0, d = draws.rows, n = draws.columns // 2
    cdef Matrix terms = matrix_of(found := np.empty((2, n)))
    cdef Matrix weights = matrix_of(equal := np.full(n, 1.0 / n))
    cdef double log_evidence, df = 1.0 + d / 4.0 if heavy_tails else 30.0 + 10 * d
    cdef Arena arena = NULL
    cdef Matrix* half
    cdef Matrix* log_ratios
    cdef Proposal proposal
    cdef Standard at
    cdef Stream stream
    seed_stream(&stream, key.low, key.high, 0)
    try:
        with nogil:
            half, log_ratios = new_matrix(&arena, d, n), new_matrix(&arena, 2, n)
            for i in range(d):
                memcpy(row(half, i), row(&draws, i), n * sizeof(double))
            # Gradients help where there are few draws for so many covariances.
            allocate_standard(&at, &arena, half, target.exact_gradient and 128 * d > n)
            density.at(half, 0, n // LANES, False, at)
        if mixture is not None and mixture.count > 1:
            proposal, rounds = mixture.copy(df), 1
        else:
            proposal = normal_proposal(density, &arena, &at, df)
        with nogil:
            for _ in range(HEAVY_ROUNDS if heavy_tails else rounds):
                proposal.fit(at.z[0], weights.values)
            for i in range(d):
                memcpy(row(half, i), row(&draws, i) + n, n * sizeof(double))
            find_log_ratios(density, proposal, &arena, half, False, row(log_ratios, 0))
            proposal.draw(&stream, half[0])
            find_log_ratios(density, proposal, &arena, half, True, row(log_ratios, 1))
            log_evidence = solve_bridge(log_ratios, &terms)
    finally:
        release(arena)
    return log_evidence, found
