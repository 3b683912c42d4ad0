"""Exports narrow networks of many architectures with dynamic axes, as cases in ONNX's test layout.

Usage: export_architectures.py OUT_DIR [--dynamo] [NAME...]

Needs torch (1.13 or later), torchvision, timm, transformers, onnx and onnxruntime. Weights are
seeded and random. A trace can bake a size in, so the expected values are those of the export itself
in ONNX Runtime, at each of three sizes that it runs at.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort
import timm
import torch
import torchvision
import transformers as hf

Inputs = tuple[torch.Tensor, ...]


@dataclass
class Recipe:
    model: torch.nn.Module
    call: Callable[..., Any]
    samples: list[Inputs]
    axes: list[dict[int, str]]


class Wrapper(torch.nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.call = recipe.call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def on_images(model: torch.nn.Module, call: Callable[..., Any]) -> Recipe:
    shapes = [(2, 3, 96, 128), (1, 3, 160, 96), (3, 3, 128, 192)]
    return Recipe(
        model, call, [(torch.rand(s),) for s in shapes], [{0: "batch", 2: "height", 3: "width"}]
    )


def on_sequences(
    model: torch.nn.Module, call: Callable[..., Any], make: Callable[[int, int], torch.Tensor]
) -> Recipe:
    return Recipe(
        model, call, [(make(*s),) for s in [(2, 9), (1, 4), (3, 17)]], [{0: "batch", 1: "length"}]
    )


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(50, (batch, length))


def first(model: torch.nn.Module, x: torch.Tensor) -> Any:
    return model(x)[0]


def small_resnet(stages: list[str]) -> Any:
    return hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[32] * 4, depths=[1] * 4, out_features=stages
    )


def detr() -> Recipe:
    config = hf.DetrConfig(
        use_timm_backbone=False,
        use_pretrained_backbone=False,
        backbone=None,
        backbone_config=small_resnet(["stage4"]),
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=5,
    )
    return on_images(hf.DetrForObjectDetection(config), lambda m, x: m(x).pred_boxes)


def swin() -> Recipe:
    config = hf.SwinConfig(embed_dim=8, depths=[2, 2], num_heads=[1, 2], window_size=7)
    return on_images(hf.SwinModel(config), first)


def sam() -> Recipe:
    config = hf.SamConfig(
        vision_config=dict(
            hidden_size=16,
            output_channels=16,
            num_hidden_layers=2,
            num_attention_heads=2,
            image_size=64,
            window_size=3,
            global_attn_indexes=[1],
            num_pos_feats=8,
            mlp_dim=16,
        ),
        prompt_encoder_config=dict(hidden_size=16, image_size=64, mask_input_channels=4),
        mask_decoder_config=dict(
            hidden_size=16,
            mlp_dim=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            iou_head_hidden_dim=16,
        ),
    )
    samples: list[Inputs] = [
        (torch.rand(1, 3, 64, 64), 64 * torch.rand(1, *s, 2)) for s in [(2, 3), (1, 1), (4, 2)]
    ]
    return Recipe(
        hf.SamModel(config),
        lambda m, x, p: m(x, input_points=p).pred_masks,
        samples,
        [{}, {1: "prompts", 2: "points"}],
    )


def mask2former() -> Recipe:
    config = hf.Mask2FormerConfig(
        backbone_config=small_resnet([f"stage{i}" for i in (1, 2, 3, 4)]),
        feature_size=32,
        mask_feature_size=32,
        hidden_dim=32,
        encoder_feedforward_dim=32,
        encoder_layers=1,
        decoder_layers=2,
        num_attention_heads=2,
        dim_feedforward=32,
        num_queries=4,
    )
    return on_images(
        hf.Mask2FormerForUniversalSegmentation(config), lambda m, x: m(x).masks_queries_logits
    )


def segformer() -> Recipe:
    config = hf.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1] * 4, decoder_hidden_size=8
    )
    return on_images(hf.SegformerForSemanticSegmentation(config), first)


def wav2vec2() -> Recipe:
    config = hf.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
    )
    return on_sequences(hf.Wav2Vec2ForCTC(config), first, lambda b, n: torch.randn(b, 401 * n))


def gpt2() -> Recipe:
    config = hf.GPT2Config(
        vocab_size=50, n_positions=32, n_embd=16, n_layer=1, n_head=2, use_cache=False
    )
    return on_sequences(hf.GPT2LMHeadModel(config), first, tokens)


def bert() -> Recipe:
    config = hf.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    return on_sequences(hf.BertModel(config), first, tokens)


def regnet() -> Recipe:
    return on_images(timm.create_model("regnety_002", num_classes=3), lambda m, x: m(x))


def lstm() -> Recipe:
    model = torch.nn.LSTM(4, 6, num_layers=2, bidirectional=True, batch_first=True)
    return on_sequences(
        model, lambda m, x: m(x)[0][:, -1:].squeeze(1), lambda b, n: torch.randn(b, n, 4)
    )


def convnext() -> Recipe:
    model = timm.create_model("convnext_atto", depths=(1,) * 4, dims=(8,) * 4, num_classes=3)
    return on_images(model, lambda m, x: m(x))


def fcos() -> Recipe:
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 8, stride=8), torch.nn.ReLU())
    backbone.out_channels = 32
    anchors = torchvision.models.detection.anchor_utils.AnchorGenerator(((8,),), ((1.0,),))
    model = torchvision.models.detection.FCOS(
        backbone, 3, 96, 192, anchor_generator=anchors, score_thresh=0.05
    )
    samples: list[Inputs] = [(torch.rand(3, *s),) for s in [(96, 128), (160, 96), (70, 90)]]
    return Recipe(
        model, lambda m, x: tuple(m([x])[0].values()), samples, [{1: "height", 2: "width"}]
    )


def lraspp() -> Recipe:
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(
        weights_backbone=None, num_classes=2
    )
    return on_images(model, lambda m, x: m(x)["out"])


VISION = (convnext, detr, fcos, lraspp, mask2former, regnet, sam, segformer, swin)
RECIPES = {f.__name__: f for f in (*VISION, bert, gpt2, lstm, wav2vec2)}


def export(recipe: Recipe, path: Path, dynamo: bool) -> None:
    names = [f"input{i}" for i in range(len(recipe.axes))]
    options: dict[str, Any] = {
        "dynamic_axes": dict(zip(names, recipe.axes, strict=True)),
        "opset_version": 17,
    }
    if dynamo:
        free = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in recipe.axes)
        options = {"dynamic_shapes": (free,), "external_data": False, "verbose": False}
    if not torch.__version__.startswith("1."):
        options["dynamo"] = dynamo
    torch.onnx.export(
        Wrapper(recipe).eval(), recipe.samples[0], str(path), input_names=names, **options
    )


def write_data_sets(recipe: Recipe, case: Path) -> int:
    session = ort.InferenceSession(str(case / "model.onnx"), providers=["CPUExecutionProvider"])
    written = 0
    for sample in recipe.samples:
        inputs = [tensor.numpy() for tensor in sample]
        try:
            outputs = session.run(None, {f"input{i}": array for i, array in enumerate(inputs)})
        except Exception:
            continue
        folder = case / f"test_data_set_{written}"
        folder.mkdir(exist_ok=True)
        for kind, arrays in (("input", inputs), ("output", outputs)):
            for i, array in enumerate(arrays):
                onnx.save_tensor(
                    onnx.numpy_helper.from_array(array), str(folder / f"{kind}_{i}.pb")
                )
        written += 1
    (case / "case.json").write_text(json.dumps({"atol": 1e-5, "rtol": 1e-4}))
    return written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(RECIPES))
    parser.add_argument("--dynamo", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    for name in args.names:
        case = args.folder / f"{name}-{'dynamo' if args.dynamo else 'script'}-{torch.__version__}"
        case.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        try:
            recipe = RECIPES[name]()
            export(recipe, case / "model.onnx", args.dynamo)
            print(f"{case.name}: runs at {write_data_sets(recipe, case)} of 3 sizes", flush=True)
        except Exception as error:
            print(
                f"{case.name}: no usable export: {' '.join(str(error).split())[:200]}", flush=True
            )


if __name__ == "__main__":
    main()
