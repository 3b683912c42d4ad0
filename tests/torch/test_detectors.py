"""Models that torch.onnx.export refuses or gets wrong."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.models.squeezenet import Fire
from torchvision.ops import MultiScaleRoIAlign, roi_align

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
for_targets = pytest.mark.parametrize("target", ["onnxruntime", "tensorrt-8.6"])
with_old_torch = pytest.mark.skipif(
    not torch.__version__.startswith("1.13."), reason="the error is that of torch 1.13"
)
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def export_plainly(model, args, opset, dynamic_axes):
    names = list(dynamic_axes)
    torch.onnx.export(
        model, args, io.BytesIO(), opset_version=opset, input_names=names, dynamic_axes=dynamic_axes
    )


class PointHead(nn.Module):
    """Predicts the least certain points of a coarse mask anew, from features sampled there."""

    def __init__(self):
        super().__init__()
        self.coarse = nn.Conv2d(4, 2, 3, stride=2, padding=1)
        self.points = nn.Sequential(nn.Conv1d(6, 8, 1), nn.ReLU(), nn.Conv1d(8, 2, 1))

    def forward(self, features):
        context = F.avg_pool2d(features, features.shape[2:])
        coarse = self.coarse(features + context)
        mask = F.interpolate(coarse, scale_factor=2.0, mode="bilinear", align_corners=False)
        batch, classes, height, width = mask.shape
        chosen = (-(mask[:, 0] - mask[:, 1]).abs()).flatten(1).topk(12).indices
        rows = torch.div(chosen, width, rounding_mode="floor")
        centres = torch.stack([(chosen - rows * width + 0.5) / width, (rows + 0.5) / height], -1)
        grid = 2 * centres[:, :, None] - 1
        sampled = [F.grid_sample(x, grid, align_corners=False)[..., 0] for x in (features, coarse)]
        refined = self.points(torch.cat(sampled, 1))
        mask = mask.flatten(2).scatter(2, chosen[:, None].expand(-1, classes, -1), refined)
        return mask.view(batch, classes, height, width)


@with_old_torch
@pytest.mark.parametrize("opset", [11, 16])
def test_plain_export_fails_on_the_point_head(opset):
    # Up to torch 1.12: "Failed to export an ONNX attribute '...', since it's not constant".
    with pytest.raises(RuntimeError, match="(?s)Failed to export a node.*it is not constant"):
        export_plainly(PointHead(), torch.randn(1, 4, 12, 16), opset, {"features": IMAGE_AXES})


@for_targets
def test_point_head(target, export_cleanly, agrees, path):
    model = PointHead().eval()
    export_cleanly(
        model,
        torch.randn(1, 4, 12, 16),
        target=target,
        input_names=["features"],
        dynamic_axes={"features": IMAGE_AXES},
        samples=[torch.randn(2, 4, 9, 10)],
    )
    for shape in [(3, 4, 15, 7), (1, 4, 20, 21)]:
        agrees(path, model, torch.randn(shape))


class SqueezeNetFasterRCNN(nn.Module):
    def __init__(self):
        super().__init__()
        backbone = nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, ceil_mode=True),
            Fire(8, 4, 8, 8),
            nn.MaxPool2d(3, 2, ceil_mode=True),
            Fire(16, 4, 8, 8),
        )
        backbone.out_channels = 16
        self.detector = FasterRCNN(
            backbone,
            min_size=64,
            max_size=128,
            rpn_anchor_generator=AnchorGenerator(((16, 32),), ((0.5, 1.0),)),
            rpn_pre_nms_top_n_test=40,
            rpn_post_nms_top_n_test=10,
            box_roi_pool=MultiScaleRoIAlign(["0"], 3, 2),
            box_head=TwoMLPHead(16 * 3 * 3, 16),
            box_predictor=FastRCNNPredictor(16, 3),
        )
        # These spread the scores, so that rounding does not decide their order.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        nn.init.normal_(self.detector.rpn.head.bbox_pred.weight, std=0.01)
        nn.init.normal_(self.detector.rpn.head.cls_logits.weight, std=0.05)

    def forward(self, image):
        (found,) = self.detector([image])
        return found["boxes"], found["labels"], found["scores"]


@with_old_torch
def test_plain_export_fails_on_squeezenet():
    # Opset 9, the default up to torch 1.10, has no ceil_mode, so the exporter computes a padding.
    with pytest.raises(RuntimeError, match="get_pool_ceil_padding, input size not accessible"):
        backbone = SqueezeNetFasterRCNN().detector.backbone
        export_plainly(backbone, torch.rand(1, 3, 64, 80), 9, {"image": IMAGE_AXES})


@for_targets
def test_squeezenet_faster_rcnn(target, export_cleanly, agrees, path):
    model = SqueezeNetFasterRCNN().eval()
    export_cleanly(
        model,
        torch.rand(3, 64, 80),
        target=target,
        input_names=["image"],
        output_names=["boxes", "labels", "scores"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        samples=[torch.rand(3, 96, 64)],
    )
    for shape in [(3, 64, 102), (3, 75, 64), (3, 128, 160)]:
        agrees(path, model, torch.rand(shape))


class Pooler(nn.Module):
    """Pools each box from the level that suits its size."""

    def forward(self, fine, coarse, boxes):
        is_large = (boxes[:, 3:] - boxes[:, 1:3]).prod(1) > 100
        pooled = fine.new_zeros(boxes.shape[0], fine.shape[1], 3, 3)
        for features, scale, mask in [(fine, 1 / 2, ~is_large), (coarse, 1 / 4, is_large)]:
            rows = mask.nonzero()[:, 0]
            pooled[rows] = roi_align(features, boxes[rows], 3, scale, 2, aligned=True)
        return pooled


def pooler_inputs(height, width, count, longest=20):
    corners = torch.rand(count, 2) * 20
    sides = torch.rand(count, 2) * longest
    # Only a box that is smaller than a cell tells `aligned` from a shift by half a cell.
    sides[0] = 0.5
    boxes = torch.cat([torch.randint(2, (count, 1)), corners, corners + sides], 1)
    return torch.randn(2, 3, height, width), torch.randn(2, 3, height // 2, width // 2), boxes


@for_targets
def test_pooler(target, export_cleanly, agrees, path):
    export_cleanly(
        Pooler(),
        pooler_inputs(16, 20, 9),
        target=target,
        input_names=["fine", "coarse", "boxes"],
        dynamic_axes={"fine": [2, 3], "coarse": [2, 3], "boxes": [0]},
        samples=[pooler_inputs(22, 14, 12)],
    )
    agrees(path, Pooler(), *pooler_inputs(24, 26, 17))
    agrees(path, Pooler(), *pooler_inputs(12, 18, 3, longest=5))
