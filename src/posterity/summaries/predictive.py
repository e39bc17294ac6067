"""Predictive checks: does the model reproduce some feature of the data?"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._inputs import COUNT, FINITE, broadcasts_to, observations, unmasked
from .._labels import common_labels
from .._typing import Array, Floats, Numbers, Numeric, Rng
from ..distributions import Distribution
from ..errors import ComputationError, brief, ignoring_underflow
from ..estimate import Estimate
from ..graph import Block, Kind, Variable, stack
from ..graph.batches import first_axis_last, last_axis_first
from .arguments import settings
from .monte_carlo.moments import moment
from .monte_carlo.simulation import Simulation
from .routes import Subject

Function: TypeAlias = Callable[..., Numeric]

TIE = 1e-12  # relative; the same values summed in another order differ by less


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck:
    """A statistic of the data beside the same statistic of replicated data.

    Attributes
    ----------
    observed : float or ndarray
    replicated : ndarray
        One row for each replicate.
    weights : ndarray or None
        The replicates' weights, if the parameters came from weighted draws.
    p_upper, p_lower : Estimate
        The probability that a replicate is at least, or at most, the observed value. Both count
        ties.
    """

    observed: Numbers
    replicated: Floats
    weights: Floats | None
    p_upper: Estimate
    p_lower: Estimate

    def __repr__(self) -> str:
        return (
            f"observed: {np.array2string(np.asarray(self.observed), precision=6)}\n"
            f"P(replicated ≥ observed): {self.p_upper}\nP(replicated ≤ observed): {self.p_lower}"
        )


def _takes_axis(function: Function) -> bool:
    try:
        return "axis" in inspect.signature(function).parameters
    except ValueError:  # a builtin such as max
        return False


class Statistic(Variable):
    """The statistic of each replicated data set."""

    def __init__(self, function: Function, replicates: Variable, data: Array) -> None:
        self.function, self.parents = function, (replicates,)
        self._axis: int | tuple[int, ...] | None = None
        if _takes_axis(function):
            self._axis = -1 if data.ndim == 1 else tuple(range(-data.ndim, 0))
        self.observed = self._call(data.copy())
        self.shape = self.observed.shape
        if np.isnan(self.observed).any():
            raise ComputationError("the statistic of the data is NaN")
        if self._axis is not None:
            # np.quantile puts several values before the replicates, np.stack(..., -1) after them.
            copies = max(self.shape, default=0) + 1
            shape = self._call(np.repeat(data[np.newaxis], copies, axis=0)).shape
            others = tuple(length for length in shape if length != copies)
            if others != self.shape or copies not in shape:
                raise ValueError(
                    f"the statistic has shape {self.shape} for the data, but {shape} for {copies} "
                    "data sets at once; it must reduce along `axis` alone"
                )
            self._replicate_axis = shape.index(copies)

    def _call(self, data: Array) -> Floats:
        options = {} if self._axis is None else {"axis": self._axis}
        return np.asarray(unmasked(self.function(data, **options)), dtype=float)

    def draw_block(self, block: Block, *parents: Array) -> Array:
        data_sets = last_axis_first(parents[0])
        if self._axis is not None:
            return np.moveaxis(self._call(data_sets), self._replicate_axis, -1)
        results = [self._call(data) for data in np.ascontiguousarray(data_sets)]
        if any(result.shape != self.shape for result in results):
            raise ValueError(f"the statistic must have shape {self.shape} for every replicate")
        return first_axis_last(np.array(results))


@ignoring_underflow
def predictive_check(
    predictive: Distribution,
    data: Numeric,
    statistic: Function,
    *,
    draws: int = 10_000,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
) -> PredictiveCheck:
    """Compares a statistic of the data with that of data sets replicated from `predictive`.

    Each replicate draws the parameters once, then as many observations as `data` has.

    Parameters
    ----------
    predictive : distribution
        Of one observation, or of each, such as ``po.Poisson(theta)`` or ``fit.predictive()``.
    data : array_like
    statistic : callable
        Maps a data set to one or several numbers. If it has an `axis` parameter, it is called on
        many replicates at once, which is far quicker.
    draws : int
        The number of replicates. Stored draws, such as an importance fit's, give one each instead.
    rng, workers, progress
        As for `mean`.

    Examples
    --------
    >>> import numpy as np, posterity as po
    >>> children = po.datasets.children_of_men()["no_degree"]
    >>> rate = po.Gamma(2, rate=1).update(events=children.sum(), exposure=len(children))
    >>> zeros = lambda y, axis: np.sum(y == 0, axis=axis)
    >>> po.predictive_check(po.Poisson(rate), children, zeros, rng=1).p_upper.value < 0.02
    True
    """
    if not isinstance(predictive, Distribution):
        raise TypeError(
            f"predictive must be a distribution, such as po.Poisson(theta), not {brief(predictive)}"
        )
    if not callable(statistic):
        raise TypeError(f"statistic must be a function, such as np.max, not {brief(statistic)}")
    common_labels({"data": data, "predictive": predictive})
    counts = predictive.kind is Kind.DISCRETE
    values = observations("data", data, COUNT if counts else FINITE)
    if not broadcasts_to(predictive.shape, values.shape):
        raise ValueError(
            f"predictive has shape {predictive.shape}, which does not broadcast to the data's, "
            f"{values.shape}"
        )
    chosen = settings(draws, rng, workers, progress)
    replicates = predictive.broadcast_to(values.shape)
    each = Statistic(statistic, replicates, values.astype(np.int64) if counts else values)
    subject, observed = Subject(each, chosen), each.observed
    run = subject.simulation()
    replicated = run.collect().T.reshape(run.draws, *each.shape)
    slack = TIE * np.abs(np.where(np.isinf(observed), 0.0, observed))
    low, high = observed - slack, observed + slack
    happened = np.stack([replicated >= low, replicated <= high], axis=1).reshape(run.draws, -1).T
    sides = Simulation(stack([each >= low, each <= high]), chosen._replace(rng=run.key), happened)
    sides.is_serial |= run.is_serial
    upper, lower = subject.labelled(moment(sides, "mean"))
    return PredictiveCheck(
        observed if observed.ndim else float(observed), replicated, run.weights, upper, lower
    )
