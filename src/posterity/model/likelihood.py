"""Calls a model's likelihood once, and checks what it returns against the data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs import broadcasts_to
from .._kernels.laws.laws import chain_backward, chain_image
from .._labels import common_labels
from .._typing import Array, Numbers
from ..distributions import Distribution
from ..distributions.censored import Censored
from ..distributions.derived import as_distribution
from ..distributions.guards import Bounds
from ..distributions.observations import Summand
from ..distributions.summands import log_likelihood
from ..errors import brief
from ..graph import Variable
from ..graph.bijectors import Affine, Curve
from ..graph.expressions import Constant, UnaryMap, as_variable
from ..graph.passes import rebuild
from ..graph.rewrite import Cut, Slicer, peel
from .data import ONLY, Data, Observations, covariate, describe, take_rows
from .parameters import Parameters
from .prediction import Predictor, with_known_folded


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


@dataclass(eq=False)
class Likelihood:
    """The distribution of each data set by name, and any factors, in terms of the `parameters`."""

    parameters: Parameters
    data: dict[str, Data]
    observed: dict[str, Distribution]
    factors: list[Variable]

    @classmethod
    def from_function(
        cls,
        function: Callable[..., object],
        parameters: Parameters,
        covariates: Mapping[str, object],
        data: dict[str, Data],
        labelled: Mapping[str, Constant],
    ) -> tuple[Likelihood, Predictor | None]:
        """It has a Predictor if it takes covariates. `labelled` has each data set's labels."""
        values, taken = _arguments(function, parameters, covariates, labelled)
        returned, found = _call(function, values | taken), cls(parameters, data, {}, [])
        for name, each in returned.items() if isinstance(returned, dict) else [(ONLY, returned)]:
            if isinstance(each, Factor):
                found.factors.append(each.log_likelihood)
            elif (distribution := as_distribution(each)) is not None:
                found.observed[name] = with_known_folded(distribution) if taken else distribution
            else:
                raise TypeError(
                    "likelihood must return a distribution, such as po.Normal(mu, 1), or a "
                    f"po.Factor of a log likelihood, not {brief(each)}"
                )
        if found.observed.keys() != data.keys():
            raise ValueError(
                f"the likelihood gives {_counted(found.observed, 'distribution')}, but the model "
                f"has {_counted(data, 'set of data')}; give data for each distribution, under the "
                "same names if there are several"
            )
        for name, each in found.observed.items():
            _require_match(describe(name), each, labelled[name])
        return found, Predictor(function, list(values), taken, covariates) if taken else None

    def summands(self, bounds: Bounds) -> list[Summand]:
        summands = [Summand(factor) for factor in self.factors]
        for name, observed in self.observed.items():
            try:
                summands += log_likelihood(observed, self.data[name], bounds)
            except ValueError as error:
                if name == ONLY:
                    raise
                raise ValueError(f"in {describe(name)}, {error}") from None
        return summands

    def implied_bounds(self) -> dict[str, tuple[float, float]]:
        """The scalar parameters that set an end of a support, with the bounds that the data leave.

        The posterior jumps there, which troubles no method if it is the bound of a parameter.
        """
        plain = {x.natural: x for x in self.parameters if not (x.shape or x.is_transformed)}
        narrowed: dict[str, tuple[float, float]] = {}
        for name, observed in self.observed.items():
            for end, is_upper in zip(observed.support, (False, True), strict=True):
                if not isinstance(end, Variable):
                    continue
                source, maps = peel(end, plain)
                if (each := plain.get(source)) is not None:
                    low, high = _pulled_back(maps, *_limits(self.data[name], is_upper))
                    old = narrowed.get(each.name, each.ends)
                    ends = max(old[0], low), min(old[1], high)
                    if ends != old and ends[0] < ends[1]:
                        narrowed[each.name] = ends
        return narrowed

    def observations(self) -> Observations:
        """Each data set, and the known number that its counts are out of, if there is one."""
        found = {name: (data, None) for name, data in self.data.items()}
        for name, observed in self.observed.items():
            for parameter, value in zip(observed.form.parameters, observed.arguments, strict=True):
                if parameter.domain.whole and not isinstance(value, Variable):
                    found[name] = self.data[name], value
        return found

    def over(self, others: Parameters) -> Likelihood:
        """The same likelihood in other parameters of the same names."""
        replacements: dict[Variable, Variable] = {}
        for old, new in zip(self.parameters, others, strict=True):
            # The old coordinate may be read alone, as log(exp(u)) has been simplified to u.
            same = old.coordinates == new.coordinates
            replacements[old.free] = new.free if same else old.unconstrain(new.value)
            replacements[old.value] = new.value
        outputs = [*self.observed.values(), *self.factors]
        return self._with(rebuild(outputs, None, replacements), parameters=others)

    def splitter(self, count: int) -> Callable[[Array], Likelihood]:
        """A function that gives the likelihood of some of the `count` rows."""
        shapes = [(describe(name), data.shape) for name, data in self.data.items()]
        for title, shape in [*shapes, *(("a po.Factor", x.shape) for x in self.factors)]:
            if shape[:1] != (count,):
                raise ValueError(
                    f"by has {count} labels, but {title} has shape {shape}; give one for each row"
                )
        cuts: list[Cut] = []
        for name, each in self.observed.items():
            if (rank := len(self.data[name].shape)) == len(each.event_shape):
                raise ValueError(f"{describe(name)} is one observation, which by cannot split")
            cuts.append((each, 0 if each.ndim == rank and each.shape[0] == count else None))
        cuts += [(factor, 0) for factor in self.factors]
        slicer = Slicer(cuts) if any(axis == 0 for _, axis in cuts) else None

        def split(rows: Array) -> Likelihood:
            data = {name: take_rows(each, rows) for name, each in self.data.items()}
            parts = slicer(rows) if slicer else [x for x, _ in cuts]
            return self._with(parts, data=data)

        return split

    def _with(self, outputs: Sequence[Any], **changes: Any) -> Likelihood:
        """A copy whose distributions, and then factors, are these."""
        observed = dict(zip(self.observed, outputs, strict=False))
        return replace(self, observed=observed, factors=list(outputs[len(observed) :]), **changes)


def _limits(data: Data, is_upper: bool) -> tuple[Numbers, Numbers]:
    """The range that each observation leaves to one end of its support."""
    if isinstance(data, Censored):
        inner, absent = (data.lower, -np.inf) if is_upper else (data.upper, np.inf)
        data = np.where(data.counts > 0, inner, absent)
    return (data, np.inf) if is_upper else (-np.inf, data)


@np.errstate(all="ignore")
def _pulled_back(maps: Sequence[UnaryMap], low: Numbers, high: Numbers) -> tuple[float, float]:
    """The range that limits on the result of shifts, scalings and exponentials leave its source."""
    for chain in (each.steps() for each in reversed(maps)):
        if not (chain and all(isinstance(step, Affine) or step is Curve.EXP for step in chain)):
            return -np.inf, np.inf
        # A scale of 0 gives no limit, or NaN.
        low, high = chain_image((), chain_backward(chain, low), chain_backward(chain, high))
    return float(np.fmax.reduce(low, None)), float(np.fmin.reduce(high, None))


def _counted(named: Mapping[str, object], noun: str) -> str:
    if named and ONLY not in named:
        return f"a dict of {list(named)}"
    return f"{'one' if named else 'no'} {noun}"


def _arguments(
    function: Callable[..., Any],
    parameters: Parameters,
    covariates: Mapping[str, Any],
    data: Mapping[str, Constant],
) -> tuple[dict[str, Variable], dict[str, Any]]:
    """The parameters that it takes, and the covariates."""
    if not callable(function):
        raise TypeError(
            f"likelihood must be a function, such as `lambda p: po.Poisson(p)`, not "
            f"{brief(function)}"
        )
    known = {each.name: each.value for each in parameters}
    listed = inspect.signature(function).parameters.values()
    required = {x.name: x.default is x.empty for x in listed if x.kind is not x.VAR_POSITIONAL}
    takes_any = any(x.kind is x.VAR_KEYWORD for x in listed)
    arguments, taken = {}, {}
    for name in [*known, *covariates] if takes_any else required:
        if name in known:
            arguments[name] = known[name]
        elif name in covariates:
            taken[name] = covariate(name, covariates[name], data)
        elif required[name]:
            others = f" and covariates, {list(covariates)}" if covariates else ""
            raise TypeError(
                f"likelihood must take the priors' names, {list(known)}{others}, but takes "
                f"{name!r}; give that a prior, or pass it in covariates={{{name!r}: ...}}"
            )
    if not arguments:
        raise TypeError(f"likelihood must take the priors' names, {list(known)}, but takes none")
    return arguments, taken


def _call(function: Callable[..., object], arguments: Mapping[str, object]) -> Any:
    try:
        return function(**arguments)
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


def _require_match(title: str, observed: Distribution, data: Constant) -> None:
    if observed.law is not None:
        raise ValueError(f"the likelihood, {observed!r}, depends on none of the parameters")
    own, event = observed.shape, observed.event_shape
    if not broadcasts_to(own, data.shape) or (event and event != data.shape[-len(event) :]):
        hint = "; an (n, 1) column among (n,) ones gives every pair, so flatten it with np.ravel"
        raise ValueError(
            f"the likelihood has shape {own}, which does not broadcast to that of {title}, "
            f"{data.shape}{hint if len(own) != len(data.shape) else ''}"
        )
    if observed.labels:
        common_labels({title: data, "the likelihood": observed})
