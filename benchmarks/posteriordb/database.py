"""The table of posteriors, and readers of their data and references."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

LONG_RUNS = Path(__file__).with_name("long_runs.json")
SAME_POSTERIOR = {
    "eight_schools-eight_schools_centered": "eight_schools-eight_schools_noncentered",
}


class Posterior(NamedTuple):
    build: Callable  # from the data to a Model
    derive: Callable  # from a fit and the data to what the reference holds beside the parameters


class Figure(NamedTuple):
    """One number of a reference."""

    entry: str  # such as "beta[2]", counted from 1
    statistic: str | float  # "mean", "mean_squared", or the level of a quantile
    value: float
    error: float


POSTERIORS: dict[str, Posterior] = {}


def posterior(*names, derive=lambda fit, d: {}):
    """Lists the decorated function as the model of these posteriors."""

    def register(build):
        POSTERIORS.update(dict.fromkeys(names, Posterior(build, derive)))
        return build

    return register


def read_data(clone, name):
    """The data of a posterior, with each list as an array. Its indices count from 1."""
    path = Path(clone, "posterior_database/data/data", name.split("-")[0] + ".json.zip")
    with zipfile.ZipFile(path) as archive:
        fields = json.loads(archive.read(path.stem))
    return SimpleNamespace(
        **{key: np.array(x) if isinstance(x, list) else x for key, x in fields.items()}
    )


def read_reference(clone, name):
    """Who made the reference of a posterior, and its figures."""
    if run := json.loads(LONG_RUNS.read_text()).get(name):
        return "nutpie", [
            Figure(entry, level, value, error)
            for entry, (values, errors) in run["quantiles"].items()
            for level, value, error in zip(run["levels"], values, errors, strict=True)
        ]
    figures = []
    for statistic in "mean", "mean_squared":
        key = f"{statistic}_value"
        folder = Path(clone, "posterior_database/reference_posteriors/summary_statistics", key, key)
        table = json.loads((folder / f"{SAME_POSTERIOR.get(name, name)}.json").read_text())
        rows = zip(table["names"], table[key], table["mcse_mean"], strict=True)
        figures += [Figure(entry, statistic, value, error) for entry, value, error in rows]
    return "posteriordb", figures
