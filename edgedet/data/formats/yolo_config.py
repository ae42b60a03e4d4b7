"""The files that name a YOLO set's classes and splits: data.yaml, notes.json, classes.txt, obj.names and their like."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from edgedet.data.dataset import USUAL_SPLITS, split_key
from edgedet.data.formats.labels import Labels
from edgedet.data.names import split_name
from edgedet.data.splits import Lists
from edgedet.data.text import class_name, naming, read_bytes, read_head, read_json, read_lines
from edgedet.errors import EdgedetError

YAML_SUFFIXES = (".yaml", ".yml")
_SUFFIXES = (*YAML_SUFFIXES, ".json", ".txt", ".names", ".labels")
_FOLDERS_UP = 2


@dataclass
class Config:
    names: dict[int, str] = field(default_factory=dict)
    names_file: Path | None = None
    has_keypoints: bool = False
    splits: dict[str, list[str]] = field(default_factory=dict)


def root_of(file: Path) -> Path:
    """The folder that a data.yaml describes: its `path` if that exists, or else its own."""
    with naming(file):
        stated = _read_yaml(file).get("path")
    return next(folder for folder in (file.parent / str(stated or "."), file.parent) if folder.is_dir())


def read_config(labels: Labels) -> Config:
    tree, found = labels.tree, []
    candidates = (
        [tree.config] if tree.config else [f for end in _SUFFIXES for f in tree.with_suffix(end) if _names_classes(f)]
    )
    for folder in [tree.root, *tree.root.parents][: _FOLDERS_UP + 1]:  # for a path such as labels/ or train/labels/
        candidates = candidates or sorted(filter(_names_classes, folder.iterdir()))
    # Label Studio's classes.txt can be in another order than its ids, which notes.json states.
    best = min(map(_trust, candidates), default=0)
    for file in candidates:
        if _trust(file) == best:
            with labels.reading(file):
                found.append(_read(file))
    config = max(found, key=lambda each: len(each.names), default=Config())
    for other in found:
        if not other.names.items() <= config.names.items():
            cause = f"it numbers the classes differently from '{config.names_file}'; remove the wrong one"
            labels.report(other.names_file or tree.path, cause, blocks=True)
    if not config.names and len(found) == sum(_trust(file) == best for file in candidates):  # else one is reported
        labels.report(tree.path, "no data.yaml or classes.txt names the classes, so they are numbered")
    config.splits = config.splits or next((each.splits for each in found if each.splits), {})
    return config


def read_names(file: Path) -> dict[int, str]:
    return _read(file).names


def assign_splits(labels: Labels, config: Config) -> None:
    """Each entry is a folder of images or a list file."""
    tree, by_folder = labels.tree, defaultdict(list)
    for sample in labels.samples if config.splits else ():
        if sample.image:
            by_folder[split_name(str(sample.image))[0]].append(sample)
    folders = {Path(folder): samples for folder, samples in by_folder.items()}
    known = {*tree.with_suffix(".txt"), *folders, *(parent for folder in folders for parent in folder.parents)}
    file, lists = config.names_file or tree.path, Lists(labels)
    for split, entries in config.splits.items():
        for entry in entries:
            if place := _resolve(entry, tree.root, known):
                inside = [each for folder in folders if folder.is_relative_to(place) for each in folders[folder]]
                labels.splits[split] += lists.read(place) if place.is_file() else inside
            elif file == tree.config or file.is_relative_to(tree.root):  # else only a part of the set was asked for
                cause = "a split's path does not exist in the set, or holds no labelled images"
                labels.report(file, cause, f"{split}: {entry}")


def _resolve(entry: str, root: Path, known: set[Path]) -> Path | None:
    """Entries are often from another machine, or start with Roboflow's stray "../": the longest tail that exists."""
    parts = [part for part in PureWindowsPath(entry).parts if part != ".."]
    splits = [place for place, part in enumerate(parts) if split_key(part) in USUAL_SPLITS]
    last_start = splits[-1] if splits else max(len(parts) - 1, 0)  # val/images must never shrink to images
    tails = [Path(entry), *(root.joinpath(*parts[start:]) for start in range(last_start + 1))]
    return next((tail for tail in tails if tail in known and tail.is_relative_to(root)), None)


def _names_classes(file: Path) -> bool:
    name = file.name.lower()
    if name.endswith(YAML_SUFFIXES):
        return "names" in read_head(file, 1 << 16).lower()
    if name == "notes.json":
        return '"categories"' in read_head(file, 1 << 16)
    return name == "classes.txt" or name.endswith((".names", ".labels"))


def _trust(file: Path) -> int:
    return {".yaml": 0, ".yml": 0, ".json": 1}.get(file.suffix.lower(), 2)


def _read(file: Path) -> Config:
    return (_from_yaml, _from_notes, _from_list)[_trust(file)](file)


def _from_notes(file: Path) -> Config:
    categories = read_json(file)["categories"]
    names = {int(each["id"]): class_name(each["name"]) for each in categories}
    if len(names) < len(categories):
        raise EdgedetError("two categories have one id")
    return Config(dict(sorted(names.items())), file)


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text, so that a class named "no" or "010" keeps its name.
        settings = yaml.load(read_bytes(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise EdgedetError(f"it is not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(settings, dict):
        raise EdgedetError("it does not hold YOLO's settings, such as names, train and val")
    return {str(key).lower(): value for key, value in settings.items()}


def _from_yaml(file: Path) -> Config:
    settings = _read_yaml(file)
    names = settings.get("names")
    if not isinstance(names, list | dict):
        raise EdgedetError("names must be a list of class names, or map each number to one")
    numbered = {str(place): name for place, name in enumerate(names)} if isinstance(names, list) else names
    if not all(key.isdecimal() and isinstance(name, str) for key, name in numbered.items()):
        raise EdgedetError("names must be a list of class names, or map each number to one")
    splits = {
        split_key(key): [entries] if isinstance(entries, str) else entries
        for key, entries in settings.items()
        if split_key(key) in ("train", "val", "test") and entries
    }
    if not all(isinstance(entry, str) for entries in splits.values() for entry in entries):
        raise EdgedetError("train, val and test must each be a path or a list of paths")
    return Config(
        {int(key): class_name(numbered[key]) for key in sorted(numbered, key=int)},
        file,
        "kpt_shape" in settings,
        splits,
    )


def _from_list(file: Path) -> Config:
    return Config(dict(enumerate(line for _, line in read_lines(file, comments=False))), file)
