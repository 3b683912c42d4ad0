"""Decides whether results agree with PyTorch's."""

import numpy as np
from samples import Array, Sample

# Absolute plus relative, by the size of the float in bytes. Double results mostly come from float
# operands, so they get no more digits.
TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-4}
# PyTorch leaves open which of several equal elements these point to, unless asked to be stable.
ANY_OF_A_TIE = {"argsort", "kthvalue", "median", "mode", "nanmedian", "sort", "topk"}


def _difference(actual: Array, expected: Array, has_values: bool) -> str | None:
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        tolerance = TOLERANCES[expected.itemsize]
        same = np.isclose(actual, expected, tolerance, tolerance, equal_nan=True)
    else:
        same = actual == expected
    if not has_values or np.all(same):
        return None
    return f"{actual[~same][:4]} for {expected[~same][:4]}, at {np.sum(~same)} of {same.size}"


def _selected(sample: Sample, results: list[Array]) -> list[Array]:
    """The values, and in place of the indices the elements that they point to.

    The last array counts the indices that occur twice in a row of the result.
    """
    dim = sample.arguments["dim"]
    x = np.atleast_1d(sample.arguments["self"])
    *values, indices = (r if r.ndim == x.ndim else np.expand_dims(r, dim) for r in results)
    repeats = np.sum(np.diff(np.sort(indices, dim), axis=dim) == 0, dim, keepdims=True)
    both = [*values, np.take_along_axis(x, indices, dim), repeats]
    return both if sample.arguments.get("sorted", True) else [np.sort(r, dim) for r in both]


def mismatch(sample: Sample, actual: list[Array]) -> str | None:
    expected = [result for result in sample.results if result is not None]

    def first_difference(has_values: bool) -> str | None:
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            if difference := _difference(*pair, has_values):
                return f"result {i} is {difference}"
        return None

    if difference := first_difference(has_values=False):
        return difference
    has_indices = len(expected) == 2 or sample.operator == "argsort"
    if sample.operator in ANY_OF_A_TIE and has_indices and not sample.arguments.get("stable"):
        actual, expected = _selected(sample, actual), _selected(sample, expected)
    return first_difference(sample.has_values)
