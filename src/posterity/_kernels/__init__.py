"""The compiled kernels, in the fastest build that this CPU runs.

Each build is a folder of the same modules. Adding one folder to this package's path makes
`posterity._kernels.random` mean that build's, for Python imports and Cython cimports alike.
"""

import os

from .cpu import runnable_builds

RUNNABLE = runnable_builds()
BUILD = os.environ.get("POSTERITY_KERNELS") or RUNNABLE[0]
if BUILD not in RUNNABLE:
    raise ImportError(f"POSTERITY_KERNELS is {BUILD!r}, but this CPU runs only {RUNNABLE}")

__path__.append(os.path.join(os.path.dirname(__file__), BUILD))
