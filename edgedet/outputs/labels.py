"""Detections as a labelled set, with its images, which edgedet and labelling tools read back."""

import json
import math
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from edgedet import boxes
from edgedet.data.images import is_image
from edgedet.errors import EdgedetError
from edgedet.files import drafting, reserved, reserved_folder, write_whole, writing
from edgedet.outputs.background import Background
from edgedet.outputs.drawing import encoded
from edgedet.outputs.names import numbered
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import FilePicture, Source

_CLASSES_FILE = "classes.txt"
_FRAME_QUALITY = 95


class LabelWriter(ABC):
    """Writes on a thread of its own. Of a video it takes one frame in each `every_s` seconds, or else all."""

    def __init__(self, every_s: float | None) -> None:
        self._every_s, self._last_period = every_s, dict[Source, int]()
        self._held, self._background = ExitStack(), Background()

    def add(self, found: FrameDetections) -> None:
        if self._every_s and found.time_s is not None:
            period = math.floor(found.time_s / self._every_s + 1e-6)
            if self._last_period.get(found.origin) == period:
                return
            self._last_period[found.origin] = period
        self._background.run(self._write, found)

    def close(self) -> None:
        with self._held:
            try:
                self._background.close()
            finally:
                self._finish()

    @abstractmethod
    def _write(self, found: FrameDetections) -> None: ...

    def _finish(self) -> None:  # noqa: B027
        pass


class YoloWriter(LabelWriter):
    """A text file beside each image: class, centre and size as fractions."""

    def __init__(self, folder: Path, classes: Sequence[str], every_s: float | None = None) -> None:
        super().__init__(every_s)
        with ExitStack() as held:
            held.enter_context(reserved_folder(folder))
            if taken := next((each for each in folder.rglob("*") if each.suffix.lower() == ".txt"), None):
                name = taken.relative_to(folder)
                raise EdgedetError(f"{folder} already holds labels, such as {name}. Give --yolo another folder.")
            self._held = held.pop_all()
        self._folder, self._classes = folder, "".join(f"{' '.join(name.split())}\n" for name in classes)

    def _write(self, found: FrameDetections) -> None:
        if self._classes:
            write_whole(self._folder / _CLASSES_FILE, self._classes)
            self._classes = ""
        centres = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2 / found.size_wh
        rows = zip(found.class_ids, centres, boxes.sides(found.xyxy) / found.size_wh, strict=True)
        text = "".join(f"{place} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for place, (x, y), (w, h) in rows)
        write_whole(_store_image(found, self._folder, ".txt").with_suffix(".txt"), text, sync=False)


class CocoWriter(LabelWriter):
    """One instances file, whose annotations also have scores. Its lists wait on the disk, so memory stays flat."""

    def __init__(self, path: Path, classes: Sequence[str], every_s: float | None = None) -> None:
        super().__init__(every_s)
        with ExitStack() as held, writing(path):
            held.enter_context(reserved(path))
            self._images, self._annotations = (
                _JsonList(held.enter_context(tempfile.TemporaryFile(dir=path.parent, buffering=0))) for _ in range(2)
            )
            self._held = held.pop_all()
        self._path, self._root = path, Path(os.path.abspath(path.parent))  # noqa: PTH100
        self._categories = [{"id": place, "name": name} for place, name in enumerate(classes, 1)]

    def _write(self, found: FrameDetections) -> None:
        image = None if found.origin.is_video else Path(os.path.abspath(found.origin.path or ""))  # noqa: PTH100
        if not (image and image.is_relative_to(self._root) and is_image(image)):
            image = _store_image(found, self._root / f"{self._path.stem}-images")
        image_id, (width, height) = self._images.count + 1, found.size_wh
        entry = {
            "id": image_id,
            "file_name": image.relative_to(self._root).as_posix(),
            "width": width,
            "height": height,
        }
        if found.origin.is_video:
            entry |= {"source": found.source, "frame": found.frame, "time_s": found.time_s}
        annotations = [
            {"id": self._annotations.count + row + 1, "image_id": image_id, **_annotation(found, row)}
            for row in range(len(found))
        ]
        with writing(self._path):
            self._images.extend([entry])
            self._annotations.extend(annotations)

    def _finish(self) -> None:
        if self._images.count:
            with drafting(self._path) as file:
                file.write(b'{"categories": %s, "images": ' % json.dumps(self._categories).encode())
                self._images.copy_to(file)
                file.write(b', "annotations": ')
                self._annotations.copy_to(file)
                file.write(b"}")


class _JsonList:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size, self.count = file, 0, 0

    def extend(self, entries: list[dict[str, Any]]) -> None:
        if entries:
            left = (", " * bool(self.count) + json.dumps(entries)[1:-1]).encode()
            self._file.seek(self._size)  # past this is only what a failed write left
            while left:
                left = left[self._file.write(left) :]
            self._size, self.count = self._file.tell(), self.count + len(entries)

    def copy_to(self, file: IO[bytes]) -> None:
        self._file.truncate(self._size)
        self._file.seek(0)
        file.write(b"[")
        shutil.copyfileobj(self._file, file)
        file.write(b"]")


def _annotation(found: FrameDetections, row: int) -> dict[str, Any]:
    left, top, right, bottom = found.xyxy[row].tolist()
    bbox = [round(value, 2) for value in (left, top, right - left, bottom - top)]
    return {
        "category_id": int(found.class_ids[row]) + 1,
        "bbox": bbox,
        "area": round(bbox[2] * bbox[3], 2),
        "iscrowd": 0,
        "score": round(float(found.scores[row]), 5),
        **({} if found.track_ids is None else {"track_id": int(found.track_ids[row])}),
    }


def _store_image(found: FrameDetections, root: Path, label_suffix: str | None = None) -> Path:
    """Put a copy of the image, or the frame as a JPEG, in its own folder below `root`, unless it is there already."""
    origin, picture = found.origin, found.picture
    if isinstance(picture, FilePicture) and origin.path and is_image(origin.path):
        stem, suffix, content = origin.stem, origin.path.suffix, picture.file.content
    else:
        stem, suffix = f"{origin.stem}_{found.frame:06}" if origin.is_video else origin.stem, ".jpg"
        content = encoded(picture.whole(), suffix, _FRAME_QUALITY)
    for name in numbered(stem):
        path = root / origin.folder / f"{name}{suffix}"
        with writing(path):
            if label_suffix and (
                os.path.lexists(path.with_suffix(label_suffix)) or f"{name.lower()}.txt" == _CLASSES_FILE
            ):
                continue
            if not os.path.lexists(path):
                write_whole(path, content, sync=False)
                break
            if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
                break
    return path
