"""Markov chains, from their starts to their diagnostics and the evidence."""

cimport cython

import numpy as np

include "team.pxi"
include "metric.pxi"
include "centring.pxi"
include "crossed.pxi"
include "leapfrog.pxi"
include "group.pxi"
include "diagnostics.pxi"
include "ensemble.pxi"
include "tuning.pxi"
include "stopping.pxi"
include "bridge.pxi"

CHAIN_COUNT = CHAINS
