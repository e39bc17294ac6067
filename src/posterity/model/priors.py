"""What priors bring to a model: its parameters, places to start from, and terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._kernels.tape.tape import Tape
from .._labels import labels_of
from .._typing import Numeric
from ..distributions import Distribution
from ..distributions.family import Family
from ..distributions.summands import log_prior
from ..graph import Kind, Law, Variable
from ..graph.batches import take_law
from ..graph.dependence import ancestry
from ..graph.expressions import Constant
from ..graph.identity import substitute
from ..graph.plan import Function
from ..graph.summand import Summand
from .coordinates import Coordinate, Reach, checked_bounds
from .functions import UserFunction
from .lowering import compile_sum
from .parameters import Guess, Parameter, Parameters, Unknown, entry_names, require_few

STANDARD: Guess = (0.0, 1.0)


class Density:
    """A prior of one's own, for `Model`. It cannot be drawn from.

    Parameters
    ----------
    log_density : callable
        Of one value on the parameter's own scale. If it is written with NumPy's elementwise
        functions, it is compiled into the model.
    low, high : float
        The parameter's bounds.
    normalized : bool
        Whether the density integrates to 1, as Bayes factors need.

    Examples
    --------
    >>> import numpy as np
    >>> Density(lambda sigma: -np.log(sigma), low=0)
    Density(<lambda>, low=0, high=inf)
    """

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        low: Numeric = -math.inf,
        high: Numeric = math.inf,
        normalized: bool = False,
    ) -> None:
        if not callable(log_density):
            raise TypeError(f"log_density must be a function, not {log_density!r}")
        self.log_density, self.normalized = log_density, bool(normalized)
        self.support = checked_bounds("Density", low, high)

    def __repr__(self) -> str:
        name = getattr(self.log_density, "__name__", "function")
        return f"Density({name}, low={self.support[0]:g}, high={self.support[1]:g})"


Prior: TypeAlias = Distribution | Density


class Priors:
    """Priors by name, with the parameters that they define.

    `narrowed` gives some scalar parameters tighter bounds than their priors have.
    """

    def __init__(
        self, given: Mapping[str, Prior], narrowed: Mapping[str, tuple[float, float]] = {}
    ) -> None:
        self._read: dict[str, Parameter] = {}
        self._offsets = _offsets(given)
        # The priors in terms of the parameters; None for a Density.
        self.distributions: dict[str, Distribution | None] = dict.fromkeys(given)
        self.landmarks: list[tuple[int, float]] = []
        self.summands: list[Summand] = []
        self.functions: list[UserFunction] = []
        # The Variables that are known to stay within bounds, and so need no guard there.
        self.bounds: dict[Variable, tuple[float, float]] = {}
        self.normalized = True
        for name in _parents_first(given):
            prior = given[name]
            if isinstance(prior, Density):
                self._add_density(name, prior, narrowed.get(name))
            else:
                self._add_distribution(name, self._in_parameters(prior, given), narrowed.get(name))
        self.parameters = Parameters([self._read[name] for name in given])

    @cached_property
    def tape(self) -> Tape:
        return compile_sum(self.summands, self.parameters)

    def is_log_concave(self) -> bool:
        """Whether the prior is known to be so in the coordinates, with or without the Jacobian."""
        for each in self.parameters:
            prior, (first, *others) = self.distributions[each.name], each.coordinates
            if prior is None or not isinstance(law := prior.law, Law):
                return False
            if first.bounded:  # by one end only, where the log Jacobian is linear
                if any(c[1:] != first[1:] for c in others) or first[1:3] != (0.0, math.inf):
                    return False
                law = law.unconstrained()[0]
            if not getattr(law, "is_log_concave", False):
                return False
        return True

    def _add(self, free: Unknown, coordinates: list[Coordinate]) -> Parameter:
        self._read[free.name] = parameter = Parameter(free, self._offsets[free.name], coordinates)
        low, high = min([c.low for c in coordinates]), max([c.high for c in coordinates])
        self.bounds[parameter.natural] = low, high
        return parameter

    def _in_parameters(self, prior: Distribution, given: Mapping[str, Prior]) -> Distribution:
        if not prior.parents:
            return prior
        earlier = {given[name]: each.natural for name, each in self._read.items()}
        return substitute(prior, {x: value for x, value in earlier.items() if x is not prior})

    def _add_distribution(
        self, name: str, prior: Distribution, narrowed: tuple[float, float] | None
    ) -> None:
        labels, offset = labels_of(prior) if prior.labels else (), self._offsets[name]
        if narrowed:
            read = [(Coordinate(name, *narrowed), STANDARD)]
        elif not prior.shape and prior.law is not None:
            read = [_read_law(name, prior.law)]
        else:
            names = entry_names(name, prior.shape, labels)
            pairs = zip(names, self._read_entries(name, prior), strict=True)
            read = [(coordinate._replace(name=own), guess) for own, (coordinate, guess) in pairs]
        free = Unknown(name, prior.shape, labels, [guess for _, guess in read])
        parameter = self._add(free, [coordinate for coordinate, _ in read])
        if prior.law is not None and (landmarks := prior.law.landmarks()):
            self.landmarks += [
                (row, float(coordinate.unconstrain(x)))
                for row, coordinate in enumerate(parameter.coordinates, offset)
                for x in landmarks
                if coordinate.low < x < coordinate.high
            ]
        self.distributions[name] = prior
        self.summands.append(Summand(log_prior(prior, parameter.natural, self.bounds)))

    def _read_entries(self, name: str, prior: Distribution) -> list[tuple[Coordinate, Guess]]:
        """The Coordinate of each entry, and a guess from its law at typical values of its parents."""
        low, high = prior.support
        if isinstance(low, Variable) or isinstance(high, Variable):
            raise ValueError(
                f"the support of priors[{name!r}] depends on other parameters; give the prior to "
                "a fraction of the range, and scale that in the likelihood"
            )
        law = prior.law or self._at_typical_values(prior)
        if isinstance(law, Law) and not law.shape:
            return [_read_law(name, law)] * prior.size
        if isinstance(law, Law):
            return [
                _read_law(name, take_law(law, prior.shape, position))
                for position in map(np.array, range(prior.size))
            ]
        if np.isfinite(low).any() or np.isfinite(high).any():
            raise ValueError(
                f"priors[{name!r}] is a {type(prior).__name__}, whose entries constrain one "
                "another; give its parts priors of their own"
            )
        moments = (np.broadcast_to(x, prior.shape).flat for x in (law.mean(), law.std()))
        return [
            (Coordinate(name, -math.inf, math.inf), (m, s)) for m, s in zip(*moments, strict=True)
        ]

    @np.errstate(all="ignore")
    def _at_typical_values(self, prior: Distribution) -> Family:
        given = [each.free for each in self._read.values()]
        draws = Function(prior.parents, given)(*(free.typical() for free in given)) if given else []
        values = [x if isinstance(x, float) else x[..., 0].astype(float) for x in draws]
        return prior.form.build(*[x if np.ndim(x) else float(x) for x in values])

    def _add_density(self, name: str, prior: Density, narrowed: tuple[float, float] | None) -> None:
        coordinate = Coordinate(name, *(narrowed or prior.support))
        parameter = self._add(Unknown(name, (), (), [STANDARD]), [coordinate])
        self.normalized &= prior.normalized
        if (expression := _traced(prior, parameter)) is not None:
            self.summands.append(Summand(expression))
            return
        try:
            with np.errstate(all="ignore"):
                vectorized = np.shape(prior.log_density(coordinate.constrain(np.zeros(2)))) == (2,)
        except Exception:
            vectorized = False
        self.functions.append(UserFunction(prior.log_density, [name], parameter.rows, vectorized))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "tape"}


def _offsets(given: Mapping[str, Prior]) -> dict[str, int]:
    """Checks the priors' types, and gives the row of each parameter's first coordinate."""
    offsets, count = {}, 0
    for name, prior in given.items():
        if not isinstance(prior, Distribution | Density):
            raise TypeError(
                f"priors[{name!r}] must be a distribution or a po.Density, not {prior!r}"
            )
        size = prior.size if isinstance(prior, Distribution) else 1
        if isinstance(prior, Distribution) and prior.kind is not Kind.REAL:
            raise ValueError(f"priors[{name!r}] is discrete, but parameters must be continuous")
        if not size:
            raise ValueError(f"priors[{name!r}] has no entries; leave it out")
        offsets[name], count = count, count + size
    require_few(count)
    return offsets


def _parents_first(given: Mapping[str, Prior]) -> list[str]:
    """The names, with each prior after those that it takes as its parameters."""
    dependent = {name: x for name, x in given.items() if isinstance(x, Variable) and x.parents}
    if not dependent:
        return list(given)
    names: dict[Variable, list[str]] = {}
    for name, prior in given.items():
        if isinstance(prior, Variable):
            names.setdefault(prior, []).append(name)
    for name, prior in dependent.items():
        for parent in ancestry(prior.parents, names):
            if parent.is_random and parent not in names:
                raise ValueError(
                    f"priors[{name!r}] depends on {parent!r}, which is not listed; add that very "
                    "object to the priors, under a name of its own"
                )
            if len(twice := names.get(parent, ())) > 1:
                raise ValueError(
                    f"priors[{name!r}] depends on {parent!r}, which is listed as both {twice[0]!r} "
                    f"and {twice[1]!r}; make a separate distribution for each"
                )
    later = [name for node in ancestry(dependent.values()) for name in names.get(node, ())]
    return [name for name in given if name not in later] + later


@np.errstate(all="ignore")
def _read_law(name: str, law: Any) -> tuple[Coordinate, Guess]:
    """The Coordinate of a scalar with this prior, and the prior's rough place along it."""
    low, high = map(float, law.support())
    reach = Reach.DOUBLES if getattr(law, "resolves_bounds", False) else Reach.ROUNDING
    coordinate = Coordinate(name, low, high, reach)
    centre, spread = float(law.mean()), float(law.std())
    if low > -math.inf and high == math.inf and not spread < 3 * (centre - low):
        logs = np.arange(*coordinate.trusted)  # the mean is far out in a tail, or infinite
        return coordinate, (logs[np.argmax(law.logpdf(low + np.exp(logs)) + logs)].item(), 2.0)
    if not spread < math.inf:
        lower, centre, upper = law.quantile(np.array([0.25, 0.5, 0.75]), False).tolist()
        spread = upper - lower
    # A parent's typical value may be outside the domain of the parameter that it is given for.
    return coordinate, coordinate.guess(centre, spread) if spread > 0 else STANDARD


def _traced(prior: Density, parameter: Parameter) -> Variable | None:
    """The log density as an expression, unless its function needs numbers."""
    try:
        traced = prior.log_density(parameter.natural)
    except Exception:
        return None
    if isinstance(traced, Real):
        return Constant(float(traced))
    if not isinstance(traced, Variable) or traced.shape:
        return None
    if any(node.is_random and node is not parameter.free for node in ancestry((traced,))):
        raise ValueError(f"{prior!r} is random; a log density must be an ordinary function")
    return traced
