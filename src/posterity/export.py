"""Fits as other libraries hold them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ._inputs import draw_count
from ._kernels.random.stream import key_from
from ._typing import Array, Floats, Rng
from .errors import ignoring_underflow
from .graph import Variable, sample
from .graph.layout import last_axis_first
from .graph.plan import Plan
from .inference.fit import Fit, require_fit
from .summaries.routes import Subject

if TYPE_CHECKING:
    from xarray import DataTree

DRAWS = 4000
CHAINS = 4
MOST_REPEATS = 0.03  # the share by which repeated rows may raise the variance of a mean


def _worth(weights: Floats, wanted: int) -> int:
    """The most draws, up to those wanted, that systematic resampling gives with few repeats."""
    while True:
        expected = wanted * weights[weights * wanted > 1]
        whole = np.floor(expected)
        if whole @ (2 * expected - whole - 1) <= MOST_REPEATS * wanted:  # the mean of n (n - 1)
            return wanted
        wanted = int(0.9 * wanted)


def _posterior(parameters: list[Variable], chains: int, draws: int, rng: Rng) -> list[Array]:
    """Draws of shape (chains, draws a chain, ...), each worth an independent one."""
    plan = Plan(parameters)
    if plan.weights is None:
        return list(sample(*parameters, size=(chains, draws // chains), rng=rng))
    count = chains * max(_worth(plan.weights, draws) // chains, 1)
    generator, (table,) = np.random.default_rng(rng), plan.tables
    tickets = (generator.permutation(count) + generator.random()) / count
    rows = table.at(np.searchsorted(np.cumsum(plan.weights)[:-1], tickets))
    drawn, _ = plan.draw(key_from(generator), count, {table.pairing: rows})
    return [last_axis_first(each).reshape(chains, -1, *each.shape[:-1]) for each in drawn]


def _exported_names(parameters: dict[str, Variable]) -> list[str]:
    """Adds underscores to any name that ArviZ gives to a dimension, as xarray would drop it."""
    taken = {"chain", "draw"}
    taken |= {f"{name}_dim_{axis}" for name, x in parameters.items() for axis in range(x.ndim)}
    names: list[str] = []
    for name in parameters:
        own = name.replace("/", "_")  # in a DataTree, a slash parts the groups
        while own in taken or own in names or (own != name and own in parameters):
            own += "_"
        names.append(own)
    return names


@ignoring_underflow
def to_arviz(fit: Fit, *, draws: int = DRAWS, chains: int = CHAINS, rng: Rng = None) -> DataTree:
    """Independent draws of a fit's parameters as an ArviZ DataTree (needs the `arviz` extra).

    A parameter named like a dimension gets an underscore: ``draw`` becomes ``draw_``.

    Parameters
    ----------
    fit : fit
    draws : int
        How many in all. An importance fit's weighted draws are resampled, and give no more than
        they can with few repeats, since ArviZ takes every draw at face value.
    chains : int
        The draws are dealt into this many chains, since ArviZ's diagnostics need several.
    rng : int, numpy.random.Generator or None

    Examples
    --------
    >>> import posterity as po
    >>> model = po.Model({"p": po.Beta(1, 1)}, lambda p: po.Binomial(16, p), data=13)
    >>> po.to_arviz(po.fit(model), rng=1).posterior["p"].shape
    (4, 1000)
    """
    from arviz_base import from_dict  # optional

    require_fit("fit", fit)
    chains = draw_count("chains", chains)
    draws = draw_count("draws", draws, at_least=chains)
    parameters = {name: Subject(fit[name]).x for name in fit.names}  # a Laplace fit checks itself
    values = _posterior(list(parameters.values()), chains, draws, rng)
    groups = {"posterior": dict(zip(_exported_names(parameters), values, strict=True))}
    if isinstance(fit.model.data, np.ndarray):
        groups["observed_data"] = {"data": fit.model.data}
    tree: DataTree = from_dict(groups)
    tree["posterior"].attrs.update(inference_library="posterity", method=fit.method)
    return tree
