"""Fetches or makes full-size models as people ship them, for `./dev runtimes --published`.

Each recipe writes `path`, and returns nothing. They need tools/requirements-published.txt.
"""

import importlib.metadata
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Feeds = dict[str, Any]
Recipe = Callable[[Path], object]


def noise(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def from_hub(repository: str, name: str) -> Recipe:
    def fetch(path: Path) -> None:
        import huggingface_hub

        shutil.copyfile(huggingface_hub.hf_hub_download(repository, name), path)

    return fetch


def export(model: Any, path: Path, inputs: Feeds, outputs: list[str]) -> None:
    import torch

    torch.onnx.export(
        model.eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
        opset_version=17,
        dynamo=False,
    )


def quantized_resnet(form: str) -> Recipe:
    def make(path: Path) -> None:
        import timm
        from onnxruntime import quantization

        class Reader:
            samples: Iterator[Feeds] = ({"x": noise(1, 3, 224, 224, seed=i)} for i in range(4))

            def get_next(self) -> Feeds | None:
                return next(self.samples, None)

        plain = path.with_name("plain.onnx")
        model = timm.create_model("resnet18.a1_in1k", pretrained=True)
        export(model, plain, {"x": noise(1, 3, 224, 224)}, ["y"])
        settings = {"quant_format": quantization.QuantFormat[form]}
        if form == "QOperator":
            settings["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static(plain, path, Reader(), **settings)
        plain.unlink()

    return make


def minilm_in_four_bits(path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")(path)
    quantizer = MatMulNBitsQuantizer(str(path), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def small_llama(path: Path) -> None:
    import huggingface_hub

    wanted = ["*.json", "*.txt", "model.safetensors"]
    source = huggingface_hub.snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted
    )
    line = ["-m", "onnxruntime_genai.models.builder", "-i", source, "-o", path.parent]
    line += ["-p", "int4", "-e", "cpu", "-c", path.parent / "cache"]
    # Otherwise ONNX Runtime rounds the activations to 8 bits, and is no reference.
    line += ["--extra_options", "accuracy_level=1"]
    subprocess.run([sys.executable, *map(str, line)], check=True, capture_output=True)


def whisper_encoder(path: Path) -> None:
    import transformers

    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    export(model, path, {"features": noise(1, 80, 3000)}, ["states"])


def detr(path: Path) -> None:
    import torch
    import transformers

    class Heads(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            name = "facebook/detr-resnet-50"
            self.model = transformers.DetrForObjectDetection.from_pretrained(name)

        def forward(self, image: Any) -> tuple[Any, Any]:
            found = self.model(image)
            return found.logits, found.pred_boxes

    export(Heads(), path, {"image": noise(1, 3, 480, 640)}, ["logits", "boxes"])


def silero_vad(path: Path) -> None:
    package = importlib.metadata.distribution("silero-vad")
    shutil.copyfile(str(package.locate_file("silero_vad/data/silero_vad.onnx")), path)


def sentence() -> Feeds:
    ids = np.array([[101, 2023, 2003, 1037, 2460, 6251, 2000, 7861, 8270, 102]])
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def decoder_step() -> Feeds:
    kinds = (f"past_key_values.{i}.{kind}" for i in range(30) for kind in ("key", "value"))
    cache = {name: noise(1, 3, 5, 64, seed=i) for i, name in enumerate(kinds)}
    return {"input_ids": np.array([[504, 3575]]), "attention_mask": np.ones((1, 7), int), **cache}


def phonemes() -> Any:
    return np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])


def picture(height: int, width: int) -> Any:
    """Smooth, as a photograph is. On white noise a trained network is unstable."""
    rows, columns = np.mgrid[:height, :width]
    waves = [np.sin(rows / (20 + 9 * c)) * np.cos(columns / (45 - 7 * c)) for c in range(3)]
    return np.array([waves], np.float32) + 0.1 * noise(1, 3, height, width)


class Case(NamedTuple):
    make: Recipe
    inputs: Callable[[], Feeds]
    # The largest error of an output, relative to its norm, that counts as agreement.
    norm_error: float = 1e-4
    flags: tuple[str, ...] = ()


def speech() -> Feeds:
    # With no noise, the speech is the same on each run.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": phonemes(), "input_lengths": np.array([phonemes().size]), "scales": scales}


def styled_speech() -> Feeds:
    return {"input_ids": phonemes(), "style": 0.1 * noise(1, 256), "speed": np.ones(1, np.float32)}


def audio() -> Feeds:
    return {"input": 0.1 * noise(1, 576), "state": noise(2, 1, 128), "sr": np.array(16000)}


# As `verify` has them. In a quantized model, a rounding that tips moves a value by a whole step.
QUANTIZED, HALF = 5e-2, 2e-2
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MODELS = {
    "minilm-quantized": Case(
        from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), sentence, QUANTIZED
    ),
    "resnet18-qdq": Case(quantized_resnet("QDQ"), lambda: {"x": noise(1, 3, 224, 224)}, QUANTIZED),
    "resnet18-qoperator": Case(
        quantized_resnet("QOperator"), lambda: {"x": noise(1, 3, 224, 224)}, QUANTIZED
    ),
    "minilm-4-bit": Case(minilm_in_four_bits, sentence),
    "smollm2-135m": Case(small_llama, decoder_step),
    "whisper-tiny-encoder": Case(
        whisper_encoder, lambda: {"features": 0.5 * picture(80, 3000)[:, 0]}, HALF, ("--float16",)
    ),
    "detr": Case(detr, lambda: {"image": picture(480, 640)}, HALF, ("--float16",)),
    "piper": Case(from_hub("rhasspy/piper-voices", PIPER), speech),
    "kokoro": Case(
        from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), styled_speech
    ),
    "silero-vad": Case(silero_vad, audio, flags=("--input-value", "sr=16000")),
}
