"""Writes detections as the official servers take them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edgedet.class_names import class_key
from edgedet.data.dataset import Dataset
from edgedet.data.formats.result_rows import file_safe
from edgedet.data.results import Results, coco_ids
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.files import reserved, reserved_folder, write_together, write_whole


@contextmanager
def reserving(path: Path | None, metric: str) -> Iterator[None]:
    """Hold the name of the result file or folder while the work runs. Nothing that exists is replaced."""
    with ExitStack() as held:
        if path:
            _check_destination(path, metric)
            held.enter_context(reserved(path) if metric == "coco" else reserved_folder(path))
            _check_destination(path, metric)  # another run may have finished meanwhile
        yield


def _check_destination(path: Path, metric: str) -> None:
    if (metric == "coco") != (path.suffix.lower() == ".json"):
        raise EdgedetError(f"Cannot write {path}: --metric coco writes one .json file, and the others write a folder.")
    if path.is_file() or (path.is_dir() and any(not each.name.startswith(".edgedet-") for each in path.iterdir())):
        raise EdgedetError(f"{path} already exists. Remove it, or give --save-results another name.")


def write_results(
    path: Path, results: Results, dataset: Dataset, metric: str, model_ids: Mapping[str, int | str]
) -> None:
    """`model_ids` are the category ids that the model was trained with, for data that brings none."""
    if metric == "coco":
        write_whole(path, json.dumps(list(_coco(results, dataset, model_ids))))
    else:
        files = _kitti(results) if metric.startswith("kitti") else _voc(results)
        write_together({path / name: "".join(lines) for name, lines in files.items()})


def _rows(found: Detections) -> Iterator[tuple[str, float, list[float]]]:
    return zip(found.labels, found.scores.tolist(), found.xyxy.tolist(), strict=True)


def _coco(results: Results, dataset: Dataset, model_ids: Mapping[str, int | str]) -> Iterator[dict[str, object]]:
    fallback = model_ids or {name: place for place, name in enumerate(results.classes, 1)}
    for sample, found in zip(results.samples, results.found, strict=True):
        image_id, categories = coco_ids(sample, dataset)
        ids = {class_key(name): key for key, name in categories.items()} or {
            class_key(name): key for name, key in fallback.items()
        }
        for label, score, (left, top, right, bottom) in _rows(found):
            if class_key(label) in ids:
                bbox = [round(value, 3) for value in (left, top, right - left, bottom - top)]
                yield {
                    "image_id": image_id,
                    "category_id": ids[class_key(label)],
                    "bbox": bbox,
                    "score": round(score, 7),
                }


def _kitti(results: Results) -> dict[str, list[str]]:
    if len({sample.name for sample in results.samples}) < len(results.samples):
        raise EdgedetError("Some images share a name, so their result files would too. Choose one --split.")
    row = "{} -1 -1 -10 {:.3f} {:.3f} {:.3f} {:.3f} -1 -1 -1 -1000 -1000 -1000 -10 {:.7f}\n"  # -1 and -10: not given
    return {
        f"{sample.name}.txt": [row.format(" ".join(label.split()), *box, score) for label, score, box in _rows(found)]
        for sample, found in zip(results.samples, results.found, strict=True)
    }


def _voc(results: Results) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {name: [] for name in results.classes}
    for sample, found in zip(results.samples, results.found, strict=True):
        for label, score, (left, top, right, bottom) in _rows(found):
            lines[label].append(f"{sample.name} {score:.7f} {left + 1:.3f} {top + 1:.3f} {right:.3f} {bottom:.3f}\n")
    # comp4 is the competition for models that learnt from other data too, as an ImageNet backbone has.
    split = "test" if results.split == "all" else results.split
    return {f"comp4_det_{file_safe(split)}_{file_safe(name)}.txt": each for name, each in lines.items()}
