"""Small published data sets. Each is a dict of arrays with one entry for each observation."""

import numpy as np

from .._typing import Array

__all__ = ["cancer_mortality", "children_of_men", "rat_survival", "tumour_counts"]


def _whole_numbers(text: str) -> Array:
    return np.array(text.split(), dtype=np.int64)


def rat_survival() -> dict[str, Array]:
    """``times``: the weeks that each of 20 irradiated rats survived.

    From Lawless, *Statistical Models and Methods for Lifetime Data*.

    Examples
    --------
    >>> len(rat_survival()["times"])
    20
    """
    times = "152 152 115 109 137 88 94 77 160 165 125 40 128 123 136 101 62 153 83 69"
    return {"times": _whole_numbers(times).astype(float)}


def cancer_mortality() -> dict[str, Array]:
    """``deaths`` from stomach cancer among those ``at_risk`` in 20 cities.

    From Tsutakawa, Shoop and Marienfeld (1985), by way of Albert, *Bayesian Computation with R*.

    Examples
    --------
    >>> int(cancer_mortality()["deaths"].sum())
    71
    """
    return {
        "deaths": _whole_numbers("0 0 2 0 1 1 0 2 1 3 0 1 1 1 54 0 0 1 3 0"),
        "at_risk": _whole_numbers(
            "1083 855 3461 657 1208 1025 527 1668 583 582 917 857 680 917 53637 874 395 581 588 383"
        ),
    }


def children_of_men() -> dict[str, Array]:
    """The number of children of each man with a ``degree`` and with ``no_degree``.

    From Hoff, *A First Course in Bayesian Statistical Methods*, exercise 4.8.

    Examples
    --------
    >>> len(children_of_men()["no_degree"])
    218
    """
    men_by_children = {"degree": [26, 17, 10, 4, 0, 1], "no_degree": [74, 49, 56, 23, 9, 3, 4]}
    return {name: np.repeat(np.arange(len(men)), men) for name, men in men_by_children.items()}


def tumour_counts() -> dict[str, Array]:
    """The tumours in each mouse of the strains ``a`` and ``b``.

    From Hoff, *A First Course in Bayesian Statistical Methods*, exercise 3.3.

    Examples
    --------
    >>> int(tumour_counts()["b"].sum())
    113
    """
    return {
        "a": _whole_numbers("12 9 12 14 13 13 15 8 15 6"),
        "b": _whole_numbers("11 11 10 9 9 8 7 10 6 8 8 9 7"),
    }
