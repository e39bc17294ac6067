"""Calls a model's likelihood again, at new covariates and for groups that a fit has not seen."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._labels import UnknownLabelsError, as_axis, labels_of
from .._snapshot import Snapshot
from ..distributions import Distribution
from ..graph import Variable
from ..graph.arrays import Reduced
from ..graph.dependence import ancestry
from ..graph.expressions import where
from .data import replacing


class Predictor:
    """A copy of the likelihood's function, the parameters that it takes, and its covariates."""

    def __init__(
        self, function: Callable[..., Any], names: list[str], covariates: dict[str, Any]
    ) -> None:
        self.function, self.names, self.covariates = Snapshot(function), names, covariates

    def __call__(
        self,
        given: Mapping[str, Any],
        values: Mapping[str, Variable],
        prior_of: Callable[[str], Distribution | None],
    ) -> Any:
        """What the function returns. `prior_of` gives a prior in terms of the fit's `values`."""
        new = {name: replacing(name, x, self.covariates[name]) for name, x in given.items()}
        arguments = {name: values[name] for name in self.names}
        while True:
            try:
                returned = self.function.value(**arguments | self.covariates | new)
                break
            except UnknownLabelsError as unknown:
                extended = {
                    name: _with_new_groups(x, prior, unknown.labels)
                    for name, x in arguments.items()
                    if _first_labels(x) == unknown.axis.tolist()
                    and (prior := prior_of(name)) is not None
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
        changed = new | {name: x for name, x in arguments.items() if x is not values[name]}
        results = returned.values() if isinstance(returned, dict) else [returned]
        _require_no_totals([x for x in results if isinstance(x, Variable)], changed)
        return returned


def _first_labels(x: Variable) -> list[Any] | None:
    axis = next(iter(labels_of(x)), None)
    return None if axis is None else list(axis.tolist())


def _with_new_groups(seen: Variable, prior: Distribution, labels: list[Any]) -> Variable:
    """It is built entry by entry, so that a question draws only the groups that it reads."""
    fresh = prior.broadcast_to((len(labels), *seen.shape[1:])).replaced(labels=())
    rows = np.arange(-seen.shape[0], len(labels))
    is_new = (rows >= 0).reshape(-1, *(1,) * (seen.ndim - 1))
    joined = where(is_new, fresh[rows.clip(min=0)], seen[rows.clip(max=-1)])
    axis = as_axis("the labels", [*(_first_labels(seen) or ()), *labels])
    return joined.replaced(labels=(axis, *labels_of(seen)[1:]))


def _require_no_totals(results: list[Variable], changed: Mapping[str, Any]) -> None:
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
