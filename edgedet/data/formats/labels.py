"""What the readers fill in. It records each file and shape that they meet, so that none is lost unseen."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from edgedet.class_names import class_key
from edgedet.data.dataset import DONT_CARE, FoundImage, LabelledBox, Problem, Sample
from edgedet.data.images import read_size
from edgedet.data.names import stem_of
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

Shape = TypeVar("Shape")

LAYOUTS = ("corners", "sizes", "degrees", "radians", "polygon", "ignore-extra")
"""What a user can say about numbers whose meaning the files do not state."""
LAYOUT_FILE = "label-layout.txt"

_WRONG_STRUCTURE = (KeyError, TypeError, AttributeError, IndexError, ValueError)
_SIDE = re.compile(r"\s*0*([1-9]\d{0,7})(\.0*)?\s*")


class NoBoxError(EdgedetError):
    """A shape that is valid but gives no box, such as a point. It is reported, and the rest of its file is used."""


@dataclass
class Labels:
    tree: Tree
    format: str
    layout: str | None = None
    samples: list[Sample] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """In the order that the format declares, if it declares one."""
    splits: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    """Where the format itself names them."""
    problems: list[Problem] = field(default_factory=list)
    opened: set[Path] = field(default_factory=set)
    """The files that were used or reported. All others are accounted for when reading ends."""
    closeness: dict[Sample, int] = field(default_factory=dict)
    """How well the path of each sample's image matches what the label file wrote."""
    _last_closeness: int = 0

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """Report a file that cannot be understood, and go on to the next."""
        self.opened.add(file)
        try:
            yield
        except (EdgedetError, *_WRONG_STRUCTURE) as error:
            self.report(file, self._cause(error), blocks=True)

    def report(self, file: Path, cause: str, detail: str = "", *, blocks: bool = False) -> None:
        self.problems.append(Problem(file, cause, blocks, detail))

    def skip(self, kind: str, file: Path, count: int = 1) -> None:
        """Count things that a detector has no use for, such as keypoints. They are not problems."""
        if count:
            self.tree.skipped[kind] += [file] * count

    def ask_layout(self, file: Path, cause: str, choices: str, detail: str = "") -> None:
        advice = f"Say which with --label-layout, or in a file {LAYOUT_FILE} in the set: {choices}"
        self.report(file, f"{cause}. {advice}", detail, blocks=True)

    def add(
        self,
        file: Path,
        name: str,
        image: FoundImage,
        shapes: Iterable[tuple[int, Shape]],
        to_box: Callable[[Shape], LabelledBox],
        *,
        unit: str = "shape",
        inclusive: bool = False,
    ) -> Sample:
        """Add the image that `image` has just found, with its numbered shapes. Each becomes a box or a problem.

        `inclusive` is for pixels counted from 1 with both ends included, as VOC counts them.
        """
        objects = []
        for count, shape in shapes:
            try:
                box = to_box(shape)
            except NoBoxError as error:
                self.report(file, f"{error}, so it is left out", f"{unit} {count} of '{name}'")
                continue
            except (EdgedetError, *_WRONG_STRUCTURE) as error:
                where = f"{unit} {count}" if name == file.stem else f"{unit} {count} of '{name}'"
                raise EdgedetError(f"{where}: {self._cause(error)}") from error
            left, top, right, bottom = box.xyxy
            if left > right or top > bottom:
                self.report(file, "a box's corners are swapped, so they were sorted", f"{unit} {count} of '{name}'")
                box = box._replace(xyxy=(min(left, right), min(top, bottom), max(left, right), max(top, bottom)))
            objects.append(box._replace(label=DONT_CARE, crowd=True) if is_dont_care(box.label) else box)
        sample = Sample.of(stem_of(name), file, image, objects)
        if inclusive:
            sample.xyxy[:, :2] -= 1
        self.samples.append(sample)
        self.closeness[sample] = self._last_closeness
        return sample

    def image(self, label_file: Path, *names: str | None, stated_wh: Sequence[object] = ()) -> FoundImage:
        """The first of these names that is an image, with the size that the image itself has."""
        for place, name in enumerate(names):
            if name and (match := self.tree.find_image(name, label_file)):
                found, self._last_closeness = self.measured(match.path), match.closeness - place
                break
        else:
            return FoundImage(None, None)
        stated = tuple(int(side[1]) for side in map(_SIDE.fullmatch, map(str, stated_wh)) if side)
        if found.size_wh and len(stated) == 2 and stated != found.size_wh:
            sizes = "'{}' is {}x{} upright, not {}x{}".format(match.path.name, *found.size_wh, *stated)
            self.report(label_file, "the image is not the size that its labels say; check that the boxes fit", sizes)
        return found

    def measured(self, path: Path) -> FoundImage:
        self.opened.add(path)
        try:
            return FoundImage(path, read_size(path))
        except EdgedetError as error:
            self.report(path, "the image cannot be read, so it is left out", str(error).replace(str(path), "it"))
            return FoundImage(None, None)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, EdgedetError):
            return str(error)
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        return f"it is not laid out as {self.format} is ({cause})"


@lru_cache(maxsize=1 << 12)
def is_dont_care(label: str) -> bool:
    """Whether it marks a region that was left unlabelled: KITTI's name, which other sets use too, or labelme's."""
    return class_key(label) in ("dontcare", "__ignore__")
