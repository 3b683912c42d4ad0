"""Exports a PyTorch model, mends it, and verifies it against the eager model.

onnxmend.torch.export(model, (image,), "model.onnx", target="tensorrt-8.6", opset=11)
"""

from ._version import require_torch

require_torch()

from ._export import export  # noqa: E402

__all__ = ["export"]
