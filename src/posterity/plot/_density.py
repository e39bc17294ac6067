"""Densities and bar charts of scalar Variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._labels import labels_of
from .._typing import Array, Floats, Numeric, Rng
from ..graph import Draws, Kind, Variable
from ..summaries import hdi, hdr, interval
from ..summaries.analytic import law_of
from ..summaries.arguments import Quantity, named_quantities, settings
from ..summaries.monte_carlo.simulation import DEFAULT_DRAWS, Settings
from ..summaries.routes import Subject
from ..summaries.table import row_names
from ._canvas import Canvas, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REGIONS = {"interval": interval, "hdi": hdi, "hdr": hdr}
LEVELS = np.array([0.001, 0.1, 0.9, 0.999])
TAIL_REACH = 1.5  # a tail is shown for at most this many times the width of the central 80%
MOST_WIDTHS = 8  # a vague prior is shown for at most this many widths of the narrowest curve
SPIKE = 1e-4  # a central 80% narrower than this share of the whole sets no scale
MOST_BARS, MOST_CURVES = 80, 12
# A point mass has this share of the draws, and so many times the share of a typical value.
ATOM_SHARE, ATOM_RATIO = 0.01, 20
CURVE_POINTS = 600


def _tallies(values: Floats, weights: Floats | None) -> tuple[Floats, Floats, Array]:
    """The distinct ones of sorted values, with their probabilities and their counts."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    counts = np.diff(starts, append=len(values))
    masses = counts / len(values) if weights is None else np.add.reduceat(weights, starts)
    return values[starts], masses, counts


class Profile:
    """The curve or the bars of one Variable: from its law if it has one, otherwise from draws."""

    canvas: Canvas

    def __init__(self, name: str, x: Variable, chosen: Settings, given: Quantity = None) -> None:
        if x.shape:
            raise ValueError(f"{name} has shape {x.shape}; plot an entry, or use po.plot.intervals")
        subject = Subject(x, chosen, given)
        self.name, self.x = name, subject.x
        self.law = law_of(self.x) if subject.given is None else None
        self.discrete, self.atoms = x.kind is not Kind.REAL, np.empty((2, 0))
        if self.law is None or not self.discrete == self.law.discrete == self.law.has_atoms:
            run = subject.simulation()
            rows = run.rows()
            self.law, (self.values, self.weights) = None, rows.sorted(0)
            self.x = run.as_draws()
            self.levels = rows.quantiles(LEVELS, True)[0, 0]
            if not self.discrete or self.values[0] == self.values[-1]:
                self._separate_atoms()
        else:
            self.levels = self.law.quantile(LEVELS, False)
        lowest, low, high, highest = self.levels
        # A vague prior such as Gamma(0.001, rate=0.001) is nearly all a spike at 0. Its central
        # 80% would shrink the picture to nothing, so a share of its whole range stands in.
        if not self.discrete and high - low < SPIKE * (highest - lowest) < np.inf:
            self.levels[1:3] = lowest + (highest - lowest) * np.array([0.001, 0.5])

    def _separate_atoms(self) -> None:
        """Finds the point masses and their probabilities, and leaves them out of the histogram."""
        if len(self.values) > 1 and (self.values[1:] != self.values[:-1]).all():
            return
        values, masses, repeats = _tallies(self.values, self.weights)
        if len(values) == 1 or len(values) < min(MOST_BARS, len(self.values) / ATOM_RATIO**2):
            self.discrete = True  # it has nothing but point masses
            self.atoms = np.array([values, masses]) if len(values) == 1 else self.atoms
        elif (found := (masses > ATOM_SHARE) & (repeats > ATOM_RATIO * np.median(repeats))).any():
            self.atoms, rest = np.array([values, masses])[:, found], ~found
            self.values, self.weights = values[rest], masses[rest]
            shares = self.weights.cumsum() / self.weights.sum()
            self.levels = self.values[np.searchsorted(shares, LEVELS)]

    def limits(self) -> Floats:
        lowest, low, high, highest = self.levels
        reach = TAIL_REACH * (high - low) + 5 * self.discrete
        low, high = max(lowest, low - reach), min(highest, high + reach)
        return np.array([self.atoms[0].min(initial=low), self.atoms[0].max(initial=high)])

    def bars(self, low: float, high: float) -> tuple[Floats, Floats]:
        if self.law is not None:
            values = np.arange(np.ceil(low), np.floor(high) + 1)
            return values, np.asarray(self.law.pdf(values))
        values, masses, _ = _tallies(self.values, self.weights)
        shown = (low <= values) & (values <= high)
        return values[shown], masses[shown]

    def histogram(self, low: float, high: float, bins: int) -> tuple[Floats, Floats]:
        """The density in bins that span the part of the limits in which there are draws."""
        low, high = max(low, self.values[0]), min(high, self.values[-1])
        edges = np.linspace(low, high, bins + 1)
        if self.discrete:  # each bin must hold the same number of possible values
            seen = _tallies(self.values, None)[0]
            gaps = np.diff(seen)
            gaps = gaps[gaps > 1e-9 * (high - low)]  # smaller gaps are rounding error
            spacing = np.median(gaps) if len(gaps) else 1.0
            step = spacing * np.ceil(((high - low) / spacing + 1) / bins)
            edges = np.arange(seen[np.searchsorted(seen, low)] - spacing / 2, high + step, step)
        ranks = np.searchsorted(self.values, edges)
        ranks[-1] = np.searchsorted(self.values, edges[-1], "right")
        if self.weights is None:
            return np.diff(ranks) / len(self.values) / np.diff(edges), edges
        return np.diff(np.append(0.0, self.weights.cumsum())[ranks]) / np.diff(edges), edges

    def curve(self, low: float, high: float) -> tuple[Floats, Floats]:
        own_low, own_high = np.clip(self.limits(), low, high)
        if self.law is None:
            margin = (own_high - own_low) / 4
            bins = int(np.clip(2 * len(self.values) ** (1 / 3), 8, 100))
            densities, edges = self.histogram(
                max(own_low - margin, low), min(own_high + margin, high), bins
            )
            return np.repeat(edges, 2), np.concatenate([[0], np.repeat(densities, 2), [0]])
        points = np.union1d(*np.linspace([low, own_low], [high, own_high], CURVE_POINTS).T)
        if self.discrete:
            points = np.unique(points.round())
        return points, np.asarray(self.law.pdf(points))


def _common_limits(profiles: list[Profile]) -> tuple[float, float]:
    limits = np.array([profile.limits() for profile in profiles])
    widths = limits[:, 1] - limits[:, 0]
    narrowest = min(widths[widths > 0], default=np.ptp(limits))  # a constant sets no scale
    widest = MOST_WIDTHS * max(narrowest, 10.0 * profiles[0].discrete)
    sharp = limits[widths <= widest]
    low = max(limits.min(), sharp.min() - widest / 4)
    high = min(limits.max(), sharp.max() + widest / 4)
    margin = (high - low) / 25 or 1.0
    return low - margin, high + margin


def density(
    *quantities: Quantity,
    prob: float | None = None,
    region: Literal["interval", "hdi", "hdr"] = "interval",
    data: Numeric = None,
    given: Quantity = None,
    ax: Axes | None = None,
    draws: Quantity = DEFAULT_DRAWS,
    rng: Rng = None,
    **named: Quantity,
) -> Axes:
    """The densities of scalar Variables, together; bars if they are counts.

    Parameters
    ----------
    *quantities, **named
        Variables, arrays of draws, or dicts of them; the names label the legend. One without a
        known density shows as a histogram of its draws, and a labelled batch as a curve an entry.
        Matplotlib's styling, such as ``color=`` or ``label=``, applies to them all.
    prob : float, optional
        Shade a region with this probability under the last of them.
    region : {"interval", "hdi", "hdr"}
        Which summary finds that region.
    data : array_like, optional
        Observations to show beside them.
    ax : matplotlib.axes.Axes, optional
    given, draws, rng
        As for `posterity.mean`. An array given as `draws` is shown under that name.

    Examples
    --------
    >>> import posterity as po
    >>> ax = po.plot.density(prior=po.Beta(1, 1), posterior=po.Beta(14, 4), prob=0.95)
    """
    if region not in REGIONS:
        raise ValueError(f"region = {region!r} must be one of {', '.join(map(repr, REGIONS))}")
    if np.iterable(draws) or isinstance(draws, Variable):
        named, draws = {"draws": draws, **named}, DEFAULT_DRAWS
    canvas, variables = Canvas(ax, named), dict[str, Variable]()
    for name, x in named_quantities("po.plot.density", quantities, named).items():
        is_few = x.ndim == 1 and x.size <= MOST_CURVES and labels_of(x)
        variables |= dict(zip(row_names(name, x), x, strict=True)) if is_few else {name: x}
    if canvas.label is not None and len(variables) > 1:
        raise TypeError("label names one quantity; name several by keywords, or in a dict")
    with np.errstate(all="ignore"):
        profiles = [Profile(name, x, settings(draws, rng), given) for name, x in variables.items()]
        shaded = profiles[-1]
        if data is not None:
            profiles.append(Profile("data", Draws(data), settings()))
        pieces = np.empty((0, 2))
        if prob is not None:
            pieces = REGIONS[region](shaded.x, prob, draws=draws, rng=rng).value.reshape(-1, 2)
        low, high = _common_limits(profiles)
        if not np.isfinite(high - low):
            raise ValueError(f"{shaded.name} reaches infinity too often to draw; plot its log")
        low, high = pieces.min(initial=low), pieces.max(initial=high)
        for place, profile in enumerate(profiles):  # the data are not in the user's style
            profile.canvas = canvas if place < len(variables) else Canvas(canvas.ax, {})
        label = f"{percent(prob)} {region}" if prob else None
        bars = (
            [profile.bars(low, high) for profile in profiles]
            if all(profile.discrete for profile in profiles) and high - low < 10**4
            else []
        )
        if bars and max(len(values) for values, _ in bars) <= MOST_BARS:
            _draw_bars(canvas.ax, profiles, bars, pieces, label)
        else:
            _draw_curves(canvas.ax, profiles, (low, high), shaded, pieces, label)
    if len(titles := {name.partition("[")[0] for name in variables}) == 1:
        canvas.name_axes(shaded.name if len(variables) == 1 else titles.pop())
    return canvas.legend(at_least=2 if canvas.label is None else 1)


def _draw_bars(
    ax: Axes,
    profiles: list[Profile],
    bars: list[tuple[Floats, Floats]],
    pieces: Floats,
    label: str | None,
) -> None:
    spacings = np.diff(np.unique(np.concatenate([values for values, _ in bars])))
    spacing = spacings.min() if len(spacings) else 1.0
    width = 0.8 * spacing / len(profiles)
    for place, (profile, (values, masses)) in enumerate(zip(profiles, bars, strict=True)):
        drawn = ax.bar(values + (place - (len(profiles) - 1) / 2) * width, masses, width)
        for bar in drawn:
            profile.canvas.restyle(bar, profile.name if bar is drawn[0] else None)
    for first, last in pieces:
        ax.axvspan(first - spacing / 2, last + spacing / 2, color="0.9", zorder=0, label=label)
        label = None
    ax.locator_params(axis="x", integer=bool(spacing >= 1))
    if not len(spacings):  # a lone point mass, whose bar must not look like a uniform density
        value = np.concatenate([values for values, _ in bars])[:1]
        ax.set(xlim=(value[0] - 40, value[0] + 40), xticks=value)
    ax.set_ylabel("probability")


def _draw_atoms(ax: Axes, atoms: Floats, colour: object) -> None:
    """Stems with their probabilities. A probability of 1 reaches nearly to the top of the axes."""
    place: dict[str, Any] = {"color": colour, "transform": ax.get_xaxis_transform()}
    for value, mass in atoms.T:
        ax.plot([value] * 2, [0, 0.9 * mass], "-o", markevery=[1], linewidth=2, **place)
        ax.text(value, 0.9 * mass + 0.01, f" {100 * mass:.0f}%", **place)


def _draw_curves(
    ax: Axes,
    profiles: list[Profile],
    limits: tuple[float, float],
    shaded: Profile,
    pieces: Floats,
    label: str | None,
) -> None:
    tallest = 0.0
    if ax.get_ylabel() == "density":  # earlier curves stay in view
        tallest, (low, high) = ax.get_ylim()[1] / 1.08, ax.get_xlim()
        limits = min(low, limits[0]), max(high, limits[1])
    for profile in profiles:
        canvas = profile.canvas
        if profile.discrete and profile.atoms.size:  # a constant
            _draw_atoms(ax, profile.atoms, canvas.line([], [], name=profile.name, linewidth=2))
            continue
        points, densities = profile.curve(*limits)
        # A density that rises without bound at an end must not flatten the rest.
        central = densities[(profile.levels[1] <= points) & (points <= profile.levels[2])]
        cap = 2.5 * np.quantile(central, 0.95) if len(central) else np.inf
        tallest = max(tallest, min(cap, densities[np.isfinite(densities)].max()))
        width = 1 if profile.law is None else 2
        colour = canvas.line(points, densities, name=profile.name, linewidth=width)
        _draw_atoms(ax, profile.atoms, colour)
        for first, last in pieces if profile is shaded else ():
            under = np.clip(points, first, last)
            outline = np.where(under == points, densities, np.interp(under, points, densities))
            canvas.band(under, outline, color=colour, label=label)
            label = None
    ax.set(xlim=limits, ylim=(0, 1.08 * tallest or 1), ylabel="density")
