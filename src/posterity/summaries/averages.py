"""Means, variances and probabilities."""

from typing import Unpack

from .._inputs import Domain
from ..estimate import Estimate
from ..graph import Draws, Kind, Variable
from . import analytic
from .monte_carlo import moments
from .monte_carlo.simulation import Settings
from .routes import MomentOptions, Quantity, Subject, as_quantity, listing_options, settings_for

ZERO_OR_ONE = Domain(0.0, 1.0, "0 or 1", whole=True)


def _without_draws(x: Variable, which: str, chosen: Settings) -> Estimate | None:
    if which == "mean" and x.kind is Kind.EVENT:
        return analytic.probability(x, chosen.method, chosen.tol)
    return analytic.moment(x, which, chosen.method, chosen.tol)


def moment_of(subject: Subject, which: str) -> Estimate:
    return subject.answer(_without_draws, moments.moment, which)


@listing_options
def mean(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The mean of each entry of `x`.

    Parameters
    ----------
    x : Variable or array_like
        An array counts as stored draws: see `Draws`.
    method : {"auto", "exact", "quadrature", "monte-carlo"}
        ``"auto"`` takes the first of the others that applies.
    draws : int
        How many to make for Monte Carlo, or to start with when there is a `tol`: 100,000 by
        default. One table of stored draws is used whole instead, each row once.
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
    return moment_of(Subject(x, settings_for(mean, options)), "mean")


@listing_options
def var(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The variance of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.var(3 * po.Normal(0, 2))
    36 (exact)
    """
    return moment_of(Subject(x, settings_for(var, options)), "var")


@listing_options
def std(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The standard deviation of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.std(3 * po.Normal(0, 2))
    6 (exact)
    """
    return moment_of(Subject(x, settings_for(std, options)), "std")


@listing_options
def prob(event: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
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
    return moment_of(Subject(x, settings_for(prob, options)), "mean")
