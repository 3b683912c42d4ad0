"""Reading the results of a model that was repaired with `fixed_size`."""

from collections.abc import Mapping
from typing import Any

from ._core import Error


def unpad(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays, by name, that the original model would have given.

    Each `X` is cut to its `X_shape`. Raises Error if one of the `bounds` cut something off.
    """
    arrays = dict(outputs)
    if arrays.pop("bound_exceeded", False):
        raise Error("a size exceeded one of the bounds, so the results are not the original's")
    for name in outputs:
        if name in arrays and (shape := arrays.pop(f"{name}_shape", None)) is not None:
            arrays[name] = arrays[name][tuple(slice(int(size)) for size in shape)]
    return arrays
