"""Choosing among the arms of experiments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ._inputs import Domain, common_shape, numbers, require_memory
from ._kernels.threads import worker_count
from ._typing import Array, Floats, Numeric, Shape
from .errors import name_entries
from .estimate import Estimate, format_value
from .graph import Law, Variable, stack
from .graph.dependence import dependent_pair
from .graph.expressions import Indexed
from .summaries.analytic import maxima
from .summaries.analytic.combined import has_core
from .summaries.analytic.formulas import affine_moment
from .summaries.analytic.moments import single_moments
from .summaries.analytic.reading import indices_inside, peel, single_law
from .summaries.routes import labelled

MOST_ARMS = 1000
PROMISED_ERROR = 1e-9
GENERAL_AT_ONCE = 256  # experiments times arms
ROWS_SHOWN = 20
TRUTH = Domain(0.0, 1.0, "true or false", whole=True)
BY_DRAWS = "use po.prob(arms == arms.max(axis=-1)[..., None]), which draws"


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` finds. Both Estimates have the arms on their last axis.

    Attributes
    ----------
    prob_best : Estimate
        The probability that each arm is the best.
    expected_loss : Estimate
        The mean of how far each arm falls short of the best, in the arms' own unit.
    """

    prob_best: Estimate
    expected_loss: Estimate

    def __repr__(self) -> str:
        rows = [("arm", "prob_best", "expected_loss")]
        for index, _ in zip(np.ndindex(self.prob_best.shape), range(ROWS_SHOWN), strict=False):
            cells = (
                format_value(each.value[index], max(each.error[index], 1e-5 * each.value[index]))
                for each in (self.prob_best, self.expected_loss)
            )
            rows.append((", ".join(map(str, index)), *cells))  # type: ignore[arg-type]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        more = self.prob_best.value.size - ROWS_SHOWN
        return "\n".join(lines + [f"and {more:,} more"] * (more > 0))


def _from_one_batch(arms: Variable) -> bool:
    """Whether each arm is a simple map of its own entry of a distribution without parents."""
    source = peel(arms)[0]
    if source.shape[-1:] != arms.shape[-1:]:
        return False
    if isinstance(source, Indexed) and np.diff(np.sort(source.positions)).all():
        source = source.parents[0]
    return not source.parents and source.batch_shape == source.shape


def _read(arms: Variable) -> tuple[list[Variable], list[Law]]:
    """The arms and their laws: all in one if they come from one distribution, else one by one."""
    count = arms.shape[-1]
    if count > 1 and _from_one_batch(whole := indices_inside(arms)):
        parts = [whole]
    else:
        parts = [indices_inside(arms[..., arm]) for arm in range(count)]
        if pair := dependent_pair(parts):
            raise ValueError(f"arms {pair[0]} and {pair[1]} are not independent; {BY_DRAWS}")
    laws = [law for part in parts if (law := single_law(part)) and not law.has_atoms]
    cores = (part for law in laws for _, part in maxima.components(law))
    if len(laws) < len(parts) or not all(map(has_core, cores)):
        raise TypeError(
            f"arms must be continuous distributions, or simple maps of them; otherwise {BY_DRAWS}"
        )
    return parts, laws


def _by_arm(values: Numeric, shape: Shape) -> Array:
    return np.array(np.broadcast_to(values, shape).reshape(-1, shape[-1]).T, order="C")


def _merit(part: Variable, law: Law, sign: float) -> Numeric:
    """`sign` times the mean. One that is out of reach counts as inf, which leaves no loss known."""
    if known := affine_moment(law, "mean"):
        return sign * known.value
    found = single_moments(part, 1)
    if found is None:
        return np.inf
    return np.where(np.isnan(found.mean) | np.isinf(found.mean_error), np.inf, sign * found.mean)


def _merits(parts: list[Variable], laws: list[Law], shape: Shape, sign: float) -> Floats:
    merits = [_merit(part, law, sign) for part, law in zip(parts, laws, strict=True)]
    if len(parts) < shape[-1]:
        return _by_arm(merits[0], shape)
    return np.array([np.broadcast_to(merit, shape[:-1]).ravel() for merit in merits])


def _contest(
    laws: list[Law], shape: Shape, means: Floats, present: Array, highest: bool, workers: int | None
) -> maxima.Contest:
    """The kernel's results, with the general quadrature's wherever those fall short."""
    count, size = present.shape
    contest = maxima.compiled_contest(laws, shape, present, highest, workers)
    contest = contest or maxima.Contest(np.empty((count, size)), *np.full((3, size), np.inf))
    left, stride = np.flatnonzero(~(contest.error <= PROMISED_ERROR)), GENERAL_AT_ONCE // count + 1
    for rows in (left[first : first + stride] for first in range(0, len(left), stride)):
        better = maxima.contest_at(laws, shape, rows, means, present, highest)
        for field, values in zip(contest, better, strict=True):
            field[..., rows] = values
    return contest


def _losses(
    contest: maxima.Contest, gaps: Floats, top: Floats, present: Array, hopeless: Array
) -> tuple[Floats, Floats]:
    """An arm loses its mean's gap to the leader's, and all that the leader itself loses."""
    leader = np.maximum(contest.lift - (gaps * contest.best).sum(axis=0), 0.0)
    widest = gaps.max(axis=0)
    error = contest.lift_error + contest.error * widest + 4e-16 * (np.abs(top) + widest)
    # Beside an arm with two tails too heavy for a mean, any choice can lose without bound.
    alone = present.sum(axis=0) == 1
    unbounded = ~present | ((np.isnan(top) | hopeless) & ~alone)
    losses = np.where(unbounded, np.inf, np.where(alone, 0.0, gaps + leader))
    return losses, np.where(unbounded | alone, 0.0, error)


def _estimate(
    values: Floats, errors: Floats, most: float, contest: maxima.Contest, shape: Shape
) -> Estimate:
    value, error = (each.T.reshape(shape) for each in (values.clip(0, most), errors))
    estimate = Estimate(value, error, "quadrature", _possible=(0.0, most))
    unsettled, missing = ~(contest.error <= PROMISED_ERROR), np.isnan(values + errors)
    if not (unsettled.any() or missing.any()):
        return estimate
    failures = {
        f"the quadrature cannot reach {PROMISED_ERROR:g}": np.broadcast_to(unsettled, values.shape),
        "an arm's mean is infinite or out of reach": missing & ~unsettled,
    }
    return estimate.refusing({cause: at.T.reshape(shape) for cause, at in failures.items()})


def compare(
    arms: Variable | Sequence[Variable],
    best: str = "highest",
    where: Numeric = None,
    *,
    workers: int | None = None,
) -> Comparison:
    """Each arm's probability of being the best, and the expected loss from choosing it.

    Both come from quadrature; the probabilities are right to 1e-9.

    Parameters
    ----------
    arms : Variable or sequence of Variables
        Independent continuous distributions, with the arms on the last axis and any batch of
        experiments on the others. A sequence has one item for each arm.
    best : {"highest", "lowest"}
    where : array_like of bool, optional
        The arms that are present. An absent arm has probability 0 and an infinite loss.
    workers : int, optional
        The most threads to use.

    Examples
    --------
    >>> import posterity as po
    >>> po.compare(po.Beta(1, 1).update(successes=[57, 30], trials=[100, 50]))
    arm  prob_best  expected_loss
      0  0.3685159     0.04889819
      1  0.6314841     0.02137180
    """
    if best not in ("highest", "lowest"):
        raise ValueError(f"best = {best!r} must be 'highest' or 'lowest'")
    worker_count(workers)
    if isinstance(arms, list | tuple) and arms and all(isinstance(arm, Variable) for arm in arms):
        arms = stack(arms, axis=-1)
    if not isinstance(arms, Variable):
        raise TypeError("arms must be a distribution, such as po.Beta(a, b), or a list of them")
    if not arms.shape or not 1 <= arms.shape[-1] <= MOST_ARMS:
        raise ValueError(f"arms has shape {arms.shape}; its last axis needs 1 to {MOST_ARMS} arms")
    marks = 1.0 if where is None else numbers("where", where, TRUTH)
    shape = common_shape({"arms": arms, "where": marks})
    if shape[-1] != arms.shape[-1]:
        raise ValueError(f"where has {shape[-1]} arms on its last axis, but arms has only one")
    require_memory(20 * np.prod(shape, dtype=int), "this comparison")
    present = _by_arm(marks != 0, shape)
    if not (filled := np.asarray(present.any(axis=0))).all():
        experiments = name_entries(~filled.reshape(shape[:-1]))
        raise ValueError(f"where{experiments} marks no arm as present; each experiment needs one")

    with np.errstate(all="ignore"):
        parts, laws = _read(arms)
        sign = 1.0 if best == "highest" else -1.0
        merits = np.where(present, _merits(parts, laws, shape, sign), -np.inf)
        top = merits.max(axis=0)
        # An arm with an infinitely bad mean can still win; it is measured from the leader's mean.
        hopeless = (merits == -np.inf) & (top > -np.inf)
        merits = np.where(hopeless, top, merits)
        contest = _contest(laws, shape, sign * merits, present, sign > 0, workers)
        losses, loss_errors = _losses(contest, top - merits, top, present, hopeless)

    return Comparison(
        labelled(_estimate(contest.best, contest.error * present, 1.0, contest, shape), arms),
        labelled(_estimate(losses, loss_errors, np.inf, contest, shape), arms),
    )
