# Warm-up: the centring, the metric, the step and the duration, and which further moves are needed.

from libc.math cimport INFINITY, acos, cbrt, exp, fabs, fmin, isfinite, log, sqrt
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..optimize.arena cimport take
from .linear cimport Matrix, Moments, mean_and_variance, row
from .proposal cimport Proposal, finite_median
from .rows cimport FAR_LOG, LANES, is_bounded


cdef enum:
    SETTLING = 16, MOST_SETTLINGS = 30  # iterations in a round, and rounds
    WINDOW_COUNT = 3, LAST_WINDOW = 16
    MOST_STEPS = 256
    MOST_JUMPING = 16, MOST_COMPONENTS = 12  # dimensions and components of a fitted mixture
    EXPLORING = 128, EXPLORING_ROUNDS = 6  # iterations in a round, and rounds, without gradients

cpdef enum:
    JUMP_DEGREES = 6

cdef int[WINDOW_COUNT] WINDOWS = [10, 16, 30]  # after each, the centring and the metric are fitted
# The mean phase through which the slowest coordinate should move. A quarter turn makes draws
# independent; a little more helps means and quantiles by more than it costs sds.
cdef double PHASE = 2.0
cdef double RETRIED_SHARE = 0.004
cdef double SLOW_WORK = 2.9  # gradients an iteration over d^(1/4); a normal posterior takes 1.8
# A tail is heavy if the draws have this kurtosis, or if a far point stands for this much mass.
# Student's t passes the first below about four degrees of freedom, and the second at seven too.
cdef double HEAVY_KURTOSIS = 12.0, HEAVY_MASS = 1e-5
cdef double[LANES] FAR_POINTS = [-1e4, -1e3, -100, -10, 10, 100, 1e3, 1e4]  # in the metric's scales


cdef Matrix* settle(Ensemble ensemble, const Matrix* starts) except NULL nogil:
    # Each chain finds the mass by itself, so that other modes can show. Returns their last points.
    cdef Py_ssize_t c, i, _, rising, patience = 2  # rounds for which a few may hold up the rest
    cdef double* scales = ensemble.metric.scales.data()
    cdef const double* densities
    cdef Standard at
    fit_centring(ensemble, starts)
    if ensemble.settings.hamiltonian:
        ensemble.standardize(starts, True, &at)
        for i in range(ensemble.d):
            for c in range(CHAINS):
                row(at.gradients, i)[c] = fabs(row(at.gradients, i)[c])
            scales[i] = fmin(scales[i], 1.0 / sqrt(finite_median(row(at.gradients, i), CHAINS)))
    ensemble.take_scales()
    ensemble.place(starts)
    for _ in range(MOST_SETTLINGS):
        ensemble.run(SETTLE, SETTLING)
        rising = 0
        for c in range(CHAINS):  # from the second quarter of the round to the last
            densities = ensemble.chain(ensemble.d + 1, c)
            rising += (
                mean_and_variance(densities + 3 * SETTLING // 4, SETTLING // 4).mean
                - mean_and_variance(densities + SETTLING // 4, SETTLING // 4).mean
            ) > 3 + 2 * sqrt(ensemble.d)
        patience -= rising <= CHAINS // 4
        if not (rising and patience):
            break
        starts = ensemble.latest(1, 1, NULL)
        fit_centring(ensemble, starts)
        ensemble.place(starts)
    return refit(ensemble, SETTLING // 2)


cdef int warm_up(Ensemble ensemble) except -1 nogil:
    cdef Py_ssize_t g, gradients, count, _, window = 0, done = 0
    cdef Py_ssize_t scale = 1 if ensemble.settings.hamiltonian else 4
    cdef double work  # the gradients that an iteration will take
    cdef bint repeats
    while window < WINDOW_COUNT:
        count, gradients = scale * WINDOWS[window], 0
        ensemble.run(ADAPT, count)
        for g in range(GROUPS):
            gradients += (<Group>ensemble.groups[g]).gradients
            (<Group>ensemble.groups[g]).adaptations = done
        work = <double>gradients / (GROUPS * count)
        if window:
            work *= max(fit_duration(ensemble), 1.0)
        repeats = window and work > SLOW_WORK * sqrt(sqrt(ensemble.d)) and try_crossed(ensemble)
        if repeats:
            ensemble.settings.duration = PHASE
        refit(ensemble, count - count // 4)
        window, done = window + (not repeats), done + 1
    finish_tuning(ensemble, scale * LAST_WINDOW)
    if not ensemble.settings.hamiltonian and ensemble.d <= MOST_JUMPING:
        # A random walk has no retries to show a narrow tail, so one is always looked for: each
        # round's mixture takes the chains further along it.
        ensemble.is_curved = True
        for _ in range(EXPLORING_ROUNDS):
            ensemble.run(SAMPLE, EXPLORING)
            learn_jumps(ensemble, EXPLORING, 1)
    return 0


cdef int retune(Ensemble ensemble) except -1 nogil:
    # Tunes everything again, from the draws of a run.
    cdef Py_ssize_t g, span = ensemble.length - ensemble.length // 4
    refit(ensemble, span)
    learn_jumps(ensemble, span, MOST_COMPONENTS // 2)
    ensemble.settings.duration = min(ensemble.settings.duration, 2 * PHASE)
    for g in range(GROUPS):
        (<Group>ensemble.groups[g]).adaptations = 2
    return finish_tuning(ensemble, 2 * LAST_WINDOW)


cdef int finish_tuning(Ensemble ensemble, Py_ssize_t count) except -1 nogil:
    # Tunes the step and the duration to the final metric.
    cdef double log_steps = 0.0
    cdef Py_ssize_t g, _
    if ensemble.settings.hamiltonian:
        ensemble.settings.most_steps = MOST_STEPS
    ensemble.team.run(probe_tails, <void*>ensemble, GROUPS)
    list_heavy_tails(ensemble)
    for _ in range(6):
        ensemble.clear_records()
        ensemble.run(ADAPT, count)
        if fit_duration(ensemble) < 1.6:
            break
    for g in range(GROUPS):
        log_steps += log((<Group>ensemble.groups[g]).step)
    ensemble.set_step(exp(log_steps / GROUPS))
    spare_retries(ensemble)
    return 0


cdef void spare_retries(Ensemble ensemble) noexcept nogil:
    # Shortens the step if the recorded iterations were often retried, and clears the records. A
    # retry holds up a whole group, so a shorter step then costs no more, and it follows narrow
    # tails better. The share of retries falls as about its cube.
    cdef double share = ensemble.retried_share()
    if share > RETRIED_SHARE:
        ensemble.is_curved = ensemble.d <= MOST_JUMPING and not has_levels(ensemble)
        ensemble.set_step((<Group>ensemble.groups[0]).step * max(cbrt(RETRIED_SHARE / share), 0.6))
    ensemble.clear_records()


cdef inline bint has_levels(Ensemble ensemble) noexcept nogil:
    return not (<Group>ensemble.groups[0]).density.levels.empty()


cdef int try_crossed(Ensemble ensemble) except -1 with gil:
    # Makes the next refit turn the small groups of effects. False if that changes nothing.
    if ensemble.turned >= 0 or not ensemble.settings.hamiltonian:
        return False
    levels, ensemble.turned = ensemble.cross()
    if ensemble.turned:
        ensemble.levels = levels
        for group in ensemble.owners:
            (<Group>group).density = Centred(ensemble.target, levels)
    return ensemble.turned > 0


cdef int fit_centring(Ensemble ensemble, const Matrix* points) except -1 nogil:
    # The groups share their levels' arrays, so one of them can fit all.
    if ensemble.turned > 0:
        return fit_crossed(
            (<Group>ensemble.groups[0]).density, ensemble.turned, &ensemble.scratch, points
        )
    return (<Group>ensemble.groups[0]).density.refit(&ensemble.scratch, points)


cdef Matrix* refit(Ensemble ensemble, Py_ssize_t span) except NULL nogil:
    # Fits the centring and the metric to the last `span` draws, and goes on from the last of them,
    # which it returns.
    cdef Py_ssize_t count = min(max(32, min(ensemble.d // 4, 100)), span)
    cdef bint has_modes = ensemble.mixture is not None and ensemble.mixture.count > 1
    cdef int[CHAINS] replacements
    cdef const int* chains = NULL
    cdef Standard at
    if not has_modes and replace_strays(ensemble, span, count, replacements):
        chains = replacements
    fit_centring(ensemble, ensemble.latest(span, 3, chains))
    ensemble.standardize(ensemble.latest(span, count, chains), ensemble.settings.hamiltonian, &at)
    if at.gradients:
        centre_each_chain(at.z)
        centre_each_chain(at.gradients)
        ensemble.metric.fit_to_gradients(&ensemble.scratch, at.z, at.gradients)
    else:
        centre = centre_of(ensemble, at.z)
        centre_each_chain(at.z)
        ensemble.metric.fit_to_draws(&ensemble.scratch, at.z)
        if not has_modes:
            start_mixture(ensemble, centre)
    cdef Matrix* last = ensemble.latest(1, 1, chains)
    ensemble.take_scales()
    ensemble.place(last)
    return last


cdef void centre_each_chain(Matrix* x) noexcept nogil:
    cdef Py_ssize_t c, i, k, count = x.columns // CHAINS
    cdef double[CHAINS] means
    for i in range(x.rows):
        for c in range(CHAINS):
            means[c] = 0.0
        for k in range(count):
            for c in range(CHAINS):
                means[c] += row(x, i)[k * CHAINS + c] * (1.0 / count)
        for k in range(count):
            for c in range(CHAINS):
                row(x, i)[k * CHAINS + c] -= means[c]


cdef bint replace_strays(
    Ensemble ensemble, Py_ssize_t span, Py_ssize_t count, int* chains
) noexcept nogil:
    # Gives the chain that each one should continue: itself, unless it is stuck or holds no mass.
    # False if none has moved. The last `span` draws are worth about `count` independent ones.
    cdef Py_ssize_t i, d = ensemble.d, first = ensemble.length - span
    cdef double[CHAINS] densities, masses
    cdef int[CHAINS] sound
    cdef int c, best = -1, kept = 0, replaced = 0
    cdef const double* own
    for c in range(CHAINS):
        own = ensemble.chain(d + 1, c) + first
        masses[c] = densities[c] = mean_and_variance(own, span).mean
        # A low density counts only if the region is not so much wider as to make up for it.
        for i in range(d):
            if not ensemble.is_centred[i]:
                masses[c] += log(mean_and_variance(ensemble.chain(i, c) + first, span).variance) / 2
        chains[c] = c if isfinite(masses[c]) and own[0] != own[span - 1] else -1
        if chains[c] == c and (best < 0 or densities[c] > densities[best]):
            best = c
    if best < 0:
        return False
    for c in range(CHAINS):
        if min(densities[best] - densities[c], masses[best] - masses[c]) >= 12 + 5 * sqrt(
            <double>d / count
        ):
            chains[c] = -1
        if chains[c] == c:
            sound[kept], kept = c, kept + 1
    for c in range(CHAINS):
        if chains[c] < 0:
            chains[c], replaced = sound[replaced % kept], replaced + 1
    return True


cdef double* centre_of(Ensemble ensemble, const Matrix* points) except NULL nogil:
    cdef double* centre = take(&ensemble.scratch, points.rows)
    cdef Py_ssize_t i
    for i in range(points.rows):
        centre[i] = mean_and_variance(row(points, i), points.columns).mean
    return centre


cdef int start_mixture(Ensemble ensemble, const double* centre) except -1 with gil:
    # It has one component, with the metric's shape.
    centres = as_columns(centre, 1, 0, ensemble.d)
    ensemble.set_mixture(Proposal([1.0], centres, [ensemble.metric.root()], JUMP_DEGREES))
    return 0


cdef int learn_jumps(Ensemble ensemble, Py_ssize_t span, Py_ssize_t most_new) except -1 nogil:
    # Fits the mixture to the last `span` draws. Its proposals reach a curved tail in one move.
    if ensemble.d > MOST_JUMPING:
        return 0
    cdef Standard at
    ensemble.standardize(ensemble.latest(span, 192, NULL), False, &at)
    if ensemble.mixture is None:
        start_mixture(ensemble, centre_of(ensemble, at.z))
    cdef Py_ssize_t more = min(max(MOST_COMPONENTS - ensemble.mixture.count, 0), most_new)
    return ensemble.mixture.fit_to_chains(at.z[0], at.log_densities.values, more)


cdef double central_moment(Ensemble ensemble, Py_ssize_t i, int order) noexcept nogil:
    # The second or the fourth, of the recorded z in units of the metric's scale.
    cdef double count = CHAINS * (<Group>ensemble.groups[0]).iterations
    cdef double mean = ensemble.total(i, 0) / count, square = ensemble.total(i, 1) / count
    if order == 2:
        return square - mean * mean
    return (ensemble.total(i, 3) - 4.0 * mean * ensemble.total(i, 2)) / count + (
        mean * mean * (6.0 * square - 3.0 * mean * mean)
    )


cdef double fit_duration(Ensemble ensemble) except -1 nogil:
    # Scales the duration for the coordinates with the least mean squared jump, and returns by how
    # much. Through a phase t of a normal, that jump is 2 - 2 cos t variances. Its elasticity to the
    # duration, about 2 - t^2 / 5.4, keeps the duration short where a longer one gains little.
    cdef vector[pair[double, Py_ssize_t]] jumps
    cdef double jump, phase, acceptances = 0.0, mean_jump = 0.0, elasticity = 0.0
    cdef Py_ssize_t g, i, k
    for g in range(GROUPS):
        acceptances += (<Group>ensemble.groups[g]).acceptances
    for i in range(ensemble.d):
        jump = ensemble.total(i, SQUARED_JUMP) / ensemble.metric.scales[i] ** 2
        jump /= acceptances * central_moment(ensemble, i, 2)
        if jump > 0 and not ensemble.is_heavy[i]:
            jumps.push_back(pair[double, Py_ssize_t](jump, i))
    if jumps.empty():
        return 1.0
    sort(jumps.begin(), jumps.end())
    cdef Py_ssize_t slowest = 1 + jumps.size() // 100
    for k in range(slowest):
        i, mean_jump = jumps[k].second, mean_jump + jumps[k].first / slowest
        elasticity += ensemble.total(i, JUMP_RATE) / ensemble.total(i, SQUARED_JUMP) / slowest
    phase = max(acos(max(1.0 - mean_jump / 2, -1.0)), sqrt(3.0 * max(2.0 - elasticity, 0.0)))
    cdef double change = min(max(PHASE / phase, 0.6), 3.0) if phase > 0 else 1.0
    cdef double step = (<Group>ensemble.groups[0]).step
    cdef double used = step * max((<Group>ensemble.groups[0]).mean_steps(), 1.0)
    ensemble.settings.duration = max(used * change, 1.2)
    return change


cdef int probe_tails(void* context, Py_ssize_t g, int thread) except -1 nogil:
    cdef Py_ssize_t i
    for i in range((<Ensemble>context).d):
        if i % GROUPS == g:
            probe_tail(<Ensemble>context, (<Group>(<Ensemble>context).groups[g]).density, i)
    return 0


cdef int probe_tail(Ensemble ensemble, Centred density, Py_ssize_t i) except -1 nogil:
    # Looks far along a coordinate from the anchor, for a tail that the chains might never enter.
    cdef double* z = <double*>density.z
    cdef double[LANES] found
    cdef bint bounded = is_bounded(ensemble.target, i)
    cdef double offset, mass, reach = 3.0 if bounded else 1.0  # a log's usual tail is exponential
    cdef Py_ssize_t c, k
    for k in range(ensemble.d * LANES):
        z[k] = ensemble.settings.anchor[k // LANES]
    for c in range(LANES):
        offset = reach * FAR_POINTS[c] * ensemble.metric.scales[i]
        z[i * LANES + c] += INFINITY if bounded and fabs(offset) > FAR_LOG else offset
    density.evaluate(density.z, density.u, found, NULL)
    for c in range(LANES):
        mass = reach * fabs(FAR_POINTS[c]) * exp(found[c] - ensemble.settings.anchor_density)
        ensemble.is_heavy[i] |= mass > HEAVY_MASS
    return 0


cdef bint find_heavy_tails(Ensemble ensemble) noexcept nogil:
    # By the kurtosis of the recorded draws. Returns whether a new one may have been missed so far.
    # That of a log or a logit is exponential, which trajectories do explore, if slowly.
    cdef bint missed = False
    cdef Py_ssize_t i
    for i in range(ensemble.d):
        if ensemble.is_centred[i]:  # it was probed, so any kurtosis is its scale's doing
            continue
        if central_moment(ensemble, i, 4) > HEAVY_KURTOSIS * central_moment(ensemble, i, 2) ** 2:
            missed |= not (ensemble.is_heavy[i] or is_bounded(ensemble.target, i))
            ensemble.is_heavy[i] = True
    list_heavy_tails(ensemble)
    return missed


cdef void list_heavy_tails(Ensemble ensemble) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(ensemble.d):
        if ensemble.is_heavy[i]:
            ensemble.settings.heavy[count], count = i, count + 1
    ensemble.settings.heavy_count = count
