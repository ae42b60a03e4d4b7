"""Labelled images, whatever format they came in."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgedet.class_names import class_key
from edgedet.errors import EdgedetError

DONT_CARE = "DontCare"
"""The label of a region that was left unlabelled. It is not a class."""
USUAL_SPLITS = ("train", "val", "test", "trainval")

_FACTS = np.dtype([("difficult", "?"), ("crowd", "?"), ("area", "f8"), ("truncation", "f8"), ("occlusion", "f4")])


class Benchmark(Enum):
    """Whose rules of scoring a set's labels come with."""

    VOC_2007 = auto()
    VOC = auto()
    """Any other set in VOC's format, or in the plain text of the tools that follow VOC's rule."""
    KITTI = auto()
    COCO = auto()
    """COCO's own images only."""
    OTHER = auto()


@lru_cache(maxsize=1 << 12)
def split_key(name: str) -> str:
    """One key for val, Valid, validation and val2017."""
    key = name.strip().lower()
    usual = re.fullmatch(r"(trainval|train|val|test)(id|idation|ing)?[-_]?(\d{4})?", key)
    return usual[1] if usual else key


def distinct_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Each class once, in its first spelling."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        spellings.setdefault(class_key(name), name)
    return tuple(spellings.values())


def class_places(labels: Iterable[str], classes: Sequence[str]) -> np.ndarray:
    """Each label's place in `classes`, or -1."""
    listed, places = list(labels), _places(tuple(classes))
    spelt = {label: places.get(class_key(label), -1) for label in set(listed)}
    return np.array([spelt[label] for label in listed], np.int64)


@lru_cache(maxsize=8)
def _places(classes: tuple[str, ...]) -> dict[str, int]:
    return {class_key(name): place for place, name in enumerate(classes)}


class LabelledBox(NamedTuple):
    label: str
    xyxy: Sequence[float]
    difficult: bool = False
    """Neither a hit nor a miss in scoring."""
    crowd: bool = False
    """A region of many objects; never a training target."""
    area: float = np.nan
    """COCO's area of the mask."""
    truncation: float = 0
    occlusion: float = 0


class FoundImage(NamedTuple):
    path: Path | None
    size_wh: tuple[int, int] | None


class CocoIds(NamedTuple):
    image: int | str
    categories: Mapping[int | str, str]


@dataclass(slots=True, eq=False)
class Sample:
    """One image and its boxes as labelled: training clips them, scoring takes them as they are."""

    name: str
    label_file: Path
    image: Path | None
    size_wh: tuple[int, int] | None
    xyxy: np.ndarray
    labels: tuple[str, ...]
    facts: np.ndarray
    """One record per box, with the other fields of LabelledBox."""
    coco: CocoIds | None = None
    benchmark: Benchmark = Benchmark.VOC

    @classmethod
    def of(
        cls, name: str, label_file: Path, found: FoundImage, objects: Sequence[LabelledBox], coco: CocoIds | None = None
    ) -> "Sample":
        xyxy = np.array([each.xyxy for each in objects], np.float64).reshape(-1, 4)
        labels = tuple(sys.intern(each.label) for each in objects)
        return cls(name, label_file, *found, xyxy, labels, np.array([each[2:] for each in objects], _FACTS), coco)

    @property
    def difficult(self) -> np.ndarray:
        return self.facts["difficult"] | self.facts["crowd"]

    def require_image(self) -> Path:
        if self.image is None:
            raise EdgedetError(f"{self.label_file} labels the image '{self.name}', which is missing or unreadable.")
        return self.image

    def class_ids(self, classes: Sequence[str]) -> np.ndarray:
        return class_places(self.labels, classes)


def all_facts(samples: Iterable[Sample]) -> np.ndarray:
    """The facts of every box. Joining their bytes is many times faster than np.concatenate on records."""
    return np.frombuffer(b"".join([sample.facts.tobytes() for sample in samples]), _FACTS)


@dataclass(frozen=True, slots=True)
class Problem:
    file: Path
    cause: str
    blocks: bool = False
    """The file could not be understood, so training and scoring refuse to go on."""
    detail: str = ""
    """What is particular to this case. `cause` is worded alike for all cases of its kind."""

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}" + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str
    classes: tuple[str, ...]
    samples: list[Sample]
    splits: dict[str, list[Sample]]
    splits_given: bool
    """False when the set names no splits, and they were made by hash."""
    problems: list[Problem]
    skipped: dict[str, int]
    """How many things of each kind were found that a detector has no use for, such as hidden files or keypoints."""

    def select(self, names: Iterable[str]) -> list[Sample]:
        """The samples of these splits, each once. "all" names the whole set."""
        chosen: dict[Sample, None] = {}
        known = {"all": self.samples, **self.splits}
        for name in names:
            if split_key(name) not in known:
                raise EdgedetError(f"{self.path} has no split '{name}'. It has: {', '.join(known)}.")
            chosen.update(dict.fromkeys(known[split_key(name)]))
        return list(chosen)
