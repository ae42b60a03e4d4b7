"""Detections as label files, which edgedet and labelling tools read back."""

import json
from collections.abc import Sequence
from pathlib import Path

from edgedet import boxes
from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.outputs.names import Names
from edgedet.runtime.stream import FrameDetections

_CLASSES_FILE = "classes.txt"


class YoloWriter:
    """One file for each image or frame: class, centre and size as fractions."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        if taken := next(folder.glob("*.txt"), None):
            raise EdgedetError(f"{folder} already holds labels, such as {taken.name}. Give --yolo another folder.")
        write_whole(folder / _CLASSES_FILE, "".join(f"{' '.join(name.split())}\n" for name in classes))
        self._names = Names(folder)

    def add(self, found: FrameDetections) -> Path:
        size_wh, origin = found.image.shape[1::-1], found.origin
        centres, sides = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2 / size_wh, boxes.sides(found.xyxy) / size_wh
        rows = zip(found.class_ids, centres, sides, strict=True)
        path = self._names.new(f"{origin.stem}_{found.frame:06}" if origin.is_video else origin.stem, ".txt")
        write_whole(path, "".join(f"{place} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for place, (x, y), (w, h) in rows))
        return path

    def close(self) -> None:
        pass


class CocoWriter:
    """One instances file, whose annotations also have scores."""

    def __init__(self, path: Path, classes: Sequence[str]) -> None:
        if path.exists():
            raise EdgedetError(f"{path} already exists. Remove it, or give --coco another name.")
        self._path, self._images, self._annotations = path, list[dict[str, object]](), list[dict[str, object]]()
        self._categories = [{"id": place, "name": name} for place, name in enumerate(classes, 1)]

    def add(self, found: FrameDetections) -> Path:
        image_id, (height, width) = len(self._images) + 1, found.image.shape[:2]
        frame = {"frame": found.frame} if found.origin.is_video else {}
        self._images.append({"id": image_id, "file_name": found.source, "width": width, "height": height, **frame})
        rows = zip(found.xyxy.tolist(), found.scores.tolist(), found.class_ids.tolist(), strict=True)
        for (left, top, right, bottom), score, class_id in rows:
            bbox = [round(value, 2) for value in (left, top, right - left, bottom - top)]
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_id + 1,
                    "bbox": bbox,
                    "area": round(bbox[2] * bbox[3], 2),
                    "iscrowd": 0,
                    "score": round(score, 5),
                }
            )
        return self._path

    def close(self) -> None:
        if self._images:
            content = {"images": self._images, "annotations": self._annotations, "categories": self._categories}
            write_whole(self._path, json.dumps(content))
