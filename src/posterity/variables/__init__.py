"""Uncertain quantities, the expressions built from them, and how those are drawn."""

from .base import Block, Kind, Variable
from .combine import apply, sample, stack
from .draws import Draws
from .law import Law

__all__ = ["Block", "Draws", "Kind", "Law", "Variable", "apply", "sample", "stack"]
