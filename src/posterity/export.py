"""Fits as other libraries hold them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ._inputs import draw_count
from ._labels import Labels, labels_for, labels_of
from ._typing import Array, Floats, Rng
from .distributions.censored import Censored
from .errors import ComputationError, ignoring_underflow
from .graph.plan import Plan, sample_jointly
from .model.data import ONLY
from .model.fit import Fit, require_fit
from .model.prediction import pointwise_log_likelihood
from .summaries.routes import Subject

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

OPTIONAL = ("log_likelihood", "log_prior", "posterior_predictive")  # left out if they are too large
DRAWN = ("posterior", *OPTIONAL)
GROUPS = (*DRAWN, "observed_data", "sample_stats")
DRAWS, CHAINS = 4000, 4
MOST_VALUES = 10**8  # of a group that was not asked for by name
MOST_REPEATS = 0.03  # the share by which repeated rows may raise the variance of a mean

Group = dict[str, tuple[Any, Labels]]  # each name's Variable or array, and its labels


def _most_without_repeats(weights: Floats, wanted: int) -> int:
    """The most draws, up to those wanted, that systematic resampling gives with few repeats."""
    while True:
        expected = wanted * weights[weights * wanted > 1]
        whole = np.floor(expected)
        if whole @ (2 * expected - whole - 1) <= MOST_REPEATS * wanted:  # the mean of n (n - 1)
            return wanted
        wanted = int(0.9 * wanted)


def _rows(fit: Fit, draws: int | None, chains: int, generator: np.random.Generator) -> Array | None:
    """Which of the fit's own draws to export, as (chains, draws a chain), if it matters."""
    plan = Plan([] if hasattr(fit, "segment") else [fit.joint])
    if own := getattr(fit, "chains", 0):
        rows = np.arange(plan.tables[0].rows).reshape(own, -1)
        return rows[:, : draws and math.ceil(draws / own)]
    if plan.weights is None:
        return None
    count = chains * max(_most_without_repeats(plan.weights, draws or DRAWS) // chains, 1)
    tickets = (generator.permutation(count) + generator.random()) / count
    return np.searchsorted(np.cumsum(plan.weights)[:-1], tickets).reshape(chains, -1)


def _groups_of(fit: Fit) -> dict[str, Group]:
    """All that the model has."""
    model, found = fit.model, {name: Group() for name in GROUPS}
    for name in fit.names:
        x = Subject(fit[name]).x  # a Laplace fit checks itself
        found["posterior"][name] = x, labels_of(x)
    if hasattr(fit, "segment"):  # the other groups are those of each segment's own fit
        return found
    for name, x in fit.problem.log_priors().items():
        found["log_prior"][name] = fit.evaluate(x), found["posterior"][name][1][: x.ndim]
    for number, x in enumerate(map(fit.evaluate, fit.problem.factors)):
        found["log_likelihood"][f"factor{number or ''}"] = x, labels_of(x)
    predicted: Any = None
    with suppress(TypeError, ValueError, ComputationError):  # not every fit can predict
        predicted = fit.predictive()
    data_sets = model.data if isinstance(model.data, dict) else {ONLY: model.data}
    for key, data in data_sets.items():
        if data is None:
            continue
        name = "data" if key == ONLY else str(key)
        x = predicted[key] if isinstance(predicted, dict) else predicted
        labels = labels_for(data.shape, model.data_labels.get(key) or labels_of(x))
        if isinstance(data, Censored):
            parts = {f"{name}_{part}": getattr(data, part) for part in ("lower", "upper", "counts")}
        else:
            parts = {name: data.astype(np.int64) if x is not None and x.is_count else data}
        found["observed_data"] |= {part: (np.array(own), labels) for part, own in parts.items()}
        if x is not None:
            found["posterior_predictive"][name] = x.broadcast_to(data.shape), labels
            terms = pointwise_log_likelihood(x, data)
            found["log_likelihood"][name] = terms, labels_for(terms.shape, labels[: terms.ndim])
    return found


def _dataset(group: Group, sample_dims: list[str], method: str) -> Dataset:
    """Adds underscores to any name that is also a dimension's, as xarray would drop it."""
    from arviz_base import generate_dims_coords, make_attrs  # optional
    from xarray import Dataset

    taken = {"chain", "draw"}
    taken |= {f"{name}_dim_{axis}" for name, (x, _) in group.items() for axis in range(x.ndim)}
    values, coords = {}, {}
    for name, (x, labels) in group.items():
        own = name.replace("/", "_")  # in a DataTree, a slash parts the groups
        while own in taken or own in values or (own != name and own in group):
            own += "_"
        named = {}
        for place, axis in enumerate(labels):
            if axis is not None and len(set(listed := axis.tolist())) == len(axis):
                # A file holds only numbers, or only strings, along an axis.
                are_numbers = all(isinstance(label, int | float) for label in listed)
                named[f"{own}_dim_{place}"] = listed if are_numbers else list(map(str, listed))
        dims, own_coords = generate_dims_coords(x.shape, own, sample_dims, named)
        values[own] = dims, x
        coords.update(own_coords)
    # ArviZ's dict_to_dataset would index and align each variable alone, which is most of the time.
    return Dataset(values, coords, make_attrs({"inference_library": "posterity", "method": method}))


@ignoring_underflow
def to_arviz(
    fit: Fit,
    *,
    groups: Iterable[str] | None = None,
    draws: int | None = None,
    chains: int = CHAINS,
    rng: Rng = None,
) -> DataTree:
    """A fit as an ArviZ DataTree, with its labels (needs the `arviz` extra).

    A parameter named like a dimension gets an underscore: ``draw`` becomes ``draw_``.

    Parameters
    ----------
    fit : fit
    groups : sequence of str, optional
        Any of ``posterior``, ``log_likelihood``, ``log_prior``, ``posterior_predictive``,
        ``observed_data`` and ``sample_stats``. By default, all that the fit has, but for those of
        over 10⁸ values.
    draws : int, optional
        How many in all: 4,000 by default, or all those of Markov chains, as they ran. An importance
        fit's weighted draws are resampled, and give no more than they can with few repeats, since
        ArviZ takes every draw at face value.
    chains : int
        Independent draws are dealt into this many chains, since ArviZ's diagnostics need several.
    rng : int, numpy.random.Generator or None

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(8, p), data=[6, 7])
    >>> po.to_arviz(po.fit(model), rng=1).log_likelihood["data"].shape
    (4, 1000, 2)
    """
    from xarray import DataTree  # optional

    require_fit("fit", fit)
    chains, generator = draw_count("chains", chains), np.random.default_rng(rng)
    draws = None if draws is None else draw_count("draws", draws, chains)
    rows = _rows(fit, draws, chains, generator)
    size = (chains, max((draws or DRAWS) // chains, 1)) if rows is None else rows.shape
    found = _groups_of(fit)
    for name, values in getattr(fit, "sample_stats", {}).items():
        found["sample_stats"][name] = values.ravel()[rows], ()
    present = [name for name, group in found.items() if group]
    if groups is None:
        most = MOST_VALUES / math.prod(size)
        wide = [x for x in OPTIONAL if sum(each.size for each, _ in found[x].values()) > most]
        groups = [name for name in present if name not in wide]
    wanted = {x: found.get(x, {}) for x in ([groups] if isinstance(groups, str) else groups)}
    if missing := [name for name in wanted if name not in present]:
        raise ValueError(f"groups has {missing[0]!r}, but this fit has {present}")
    members = [(wanted[x], name) for x in wanted if x in DRAWN for name in wanted[x]]
    outputs = [group[name][0] for group, name in members]
    drawn = sample_jointly(outputs, size, generator, None, rows=rows)
    for (group, name), values in zip(members, drawn, strict=True):
        group[name] = values, group[name][1]
    datasets = {
        name: _dataset(group, [] if name == "observed_data" else ["chain", "draw"], fit.method)
        for name, group in wanted.items()
    }
    return DataTree.from_dict(datasets)
