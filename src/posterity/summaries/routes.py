"""What every summary does first: check its arguments, and take the first route that applies."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from .._inputs import POSITIVE, draw_count, scalar
from .._kernels.random.stream import Key
from .._kernels.threads import worker_count
from .._typing import Rng
from ..estimate import Estimate
from ..graph import Draws, Variable, stack
from ..graph.dependence import ancestry
from .monte_carlo.simulation import Settings, Simulation

Method = Literal["auto", "exact", "quadrature", "monte-carlo"]
METHODS = get_args(Method)
DEFAULT_DRAWS = 100_000


def is_fit(x: Any) -> bool:
    return hasattr(type(x), "predictive")  # fits live in a layer above this one


def as_quantity(x: Any) -> Variable:
    """A Variable as it is, a list of them stacked, and an array as draws."""
    if isinstance(x, Variable):
        return x
    if isinstance(x, (list, tuple)) and x and isinstance(x[0], Variable):
        return stack(x)
    if is_fit(x):
        raise TypeError("a fit has several parameters; pick one with fit[name], or use po.summary")
    if not isinstance(x, np.ndarray) and np.isscalar(x):
        raise TypeError(f"{x!r} is not uncertain; give a Variable, or an array of draws")
    return Draws(x, _borrow=True)


def named_quantities(
    caller: str, unnamed: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Variable]:
    """Variables by name, from any mix of Variables, draws, dicts of them and fits."""
    pairs: list[tuple[str, Any]] = []
    for number, each in enumerate(unnamed, 1):
        if isinstance(each, Mapping):
            pairs += [(str(name), value) for name, value in each.items()]
        elif hasattr(type(each), "columns"):  # a pandas or Polars DataFrame
            pairs += [(str(name), each[name]) for name in each.columns]
        elif is_fit(each):
            pairs += [(name, each[name]) for name in each.names]
        else:
            pairs.append((f"x{number if len(unnamed) > 1 else ''}", each))
    found = {}
    for name, value in [*pairs, *named.items()]:
        if name in found:
            raise ValueError(f"{caller} was given two quantities named {name!r}")
        found[name] = as_quantity(value)
    if not found:
        raise TypeError(f"{caller} needs at least one Variable, dict of them or fit")
    return found


def settings(
    draws: int,
    rng: Key | Rng,
    workers: int | None,
    progress: bool,
    tol: float | None = None,
    executor: Executor | None = None,
) -> Settings:
    if workers is not None:
        worker_count(workers)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    tol = None if tol is None else scalar("tol", tol, POSITIVE)
    return Settings(draw_count("draws", draws, at_least=2), rng, workers, progress, tol, executor)


def _as_approximation(estimate: Estimate) -> Estimate:
    """An answer about a Laplace fit is off by an unknown amount, however well it was computed."""
    return replace(estimate, error=math.nan, method="laplace")


def labelled(estimate: Estimate, x: Variable) -> Estimate:
    approximate = any(node.is_approximate for node in ancestry((x,)))
    return _as_approximation(estimate) if approximate else estimate


class Subject:
    """A Variable to summarise, and how. Questions about it share the draws that they keep."""

    is_stored = is_approximate = False
    _simulation: Simulation | None = None

    def __init__(self, x: Variable, method: Method, chosen: Settings) -> None:
        if method not in METHODS:
            raise ValueError(f"method = {method!r} must be one of {', '.join(map(repr, METHODS))}")
        self.x, self.method, self.settings = x, method, chosen
        for node in ancestry((x,)) if x.parents else (x,):
            self.is_stored |= node.is_stored
            self.is_approximate |= node.is_approximate

    def answer(
        self,
        without_draws: Callable[[], Estimate | None],
        from_draws: Callable[..., Estimate],
        question: Any,
    ) -> Estimate:
        """The first of `without_draws()` and `from_draws(simulation, question)` that applies."""
        estimate = None if self.is_stored or self.method == "monte-carlo" else without_draws()
        if estimate is None:
            if self.method in ("exact", "quadrature"):
                raise ValueError(
                    f"method = {self.method!r} does not serve this question about {self.x!r}; use "
                    "'auto', which goes on to Monte Carlo"
                )
            # To reach a tolerance, each question needs its own number of draws.
            if self._simulation is None or self.settings.tol is not None:
                self._simulation = Simulation(self.x, self.settings)
            estimate = from_draws(self._simulation, question)
        return _as_approximation(estimate) if self.is_approximate else estimate
