"""The Model class."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import ANY, broadcasts_to, common_shape, numbers, observations, require_memory
from .._kernels.tape.target import Target, Term
from .._typing import Numbers, Numeric
from ..distributions import Distribution
from ..distributions.censored import Censored
from ..distributions.likelihood.links import is_log_concave
from ..distributions.likelihood.summands import Likelihood
from ..distributions.likelihood.support import narrowed_by
from ..graph import Variable
from ..graph.dependence import ancestry
from ..graph.identity import substitute
from .coordinates import Coordinate, checked_bounds
from .functions import function_term
from .priors import Prior, Priors
from .problem import Problem
from .terms import Unknowns

if TYPE_CHECKING:
    from ..inference.fit import Fit


class Model:
    """Priors, a likelihood and data. Bounds, transforms and starting points follow from the priors.

    Parameters
    ----------
    priors : dict
        A scalar distribution or a `Density` for each parameter, by name. They are independent.
    likelihood : callable
        Called once, with each parameter as a Variable under its name. It returns the distribution
        of the data, whose shape broadcasts to theirs; entries are independent given the parameters.
    data : array_like or Censored

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    >>> round(model.log_density(p=0.8), 4)
    -1.4012
    """

    data: Any = None
    # The centre and the sd to which the first unconstrained coordinate narrows as the second goes
    # to one end, if the posterior is known to be such a funnel.
    _neck: tuple[float, float] | None = None
    _landmarks: Sequence[tuple[int, float]] = ()  # (row, u) at which there may be a narrow mode
    _log_concave = False  # if it is known to be, so that there is only one mode to look for

    def __init__(
        self, priors: Mapping[str, Prior], likelihood: Callable[..., Distribution], data: Any
    ) -> None:
        self._adopt(Priors(_by_name("priors", priors)))
        self.data = data if isinstance(data, Censored) else observations("data", data)
        self._observed = _call(likelihood, self._priors.unknowns)
        own, wanted = self._observed.shape, self.data.shape
        event = self._observed.event_shape
        if not broadcasts_to(own, wanted) or (event and event != wanted[-1:]):
            raise ValueError(
                f"the likelihood has shape {own}, which does not broadcast to the data's, {wanted}"
            )
        if narrowed := narrowed_by(self.data, self._observed, wide := self._priors.unknowns):
            self._adopt(Priors(priors, narrowed))
            self._observed = _with(self._observed, wide, self._priors.unknowns.variables)
        self._target()

    def _adopt(self, priors: Priors) -> None:
        self._priors = priors
        self._coordinates: tuple[Coordinate, ...] = priors.coordinates
        self._guesses: list[tuple[float, float]] = list(priors.guesses)
        self._landmarks = priors.landmarks
        self._normalized = priors.normalized  # whether the evidence is a probability of the data

    @staticmethod
    def from_log_density(
        f: Any,
        bounds: Mapping[str, tuple[Numeric, Numeric]],
        vectorized: bool = False,
        normalized: bool = False,
    ) -> Model:
        """The model whose log posterior is `f`, up to a constant.

        Parameters
        ----------
        f : callable or scipy.LowLevelCallable
            Takes the parameters on their own scales, in the order of `bounds` unless it names
            them all, and may return ``-inf``. Fits call it only strictly within the bounds. A
            LowLevelCallable has the signature ``double (int, double *, void *)``, and runs without
            Python.
        bounds : dict
            Each parameter's name and its ``(low, high)``, which may be infinite or None.
        vectorized : bool
            Whether `f` takes an array of values for each parameter, and returns one for each point.
        normalized : bool
            Whether `f` is a normalized log prior plus the whole log likelihood, as Bayes factors
            need.

        Examples
        --------
        >>> model = Model.from_log_density(lambda p: 13 * np.log(p * (1 - p)), {"p": (0, 1)})
        >>> model.names
        ('p',)
        """
        return FunctionModel(f, bounds, vectorized, normalized)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters, in the order that arrays such as a Laplace fit's `mode` have."""
        return tuple(coordinate.name for coordinate in self._coordinates)

    def log_density(self, /, **parameters: Numeric) -> Numbers:
        """The log prior plus the log likelihood, with their constants and without any Jacobian.

        Arrays of points broadcast. It is ``-inf`` outside the parameters' bounds, and on a bound
        where the formula has no value.
        """
        if parameters.keys() != set(self.names):
            raise TypeError(f"log_density needs {list(self.names)}, but got {list(parameters)}")
        given = {name: numbers(name, parameters[name], ANY) for name in self.names}
        shape = common_shape(given)
        require_memory(math.prod(shape) * (len(given) + 1), "the log density at these points")
        points = np.empty((len(given), *shape))
        for row, values in enumerate(given.values()):
            points[row] = values
        result = self._target().at_natural(points.reshape(len(given), -1))
        return result.reshape(shape) if shape else float(result[0])

    def problem(self) -> Problem:
        """What the methods of inference work on. Each fit asks for it once."""
        target = self._target()
        return Problem(
            target,
            self._coordinates,
            self._guesses,
            self._normalized,
            self._log_concave,
            isinstance(self, FunctionModel),
            self._landmarks,
            self._neck,
        )

    def _target(self) -> Target:
        """The log posterior in the unconstrained space, with the Jacobian."""
        return self._compiled

    @cached_property
    def _compiled(self) -> Target:
        return Target(self._coordinates, self._terms())

    def _terms(self) -> tuple[Term, ...]:
        return (*self._priors.terms, *self._likelihood_terms())

    def _likelihood_terms(self) -> list[Term]:
        unknowns = self._priors.unknowns
        summands = Likelihood(self._observed, unknowns).summands(self.data)
        self._log_concave = self._priors.all_normal and all(
            is_log_concave(summand.expression) for summand in summands
        )
        return [unknowns.term(summand) for summand in summands]

    def predictive_from(self, fit: Fit) -> Distribution:
        fitted = fit.unconstrained + tuple(fit[name] for name in self.names)
        return _with(self._observed, self._priors.unknowns, fitted)

    def groups_from(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have groups")

    def population_from(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have a population of groups")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.names)}>"


class FunctionModel(Model):
    def __init__(self, f: Any, bounds: Mapping[str, Any], vectorized: bool, normalized: bool):
        coordinates = []
        for name, pair in _by_name("bounds", bounds).items():
            if np.shape(pair) != (2,):
                raise ValueError(f"bounds[{name!r}] must be a pair (low, high), not {pair!r}")
            coordinates.append(Coordinate(name, *checked_bounds(f"bounds[{name!r}]", *pair)))
        self._coordinates = tuple(coordinates)
        self._guesses = [(0.0, 1.0)] * len(coordinates)
        self._function, self._vectorized, self._normalized = f, vectorized, bool(normalized)
        self._target()

    def _terms(self) -> tuple[Term, ...]:
        return (function_term(self._function, self.names, self._vectorized),)

    def predictive_from(self, fit: Fit) -> Distribution:
        raise TypeError("a model from a log density has no likelihood to predict with")


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a po.Model, not {model!r:.60}")


def _by_name(label: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"{label} must be a dict with an entry for each parameter's name")
    if not given:
        raise ValueError(f"{label} is empty; a model needs at least one parameter")
    if len(given) > 20:
        raise ValueError(f"a model has 1 to 20 parameters, but this has {len(given)}")
    return dict(given)


def _with(observed: Distribution, unknowns: Unknowns, others: tuple[Variable, ...]) -> Distribution:
    return substitute(observed, dict(zip(unknowns.variables, others, strict=True)))


def _call(likelihood: Callable[..., Distribution], unknowns: Unknowns) -> Distribution:
    if not callable(likelihood):
        raise TypeError(
            f"likelihood must be a function, such as `lambda p: po.Poisson(p)`, not {likelihood!r}"
        )
    named = {c.name: x for c, x in zip(unknowns.coordinates, unknowns.natural, strict=True)}
    try:
        observed = likelihood(**named)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:  # it came from within the function
            raise
        raise TypeError(f"likelihood must take the priors' names, {list(named)}: {error}") from None
    if not isinstance(observed, Distribution):
        raise TypeError(
            f"likelihood must return a distribution, such as po.Normal(mu, 1), not {observed!r:.60}"
        )
    if observed.law is not None:
        raise ValueError(f"the likelihood, {observed!r}, depends on none of the parameters")
    own = {observed, *unknowns.free}
    for node in ancestry((observed,)):
        if node.is_random and node not in own:
            raise ValueError(
                f"the likelihood depends on {node!r}, which is random but not a parameter; give it "
                "a prior, or use a family that integrates it out, such as po.NegativeBinomial"
            )
    return observed
