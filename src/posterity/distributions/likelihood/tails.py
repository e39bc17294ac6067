"""The log tails of a law whose parameters are unknown, in ufuncs where the family allows."""

from functools import partial
from typing import Any

import numpy as np

from ..._kernels.distributions import likelihoods, tails
from ..._typing import Floats
from ...graph import Variable
from ...graph.expressions import Constant
from ...graph.summand import argument_of, kernel
from ..exponential import ExponentialLaw
from ..family import CompiledTails, ScalarFamily
from ..gamma import GammaLaw
from ..weibull import WeibullLaw


def _log(value: Any) -> Any:
    """It undoes `exp`, also in a reciprocal, so a parameter's log is its own coordinate."""
    numerator = argument_of(np.divide, value)
    if isinstance(numerator, Constant) and np.all(numerator.value == 1):
        return -np.log(value.parents[1])
    return np.log(value)


def _by_numpy(family: Any, above: bool, x: Floats, *parameters: Any) -> Any:
    return family(*parameters).log_tail(x, above) + 0 * sum(parameters)  # passes on a guard's NaN


@np.errstate(all="ignore")  # entries of x that are not chosen may be anything
def log_tail(law: ScalarFamily, guarded: Any, x: Floats, above: bool) -> Variable:
    """`guarded` is the law with its parameters made NaN outside their domains.

    A rate or a scale is read as its log, which needs no guard and reaches further than doubles do.
    """
    if isinstance(law, GammaLaw):
        log_scaled = kernel(np.add, np.log(x), _log(law.rate))
        return kernel(tails.log_gamma, log_scaled, guarded.a, float(above), 1.0)
    if isinstance(law, CompiledTails):
        return kernel(law.tail_kernel, x, *guarded.parameters, float(above), 1.0)
    if isinstance(law, WeibullLaw):
        log_hazard = guarded.power * kernel(np.subtract, np.log(x), _log(law.scale))
    elif isinstance(law, ExponentialLaw):
        log_hazard = kernel(np.add, np.log(x), _log(law.rate))
    else:
        return kernel(partial(_by_numpy, type(law), above), x, *guarded.parameters)
    return -kernel(np.exp, log_hazard) if above else kernel(likelihoods.log_hazard_cdf, log_hazard)
