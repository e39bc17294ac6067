"""Fits as other libraries hold them."""

from typing import Any

import numpy as np

from ._inputs import draw_count
from ._typing import Rng
from .graph import sample
from .graph.plan import Plan
from .inference.fit import Fit, require_fit

DRAWS = 4000
CHAINS = 4


def to_arviz(fit: Fit, *, draws: int = DRAWS, chains: int = CHAINS, rng: Rng = None) -> Any:
    """Independent draws of a fit's parameters as an ArviZ DataTree (needs the `arviz` extra).

    Parameters
    ----------
    fit : fit
    draws : int
        How many in all. An importance fit's weighted draws are resampled, and give no more than
        their effective number, since ArviZ takes every draw at face value.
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
    parameters = [fit[name] for name in fit.names]
    if (weights := Plan(parameters).weights) is not None:
        draws = min(draws, max(chains, int(1 / (weights @ weights))))
    values = sample(*parameters, size=(chains, draws // chains), rng=rng)
    groups = {"posterior": dict(zip(fit.names, values, strict=True))}
    if isinstance(fit.model.data, np.ndarray):
        groups["observed_data"] = {"data": fit.model.data}
    tree = from_dict(groups)
    tree["posterior"].attrs.update(inference_library="posterity", method=fit.method)
    return tree
