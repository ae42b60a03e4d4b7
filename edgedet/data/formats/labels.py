"""What a reader hands back, and the steps that all readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from edgedet.data.dataset import FoundImage, Problem, Sample
from edgedet.data.images import read_size
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError


@dataclass
class Labels:
    tree: Tree
    samples: list[Sample] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """In the order that the format declares, if it declares one."""
    problems: list[Problem] = field(default_factory=list)

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """Note a file that cannot be understood, and go on to the next."""
        try:
            yield
        except EdgedetError as error:
            self.problems.append(Problem(file, str(error), blocks=True))

    def image(self, label_file: Path, *names: str | None) -> FoundImage:
        """The first of these names that is an image, with the size that the image itself has."""
        paths = (self.tree.find_image(name, label_file.parent) for name in names if name)
        return self.measured(next(filter(None, paths), None))

    def measured(self, path: Path | None) -> FoundImage:
        if path:
            try:
                return FoundImage(path, read_size(path))
            except EdgedetError as error:
                self.problems.append(Problem(path, str(error)))
        return FoundImage(None, None)
