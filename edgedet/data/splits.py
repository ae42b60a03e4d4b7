"""Which images are for training, validation and testing: from list files, from names, or else by hash."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from edgedet.data.dataset import USUAL_SPLITS, Sample, split_key
from edgedet.data.formats.labels import Labels
from edgedet.data.names import Namesakes, best_match, folded, folder_place, place_of, split_name, split_words
from edgedet.data.text import read_lines
from edgedet.data.tree import Tree

HELD_OUT_SHARE = 0.2

Splits = dict[str, list[Sample]]

_CLASS_LIST = re.compile(r".+_(train|val|test|trainval)")
_SPLIT_LIST = re.compile(r"(train|val|test)[^.]*\.txt", re.IGNORECASE)


def list_files(tree: Tree) -> list[Path]:
    """VOC's ImageSets/Main/*.txt, KITTI's ImageSets/*.txt, and train.txt and its like anywhere."""
    in_image_sets = [file for files in tree.by_folder(".txt") if _is_image_sets(files[0].parent) for file in files]
    if in_image_sets:  # aeroplane_train.txt and its like say which images hold a class
        return [file for file in in_image_sets if not _CLASS_LIST.fullmatch(file.stem)]
    # Beside test.jpg, test.txt is that image's labels.
    named = [file for file in tree.with_suffix(".txt") if _SPLIT_LIST.fullmatch(file.name)]
    return [file for file in named if split_key(file.stem) in USUAL_SPLITS and not tree.has_image(file.stem)]


def given_splits(labels: Labels) -> Splits:
    """The splits that the data set itself states. Empty if it states none.

    Each source adds the splits that the sources before it do not name, from the samples that they leave over.
    """
    splits: Splits = {}
    for source in _sources(labels):
        placed = {sample for samples in splits.values() for sample in samples}
        left_over = {name: [each for each in samples if each not in placed] for name, samples in source.items()}
        splits |= {name: list(dict.fromkeys(each)) for name, each in left_over.items() if each and name not in splits}
    placed = {sample for samples in splits.values() for sample in samples}
    for sample in labels.samples if splits else ():
        if sample not in placed and (sample.image or not labels.tree.images):
            labels.report(sample.label_file, "the image is in no split, so only --split all uses it", sample.name)
    return splits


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


class Lists:
    """Reads files that name images, one to a line, as bare names or as paths."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def read(self, file: Path) -> list[Sample]:
        labels, listed, unknown = self._labels, [], []
        # Bare names in VOC2007/ImageSets/Main/ mean those of VOC2007.
        near = next((each.parent / file.name for each in file.parents[:2] if each.name.lower() == "imagesets"), file)
        with labels.reading(file):
            for line_number, line in read_lines(file):
                entry = line.strip("\"',; \t")
                match, folders = best_match(self._samples, entry, near), folder_place(split_name(entry)[0])
                if not match.depth or (match.depth == 1 and folders and folders[-1] in self._folders_of_namesakes):
                    unknown.append(f"line {line_number}: {entry}")
                elif match.entries[0][0] != match.entries[-1][0]:
                    cause = "a listed name fits images in several folders; write the folder in front of it"
                    labels.report(file, cause, f"line {line_number}: {entry}", blocks=True)
                else:
                    listed += [sample for _, sample in match.entries]
            if not listed:  # a benchmark's test list has no labels at all, which is one fact and not thousands
                labels.report(file, "none of the images it lists has labels" if unknown else "the list is empty")
        for detail in unknown if listed else ():
            labels.report(file, "a listed image has no labels", detail)
        return listed

    @cached_property
    def _samples(self) -> Namesakes[Sample]:
        def place(sample: Sample) -> tuple[str, ...]:
            return (*place_of(sample.image or sample.label_file)[:-1], folded(sample.name))

        return Namesakes(sorted(((place(each), each) for each in self._labels.samples), key=lambda entry: entry[0]))

    @cached_property
    def _folders_of_namesakes(self) -> set[str]:
        """If c1/ is one of the set's folders, c1/000.jpg never means c2/000.jpg."""
        return {place[-2] for place, _ in self._samples.entries if place[1:]}


def _is_image_sets(folder: Path) -> bool:
    return folder.name.lower() == "imagesets" or [part.lower() for part in folder.parts[-2:]] == ["imagesets", "main"]


def _sources(labels: Labels) -> Iterator[Splits]:
    yield labels.splits
    lists, listed = Lists(labels), defaultdict[str, list[Sample]](list)
    for file in list_files(labels.tree):
        if file not in labels.opened:
            listed[split_key(file.stem)] += lists.read(file)
    yield listed
    yield _from_paths(labels)


def _from_paths(labels: Labels) -> Splits:
    """By the name of a file that labels many images, by its folder, or by the image's folder."""
    root = labels.tree.root

    @cache
    def of_folder(folder: str) -> str | None:
        shared = max(
            len(each.parts)
            for each in (root, *root.parents)
            if Path(folder).is_relative_to(each) or each == each.parent
        )
        # KITTI's training/ holds all of its labelled images.
        parts = [part for part in Path(folder).parts[shared - 1 :] if (part, labels.format) != ("training", "KITTI")]
        return next((key for key in map(split_key, reversed(parts)) if key in USUAL_SPLITS), None)

    splits = defaultdict(list)
    for sample in labels.samples:
        file = sample.label_file
        names = split_words(file) if file.stem != sample.name else []
        folders = (of_folder(split_name(str(path))[0]) for path in (file, sample.image) if path)
        if name := next(filter(None, (*names, *folders)), None):
            splits[name].append(sample)
    return splits
