"""Finds one picture in two places, under any name."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from edgedet.data.dataset import Problem, Sample

_TAIL_BYTES = 4096


def copies_of(originals: Sequence[Sample], candidates: Sequence[Sample]) -> dict[Sample, Sample]:
    """Each of `candidates` that is one of `originals`, or whose image file has the same bytes, with that original."""
    listed = set(originals)
    same = {sample: sample for sample in candidates if sample in listed}
    left = {sample: sample.image for sample in candidates if sample.image and sample not in listed}
    right = {sample: sample.image for sample in originals if sample.image}
    found: dict[Sample, Sample] = {}
    for test in map(cache, (os.path.getsize, _tail, _digest)):  # each slower test runs on fewer files
        if not left or not right:
            return same
        known = {test(image): sample for sample, image in right.items()}
        found = {sample: known[key] for sample, image in left.items() if (key := test(image)) in known}
        left = {sample: left[sample] for sample in found}
        wanted = set(map(test, left.values()))
        right = {sample: image for sample, image in right.items() if test(image) in wanted}
    return same | found


def leak_problems(splits: Mapping[str, Sequence[Sample]]) -> Iterator[Problem]:
    """Only train, val and test are compared. Other splits, such as trainval, are meant to overlap."""
    for split, kept_in in (("train", "test"), ("train", "val"), ("val", "test")):
        for sample, original in copies_of(splits.get(kept_in, []), splits.get(split, [])).items():
            copy = "" if sample.image == original.image else f"the same as {original.image}"
            cause = f"the picture is in both {split} and {kept_in}; training leaves it out of {split}"
            yield Problem(sample.image or sample.label_file, cause, detail=copy)


def _tail(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return hash(file.read())


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
