"""Scores a model, or a file of its results, on labelled images."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from edgedet.arguments import OnProgress, PathLike, Size, as_path, no_progress, optional_path
from edgedet.backends.base import Candidates, Runner
from edgedet.class_names import class_key
from edgedet.data import roles
from edgedet.data.classes import scoring_classes
from edgedet.data.dataset import Dataset
from edgedet.data.reader import read_usable_dataset
from edgedet.data.results import Results, read_results
from edgedet.detections import Detections
from edgedet.inference.pipeline import EVAL_SCORE, ImageSize
from edgedet.metrics.scoring import TOP_BOXES, NothingToScoreError, Scores, score
from edgedet.runtime.detector import Detector
from edgedet.spec import Precision

_MOST_IMAGES_FOR_THRESHOLD = 500


@dataclass(frozen=True)
class Evaluation(Scores):
    split: str
    images: int
    unscored_classes: tuple[str, ...]
    """Labelled in these images, and unknown to the model."""
    threshold_split: str
    """The split on which the threshold was chosen."""
    backend: str | None
    precision: Precision | None
    """What ran; None for a file of results."""


@dataclass(frozen=True)
class ModelResults(Results):
    top_boxes: list[Detections]
    """What is left when NMS is given only the best candidates, as in the FRD paper."""
    on_val: Results | None
    """Detections in the val split, to choose a threshold on."""
    backend: str
    precision: Precision


def evaluate(
    model: PathLike | Detector | Runner,
    data: PathLike | Dataset,
    split: str | None = None,
    metric: str | None = None,
    *,
    images: PathLike | None = None,
    iou: float | None = None,
    classes: str | Sequence[str] | None = None,
    device: str | None = None,
    backend: str | None = None,
    precision: Precision | None = None,
    size: Size | None = None,
    tile: bool = False,
) -> Evaluation:
    """Score a model as `Detector` runs it. The split defaults to test, else val; the metric to the data's own."""
    dataset = _dataset(data, images)
    with (
        nullcontext(model)
        if isinstance(model, Detector)
        else Detector(model, device=device, backend=backend, precision=precision, size=size, tile=tile)
    ) as detector:
        return score_results(detect_all(detector, dataset, split, classes=classes), dataset, metric, iou, classes)


def evaluate_predictions(
    path: PathLike,
    data: PathLike | Dataset,
    split: str | None = None,
    metric: str | None = None,
    iou: float | None = None,
) -> Evaluation:
    """Score a file or folder of VOC, COCO or KITTI results."""
    dataset = _dataset(data, None)
    return score_results(read_results(as_path(path, "The predictions"), dataset, split), dataset, metric, iou)


def _dataset(data: PathLike | Dataset, images: PathLike | None) -> Dataset:
    if isinstance(data, Dataset):
        return data
    return read_usable_dataset(as_path(data, "data"), optional_path(images, "images"))


def detect_all(
    detector: Detector,
    dataset: Dataset,
    split: str | None,
    on_progress: OnProgress = no_progress,
    classes: str | Sequence[str] | None = None,
) -> ModelResults:
    """Run a detector on every image of a split, keeping even its weak boxes."""
    pipeline, spec = detector.pipeline, detector.spec
    split, samples = roles.scoring_samples(dataset, split, spec.trained_on)
    scoring_classes(dataset, spec.classes, classes)  # refuses a wrong class before the work
    val = roles.threshold_samples(dataset, samples, spec.trained_on)
    val = val[:: len(val) // _MOST_IMAGES_FOR_THRESHOLD + 1]

    def finish(candidates: Candidates, size: ImageSize) -> tuple[Detections, Detections]:
        kept = pipeline.suppress(candidates, size, EVAL_SCORE, detector.iou)
        return kept, kept[kept.scores >= candidates.scores[:TOP_BOXES].min(initial=1)]

    found, top_boxes, images = [], [], [sample.require_image() for sample in (*samples, *val)]
    for kept, top in pipeline.each(images, EVAL_SCORE, finish):
        found.append(kept)
        top_boxes.append(top)
        on_progress(len(found) / len(images), "")
    count, runs_as = len(samples), (detector.backend.name, spec.precision)
    on_val = Results("val", val, found[count:], spec.classes) if val else None
    return ModelResults(split, samples, found[:count], spec.classes, top_boxes[:count], on_val, *runs_as)


def score_results(
    results: Results,
    dataset: Dataset,
    metric: str | None = None,
    iou: float | None = None,
    classes: str | Sequence[str] | None = None,
) -> Evaluation:
    """Score detections. Precision and recall are at the threshold that is best on val, if the model ran on that too."""
    ran = results if isinstance(results, ModelResults) else None
    only, threshold = scoring_classes(dataset, results.classes, classes) if ran or classes else None, None
    if ran and ran.on_val:
        with suppress(NothingToScoreError):
            threshold = score(ran.on_val.samples, ran.on_val.found, classes=only).threshold.score
    top_boxes, detectable = (ran.top_boxes, ran.classes) if ran else (None, None)
    scores = score(
        results.samples, results.found, top_boxes, metric, iou, detectable, classes=only, threshold=threshold
    )
    labelled = {class_key(label) for sample in results.samples for label in sample.labels}
    unknown = labelled - set(map(class_key, results.classes))
    return Evaluation(
        **vars(scores),
        split=results.split,
        images=len(results.samples),
        unscored_classes=tuple(name for name in dataset.classes if class_key(name) in unknown),
        threshold_split=results.split if threshold is None else "val",
        backend=ran.backend if ran else None,
        precision=ran.precision if ran else None,
    )
