"""All the files of one `predict` run."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from edgedet.errors import EdgedetError
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import Source


class Writers:
    """Reserves every output at once, so that a bad name is found before the first frame."""

    def __init__(
        self,
        classes: Sequence[str],
        *,
        save: Path | None = None,
        coco: Path | None = None,
        yolo: Path | None = None,
        counts: Path | None = None,
        every_s: float | None = None,
    ) -> None:
        if every_s is not None and not (coco or yolo):
            raise EdgedetError("--every chooses the frames for --coco or --yolo. Give one of them.")
        if every_s is not None and not 0 < every_s < math.inf:
            raise EdgedetError(f"--every must be a number of seconds above 0, not {every_s:g}.")
        if coco and counts and coco.resolve() == counts.resolve():
            raise EdgedetError(f"--coco and --counts both name {coco}. Give each its own file.")
        self._others: list[Any] = []
        self._pictures = None
        with ExitStack() as opened:  # each is imported only if it is used
            if coco or yolo:
                from edgedet.outputs.labels import CocoWriter, YoloWriter

                chosen = ((CocoWriter, coco), (YoloWriter, yolo))
                self._others += [opened.enter_context(closing(kind(to, classes, every_s))) for kind, to in chosen if to]
            if counts:
                from edgedet.outputs.counts import CountsWriter

                self._others.append(opened.enter_context(closing(CountsWriter(counts))))
            if save:
                from edgedet.outputs.pictures import PictureWriter

                self._pictures = opened.enter_context(closing(PictureWriter(save)))
            self._opened = opened.pop_all()

    def add(self, found: FrameDetections) -> Path | None:
        """Write one frame's results, and give the path of its drawn picture or video."""
        saved = self._pictures.add(found) if self._pictures else None
        for writer in self._others:
            writer.add(found)
        return saved

    def end(self, source: Source) -> None:
        if self._pictures:
            self._pictures.end(source)

    def close(self) -> None:
        self._opened.close()
