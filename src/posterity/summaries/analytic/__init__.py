"""The exact and quadrature routes. Each function returns None where no allowed route applies."""

from .events import probability
from .intervals import densest_region, quantiles, shortest_interval
from .moments import moment
from .reading import law_of

__all__ = ["densest_region", "law_of", "moment", "probability", "quantiles", "shortest_interval"]
