"""The mode of a law that has no formula for it."""

from typing import Any

import numpy as np

from .._typing import Floats

LEVELS = np.linspace(0.0, 1.0, 129)
FRACTIONS = np.linspace(-1.0, 1.0, 17)
ROUNDS = 14  # each narrows the bracket eightfold
ATOM_BONUS = 1e4  # added to a log probability, so that an atom outranks any density


def search_mode(law: Any) -> Floats:
    """The likeliest among quantiles of each component, refined between its neighbours."""
    first_axis = (-1,) + (1,) * len(law.shape)
    grids = [each.quantile(LEVELS.reshape(first_axis), False) for each in law.components or [law]]
    points = np.concatenate([np.broadcast_to(x, (len(LEVELS), *law.shape)) for x in grids])
    fractions = FRACTIONS.reshape(first_axis)
    for _ in range(ROUNDS):
        logs = np.fmax(law.logpdf(points) + ATOM_BONUS * law.is_atom(points), -np.inf)
        best = np.take_along_axis(points, logs.argmax(axis=0)[np.newaxis], axis=0)[0]
        below, above = (
            np.where(gap > 0, gap, np.inf).min(axis=0) for gap in (best - points, points - best)
        )
        reach = np.where(fractions < 0, below, above)
        points = best + fractions * np.where(reach < np.inf, reach, 0.0)
        points = np.rint(points) if law.discrete else points
    return best
