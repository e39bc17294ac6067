# Orders a tape's instructions into tiled loops, and gives each result its place in a workspace.
#
# A value is an array of (entries, width), where the width is the number of points in one pass. An
# instruction with more entries than a tile joins a loop with the others of its extent, and a result
# that only its own loop reads takes the room of one tile. Room is reused after its last reader.

from libcpp.algorithm cimport sort
from libcpp.map cimport map
from libcpp.pair cimport pair

from .instructions cimport is_reduction, is_tileable, reads_whole

ctypedef pair[Py_ssize_t, Py_ssize_t] Pair


cdef struct Slot:
    # Instructions run in order of their phases. Those of an even phase run whole, and those of an
    # odd one form a loop for each extent.
    Py_ssize_t phase
    Py_ssize_t last_reader  # the step after which its room is free
    Py_ssize_t offset
    Py_ssize_t room  # in doubles; negated for a tile, as tiles are reused sooner than the rest
    bint looped, stored


cdef inline bint streams(Value source, Value reader, const Slot* slots) noexcept:
    # Whether the reader needs only the tile of the source that is in hand.
    return (
        slots[source.place].looped and slots[reader.place].looped
        and not is_reduction(source.op) and not reads_whole(reader.op)
    )


cdef int assign_phases(list instructions, Py_ssize_t tile, Slot* slots) except -1:
    # First each goes as early as it can. Then long results are put off until they are needed, so
    # that they fall in the loops of their readers and need not be stored.
    cdef Value value, operand
    cdef Slot* slot
    cdef Py_ssize_t phase
    cdef vector[Py_ssize_t] latest = vector[Py_ssize_t](len(instructions), 2 * len(instructions))
    for value in instructions:
        slot = &slots[value.place]
        slot.phase = slot.looped = is_tileable(value.op) and value.extent > tile
        for operand in value.operands:
            phase = slots[operand.place].phase
            phase += slots[operand.place].looped and not streams(operand, value, slots)
            slot.phase = max(slot.phase, phase + (phase % 2 != slot.looped))
    for value in reversed(instructions):
        slot = &slots[value.place]
        if slot.looped and not is_reduction(value.op):
            slot.phase = latest[value.place]
        for operand in value.operands:
            phase = slot.phase if streams(operand, value, slots) else slot.phase - 1 - slot.looped
            latest[operand.place] = min(latest[operand.place], phase)
    return 0


cdef inline bint share_a_loop(Value one, Value other, const Slot* slots) noexcept:
    return (
        slots[one.place].looped and slots[one.place].phase == slots[other.place].phase
        and one.extent == other.extent
    )


cdef list in_running_order(list instructions, const Slot* slots):
    cdef vector[pair[Pair, Py_ssize_t]] keys
    cdef Value value
    cdef Pair loop
    for value in instructions:
        if value.op != CONSTANT:
            loop = Pair(slots[value.place].phase, value.extent * slots[value.place].looped)
            keys.push_back(pair[Pair, Py_ssize_t](loop, value.place))
    sort(keys.begin(), keys.end())
    return [instructions[keys[i].second] for i in range(keys.size())]


cdef int find_loops(Plan plan, list order, Slot* slots) except -1:
    # Marks the start of each loop, and finds how long each result is needed, and how much of it.
    cdef Py_ssize_t i, end = 0
    cdef Value value, operand
    cdef Slot* slot
    for i, value in enumerate(order):
        if i == end:
            end += 1
            while end < len(order) and share_a_loop(value, order[end], slots):
                end += 1
            plan.steps[i].loop_length = (end - i) * slots[value.place].looped
        slots[value.place].stored = not slots[value.place].looped or is_reduction(value.op)
        for operand in value.operands:
            slot = &slots[operand.place]
            if not (streams(operand, value, slots) and share_a_loop(operand, value, slots)):
                slot.stored = True
            slot.last_reader = end - 1 if slot.stored else i
    return 0


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + WIDTH - 1) // WIDTH * WIDTH


cdef int allocate(Plan plan, list order, Slot* slots) except -1:
    cdef map[Py_ssize_t, vector[Py_ssize_t]] unused  # offsets, by their room
    cdef vector[Pair] releases  # (step, instruction)
    cdef vector[Py_ssize_t]* offsets
    cdef Py_ssize_t i, longest = 0
    cdef size_t released = 0
    cdef Value value
    cdef Slot* slot
    for value in order:
        if value.size:
            releases.push_back(Pair(slots[value.place].last_reader, value.place))
    sort(releases.begin(), releases.end())
    for i, value in enumerate(order):
        slot = &slots[value.place]
        slot.room = padded(value.size * plan.width) if slot.stored else -plan.tile * plan.width
        if is_sum(value.op):
            slot.room *= 2  # for the rounding errors of the sum
        if value.op == UFUNC:
            longest = max(longest, min(value.extent, plan.tile))
        offsets = &unused[slot.room]
        if offsets.empty():
            slot.offset, plan.size = plan.size, plan.size + abs(slot.room)
        else:
            slot.offset = offsets.back()
            offsets.pop_back()
        while released < releases.size() and releases[released].first == i:
            slot, released = &slots[releases[released].second], released + 1
            unused[slot.room].push_back(slot.offset)
    plan.scratch, plan.scratch_size = plan.size, padded(longest * plan.width)
    plan.size += plan.scratch_size * MAX_OPERANDS * (plan.width == WIDTH)
    return 0


cdef Operand locate(Value operand, Value reader, Py_ssize_t width, const Slot* slot) noexcept:
    cdef Operand found = Operand(NULL, slot.offset, width * (operand.size > 1), 0, 0, False)
    if operand.op == CONSTANT:
        found.entry, found.constant = operand.size > 1, &operand.number
        if operand.size > 1:
            found.constant = <double*>cnp.PyArray_DATA(operand.payload)
    if (found.constant or slot.stored) and not reads_whole(reader.op):
        found.advance = found.entry
    if width == 1:  # the lanes hold rows
        found.step, found.repeats = WIDTH * found.entry, not found.entry
    elif width == WIDTH:  # a vector is one entry of all the points
        found.step, found.repeats = found.entry, found.constant != NULL
    else:  # a loop runs over the points of one entry
        found.step, found.repeats = 0 if found.constant else WIDTH, found.constant != NULL
    return found


@cython.final
cdef class Plan:
    """The steps of a tape for passes of one width."""

    cdef Py_ssize_t width  # the points of one pass; a value holds that many doubles an entry
    cdef Py_ssize_t tile  # the entries of a tile
    cdef Py_ssize_t size  # the doubles of the workspace
    cdef Py_ssize_t scratch, scratch_size  # offset and length of the tiles for ufuncs' operands
    cdef vector[Step] steps  # the last does nothing, but may have scalars before it
    cdef vector[Operand] operands
    cdef vector[ScalarStep] scalars
    cdef vector[double] constants  # of the scalar steps; they are the workspace's last entries

    def __cinit__(self, list instructions, Py_ssize_t width, Py_ssize_t tile):
        # It runs no Python code, so no other thread can come between.
        cdef vector[Slot] slots = vector[Slot](len(instructions))
        cdef Value value, operand
        cdef Step* step
        cdef Py_ssize_t i, count = 0
        self.width, self.tile = width, tile
        assign_phases(instructions, tile, slots.data())
        cdef list order = in_running_order(instructions, slots.data())
        self.steps.resize(len(order) + 1)
        find_loops(self, order, slots.data())
        allocate(self, order, slots.data())
        for value in order:
            count += len(value.operands)
        self.operands.reserve(count)  # so that the steps' pointers stay valid
        for i, value in enumerate(order):
            step = &self.steps[i]
            describe(value, step)
            step.operands = self.operands.data() + self.operands.size()
            step.out = slots[value.place].offset
            step.advance = width * (slots[value.place].stored and not is_reduction(value.op))
            for operand in value.operands:
                self.operands.push_back(locate(operand, value, width, &slots[operand.place]))
        if width <= WIDTH and self.size < MOST_UNROLLED_DOUBLES:
            unroll_short_steps(self)


cdef int describe(Value value, Step* step) except -1:
    # Fills in what does not depend on the layout.
    cdef Kernel kernel
    step.op, step.arity, step.value = value.op, len(value.operands), <PyObject*>value
    step.extent, step.size, step.row = value.extent, value.size, value.row
    if value.op == UFUNC:
        kernel = value.payload
        step.loop, step.table = kernel.routine.loop, kernel.routine.data
        if not step.loop:
            raise TypeError(f"{kernel.ufunc.__name__} cannot be part of a model; see po.apply")
    elif cnp.PyArray_Check(value.payload):
        step.table = cnp.PyArray_DATA(value.payload)
        if cnp.PyArray_NDIM(value.payload) == 2:
            step.row = len(value.payload)  # the matrix has this many columns
    return 0
