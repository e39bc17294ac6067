# Two threads that share numbered pieces of work, and meet at a barrier after each lot.
#
# The helper polls between lots. If it slept, the scheduler would often wake it on the caller's
# core, and leave it there for longer than a window of warm-up lasts.

from posix.unistd cimport usleep

from libcpp.atomic cimport atomic

from concurrent.futures import ThreadPoolExecutor


cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    EAGER_POLLS = 50_000  # after which a waiting thread naps between them

ctypedef int (*Task)(void* context, Py_ssize_t piece, int thread) except -1 nogil


cdef void pause(Py_ssize_t* polls) noexcept nogil:
    polls[0] += 1
    if polls[0] < EAGER_POLLS:
        sched_yield()
    else:
        usleep(100)


@cython.final
cdef class Team:
    """A context in which a second thread helps, if `has_helper`.

    Whichever thread is free takes the next piece, so a helper that is not running delays nothing.
    """

    cdef Task task
    cdef void* context
    cdef atomic[Py_ssize_t] unclaimed, unfinished
    cdef atomic[int] dismissed, failed
    cdef bint has_helper
    cdef object pool, helper

    def __init__(self, bint has_helper):
        self.has_helper = has_helper

    def __enter__(self):
        if self.has_helper:
            self.pool = ThreadPoolExecutor(1)
            self.helper = self.pool.submit(self.serve)
        return self

    def __exit__(self, *_):
        self.dismissed.store(True)
        if self.has_helper:
            self.pool.shutdown()

    def serve(self):
        cdef Py_ssize_t polls = 0
        with nogil:
            while not self.dismissed.load():
                if self.take_piece(1):
                    polls = 0
                else:
                    pause(&polls)

    cdef int take_piece(self, int thread) except -1 nogil:
        # Returns whether there was one left. They go in falling order, but for the caller's first.
        cdef Py_ssize_t piece = self.unclaimed.load()
        while piece:
            if self.unclaimed.compare_exchange_weak(piece, piece - 1):
                return self.perform(piece, thread)
        return False

    cdef int perform(self, Py_ssize_t piece, int thread) except -1 nogil:
        cdef bint finished = False
        try:
            self.task(self.context, piece, thread)
            finished = True
        finally:
            if thread and not finished:
                self.failed.store(True)
            self.unfinished.fetch_sub(1)
        return True

    cdef int run(self, Task task, void* context, Py_ssize_t pieces) except -1 nogil:
        # No piece is running when this returns or raises.
        cdef Py_ssize_t polls = 0
        self.task, self.context = task, context
        self.unfinished.store(pieces)
        self.unclaimed.store(pieces - 1)
        try:
            self.perform(0, 0)
            while self.take_piece(0):
                pass
        finally:
            self.unfinished.fetch_sub(self.unclaimed.exchange(0))
            while self.unfinished.load():
                pause(&polls)
        if self.failed.load():
            with gil:
                self.helper.result()
        return 0
