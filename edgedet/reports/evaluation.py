"""The page that `eval --report` writes."""

import base64
from pathlib import Path

import cv2
import numpy as np

from edgedet.bench.accuracy import Evaluation
from edgedet.data.images import read_image
from edgedet.data.results import Results
from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.metrics.diagnosis import diagnose
from edgedet.reports.page import render

_MOST_CLASSES, _WORST_IMAGES, _PICTURE_SIDE = 40, 12, 640


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".html" or path.is_dir():
        raise EdgedetError(f"Cannot write {path}: give --report a file name that ends in .html.")


def write_evaluation(path: Path, title: str, results: Results, scores: Evaluation) -> None:
    found, classes = diagnose(results.samples, results.found), results.found[0].classes
    involved = (found.confusion.sum(axis=0) + found.confusion.sum(axis=1))[:-1]
    busiest = np.argsort(-involved, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(involved))]
    shown = [*np.sort(busiest), len(classes)]
    worst = [each for each in found.worst_first if each.sample.image][:_WORST_IMAGES]
    page = render(
        "evaluation.html",
        title=title,
        scores=scores,
        found=found,
        names=[(*classes, "background")[place] for place in shown],
        confusion=found.confusion[np.ix_(shown, shown)].tolist(),
        left_out=np.count_nonzero(involved) - len(busiest),
        worst=[(each, *_embedded(each.sample.require_image())) for each in worst],
    )
    write_whole(path, page)


def _embedded(image: Path) -> tuple[str, int, int]:
    bgr = read_image(image)
    (height, width), scale = bgr.shape[:2], min(1, _PICTURE_SIDE / max(bgr.shape))
    small = cv2.resize(bgr, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=cv2.INTER_AREA)
    return (
        base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode(),
        width,
        height,
    )
