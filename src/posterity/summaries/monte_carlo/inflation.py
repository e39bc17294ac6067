"""How many draws are worth one independent draw, where they rest on stored draws.

To first order, every summary is a weighted mean of one term for each draw, its influence function.
The terms are summed over batches of each table's rows. How much those sums vary, against what
independent draws would give, is the inflation of the summary's variance. That serves for Markov
chains, and for independent tables whose rows are picked several times each.
"""

import numpy as np
from scipy import special

from ..._kernels.statistics.batch_means import BatchSums
from ..._kernels.statistics.order import ERROR_SDS
from ..._typing import Floats, Numbers
from ...errors import ComputationError
from ...graph import Kind
from ...graph.tables import Table
from .simulation import FEW_ROWS, Failures, Found, Simulation

FEWEST_BATCHES, MOST_BATCHES, MOST_SUMS = 256, 2048, 2**22
LEAST_EFFECTIVE = 12.0  # with fewer, the draws have not shown how far they can range
FEW_VISITS = 3.0  # with fewer visits to a tail, the draws have not shown how long one lasts
TOO_SHORT = (
    f"the draws are so correlated in their order that fewer than {LEAST_EFFECTIVE:.0f} are "
    "effective, as when a chain is too short or chains disagree; run the chains longer, or shuffle "
    "the rows if they are independent draws that were sorted or grouped"
)


def terms_of(points: Floats, scales: Numbers = 1.0, powers: Numbers = 0.0) -> Floats:
    """The terms ((x - point) * scale) ** power, or by default whether x <= point.

    The arguments broadcast to (entries, summaries).
    """
    return np.stack(np.broadcast_arrays(points, scales, powers), axis=-1)


def _student_factor(degrees: Numbers) -> Floats:
    """Widens a variance that is itself uncertain, so that 1.96 errors still cover 95%."""
    return np.square(special.stdtrit(np.maximum(degrees, 1.0), 0.975) / ERROR_SDS)


def _autocorrelation_time(table: Table) -> float:
    """That of the table's slowest column."""
    slowest = 1.0
    for member in table.members:
        terms = terms_of(member.rows.mean(axis=1, keepdims=True), powers=1.0)
        sums = BatchSums(terms, table.length, min(MOST_BATCHES, table.length))
        sums.add(member.rows, None, 0)
        slowest = np.fmax.reduce(sums.variance_ratios(True, 0)[0], None, initial=slowest)
    return slowest


def _few_rows_factor(run: Simulation, table: Table) -> float:
    """Weights that leave few effective rows make the variance uncertain, as in Student's t."""
    if table.weights is None or table.effective_rows > min(FEW_ROWS, 0.999 * table.rows):
        return 1.0
    if table.effective_rows < LEAST_EFFECTIVE and not run.is_only_stored:
        raise ComputationError(
            f"the weights leave {table.effective_rows:.2g} effective draws, too few "
            "for a random quantity that depends on them; give more draws, or if the rows are all "
            "of a distribution's values, use po.Discrete with these weights"
        )
    return float(_student_factor(table.effective_rows - 1))


def _chain_factor(
    run: Simulation, table: Table, ratio: Floats, degrees: Floats, carriers: Floats
) -> Floats:
    """The ratio of variances in a chain, widened for its own uncertainty."""
    # A few long visits to a tail make the terms' mean skewed, and its variance too low.
    visits = carriers / ratio
    factor = ratio * _student_factor(degrees) * (1 + np.maximum(2 - 2 / ratio, 0.0) / (1 + visits))
    # With hardly any visits, it moves towards the time of the table's slowest column.
    if (shortfall := np.maximum(1 - visits / FEW_VISITS, 0.0)).any():
        slowest = _autocorrelation_time(table) * run.draws / table.rows
        factor *= np.maximum(slowest / factor, 1.0) ** shortfall
    return np.minimum(factor, run.draws)


@np.errstate(all="ignore")
def inflation(run: Simulation, terms: Floats) -> tuple[Floats, Failures]:
    """The factor on the variance of the mean of each of the terms, as (entries, summaries)."""
    tables, shape = run.plan.tables, terms.shape[:2]
    few_rows = [_few_rows_factor(run, table) for table in tables]
    if not (run.is_serial or run.resamples):
        return np.full(shape, few_rows[0]), {}
    most = np.clip(
        MOST_SUMS // max(terms[..., 0].size * len(tables), 1), FEWEST_BATCHES, MOST_BATCHES
    )
    lengths = [table.length if run.resamples else table.rows for table in tables]
    all_sums = [BatchSums(terms, length, min(most, length)) for length in lengths]
    for draws, block in run.batches():
        for table, sums in zip(tables, all_sums, strict=True):
            picks = np.asarray(block.rows[table.pairing]) if run.resamples else None
            sums.add(draws, block.weights, block.first, picks)
    factor, too_short = np.ones(shape), np.zeros(shape[0], bool)
    for table, sums, few in zip(tables, all_sums, few_rows, strict=True):
        is_chain = table.is_serial or not run.resamples
        ratio, degrees, carriers = sums.variance_ratios(
            is_chain, table.members[0].row_labels.chains
        )
        ratio[np.isnan(ratio)] = 1.0 if is_chain else run.draws / table.effective_rows
        if is_chain:
            own = _chain_factor(run, table, ratio, degrees, carriers)
            if (is_short := (run.draws < LEAST_EFFECTIVE * ratio).any(axis=1)).any():
                too_short |= is_short & (not table.is_sorted)
        else:
            own = ratio * _student_factor(np.minimum(degrees, table.rows - 1))
        factor += np.fmax(own * few - 1, 0.0 if run.resamples else -1.0)
    return factor, {TOO_SHORT: too_short} if too_short.any() else {}


def moment_inflation(run: Simulation, which: str) -> tuple[Floats | None, Failures]:
    """The factor for each entry's "mean", "var" or "std"; None if the draws are independent."""
    if run.is_independent:
        return None, {}
    moments = run.moments()
    # A chain that is too short for a mean is too short for a variance, so that has both terms.
    powers = np.array([1.0] if which == "mean" else [1.0, 2.0])
    with np.errstate(all="ignore"):
        terms = terms_of(moments.centres[:, np.newaxis], 1 / moments.ranges[:, np.newaxis], powers)
    factor, failures = inflation(run, terms)
    return factor[:, -1].copy(), failures


def plain_moment(run: Simulation, which: str) -> Found:
    """Each entry's "mean", "var" or "std" and its standard error, with no look at its tails."""
    factor, failures = moment_inflation(run, which)
    return run.moments().estimates(which, run.x.kind is Kind.EVENT, factor), failures
