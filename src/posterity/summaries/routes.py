"""What every summary does first: check its arguments, and take the first route that applies."""

import inspect
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias, TypedDict, TypeVar, get_args

import numpy as np

from .._inputs import POSITIVE, Domain, common_shape, draw_count, scalar
from .._kernels.random.stream import key_from
from .._kernels.threads import worker_count
from .._labels import common_labels
from .._typing import Array, Floats, Numeric, Rng
from ..distributions.compound import Compound
from ..errors import ComputationError, brief
from ..estimate import Estimate
from ..graph import Draws, Kind, Variable, stack
from ..graph.analysis import is_whole, range_of
from ..graph.arrays import Indexed, numbered
from ..graph.deferred import Deferred
from ..graph.dependence import ancestry
from . import analytic, conditioning
from .monte_carlo import moments, order
from .monte_carlo.simulation import Settings, Simulation
from .segments import by_segment

Method = Literal["auto", "exact", "quadrature", "monte-carlo"]
METHODS = get_args(Method)
DEFAULT_DRAWS = 100_000
ZERO_OR_ONE = Domain(0.0, 1.0, "0 or 1", whole=True)

Quantity: TypeAlias = Numeric  # a Variable, a list of them, or an array of draws
Call = TypeVar("Call", bound=Callable[..., object])


# The keywords that summaries take, which `mean` documents.
class RunOptions(TypedDict, total=False):
    given: Quantity | None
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
        found[str(key)] = as_quantity(value)
    if not found:
        raise TypeError(f"{caller} needs at least one Variable, dict of them or fit")
    return found


class Subject:
    """A Variable to summarise, how, and given what. Questions share the draws that they keep.

    Making one has each approximation that the Variable rests on check itself.
    """

    is_stored = is_approximate = is_deferred = False
    _simulation: Simulation | None = None

    def __init__(
        self, x: Quantity, chosen: Settings = DEFAULTS, given: Quantity | None = None
    ) -> None:
        self.x, self.settings, self.given = as_quantity(x), chosen, given
        if given is not None:
            self.given = given = as_event("given", given)
            # Conditioning takes several passes over the same draws.
            self.settings = chosen._replace(rng=key_from(chosen.rng))
            nodes = ancestry((self.x, given))
            if given.shape:
                named = {"x": self.x, "given": given}
                places = np.broadcast_to(numbered(self.x), common_shape(named))
                self.x = Indexed(self.x, places, common_labels(named))
            elif (plain := conditioning.without_condition(self.x, given)) is not None:
                self.x, self.given = plain, None
        else:
            nodes = ancestry((self.x,)) if self.x.parents else [self.x]
        for node in nodes:
            self.is_stored |= node.is_stored
            self.is_deferred |= node.is_deferred
            if node.is_approximate:
                self.is_approximate = True
                node.check_approximation()

    def simulation(self) -> Simulation:
        # To reach a tolerance, each question needs its own number of draws.
        if self._simulation is None or self.settings.tol is not None:
            x, chosen = self.x, self.settings
            if self.given is not None:
                if self.given.shape:
                    raise ValueError(f"given has shape {self.given.shape}; pick one entry of it")
                x = conditioning.draws_given(x, self.given, chosen)
                chosen = chosen._replace(tol=None, executor=None)
            self._simulation = Simulation(x, chosen)
        return self._simulation

    def labelled(self, estimate: Estimate) -> Estimate:
        """An answer about a Laplace fit is off by an unknown amount, however it was computed."""
        if self.is_approximate:
            return replace(estimate, error=math.nan, method="laplace")
        return estimate

    def answer(
        self,
        without_draws: Callable[["Subject"], Estimate | None],
        from_draws: Callable[["Subject"], Estimate],
    ) -> Estimate:
        """The answer by the first of these routes that applies."""
        if self.is_deferred:
            chosen = self.settings._replace(rng=key_from(self.settings.rng), progress=False)
            return by_segment(
                [self.x] if self.given is None else [self.x, self.given],
                lambda x, given=None: Subject(x, chosen, given).answer(without_draws, from_draws),
            )
        if self.given is not None and self.given.shape:
            return self._by_entry(self.given, lambda part: part.answer(without_draws, from_draws))
        estimate, method = None, self.settings.method
        if not (self.is_stored or method == "monte-carlo"):
            with np.errstate(under="ignore"):
                estimate = without_draws(self)
        if estimate is None:
            if method in ("exact", "quadrature"):
                raise ValueError(
                    f"method = {method!r} does not serve this question about {self.x!r}; use "
                    "'auto', which goes on to Monte Carlo"
                )
            estimate = from_draws(self)
        return self.labelled(estimate)

    def _by_entry(self, events: Variable, ask: Callable[["Subject"], Estimate]) -> Estimate:
        """Asks about each entry of a batch of conditions, and the entries of x that it meets."""
        owners = np.broadcast_to(numbered(events), self.x.shape)
        answers, failures = dict[int, Estimate](), dict[str, Array]()
        for place in range(events.size):
            given = Indexed(events, np.asarray(place))
            try:
                x = Indexed(self.x, np.flatnonzero(owners == place).squeeze())
                answers[place] = ask(Subject(x, self.settings, given))
            except ComputationError as cause:
                failures[str(cause)] = (owners == place) | failures.get(str(cause), False)
        if not answers:
            raise ComputationError("; ".join(failures) or "given has no entries")
        # The sum has the method that ranks highest, and all the evaluations.
        total = sum(answers.values(), Estimate(0.0, 0.0, "exact"))
        value, error = np.empty((2, *owners.shape, *total.shape[x.ndim :]))
        for place, found in answers.items():
            value[owners == place], error[owners == place] = found.value, found.error
        return replace(total, value=value, error=error).refusing(failures)

    def _tabulated(self, question: str | Floats) -> Estimate | None:
        """What a fit by segment has kept about its parameters themselves."""
        x, chosen = self.x, self.settings
        is_plain = self.given is None and chosen.tol is None and chosen.method == "auto"
        if is_plain and isinstance(x, Indexed) and isinstance(whole := x.parents[0], Deferred):
            return whole.tabulated(x.positions, question)
        return None

    def moment(self, which: str) -> Estimate:
        """The "mean", "var" or "std"."""
        return self._tabulated(which) or self.answer(
            partial(_moment_without_draws, which), partial(_moment_of_draws, which)
        )

    def order_statistic(
        self,
        without_draws: Callable[..., Estimate | None],
        from_draws: Callable[..., Estimate],
        question: float | Floats,
    ) -> Estimate:
        """From `without_draws(x, question, method)` or `from_draws(simulation, question)`."""

        def of_law(part: Subject) -> Estimate | None:
            is_plain = part.given is None
            return without_draws(part.x, question, part.settings.method) if is_plain else None

        def of_draws(part: Subject) -> Estimate:
            tol, found = part.settings.tol, from_draws(part.simulation(), question)
            while tol is not None and np.any(found.error > tol):  # only under a condition
                whole = Simulation(stack([part.x, part.given]), part.settings)
                whole.extend(found)  # which refuses a tolerance that is out of reach
                part.settings = part.settings._replace(draws=whole.draws)
                found = from_draws(part.simulation(), question)
            return found

        return self.answer(of_law, of_draws)

    def quantiles(self, levels: Floats) -> Estimate:
        of_law = partial(analytic.quantiles, tol=self.settings.tol)
        return self._tabulated(levels) or self.order_statistic(of_law, order.quantiles, levels)


def _moment_without_draws(which: str, subject: Subject) -> Estimate | None:
    x, chosen = subject.x, subject.settings
    is_probability = which == "mean" and x.kind is Kind.EVENT
    if subject.given is not None:
        return conditioning.probability_ratio(x, subject.given, chosen) if is_probability else None
    if is_probability:
        return analytic.probability(x, chosen.method, chosen.tol)
    if isinstance(x, Compound) and not x.stand_ins:
        return _compound_moment(x, which, chosen)
    return analytic.moment(x, which, chosen.method, chosen.tol)


def _compound_moment(x: Compound, which: str, chosen: Settings) -> Estimate | None:
    """By Wald's identity and the law of total variance."""
    parts = [
        _moment_without_draws(each, Subject(part, chosen._replace(tol=None)))
        for each in (("mean",) if which == "mean" else ("mean", "var"))
        for part in (x.parents[0], x.term)
    ]
    if len(known := [each for each in parts if each is not None]) < len(parts):
        return None
    count, term, *variances = known
    found = count * variances[1] + variances[0] * term * term if variances else count * term
    if which == "std":
        found = found.square_root()
    return None if math.isnan(found.value) or found.error > (chosen.tol or math.inf) else found


def _moment_of_draws(which: str, subject: Subject) -> Estimate:
    if subject.given is None:
        return moments.moment(subject.simulation(), which)
    return conditioning.moment_given(subject.x, subject.given, which, subject.settings)


def labelled(estimate: Estimate, x: Variable) -> Estimate:
    """An answer about x, with the error NaN if x rests on a Laplace fit."""
    return Subject(x).labelled(estimate)


def listing_options(function: Call) -> Call:
    """Spells out `**options` in the function's signature, for help() and for completion."""
    signature, known = inspect.signature(function), dict(inspect.signature(settings).parameters)
    known["given"] = inspect.signature(Subject).parameters["given"]
    *own, options = signature.parameters.values()
    names = get_args(options.annotation)[0].__annotations__
    own += [known[name].replace(kind=options.KEYWORD_ONLY) for name in names]
    vars(function).update(__signature__=signature.replace(parameters=own), options=set(names))
    return function


def subject_for(caller: Callable[..., object], x: Quantity, options: RunOptions) -> Subject:
    """What a function that is `listing_options` was asked about."""
    if not options:
        return Subject(x)
    if not vars(caller)["options"].issuperset(options):
        unknown = min(set(options) - vars(caller)["options"])
        raise TypeError(f"{caller.__name__}() got an unexpected keyword argument {unknown!r}")
    given = options.pop("given", None)
    return Subject(x, settings(**options), given)  # type: ignore[misc]
