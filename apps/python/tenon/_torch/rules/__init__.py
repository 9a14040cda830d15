"""PyTorch's ops as Tenon's. An op without a rule goes through PyTorch's own decomposition."""

from . import indexing, layers, pointwise, random, recurrent, reductions, shapes
from .registry import RULES, SOURCES

__all__ = [
    "RULES",
    "SOURCES",
    "indexing",
    "layers",
    "pointwise",
    "random",
    "recurrent",
    "reductions",
    "shapes",
]
