# Vectorised rejection sampling, shared by all the samplers. They work on chunks that stay in the
# first-level cache, in short passes whose iterations are independent. The positions of rejected
# candidates are listed, and only those are drawn again.

from libc.stdint cimport uint16_t, uint64_t

from ..simd.lanes cimport WIDTH, Bits, Lanes, Mask, Slot, as_bits, as_lanes, gather, list_lanes
from .stream cimport GROUP, STREAM_LANES, Stream, fill_bits, next_words


cdef enum:
    CHUNK = 512
    VECTORS = CHUNK // WIDTH
    # Chunks are padded to a multiple of this, so that every build uses the same random words.
    GRAIN = 2 * STREAM_LANES
    MAX_PARAMETERS = 3
    AHEAD = 8  # fewer leave the look-ups waiting for the stores of their indices


cdef struct Parameter:
    const Slot* values
    int varies  # all ones if each draw has its own value; 0 if values[0] serves them all


cdef struct Positions:
    int count
    uint16_t[CHUNK + GRAIN] index


# Writes `count` <= CHUNK draws and their padding.
ctypedef void (*Fill)(Stream*, Slot* out, int count, const Parameter*) noexcept nogil
# Writes `count` candidates likewise, and lists the positions of those that it rejected.
ctypedef void (*Attempt)(Stream*, Slot* out, int count, const Parameter*, Positions*) noexcept nogil


cdef inline int vectors_in(int count) noexcept nogil:
    return (count + (GRAIN - 1)) // GRAIN * (GRAIN // WIDTH)


cdef inline Parameter view(const Slot* values, int varies) noexcept nogil:
    cdef Parameter parameter
    parameter.values = values
    parameter.varies = varies
    return parameter


cdef inline Lanes at(Parameter parameter, int v) noexcept nogil:
    return parameter.values[v & parameter.varies]


cdef inline int distinct_vectors(int varies, int count) noexcept nogil:
    # Set-up that depends only on constant parameters is done for one vector.
    return max(1, vectors_in(count) & varies)


cdef inline Lanes picked(Parameter parameter, const Positions* positions, int v) noexcept nogil:
    if parameter.varies:
        return gather(parameter.values, &positions.index[v * WIDTH])
    return parameter.values[0]


cdef inline Bits picked_words(const Bits* words, const Positions* positions, int v) noexcept nogil:
    return as_bits(gather(words, &positions.index[v * WIDTH]))


cdef inline void draw_words(Stream* stream, Bits* words, int count) noexcept nogil:
    fill_bits(stream, <uint64_t*>words, vectors_in(count) * WIDTH)


cdef inline void draw_picks(
    Stream* stream, Bits* words, Bits* picks, uint64_t entries, Py_ssize_t group
) noexcept nogil:
    # Makes one group's words, and from their low bits, indices into a table whose size is a power
    # of two. A loop that reads the table calls this AHEAD groups early, to overlap the two jobs.
    cdef Py_ssize_t i, v = group * GROUP
    next_words(stream, words + v)
    for i in range(GROUP):
        picks[v + i] = words[v + i] & (entries - 1)


cdef inline Lanes open_uniform(Bits word) noexcept nogil:
    # An odd multiple of 2**-53, from the upper 52 bits: never 0 or 1.
    return as_lanes((word >> 12) | 0x3FF0000000000000ULL) - 0.9999999999999999


cdef inline int mark(Positions* positions, int listed, Mask chosen, int v) noexcept nogil:
    # Adds the chosen lanes of vector v after the `listed` ones, and returns the new number.
    return listed + list_lanes(&positions.index[listed], chosen, v * WIDTH)


cdef inline void close(Positions* positions, int listed, int count) noexcept nogil:
    # Drops the chunk's padding, and pads the list with a position that is safe to read.
    cdef int i
    while listed and positions.index[listed - 1] >= count:
        listed -= 1
    positions.count = listed
    for i in range(GRAIN):
        positions.index[listed + i] = positions.index[0] if listed else 0


cdef inline void close_subset(
    Positions* positions, int listed, const Positions* whole
) noexcept nogil:
    # Closes a list whose entries index the list `whole`, and maps them to positions in the chunk.
    cdef int i
    close(positions, listed, whole.count)
    for i in range(positions.count):
        positions.index[i] = whole.index[positions.index[i]]
    close(positions, positions.count, CHUNK)


cdef inline void draw_at(
    Attempt attempt, Stream* stream, Slot* out, Positions* pending, const Parameter* parameters,
    int arity,
) noexcept nogil:
    # Makes attempts for the pending positions until each has an accepted draw.
    cdef Lanes[MAX_PARAMETERS][VECTORS] values
    cdef Parameter[MAX_PARAMETERS] gathered
    cdef Lanes[VECTORS] candidates
    cdef Positions rejected
    cdef int i, v
    while pending.count:
        for i in range(arity):
            gathered[i] = view(values[i], parameters[i].varies)
            for v in range(distinct_vectors(parameters[i].varies, pending.count)):
                values[i][v] = picked(parameters[i], pending, v)
        attempt(stream, candidates, pending.count, gathered, &rejected)
        for i in range(pending.count):
            (<double*>out)[pending.index[i]] = (<double*>candidates)[i]
        for i in range(rejected.count):
            pending.index[i] = pending.index[rejected.index[i]]
        close(pending, rejected.count, CHUNK)


cdef inline void draw_all(
    Attempt attempt, Stream* stream, Slot* out, int count, const Parameter* parameters, int arity
) noexcept nogil:
    # An attempt rejects only where a comparison is true, so a NaN parameter cannot loop for ever.
    cdef Positions rejected
    attempt(stream, out, count, parameters, &rejected)
    if rejected.count:
        draw_at(attempt, stream, out, &rejected, parameters, arity)
