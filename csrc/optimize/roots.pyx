"""Runs many of the searches of roots.pxd at once, on a vectorised Python function."""

cimport numpy as cnp
from libc.math cimport NAN

import numpy as np

cnp.import_array()


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef cnp.ndarray as_row(values, Py_ssize_t count):
    return np.ascontiguousarray(values, float).reshape(count)


cdef cnp.ndarray run(function, start, slope, low, high, bint whole, double tolerance, most_steps):
    # Returns a table with the fields of a Search in each row.
    cdef Py_ssize_t i, count = len(start), left, steps = 0
    cdef cnp.ndarray table = np.empty((count, sizeof(Search) // sizeof(double)))
    cdef cnp.ndarray running = np.arange(count), trials, values, slopes, kept
    cdef Search* searches = <Search*>doubles(table)
    cdef Search* search
    cdef cnp.npy_intp* numbers
    table[:, 0], table[:, 1], table[:, 3], table[:, 4] = start, slope, low, high
    for i in range(count):
        search = searches + i
        if whole:
            search[0] = start_whole_search(search.x, search.low, search.high)
        else:
            search[0] = start_search(search.x, search.slope, search.low, search.high)
    while count and steps != most_steps:
        numbers = <cnp.npy_intp*>cnp.PyArray_DATA(running)
        trials, kept, left = np.empty(count), running.copy(), 0
        for i in range(count):
            doubles(trials)[i] = searches[numbers[i]].x
        result, slopes = function(trials, running), None
        if isinstance(result, tuple):
            result, slopes = result[0], as_row(result[1], count)
        values = as_row(result, count)
        for i in range(count):
            search = searches + numbers[i]
            (<cnp.npy_intp*>cnp.PyArray_DATA(kept))[left] = numbers[i]
            if whole:
                left += whole_step(search, doubles(values)[i])
            elif slopes is None:
                left += secant_step(search, doubles(values)[i], tolerance)
            else:
                left += newton_step(search, doubles(values)[i], doubles(slopes)[i], tolerance)
        running, count = kept[:left], left
        steps += 1
    table[running] = NAN
    return table


def find_roots(function, start, slope, low, high, double tolerance, most_steps=None):
    """Where `function(x, searches)` rises through 0, its slope there, and the roots' errors.

    `searches` numbers those still running. A function that returns a tuple of values and slopes
    gets Newton steps; any other gets secant steps, the first of them with the guess `slope`.
    A search that has not ended after `most_steps` gives NaN.
    """
    table = run(function, start, slope, low, high, False, tolerance, most_steps)
    return table[:, 0], table[:, 1], table[:, 2]


def find_whole_roots(function, start, low, high):
    """The least whole x in [low, high] with `function(x, searches) >= 0`, or else `high`."""
    return run(function, start, 1.0, low, high, True, 0.0, None)[:, 0]
