"""The Distribution class: a Family as a Variable, with parameters that may be Variables too."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._inputs import ANY, PROBABILITY, draw_count, require_memory, sample_shape, shape_of
from .._labels import Labels, as_axis, axes_of
from .._typing import Array, Numbers, Numeric, Rng, Shape, Size
from ..errors import ComputationError
from ..estimate import Estimate
from ..graph.analysis import Analysis
from ..graph.batches import flat_positions, positions_in, take_values
from ..graph.expressions import Constant
from ..graph.law import Law
from ..graph.ranges import ANYWHERE, Range
from ..graph.tails import Tails
from ..graph.variable import Block, Kind, Recipe, Variable, implementation
from . import bulk
from .family import Family, decay_towards_zero
from .form import Form, as_parents, checked, draws_outside, line_up


class Distribution(Variable):
    """A Variable from a named family, whose parameters are numbers, arrays or other Variables.

    The methods have SciPy's names. With numeric parameters and arguments they return numbers;
    otherwise they return Variables, conditional on the parameters.

    Examples
    --------
    >>> import posterity as po
    >>> po.Exponential(rate=2).mean()
    0.5
    >>> po.Exponential(rate=po.Gamma(3, rate=1)).mean()
    <real Variable>
    """

    is_random = True
    event_shape: Shape = ()  # the trailing axes that belong to one value, as for a Dirichlet
    entry_names: tuple[str, ...] = ()
    normalized = True  # whether its density integrates to 1
    constraint: str | None = None  # among the entries of one value: simplex, ordered or correlation
    law: Family | None = None  # set if no parameter is a Variable; then there are no parents

    def __init__(self, form: Form, *given: Numeric, copy: bool = True) -> None:
        """Without `copy` it keeps the arrays that it is given, which nobody else may hold."""
        self.form = form
        values, named, uncertain = [], [], False
        for (name, domain, rank), each in zip(form.parameters, given, strict=True):
            values.append(value := checked(name, each, domain, keep=copy))
            if rank or not isinstance(value, float):
                named.append((name, each, value, rank))
                if isinstance(value, Variable):
                    uncertain = True
                elif not copy:
                    value.flags.writeable = False
        if named:
            event_rank = 1 if form.event_shape else len(self.event_shape)
            self.batch_shape, self.labels = line_up(named, event_rank)
        if form.event_shape:
            self.event_shape = form.event_shape(*values)
        self.shape = self._own_shape = self.batch_shape + self.event_shape
        if uncertain:
            self.parents = as_parents(values)
        else:
            if form.check:
                with np.errstate(under="ignore"):
                    form.check(*values)
            self._numbers, self.law = tuple(values), form.build(*values)

    @property
    def family(self) -> Family:
        """The Family at its parameters, which may be Variables."""
        return self.law or self.form.build(*self.arguments)

    @cached_property
    def kind(self) -> Kind:  # type: ignore[override]
        return Kind.DISCRETE if self.family.discrete else Kind.REAL

    @cached_property
    def is_continuous(self) -> bool:  # type: ignore[override]
        return self.kind is Kind.REAL

    @property
    def has_independent_entries(self) -> bool:  # type: ignore[override]
        return not self.event_shape and not any(each.rank for each in self.form.parameters)

    @property
    def parent_ranks(self) -> list[int]:  # type: ignore[override]
        return [each.rank for each in self.form.parameters] if self.parents else []

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The parameters in the order of the form: floats, arrays and Variables."""
        if self.law is not None:
            return self._numbers
        return tuple(each.value if isinstance(each, Constant) else each for each in self.parents)

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters by name, as they were given."""
        return {p.name: x for p, x in zip(self.form.parameters, self.arguments, strict=True)}

    @property
    def support(self) -> tuple[Any, Any]:
        """The least and the greatest possible value."""
        return self.family.support()

    def __getitem__(self, key: object) -> Variable:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.entry_names:
            raise KeyError(f"{key!r} is not among the named entries, {self.entry_names}")
        return self[..., self.entry_names.index(key)]

    def range_given(self, *parents: Range) -> Range:
        known, (low, high) = dict(zip(self.parents, parents, strict=True)), self.support
        low = known.get(low, ANYWHERE).low if isinstance(low, Variable) else low
        high = known.get(high, ANYWHERE).high if isinstance(high, Variable) else high
        return Range.spanning(low, high)

    @np.errstate(all="ignore")
    def tails_given(self, analysis: Analysis) -> Tails:
        law = self.family
        tails = law.tail_classes(analysis.tails)
        low, high = Range.spanning(*self.law.support()) if self.law else (0.0, 0.0)
        if isinstance(law, Law) and not law.has_atoms and low < 0 < high:
            return tails._replace(inverse=decay_towards_zero(law))
        return tails

    def restricted(self, positions: Array, parents: tuple[Variable, ...]) -> Variable:
        shapes = dict.fromkeys(("shape", "_own_shape"), positions.shape)
        shapes["batch_shape"] = positions.shape[: positions.ndim - len(self.event_shape)]
        if self.law is None:
            return self.replaced(parents=parents, labels=(), **shapes)
        taken = tuple(take_values(each, self.shape, positions) for each in self._numbers)
        return self.replaced(_numbers=taken, law=self.form.build(*taken), labels=(), **shapes)

    def labelled(self, labels: Labels) -> Self:
        """A new Variable like this one, with these labels on its last axes."""
        return self.replaced(labels=labels) if labels else self

    def broadcast_to(self, shape: Shape) -> Self:
        """A new Variable with more entries, independent given the same parameters."""
        return self.replaced(shape=shape, batch_shape=shape[: len(shape) - len(self.event_shape)])

    @property
    def is_iid(self) -> bool:
        """Whether its first axis holds copies, as `iid` makes."""
        return self.ndim > len(self._own_shape)

    def iid(self, entries: int | Iterable[Hashable]) -> Self:
        """Copies along a new first axis, which are independent given the parameters.

        Parameters
        ----------
        entries : int or sequence
            How many copies, or a distinct label for each, which `.loc` then takes.

        Examples
        --------
        >>> import posterity as po
        >>> po.Normal(0, 1).iid(["age", "dose"]).shape
        (2,)
        """
        if isinstance(entries, str):
            raise TypeError(f"iid needs a number or a list of labels; write [{entries!r}] for one")
        axis = as_axis("iid", entries) if np.iterable(entries) else None
        count = draw_count("the number of entries of iid", entries if axis is None else len(axis))
        labels = () if axis is None else (axis, *(axes_of(self)))
        return self.broadcast_to((count, *self.shape)).labelled(labels)

    def truncate(self, low: Numeric = -np.inf, high: Numeric = np.inf) -> Distribution:
        """A new Variable with this distribution, given that it lies from `low` to `high`.

        The ends are included, and may be arrays or Variables.

        Examples
        --------
        >>> import posterity as po
        >>> round(po.Exponential(rate=1).truncate(low=2).sf(3), 4)
        0.3679
        """
        ends = -np.inf if low is None else low, np.inf if high is None else high
        return implementation("truncate")(self, *ends)

    def ordered(self) -> Distribution:
        """A new vector with this distribution, given that its entries increase.

        Examples
        --------
        >>> import posterity as po
        >>> low, high = po.Normal(0, 1).iid(2).ordered().sample(rng=1)
        >>> bool(low < high)
        True
        """
        return implementation("ordered")(self)

    def _given(self, parents: tuple[Numbers, ...]) -> Family:
        """The Family with a last batch axis for the draws of a block."""
        if self.law is not None and not self.batch_shape:
            return self.law
        if parents:
            return self.form.given_draws(parents)
        along_draws = (x if isinstance(x, float) else x[..., np.newaxis] for x in self._numbers)
        return self.form.build(*self.form.with_draws_inside(along_draws))

    def draw_block(self, block: Block, *parents: Numbers, function: object = None) -> Array:
        law, batch = self._given(parents), (*self.batch_shape, block.size)
        draw = law.draw_of(function) or law.draw
        return draws_outside(draw(block.key, batch, block.workers), len(self.event_shape))

    def transformed_recipe(self, function: object) -> Recipe | None:
        if self.family.draw_of(function) is None:
            return None
        return Recipe(partial(self.draw_block, function=function), self.parents, self)

    def compound_law(self) -> Law | None:
        """The law with the Variables among the parameters integrated out, if that is known."""
        return None

    def marginal(self) -> Law | None:
        law = self.compound_law() if self.law is None else self.law.marginal(None)
        if law is None or law.shape == self.shape:
            return law
        return self.marginal_at(flat_positions(self.shape))

    def marginal_at(self, positions: Array) -> Law | None:
        law = self.law or self.compound_law()
        if law is None:
            return None
        own = law.shape if isinstance(law, Law) else self._own_shape
        positions = positions_in(own, self.shape, positions)  # they differ after iid
        return law.marginal(positions) if isinstance(law, Family) else law.take(positions)

    def sample(self, size: Size = (), *, rng: Rng = None, workers: int | None = None) -> Array:
        if self.law is None:
            return super().sample(size, rng=rng, workers=workers)
        batch = sample_shape(size) + self.batch_shape
        require_memory(math.prod(batch + self.event_shape), "these draws")
        compiled = getattr(self.law, "sampler", None)  # which sets no floating-point flags
        with nullcontext() if compiled else np.errstate(under="ignore"):
            draws = self.law.draw(rng, batch, workers)
        return draws if batch else draws[()]

    def _call(self, method: str, *given: Numeric, **options: bool) -> Any:
        """A method of the Family, at an argument if it takes one."""
        name, domain = ("q", PROBABILITY) if method == "quantile" else ("x", ANY)
        x = given and (checked(name, given[0], domain, keep=self.law is None),)
        rank, shape, labels = len(self.event_shape), self.shape, self.labels
        if rank and "upper" in options:
            raise TypeError(f"{self!r} has several entries; use po.prob or po.quantile")
        if x:
            if rank and shape_of(x[0])[-rank:] != self.event_shape:
                lengths, axes = " by ".join(map(str, self.event_shape)), ("axis", "axes")[rank - 1]
                raise ValueError(f"x must have {lengths} entries on its last {axes}")
            if labels or self.batch_shape or not isinstance(given[0], (float, int, np.ndarray)):
                named = [(name, given[0], x[0], rank), ("the distribution", self, self, rank)]
                shape, labels = line_up(named, 0)
            else:
                shape = shape_of(x[0])[: -rank or None]
        if self.law is None or (x and isinstance(x[0], Variable)):
            return implementation("conditional")(self, method, options, x, shape, labels)
        with np.errstate(all="ignore"):
            if x and not self.batch_shape and math.prod(shape) >= bulk.MANY:
                result: Any = bulk.evaluate(self.law, method, x[0], self.event_shape, **options)
            else:
                result = getattr(self.law, method)(*x, **options)
            result = self._by_quadrature(method) if result is None else result
        if x and not ANY.holds(result):
            raise ComputationError(f"{self!r} is too extreme to evaluate in double precision")
        if not shape:
            return float(result)
        if isinstance(result, np.ndarray) and result.shape == shape and result.flags.writeable:
            is_parameter = result.base is not None or id(result) in map(id, self._numbers)
            return result.copy() if is_parameter and not x else result
        return np.broadcast_to(result, shape).copy()

    def _density(self, method: str, x: Numeric, *, mass: bool) -> Any:
        if mass != (self.kind is Kind.DISCRETE):
            kind, has = ("continuous", "pdf") if mass else ("discrete", "pmf")
            raise TypeError(f"{type(self).__name__} is {kind}; use {has} or log{has}")
        return self._call(method, x)

    def log_density(self, x: Numeric) -> Any:
        """`logpmf` for a discrete distribution, and `logpdf` for any other."""
        return self._call("logpdf", x)

    def pdf(self, x: Numeric) -> Any:
        """The density at `x`."""
        return self._density("pdf", x, mass=False)

    def logpdf(self, x: Numeric) -> Any:
        """The log of the density at `x`."""
        return self._density("logpdf", x, mass=False)

    def pmf(self, x: Numeric) -> Any:
        """The probability of the count `x`."""
        return self._density("pdf", x, mass=True)

    def logpmf(self, x: Numeric) -> Any:
        """The log of the probability of the count `x`."""
        return self._density("logpdf", x, mass=True)

    def cdf(self, x: Numeric) -> Any:
        """The probability of `x` or less."""
        return self._call("tail", x, upper=False)

    def sf(self, x: Numeric) -> Any:
        """The probability of more than `x`."""
        return self._call("tail", x, upper=True)

    def logcdf(self, x: Numeric) -> Any:
        """The log of `cdf`, accurate far beyond where that underflows."""
        return self._call("log_tail", x, upper=False)

    def logsf(self, x: Numeric) -> Any:
        """The log of `sf`, accurate far beyond where that underflows."""
        return self._call("log_tail", x, upper=True)

    def ppf(self, q: Numeric) -> Any:
        """The least value whose `cdf` is at least `q`."""
        return self._call("quantile", q, upper=False)

    def isf(self, q: Numeric) -> Any:
        """The least value whose `sf` is at most `q`."""
        return self._call("quantile", q, upper=True)

    def _by_quadrature(self, method: str) -> Numbers:
        """A moment for which the Family has no formula."""
        if method != "mode" and self.marginal():
            with suppress(ValueError):  # which says that only draws would serve
                return implementation(method)(self, method="quadrature").value
        instead = "map_estimate on a Model" if method == "mode" else method
        raise TypeError(f"{self!r} has no formula for its {method}; use po.{instead}")

    def _defined(self, method: str) -> Any:
        """The result of a method, which is refused where it does not exist."""
        result = self._call(method)
        if isinstance(result, Variable) or ANY.holds(result):
            return result
        lack = "no single mode" if method == "mode" else "no mean, as both tails are too heavy"
        causes = {f"{self!r} has {lack}": np.isnan(result)}
        return Estimate(result, 0.0, "exact").refusing(causes).value

    def median(self) -> Any:
        """The least value whose `cdf` is at least a half."""
        return self.ppf(0.5)

    def mode(self) -> Any:
        """The value with the greatest probability, or else density; one of them, at a tie."""
        return self._defined("mode")

    def mean(self) -> Any:
        """The mean, which may be infinite."""
        return self._defined("mean")

    def var(self) -> Any:
        """The variance of each entry, which may be infinite."""
        return self._defined("var")

    def std(self) -> Any:
        """The standard deviation of each entry, which may be infinite."""
        return self._defined("std")

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={_brief(value)}" for name, value in self.parameters.items())
        added = self.shape[: self.ndim - len(self._own_shape)] if self.law else ()
        return f"{type(self).__name__}({listed})" + "".join(f".iid({n})" for n in added[::-1])


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, np.ndarray):
        text = np.array2string(value, threshold=8, separator=", ", formatter={"float": _brief})
        return " ".join(text.split())
    if isinstance(value, Distribution) and value.parents:  # whose own repr may nest without end
        return f"{type(value).__name__}(...)"
    return repr(value)
