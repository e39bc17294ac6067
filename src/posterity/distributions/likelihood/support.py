"""Kept until the model calls `implied_bounds`."""

from .summands import implied_bounds


def narrowed_by(data, distribution, unknowns):
    narrowed = []
    for variable, low, high in implied_bounds(distribution, data):
        for old, natural in zip(unknowns.coordinates, unknowns.natural, strict=True):
            ends = max(old.low, low), min(old.high, high)
            if natural is variable and ends != (old.low, old.high) and ends[0] < ends[1]:
                narrowed.append(type(old)(old.name, *ends))
    return narrowed
