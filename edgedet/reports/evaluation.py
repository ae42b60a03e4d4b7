"""The page that `eval --report` writes."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgedet.bench.accuracy import Evaluation
from edgedet.data.results import Results
from edgedet.errors import EdgedetError
from edgedet.files import reserved, write_whole
from edgedet.metrics.diagnosis import Diagnosis, Mistake, diagnose
from edgedet.reports import crops
from edgedet.reports.page import is_our_page, render

_MOST_CLASSES, _MOST_CROPS, _WORST_IMAGES = 40, 18, 6
_CROP_SIDE, _PICTURE_SIDE = 320, 640


class _Crop(NamedTuple):
    mistake: Mistake
    name: str
    picture: crops.Picture
    neighbours: np.ndarray


def reserving(path: Path | None, inputs: Iterable[str | Path | None] = ()) -> AbstractContextManager[None]:
    """Hold the page's name while the work runs. Only a page that edgedet wrote may be replaced."""
    if path and path.suffix.lower() != ".html":
        raise EdgedetError(f"Cannot write {path}: give --report a file name that ends in .html.")
    return reserved(path, inputs=inputs, replace=is_our_page) if path else nullcontext()


def write_evaluation(
    path: str | Path,
    title: str,
    results: Results,
    scores: Evaluation,
    classes: Collection[str] | None = None,
    template: str = "evaluation.html",
    **more: object,
) -> None:
    """Write one HTML file with the scores, the mistakes, the curves and the confusions, of `classes` or of all.

    A `template` that extends this page gets `more`.
    """
    found = diagnose(results.samples, results.found, scores.threshold.score, classes)
    involved = (found.confusion.sum(axis=0) + found.confusion.sum(axis=1))[:-1]
    busiest = np.argsort(-involved, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(involved))]
    shown = [*np.sort(busiest), len(results.classes)]
    page = render(
        template,
        **more,
        title=title,
        scores=scores,
        found=found,
        names=[(*results.classes, "background")[place] for place in shown],
        confusion=found.confusion[np.ix_(shown, shown)].tolist(),
        left_out=np.count_nonzero(involved) - len(busiest),
        crops={kind: _crops(getattr(found, kind), results, scores) for kind in ("false", "confused", "missed")},
        worst=_worst_images(found, results),
    )
    write_whole(Path(path), page)


def _crops(mistakes: Sequence[Mistake], results: Results, scores: Evaluation) -> list[_Crop]:
    shown = []
    for each in crops.varied([each for each in mistakes if results.samples[each.image_id].image], _MOST_CROPS):
        sample, found = results.samples[each.image_id], results.found[each.image_id]
        others = sample.xyxy if each.detected else found.xyxy[found.scores >= scores.threshold.score]
        picture = crops.picture(sample, _CROP_SIDE, each.xyxy)
        shown.append(_Crop(each, sample.require_image().name, picture, crops.nearest(others, each.xyxy)))
    return shown


def _worst_images(found: Diagnosis, results: Results) -> list[tuple[str, crops.Picture, list[Mistake]]]:
    mistakes = [each for each in (*found.false, *found.confused, *found.missed) if results.samples[each.image_id].image]
    return [
        (
            results.samples[image_id].require_image().name,
            crops.picture(results.samples[image_id], _PICTURE_SIDE),
            [each for each in mistakes if each.image_id == image_id],
        )
        for image_id, _ in Counter(each.image_id for each in mistakes).most_common(_WORST_IMAGES)
    ]
