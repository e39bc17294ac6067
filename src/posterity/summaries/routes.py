"""Takes the first route that applies: a formula, quadrature, or Monte Carlo."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from .._inputs import common_shape
from .._kernels.random.stream import key_from
from .._labels import common_labels
from .._typing import Array, Floats
from ..distributions import Distribution
from ..distributions.compound import Compound
from ..distributions.conditional import conditional_moments
from ..errors import ComputationError, holding_warnings
from ..estimate import Estimate
from ..graph import Draws, Kind, Variable
from ..graph.analysis import tails_of
from ..graph.arrays import Indexed
from ..graph.batches import flat_positions
from ..graph.deferred import Deferred
from ..graph.passes import ancestry
from . import analytic
from .arguments import Quantity, RunOptions, as_event, as_quantity, settings
from .conditioning import COMMON, Condition
from .monte_carlo import moments, order
from .monte_carlo.simulation import FEW_ROWS, Found, Question, Settings, Simulation
from .parts import by_part, by_segment

DEFAULTS = Settings()


class Subject:
    """A Variable to summarise, how, and given what. Questions share the draws that they keep.

    Making one has each approximation that the Variable rests on check itself.
    """

    given: Condition | None = None
    is_stored = is_approximate = is_deferred = has_parts = False
    row_share = 1.0  # of its stored draws, that a condition has left
    _simulation: Simulation | None = None

    def __init__(
        self, x: Quantity, chosen: Settings = DEFAULTS, given: Quantity | Condition | None = None
    ) -> None:
        self.x = x = as_quantity(x)
        self.settings = chosen
        nodes: tuple[Variable, ...] = (x,)
        if given is not None:
            self.given = given = condition_of(given, chosen)
            self.settings, nodes = chosen._replace(rng=given.settings.rng), (x, given.event)
            if given.event.shape:
                named = {"x": x, "given": given.event}
                places = np.broadcast_to(flat_positions(x.shape), common_shape(named))
                self.x, self.has_parts = Indexed(x, places, common_labels(named)), True
            elif (plain := given.remove_from(x)) is not None:
                self.x, self.given, nodes = plain, None, (plain,)
                self.row_share = 1.0 if plain is x else given.row_share
        for node in ancestry(nodes) if x.parents or given else nodes:
            if node.is_random:
                self.is_stored |= node.is_stored
                if node.is_deferred:
                    self.is_deferred = self.has_parts = True
            if node.is_approximate:
                self.is_approximate = True
                node.check_approximation()

    def simulation(self) -> Simulation:
        # To reach a tolerance, each question needs its own number of draws.
        if self._simulation is None or self.settings.tol is not None:
            if self.given is None:
                self._simulation = Simulation(self.x, self.settings)
            elif shape := self.given.event.shape:
                raise ValueError(f"given has shape {shape}; pick one entry of it")
            else:
                self._simulation = self.given.simulation(self.x, self.settings)
        return self._simulation

    def labelled(self, estimate: Estimate) -> Estimate:
        """An answer about a Laplace fit is off by an unknown amount, however it was computed."""
        if self.is_approximate:
            return replace(estimate, error=math.nan, method="laplace")
        return estimate

    def moment(self, which: str, is_whole: bool = True) -> Estimate:
        """The "mean", "var" or "std". A part of another moment is not split again."""
        x, given, chosen = self.x, self.given, self.settings
        if self.has_parts:
            found = self._tabulated(which) or self._in_one_run(which)
            return found or self._by_parts(lambda part: part.moment(which))
        found = self._without_draws(_analytic_moment, self, which)
        if found is None and given is not None:
            found = given.moment(x, which, chosen.tol)
        elif found is None and is_whole and x.parents and isinstance(x, Distribution):
            found = _moment_given_parameters(x, which, chosen)
        return self.labelled(found or moments.moment(self.simulation(), which))

    def _in_one_run(self, which: str) -> Estimate | None:
        """The moments given a batch of conditions, if they take draws and all hold often."""
        if self.is_deferred or self.given is None or not self.x.size:
            return None
        with suppress(ComputationError):  # which may concern only some entries
            first = Subject(Indexed(self.x, np.array(0)), self.settings, self.given.entry(0))
            takes_draws = first.given and not first._without_draws(_analytic_moment, first, which)
            if takes_draws and self.given.least_share >= COMMON:
                return self.labelled(self.given.moment(self.x, which, self.settings.tol))
        return None

    def order_statistic(
        self,
        without_draws: Callable[[Variable, Question, str], Estimate | None],
        from_draws: Callable[[Simulation, Question], Found],
        question: Question,
    ) -> Estimate:
        """From `without_draws(x, question, method)`, or else `from_draws(simulation, question)`."""
        if self.has_parts:
            return self._by_parts(
                lambda part: part.order_statistic(without_draws, from_draws, question)
            )

        found = self._without_draws(
            lambda: None if self.given else without_draws(self.x, question, self.settings.method)
        )
        return self.labelled(found or self.simulation().answer(from_draws, question))

    def quantiles(self, levels: Floats) -> Estimate:
        if self.has_parts and (found := self._tabulated(levels)):
            return found
        of_law = partial(analytic.quantiles, tol=self.settings.tol)
        return self.order_statistic(of_law, order.quantiles, levels)

    def _without_draws(self, route: Callable[..., Estimate | None], *of: object) -> Estimate | None:
        """The route's answer, or None if there is none and the method allows Monte Carlo."""
        found, method = None, self.settings.method
        if not (self.is_stored or method == "monte-carlo"):
            found = route(*of)
        if found is None and method in ("exact", "quadrature"):
            raise ValueError(
                f"method = {method!r} does not serve this question about {self.x!r}; use "
                "'auto', which goes on to Monte Carlo"
            )
        return found

    def _by_parts(self, ask: Callable[[Subject], Estimate]) -> Estimate:
        """Asks about each segment of a fit, or about each entry of a batch of conditions."""
        given = self.given
        if self.is_deferred or given is None:
            chosen = self.settings._replace(rng=key_from(self.settings.rng), progress=False)
            outputs = [self.x] if given is None else [self.x, given.event]
            return by_segment(outputs, lambda x, given=None: ask(Subject(x, chosen, given)))

        def ask_entry(place: int, entries: Array) -> tuple[Estimate, int]:
            x = Indexed(self.x, entries.squeeze())
            return ask(Subject(x, self.settings, given.entry(place))), x.ndim

        owners = np.broadcast_to(flat_positions(given.event.shape), self.x.shape)
        return by_part(owners, given.event.size, ask_entry, "given has no entries")

    def _tabulated(self, question: str | Floats) -> Estimate | None:
        """What a fit by segment has kept about its parameters themselves."""
        x, chosen = self.x, self.settings
        is_plain = self.given is None and chosen.tol is None and chosen.method == "auto"
        if is_plain and isinstance(x, Indexed) and isinstance(whole := x.parents[0], Deferred):
            return whole.tabulated(x.positions, question)
        return None


def condition_of(given: Quantity | Condition, chosen: Settings) -> Condition:
    """Its seed is fixed, since conditioning takes several passes over the same draws."""
    if isinstance(given, Condition):
        return given
    return Condition(as_event("given", given), chosen._replace(rng=key_from(chosen.rng)))


def _analytic_moment(subject: Subject, which: str) -> Estimate | None:
    x, method, tol = subject.x, subject.settings.method, subject.settings.tol
    is_probability = which == "mean" and x.kind is Kind.EVENT
    if subject.given is not None:
        return subject.given.probability(x, method, tol) if is_probability else None
    if is_probability:
        return analytic.probability(x, method, tol)
    if isinstance(x, Compound) and not x.stand_ins:
        return _compound_moment(x, which, method, tol)
    return analytic.moment(x, which, method, tol)


def _moment_given_parameters(x: Distribution, which: str, chosen: Settings) -> Estimate | None:
    """By the laws of total expectation and total variance, without drawing from x itself.

    None if its moments have no formula or are not finite, or its parameters have few stored rows.
    """
    has_few = any(isinstance(n, Draws) and n.effective_rows < FEW_ROWS for n in ancestry((x,)))
    if chosen.method != "auto" or x.event_shape or has_few:
        return None
    order = 1 if which == "mean" else 2
    if (given := conditional_moments(x, order)) is None or tails_of(x).infinite_moment(order):
        return None
    parts = zip(given, ("var", "mean")[-order:], strict=True)
    found, loose = Estimate(np.zeros(x.shape), 0.0, "exact"), chosen._replace(tol=None)
    with holding_warnings() as held, suppress(ComputationError):
        found = sum((Subject(part, loose).moment(own, False) for part, own in parts), found)
        found = found.within(*moments.possible(False, which))
        found = found.square_root() if which == "std" else found
        if found.evaluations and not (held or np.any(found.error > (chosen.tol or math.inf))):
            return found
    return None


def _compound_moment(x: Compound, which: str, method: str, tol: float | None) -> Estimate | None:
    """By Wald's identity and the law of total variance."""
    parts = [
        _analytic_moment(Subject(part, Settings(method=method)), each)
        for each in (("mean",) if which == "mean" else ("mean", "var"))
        for part in (x.parents[0], x.term)
    ]
    if len(known := [each for each in parts if each is not None]) < len(parts):
        return None
    count, term, *variances = known
    found = count * variances[1] + variances[0] * term * term if variances else count * term
    if which == "std":
        found = found.square_root()
    fails = np.isnan(found.value) | (found.error > (tol or math.inf))
    return None if np.shape(found.value) != x.shape or fails.any() else found


def subject_for(caller: Callable[..., object], x: Quantity, options: RunOptions) -> Subject:
    """What a function that is `listing_options` was asked about."""
    if not options:
        return Subject(x)
    if not vars(caller)["options"].issuperset(options):
        unknown = min(set(options) - vars(caller)["options"])
        raise TypeError(f"{caller.__name__}() got an unexpected keyword argument {unknown!r}")
    given = options.pop("given", None)
    return Subject(x, settings(**options), given)  # type: ignore[misc]
