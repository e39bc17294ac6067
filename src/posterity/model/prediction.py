"""A likelihood under a fit: at new covariates, for new groups, and at each observation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import numbers
from .._kernels.distributions import likelihoods
from .._labels import UnknownLabelsError, as_axis, labels_of
from .._snapshot import Snapshot
from ..distributions import Distribution
from ..distributions.censored import Censored
from ..graph import Block, Variable
from ..graph.arrays import Indexed, Reduced
from ..graph.batches import flat_positions
from ..graph.expressions import Constant, kernel, where
from ..graph.passes import ancestry, rebuild
from ..graph.plan import NO_KEY
from .data import Data, read_covariates, replacing

if TYPE_CHECKING:
    from .fit import Fit


class Predictor:
    """A copy of the likelihood's function, the parameters that it takes, and its covariates."""

    def __init__(
        self,
        function: Callable[..., object],
        names: list[str],
        covariates: dict[str, object],
        columns: Iterable[str],
    ) -> None:
        """`columns` names all the model's covariates, whether or not the function takes them."""
        self.function, self.names, self.covariates = Snapshot(function), names, covariates
        self.columns = set(columns)

    def __call__(self, fit: Fit, rows: object, named: Mapping[str, object]) -> Any:
        """What the function returns. Columns of `rows` that are no covariates are ignored."""
        given = read_covariates(rows, ()) | dict(named)
        new = {x: replacing(x, given[x], old) for x, old in self.covariates.items() if x in given}
        if (unknown := [x for x in named if x not in self.columns]) or not new:
            raise no_such_covariates(self.covariates, unknown)
        arguments = {name: fit[name] for name in self.names}
        while True:
            try:
                returned = self.function.value(**arguments | self.covariates | new)
                break
            except UnknownLabelsError as lacking:
                extended = {
                    name: _with_new_groups(x, fit.evaluate(prior), lacking.labels)
                    for name, x in arguments.items()
                    if _first_labels(x) == lacking.axis.tolist()
                    and (prior := fit.problem.priors[name]) is not None
                    and prior.is_iid
                }
                if not extended:
                    raise
                arguments |= extended
            except ValueError as error:
                error.add_note(
                    f"predictive replaced {list(new)} of the covariates {list(self.covariates)}; "
                    "every array that has a row for each observation must be among those replaced"
                )
                raise
        changed = new | {name: x for name, x in arguments.items() if x is not fit[name]}
        results = returned.values() if isinstance(returned, dict) else [returned]
        _require_no_totals([x for x in results if isinstance(x, Variable)], changed)
        return returned


def no_such_covariates(known: Iterable[str], unknown: list[str]) -> TypeError:
    return TypeError(
        f"predictive replaces the covariates that the likelihood takes, {list(known)}, but got "
        f"{unknown or 'none of them'}; give the Model covariates={{...}}, and let its likelihood "
        "take them by name"
    )


def _first_labels(x: Variable) -> list[object] | None:
    axis = next(iter(labels_of(x)), None)
    return None if axis is None else list(axis.tolist())


def _with_new_groups(seen: Variable, prior: Distribution, labels: list[object]) -> Variable:
    """It is built entry by entry, so that a question draws only the groups that it reads."""
    fresh = prior.broadcast_to((len(labels), *seen.shape[1:])).replaced(labels=())
    rows = np.arange(-seen.shape[0], len(labels))
    is_new = (rows >= 0).reshape(-1, *(1,) * (seen.ndim - 1))
    joined = where(is_new, fresh[rows.clip(min=0)], seen[rows.clip(max=-1)])
    axis = as_axis("the labels", [*(_first_labels(seen) or ()), *labels])
    return joined.replaced(labels=(axis, *labels_of(seen)[1:]))


def _require_no_totals(results: list[Variable], changed: Mapping[str, object]) -> None:
    """A mean over new rows or groups, as in centring, is not the one that was fitted."""
    for total in (x for x in ancestry(results) if isinstance(x, Reduced) and 0 in x.axes):
        sources = set(ancestry(total.parents))
        for name, x in changed.items():
            if not isinstance(x, Variable) or x not in sources:
                continue
            is_known = not any(source.is_random for source in sources)
            if x.shape[:1] == total.parents[0].shape[:1] and (is_known or x.parents):
                raise ValueError(
                    f"the likelihood takes a sum, mean or extreme over the rows of {name}, which "
                    "new rows would change; work that number out before the model is built"
                )


@np.errstate(all="ignore")
def with_known_folded(observed: Distribution) -> Distribution:
    """Works out whatever depends on covariates alone, so that families see it as numbers."""
    block = Block(NO_KEY, 1, {}, 1)

    def fold(node: Variable, parents: tuple[Variable, ...]) -> Variable:
        if node.is_random or not parents or not all(isinstance(x, Constant) for x in parents):
            return node.with_parents(parents)
        drawn = node.draw_block(block, *(parent.draw_block(block) for parent in parents))
        values = np.broadcast_to(drawn, (*node.shape, 1))[..., 0].astype(float)
        return Constant(values if node.shape else float(values), node.labels)

    folded = observed.replaced(parents=tuple(rebuild(observed.parents, fold)))
    for (name, domain, _), value in zip(folded.form.parameters, folded.arguments, strict=True):
        if not isinstance(value, Variable):
            numbers(name, value, domain)
    return folded


def pointwise_log_likelihood(predicted: Distribution, data: Data) -> Variable:
    """That of each observation. Censored values that share an interval get an entry each."""
    if not isinstance(data, Censored):
        density: Variable = predicted.log_density(data)
        return density
    ends = data.lower, data.upper
    below, above = ([tail(end) for end in ends] for tail in (predicted.logcdf, predicted.logsf))
    terms = kernel(likelihoods.log_between, *below, *above)
    terms = where(data.upper == np.inf, above[0], terms)
    terms = where(data.lower == data.upper, predicted.log_density(data.lower), terms)
    if np.all(data.counts == 1):
        return terms
    return Indexed(terms, flat_positions(terms.shape).repeat(data.counts.astype(int).ravel()))
