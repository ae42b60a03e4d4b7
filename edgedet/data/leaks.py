"""Finds one picture in two splits, under any name."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from edgedet.data.dataset import Problem, Sample

_TAIL_BYTES = 4096

_Entry = tuple[str, Sample]


def find_leaks(splits: dict[str, list[Sample]]) -> tuple[frozenset[Sample], list[Problem]]:
    """The samples that must not be trained on, and a problem for each."""
    # Other splits, such as trainval, are meant to overlap.
    entries = [(name, sample) for name in ("train", "val", "test") for sample in splits.get(name, [])]
    digests: dict[tuple[int, int], bytes] = {}

    def whole(path: Path) -> bytes:
        status = path.stat()
        if (identity := (status.st_dev, status.st_ino)) not in digests:
            digests[identity] = hashlib.sha256(path.read_bytes()).digest()
        return digests[identity]

    groups = [entries]
    for key in (lambda path: path.stat().st_size, _tail, whole):  # each dearer test runs on fewer files
        groups = [narrowed for group in groups for narrowed in _across_splits(group, key)]
    leaked, problems = set(), []
    for group in groups:
        kept_split, kept = group[-1]
        for split, sample in group:
            if split != kept_split:
                copy = "" if sample.image == kept.image else f" (as {kept.image})"
                cause = f"'{sample.name}' is in both {split} and {kept_split}{copy}; training leaves it out of {split}"
                problems.append(Problem(sample.image or sample.label_file, cause))
                leaked.add(sample)
    return frozenset(leaked), problems


def _across_splits(entries: Iterable[_Entry], key: Callable[[Path], Hashable]) -> list[list[_Entry]]:
    groups: dict[Hashable, list[_Entry]] = defaultdict(list)
    for split, sample in entries:
        groups[key(sample.image) if sample.image else sample].append((split, sample))
    return [group for group in groups.values() if group[0][0] != group[-1][0]]


def _tail(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return hash(file.read())
