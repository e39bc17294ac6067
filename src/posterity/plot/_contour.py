"""A posterior of two parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from .._inputs import OPEN_PROBABILITY, observations
from .._typing import Floats
from ..errors import ComputationError, brief, ignoring_underflow, warn
from ..inference.laplace import LaplaceFit, laplace_of
from ..inference.quadrature import MOST_NODES, integrate
from ..model.coordinates import Coordinate
from ..model.fit import Fit, PriorFit
from ..model.model import Model
from ._canvas import SHADE, Canvas, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The points along each side of the grid, and the draws that set the levels. The fewest serve for a
# costly density, as of many rows, whose posterior is smooth.
SIDES, DRAWS = (70, 300), (4000, 20_000)
GRID_NANOSECONDS = 1e8
TAIL_REACH = 2.0  # a tail is shown for at most this many times the width of the central 80%


def _label(coordinate: Coordinate) -> str:
    name, low, high = coordinate.name, coordinate.low, coordinate.high
    if (low, high) == (-np.inf, np.inf):
        return name
    if (low, high) == (0, 1):
        return f"logit {name}"
    above, below = f"({name} − {low:g})" if low else name, f"({high:g} − {name})"
    if high - low < np.inf:
        return f"log({above} / {below})"
    return f"log {above if high == np.inf else below}"


def _limits(draws: Floats, inside: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.1, 0.9])
    reach, margin = TAIL_REACH * (high - low), (high - low) / 5
    return max(inside.min() - margin, low - reach), min(inside.max() + margin, high + reach)


def _draw_ellipses(ax: Axes, normal: LaplaceFit, masses: Floats) -> None:
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.linalg.cholesky(normal.cov) @ [np.cos(angles), np.sin(angles)]
    for radius in np.sqrt(-2 * np.log1p(-masses)):
        (line,) = ax.plot(*(normal.mode[:, None] + radius * circle), color="C1", linewidth=1.2)
    line.set_label("Laplace")
    ax.plot(*normal.mode, "+", color="C1")


@ignoring_underflow
def contour(
    posterior: Model | Fit,
    *,
    space: Literal["unconstrained", "natural"] | None = None,
    probs: Sequence[float] = (0.5, 0.8, 0.95),
    laplace: bool = True,
    ax: Axes | None = None,
    **style: object,
) -> Axes:
    """The highest-density regions of a posterior of two parameters, and its Laplace ellipses.

    Parameters
    ----------
    posterior : Model or fit
    space : {"unconstrained", "natural"}
        The axes, and the space of the Laplace fit. The default is a Laplace fit's own space, and
        otherwise the unconstrained one.
    probs : sequence of float
        What each region and each ellipse holds.
    laplace : bool
        Whether to draw the ellipses.
    ax : matplotlib.axes.Axes, optional
    **style
        Matplotlib's styling of the regions, such as ``color=`` or ``label=``.

    Examples
    --------
    >>> import posterity as po
    >>> cities = po.datasets.cancer_mortality()
    >>> ax = po.plot.contour(po.models.beta_binomial(cities["deaths"], cities["at_risk"]))
    """
    model = posterior.model if isinstance(posterior, Fit) else posterior
    if not isinstance(model, Model):
        raise TypeError(f"posterior must be a Model or a fit, not {brief(posterior)}")
    if isinstance(posterior, PriorFit):
        raise TypeError("a contour plot shows a posterior; for the priors, use po.plot.density")
    problem = posterior.problem if isinstance(posterior, Fit) else model.problem()
    names = [coordinate.name for coordinate in problem.coordinates]
    if len(names) != 2:
        raise ValueError(f"a contour plot needs two parameters, not {len(names)}: {names!r:.80}")
    given = posterior if isinstance(posterior, LaplaceFit) else None
    chosen = space or (given.space if given else "unconstrained")
    if chosen not in ("unconstrained", "natural"):
        raise ValueError(f"space = {chosen!r} must be 'unconstrained' or 'natural'")
    natural, masses = chosen == "natural", np.unique(observations("probs", probs, OPEN_PROBABILITY))
    if natural and (tied := [each.name for each in problem.parameters if each.is_transformed]):
        raise ValueError(
            f"{tied[0]} is constrained, or has bounds that depend on another parameter, so it has "
            "no contour on the natural scale; use space='unconstrained'"
        )
    canvas = Canvas(ax, style, "po.plot.contour")
    canvas.style = {"color": "C0", "alpha": SHADE} | canvas.style

    # The levels are quantiles of the log density at posterior draws, since a bounded grid would
    # miss the mass in the tails.
    if isinstance(posterior, Fit) and not given:
        fit = posterior
    else:
        fit = integrate(model, problem, [(1e-4, MOST_NODES)])
    affordable = GRID_NANOSECONDS / max(problem.cost, 1.0)
    side, count = int(np.clip(affordable**0.5, *SIDES)), int(np.clip(affordable, *DRAWS))
    draws = fit.joint.sample(count, rng=0).T.copy()
    if natural:
        draws = np.array([c.constrain(u) for c, u in zip(problem.coordinates, draws, strict=True)])
    log_density = problem.target.at_natural if natural else problem.target
    at_draws = log_density(draws)
    levels = np.quantile(at_draws, 1 - masses[::-1], method="inverted_cdf")
    limits = [_limits(row, row[at_draws >= levels[0]]) for row in draws]
    grid = np.array(np.meshgrid(*(np.linspace(*ends, side) for ends in limits)))
    surface = log_density(grid.reshape(2, -1)).clip(levels[0] - 50, levels[-1] + 50)

    ax, top = canvas.ax, levels[-1] + 51
    # Nested fills, so that a flat top, whose levels coincide, still shows.
    for level in levels:
        fill = ax.contourf(*grid, surface.reshape(side, side), [level - 1e-9, top], colors="C0")
        canvas.restyle(fill)
    (key,) = ax.fill([], [])
    canvas.restyle(key, f"posterior: {', '.join(map(percent, masses))}")
    key.set_alpha(0.4)
    if laplace:
        try:
            same = given if given and given.space == chosen else None
            _draw_ellipses(ax, same or laplace_of(model, problem, chosen), masses)
        except ComputationError as error:
            warn(f"the picture has no Laplace ellipses, as {error}")
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + (top - bottom) / 8)  # room for the legend
    canvas.name_axes(*(names if natural else map(_label, problem.coordinates)))
    return canvas.legend(loc="upper left" if np.corrcoef(draws)[0, 1] > 0 else "upper right")
