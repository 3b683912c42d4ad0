"""Which PyTorch will do, and where it keeps its TorchScript exporter."""

import importlib
import re
from types import ModuleType

OLDEST = (1, 13)


def require_torch() -> None:
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            f"onnxmend.torch needs `pip install onnxmend[torch]` ({error})"
        ) from error
    if torch_release() < OLDEST:
        raise ImportError(
            f"onnxmend.torch needs torch 1.13 or later, not {torch.__version__}; "
            "export with torch.onnx.export, and give the file to onnxmend.fix"
        )


def torch_release() -> tuple[int, ...]:
    import torch

    return tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])


def exporter_module(name: str, former_name: str) -> ModuleType:
    """A private module of the exporter. They moved in torch 2.9."""
    for path in (f"_internal.torchscript_exporter.{name}", former_name):
        try:
            return importlib.import_module(f"torch.onnx.{path}")
        except ModuleNotFoundError as error:
            if not (error.name or "").startswith("torch.onnx"):
                raise
    raise ImportError("onnxmend.torch needs the TorchScript exporter, which this torch lacks")
