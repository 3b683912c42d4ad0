"""Shows what each rewrite for speed gains, on one layer, in three runtimes.

Usage: rewrites.py ONNXMEND
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnx
import openvino
from probe import Timed

HEADER = """<ir_version: 8, opset_import: ["": 17]> g (float[1, 256, 512] x) => (float[] y)
<float one = {1}, float two = {2}, float half = {0.5}, float eps = {1e-5}, float scale = {0.125},
 float root2 = {1.4142135}, int64[4] heads = {1, 256, 8, 64}, int64[3] joined = {1, 256, 512}>"""
WEIGHTS = {"wq": [512, 512], "wk": [512, 512], "wv": [512, 512], "wide": [512, 1536]}
WEIGHTS |= {"gain": [512], "angles": [256, 32]}
X = np.random.default_rng(0).random((1, 256, 512), dtype=np.float32)
THREE = "q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)"
SPLIT_HEADS = "{0}1 = Reshape({0}, heads) {0}2 = Transpose<perm = [0, 2, {1}]>({0}1) "
ATTEND = (
    "".join(SPLIT_HEADS.format(*p) for p in [("q", "1, 3"), ("k", "3, 1"), ("v", "1, 3")])
    + """s = MatMul(q2, k2) t = Mul(s, scale) p = Softmax(t) o = MatMul(p, v2)
    o1 = Transpose<perm = [0, 2, 1, 3]>(o) y = Reshape(o1, joined)"""
)
DIVIDE = """s = Pow(u, two) v = ReduceMean<axes = [-1]>(s) e = Add(v, eps) r = Sqrt(e)
    z = Div(u, r) y = Mul(z, gain)"""
LAYERS = {
    "Transposes around a SiLU": """t = Transpose<perm = [0, 2, 1]>(x) s = Sigmoid(t) p = Mul(t, s)
        y = Transpose<perm = [0, 2, 1]>(p)""",
    "LayerNorm": f"m = ReduceMean<axes = [-1]>(x) u = Sub(x, m) {DIVIDE}",
    "RMSNorm": f"u = Identity(x) {DIVIDE}",
    "Gelu": "d = Div(x, root2) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)",
    "SiLU": "s = Sigmoid(x) y = Mul(x, s)",
    "rotary embedding": SPLIT_HEADS.format("x", "1, 3")
    + """a = Concat<axis = 1>(angles, angles) c = Cos(a) s = Sin(a) l, r = Split<axis = 3>(x2)
        n = Neg(r) j = Concat<axis = 3>(n, l) p = Mul(x2, c) q = Mul(j, s) y = Add(p, q)""",
    "attention with its projections": f"{THREE} {ATTEND}",
    "attention alone": f"q = Identity(x) k = Relu(x) v = Neg(x) {ATTEND}",
}
# No pass does this, since it gains nothing.
SIBLINGS = [
    f"{products} y = Sum(q, k, v)"
    for products in (THREE, "j = MatMul(x, wide) q, k, v = Split<axis = 2>(j)")
]


def in_onnxruntime(path: Path) -> Callable[[], float]:
    return Timed(path).run


def timer(job: Callable[[], object]) -> Callable[[], float]:
    def run() -> float:
        start = time.process_time()
        job()
        return time.process_time() - start

    return run


def in_opencv(path: Path) -> Callable[[], float]:
    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(str(path))
    return timer(lambda: (net.setInput(X), net.forward()))


def in_openvino(path: Path) -> Callable[[], float]:
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_NUM_THREADS": 1})
    return timer(lambda: compiled(X))


RUNTIMES = {"onnxruntime": in_onnxruntime, "openvino": in_openvino, "opencv": in_opencv}


def mended(nodes: str, options: list[str], path: Path) -> Path:
    model = onnx.parser.parse_model(f"{HEADER} {{ {nodes} }}")
    noise = np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        weight = noise.normal(0, 0.05, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, path)
    subprocess.run([sys.argv[1], "fix", path, "-o", path, "-q", *options], check=True)
    return path


def main() -> None:
    rows = {name: [nodes, nodes] for name, nodes in LAYERS.items()}
    rows["three MatMuls as one and a Split"] = SIBLINGS
    print("| Rewrite | ONNX Runtime | OpenVINO | OpenCV |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, texts in rows.items():
            ratios = []
            for target, load in RUNTIMES.items():
                switches = (["--skip", "cancel-transposes"], ["--fuse"])
                runs = [
                    load(mended(text, ["-t", target, *switch], Path(scratch, f"{i}.onnx")))
                    for i, (text, switch) in enumerate(zip(texts, switches, strict=True))
                ]
                before, after = np.min([[run() for run in runs] for _ in range(100)], axis=0)
                ratios.append(f"{after / before:.2f}")
            print(f"| {name} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
