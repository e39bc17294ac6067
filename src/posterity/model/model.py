"""The Model class."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import LowLevelCallable

from .._inputs import common_shape, require_memory
from .._kernels.tape.tape import Tape
from .._kernels.tape.target import LowLevel, Term
from .._labels import Labels, labels_of
from .._typing import Array, Floats, Numbers, Numeric
from ..distributions.derived import as_distribution
from ..errors import brief, ignoring_underflow
from ..graph import Variable
from .coordinates import checked_bounds
from .data import ONLY, Data, Observations, read_covariates, read_data, same_observations
from .fit import Fit, PriorFit
from .functions import UserFunction
from .likelihood import Likelihood
from .lowering import HoldsTapes, Lowering
from .parameters import Guess
from .prediction import Predictor, no_such_covariates, with_known_folded
from .priors import Formula, Prior, Priors, read_priors
from .problem import Problem


class Model(HoldsTapes):
    """Priors, a likelihood and data. Bounds, transforms and starting points follow from the priors.

    Parameters
    ----------
    priors : dict
        A continuous distribution of any shape, or a discrete one of a single number, for each
        parameter, by name. A prior may take other priors of the dict as its parameters; otherwise
        they are independent.
    likelihood : callable
        Called once, with the parameters and covariates that it names, as Variables. It returns the
        distribution of the data, whose shape broadcasts to theirs; entries are independent given
        the parameters. For a dict of data it returns a dict. A `Factor` needs no data.
    data : array_like, Censored or dict
    covariates : dict or DataFrame, optional

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    >>> round(model.log_density(p=0.8), 4)
    -1.4012
    """

    # A ready-made model calls `_adopt` with its Priors, sets `data` and `exposure`, and overrides
    # `_likelihood_terms` and the `*_from` methods. It may then set `_guesses`, `_funnel` and
    # `_normalized`.
    data: Data | dict[str, Data] | None = None
    data_labels: Mapping[str, Labels] = {}  # of the axes of each data set
    exposure: Floats | None = None  # the trials, exposure or standard error of each of the data
    predictor: Predictor | None = None  # if the likelihood takes covariates
    _funnel: Guess | None = None  # see Problem
    _likelihood: Likelihood | None = None
    _functions: tuple[UserFunction, ...] = ()  # beside the priors'
    _is_black_box = False

    @ignoring_underflow
    def __init__(
        self,
        priors: Mapping[str, Prior],
        likelihood: Callable[..., object],
        data: object = None,
        covariates: object = None,
    ) -> None:
        read, (sets, labelled) = read_priors(_by_name("priors", priors)), read_data(data)
        self.data_labels = {name: labels_of(each) for name, each in labelled.items()}
        named = read_covariates(covariates, read.parameters.names)
        written, self.predictor = Likelihood.from_function(
            likelihood, read.parameters, named, sets, labelled
        )
        self._observe(read, written)
        self.compiled_terms()

    def _observe(self, priors: Priors, likelihood: Likelihood) -> None:
        """Adopts both, within any bounds that the data set on the parameters."""
        self._as_written = priors, likelihood
        if narrowed := likelihood.implied_bounds():
            priors = Priors(priors.given, narrowed)
            likelihood = likelihood.over(priors.parameters)
        self._adopt(priors)
        self._likelihood, self.data = likelihood, likelihood.data.get(ONLY, likelihood.data or None)

    def splitter(self, count: int) -> Callable[[Array], Model]:
        """A function that gives the model of some of its `count` rows alone."""
        if self._likelihood is None:
            raise TypeError("by needs a model of rows of data: po.Model(priors, likelihood, data)")
        priors, of_rows = self._as_written[0], self._as_written[1].splitter(count)

        def split(rows: Array) -> Model:
            part = object.__new__(type(self))
            part._observe(priors, of_rows(rows))
            return part

        return split

    def _adopt(self, priors: Priors) -> None:
        self._priors, self._parameters = priors, priors.parameters
        self._coordinates, self._guesses = self._parameters.coordinates, self._parameters.guesses[:]
        self._normalized = priors.normalized

    @staticmethod
    def from_log_density(
        f: object,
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
        return self._parameters.names

    @ignoring_underflow
    def log_density(self, /, **parameters: Numeric) -> Numbers:
        """The log prior plus the log likelihood, with their constants and without any Jacobian.

        Arrays of points broadcast; a parameter's own axes come last. It is ``-inf`` outside the
        parameters' bounds, and on a bound where the formula has no value.

        Examples
        --------
        >>> import posterity as po
        >>> model = po.Model({"b": po.Normal(0, 1).iid(2)}, lambda b: po.Normal(b, 1), [0, 0])
        >>> model.log_density(b=[[0, 0], [1, 0]]).round(3).tolist()
        [-3.676, -4.676]
        """
        if parameters.keys() != set(self.names):
            raise TypeError(f"log_density needs {list(self.names)}, but got {list(parameters)}")
        given = {each.name: each.read(parameters[each.name]) for each in self._parameters}
        shape = common_shape({name: values[..., 0] for name, values in given.items()})
        count = math.prod(shape)
        require_memory(count * (2 * len(self._coordinates) + 1), "the log density at these points")
        for each in self._parameters:
            table = np.broadcast_to(given[each.name], (*shape, size := each.value.size))
            given[each.name] = table.reshape(count, size).T.reshape(*each.shape, count)
        result = self.problem().log_density(given)
        return result.reshape(shape) if shape else float(result[0])

    def problem(self) -> Problem:
        """What the methods of inference work on. Each fit asks for it once."""
        written = self._likelihood
        return Problem(
            self._priors,
            self.compiled_terms,
            tuple(map(copy.copy, (*self._priors.functions, *self._functions))),
            self._guesses,
            self._normalized,
            self._compiled[1],
            self._is_black_box,
            self._funnel,
            list(written.observed.values()) if written else [],
            written.factors if written else [],
        )

    def compiled_terms(self) -> tuple[Term, ...]:
        """The terms of the log posterior that hold no function of the user's."""
        return self._compiled[0]

    @cached_property
    def _compiled(self) -> tuple[tuple[Term, ...], bool]:
        """The terms, and whether their sum is known to be concave."""
        priors = self._priors
        if self._likelihood is None:
            return (*priors.tapes, *self._likelihood_terms()), False
        code = Lowering(self._likelihood.summands(priors.bounds), self._parameters)
        # With its own tape, a prior keeps its lanes along the points whatever suits the rows.
        return (*priors.tapes, Tape(code)), code.is_concave and priors.is_log_concave

    def _likelihood_terms(self) -> list[Term]:
        raise NotImplementedError

    def same_data(self, other: Model) -> bool:
        """Whether both are models of the same data, in any order, as far as can be told.

        Counts out of different numbers of trials, or over different exposures, are not the same.

        Examples
        --------
        >>> import posterity as po
        >>> def coin(n):
        ...     return po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(n, p), 3)
        >>> coin(10).same_data(coin(10)), coin(10).same_data(coin(100))
        (True, False)
        """
        return same_observations(self._observations(), other._observations())

    def _observations(self) -> Observations:
        if self._likelihood is not None:
            return self._likelihood.observations()
        return {ONLY: (self.data, self.exposure)} if isinstance(self.data, np.ndarray) else {}

    def prior(self) -> Fit:
        """A fit without the data, whose `predictive` serves prior predictive checks.

        Examples
        --------
        >>> import posterity as po
        >>> model = po.Model({"p": po.Beta(1, 3)}, lambda p: po.Binomial(16, p), data=13)
        >>> po.mean(model.prior().predictive()).value
        4.0
        """
        if self._is_black_box:
            raise TypeError("a model from a log density has no prior apart from its likelihood")
        return PriorFit(self)

    def _predicting(self) -> Likelihood:
        if self._likelihood is None:
            raise TypeError("a model from a log density has no likelihood to predict with")
        if not self._likelihood.observed:
            raise TypeError("a po.Factor is no distribution, so the model cannot predict new data")
        return self._likelihood

    def predictive_from(self, fit: Fit) -> Any:
        """The distribution of new data under a fit; a dict of them for a dict of data."""
        predicted = {name: fit.evaluate(x) for name, x in self._predicting().observed.items()}
        return predicted.get(ONLY, predicted)

    def predictive_at(self, fit: Fit, rows: object, named: Mapping[str, object]) -> Any:
        """The same at new covariates."""
        if self.predictor is None:
            raise no_such_covariates((), list(named))
        names, predicted = self._predicting().observed, {}
        returned = self.predictor(fit, rows, named)
        for name in names:
            found = as_distribution(returned if name == ONLY else returned[name])
            assert found is not None
            predicted[name] = with_known_folded(found)
        return predicted.get(ONLY, predicted)

    def groups_from(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have groups")

    def population_from(self, fit: Fit) -> Variable:
        raise TypeError("only the models of po.models have a population of groups")

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.names)}>"


class FunctionModel(Model):
    """A model from `Model.from_log_density`."""

    _is_black_box = True

    def __init__(self, f: object, bounds: Mapping[str, object], vectorized: bool, normalized: bool):
        flat = {}
        for name, pair in _by_name("bounds", bounds).items():
            if np.shape(pair) != (2,):
                raise ValueError(f"bounds[{name!r}] must be a pair (low, high), not {pair!r}")
            flat[name] = Formula(
                _zero, checked_bounds(f"bounds[{name!r}]", *pair), bool(normalized)
            )
        self._adopt(Priors(flat))
        if isinstance(f, LowLevelCallable):
            self._low_level = f
        else:
            self._functions = (UserFunction.of_all(f, self.names, vectorized),)
        self.compiled_terms()

    @cached_property
    def _compiled(self) -> tuple[tuple[Term, ...], bool]:
        return () if self._functions else (LowLevel(self._low_level),), False


def _zero(x: object) -> float:
    return 0.0


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a po.Model, not {brief(model)}")


def _by_name(label: str, given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"{label} must be a dict with an entry for each parameter's name")
    if not given:
        raise ValueError(f"{label} is empty; a model needs at least one parameter")
    return dict(given)
