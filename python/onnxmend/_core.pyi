from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ._tensors import Packed

_Open = Callable[[PathLike[str], bool], Callable[[dict[str, Packed]], dict[str, list[Packed]]]]
_Samples = list[tuple[dict[str, Packed], dict[str, list[Packed]]]]

version: str

class Error(Exception): ...

class Model:
    @staticmethod
    def load(path: str | PathLike[str], /) -> Model: ...
    @staticmethod
    def parse(data: bytes, /) -> Model: ...
    def clone(self) -> Model: ...
    def serialize(self) -> bytes: ...
    def save(self, path: str | PathLike[str], external_data: bool | None) -> None: ...
    def show(self) -> str: ...
    def find_nodes(self, name: str, /) -> list[str]: ...
    def correct_operator_name(self, name: str, /) -> str | None: ...
    def find_difference(self, expected: Model, /) -> str | None: ...
    def diff(self, other: Model, /) -> tuple[str, str]: ...
    def mend(self, options: str, open: _Open, samples: _Samples, /) -> tuple[str, str]: ...
    def reduce(
        self,
        options: str,
        open: _Open,
        samples: _Samples,
        on_try: Callable[[Model], None],
        test: Callable[[Path], str | None] | None,
        python: str,
    ) -> tuple[Model, tuple[str, str]]: ...
    def check(self, options: str, /) -> tuple[str, str]: ...

def compare(
    first: Model,
    second: Model,
    open: _Open,
    samples: _Samples,
    atol: float | None,
    rtol: float | None,
    norm_tol: float | None,
    seed: int,
    input_shapes: list[str],
    repair: str | None,
    runtime: str | None,
    python: str,
    seconds: float,
) -> tuple[str, str]: ...
def run_command(arguments: list[bytes], /) -> int: ...
