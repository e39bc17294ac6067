"""The run-time side of `capi.pxd`, the compiled interface for Cython, Numba and SciPy."""

from ._kernels import capi as _compiled
from ._kernels.random.stream import key_from
from ._typing import Rng

__all__ = ["key"]

# Cython, Numba and SciPy all look up C functions in this table. It is that of the build in use,
# so callers reach the kernels for their CPU without a wrapper.
__pyx_capi__ = _compiled.__pyx_capi__


def key(rng: Rng = None) -> tuple[int, int]:
    """The two 64-bit words that `new_stream` takes, from a seed or a NumPy Generator.

    Examples
    --------
    >>> key(1) == key(1) != key(2)
    True
    """
    taken = key_from(rng)
    return taken.low, taken.high
