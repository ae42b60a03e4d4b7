"""What a reader hands back, and the steps that all readers share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgedet.data.dataset import FoundImage, Problem, Sample
from edgedet.data.images import read_size
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError


@dataclass
class Labels:
    tree: Tree
    format: str
    samples: list[Sample] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """In the order that the format declares, if it declares one."""
    splits: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    """Where the format itself names them."""
    problems: list[Problem] = field(default_factory=list)

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """Note a file that cannot be understood, and go on to the next."""
        try:
            yield
        except EdgedetError as error:
            self.problems.append(Problem(file, str(error), blocks=True))
        except (KeyError, TypeError, AttributeError, IndexError) as error:  # JSON or YAML of another shape
            cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
            self.problems.append(Problem(file, f"it is not laid out as {self.format} is ({cause})", blocks=True))

    def image(self, label_file: Path, *names: str | None, stated_wh: Sequence[object] = ()) -> FoundImage:
        """The first of these names that is an image, with the size that the image itself has."""
        paths = (self.tree.find_image(name, label_file) for name in names if name)
        found = self.measured(next(filter(None, paths), None))
        stated = [
            int(side)
            for side in (str(side).strip().removesuffix(".0") for side in stated_wh)
            if side.isdecimal() and len(side) < 9
        ]
        if found.size_wh and len(stated) == 2 and all(stated) and tuple(stated) != found.size_wh:
            sizes = f"{stated[0]}x{stated[1]}, but upright it is {found.size_wh[0]}x{found.size_wh[1]}"
            self.problems.append(Problem(label_file, f"it says that {found.path} is {sizes}; check that the boxes fit"))
        return found

    def measured(self, path: Path | None) -> FoundImage:
        if path:
            try:
                return FoundImage(path, read_size(path))
            except EdgedetError as error:
                self.problems.append(Problem(path, str(error)))
        return FoundImage(None, None)

    def images_without_labels(self) -> list[Path]:
        """Only those in a folder that has labelled images too."""
        spoken_for = {sample.image for sample in self.samples if sample.image}
        folders = {image.parent for image in spoken_for}
        return [image for image in self.tree.images if image not in spoken_for and image.parent in folders]


def enclosing(points: Sequence[float] | np.ndarray) -> list[float]:
    """The upright box around x, y, x, y..."""
    if not np.size(points) or np.size(points) % 2:
        raise EdgedetError("a polygon needs pairs of x and y")
    pairs = np.reshape(points, (-1, 2))
    return [*pairs.min(axis=0), *pairs.max(axis=0)]


def turned(xyxy: Sequence[float], degrees: float, pivot: Sequence[float]) -> Sequence[float]:
    """The upright box around a box that was turned clockwise."""
    if not degrees:
        return xyxy
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    corners = np.array([(x, y) for x in xyxy[::2] for y in xyxy[1::2]]) - pivot
    return enclosing(corners @ [[cos, sin], [-sin, cos]] + pivot)
