"""The files that name a YOLO set's classes and splits: data.yaml, classes.txt, obj.names and their like."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from edgedet.data.dataset import Problem, split_key
from edgedet.data.formats.labels import Labels
from edgedet.data.splits import listed_in
from edgedet.data.text import class_name, naming, read_bytes, read_head, read_lines
from edgedet.errors import EdgedetError

YAML_SUFFIXES = (".yaml", ".yml")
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
    candidates = [tree.config] if tree.config else list(filter(_names_classes, tree.files))
    for folder in [tree.root, *tree.root.parents][: _FOLDERS_UP + 1]:  # for a path such as labels/ or train/labels/
        candidates = candidates or sorted(filter(_names_classes, folder.iterdir()))
    for file in [each for each in candidates if each.suffix.lower() in YAML_SUFFIXES] or candidates:
        with labels.reading(file):
            found.append(_from_yaml(file) if file.suffix.lower() in YAML_SUFFIXES else _from_list(file))
    config = max(found, key=lambda each: len(each.names), default=Config())
    for other in found:
        if not other.names.items() <= config.names.items():
            cause = f"it numbers the classes differently from {config.names_file}; remove the wrong one"
            labels.problems.append(Problem(other.names_file or tree.path, cause, blocks=True))
    if not candidates:
        labels.problems.append(
            Problem(tree.path, "no data.yaml or classes.txt names the classes, so they are numbered")
        )
    return config


def read_names(file: Path) -> dict[int, str]:
    return (_from_yaml(file) if file.suffix.lower() in YAML_SUFFIXES else _from_list(file)).names


def assign_splits(labels: Labels, config: Config) -> None:
    """Each entry is a folder of images or a list file."""
    folders = {sample.image.parent for sample in labels.samples if sample.image}
    known = {*labels.tree.with_suffix(".txt"), *folders, *(parent for folder in folders for parent in folder.parents)}
    for split, entries in config.splits.items():
        for place in filter(None, (_resolve(entry, labels.tree.root, known) for entry in entries)):
            if place.is_file():
                labels.splits[split] += listed_in(labels, place)
            else:
                inside = {folder for folder in folders if folder.is_relative_to(place)}
                labels.splits[split] += [each for each in labels.samples if each.image and each.image.parent in inside]


def _resolve(entry: str, root: Path, known: set[Path]) -> Path | None:
    """Entries are often from another machine, or start with Roboflow's stray "../": the longest tail that exists."""
    parts = [part for part in PureWindowsPath(entry).parts if part != ".."]
    tails = (root.joinpath(*parts[start:]) for start in range(max(len(parts), 1)))
    return next((tail for tail in tails if tail in known and tail.is_relative_to(root)), None)


def _names_classes(file: Path) -> bool:
    name = file.name.lower()
    if name.endswith(YAML_SUFFIXES):
        return "names" in read_head(file, 1 << 16)
    return name == "classes.txt" or name.endswith((".names", ".labels"))


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text, so that a class named "no" or "010" keeps its name.
        settings = yaml.load(read_bytes(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise EdgedetError(f"it is not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(settings, dict):
        raise EdgedetError("it does not hold YOLO's settings, such as names, train and val")
    return settings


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
