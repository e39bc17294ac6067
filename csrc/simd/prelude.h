// The headers that most modules parse. setup.py precompiles them, which saves a fifth of a build.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <algorithm>
#include <atomic>
#include <ios>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "lanes.h"
