"""What is wrong with labels that could be read, and what training does about it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import DONT_CARE, Problem, Sample
from edgedet.data.formats.labels import Labels

_SLACK_PX = 1.01  # covers labels that count pixels from 0, and rounding


class BoxTable(NamedTuple):
    """The boxes of many samples, one to a row."""

    xyxy: np.ndarray
    labels: np.ndarray
    image_wh: np.ndarray
    """Infinite where the image is missing."""
    sample_ids: np.ndarray


def box_table(samples: Sequence[Sample]) -> BoxTable:
    sample_ids = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
    return BoxTable(
        np.concatenate([np.zeros((0, 4)), *(sample.xyxy for sample in samples)]),
        np.array([label for sample in samples for label in sample.labels], object),
        np.array([sample.size_wh or (np.inf, np.inf) for sample in samples], float).reshape(-1, 2)[sample_ids],
        sample_ids,
    )


def usable_boxes(samples: Sequence[Sample]) -> BoxTable:
    """The boxes that training can learn from, clipped to their images."""
    table = box_table(samples)
    clipped = table.xyxy.clip(0, np.tile(table.image_wh, 2))
    crowds = np.concatenate([np.zeros(0, bool), *(sample.facts["crowd"] for sample in samples)])
    usable = (boxes.sides(clipped).min(axis=1) > 1) & ~crowds & (table.labels != DONT_CARE)
    return BoxTable(*(column[usable] for column in table._replace(xyxy=clipped)))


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
