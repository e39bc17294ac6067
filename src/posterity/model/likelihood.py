"""Calls a model's likelihood once, and checks what it returns against the data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from .._inputs import broadcasts_to, numbers
from .._labels import common_labels
from .._typing import Array, Numbers
from ..distributions import Distribution
from ..distributions.derived import as_distribution
from ..distributions.guards import Bounds
from ..distributions.summands import implied_bounds, log_likelihood
from ..errors import brief
from ..graph import Block, Variable
from ..graph.dependence import ancestry
from ..graph.expressions import Constant, as_variable
from ..graph.identity import substitute
from ..graph.plan import NO_KEY
from ..graph.rewrite import Cut, Slicer
from ..graph.summand import Summand
from .data import ONLY, Data, covariate, describe
from .parameters import Parameters
from .prediction import Predictor


class Factor:
    """A log likelihood of one's own. It stands for a distribution, and needs no data.

    Parameters
    ----------
    log_likelihood : Variable
        An expression in the parameters, with an entry for each observation.

    Examples
    --------
    >>> import numpy as np, posterity as po
    >>> y = np.array([1.0, 2.0, 7.0])
    >>> model = po.Model({"m": po.Density(lambda m: 0)}, lambda m: po.Factor(-abs(y - m)))
    >>> model.log_density(m=2)
    -6.0
    """

    def __init__(self, log_likelihood: Variable) -> None:
        self.log_likelihood = as_variable("log_likelihood", log_likelihood)

    def __repr__(self) -> str:
        return f"Factor({self.log_likelihood!r})"


class Likelihood:
    """The distribution of each data set by name, and any factors, in terms of the `parameters`."""

    predictor: Predictor | None = None  # if it has covariates

    def __init__(
        self, parameters: Parameters, observed: dict[str, Distribution], factors: list[Variable]
    ) -> None:
        self.parameters, self.observed, self.factors = parameters, observed, factors

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Any],
        parameters: Parameters,
        covariates: Mapping[str, Any],
        data: Mapping[str, Constant],
    ) -> Likelihood:
        """`data` has the shape and the labels of each data set."""
        returned, names, taken = _call(function, parameters, covariates, data)
        observed, factors = {}, []
        for name, each in returned.items() if isinstance(returned, dict) else [(ONLY, returned)]:
            if isinstance(each, Factor):
                factors.append(each.log_likelihood)
            elif (found := as_distribution(each)) is not None:
                observed[name] = with_known_folded(found) if taken else found
            else:
                raise TypeError(
                    "likelihood must return a distribution, such as po.Normal(mu, 1), or a "
                    f"po.Factor of a log likelihood, not {brief(each)}"
                )
        if observed.keys() != data.keys():
            raise ValueError(
                f"the likelihood gives {_counted(observed, 'distribution')}, but the model has "
                f"{_counted(data, 'set of data')}; give data for "
                "each distribution, under the same names if there are several"
            )
        for name, each in observed.items():
            _require_match(describe(name), each, data[name])
        likelihood = cls(parameters, observed, factors)
        if taken:
            likelihood.predictor = Predictor(function, names, taken)
        return likelihood

    def summands(self, data: Data | dict[str, Data] | None, bounds: Bounds) -> list[Summand]:
        summands = [Summand(factor) for factor in self.factors]
        for name, observed in self.observed.items():
            try:
                summands += log_likelihood(observed, _one_set(data, name), bounds)
            except ValueError as error:
                if name == ONLY:
                    raise
                raise ValueError(f"in {describe(name)}, {error}") from None
        return summands

    def implied_bounds(self, data: Data | dict[str, Data] | None) -> dict[str, tuple[float, float]]:
        """The scalar parameters that are ends of a support, with the bounds that the data set."""
        narrowed: dict[str, tuple[float, float]] = {}
        for name, observed in self.observed.items():
            for variable, low, high in implied_bounds(observed, _one_set(data, name)):
                for each in self.parameters:
                    if each.natural is variable and not (each.shape or each.is_transformed):
                        old = narrowed.get(each.name) or each.coordinates[0][1:3]
                        ends = max(old[0], low), min(old[1], high)
                        if ends != old and ends[0] < ends[1]:
                            narrowed[each.name] = ends
        return narrowed

    def trials(self) -> dict[str, Numbers | None]:
        """For each data set, the known number that its counts are out of, if there is one."""
        found: dict[str, Numbers | None] = dict.fromkeys(self.observed)
        for name, observed in self.observed.items():
            for parameter, value in zip(observed.form.parameters, observed.arguments, strict=True):
                if parameter.domain.whole and not isinstance(value, Variable):
                    found[name] = value
        return found

    def over(self, others: Parameters) -> Likelihood:
        """The same likelihood in other parameters of the same names."""
        replacements: dict[Variable, Variable] = {}
        for old, new in zip(self.parameters, others, strict=True):
            # The old coordinate may be read alone, as log(exp(u)) has been simplified to u.
            same = old.coordinates == new.coordinates
            replacements[old.free] = new.free if same else old.unconstrain(new.value)
            replacements[old.value] = new.value
        observed = {name: substitute(each, replacements) for name, each in self.observed.items()}
        return Likelihood(others, observed, [substitute(x, replacements) for x in self.factors])

    def splitter(self, data: Any, count: int) -> Callable[[Array], Likelihood]:
        """A function that gives the likelihood of some of the `count` rows."""
        shapes = {describe(name): _one_set(data, name).shape for name in self.observed}
        for title, shape in [*shapes.items(), *(("a po.Factor", x.shape) for x in self.factors)]:
            if shape[:1] != (count,):
                raise ValueError(
                    f"by has {count} labels, but {title} has shape {shape}; give one for each row"
                )
        cuts: list[Cut] = []
        for (title, shape), each in zip(shapes.items(), self.observed.values(), strict=True):
            if len(shape) == len(each.event_shape):
                raise ValueError(f"{title} is one observation, which by cannot split")
            cuts.append((each, 0 if each.ndim == len(shape) and each.shape[0] == count else None))
        if not self.factors and all(axis is None for _, axis in cuts):
            return lambda rows: self
        slicer = Slicer(cuts + [(factor, 0) for factor in self.factors])

        def split(rows: Array) -> Likelihood:
            parts: list[Any] = slicer(rows)
            observed = dict(zip(self.observed, parts, strict=False))
            return Likelihood(self.parameters, observed, parts[len(observed) :])

        return split


def _one_set(data: Any, name: str) -> Data:
    found: Data = data if name == ONLY else data[name]
    return found


def _counted(named: Mapping[str, object], noun: str) -> str:
    return (
        f"no {noun}"
        if not named
        else f"one {noun}"
        if ONLY in named
        else f"a dict of {list(named)}"
    )


def _named_arguments(function: Callable[..., Any]) -> tuple[Sequence[str], set[str]] | None:
    """The names that a function takes, and those that have defaults; None if it takes any."""
    if isinstance(function, FunctionType) and not (
        function.__defaults__ or function.__kwdefaults__
    ):
        code = function.__code__  # inspect.signature takes a tenth of a small model's time
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return None if code.co_flags & inspect.CO_VARKEYWORDS else (names, set())
    taken = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in taken):
        return None
    return (
        [each.name for each in taken if each.kind is not each.VAR_POSITIONAL],
        {each.name for each in taken if each.default is not each.empty},
    )


def _call(
    function: Callable[..., Any],
    parameters: Parameters,
    covariates: Mapping[str, Any],
    data: Mapping[str, Constant],
) -> tuple[Any, list[str], dict[str, Any]]:
    """What it returns, the parameters that it takes, and the covariates that it takes."""
    if not callable(function):
        raise TypeError(
            f"likelihood must be a function, such as `lambda p: po.Poisson(p)`, not "
            f"{brief(function)}"
        )
    known = {each.name: each.value for each in parameters}
    names, optional = _named_arguments(function) or ([*known, *covariates], set())
    arguments, taken = {}, {}
    for name in names:
        if name in known:
            arguments[name] = known[name]
        elif name in covariates:
            taken[name] = covariate(name, covariates[name], data)
        elif name not in optional:
            others = f" and covariates, {list(covariates)}" if covariates else ""
            raise TypeError(
                f"likelihood must take the priors' names, {list(known)}{others}, but takes "
                f"{name!r}; give that a prior, or pass it in covariates={{{name!r}: ...}}"
            )
    if not arguments:
        raise TypeError(f"likelihood must take the priors' names, {list(known)}, but takes none")
    try:
        return function(**arguments, **taken), list(arguments), taken
    except (TypeError, ValueError, AttributeError) as error:
        # Polars and xarray try to turn a Variable on their right into an array of their own.
        trace = error.__traceback__
        while trace and ("Variable" in str(error) or "posterity." in str(error)):
            package = trace.tb_frame.f_globals.get("__name__", "").partition(".")[0]
            if package in ("polars", "xarray"):
                raise TypeError(
                    f"an object of {package} cannot stand on the left of a parameter; pass it as "
                    "covariates={'x': ...} and let the likelihood take x by name"
                ) from error
            trace = trace.tb_next
        raise


@np.errstate(all="ignore")
def with_known_folded(observed: Distribution) -> Distribution:
    """Works out whatever depends on covariates alone, so that families see it as numbers."""
    known: dict[Variable, Variable] = {}
    block = Block(NO_KEY, 1, {}, 1)
    for node in ancestry(observed.parents):
        parents = [known.get(parent, parent) for parent in node.parents]
        if parents and not node.is_random and all(isinstance(x, Constant) for x in parents):
            drawn = node.draw_block(block, *(parent.draw_block(block) for parent in parents))
            values = np.broadcast_to(drawn, (*node.shape, 1))[..., 0].astype(float)
            known[node] = Constant(values if node.shape else float(values), node.labels)
        elif any(parent in known for parent in node.parents):
            known[node] = node.replaced(parents=tuple(parents))
    folded = observed.replaced(parents=tuple(known.get(x, x) for x in observed.parents))
    for (name, domain, _), value in zip(folded.form.parameters, folded.arguments, strict=True):
        if not isinstance(value, Variable):
            numbers(name, value, domain)
    return folded


def _require_match(title: str, observed: Distribution, data: Constant) -> None:
    if observed.law is not None:
        raise ValueError(f"the likelihood, {observed!r}, depends on none of the parameters")
    own, event = observed.shape, observed.event_shape
    if not broadcasts_to(own, data.shape) or (event and event != data.shape[-1:]):
        hint = "; an (n, 1) column among (n,) ones gives every pair, so flatten it with np.ravel"
        raise ValueError(
            f"the likelihood has shape {own}, which does not broadcast to that of {title}, "
            f"{data.shape}{hint if len(own) != len(data.shape) else ''}"
        )
    if observed.labels:
        common_labels({title: data, "the likelihood": observed})
