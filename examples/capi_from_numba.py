"""posterity's streams, samplers and special functions inside a Numba function."""

from ctypes import CFUNCTYPE, c_double, c_ssize_t, c_uint64, c_void_p

import numba
import numpy as np
from numba.extending import get_cython_function_address

from posterity.capi import key


def compiled(name, result, *arguments):
    return CFUNCTYPE(result, *arguments)(get_cython_function_address("posterity.capi", name))


new_stream = compiled("new_stream", c_void_p, c_uint64, c_uint64, c_uint64)
free_stream = compiled("free_stream", None, c_void_p)
fill_beta = compiled("fill_beta", None, c_void_p, c_void_p, c_ssize_t, c_double, c_double)
lbeta = compiled("lbeta", c_double, c_double, c_double)


@numba.njit(nogil=True)
def chance_of_a_run(low, high, a, b, length, count):
    """The chance of `length` successes in a row at a Beta(a, b) rate: simulated, and exact."""
    rates = np.empty(count)
    stream = new_stream(low, high, 0)
    fill_beta(stream, rates.ctypes.data, count, a, b)
    free_stream(stream)
    return np.mean(rates**length), np.exp(lbeta(a + length, b) - lbeta(a, b))


low, high = np.array(key(1), dtype=np.uint64)
simulated, exact = chance_of_a_run(low, high, 14.0, 4.0, 5.0, 1_000_000)
print(f"five successes in a row: {simulated:.4f} simulated, {exact:.4f} exact")
