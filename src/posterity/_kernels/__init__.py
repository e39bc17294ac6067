"""The compiled kernels, in the fastest build that is installed and that this CPU runs.

Each build is a folder of the same modules. Adding one folder to this package's path makes
`posterity._kernels.random` mean that build's, for Python imports and Cython cimports alike.
"""

import os

from .cpu import runnable_builds

_FOLDER = os.path.dirname(__file__)

# setup.py deletes every build that it does not bring up to date, so those that exist are current.
RUNNABLE = tuple(build for build in runnable_builds() if os.path.isdir(f"{_FOLDER}/{build}"))
if not RUNNABLE:
    raise ImportError(
        f"this CPU runs the builds {runnable_builds()}, and none of them is installed; "
        "build posterity again without POSTERITY_BUILDS"
    )
BUILD = os.environ.get("POSTERITY_KERNELS") or RUNNABLE[0]
if BUILD not in RUNNABLE:
    raise ImportError(
        f"POSTERITY_KERNELS is {BUILD!r}, but the installed builds that this CPU runs are "
        f"{RUNNABLE}"
    )

__path__.append(f"{_FOLDER}/{BUILD}")
