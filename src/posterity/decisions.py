"""Choosing among the arms of experiments."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._inputs import ZERO_OR_ONE, numbers, paired_shape, require_memory
from ._kernels.threads import worker_count
from ._labels import Labels, as_axis, common_labels, labels_for, labels_of
from ._typing import Array, Floats, Numbers, Numeric, Rng, Shape
from .errors import ComputationError, holding_warnings, ignoring_underflow, name_entries
from .estimate import Estimate, format_value
from .graph import Law, Variable, stack
from .graph.arrays import Indexed
from .graph.batches import flat_positions, flatten
from .graph.deferred import missing_cause, resolve
from .graph.dependence import Dependence, dependent_pair
from .graph.rewrite import push_indices
from .summaries import mean
from .summaries.analytic import moment
from .summaries.analytic.arms import PROMISED_ERROR, Contest, contest_in_family
from .summaries.analytic.formulas import affine_moment
from .summaries.analytic.maxima import general_contest
from .summaries.analytic.reading import read_law
from .summaries.monte_carlo.simulation import DEFAULT_DRAWS
from .summaries.routes import Subject

MOST_ARMS = 1000
GENERAL_AT_ONCE = 2**12  # experiments times arms
ROWS_SHOWN = 20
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
    labels: Labels = ()  # of the axes, for printing

    def __repr__(self) -> str:
        rows = [("arm", "prob_best", "expected_loss")]
        for index, _ in zip(np.ndindex(self.prob_best.shape), range(ROWS_SHOWN), strict=False):
            cells = (
                format_value(each.value[index], max(each.error[index], 1e-5 * each.value[index]))
                for each in (self.prob_best, self.expected_loss)
            )
            axes = self.labels or [None] * len(index)
            names = (at if axis is None else axis[at] for axis, at in zip(axes, index, strict=True))
            rows.append((", ".join(map(str, names)), *cells))  # type: ignore[arg-type]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        more = self.prob_best.value.size - ROWS_SHOWN
        return "\n".join(lines + [f"and {more:,} more"] * (more > 0))


def _parts(arms: Variable, positions: Array) -> list[Variable]:
    """The entries at `positions`, of shape (arms, experiments), as one part or arm by arm."""
    is_batch = len(positions) > 1 and Dependence().has_independent_entries(arms)
    blocks = [positions] if is_batch else positions[:, np.newaxis]
    return [push_indices(Indexed(arms, each)) for each in blocks]


def _laws(parts: list[Variable]) -> list[Law]:
    """Those that are known and continuous."""
    return [law for part in parts if (law := read_law(part)) and not law.has_atoms]


def _mean(part: Variable, law: Law, sign: float) -> tuple[Numbers, Numbers]:
    """`sign` times the mean, and its error. One that is out of reach is inf: no loss is known."""
    if known := affine_moment(law, "mean"):
        return sign * known.value, known.error
    with holding_warnings(), suppress(ComputationError):
        if (found := moment(part, "mean", "auto", None)) is not None:
            return np.where(np.isnan(found.value), np.inf, sign * found.value), found.error
    return np.inf, 0.0


def _by_quadrature(
    arms: Variable, marks: Array, sign: float, workers: int | None
) -> tuple[Estimate, Estimate] | None:
    """The probabilities and the losses. None if a law is not known."""
    shape = marks.shape
    present, positions = (
        np.broadcast_to(each, shape).reshape(-1, shape[-1]).T.copy()
        for each in (marks, flat_positions(arms.shape))
    )
    (count, size), parts = present.shape, _parts(arms, positions)
    if size and (pair := dependent_pair(parts)):
        raise ValueError(f"arms {pair[0]} and {pair[1]} are not independent; {BY_DRAWS}")
    if len(laws := _laws(parts)) < len(parts):
        return None
    means, mean_errors = (
        flatten((count // len(laws), size), *field).reshape(count, size)
        for field in zip(*map(_mean, parts, laws, [sign] * len(laws)), strict=True)
    )
    means = np.where(present, means, -np.inf)
    top = means.max(axis=0)
    leaders = np.where(np.isfinite(top), means.argmax(axis=0), -1)
    # An arm with an infinitely bad mean can still win; it is measured from the leader's mean.
    hopeless = (means == -np.inf) & (top > -np.inf)
    gaps = np.where(hopeless, 0.0, top - means)

    contest = contest_in_family(laws, gaps, present, sign > 0, workers)
    contest = contest or Contest(np.empty((count, size)), *np.full((3, size), np.inf))
    # The general kernel takes what is left. An experiment that then fails among others is tried
    # alone, on an axis that is chosen for it.
    for stride in (GENERAL_AT_ONCE // count, 1)[:size]:
        left = np.flatnonzero(contest.error == np.inf)
        for rows in (left[first : first + stride] for first in range(0, len(left), stride)):
            chosen = laws if len(rows) == size else _laws(_parts(arms, positions[:, rows]))
            better = general_contest(chosen, leaders[rows], present[:, rows], sign > 0)
            for field, values in zip(contest, better, strict=True):
                field[..., rows] = values

    # An arm loses its mean's gap to the leader's, and all that the leader itself loses.
    losses = gaps + np.maximum(contest.regret, 0.0)
    error = contest.regret_error + 4e-16 * (np.abs(top) + gaps.max(axis=0))
    error += 2 * np.where(np.isfinite(means), mean_errors, 0.0).max(axis=0)
    # Beside an arm with two tails too heavy for a mean, any choice can lose without bound.
    alone = present.sum(axis=0) == 1
    unbounded = ~present | ((np.isnan(top) | hopeless) & ~alone)
    losses = np.where(unbounded, np.inf, np.where(alone, 0.0, losses))
    unsettled = contest.error == np.inf
    return (
        _estimate(contest.best, contest.error * present, 1.0, unsettled, shape),
        _estimate(losses, np.where(unbounded | alone, 0.0, error), np.inf, unsettled, shape),
    )


def _by_draws(scores: Variable, present: Array, **options: Any) -> tuple[Estimate, Estimate]:
    """The same by Monte Carlo, where the highest score wins and ties are shared equally."""
    contending = np.where(present, scores, -np.inf)
    top = contending.max(axis=-1)[..., None]
    wins = contending == top
    best = mean(wins / wins.sum(axis=-1)[..., None], method="monte-carlo", **options)
    loss = mean(np.where(present, top - scores, 0.0), method="monte-carlo", **options)
    # An arm that never won among the draws may still do so about once in as many.
    error = np.maximum(best.error, 1 / best.evaluations) * present
    return replace(best, error=error), replace(loss, value=np.where(present, loss.value, np.inf))


def _estimate(
    values: Floats, errors: Floats, most: float, unsettled: Array, shape: Shape
) -> Estimate:
    value, error = (each.T.reshape(shape) for each in (values.clip(0, most), errors))
    estimate = Estimate(value, error, "quadrature", _possible=(0.0, most))
    missing = np.isnan(values + errors)
    if not (unsettled.any() or missing.any()):
        return estimate
    failures = {
        f"the quadrature cannot reach {PROMISED_ERROR:g}": np.broadcast_to(unsettled, values.shape),
        "an arm's mean is infinite or out of reach": missing & ~unsettled,
    }
    return estimate.refusing({cause: at.T.reshape(shape) for cause, at in failures.items()})


def _padded(estimate: Estimate, arms: list[int], shape: Shape) -> Estimate:
    """With NaN for all but these arms."""
    cells = np.full((2, *shape), np.nan)
    cells[..., arms] = estimate.value, estimate.error
    return replace(estimate, value=cells[0], error=cells[1])


@ignoring_underflow
def compare(
    arms: Variable | Sequence[Variable] | Mapping[str, Variable],
    best: str = "highest",
    where: Numeric = None,
    *,
    draws: int = DEFAULT_DRAWS,
    rng: Rng = None,
    workers: int | None = None,
) -> Comparison:
    """Each arm's probability of being the best, and the expected loss from choosing it.

    Both come from quadrature if the arms are continuous and their laws are known. The probabilities
    are then right to 1e-9, plus any error of those laws. Other arms are drawn, and share any tie.

    Parameters
    ----------
    arms : Variable, or sequence or dict of Variables
        Independent quantities, with the arms on the last axis and any batch of experiments on the
        others. A sequence or a dict has one item for each arm.
    best : {"highest", "lowest"}
    where : array_like of bool, optional
        The arms that are present. An absent arm has probability 0 and an infinite loss.
    draws : int
    rng : int, numpy.random.Generator or None
        For arms that must be drawn.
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
    names = as_axis("arms", arms) if isinstance(arms, Mapping) else None
    listed = list(arms.values()) if isinstance(arms, Mapping) else arms
    if isinstance(listed, list | tuple) and listed and all(isinstance(x, Variable) for x in listed):
        arms = stack(listed, axis=-1)
        arms.labels = (*labels_of(arms)[:-1], names) if names is not None else arms.labels
    if not isinstance(arms, Variable):
        raise TypeError("arms must be a distribution, as po.Beta(a, b), or a list or dict of them")
    if not arms.shape or not 1 <= arms.shape[-1] <= MOST_ARMS:
        raise ValueError(f"arms has shape {arms.shape}; its last axis needs 1 to {MOST_ARMS} arms")
    marks = 1.0 if where is None else numbers("where", where, ZERO_OR_ONE)
    labels = common_labels({"arms": arms, "where": where})
    shape = paired_shape({"arms": arms, "where": marks}, tables=True)
    if shape[-1] != arms.shape[-1]:
        raise ValueError(f"where has {shape[-1]} arms on its last axis, but arms has only one")
    require_memory(20 * math.prod(shape), "this comparison")
    present = np.broadcast_to(marks != 0, shape)
    if not (filled := np.asarray(present.any(axis=-1))).all():
        experiments = name_entries(~filled)
        raise ValueError(f"where{experiments} marks no arm as present; each experiment needs one")

    subject, labels = Subject(arms), labels_for(shape, labels)
    if subject.is_deferred:
        subject = Subject(arms := resolve([arms])[0])
    if cause := missing_cause([arms]):  # segments that have no fit are NaN, and take no part
        parts = [push_indices(arms[..., arm]) for arm in range(shape[-1])]
        if not (known_arms := [i for i, part in enumerate(parts) if not missing_cause([part])]):
            raise ComputationError(cause)
        parts, present = [parts[i] for i in known_arms], present[..., known_arms]
        others = compare(parts, best, present, draws=draws, rng=rng, workers=workers)
        padded = (_padded(x, known_arms, shape) for x in (others.prob_best, others.expected_loss))
        return Comparison(next(padded), next(padded), labels)

    sign = 1.0 if best == "highest" else -1.0
    with np.errstate(all="ignore"):
        found = _by_quadrature(push_indices(arms), present, sign, workers)
    found = found or _by_draws(sign * arms, present, draws=draws, rng=rng, workers=workers)
    return Comparison(subject.labelled(found[0]), subject.labelled(found[1]), labels)
