"""Pictures of results: convergence, predictive checks and batches of intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import summaries
from .._inputs import OPEN_PROBABILITY, observations, scalar
from .._labels import common_labels, labels_of
from .._typing import Numeric
from ..errors import brief, ignoring_underflow
from ..estimate import Estimate, format_value
from ..graph import Draws, Kind, Variable
from ..summaries import PredictiveCheck, Trace
from ..summaries.arguments import as_quantity, title_of
from ..summaries.intervals import equal_tails
from ._canvas import SHADE, VERBATIM, Canvas, percent
from ._density import density

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 5000
MOST_LABELS = 50
FOREST, DODGE = "intervals", 0.15


def _of(summary: str, title: str) -> str:
    return f"{summary} of {title}" if title else summary


@ignoring_underflow
def trace(
    x: Variable | Trace, *, prob: float = 0.95, ax: Axes | None = None, **options: Any
) -> Axes:
    """A running Monte Carlo estimate within its confidence band.

    `x` is a scalar Variable, which `posterity.trace` is given with the `options`, or its result.
    Matplotlib's styling among them goes to the line.

    Examples
    --------
    >>> import posterity as po
    >>> ax = po.plot.trace(po.Normal(0, 1) > 1, rng=1)
    """
    canvas = Canvas(ax, options)
    running = x if isinstance(x, Trace) else summaries.trace(x, **options)
    if np.ndim(running.value) > 1:
        raise ValueError(f"x has shape {np.shape(running.value)[:-1]}; plot one entry of it")
    colour = canvas.line(running.draws, running.value, name="estimate")
    label = f"{percent(prob)} band" if canvas.label is None else None
    canvas.band(running.draws, *running.band(prob).T, color=colour, label=label)
    canvas.ax.set(xscale="log", xlim=running.draws[[0, -1]])
    canvas.name_axes("draws", _of("running mean", title_of(x)))
    return canvas.legend()


@ignoring_underflow
def check(
    result: PredictiveCheck,
    *,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The replicates of a predictive check and the observed value.

    One statistic gives a histogram, and two give a scatter plot. `names` label them, and
    Matplotlib's `style` goes to the replicates.

    Examples
    --------
    >>> import numpy as np, posterity as po
    >>> ax = po.plot.check(po.predictive_check(po.Poisson(3), [1, 9, 2], np.max, rng=1))
    """
    if not isinstance(result, PredictiveCheck):
        raise TypeError(f"result must come from po.predictive_check, not be {brief(result)}")
    observed, canvas = np.ravel(result.observed), Canvas(ax, dict(style), "po.plot.check")
    if len(observed) > 2:
        raise ValueError(f"the statistic has {len(observed)} values; a picture shows one or two")
    if names is None:
        names = ["statistic"] if len(observed) == 1 else ["first statistic", "second statistic"]
    names = [names] if isinstance(names, str) else list(map(str, names))
    if len(names) != len(observed):
        raise ValueError(f"names has {len(names)} entries, but the statistic has {len(observed)}")
    replicated, ax = result.replicated.reshape(-1, len(observed)), canvas.ax
    if len(observed) == 1:
        density(replicated=Draws(replicated[:, 0], result.weights), ax=ax, **style)
        ax.axvline(observed[0], color="black", label="observed")
        low, high = ax.get_xlim()
        margin = (high - low) / 25
        upper, lower = (
            format_value(*np.ravel([p.value, p.error])) for p in (result.p_upper, result.p_lower)
        )
        ax.set_xlim(min(low, observed[0] - margin), max(high, observed[0] + margin))
        ax.set_title(f"P(≥ observed) = {upper}, P(≤ observed) = {lower}", fontsize="medium")
    else:
        # Whole numbers would hide each other without a little jitter.
        rng, pairs = np.random.default_rng(0), replicated[:MOST_POINTS]
        if result.weights is not None:
            pairs = rng.choice(replicated, MOST_POINTS, p=result.weights)
        pairs = pairs + (pairs == pairs.round()).all(axis=0) * rng.uniform(-0.4, 0.4, pairs.shape)
        dots = ax.scatter(pairs[:, 0], pairs[:, 1], s=6, alpha=SHADE, linewidths=0)
        canvas.restyle(dots, "replicated")
        ax.scatter(observed[0], observed[1], s=80, color="black", marker="X", label="observed")
    canvas.name_axes(*names)
    return canvas.legend(frameon=True)  # the frame keeps it apart from the points


@ignoring_underflow
def intervals(
    x: Variable | Estimate,
    *,
    prob: float = 0.95,
    at: Numeric = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The median and the equal-tailed interval of each entry of a batch.

    Parameters
    ----------
    x : Variable or Estimate
        With one axis. An event shows its probability, and that or any Estimate shows its
        confidence interval.
    prob : float
    at : array_like, optional
        What the batch varies, such as the strength of a prior. With it the picture is a curve
        within a band; without it, a forest plot.
    names : sequence, optional
        The rows of a forest plot; by default, the labels of `x`.
    ax : matplotlib.axes.Axes, optional
    **options
        As for `posterity.mean`, and Matplotlib's styling, such as ``color=`` or ``label=``.

    Examples
    --------
    >>> import posterity as po
    >>> ax = po.plot.intervals(po.Beta([3, 30], [7, 70]), names=["small", "large"])
    """
    prob = scalar("prob", prob, OPEN_PROBABILITY)
    canvas, title = Canvas(ax, options), title_of(x)
    x = x if isinstance(x, Estimate) else as_quantity(x)
    if len(x.shape) != 1 or not x.shape[0]:
        raise ValueError(f"x must be a batch with one axis of entries, not of shape {x.shape}")
    for name, given in (("at", at), ("names", names)):
        if given is not None and len(given) != x.shape[0]:
            raise ValueError(f"{name} has {len(given)} entries, but x has {x.shape[0]}")
    common_labels({"x": x, "at": at, "names": names})
    labels = labels_of(x)
    row_names = names if names is not None else labels[0] if labels else None
    if not isinstance(x, Estimate) and x.kind is not Kind.EVENT:
        below, above = equal_tails(prob)
        low, middle, high = summaries.quantile(x, [below, 0.5, above], **options).value.T
        label = f"median and {percent(prob)} interval"
    else:
        label = "estimate" if isinstance(x, Estimate) else "probability"
        found = x if isinstance(x, Estimate) else summaries.prob(x, **options)
        middle, (low, high) = found.value, found.confidence_interval(prob).T
    ax, label = canvas.ax, _of(label, title)
    if at is not None:
        places = observations("at", at)
        order = np.argsort(places)
        colour = canvas.line(places[order], middle[order])
        canvas.band(places[order], low[order], high[order], color=colour)
        canvas.name_axes(title_of(at), label)
    else:
        rows, few = np.arange(len(middle)), len(middle) <= MOST_LABELS
        # Each further batch on the same axes lies a little lower, so that none hides another.
        lowered = rows + DODGE * sum(each.get_gid() == FOREST for each in ax.collections)
        colour = canvas.line(middle, lowered, "o", markersize=5 if few else 1)
        bars = ax.hlines(lowered, low, high, color=colour, alpha=1 if few else SHADE)
        canvas.restyle(bars)
        bars.set_gid(FOREST)
        if few:
            ticks = [str(name) for name in (rows if row_names is None else row_names)]
            ax.set_yticks(rows, ticks, **VERBATIM)
        ax.set_ylim(lowered[-1] + 0.5, -0.5)
        canvas.name_axes(label)
    return ax if canvas.label is None else canvas.legend()
