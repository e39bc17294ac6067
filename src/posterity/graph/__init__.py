"""Uncertain quantities, the expressions built from them, and how those are drawn."""

from . import variable as variable  # isort: skip
from .apply import apply
from .combine import sample, stack
from .draws import Draws
from .law import Law
from .variable import Block, Kind, Variable

__all__ = ["Block", "Draws", "Kind", "Law", "Variable", "apply", "sample", "stack"]
