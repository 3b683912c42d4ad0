"""ONNX Runtime's kernels alone, which the prober takes its expected values from."""

from functools import partial

from onnxmend.adapters import onnxruntime

load = partial(onnxruntime.load, optimizes=False)
