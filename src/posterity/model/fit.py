"""What every fit offers, whichever method made it."""

from __future__ import annotations

import html
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..distributions import Distribution
from ..errors import ComputationError, brief, holding_warnings
from ..estimate import Estimate
from ..graph import Variable
from ..graph.analysis import tails_of
from ..graph.arrays import Indexed, concatenate
from ..graph.expressions import Constant
from ..graph.identity import substitute
from ..graph.tails import UNKNOWN
from ..summaries import Summary, summary
from .discrete import posteriors
from .problem import Problem

if TYPE_CHECKING:
    from .model import Model

V = TypeVar("V", bound=Variable)


class Fit:
    """A model's posterior. ``fit[name]`` is a parameter, as a Variable on its own scale.

    Attributes
    ----------
    model : Model
    method : str
    log_evidence : Estimate
        The log of the integral of prior times likelihood.
    """

    method: str
    prints_evidence = True

    def __init__(
        self, model: Model, problem: Problem, joint: Variable, log_evidence: Estimate | None
    ) -> None:
        """`joint` holds the unconstrained coordinates, and has the shape (d,).

        A subclass that gives no `log_evidence` finds it on first use.
        """
        self.model, self.problem, self.joint = model, problem.freeze(), joint
        if log_evidence is not None:
            self.log_evidence = log_evidence

    @cached_property
    def _replacements(self) -> dict[Variable, Variable]:
        return self.problem.parameters.under(self.joint, posteriors(self.problem, self.joint))

    def evaluate(self, expression: V) -> V:
        """A copy of an expression in the model's unknowns, with this fit's in their place."""
        self[self.names[0]]  # which bounds the parameters' tails
        return substitute(expression, self._replacements)

    @cached_property
    def _parameters(self) -> dict[str, Variable]:
        variables = {x.name: self._replacements[x.value] for x in self.problem.parameters}
        for name, prior in self.problem.priors.items():
            variables[name].title = name
            if prior is None or self.method in ("laplace", "prior"):
                continue
            # Data make no tail heavier, except towards a scale of 0. Beside an improper prior they
            # may change the index of a power law.
            tails = tails_of(self.problem.prior.given[name] if prior.parents else prior).bounds()
            if self.problem.normalized or tails.tail_index == math.inf:
                variables[name].tail_bound = tails._replace(inverse=UNKNOWN)
        return variables

    @cached_property
    def _groups(self) -> Variable:
        return self.model.groups_from(self)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return self.problem.names

    def __getitem__(self, name: str) -> Variable:
        if name not in self._parameters:
            raise KeyError(f"{name!r} is not among the parameters, {list(self.names)}")
        return self._parameters[name]

    def predictive(self, rows: object = None, /, **covariates: object) -> Distribution:
        """The distribution of new data: the likelihood, with this fit's parameters.

        For a dict of data it is a dict of distributions.

        Parameters
        ----------
        rows : DataFrame or dict, optional
        **covariates
            Replace the model's covariates of the same names, with any number of rows. A table's
            columns match by name. A label that the fit has not seen is a new group, drawn from
            its prior.

        Examples
        --------
        >>> import posterity as po
        >>> model = po.Model({"b": po.Flat()}, lambda b, x: po.Normal(b * x, 1), [4], {"x": [2]})
        >>> po.mean(po.fit(model).predictive(x=[1, 5])).value.round(6).tolist()
        [2.0, 10.0]
        """
        self._require_support()
        predicted: Distribution = (
            self.model.predictive_from(self)
            if rows is None and not covariates
            else self.model.predictive_at(self, rows, covariates)
        )
        return predicted

    def groups(self) -> Variable:
        """Each group's own rate or effect, for the models of `posterity.models`."""
        self._require_support()
        return self._groups

    def population(self) -> Variable:
        """The rate or effect of a new group, another at each call; see `groups`."""
        self._require_support()
        return self.model.population_from(self)

    def summary(self, **options: Any) -> Summary:
        """A table of the parameters; the keywords are those of `posterity.summary`."""
        return summary(self, **options)

    def _require_support(self) -> None:
        """Raises if the parameters can leave their bounds."""

    def _notes(self) -> list[str]:
        return []

    def _report(self) -> tuple[Summary, list[str]]:
        """The table, and the lines below it. Printing warns of nothing, but explains each NaN."""
        with holding_warnings() as causes:
            table = self.summary(rng=0)
        evidence = [f"log evidence {self.log_evidence}"] if self.prints_evidence else []
        return table, ["; ".join([*evidence, *self._notes()]), *causes]

    def __repr__(self) -> str:
        table, lines = self._report()
        return "\n".join([repr(table), *lines])

    def _repr_html_(self) -> str:
        table, lines = self._report()
        return table._repr_html_() + "".join(f"<p>{html.escape(line)}</p>" for line in lines)


class PriorFit(Fit):
    """A model's parameters before any data: fresh copies of its priors."""

    method = "prior"

    def __init__(self, model: Model) -> None:
        self.model, self.problem = model, model.problem().freeze()
        self.log_evidence = Estimate(0.0, 0.0, "exact")

    @cached_property
    def _replacements(self) -> dict[Variable, Variable]:
        found: dict[Variable, Variable] = {}
        given = self.problem.prior.given
        for each in self.problem.parameters.parents_first:
            prior = self.problem.priors[each.name]
            value = substitute(given[each.name] if prior is None else prior, found)
            found[each.free] = substitute(each.unconstrain(value), found | {value: value})
            found[each.value] = value
        return found

    @cached_property
    def joint(self) -> Variable:  # type: ignore[override]
        parts = [self._replacements[each.free] for each in self.problem.parameters]
        return concatenate([Indexed(x, np.arange(x.size)) for x in parts])

    def groups(self) -> Variable:
        raise TypeError("before any data every group is a new one; use population()")


class ExactFit(Fit):
    """The posterior of a model whose parameters are all discrete, whichever method was asked."""

    method = "exact"

    def __init__(self, model: Model, problem: Problem) -> None:
        assert problem.combinations is not None
        total = float(problem.target(np.empty((0, 1)))[0])
        if total == -np.inf:
            raise ComputationError("the data are impossible at every value that the priors allow")
        log_evidence = Estimate(total, 0.0, self.method, len(problem.combinations))
        super().__init__(model, problem, Constant(np.empty(0)), log_evidence)


def require_fit(label: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(f"{label} must be a fit, such as po.fit(model), not {brief(fit)}")
