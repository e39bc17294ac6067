"""Many roots at once, by a secant search that keeps a bracket."""

from collections.abc import Callable

import numpy as np

from ..._typing import Array, Floats
from ...variables.inversion import midpoint
from ...variables.law import Values

SECANT_STEPS = 40  # after these, only bisection, which ends within 64 more


def find_roots(
    excess: Callable[[Floats, Array], Floats],
    start: Floats,
    slope: Values,
    low: Values,
    high: Values,
    close_enough: float,
    most_steps: int | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Where `excess(x, searches)` rises through 0, the slope there, and how far off that may be.

    `searches` numbers those still running, and `slope` is a guess for the first step. A search
    ends with a secant step that is expected to leave an excess below `close_enough`, or with
    NaN after `most_steps`.
    """
    roots, slopes, doubts = np.full((3, len(start)), np.nan)
    searches = np.arange(len(start))
    x, slope, low, high = (
        np.array(each, float) for each in np.broadcast_arrays(start, slope, low, high)
    )
    last_x, last = np.full((2, len(start)), np.nan)
    steps = 0
    while len(searches) and steps != most_steps:
        middle = low / 2 + high / 2 if steps < SECANT_STEPS else np.nan
        fallback = np.where(np.isfinite(middle), middle, midpoint(low, high))
        x = np.where((low < x) & (x < high) & (steps < SECANT_STEPS), x, fallback)
        value = excess(x, searches)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        secant = (value - last) / (x - last_x)
        trusted = (secant > 0) & (secant < np.inf)
        slope = np.where(trusted, secant, slope / 4 if steps else slope)
        step = np.nan_to_num(value / slope)
        # A secant step multiplies the excess by about the one before.
        shrinking = np.where(trusted, np.minimum(10 * np.abs(last), 1.0), 1.0)
        settled = (np.abs(value) * shrinking <= close_enough) & (np.abs(value) < 1e-6)
        done = settled | np.isnan(value) | ~(np.nextafter(low, high) < high)
        finished = searches[done]
        root = np.where(settled, np.clip(x - step, low, high), high)
        roots[finished] = np.where(np.isnan(value), np.nan, root)[done]
        slopes[finished] = slope[done]
        doubts[finished] = np.where(settled, np.abs(step) * shrinking, high - low)[done]
        searches, last_x, last, x, slope, low, high = (
            each[~done] for each in (searches, x, value, x - step, slope, low, high)
        )
        steps += 1
    return roots, slopes, doubts
