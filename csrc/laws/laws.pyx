"""Laws in a form that compiled loops can ask, and the searches and integrals that run on them.

A compiled law mirrors a Python Law whose batch has been broadcast to one shape, and answers many
queries at a time. All the searches of a batch step together, so a law that can only be evaluated
in Python is called once a round. A compiled law serves one call on one thread.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport (
    INFINITY, M_PI, NAN, asinh, ceil, cos, exp, fabs, floor, fmax, fmin, hypot, isfinite, isinf,
    isnan, log, nextafter, rint, sin, sinh, sqrt,
)
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..optimize.roots cimport (
    Search, newton_step, secant_step, start_search, start_whole_search, whole_step,
)
from ..simd.elementary cimport exp as lanes_exp, expm1, log as lanes_log, log1p, log1p_exp
from ..simd.lanes cimport (
    WIDTH, Lanes, Mask, absolute, first_lanes, gather, lane_sum, load, load_strided, load_up_to,
    maximum, minimum, splat, store, store_strided, store_up_to, where,
)
from ..special.normal_tails cimport normal_score

from functools import cache
from math import prod

import numpy as np

from ..integrate.contest import exceeds
from ..statistics.scans import joint_shape

cnp.import_array()

# The interface, and the laws of one quantity.
include "queries.pxi"
include "base.pxi"
include "leaves.pxi"
include "operations.pxi"
include "bijectors.pxi"
include "maps.pxi"

# The laws of arithmetic on two.
include "../integrate/panels.pxi"
include "crossing.pxi"
include "pairs.pxi"
include "integrals.pxi"
include "arms.pxi"
include "sums.pxi"

# What is computed from any laws.
include "survey.pxi"
include "intervals.pxi"
include "count_intervals.pxi"
include "regions.pxi"
include "modes.pxi"
include "maxima.pxi"
include "moment_terms.pxi"
include "moments.pxi"
