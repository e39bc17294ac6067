# Runs tuned chains until their diagnostics pass, or until it is clear that they will not.

from libc.math cimport ceil, log2, sqrt

from .linear cimport Matrix, mean_and_variance, row
from .proposal cimport matrix_of


cpdef enum Outcome:
    AGREED
    DISAGREED
    DIVERGED

cdef enum:
    FIRST_LENGTH = 256  # of each chain; R-hat seldom falls below its limit any sooner
    MOST_LENGTH = 4096, MOST_VALUES = 16_777_216  # longer chains are thinned
    MOST_ITERATIONS = 32_768
    MOST_RETUNINGS = 3
    MOST_RESTARTS = 2  # of a run, for heavy tails that only its draws showed

cdef double R_HAT = 1.01, HOPELESS_R_HAT = 1.5, LEAST_ESS = 1000.0
cdef double CHEAP_TIME = 1.2e7  # nanoseconds for which even an easy run goes on, to fill the tails
# A long tail leaves an sd uncertain, and its error too, whatever the bulk's effective draws. So
# the chains run on towards this relative error, or a third of it on a curved posterior, for about
# so many nanoseconds at most, by the problem's estimate.
cdef double SD_ERROR = 0.025, TAIL_TIME = 2.5e8
cdef double[MOST_RETUNINGS] ACCEPTANCES = [0.94, 0.97, 0.99]  # sought after each run that diverged
# Divergent trajectories head for a region that the chains miss. Their share, which is about its
# mass, must stay below this part of the standard error of a median's rank.
cdef double MISSED_SHARE = 0.05


cdef struct Check:
    double r_hat  # the greatest
    double shortfall  # how many times longer the run must be
    bint diverges  # often enough to move an answer


cdef int check(Ensemble ensemble, Check* out) except -1 nogil:
    cdef Matrix values = Matrix(ensemble.trace.values, ensemble.d, ensemble.trace.columns)
    cdef double* ess
    cdef double* r_hat
    cdef double least = INFINITY
    cdef Py_ssize_t i
    with gil:
        ess, r_hat = matrix_of(ensemble.ess).values, matrix_of(ensemble.r_hat).values
    diagnose_all(ensemble.team, &ensemble.scratch, values, ess, r_hat)
    out.r_hat = 0.0
    for i in range(ensemble.d):
        least, out.r_hat = min(least, ess[i]), max(out.r_hat, r_hat[i])
    # R-hat's excess over 1 falls in proportion to the length.
    out.shortfall = max((out.r_hat - 1.0) / (R_HAT - 1.0), LEAST_ESS / max(least, 1.0))
    cdef double each_draw = mean_and_variance(ensemble.chain(ensemble.d, 0), values.columns).mean
    out.diverges = (
        each_draw * ensemble.length / ensemble.iterations
        > MISSED_SHARE / sqrt(max(least, LEAST_ESS))
    )
    return 0


cdef int converge(Ensemble ensemble, Py_ssize_t length) except -1 nogil:
    # Returns an Outcome. A run that diverges or crawls only tunes the next.
    cdef int crawls = 0, divergent = 0, restarts = 0
    cdef double patience
    cdef Check found
    while True:
        patience = 8 * FIRST_LENGTH << crawls if crawls < MOST_RETUNINGS else 4 * MOST_ITERATIONS
        if not sample(ensemble, length, patience, restarts < MOST_RESTARTS, &found):
            restarts += 1
            continue
        if not (found.diverges or found.shortfall >= 1):
            break
        if crawls > 1 and found.r_hat > HOPELESS_R_HAT:
            return DISAGREED
        if found.diverges and divergent == MOST_RETUNINGS:
            return DIVERGED
        if not found.diverges and crawls >= MOST_RETUNINGS:
            return DISAGREED
        if not try_crossed(ensemble) and found.diverges:
            ensemble.settings.wanted_acceptance, divergent = ACCEPTANCES[divergent], divergent + 1
        crawls += found.shortfall * ensemble.iterations > patience or not found.diverges
        retune(ensemble)
    if 0 < length < ensemble.length:
        ensemble.resize(length, length)
        check(ensemble, &found)
    return AGREED


cdef int sample(
    Ensemble ensemble, Py_ssize_t least_length, double patience, bint may_restart, Check* found
) except -1 nogil:
    # Lengthens a run until it passes, diverges, or would take over `patience` iterations. False if
    # it must start again, because it lacked the moves for a heavy tail.
    cdef Py_ssize_t kept = 0, thinning = 1, d = ensemble.d
    cdef Py_ssize_t most = max(min(MOST_LENGTH, MOST_VALUES // (CHAINS * d)), least_length)
    # The greatest R-hat of many coordinates takes longer to fall below its limit.
    cdef double length = FIRST_LENGTH + 64 * log2(max(d / 6.0, 1.0))
    cdef double shortfall, for_tails = 0.0
    length = max(length, min(CHEAP_TIME / ensemble.iteration_cost(), 4.0 * FIRST_LENGTH))
    ensemble.clear_records()
    while True:
        ensemble.resize(kept, 2 * <Py_ssize_t>ceil(length / 2))
        ensemble.run_from(kept, SAMPLE, thinning)
        ensemble.require_defined()
        if find_heavy_tails(ensemble) and may_restart:
            return False
        check(ensemble, found)
        shortfall = found.shortfall
        if found.diverges or shortfall > 2 and shortfall * ensemble.iterations > patience:
            return True
        if shortfall >= 1 and ensemble.iterations >= max(<Py_ssize_t>MOST_ITERATIONS, least_length):
            return True
        if shortfall < 1 and not least_length:
            # A run that has missed a tail looks precise, so a later one cannot lower the need.
            for_tails = max(for_tails, iterations_for_tails(ensemble))
            shortfall = for_tails / ensemble.iterations
        if shortfall < 1 and ensemble.length >= least_length:
            return True
        if shortfall > 1.5:
            learn_jumps(ensemble, ensemble.length, MOST_COMPONENTS // 2)
        spare_retries(ensemble)
        kept = ensemble.length
        length = max(kept * (min(1.25 * shortfall, 4.0) if shortfall >= 1 else 1.0), least_length)
        while length > most and kept >= FIRST_LENGTH:
            kept, thinning, length = kept // 2, 2 * thinning, max(length / 2, least_length)


cdef double iterations_for_tails(Ensemble ensemble) noexcept nogil:
    # The more an sd's error exceeds its limit, the more that error is likely to be too low.
    cdef double excess = 0.0
    cdef Py_ssize_t i
    for i in range(ensemble.d):
        excess = max(excess, sd_error(
            row(&ensemble.trace, i), ensemble.length // 2, ensemble.target.low[i],
            ensemble.target.high[i],
        ) / SD_ERROR)
    cdef double affordable = min(TAIL_TIME / ensemble.iteration_cost(), <double>MOST_LENGTH)
    return min(
        ensemble.iterations * (3 * excess if ensemble.is_curved else excess) ** 4,
        affordable * (3 if excess > 2 else 1),
    )
