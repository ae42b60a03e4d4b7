"""What is wrong with labels that could be read, and what training does about it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import DONT_CARE, Problem, Sample, all_facts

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
    crowds = all_facts(samples)["crowd"]
    usable = (boxes.sides(clipped).min(axis=1) > 1) & ~crowds & (table.labels != DONT_CARE)
    return BoxTable(*(column[usable] for column in table._replace(xyxy=clipped)))


def trainable(xyxy: np.ndarray, size_wh: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes clipped to the image, and which of them still have an area."""
    clipped = boxes.clip(xyxy, size_wh)
    return clipped, boxes.sides(clipped).min(axis=1) > 1


def box_problems(samples: Sequence[Sample]) -> Iterator[Problem]:
    table = box_table(samples)
    in_fractions = _files_in_fractions(samples, table)
    for file in in_fractions:
        cause = "the coordinates are fractions from 0 to 1, where this format has pixels; multiply them by the size"
        yield Problem(file, cause, blocks=True)
    limits = np.tile(table.image_wh, 2)
    faults = {
        "a box is empty, or a pixel wide; training leaves it out": boxes.sides(table.xyxy).min(axis=1) <= 1,
        "a box lies outside its image; training leaves it out": boxes.sides(table.xyxy.clip(0, limits)).min(axis=1)
        <= 1,
        "a box reaches outside its image; training clips it": (
            (table.xyxy < -_SLACK_PX) | (table.xyxy > limits + _SLACK_PX)
        ).any(axis=1),
    }
    first_fault = np.select(list(faults.values()), range(len(faults)), -1)
    for row in np.flatnonzero(first_fault >= 0):
        sample = samples[table.sample_ids[row]]
        if sample.label_file not in in_fractions:
            corners = ", ".join(f"{value:.0f}" for value in table.xyxy[row])
            size = ", {}x{}".format(*sample.size_wh) if sample.size_wh else ""
            detail = f"{table.labels[row]} at {corners} in '{sample.name}'{size}"
            yield Problem(sample.label_file, list(faults)[first_fault[row]], detail=detail)


def _files_in_fractions(samples: Sequence[Sample], table: BoxTable) -> dict[Path, None]:
    """The label files whose boxes all end within the first pixel, and not on its edge."""
    ends = table.xyxy[:, 2:]
    small = (np.abs(ends) <= _SLACK_PX).all(axis=1)
    files = {samples[at].label_file: None for at in np.unique(table.sample_ids[small & (ends % 1 != 0).any(axis=1)])}
    for at in np.unique(table.sample_ids[~small]) if files else ():
        files.pop(samples[at].label_file, None)
    return files
