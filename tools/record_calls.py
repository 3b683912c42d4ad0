"""Writes PyTorch's results under the ATen calls in tests/data/aten_calls.

Usage: record_calls.py FILE...

A line that starts in the first column is a call, with its arguments in schema order. A tensor is
written as a kind and a shape, such as f[n,3], and a list of tensors as {f[2] None}. The kinds are f
(floats), q (floats with NaN), l (integers), i (indices below 3), r (a descending range) and b
(booleans). Each call is run with n = 0, 1 and 3, where PyTorch takes that. @[1,2] is a constant
tensor. The files are read by tests/passes/aten/recorded_calls_test.cc, which fills the tensors in
the same way.
"""

import ast
import itertools
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

TYPES = {torch.float32: "f", torch.int64: "l", torch.bool: "b"}


def tensor(text: str, n: int, seed: int) -> Any:
    shape = [n if size == "n" else int(size) for size in text[2:-1].split(",") if size]
    k = torch.arange(math.prod(shape))
    mixed = (k**3 + 4 * k + 5 * seed) % 17
    kinds = {
        "f": (mixed - 8).float(),
        "g": (mixed - 8) / 4,
        "q": (mixed - 8).float().masked_fill(k % 4 == 1, math.nan),
        "u": (mixed - 8) / 8,
        "p": (mixed + 1) / 32,
        "l": mixed - 8,
        "i": mixed % 3,
        "r": k.flip(0),
        "b": mixed % 2 == 1,
    }
    return kinds[text[0]].reshape(shape)


def argument(text: str, n: int, seeds: Iterator[int]) -> Any:
    if text.startswith("{"):
        return [argument(item, n, seeds) for item in text[1:-1].split()]
    if text.startswith("@"):
        return torch.tensor(ast.literal_eval(text[1:]))
    return tensor(text, n, next(seeds)) if re.match(r"\w\[", text) else ast.literal_eval(text)


def invoke(operator: Any, values: list[Any]) -> Any:
    """Calls the first overload that fits. A file gives keyword-only arguments by position too."""
    for name in operator.overloads():
        overload = getattr(operator, name)
        parameters = overload._schema.arguments
        if len(parameters) != len(values) or any(p.is_out for p in parameters):
            continue
        try:
            return overload(**{p.name: x for p, x in zip(parameters, values, strict=True)})
        except RuntimeError as error:
            if "Expected a value of type" not in str(error):
                raise
    raise TypeError(f"no overload of {operator} fits")


def show(result: Any) -> str:
    head = TYPES[result.dtype] + str(list(result.shape)).replace(" ", "")
    return " ".join([head, *(f"{x:.6g}" for x in result.flatten().tolist())])


def record(call: str) -> Iterator[str]:
    name, arguments = call.removesuffix(")").split("(")
    problems = []
    for n in (0, 1, 3):
        seeds = itertools.count()
        values = [argument(text, n, seeds) for text in arguments.split(", ")]
        try:
            results = invoke(getattr(torch.ops.aten, name), values)
        except (RuntimeError, IndexError, ValueError) as error:
            problems.append(error)
            continue
        if isinstance(results, torch.Tensor):
            results = [results]
        # Its other results serve the gradient.
        if name == "embedding_bag":
            results = results[:1]
        yield f"  {n}: " + "; ".join(map(show, results))
        if not re.search(r"[\[,]n[\],]", arguments):
            return
    if len(problems) == 3:
        sys.exit(f"{call}: {problems[-1]}")


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        lines = []
        for line in path.read_text().splitlines():
            if not line.startswith(" "):
                lines += [line, *record(line)]
        path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
