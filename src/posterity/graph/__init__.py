"""Uncertain quantities, the expressions built from them, and how those are drawn."""

from . import indexing, ties  # noqa: F401 (they build Variables' indices and comparisons)
from .apply import apply
from .arrays import stack
from .draws import Draws
from .law import Law
from .variable import Block, Expression, Kind, Variable, sample

__all__ = ["Block", "Draws", "Expression", "Kind", "Law", "Variable", "apply", "sample", "stack"]
