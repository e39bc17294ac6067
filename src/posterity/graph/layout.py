"""Quick forms of np.moveaxis, between the layouts that users get and those used inside."""

from .._typing import Array


def last_axis_first(draws: Array) -> Array:
    return draws.T if draws.ndim <= 2 else draws.transpose(-1, *range(draws.ndim - 1))


def first_axis_last(draws: Array) -> Array:
    return draws.T if draws.ndim <= 2 else draws.transpose(*range(1, draws.ndim), 0)
