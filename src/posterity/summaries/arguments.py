"""Reads the arguments that summaries share: their quantities, and the keywords of their routes."""

import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Literal, TypeAlias, TypedDict, TypeVar, get_args

import numpy as np

from .._inputs import POSITIVE, ZERO_OR_ONE, draw_count, scalar
from .._kernels.threads import worker_count
from .._typing import Numeric, Rng
from ..errors import brief
from ..graph import Draws, Kind, Variable, stack
from ..graph.analysis import is_whole, range_of
from .monte_carlo.simulation import Settings

Method = Literal["auto", "exact", "quadrature", "monte-carlo"]
METHODS = get_args(Method)

Quantity: TypeAlias = Numeric  # a Variable, a list of them, or an array of draws
Call = TypeVar("Call", bound=Callable[..., object])


# The keywords that summaries take, which `mean` documents.
class RunOptions(TypedDict, total=False):
    given: Quantity | None
    draws: int | None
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
    draws: int | None = None,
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
    draws = None if draws is None else draw_count("draws", draws, 2)
    return Settings(draws, rng, workers, progress, tol, executor, method)


def listing_options(function: Call) -> Call:
    """Spells out `**options` in the function's signature, for help() and for completion."""
    signature, known = inspect.signature(function), dict(inspect.signature(settings).parameters)
    known["given"] = known["rng"].replace(name="given", annotation=Quantity | None)
    *own, options = signature.parameters.values()
    names = get_args(options.annotation)[0].__annotations__
    own += [known[name].replace(kind=options.KEYWORD_ONLY) for name in names]
    vars(function).update(__signature__=signature.replace(parameters=own), options=set(names))
    return function


def is_fit(x: object) -> bool:
    return hasattr(type(x), "predictive")  # fits live in a layer above this one


def title_of(x: Quantity) -> str:
    """The name of a fit's parameter, or of a pandas, Polars or xarray column; otherwise empty."""
    name = x.title if isinstance(x, Variable) else getattr(x, "name", "")
    return name if isinstance(name, str) else ""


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
        if np.isscalar(x) or isinstance(x, dict) or hasattr(type(x), "problem"):  # a model
            raise TypeError(f"{brief(x)} is not uncertain; give a Variable, or an array of draws")
    return Draws.borrowing(x)


def as_event(name: str, given: Quantity) -> Variable:
    """An event as it is, and a quantity that is always 0 or 1 as the event that it is 1."""
    x = as_quantity(given)
    if x.kind is Kind.EVENT:
        return x
    if isinstance(x, Draws):
        is_binary = ZERO_OR_ONE.holds(x.values)
    else:
        is_binary = is_whole(x) and all(0 <= end <= 1 for end in range_of(x))
    if not is_binary:
        raise TypeError(f"{name} needs an event, such as `x > 0`, not {x!r}")
    return x == 1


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
    titles = [*map(title_of, unnamed), *named]
    for number, (each, name) in enumerate(zip(unnamed, titles, strict=False), 1):
        members = _members(each)
        if not name or titles.count(name) > 1:
            name = f"{name or 'x'}{number if len(unnamed) > 1 or name else ''}"
        pairs += [(name, each)] if members is None else members.items()
    found = {}
    for key, value in [*pairs, *named.items()]:
        if str(key) in found:
            raise ValueError(f"{caller} was given two quantities named {str(key)!r}")
        try:
            found[str(key)] = as_quantity(value)
        except (TypeError, ValueError) as error:
            error.add_note(f"{caller} was reading {str(key)!r}")
            raise
    if not found:
        raise TypeError(f"{caller} needs at least one Variable, dict of them or fit")
    return found
