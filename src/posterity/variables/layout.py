"""Users get draws on the first axis; inside the library they lie on the last."""

from .._typing import Array


def draws_first(draws: Array) -> Array:
    return draws.transpose(-1, *range(draws.ndim - 1)) if draws.ndim > 1 else draws


def draws_last(draws: Array) -> Array:
    return draws.transpose(*range(1, draws.ndim), 0) if draws.ndim > 1 else draws
