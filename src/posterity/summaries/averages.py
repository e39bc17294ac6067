"""Means, variances, probabilities and correlations."""

from typing import Unpack

import numpy as np

from .._inputs import common_shape
from .._kernels.random.stream import key_from
from ..errors import holding_warnings
from ..estimate import Estimate
from ..graph.dependence import independent
from .arguments import MomentOptions, Quantity, as_event, as_quantity, listing_options
from .routes import Subject, condition_of, subject_for


@listing_options
def mean(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The mean of each entry of `x`.

    Parameters
    ----------
    x : Variable or array_like
        An array counts as stored draws: see `Draws`.
    given : Variable, optional
        An event to condition on. A batch of them broadcasts against `x`, and each entry of `x` is
        conditioned on its own. If it seldom holds, more draws are made than `draws` says.
    method : {"auto", "exact", "quadrature", "monte-carlo"}
        ``"auto"`` takes the first of the others that applies.
    draws : int, optional
        How many to make for Monte Carlo, or to start with when there is a `tol`: by default
        100,000, or fewer for a batch of hundreds of entries. One table of stored draws is used
        whole instead, each row once.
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
        If the tail is too heavy for a mean, a step gives NaN, `tol` cannot be reached, or
        the condition is impossible.

    Examples
    --------
    >>> import posterity as po
    >>> po.mean(po.Gamma([2, 3], rate=4))
    [0.5, 0.75] (exact)
    """
    return subject_for(mean, x, options).moment("mean")


@listing_options
def var(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The variance of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.var(3 * po.Normal(0, 2))
    36 (exact)
    """
    return subject_for(var, x, options).moment("var")


@listing_options
def std(x: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The standard deviation of each entry of `x`. The keywords are those of `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.std(3 * po.Normal(0, 2))
    6 (exact)
    """
    return subject_for(std, x, options).moment("std")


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
    return subject_for(prob, as_event("po.prob", event), options).moment("mean")


@listing_options
def corr(x: Quantity, y: Quantity, **options: Unpack[MomentOptions]) -> Estimate:
    """The correlation of each entry of `x` with the entry of `y` that it broadcasts against.

    The keywords are those of `mean`. For a matrix, write ``po.corr(x[:, None], x)``.

    Examples
    --------
    >>> import posterity as po
    >>> x = po.Normal(0, 3)
    >>> round(po.corr(x, x + po.Normal(0, 4)), 6)
    0.6
    """
    x, y, given = as_quantity(x), as_quantity(y), options.pop("given", None)
    shape = common_shape({"x": x, "y": y})
    chosen = subject_for(corr, x, options).settings
    chosen = chosen._replace(rng=key_from(chosen.rng))  # every pass takes the same seed
    given = None if given is None else condition_of(given, chosen)

    def ask(z: Quantity, which: str = "mean", tol: float | None = None) -> Estimate:
        return Subject(z, chosen._replace(tol=tol), given).moment(which)

    with holding_warnings():
        x_sd, y_sd, x_mean, y_mean = ask(x, "std"), ask(y, "std"), ask(x), ask(y)
    scale = x_sd * y_sd
    undefined = ~((scale > 0) & (scale < np.inf))
    failures = {"x or y is constant or has no finite variance, so has no correlation": undefined}
    if not np.ndim(undefined):
        scale.refusing(failures)
    if given is None and independent(x, y):
        return Estimate(np.zeros(shape), 0.0, "exact").refusing(failures)
    u, v = (
        (z - np.nan_to_num(mean)) / np.where(undefined, np.inf, sd)
        for z, mean, sd in ((x, x_mean, x_sd), (y, y_mean, y_sd))
    )
    with holding_warnings():
        guess = np.nan_to_num(ask(u * v))
    # The mean of the influence function corrects the guess, and has the correlation's own error.
    found: Estimate = guess + ask(u * v - guess / 2 * (u * u + v * v), tol=chosen.tol)
    return found.within(-1.0, 1.0).refusing(failures)
