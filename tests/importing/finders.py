"""A detector that needs no training: it finds one rectangle of each of three pure colours.

Each function below writes what it finds as one family of models does.
"""

import warnings

import numpy as np
import onnx
import torch
from torch import nn
from torchvision.ops import box_convert, nms

from tests.support import voc_xml, write

WIDTH, HEIGHT, BINS, SCORE = 160, 128, 8, 0.9
COLOURS = {"green": (0, 1, 0), "cyan": (0, 1, 1), "magenta": (1, 0, 1)}
SIZE = torch.tensor([WIDTH, HEIGHT] * 2)
STRIDES = (8, 16, 32)
CELLS = torch.tensor([(x, y, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)]).float()
PLACES, STRIDE = CELLS[:, :2], CELLS[:, 2:]


def write_scenes(root, count=3):
    """Labelled pictures of another shape than the input's, with the rectangles side by side."""
    rng = np.random.default_rng(0)
    for number in range(count):
        image, objects = np.full((200, 320, 3), 90, np.uint8), []
        for third, name in enumerate(rng.permutation(list(COLOURS))):
            left, top = third * 105 + rng.integers(2, 20), rng.integers(4, 100)
            right, bottom = left + rng.integers(60, 80), top + rng.integers(60, 96)
            image[top:bottom, left:right] = np.array(COLOURS[name][::-1]) * 255
            objects.append((name, left + 1, top + 1, right, bottom))
        write(root / f"{number}.png", image)
        write(root / f"{number}.xml", voc_xml(objects))
    return root


class Finder(nn.Module):
    def __init__(self, family, colour, mean, spread):
        super().__init__()
        self.family, self.match = family, nn.Conv2d(3, len(COLOURS), 1)
        rgb = torch.tensor(list(COLOURS.values())).float()
        weight = (2 * rgb - 1) * torch.tensor(spread) / 255
        self.match.bias.data = 100 * ((2 * rgb - 1) @ torch.tensor(mean).float() / 255 - rgb.sum(1) + 0.45)
        self.match.weight.data = 100 * (weight if colour == "rgb" else weight.flip(1))[..., None, None]

    def forward(self, pixels, *sizes):
        mask, edges = self.match(pixels).clamp(0, 1), []
        for along, side in ((mask.amax(2), WIDTH), (mask.amax(3), HEIGHT)):
            steps = torch.arange(side).float()
            edges += [side - (along * (side - steps)).amax(2), (along * (steps + 1)).amax(2)]
        present = mask.amax((2, 3))
        xyxy = torch.stack([edges[0], edges[2], edges[1], edges[3]], 2) * present[..., None]
        return self.family(xyxy, present * torch.tensor([SCORE, SCORE - 0.05, SCORE - 0.1]), *sizes)


def centred(xyxy):
    return box_convert(xyxy, "xyxy", "cxcywh")


def in_cells(xyxy, scores, offset=0.5):
    """Each object goes to the nearest cell of stride 16. The other cells hold a box around themselves."""
    points = (PLACES + offset) * STRIDE
    distance = (centred(xyxy)[:, None, :, :2] + 0.01 - points[:, None]).abs().amax(3)
    class_scores = (distance < 8).float() * (STRIDE == 16).float() * scores[:, None]
    owned = (class_scores > 0).float()
    around = torch.cat([points - STRIDE, points + STRIDE], 1)
    return owned @ xyxy + (1 - owned.amax(2, keepdim=True)) * around, class_scores


def with_objectness(boxes, class_scores):
    objectness = class_scores.amax(2, keepdim=True).sqrt()
    return torch.cat([boxes, objectness, class_scores.sqrt()], 2)


def yolox(*found):
    xyxy, class_scores = in_cells(*found)
    centres, sides = (centred(xyxy) / STRIDE).split(2, 2)
    return with_objectness(torch.cat([centres - PLACES, sides.clamp(min=0.01).log()], 2), class_scores)


def yolov5(*found):
    xyxy, class_scores = in_cells(*found)
    return with_objectness(centred(xyxy), class_scores).repeat(1, 3, 1)


def yolov8(*found):
    xyxy, class_scores = in_cells(*found)
    return torch.cat([centred(xyxy), class_scores], 2).transpose(1, 2)


def as_bins(*found, offset):
    xyxy, class_scores = in_cells(*found, offset)
    distances = (xyxy / STRIDE - (PLACES + offset).repeat(1, 2)) * torch.tensor([-1, -1, 1, 1])
    shares = (1 - (distances[..., None] - torch.arange(BINS)).abs()).clamp(min=1e-6)
    return class_scores, shares.log().flatten(2)


def nanodet(*found):
    counts = [WIDTH * HEIGHT // stride**2 for stride in STRIDES]
    return [level for each in as_bins(*found, offset=0.5) for level in each.split(counts, 1)]


def nanodet_joined(*found):
    return torch.cat(as_bins(*found, offset=0.5), 2)


def nanodet_plus(*found):
    return torch.cat(as_bins(*found, offset=0), 2)


def ssd(*found):
    xyxy, class_scores = in_cells(*found)
    return torch.cat([1 - class_scores.sum(2, keepdim=True), class_scores], 2), xyxy / SIZE


def ssd_y_first(*found):
    xyxy, class_scores = in_cells(*found)
    return xyxy[..., [1, 0, 3, 2]], class_scores.transpose(1, 2)


def queries(xyxy, scores):
    """One for each class, and as many again, twice, that find nothing."""
    class_scores = scores[..., None] * torch.eye(len(COLOURS))
    return (centred(xyxy) / SIZE).repeat(1, 3, 1), torch.cat([class_scores, 0 * class_scores, 0 * class_scores], 1)


def detr(*found):
    boxes, class_scores = queries(*found)
    return (torch.cat([class_scores, 1 - class_scores.sum(2, keepdim=True)], 2) + 1e-6).log() + 5, boxes


def rf_detr(*found):
    boxes, class_scores = queries(*found)
    shares = torch.cat([class_scores, 0 * class_scores[..., :1]], 2).clamp(min=1e-4)
    return boxes, (shares / (1 - shares)).log()


def rtdetr(*found):
    return torch.cat(queries(*found), 2)


def labels_of(scores):
    return torch.arange(len(COLOURS)) + 0 * scores.long()


def yolo26(xyxy, scores):
    return torch.cat([xyxy, scores[..., None], labels_of(scores)[..., None].float()], 2)


def deim(xyxy, scores, sizes):
    return labels_of(scores), xyxy / SIZE * sizes.repeat(1, 2)[:, None], scores


def suppressed(xyxy, class_scores):
    scores, labels = class_scores[0].max(1)
    sure = scores > 0.25
    xyxy, scores, labels = xyxy[0][sure], scores[sure], labels[sure]
    kept = nms(xyxy + labels[:, None] * 1000, scores, 0.55)
    return xyxy[kept], labels[kept], scores[kept]


def yolov7_with_nms(*found):
    """Rows of image, box, class and score, from one table."""
    table = yolov5(*found)
    xyxy, labels, scores = suppressed(box_convert(table[..., :4], "cxcywh", "xyxy"), table[..., 4:5] * table[..., 5:])
    return torch.cat([0 * scores[:, None], xyxy, labels[:, None].float(), scores[:, None]], 1)


def lists_with_nms(*found):
    """As torchvision gives them. No one tensor before the NMS holds every box and score."""
    return suppressed(*in_cells(*found))


def write_finder(family, path="other.onnx", colour="rgb", mean=(0, 0, 0), spread=(255, 255, 255)):
    inputs = {"images": torch.zeros(1, 3, HEIGHT, WIDTH)}
    if family is deim:
        inputs["orig_target_sizes"] = torch.tensor([[WIDTH, HEIGHT]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network = Finder(family, colour, mean, spread).requires_grad_(False)
        torch.onnx.export(
            network, tuple(inputs.values()), path, input_names=list(inputs), opset_version=13, dynamo=False
        )
    return onnx.load(path)
