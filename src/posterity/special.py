"""Special functions on arrays, accurate where the textbook formulas cancel.

Each is within 1e-14 of the true value, relative to max(1, |value|). The exception is a
small `log_rising_factorial` at a tiny `x`, where the error can reach 3e-16 |log x|.
"""

from typing import Any

from ._inputs import TINIEST, Domain, common_shape, numbers
from ._kernels.special import functions as kernels
from ._typing import Numeric

__all__ = ["lbeta", "lgamma", "log_rising_factorial"]

# Past this, lgamma overflows.
ARGUMENT = Domain(TINIEST, 1e305, "positive and at most 1e305")
LENGTH = Domain(0.0, ARGUMENT.high, "from 0 to 1e305")


def lgamma(x: Numeric) -> Any:
    """The log of the gamma function at positive `x`.

    Examples
    --------
    >>> lgamma([1, 2, 11]).round(6).tolist()
    [0.0, 0.0, 15.104413]
    """
    return kernels.lgamma(numbers("x", x, ARGUMENT))


def lbeta(a: Numeric, b: Numeric) -> Any:
    """The log of the beta function at positive `a` and `b`.

    Examples
    --------
    >>> print(f"{lbeta(2, 1e15):.10f}")
    -69.0775527898
    """
    named = {"a": numbers("a", a, ARGUMENT), "b": numbers("b", b, ARGUMENT)}
    common_shape(named)
    return kernels.lbeta(*named.values())


def log_rising_factorial(x: Numeric, n: Numeric) -> Any:
    """lgamma(x + n) - lgamma(x), the log of x (x + 1) ... (x + n - 1), for x > 0 and real n >= 0.

    Examples
    --------
    >>> print(f"{log_rising_factorial(1e20, 2):.10f}")
    92.1034037198
    """
    named = {"x": numbers("x", x, ARGUMENT), "n": numbers("n", n, LENGTH)}
    common_shape(named)
    return kernels.log_rising_factorial(*named.values())
