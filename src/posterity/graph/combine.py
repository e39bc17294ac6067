"""Functions of several Variables at once."""

from .._typing import Array, Rng, Size
from .plan import sample_jointly
from .variable import Variable

PILOT_DRAWS = 13  # unlikely to be mistaken for the length of another axis


def sample(
    *variables: Variable, size: Size = (), rng: Rng = None, workers: int | None = None
) -> tuple[Array, ...]:
    """Joint draws of several Variables, as a tuple of arrays; see `Variable.sample`.

    Examples
    --------
    >>> import posterity as po
    >>> x = po.Normal(0, 1)
    >>> draws, doubled = po.sample(x, 2 * x, size=100, rng=1)
    >>> bool((doubled == 2 * draws).all())
    True
    """
    if not variables or not all(isinstance(each, Variable) for each in variables):
        raise TypeError("po.sample takes one or more Variables; give the size as size=")
    return tuple(sample_jointly(variables, size, rng, workers))
