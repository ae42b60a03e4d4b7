"""What is wrong with labels that could be read, and what training does about it."""

from collections.abc import Iterator

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import Problem, Sample
from edgedet.data.formats.labels import Labels

_SLACK_PX = 1.01  # covers labels that count pixels from 0, and rounding


def label_problems(labels: Labels) -> list[Problem]:
    problems = [Problem(sample.label_file, cause) for sample in labels.samples for cause in _box_faults(sample)]
    if not labels.tree.images:
        return [*problems, Problem(labels.tree.path, "no images were found; if they lie elsewhere, give --images DIR")]
    for sample in labels.samples:
        if sample.image is None:
            problems.append(Problem(sample.label_file, f"the image '{sample.name}' is missing, so it is left out"))
    return problems + [
        Problem(image, "it has no labels, so it is left out") for image in labels.images_without_labels()
    ]


def trainable(xyxy: np.ndarray, size_wh: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes clipped to the image, and which of them still have an area."""
    clipped = boxes.clip(xyxy, size_wh)
    return clipped, boxes.sides(clipped).min(axis=1) > 1


def _box_faults(sample: Sample) -> Iterator[str]:
    width, height = sample.size_wh or (np.inf, np.inf)
    for count, (left, top, right, bottom) in enumerate(sample.xyxy.tolist(), 1):
        if min(right - left, bottom - top) <= 1:
            fault = "is empty; training leaves it out"
        elif min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)) <= 1:
            fault = f"lies outside the {width}x{height} image; training leaves it out"
        elif max(-left, -top, right - width, bottom - height) > _SLACK_PX:
            fault = f"reaches outside the {width}x{height} image; training clips it"
        else:
            continue
        corners = f"{left:g}, {top:g}, {right:g}, {bottom:g}"
        yield f"box {count} of '{sample.name}' ({sample.labels[count - 1]}: {corners}) {fault}"
