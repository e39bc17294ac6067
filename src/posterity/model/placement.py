"""Reads from a prior where its parameter can lie, and roughly where it does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._labels import labels_of
from .._typing import Shape
from ..distributions import Distribution
from ..graph import Law, Variable
from ..graph.batches import take_law
from ..graph.plan import Function
from ..summaries.table import row_names
from .coordinates import Coordinate, Reach
from .parameters import Guess, Parameter, Unknown
from .transforms import Correlation, Interval, Ordered, Simplex, Transform

STANDARD: Guess = (0.0, 1.0)
QUARTILES = np.array([0.25, 0.5, 0.75])
LOGS = np.r_[-700.0:-30:10, -30:30, 30:700:10]  # where to look for a wide prior's peak
EXP_LOGS = np.exp(LOGS)
TRANSFORMS: dict[str | None, type[Transform]] = {  # by a distribution's `constraint`
    None: Interval,
    "ordered": Ordered,
    "simplex": Simplex,
    "correlation": Correlation,
}


def scalar_parameter(coordinate: Coordinate, guess: Guess = STANDARD) -> Parameter:
    return Parameter(Unknown(coordinate.name, (), (), [guess]), [coordinate])


@np.errstate(all="ignore")
def parameter_of(name: str, prior: Distribution, earlier: Sequence[Parameter]) -> Parameter:
    """The parameter with this prior, which may depend on the `earlier` ones."""
    if not prior.shape and isinstance(prior.law, Law):
        return scalar_parameter(*_read_law(name, prior.law))
    kind, labels, ends = TRANSFORMS[prior.constraint], labels_of(prior), prior.support
    shape = kind.free_shape(prior.shape)
    if issubclass(kind, Interval):
        law: Any = prior.law or _at_typical_values(prior, earlier)
        read = _read_entries(name, law.base if kind is Ordered else law, shape)
        guesses = _guess_gaps(read, shape) if kind is Ordered else [guess for _, guess in read]
        if kind is Interval and not any(isinstance(end, Variable) for end in ends):
            named = zip(row_names(name, prior), read, strict=True)
            coordinates = [Coordinate(own, *c[1:]) for own, (c, _) in named]
            return Parameter(Unknown(name, shape, labels, guesses), coordinates, None, labels)
        transform: Transform = kind(*ends)
    else:
        transform, guesses = kind(), _guess_shares(prior, shape)
    free = Unknown(name, shape, (), guesses)
    coordinates = list(map(Coordinate, row_names(f"the unconstrained {name}", free)))
    return Parameter(free, coordinates, transform, labels)


def _at_typical_values(prior: Distribution, earlier: Sequence[Parameter]) -> Any:
    """The prior's law where the parameters that it depends on are at their guesses."""
    given = [each.free for each in earlier]
    draws = Function(prior.parents, given)(*([free.typical() for free in given] or [np.zeros(1)]))
    values = [x if isinstance(x, float) else x[..., 0].astype(float) for x in draws]
    return prior.form.build(*[x if np.ndim(x) else float(x) for x in values])


def _read_entries(name: str, law: Any, shape: Shape) -> list[tuple[Coordinate, Guess]]:
    size = math.prod(shape)
    if isinstance(law, Law) and not law.shape:
        return [_read_law(name, law)] * size
    if isinstance(law, Law):
        return [_read_law(name, take_law(law, shape, np.array(i))) for i in range(size)]
    # A law of vectors, or an improper one.
    moments = (math.nan, math.nan) if law.mean() is None else (law.mean(), law.std())
    columns = [np.broadcast_to(x, shape).ravel().tolist() for x in (*law.support(), *moments)]
    return [
        _placed(Coordinate(name, low, high, _reach(law)), centre, spread)
        for low, high, centre, spread in zip(*columns, strict=True)
    ]


def _reach(law: Any) -> Reach:
    return Reach.DOUBLES if getattr(law, "resolves_bounds", False) else Reach.ROUNDING


def _placed(coordinate: Coordinate, centre: float, spread: float) -> tuple[Coordinate, Guess]:
    # A parent's typical value may be outside the domain of the parameter that it is given for.
    return coordinate, coordinate.guess(centre, spread) if 0 < spread < math.inf else STANDARD


def _read_law(name: str, law: Any) -> tuple[Coordinate, Guess]:
    """The Coordinate of a scalar with this prior, and the prior's rough place along it."""
    low, high = map(float, law.support())
    coordinate, mean = Coordinate(name, low, high, _reach(law)), law.mean()
    centre, spread = (math.nan, math.nan) if mean is None else (float(mean), float(law.std()))
    one_sided = low > -math.inf and high == math.inf
    if one_sided and mean is not None and not spread < 3 * (centre - low):
        # The mean is far out in a tail, or infinite, so the guess is the peak of the log.
        first = LOGS.searchsorted(coordinate.trusted[0])
        log_densities = law.logpdf(low + EXP_LOGS[first:]) + LOGS[first:]
        return coordinate, (LOGS[first + log_densities.argmax()].item(), 2.0)
    if not spread < math.inf:
        lower, centre, upper = law.quantile(QUARTILES, False).tolist()
        spread = upper - lower
    return _placed(coordinate, centre, spread)


def _guess_shares(prior: Distribution, shape: Shape) -> list[Guess]:
    """For the coordinates of a simplex or of a correlation matrix."""
    if prior.constraint != "simplex":
        return [STANDARD] * math.prod(shape)
    shares = np.broadcast_to(1.0 if prior.law is None else prior.law.mean(), prior.shape)
    logits = np.log(shares[..., :-1] / np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1])
    return [(centre, 1.0) for centre in logits.ravel().tolist()]


def _guess_gaps(read: Sequence[tuple[Coordinate, Guess]], shape: Shape) -> list[Guess]:
    """Turns guesses of an ordered vector's entries into those of its first and its log gaps."""
    first, length = read[0][0], shape[-1]
    if any(c.ends != first.ends for c, _ in read):
        raise ValueError(
            f"priors[{first.name!r}] is ordered, so all its entries need the same bounds"
        )
    centres, spreads = np.array([guess for _, guess in read]).T.reshape(2, -1, length)
    rising = first.ends[0] < first.ends[1]
    centres = (centres if rising else -centres) + spreads * np.linspace(-1, 1, length)
    centres[:, 1:] = np.log(np.maximum(np.diff(centres), spreads[:, 1:] / length))
    spreads[:, 1:] = 1.0
    return list(zip(centres.ravel().tolist(), spreads.ravel().tolist(), strict=True))
