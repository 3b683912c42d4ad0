"""The options of a repair, as keyword arguments."""

import json
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Shapes = Mapping[str, Sequence[int | str | None]]
"""By input: a number pins a size, a string names it, and None leaves it alone."""


class Options(TypedDict, total=False):
    """Each means what the command's option of that name does."""

    target: str | os.PathLike[str]
    assume: str | Sequence[str]
    roi_align: Literal["aligned", "unaligned"] | None
    input_shapes: Shapes | None
    opset: int | None
    keep: str | Sequence[str]
    define: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    passes: str | Sequence[str] | None
    skip: str | Sequence[str]
    fixed_size: bool
    bounds: Mapping[str, int] | None
    avoid: str | Sequence[str]
    float16: bool
    bfloat16: bool
    float32: bool
    keep_float32: str | Sequence[str]
    convert_io: bool
    dequantize: bool
    fuse: bool
    from_values: str | Sequence[str]
    to_values: str | Sequence[str]
    add_outputs: str | Sequence[str]
    input_values: Mapping[str, Any] | None
    free_batch: bool | str
    rename: Mapping[str, str] | None
    retype: Mapping[str, str] | None


_LISTS = ("assume", "keep", "define", "passes", "skip", "avoid", "keep_float32")
_LISTS_OF_VALUES = ("from_values", "to_values", "add_outputs")
_MAPPINGS = ("bounds", "input_values", "rename", "retype")


def _spell_value(value: Any) -> str:
    """Arrays go as lists, since NumPy abridges their text."""
    return str(value.tolist() if hasattr(value, "tolist") else value)


def _spell_size(size: int | str | None) -> str:
    if size is None:
        return "?"
    return size if isinstance(size, str) else str(operator.index(size))


def spell_shapes(shapes: Shapes | None) -> list[str]:
    if not isinstance(shapes or {}, Mapping) or any(
        isinstance(shape, str) for shape in (shapes or {}).values()
    ):
        raise TypeError("input_shapes takes a mapping such as {'images': (1, 3, 'H', 'W')}")
    # Each size ends in a comma, or a name that holds an "x" would be split there.
    return [
        f"{name}=" + "".join(f"{_spell_size(size)}," for size in shape)
        for name, shape in (shapes or {}).items()
    ]


def to_json(options: Options) -> str:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"there is no option {min(unknown)!r}; there are {known}")
    given: dict[str, Any] = {**options, "input_shapes": spell_shapes(options.get("input_shapes"))}
    if isinstance(target := given.get("target"), os.PathLike):
        given["target"] = os.path.join(".", target)
    for key in (*_LISTS, *_LISTS_OF_VALUES):
        if (value := given.get(key)) is not None:
            items = [value] if isinstance(value, str | os.PathLike) else value
            given[key] = [os.fspath(item) for item in items]
    for key in _MAPPINGS:
        if not isinstance(pairs := given.get(key) or {}, Mapping):
            raise TypeError(f"{key} takes a mapping from names")
        given[key] = [f"{name}={_spell_value(value)}" for name, value in pairs.items()]
    return json.dumps(given)
