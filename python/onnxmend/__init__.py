"""Repairs ONNX models that ONNX Runtime, TensorRT or OpenVINO refuse or misread.

result = onnxmend.fix("detector.onnx", "mended.onnx", target="tensorrt-8.6")
print(result.report)
"""

from . import _core
from ._api import Result, VerificationError, check, fix, verify
from ._core import Error
from ._debugging import Diff, Reduction, diff, reduce
from ._options import Options
from ._padding import unpad
from ._reports import Change, Comparison, Finding, PaddedOutput, Report, TriedRepair, Verification

__version__ = _core.version
__all__ = [
    "Change",
    "Comparison",
    "Diff",
    "Error",
    "Finding",
    "Options",
    "PaddedOutput",
    "Reduction",
    "Report",
    "Result",
    "TriedRepair",
    "Verification",
    "VerificationError",
    "check",
    "diff",
    "fix",
    "reduce",
    "unpad",
    "verify",
]
