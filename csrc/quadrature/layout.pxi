# The layout of a grid: its axes, where its nodes crowd, and how far they reach at first.

from libc.math cimport INFINITY, ceil, fabs, floor, hypot, log, pow, round, sqrt
from libc.stdint cimport int64_t
from libcpp.algorithm cimport stable_sort
from libcpp.vector cimport vector

from .frame cimport Axis, Focus, Frame, coordinate, set_step, slope
from .lattice cimport MOST_AXES, index_nodes, key_of, sort_keys

cdef double FIRST_STEP = 0.6  # in widths; enough for 1e-8 if the posterior is normal
# Up to this `departure_from_normal`, a somewhat shorter first step spares a halving on each axis.
cdef double NEARLY_NORMAL = 0.65, SHORTENING = 0.9
cdef double NORMAL_SPAN = 6.0  # the span at which a normal density needs the fewest nodes
cdef double FUNNEL_SPAN = 2.0
# A mode's thinness is its volume over that of the box of its marginal sds.
cdef double NEARLY_UPRIGHT = 0.97  # no mode that is less thin is worth leaning for
cdef double WORTH_UPRIGHT = 0.7  # nor a nearly normal one, as one upright grid has every marginal
cdef double FLAT_LYING = 0.05  # upright axes are hopeless for a thinner mode
cdef size_t MANY_MODES = 8  # so many tend to fill the priors' range, whose edges are upright
cdef Py_ssize_t[MOST_AXES] MANY_NODES = [MAX_NODES, 1 << 15, 1 << 18]  # by dimension
cdef Py_ssize_t[MOST_AXES] COSTLY_NODES = [MAX_NODES, 1 << 13, 1 << 17]  # worth a second layout
cdef double[3] PROBES = [2.0, 6.0, 18.0]  # the distances at which the density is probed, in sds
cdef double NEAR_DROP = 2.0, FAR_DROP = 21.0  # of the log density

ctypedef double[MOST_AXES][MOST_AXES] Matrix


cdef struct Peak:
    double[MOST_AXES] point
    double log_density
    Matrix scale  # covariance = scale @ scale.T


# What is known of a posterior before it has a grid.
cdef struct Landscape:
    int dimension
    vector[Peak] modes  # the one with the most mass comes first
    # The centre and the width to which the first parameter narrows as the second goes to one end.
    # The width is infinite if there is no such funnel.
    Focus funnel


# How one mode lies along one axis.
cdef struct Profile:
    Focus focus
    double below, above  # the distances that the first nodes cover


cdef void lower_factor(
    const Peak* mode, const int* order, int dimension, Matrix lower
) noexcept nogil:
    # The Cholesky factor of the mode's covariance, with the parameters in this order. It comes
    # from Givens rotations of the scale, since forming the covariance would lose a thin ridge.
    cdef double length, cosine, sine, a, b
    cdef int i, j, row
    for i in range(dimension):
        for j in range(dimension):
            lower[i][j] = mode.scale[order[i]][j]
    for i in range(dimension):
        for j in range(i + 1, dimension):
            length = hypot(lower[i][i], lower[i][j])
            if length:
                cosine, sine = lower[i][i] / length, lower[i][j] / length
                for row in range(i, dimension):
                    a, b = lower[row][i], lower[row][j]
                    lower[row][i], lower[row][j] = cosine * a + sine * b, cosine * b - sine * a
            lower[i][j] = 0
    lower[dimension - 1][dimension - 1] = fabs(lower[dimension - 1][dimension - 1])


cdef void solve_lower(Matrix lower, double* x, int dimension) noexcept nogil:
    cdef int i, j
    for i in range(dimension):
        for j in range(i):
            x[i] -= lower[i][j] * x[j]
        x[i] /= lower[i][i]


cdef double norm(const double* x, int dimension) noexcept nogil:
    cdef double length = 0
    cdef int i
    for i in range(dimension):
        length = hypot(length, x[i])
    return length


cdef double departure_from_normal(
    ContinuedDensity density, const Peak* mode, const int* order, Matrix lower, int dimension
) except -1 nogil:
    # The greatest |log| of the ratio of the log density's drop to a normal one's, 2 sds from the
    # mode along the columns of `lower` and their diagonals.
    cdef int i, j, row, signs, point = 0, count = 2 * dimension * dimension
    cdef double[2 * MOST_AXES * MOST_AXES * MOST_AXES] points
    cdef double[2 * MOST_AXES * MOST_AXES] values, errors
    cdef double a, b, drop, worst = 0
    for i in range(dimension):
        for j in range(i + 1):
            for signs in range(2 if i == j else 4):
                a = (1.0 if i == j else sqrt(2.0)) * (1 if signs & 1 else -1)
                b = a if i == j else sqrt(2.0) * (1 if signs & 2 else -1)
                for row in range(dimension):
                    points[order[row] * count + point] = (
                        mode.point[order[row]] + (a * lower[row][i] + b * lower[row][j])
                    )
                point += 1
    density.evaluate(points, count, values, errors, False)
    for point in range(count):
        drop = mode.log_density - values[point]
        worst = max(worst, fabs(log(drop / NEAR_DROP)) if drop > 0 else INFINITY)
    return worst


cdef double distance_to(double drop, const double* drops) noexcept nogil:
    # Where the log density has fallen by `drop`, if it falls as a power between the probes.
    cdef int probe = drops[1] < drop
    cdef double near = min(max(drops[probe], 0.1), 1e3)
    cdef double far = min(max(drops[probe + 1], 1.5 * near), 1e3 * near)
    cdef double power = log(far / near) / log(PROBES[1] / PROBES[0])
    return min(max(PROBES[probe] * pow(drop / near, 1 / power), 0.2), 200.0)


cdef Profile profile_from(const double* drops, double centre, double sd) noexcept nogil:
    # `drops` are those at the three probes below the mode, and then at the three above it.
    cdef double width = min(distance_to(NEAR_DROP, drops), distance_to(NEAR_DROP, drops + 3), 2) / 2
    cdef double below = distance_to(FAR_DROP, drops), above = distance_to(FAR_DROP, drops + 3)
    # The longer a tail, the sooner the steps should grow; much sooner for a power law.
    cdef double shortness = sqrt(2 * FAR_DROP) * width / max(below, above)
    cdef double span = max(1.25, NORMAL_SPAN * min(1.0, sqrt(shortness), 2 * shortness))
    return Profile(Focus(centre, sd * width, span), sd * below, sd * above)


cdef int add_profiles(
    Frame* frame, ContinuedDensity density, const Peak* mode, bint main, const int* order,
    Matrix axes, vector[Profile]& profiles,
) except -1 nogil:
    # Probes one mode along each axis. Column j of `axes` is axis j, with its rows in `order`.
    cdef int i, j, probe, dimension = frame.axes.size(), count = 6 * dimension
    cdef double[MOST_AXES] centres, sds, column
    cdef double[6 * MOST_AXES * MOST_AXES] points
    cdef double[6 * MOST_AXES] drops, errors
    cdef double distance
    cdef Matrix own
    lower_factor(mode, order, dimension, own)
    for i in range(dimension):
        centres[i] = mode.point[order[i]] - frame.origin[order[i]]
    solve_lower(axes, centres, dimension)
    for j in range(dimension):
        for i in range(dimension):
            column[i] = axes[i][j]
        solve_lower(own, column, dimension)
        sds[j] = 1.0 if main else 1 / norm(column, dimension)
        for probe in range(6):
            distance = sds[j] * (-PROBES[probe] if probe < 3 else PROBES[probe - 3])
            for i in range(dimension):
                points[i * count + 6 * j + probe] = (
                    mode.point[i] + distance * frame.axes[j].direction[i]
                )
    density.evaluate(points, count, drops, errors, False)
    for i in range(count):
        drops[i] = mode.log_density - drops[i]
    for j in range(dimension):
        profiles.push_back(profile_from(&drops[6 * j], centres[j], sds[j]))
    return 0


cdef bint narrower(Focus a, Focus b) noexcept nogil:
    return a.width < b.width


cdef int choose_foci(Axis* axis, vector[Focus]& candidates) except -1 nogil:
    # Keeps each candidate that the narrower ones do not resolve already.
    cdef size_t i
    stable_sort(candidates.begin(), candidates.end(), narrower)
    axis.span = 0
    for i in range(candidates.size()):
        if slope(axis, candidates[i].centre) * candidates[i].width < 0.7:
            axis.foci.push_back(candidates[i])
            axis.span += candidates[i].span
    return 0


cdef inline double outwards(int64_t index, const int64_t* ends) noexcept nogil:
    cdef double share = (index - ends[1]) / (fabs(ends[2 * (index > ends[1])] - ends[1]) + 0.5)
    return share * share


cdef int add_ellipsoid(
    Frame* frame, const Profile* profiles, double reach, vector[int64_t]& keys
) except -1 nogil:
    # The keys of the first nodes around one mode, out to `reach` times the profiles' distances.
    cdef int64_t[MOST_AXES][3] ends  # the lowest, central and highest index
    cdef int64_t i, j, k
    cdef double centre, below, above
    cdef Axis* axis
    for i in range(MOST_AXES):
        ends[i][0] = ends[i][1] = ends[i][2] = 0
        if i < <int64_t>frame.axes.size():
            axis, centre = &frame.axes[i], profiles[i].focus.centre
            below, above = reach * profiles[i].below, reach * profiles[i].above
            ends[i][0] = <int64_t>floor(coordinate(axis, centre - below) / axis.step)
            ends[i][1] = <int64_t>round(coordinate(axis, centre) / axis.step)
            ends[i][2] = <int64_t>ceil(coordinate(axis, centre + above) / axis.step)
    for i in range(ends[0][0], ends[0][2] + 1):
        for j in range(ends[1][0], ends[1][2] + 1):
            for k in range(ends[2][0], ends[2][2] + 1):
                if outwards(i, ends[0]) + outwards(j, ends[1]) + outwards(k, ends[2]) <= 1:
                    keys.push_back(key_of(i, j, k))
    return 0


cdef bint reaches_funnel(Landscape* landscape) noexcept nogil:
    # Whether there is a funnel far narrower than the main mode, which the posterior may enter.
    cdef Peak* main = &landscape.modes[0]
    return (
        landscape.dimension == 2
        and landscape.funnel.width < norm(main.scale[0], 2) / 5
        and norm(main.scale[1], 2) > 0.25
    )


cdef int lay_out(
    Grid* grid, ContinuedDensity density, Landscape* landscape, const int* order, bint upright,
    double step, double depth,
) except -1 nogil:
    cdef int i, j, dimension = landscape.dimension
    cdef Frame* frame = &grid.frame
    cdef Peak* main = &landscape.modes[0]
    cdef vector[Profile] profiles  # of shape (modes, axes)
    cdef vector[Focus] foci
    cdef Matrix axes
    cdef size_t mode
    cdef double reach = sqrt(1 - log(depth) / FAR_DROP)  # as for a normal density
    lower_factor(main, order, dimension, axes)
    frame.upright = upright
    frame.axes.clear()
    frame.axes.resize(dimension)
    for i in range(dimension):
        for j in range(dimension):
            if upright:
                axes[i][j] = norm(main.scale[order[i]], dimension) if i == j else 0.0
            frame.axes[j].direction[order[i]] = axes[i][j]
        frame.origin[i], frame.axes[i].parameter = main.point[i], order[i]
        set_step(&frame.axes[i], step)
    for mode in range(landscape.modes.size()):
        add_profiles(frame, density, &landscape.modes[mode], mode == 0, order, axes, profiles)
    for j in range(dimension):
        foci.clear()
        for mode in range(landscape.modes.size()):
            foci.push_back(profiles[mode * dimension + j].focus)
        if order[j] == 0 and reaches_funnel(landscape):
            foci.push_back(Focus(
                (landscape.funnel.centre - main.point[0]) / axes[j][j],
                landscape.funnel.width / axes[j][j],
                FUNNEL_SPAN,
            ))
        choose_foci(&frame.axes[j], foci)
    grid.lattice.keys.clear()
    for mode in range(landscape.modes.size()):
        add_ellipsoid(frame, &profiles[mode * dimension], reach, grid.lattice.keys)
    if landscape.modes.size() > 1:
        sort_keys(grid.lattice.keys)
    weigh(frame, density, &grid.lattice)
    return index_nodes(&grid.lattice)


cdef int build_grid(
    Grid* grid, ContinuedDensity density, Landscape* landscape, int first, double tolerance,
    double depth,
) except -1 nogil:
    # Lays out and settles a grid of at most `grid.most_nodes`, whose first axis alone moves the
    # parameter number `first`. `tolerance`, `depth` and the result are those of `settle_mass`.
    #
    # Axes that lean with the mode's correlations usually need the fewest nodes. But far along a
    # heavy tail they lean away from the mass, so if they struggle, upright ones get a try.
    cdef int i, attempt, outcome, dimension = landscape.dimension
    cdef Py_ssize_t most_nodes = grid.most_nodes, many = MANY_NODES[dimension - 1]
    cdef Py_ssize_t[3] limits = [many, min(4 * many, most_nodes), most_nodes]
    cdef int[MOST_AXES] order
    cdef double thinness = 1, departure = INFINITY, step = FIRST_STEP
    cdef Matrix lower
    for i in range(MOST_AXES):
        order[i] = first if i == 0 else i - (i <= first)
    lower_factor(&landscape.modes[0], order, dimension, lower)
    for i in range(dimension):
        thinness *= lower[i][i] / norm(lower[i], dimension)
    if dimension > 1 and landscape.modes.size() == 1:
        departure = departure_from_normal(density, &landscape.modes[0], order, lower, dimension)
    if departure < NEARLY_NORMAL:
        step /= 1 + SHORTENING * departure
    cdef bint upright = thinness > (WORTH_UPRIGHT if departure < NEARLY_NORMAL else NEARLY_UPRIGHT)
    upright |= landscape.modes.size() >= MANY_MODES and thinness > FLAT_LYING
    upright |= reaches_funnel(landscape)  # only upright axes keep nodes crowded all along one
    cdef bint has_choice = not upright and thinness > FLAT_LYING
    for attempt in range(0 if has_choice and many < most_nodes else 2, 3):
        grid.most_nodes = limits[attempt]
        lay_out(grid, density, landscape, order, upright or attempt == 1, step, depth)
        outcome = settle_mass(grid, density, tolerance, depth)
        if outcome != TOO_MANY_NODES and outcome != TOO_MANY_STEPS:
            break
    cdef Grid other
    if has_choice and outcome == SETTLED and (attempt == 0 or many >= most_nodes):
        if grid.lattice.size > COSTLY_NODES[dimension - 1]:  # its moments would cost far more still
            other.most_nodes = grid.lattice.size // 2
            lay_out(&other, density, landscape, order, True, step, depth)
            if settle_mass(&other, density, tolerance, depth) == SETTLED:
                grid[0] = other
    grid.most_nodes = most_nodes
    return outcome
