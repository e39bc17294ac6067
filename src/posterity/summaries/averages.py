"""Means, variances and probabilities."""

from concurrent.futures import Executor
from typing import Any

from .._inputs import Domain
from .._typing import Rng
from ..estimate import Estimate
from ..graph import Draws, Kind
from . import analytic
from .monte_carlo import moments
from .routes import DEFAULT_DRAWS, Method, Subject, as_quantity, settings

ZERO_OR_ONE = Domain(0.0, 1.0, "0 or 1", whole=True)


def moment_of(subject: Subject, which: Any) -> Estimate:
    def without_draws() -> Estimate | None:
        x, method, tol = subject.x, subject.method, subject.settings.tol
        if which == "mean" and x.kind is Kind.EVENT:
            return analytic.probability(x, method, tol)
        return analytic.moment(x, which, method, tol)

    return subject.answer(without_draws, moments.moment, which)


def mean(
    x: Any,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    executor: Executor | None = None,
) -> Estimate:
    """The mean of each entry of `x`.

    Parameters
    ----------
    x : Variable or array_like
        An array counts as independent draws on its first axis.
    method : {"auto", "exact", "quadrature", "monte-carlo"}
        ``"auto"`` takes the first of the others that applies.
    draws : int
        How many to make for Monte Carlo, or to start with when there is a `tol`. Stored draws are
        all used, once each.
    tol : float, optional
        The absolute error wanted.
    rng : int, numpy.random.Generator or None
        Anything that `numpy.random.default_rng` accepts.
    workers : int, optional
        The most threads to use; by default, all that are allowed. The result does not depend on it.
    progress : bool
        Show a progress bar, which needs tqdm.
    executor : concurrent.futures.Executor, optional
        Where to make the draws instead of on local threads. The result does not depend on it.

    Raises
    ------
    ComputationError
        If the tail is too heavy for a mean, a step gives NaN, or `tol` cannot be reached.

    Examples
    --------
    >>> import posterity as po
    >>> po.mean(po.Gamma([2, 3], rate=4))
    [0.5, 0.75] (exact)
    """
    chosen = settings(draws, rng, workers, progress, tol, executor)
    return moment_of(Subject(as_quantity(x), method, chosen), "mean")


def var(
    x: Any,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    executor: Executor | None = None,
) -> Estimate:
    """The variance of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.var(3 * po.Normal(0, 2))
    36 (exact)
    """
    chosen = settings(draws, rng, workers, progress, tol, executor)
    return moment_of(Subject(as_quantity(x), method, chosen), "var")


def std(
    x: Any,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    executor: Executor | None = None,
) -> Estimate:
    """The standard deviation of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.std(3 * po.Normal(0, 2))
    6 (exact)
    """
    chosen = settings(draws, rng, workers, progress, tol, executor)
    return moment_of(Subject(as_quantity(x), method, chosen), "std")


def prob(
    event: Any,
    *,
    method: Method = "auto",
    draws: int = DEFAULT_DRAWS,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    executor: Executor | None = None,
) -> Estimate:
    """The probability of each entry of an `event` such as ``x > y``.

    The keywords are those of `mean`. An event that no draw shows still has an error, of about
    1.7 / draws.

    Examples
    --------
    >>> import posterity as po
    >>> print(f"{po.prob(po.Gamma(219, rate=112) > po.Gamma(68, rate=45)):.6f}")
    0.972560
    """
    x = as_quantity(event)
    if isinstance(x, Draws) and x.kind is Kind.DISCRETE and ZERO_OR_ONE.holds(x.values):
        x = x == 1
    if x.kind is not Kind.EVENT:
        raise TypeError(f"po.prob needs an event, such as `x > 0`, not {x!r}")
    chosen = settings(draws, rng, workers, progress, tol, executor)
    return moment_of(Subject(x, method, chosen), "mean")
