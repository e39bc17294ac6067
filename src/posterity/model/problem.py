"""What a method may ask of a model."""

from collections.abc import Sequence
from typing import NamedTuple

from .._kernels.tape.target import Target
from .coordinates import Coordinate


class Problem(NamedTuple):
    """A posterior on the unconstrained space, and what is known about it beforehand."""

    target: Target  # the log posterior, with the Jacobian
    coordinates: tuple[Coordinate, ...]
    guesses: list[tuple[float, float]]  # each coordinate's rough centre and spread
    normalized: bool  # whether the evidence is a probability of the data
    log_concave: bool  # if it is known to be, so that there is only one mode to look for
    black_box: bool  # whether it is a user's own formula, which may lose its digits far out
    landmarks: Sequence[tuple[int, float]]  # (row, u) at which there may be a narrow mode
    # The centre and the sd to which the first coordinate narrows as the second goes to one end.
    funnel: tuple[float, float] | None
