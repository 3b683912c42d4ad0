"""A recipe for each operator that one node of tensors can show. Others have a scene."""

from . import contributed, elementwise, indexing, layers, layout, quantized, signals

RECIPES = [
    recipe
    for family in (elementwise, layout, indexing, layers, quantized, signals, contributed)
    for recipe in family.RECIPES
]
