"""How to use an operator: a plain form, and the variants that runtimes tend to differ on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

Shape = tuple[int, ...]
SIZES = (2, 4, 6, 5, 3, 2, 2, 2, 2, 2)
ANY_RANK = (4, 0, 1, 2, 3, 5, 6)
WITH_AXES = (4, 1, 2, 3, 5, 6)
SPATIAL = (4, 3, 5, 6)


class Free(int):
    """A size that is symbolic where the model's shapes are dynamic."""

    name: str


def shape_of(rank: int, growth: int | None = 0) -> Shape:
    """Each size grows by `growth`. With None, the first one is 0."""
    plain = (0, *SIZES[1:]) if growth is None else [size + growth for size in SIZES]
    sizes = tuple(map(Free, plain[:rank]))
    for axis, size in enumerate(sizes):
        size.name = f"n{axis}"
    return sizes


def fixed(shape: Shape, *axes: int) -> Shape:
    """The same with these axes, or all, at sizes that never change."""
    chosen = {axis % len(shape) for axis in axes} or range(len(shape))
    return tuple(SIZES[axis] if axis in chosen else size for axis, size in enumerate(shape))


@dataclass(frozen=True)
class Operand:
    shape: Shape
    # The range of its random values, which are all different as far as the type allows.
    low: float = -2
    high: float = 2
    # Given values, in place of random ones.
    values: Any = None
    is_constant: bool = False


def data(shape: Shape, low: float = -2, high: float = 2) -> Operand:
    return Operand(shape, low, high)


def weight(shape: Shape, low: float = -1, high: float = 1) -> Operand:
    return Operand(tuple(map(int, shape)), low, high, is_constant=True)


def indices(shape: Shape, low: int, high: int) -> Operand:
    """Whole numbers from `low` to `high`, which the caller feeds."""
    return Operand(shape, values=range(low, high + 1))


def fed(values: Any) -> Operand:
    return Operand((), values=values)


@dataclass(frozen=True)
class TypeOf:
    """An attribute that names the type of this variable, as Cast's `to` does."""

    variable: str
    # A tensor of that type with this one value, as ConstantOfShape takes.
    filled_with: float | None = None


class Form:
    """Arguments by their place, and by their names in the signature.

    A name stands for an attribute in one version and for an input in another. Numbers and lists
    are constants. The plain form leaves out what a version lacks, while a variant that names such a
    thing is skipped there. None removes an argument, and `outputs` counts the results.
    """

    def __init__(self, /, *inputs: Any, **named: Any) -> None:
        self.inputs, self.named = inputs, named


@dataclass(frozen=True)
class Recipe:
    operator: str
    # For a first input of this shape: the plain form, and then what each variant changes in it.
    forms: Callable[[Shape], Sequence[Form]]
    # The first is that of the plain form.
    ranks: Sequence[int] = (4,)
    # By type variable, where the plain form is not in float, int64 or the first type allowed.
    types: dict[str, str] = field(default_factory=dict)
    slack: float = 0
    # Type variables that must agree with another.
    follows: dict[str, str] = field(default_factory=dict)


def each(
    operators: str,
    forms: Callable[[Shape], Sequence[Form]],
    ranks: Sequence[int] = (4,),
    **settings: Any,
) -> list[Recipe]:
    return [Recipe(operator, forms, ranks, **settings) for operator in operators.split()]
