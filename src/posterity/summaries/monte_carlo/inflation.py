"""How many draws are worth one independent draw, where they rest on stored draws.

To first order, every summary is a weighted mean of one term for each draw, its influence function.
The terms are summed over batches of each table's rows. How much those sums vary, against what
independent draws would give, is the inflation of the summary's variance. That serves for Markov
chains, and for independent tables whose rows are picked several times each.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._kernels.random.stream import Key
from ..._kernels.statistics.batch_means import add_by_batch, long_run_variance
from ..._kernels.statistics.order import ERROR_SDS
from ..._typing import Array, Floats, Numbers
from ...errors import ComputationError
from ...graph.plan import Plan
from ...graph.tables import FEW_ROWS, Table
from .simulation import Batch, Simulation

# Maps draws of shape (entries, n) to the terms of several summaries, (entries, summaries, n).
Influence = Callable[[Array], Array]

FEWEST_BATCHES, MOST_BATCHES, MOST_SUMS = 256, 2048, 2**22
LEAST_EFFECTIVE = 12.0  # with fewer, the draws have not shown how far they can range
FEW_VISITS = 3.0  # with fewer visits to a tail, the draws have not shown how long one lasts
TOO_SHORT = (
    f"the draws are so correlated in their order that fewer than {LEAST_EFFECTIVE:.0f} are "
    "effective, as when a chain is too short or chains disagree; run the chains longer, or shuffle "
    "the rows if they are independent draws that were sorted or grouped"
)


class Inflation(NamedTuple):
    factor: Floats  # of the variance, as (entries, summaries); it includes its own uncertainty
    failures: dict[str, Array]  # the entries that have no trustworthy error, by cause


def _batch_sums(
    plan: Plan, key: Key, influence: Influence, counts: list[int], blocks: Iterable[Batch]
) -> list[Floats]:
    """Sums of powers of the terms; then for each table, batch sums of the terms and the weights."""
    found: list[Floats] = []
    for draws, weights, first in blocks:
        size = draws.shape[1]
        with np.errstate(all="ignore"):
            own = influence(draws).reshape(-1, size)
            terms = np.ones((len(own) + 1, size))  # the last row is for the weights
            terms[:-1] = own
            terms *= 1.0 if weights is None else weights
            squares = terms * terms
            powers = [terms @ terms[-1], squares.sum(axis=1), np.vecdot(squares, squares)]
        found = found or [np.zeros((3, len(terms))), *(np.zeros((len(terms), n)) for n in counts)]
        found[0] += powers
        rows = plan.rows(key.child(first), first, size)
        for table, sums in zip(plan.tables, found[1:], strict=True):
            add_by_batch(sums, terms, table.batches(rows[table.pairing], sums.shape[1]))
    return found


def _student_factor(degrees: Numbers) -> Floats:
    """Widens a variance that is itself uncertain, so that 1.96 errors still cover 95%."""
    return np.square(special.stdtrit(np.maximum(degrees, 1.0), 0.975) / ERROR_SDS)


def _autocorrelation_time(table: Table) -> float:
    """That of the table's slowest column."""
    starts = np.unique(np.arange(MOST_BATCHES) * table.length // MOST_BATCHES)
    slowest = 1.0
    for columns in table.columns():
        centred = columns - columns.mean(axis=1, keepdims=True)
        variance, _ = long_run_variance(np.add.reduceat(centred, starts, axis=1))
        slowest = np.fmax.reduce(variance / np.vecdot(centred, centred), initial=slowest)
    return slowest


def _few_rows_factor(simulation: Simulation, table: Table) -> float:
    """Weights that leave few effective rows make the variance uncertain, as in Student's t."""
    if table.weights is None or table.effective_rows > min(FEW_ROWS, 0.999 * table.rows):
        return 1.0
    if table.effective_rows < LEAST_EFFECTIVE and not simulation.is_only_stored:
        raise ComputationError(
            f"the weights leave {table.effective_rows:.2g} effective draws, too few "
            "for a random quantity that depends on them; give more draws, or if the rows are all "
            "of a distribution's values, use po.Discrete with these weights"
        )
    return float(_student_factor(table.effective_rows - 1))


@np.errstate(all="ignore")
def inflation(simulation: Simulation, influence: Influence, summaries: int) -> Inflation:
    """For each entry, and each of the summaries whose terms `influence` gives."""
    plan, shape = simulation.plan, (simulation.x.size, summaries)
    few_rows = [_few_rows_factor(simulation, table) for table in plan.tables]
    if not (simulation.is_serial or plan.resamples):
        return Inflation(np.full(shape, few_rows[0]), {})
    most = MOST_SUMS // (max(shape[0] * summaries, 1) * len(plan.tables))
    counts = [min(max(most, FEWEST_BATCHES), MOST_BATCHES, each.length) for each in plan.tables]
    # Picked rows are known only for the plan's own blocks, so those draws are made again.
    run = simulation.simulate if plan.resamples else simulation.run
    pieces = iter(
        run(
            partial(_batch_sums, plan, simulation.key, influence, counts),
            0,
            simulation.draws,
            locally=True,
        )
    )
    totals = next(pieces)
    for piece in pieces:
        totals = list(map(np.add, totals, piece))
    (crossed, squares, fourth), *batch_sums = totals
    means = batch_sums[0].sum(axis=1) / batch_sums[0][-1].sum()
    independent = (squares - means * (2 * crossed - means * squares[-1]))[:-1]
    varies = independent > 1e-12 * squares[:-1]
    # About how many draws carry the variance: for a rare event, its number of hits.
    carriers = np.where(varies, (squares * squares / fourth)[:-1], 0.0)
    factor, too_short = np.ones(len(independent)), np.zeros(len(independent), bool)
    for table, sums, few in zip(plan.tables, batch_sums, few_rows, strict=True):
        centred = sums[:-1] - means[:-1, np.newaxis] * sums[-1]
        if table.is_serial or not plan.resamples:
            variance, degrees = long_run_variance(centred, table.members[0].row_labels.chains)
            ratio = np.where(varies, variance / independent, 1.0)
            if not table.is_sorted:
                too_short |= simulation.draws < LEAST_EFFECTIVE * ratio
            own = ratio * _student_factor(degrees)
            # A few long visits to a tail make the terms' mean skewed, and its variance too low.
            visits = carriers / ratio
            own *= 1 + np.maximum(1 - 1 / ratio, 0.0) * 2 / (1 + visits)
            # With hardly any visits, it moves towards the time of the table's slowest column.
            shortfall = np.maximum(1 - visits / FEW_VISITS, 0.0)
            if shortfall.any():
                per_row = simulation.draws / table.rows
                own *= np.maximum(_autocorrelation_time(table) * per_row / own, 1.0) ** shortfall
            own = np.minimum(own, simulation.draws)
        else:
            variance = np.vecdot(centred, centred) / (
                1 - np.square(sums[-1] / sums[-1].sum()).sum()
            )
            own = np.where(varies, variance / independent, simulation.draws / table.effective_rows)
            own = own * _student_factor(min(sums.shape[1], table.rows) - 1)
        factor += np.fmax(own * few - 1, 0.0 if plan.resamples else -1.0)
    failed = np.asarray(too_short.reshape(shape).any(axis=1))
    return Inflation(factor.reshape(shape), {TOO_SHORT: failed} if failed.any() else {})
