"""Small detectors in each foreign layout, written as their own tools write them, with seeded weights."""

import warnings

import onnx
import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import nms

WIDTH, HEIGHT, CLASSES, BINS = 96, 64, ("ant", "bee", "cow"), 8
STRIDES = (8, 16, 32)


def unit(inputs, outputs, kernel=3, stride=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class Pyramid(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.stem = nn.Sequential(unit(3, 8, 3, 2), unit(8, 16, 3, 2))
        self.branch, self.join = unit(8, 8), unit(24, 16, 1)
        self.stages = nn.ModuleList(unit(16, 16, 3, 2) for _ in STRIDES)
        self.heads = nn.ModuleList(nn.Conv2d(16, outputs, 1) for _ in STRIDES)

    def levels(self, pixels):
        first, second = self.stem(pixels).split(8, 1)
        features = self.join(torch.cat([first, second, second + self.branch(second)], 1))
        return [features := stage(features) for stage in self.stages]

    def forward(self, pixels):
        return through_heads(self.heads, self.levels(pixels))


def through_heads(heads, levels):
    return torch.cat([head(features).flatten(2) for head, features in zip(heads, levels, strict=True)], 2)


def cells():
    """x, y and stride of each, as rows."""
    grids = [[(x + 0.5, y + 0.5, s) for y in range(HEIGHT // s) for x in range(WIDTH // s)] for s in STRIDES]
    return torch.tensor([cell for grid in grids for cell in grid]).T[None]


class Yolov8(nn.Module):
    def __init__(self, extra=0):
        super().__init__()
        self.body, self.mean = Pyramid(4 * BINS + len(CLASSES) + extra), nn.Conv2d(BINS, 1, 1, bias=False)
        self.mean.weight.data = torch.arange(BINS).float().view(1, BINS, 1, 1) / 4

    def raw(self, pixels):
        raw = self.body(pixels)
        return raw[:, : 4 * BINS], raw[:, 4 * BINS :]

    def parts(self, pixels):
        (bins, logits), grid = self.raw(pixels), cells()
        edges = self.mean(bins.view(pixels.shape[0], 4, BINS, -1).transpose(2, 1).softmax(1)).flatten(1, 2)
        corners = (grid[:, :2] - edges[:, :2]) * grid[:, 2:], (grid[:, :2] + edges[:, 2:]) * grid[:, 2:]
        return *corners, logits.sigmoid()

    def forward(self, pixels):
        low, high, scores = self.parts(pixels)
        return torch.cat([(low + high) / 2, high - low, scores], 1)

    def candidates(self, pixels):
        low, high, scores = self.parts(pixels)
        return torch.cat([low, high], 1)[0].T, scores[0].T


class Decoupled(Yolov8):
    """As Ultralytics' newer exports, whose boxes and classes have separate layers."""

    def __init__(self):
        super().__init__()
        self.boxes = nn.ModuleList(nn.Sequential(unit(16, 16), nn.Conv2d(16, 4 * BINS, 1)) for _ in STRIDES)
        self.classes = nn.ModuleList(nn.Conv2d(16, len(CLASSES), 1) for _ in STRIDES)

    def raw(self, pixels):
        levels = self.body.levels(pixels)
        return through_heads(self.boxes, levels), through_heads(self.classes, levels)


class Yolo26(Yolov8):
    def forward(self, pixels):
        xyxy, scores = self.candidates(pixels)
        best, places = scores.flatten().topk(20)
        return torch.cat([xyxy[places // 3], best[:, None], (places % 3)[:, None].float()], 1)[None]


class WithNms(Yolov8):
    """As Ultralytics' nms=True: a threshold, NMS with the classes shifted apart, and zeros up to a fixed length."""

    def forward(self, pixels):
        rows = super().forward(pixels).transpose(1, 2)[0]
        scores, labels = rows[:, 4:].max(1)
        xyxy = torch.cat([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], 1)
        found = torch.cat([xyxy, scores[:, None], labels[:, None].float()], 1)[scores > 0.25]
        found = found[nms(found[:, :4] + found[:, 5:] * 1000, found[:, 4], 0.6)[:50]]
        return torch.cat([found, torch.zeros(50, 6)])[None, :50]


class Segmenting(Yolov8):
    def forward(self, pixels):
        return super().forward(pixels), self.body.stem(pixels)


class Yolov5(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = Pyramid(3 * (5 + len(CLASSES)))

    def forward(self, pixels):
        values = self.body(pixels).view(1, 3, 5 + len(CLASSES), -1).transpose(2, 3).sigmoid()
        grid = cells().transpose(1, 2)[None]
        centres, sides = (values[..., :2] * 2 - 1 + grid[..., :2]) * grid[..., 2:], values[..., 2:4] * 4 * grid[..., 2:]
        return torch.cat([centres, sides, values[..., 4:]], 3).view(1, -1, 5 + len(CLASSES))

    def candidates(self, pixels):
        rows = self(pixels)[0]
        return torch.cat([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], 1), rows[:, 4:5] * rows[
            :, 5:
        ]


class Detr(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.queries = (
            nn.Sequential(unit(3, 8, 3, 4), unit(8, 16, 3, 4)),
            nn.Parameter(torch.randn(1, 10, 16)),
        )
        self.norm, self.classes, self.boxes = nn.LayerNorm(16), nn.Linear(16, len(CLASSES) + 1), nn.Linear(16, 4)

    def forward(self, pixel_values, pixel_mask=None):
        keys = self.body(pixel_values if pixel_mask is None else pixel_values * pixel_mask[:, None]).flatten(2)
        seen = self.norm(self.queries + functional.softmax(self.queries @ keys, -1) @ keys.transpose(1, 2))
        return self.classes(seen) * 2, self.boxes(seen).sigmoid()

    def candidates(self, pixels):
        logits, (box,) = self(pixels)
        xyxy = torch.cat([box[:, :2] - box[:, 2:] / 2, box[:, :2] + box[:, 2:] / 2], 1)
        return xyxy * torch.tensor([WIDTH, HEIGHT] * 2), logits[0].softmax(-1)[:, :-1]


class RfDetr(nn.Module):
    def __init__(self):
        super().__init__()
        self.detr = Detr()

    def forward(self, pixels):
        return self.detr(pixels)[::-1]


ULTRALYTICS = {"stride": "32", "task": "detect", "imgsz": str([HEIGHT, WIDTH]), "names": str(dict(enumerate(CLASSES)))}


def write_graph(kind, path, metadata=ULTRALYTICS, opset=17, batch=1, **settings):
    torch.manual_seed(1)
    network, inputs = kind().eval().requires_grad_(False), {"images": torch.zeros(batch, 3, HEIGHT, WIDTH)}
    if kind is Detr:
        inputs = {"pixel_values": inputs["images"], "pixel_mask": torch.ones(1, HEIGHT, WIDTH, dtype=torch.int64)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            opset_version=min(opset, 17),
            dynamo=False,
            **settings,
        )
    proto = onnx.version_converter.convert_version(onnx.load(path), opset) if opset > 17 else onnx.load(path)
    onnx.helper.set_model_props(proto, metadata)
    onnx.save(proto, path)
    return network


class Attending(Yolov8):
    """As YOLO11, with attention between the cells of one map."""

    def __init__(self):
        super().__init__()
        self.body.stages[1].register_forward_hook(self.attend)

    @staticmethod
    def attend(_, __, features):
        rows = features.view(1, 2, 8, -1)
        return features + (rows @ (rows.transpose(2, 3) @ rows).softmax(-1)).view(features.shape)
