"""NumPy's arrays in the form in which they cross into the library, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

Packed = tuple[int, Sequence[int], bytes | list[bytes]]

STRING = 8
# By the numbers of ONNX's TensorProto.DataType.
DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
}
NUMBERS = {name: number for number, name in DTYPES.items()}


def pack(value: object) -> Packed:
    import numpy as np

    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        items = [item if isinstance(item, bytes) else str(item).encode() for item in array.flat]
        return STRING, array.shape, items
    if array.dtype.name not in NUMBERS:
        raise TypeError(f"cannot compare tensors of type {array.dtype}")
    native = array.astype(array.dtype.name, copy=False)
    return NUMBERS[array.dtype.name], array.shape, native.tobytes()


def pack_all(value: object) -> list[Packed]:
    """A tensor is a list of one. A sequence is its items, and a map its keys, then its values."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [pack(list(value)), pack(list(value.values()))]
    if isinstance(value, list) and all(hasattr(x, "shape") or isinstance(x, dict) for x in value):
        return [tensor for item in value for tensor in pack_all(item)]
    return [pack(value)]


def unpack(tensor: Packed) -> Any:
    import numpy as np

    number, shape, data = tensor
    if isinstance(data, list):
        return np.array([item.decode() for item in data], dtype=object).reshape(shape)
    if number not in DTYPES:
        raise TypeError(f"NumPy has no type for ONNX's element type {number}")
    # A copy, since an operator may work in place.
    return np.frombuffer(data, DTYPES[number]).reshape(shape).copy()
