"""The logistic distribution."""

from .._inputs import FINITE, POSITIVE
from .._typing import Numbers, Numeric
from .affine import AffineLaw
from .base import Distribution
from .beta import LogitBeta
from .form import form_of


def _build(loc: Numbers, scale: Numbers) -> AffineLaw:
    return AffineLaw(LogitBeta(1.0, 1.0), scale, loc)


class Logistic(Distribution):
    """The logistic distribution, whose cdf is expit((x - loc) / scale).

    Examples
    --------
    >>> round(Logistic(2, 3).cdf(2), 9)
    0.5
    """

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0) -> None:
        super().__init__(form_of(_build, loc=FINITE, scale=POSITIVE), loc, scale)
