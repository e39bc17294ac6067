"""What every summary does first: check its arguments, and take the first route that applies."""

import inspect
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Literal, TypeAlias, TypedDict, TypeVar, get_args

import numpy as np

from .._inputs import POSITIVE, draw_count, scalar
from .._kernels.threads import worker_count
from .._typing import Numeric, Rng
from ..estimate import Estimate
from ..graph import Draws, Variable, stack
from ..graph.dependence import ancestry
from .monte_carlo.simulation import Settings, Simulation

Method = Literal["auto", "exact", "quadrature", "monte-carlo"]
METHODS = get_args(Method)
DEFAULT_DRAWS = 100_000

Quantity: TypeAlias = Numeric  # a Variable, a list of them, or an array of draws
Question = TypeVar("Question")
Call = TypeVar("Call", bound=Callable[..., object])


# The keywords that summaries take, which `mean` documents.
class RunOptions(TypedDict, total=False):
    draws: int
    rng: Rng
    workers: int | None
    progress: bool


class RouteOptions(RunOptions, total=False):
    method: Method


class Options(RouteOptions, total=False):
    tol: float | None


class MomentOptions(Options, total=False):
    executor: Executor | None


def settings(
    draws: int = DEFAULT_DRAWS,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    tol: float | None = None,
    executor: Executor | None = None,
    method: Method = "auto",
) -> Settings:
    if method not in METHODS:
        raise ValueError(f"method = {method!r} must be one of {', '.join(map(repr, METHODS))}")
    if workers is not None:
        worker_count(workers)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    tol = None if tol is None else scalar("tol", tol, POSITIVE)
    return Settings(draw_count("draws", draws, 2), rng, workers, progress, tol, executor, method)


DEFAULTS = settings()


def listing_options(function: Call) -> Call:
    """Spells out `**options` in the function's signature, for help() and for completion."""
    signature, known = inspect.signature(function), inspect.signature(settings).parameters
    *own, options = signature.parameters.values()
    names = get_args(options.annotation)[0].__annotations__
    own += [known[name].replace(kind=options.KEYWORD_ONLY) for name in names]
    vars(function).update(__signature__=signature.replace(parameters=own), options=set(names))
    return function


def settings_for(caller: Callable[..., object], options: RunOptions) -> Settings:
    """The checked options of a function that is `listing_options`."""
    if not options:
        return DEFAULTS
    if not vars(caller)["options"].issuperset(options):
        unknown = min(set(options) - vars(caller)["options"])
        raise TypeError(f"{caller.__name__}() got an unexpected keyword argument {unknown!r}")
    return settings(**options)


def is_fit(x: object) -> bool:
    return hasattr(type(x), "predictive")  # fits live in a layer above this one


def as_quantity(x: Quantity) -> Variable:
    """A Variable as it is, a list of them stacked, and an array as draws."""
    if isinstance(x, Variable):
        return x
    if type(x) is not np.ndarray:
        if isinstance(x, list | tuple) and x and isinstance(x[0], Variable):
            return stack(x)
        if is_fit(x):
            raise TypeError(
                "a fit has several parameters; pick one by fit[name], or use po.summary"
            )
        if np.isscalar(x):
            raise TypeError(f"{x!r} is not uncertain; give a Variable, or an array of draws")
    return Draws.borrowing(x)


def _members(holder: Quantity) -> Mapping[object, Quantity] | None:
    """The quantities in a dict, a fit, a DataFrame, or an xarray Dataset or DataTree."""
    if isinstance(holder, Variable):
        return None
    if hasattr(type(holder), "data_vars"):
        group = holder["posterior"] if "posterior" in getattr(holder, "children", ()) else holder
        return dict(group.data_vars)
    if hasattr(type(holder), "set_index") and {"chain", "draw"} < set(
        getattr(holder, "columns", ())
    ):
        holder = holder.set_index(["chain", "draw"])
    if hasattr(type(holder), "columns"):  # pandas or Polars
        return {name: holder[name] for name in holder.columns}
    if is_fit(holder):
        return {name: holder[name] for name in holder.names}
    return holder if isinstance(holder, Mapping) else None


def named_quantities(
    caller: str, unnamed: tuple[Quantity, ...], named: dict[str, Quantity]
) -> dict[str, Variable]:
    """Variables by name, from any mix of Variables, draws, and things that hold several."""
    pairs: list[tuple[object, Quantity]] = []
    for number, each in enumerate(unnamed, 1):
        members = _members(each)
        name = f"x{number if len(unnamed) > 1 else ''}"
        pairs += [(name, each)] if members is None else members.items()
    found = {}
    for key, value in [*pairs, *named.items()]:
        if str(key) in found:
            raise ValueError(f"{caller} was given two quantities named {str(key)!r}")
        found[str(key)] = as_quantity(value)
    if not found:
        raise TypeError(f"{caller} needs at least one Variable, dict of them or fit")
    return found


class Subject:
    """A Variable to summarise, and how. Questions about it share the draws that they keep.

    Making one has each approximation that the Variable rests on check itself.
    """

    is_stored = is_approximate = False
    _simulation: Simulation | None = None

    def __init__(self, x: Quantity, chosen: Settings = DEFAULTS) -> None:
        self.x, self.settings = as_quantity(x), chosen
        for node in ancestry((self.x,)) if self.x.parents else (self.x,):
            self.is_stored |= node.is_stored
            if node.is_approximate:
                self.is_approximate = True
                node.check_approximation()

    def simulation(self) -> Simulation:
        # To reach a tolerance, each question needs its own number of draws.
        if self._simulation is None or self.settings.tol is not None:
            self._simulation = Simulation(self.x, self.settings)
        return self._simulation

    def labelled(self, estimate: Estimate) -> Estimate:
        """An answer about a Laplace fit is off by an unknown amount, however it was computed."""
        if self.is_approximate:
            return replace(estimate, error=math.nan, method="laplace")
        return estimate

    def answer(
        self,
        without_draws: Callable[[Variable, Question, Settings], Estimate | None],
        from_draws: Callable[[Simulation, Question], Estimate],
        question: Question,
    ) -> Estimate:
        """The answer by the first of these routes that applies."""
        estimate, method = None, self.settings.method
        if not (self.is_stored or method == "monte-carlo"):
            with np.errstate(under="ignore"):
                estimate = without_draws(self.x, question, self.settings)
        if estimate is None:
            if method in ("exact", "quadrature"):
                raise ValueError(
                    f"method = {method!r} does not serve this question about {self.x!r}; use "
                    "'auto', which goes on to Monte Carlo"
                )
            estimate = from_draws(self.simulation(), question)
        return self.labelled(estimate)


def labelled(estimate: Estimate, x: Variable) -> Estimate:
    """An answer about x, with the error NaN if x rests on a Laplace fit."""
    return Subject(x).labelled(estimate)
