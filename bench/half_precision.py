"""Times `fix --float16` beside `cp` and the two usual converters, each as a whole process.

Usage: half_precision.py ONNXMEND MODEL

It needs onnxconverter-common and onnxruntime. The first two get the best of five runs.
"""

import shlex
import sys
import tempfile
from pathlib import Path

from peers import run

CONVERT = """import sys, onnx
from {} import convert_float_to_float16 as convert
onnx.save(convert(onnx.load(sys.argv[1]), keep_io_types=True), sys.argv[2])"""
CONVERTERS = {
    "onnxconverter-common": "onnxconverter_common.float16",
    "ONNX Runtime's converter": "onnxruntime.transformers.float16",
}


def main() -> None:
    onnxmend, model = (shlex.quote(str(Path(word).resolve())) for word in sys.argv[1:])
    tools = {
        "cp": (f"cp {model} out", 5),
        "onnxmend": (f"{onnxmend} fix {model} -o out --float16", 5),
    }
    for name, module in CONVERTERS.items():
        tools[name] = f"{sys.executable} -c {shlex.quote(CONVERT.format(module))} {model} out", 1
    print("| Tool | Seconds | Peak MB |\n|---|---|---|")
    for name, (line, runs) in tools.items():
        results = []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                results.append(run(line, folder, 300, 16))
        best = min(results, key=lambda result: result.seconds)
        print(f"| {name} | {best.failure or f'{best.seconds:.2f}'} | {best.megabytes:,.0f} |")


if __name__ == "__main__":
    main()
