"""Which images are for training, validation and testing: from list files, from folder names, or else by hash."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from edgedet.data.dataset import USUAL_SPLITS, Problem, Sample, split_key
from edgedet.data.formats.labels import Labels
from edgedet.data.text import read_lines
from edgedet.data.tree import Tree, stem_of

HELD_OUT_SHARE = 0.2
_CLASS_LIST = re.compile(r".+_(train|val|test|trainval)")


def list_files(tree: Tree) -> list[Path]:
    """VOC's ImageSets/Main/*.txt, KITTI's ImageSets/*.txt, and train.txt and its like anywhere."""
    texts = tree.with_suffix(".txt")
    in_image_sets = [
        file
        for file in texts
        if file.parent.name.lower() == "imagesets"
        or [part.lower() for part in file.parts[-3:-1]] == ["imagesets", "main"]
    ]
    if in_image_sets:  # aeroplane_train.txt and its like say which images hold a class
        return [file for file in in_image_sets if not _CLASS_LIST.fullmatch(file.stem)]
    # Beside test.jpg, test.txt is that image's labels.
    named = [file for file in texts if split_key(file.stem) in USUAL_SPLITS]
    return [file for file in named if not tree.has_image(file.stem)]


def given_splits(labels: Labels) -> dict[str, list[Sample]]:
    """The splits that the data set itself states. Empty if it states none."""
    splits = {name: samples for name, samples in labels.splits.items() if samples}
    if not splits:
        for file in list_files(labels.tree):
            if listed := listed_in(labels, file):
                splits.setdefault(split_key(file.stem), []).extend(listed)
    return {name: list(dict.fromkeys(samples)) for name, samples in (splits or _from_paths(labels)).items()}


def hold_out(samples: Sequence[Sample], share: float = HELD_OUT_SHARE) -> dict[str, list[Sample]]:
    """A split by each name's hash: the same on every machine, and an image keeps its side when others are added."""
    draws = {sample: _draw(sample.name) for sample in samples}
    limit = share
    if len(set(draws.values())) < 2:
        return {"train": list(samples)}
    if not min(draws.values()) < limit <= max(draws.values()):  # a handful of images still needs both sides
        limit = sorted(set(draws.values()))[1]
    return {
        "train": [sample for sample in samples if draws[sample] >= limit],
        "val": [sample for sample in samples if draws[sample] < limit],
    }


def _draw(name: str) -> float:
    # Roboflow names the augmented copies of a photo PHOTO.rf.HASH, and they must stay together.
    return (
        int.from_bytes(hashlib.sha256(name.partition(".rf.")[0].encode(errors="replace")).digest()[:6], "big") / 2**48
    )


def listed_in(labels: Labels, file: Path) -> list[Sample]:
    """The samples that a list file names, one to a line, as bare names or as paths."""
    by_name: dict[str, list[Sample]] = defaultdict(list)
    for sample in labels.samples:
        by_name[sample.name.casefold()].append(sample)
    listed, unknown = [], []
    with labels.reading(file):
        for line_number, line in read_lines(file):
            entry = line.strip("\"',; \t")
            named = by_name.get(stem_of(entry).casefold(), [])
            listed += _closest(named, file, entry) if len(named) > 1 else named
            if not named:
                unknown.append(Problem(file, f"line {line_number} lists '{entry}', which has no labels"))
    # A benchmark's test list has no labels at all, which is one fact and not thousands.
    labels.problems += unknown if listed or not unknown else [Problem(file, "none of the images it lists has labels")]
    return listed


def _closest(samples: list[Sample], list_file: Path, entry: str) -> list[Sample]:
    """Of namesakes, those whose folders have most in common with the list's and with the line's."""
    folders = {*list_file.parts, *PureWindowsPath(entry).parts}
    shared = [len(folders.intersection((sample.image or sample.label_file).parts)) for sample in samples]
    return [sample for sample, count in zip(samples, shared, strict=True) if count == max(shared)]


def _from_paths(labels: Labels) -> dict[str, list[Sample]]:
    root_depth = len(labels.tree.root.parts) - 1
    by_folder: dict[Path, str | None] = {}
    splits: dict[str, list[Sample]] = defaultdict(list)
    for sample in labels.samples:
        folder = sample.label_file.parent
        if folder not in by_folder:
            keys = map(split_key, reversed(folder.parts[root_depth:]))
            by_folder[folder] = next((key for key in keys if key in USUAL_SPLITS), None)
        if name := by_folder[folder]:
            splits[name].append(sample)
    return dict(splits)
