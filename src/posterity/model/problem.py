"""What a method, a fit or a plot may ask of a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._kernels.tape.tape import Tape
from .._kernels.tape.target import Callback, LowLevel, Summed, Target, Term
from .._typing import Floats
from ..distributions import Distribution
from ..graph import Variable, apply
from ..graph.operations import Smoothness, choose
from ..graph.passes import ancestry
from .functions import UserFunction
from .lowering import HoldsTapes
from .parameters import Guess
from .priors import Priors

# Rough nanoseconds a point of a term that is no tape, and of a function of one point at a time.
TERM_COST, SCALAR_FUNCTION_COST = 100.0, 1000.0


@dataclass(eq=False)
class Problem(HoldsTapes):
    """A posterior on the unconstrained space, and what is known about it beforehand.

    It pickles, if the model does.
    """

    prior: Priors
    compiled_terms: Callable[[], tuple[Term, ...]]  # terms do not pickle, so the model makes them
    functions: tuple[UserFunction, ...]  # the other terms of the log posterior
    guesses: Sequence[Guess]  # each coordinate's rough centre and spread
    normalized: bool  # whether the evidence is a probability of the data
    log_concave: bool  # if it is known to be, so that there is only one mode to look for
    black_box: bool  # whether it is a user's own formula, which may lose its digits far out
    # The centre and the sd to which the first coordinate narrows as the second goes to one end.
    funnel: Guess | None
    observed: Sequence[Distribution]  # the likelihood as the user wrote it
    factors: Sequence[Variable]

    def __post_init__(self) -> None:
        self.parameters, self.names = self.prior.parameters, self.prior.parameters.names
        self.priors, self.landmarks = self.prior.distributions, self.prior.landmarks
        self.combinations = self.prior.combinations
        # The discrete parameters are summed out, so their coordinates are not among these.
        self.coordinates = self.parameters.coordinates[: len(self.guesses)]

    @cached_property
    def unsummed(self) -> Target:
        """`target` at given values of the discrete parameters, less their tabulated log masses."""
        terms = (*self.compiled_terms(), *map(Callback, self.functions))
        return Target(self.parameters.coordinates, terms)

    @cached_property
    def target(self) -> Target:
        """The log posterior, with the Jacobian."""
        return self._summed(self.unsummed) if self.combinations else self.unsummed

    def without_jacobian(self, summed: bool = True) -> Target:
        """The log posterior of the natural values, still as a function of the coordinates."""
        first = 1 if self.parameters.log_jacobians else 0  # the transforms' term comes first
        target = Target(self.parameters.coordinates, self.unsummed.terms[first:], jacobian=False)
        return self._summed(target) if summed else target

    def _summed(self, target: Target) -> Target:
        if (each := self.combinations) is None:
            return target
        term = Summed(target.terms, len(self.coordinates), each.table, each.log_masses)
        return Target(self.coordinates, (term,), target.jacobian)

    def log_density(self, values: Mapping[str, Floats]) -> Floats:
        """Without the Jacobian, at each parameter's values, which have the points last."""
        if (each := self.combinations) is not None:
            # An impossible value becomes inf, which is out of bounds.
            allowed = {name: np.isin(values[name], own) for name, own in each.values.items()}
            values = {x: np.where(allowed.get(x, True), values[x], np.inf) for x in values}
        found = self.without_jacobian(summed=False).at_natural(self.parameters.flatten(values))
        return found if each is None else found + each.log_mass(values)

    def completed(self, natural: Sequence[float]) -> Sequence[float]:
        """The natural values of the coordinates, and then the likeliest discrete values there."""
        if (each := self.combinations) is None:
            return natural
        points = each.beside(np.array(natural, float).reshape(-1, 1))
        logs = self.without_jacobian(summed=False).at_natural(points) + each.log_masses
        return list(points[:, logs.argmax()])

    def log_priors(self) -> dict[str, Variable]:
        """Each parameter's log prior on its own scale; none for a model from a log density."""
        if self.black_box:
            return {}
        values = {x.names[0]: np.vectorize(x.function) for x in self.functions}
        applied = {name: apply(f, self.parameters[name].value) for name, f in values.items()}
        return self.prior.log_densities | applied

    @property
    def or_improper(self) -> str:
        """Goes before a fault in a message, if an improper posterior would explain it too."""
        return "" if self.normalized else "is improper, or "

    @property
    def calls_foreign_code(self) -> bool:
        """Whether the target calls a user's function, which may be slow or may change."""
        return any(
            term.calls_back if isinstance(term, Tape) else isinstance(term, Callback | LowLevel)
            for term in self.unsummed.terms
        )

    @property
    def is_hierarchical(self) -> bool:
        """Whether the prior of some vector depends on other parameters."""
        return any(x is not None and x.shape and x.parents for x in self.priors.values())

    @property
    def has_jumps(self) -> bool:
        """Whether the user's expressions compare or round a function of the coordinates."""
        priors = [prior for prior in self.priors.values() if prior is not None]
        return any(
            node.operation is not None
            and node.operation.smoothness is Smoothness.JUMPS
            and node.operation.function is not choose
            and any(source.is_continuous for source in ancestry(node.parents))
            for node in ancestry([*self.observed, *self.factors, *priors])
        )

    @property
    def cost(self) -> float:
        """A low estimate of the nanoseconds that one point of a batch takes."""
        scalar = sum(not function.vectorized for function in self.functions)
        each: float = scalar * SCALAR_FUNCTION_COST + sum(
            term.cost if isinstance(term, Tape) else TERM_COST for term in self.unsummed.terms
        )
        return each * len(self.combinations or (None,))

    def freeze(self) -> Problem:
        """The same problem on snapshots of the user's functions, for a finished fit to keep."""
        if not self.functions:
            return self
        return replace(self, functions=tuple(function.freeze() for function in self.functions))
