# Counts events, which are held as bytes.


cdef enum:
    RUN = 1 << 15  # events that a 16-bit count can hold


cdef inline Py_ssize_t count_events(const unsigned char* happened, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t run, at, hits = 0
    cdef unsigned short run_hits  # a narrow sum fills more lanes
    for run in range((n + RUN - 1) // RUN):
        run_hits = 0
        for at in range(run * RUN, min((run + 1) * RUN, n)):
            run_hits += happened[at] != 0
        hits += run_hits
    return hits
