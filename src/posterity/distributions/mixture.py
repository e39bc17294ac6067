"""Finite mixtures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial, reduce
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from .._inputs import ANY, PROBABILITY, numbers, scalar, shape_of
from .._kernels.random import samplers
from .._kernels.random.stream import key_from
from .._kernels.special.functions import log_add_exp
from .._kernels.statistics.scans import joint_shape
from .._labels import common_labels
from .._typing import Array, Floats, Numbers, Numeric, Shape
from ..errors import ComputationError, brief, ignoring_underflow
from ..graph import tails as algebra
from ..graph.batches import flat_positions, positions_in, take, take_law
from ..graph.law import Law
from ..graph.variable import Variable
from .base import Distribution
from .derived import Composite, as_distribution
from .dirichlet import check_total, checked_total
from .discrete import Discrete, DiscreteLaw
from .family import Family, Seed, TailsOf, jumps_over, refined_near_zero, search_mode, search_where
from .form import Form, Parameter, checked
from .guards import log_of
from .scipy_family import from_scipy, is_scipy


def _log_add(a: Numbers, b: Numbers) -> Numbers:
    traces = isinstance(a, Variable) or isinstance(b, Variable)
    return np.logaddexp(a, b) if traces else log_add_exp(a, b)


class MixtureFamily(Family):
    """A mixture of laws whose values have `rank` axes. `weights` has an item for each component."""

    weights: Sequence[Numbers]
    components: Sequence[Any]
    rank: int = 0

    has_atoms = False

    def __post_init__(self) -> None:
        total = checked_total(sum(self.weights))
        self.weights = [weight / total for weight in self.weights]
        self.parameters = (*self.weights, *self.components)
        self.discrete = all(each.discrete for each in self.components)
        self.has_atoms = any(getattr(x, "has_atoms", x.discrete) for x in self.components)
        self.has_kinks = any(getattr(x, "has_kinks", False) for x in self.components)
        closed = all(getattr(each, "closed_support", False) for each in self.components)
        self.closed_support = self.has_atoms or closed

    def _lined_up(self, values: Numbers) -> Numbers:
        return np.expand_dims(values, tuple(range(-self.rank, 0))) if self.rank else values

    def average(self, values: Sequence[Numbers]) -> Numbers:
        # A component without weight takes no part, even with an infinite value.
        weights = map(self._lined_up, self.weights)
        return sum(np.where(w > 0, w * v, 0.0) for w, v in zip(weights, values, strict=True))

    def _log_average(self, logs: Sequence[Numbers]) -> Numbers:
        terms = [log_of(w) + v for w, v in zip(self.weights, logs, strict=True)]
        for number, weight in enumerate(self.weights):
            if not isinstance(weight, Variable) and not np.all(weight):
                terms[number] = np.fmax(terms[number], -np.inf)  # 0 times an infinite density
        return reduce(_log_add, terms)

    @cached_property
    def _columns(self) -> list[Array] | None:
        """Each parameter across the components, if they are single numbers of one family."""
        first = self.components[0]
        if not getattr(first, "sampler", None) or len(self.components) > samplers.MAX_CATEGORIES:
            return None
        is_batch = any(map(np.ndim, self.weights))
        if is_batch or any(type(x) is not type(first) or x.shape for x in self.components):
            return None
        return list(np.array([each.parameters for each in self.components]).T.copy())

    def draw(self, rng: Seed, batch: Shape, workers: int | None) -> Array:
        key = key_from(rng)
        choosing = key.child(len(self.weights))
        if self._columns is not None:  # one draw each, however many components there are
            chosen = samplers.categorical(choosing, batch, list(map(float, self.weights)))
            parameters = tuple([column.take(chosen) for column in self._columns])
            sampler: samplers.Sampler = self.components[0].sampler
            return sampler.draw(key, batch, parameters, workers)
        ticket = self._lined_up(samplers.uniform.draw(choosing, batch, (0.0, 1.0), workers))

        def own_draws(number: int) -> Array:
            draws = self.components[number].draw(key.child(number), batch, workers)
            return np.asarray(draws, np.int64 if self.discrete else float)

        draws = own_draws(0)
        bits = draws.view(np.float64)  # the kernel only copies bits, so it serves counts too
        for number in range(1, len(self.weights)):
            limit = self._lined_up(sum(self.weights[number:]))
            samplers.if_below(ticket, limit, own_draws(number).view(np.float64), bits, out=bits)
        return draws

    def support(self) -> tuple[Numbers, Numbers]:
        lows, highs = zip(*(each.support() for each in self.components), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    def logpdf(self, x: Numbers) -> Numbers:
        logs = [each.logpdf(x) for each in self.components]
        if self.has_atoms and not self.discrete:  # a density adds no probability to an atom
            at_atom = self.is_atom(x)
            for number, each in enumerate(self.components):
                hidden = np.logical_and(at_atom, np.logical_not(each.is_atom(x)))
                if hidden.any():
                    logs[number] = np.where(hidden, -np.inf, logs[number])
        return self._log_average(logs)

    def is_atom(self, x: Numbers) -> Array | bool:
        return reduce(np.logical_or, [each.is_atom(x) for each in self.components])

    def atoms(self) -> Floats | None:
        each = [component.atoms() for component in self.components]
        return None if any(own is None for own in each) else np.unique(np.concatenate(each))

    def tail_classes(self, of: TailsOf) -> algebra.Tails:
        either = algebra.either([each.tail_classes(of) for each in self.components])
        return either if all(of(w).range.low > 0 for w in self.weights) else either.bounds()

    def mean(self) -> Numbers | None:
        means = [each.mean() for each in self.components]
        return None if any(each is None for each in means) else self.average(means)

    def var(self) -> Numbers | None:
        mean, variances = self.mean(), [each.var() for each in self.components]
        if mean is None or any(each is None for each in variances):
            return None
        pairs = zip(variances, self.components, strict=True)
        spread = self.average([own + np.square(each.mean() - mean) for own, each in pairs])
        return np.where(np.isinf(mean), np.inf, spread)

    @np.errstate(all="ignore")
    def log_joint(self, **data: Numbers) -> Floats:
        """The log probability of each conjugate component (on the last axis) and the data."""
        pairs = zip(self.weights, self.components, strict=True)
        logs = (np.log(weight) + each.log_evidence(**data) for weight, each in pairs)
        return np.stack(np.broadcast_arrays(*logs), -1)

    def log_evidence(self, **data: Numbers) -> Numbers:
        return special.logsumexp(self.log_joint(**data), axis=-1)

    def marginal(self, positions: Array | None) -> Law | None:
        if (mean := self.mean()) is None:  # which gives the shapes
            return None
        shape = np.shape(mean)
        positions = flat_positions(shape) if positions is None else positions
        laws = [
            each.marginal(positions_in(np.shape(each.mean()), shape, positions))
            for each in self.components
        ]
        weights = [take(self._lined_up(weight), shape, positions) for weight in self.weights]
        return None if any(law is None for law in laws) else MixtureLaw(weights, laws)


class MixtureLaw(MixtureFamily, Law):
    """A mixture of single numbers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = max(each.method for each in self.components)  # quadrature, if any is

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return joint_shape(*self.parameters)

    def marginal(self, positions: Array | None) -> Law | None:
        laws = [each.marginal(None) for each in self.components]
        if any(law is None for law in laws):
            return None
        law = self if laws == list(self.components) else MixtureLaw(self.weights, laws)
        return law if positions is None else law.take(positions)

    def mode(self) -> Numbers:
        return search_mode(self)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.minimum(self.average([each.tail(x, upper) for each in self.components]), 1.0)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        logs = self._log_average([each.log_tail(x, upper) for each in self.components])
        return refined_near_zero(logs, self, x, upper)

    def quantile(self, q: Numbers, upper: bool) -> Numbers:
        """A level within the jump at a point mass is found at once; a search is slow there."""
        x = np.full(joint_shape(q, self), np.nan)
        for each in self.components:
            if isinstance(each, DiscreteLaw) and len(each.values) == 1:
                x[jumps_over(self, each.values[0], q, upper)] = each.values[0]
        return search_where(np.isnan(x), self, q, upper, x)[()]

    def probability_error(self, x: Numbers) -> Numbers:
        return self.average([each.probability_error(x) for each in self.components])

    @np.errstate(all="ignore")
    def landmarks(self) -> list[float]:
        """The components' medians, as one of them may be a narrow spike."""
        medians = (x.landmarks() or x.quantile(np.array([0.5]), False) for x in self.components)
        return [float(x) for own in medians for x in own]

    def take(self, positions: Array) -> Law:
        weights = [take(weight, self.shape, positions) for weight in self.weights]
        return type(self)(weights, [take_law(x, self.shape, positions) for x in self.components])


def _build(rank: int, *values: Any) -> MixtureFamily:
    *components, weights = values
    columns = [weights[..., number] for number in range(len(components))]
    return (MixtureFamily if rank else MixtureLaw)(columns, components, rank)


def _component(number: int, given: Numeric) -> Distribution:
    if isinstance(given, Real):
        return Discrete([scalar(f"components[{number}]", given, ANY)])
    distribution = from_scipy(given) if is_scipy(given) else as_distribution(given)
    if distribution is None:
        raise TypeError(
            "components must be a list of distributions, such as po.Normal(0, 1), or numbers; "
            f"components[{number}] is {brief(given)}"
        )
    if not distribution.normalized:
        raise TypeError(f"components[{number}] = {distribution!r} is not a normalized distribution")
    return distribution


class Mixture(Composite):
    """A value from one of the `components`, picked with these `weights`.

    This is not a weighted sum. The mixture shares the components' parameters and is otherwise
    independent of them.

    Parameters
    ----------
    components : sequence of distributions and numbers
        All continuous or all discrete. A number is a point mass, such as 0 for extra zeros, or
        ``np.inf`` for units that never fail.
    weights : array_like or Variable
        One for each component on the last axis; they sum to 1.

    Examples
    --------
    >>> import posterity as po
    >>> Mixture([po.Normal(0, 1), po.Normal(4, 1)], [0.75, 0.25]).mean()
    1.0
    """

    def __init__(self, components: Iterable[Numeric], weights: Numeric) -> None:
        common_labels({"components": components, "weights": weights})
        given = list(components)
        components = [_component(*each) for each in enumerate(given)]
        if not components:
            raise TypeError("components must be a list of distributions, such as po.Normal(0, 1)")
        kinds = {x.kind for n, x in enumerate(components) if not isinstance(given[n], Real)}
        if len(kinds) > 1 or len({each.event_shape for each in components}) > 1:
            raise ValueError("components must be all continuous or all discrete, and of one length")
        if shape_of(checked("weights", weights, PROBABILITY))[-1:] != (len(components),):
            raise ValueError(
                f"weights needs {len(given)} entries on its last axis, one a component; for "
                "weights that differ by row, write po.stack([p, 1 - p], axis=-1)"
            )
        build = partial(_build, len(components[0].event_shape))
        own = Form(build, (Parameter("weights", PROBABILITY, 1),), partial(check_total, "weights"))
        super().__init__(own, [weights], {f"components[{i}]": x for i, x in enumerate(components)})

    @property
    def parameters(self) -> dict[str, Any]:
        """The `components` and the `weights`."""
        return {"components": self.parts, "weights": self.arguments[0]}

    def pdf(self, x: Numeric) -> Any:
        """The density at `x`."""
        whole = super().pdf(x)
        if self.law is not None or self.event_shape or not self.is_continuous:
            return whole
        # As a sum of Variables, in which the summaries can tell a narrow component from the rest.
        pairs = zip(self.family.parameters, self.parts, strict=False)  # the weights come first
        return sum(weight * part.pdf(x) for weight, part in pairs) + np.zeros(whole.shape)

    @ignoring_underflow
    def update(self, **data: Numeric) -> Mixture:
        """The posterior after the data that each component's `update` takes.

        Examples
        --------
        >>> import posterity as po
        >>> prior = Mixture([po.Beta(1, 2), po.Beta(2, 1)], [0.5, 0.5])
        >>> prior.update(successes=1, trials=1).parameters["weights"].round(3).tolist()
        [0.333, 0.667]
        """
        priors: list[Any] = self.parts
        if not isinstance(self.law, MixtureFamily) or not all(hasattr(x, "update") for x in priors):
            raise TypeError(
                "Mixture.update needs conjugate components with numeric parameters and weights. "
                "Otherwise fit a Model: po.Model({'theta': mixture, ...}, likelihood, data)"
            )
        if not self.entry_names:
            common_labels({**data, "the prior": self})
        posteriors = [prior.update(**data) for prior in priors]
        logs = self.law.log_joint(**{name: numbers(name, value) for name, value in data.items()})
        if not np.isfinite(logs.max(axis=-1)).all():
            raise ComputationError("the data are too improbable under every component")
        return Mixture(posteriors, special.softmax(logs, axis=-1))
