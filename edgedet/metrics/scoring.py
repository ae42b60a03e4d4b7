"""One entry to every metric."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from edgedet.data.dataset import Sample, class_key
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.metrics import kitti
from edgedet.metrics.coco import coco_ap
from edgedet.metrics.voc import recall, voc_ap

METRICS = ("voc07", "voc", "coco", "kitti", "kitti-r40")
TOP_BOXES = 64


@dataclass(frozen=True)
class Scores:
    metric: str
    map: float
    """For KITTI, the mean at the moderate level, which its leaderboard ranks by."""
    per_class: dict[str, float] | dict[str, dict[str, float]]
    map_by_size: dict[str, float | None]
    """COCO's AP at IoU 0.5 to 0.95 for objects under 32, under 96 and over 96 pixels a side."""
    recall_top64: float
    coco: dict[str, float | None]


def default_metric(label_format: str) -> str:
    return (
        "voc"
        if label_format.startswith("plain")
        else {"Pascal VOC": "voc07", "KITTI": "kitti"}.get(label_format, "coco")
    )


def score(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    top_boxes: Sequence[Detections],
    metric: str,
    iou: float | None = None,
    detectable: Collection[str] | None = None,
) -> Scores:
    """`detectable` are the classes that KITTI scores; as in its devkit, by default those detected at least once."""
    if metric not in METRICS:
        raise EdgedetError(f"There is no metric '{metric}'. Choose from: {', '.join(METRICS)}.")
    if iou is not None and not metric.startswith("voc"):
        raise EdgedetError(f"The {metric} metric fixes its own overlaps; --iou goes with --metric voc or voc07.")
    classes = found[0].classes
    coco_classes, coco = coco_ap(samples, found, classes)
    if not coco_classes:
        raise EdgedetError(
            f"The images hold no object of these classes, so there is nothing to score: {', '.join(classes)}."
        )
    per_class: dict[str, float] | dict[str, dict[str, float]]
    if metric.startswith("kitti"):
        offered = set(map(class_key, detectable or {label for each in found for label in each.labels} or classes))
        names = [name for name in kitti.LEAST_OVERLAP if name in offered and name in map(class_key, coco_classes)]
        if not names:
            raise EdgedetError(
                "KITTI scores Car, Pedestrian and Cyclist, and there are none here. Use another --metric."
            )
        per_class = levels = {
            name: kitti.kitti_ap(samples, found, name, points=11 if metric == "kitti" else 40) for name in names
        }
        mean = fmean(each["moderate"] for each in levels.values())
    else:
        per_class = flat = (
            coco_classes
            if metric == "coco"
            else voc_ap(samples, found, classes, eleven_point=metric == "voc07", iou=iou or 0.5)
        )
        mean = fmean(flat.values())
    by_size = {"small": coco["APs"], "medium": coco["APm"], "large": coco["APl"]}
    return Scores(metric, mean, per_class, by_size, recall(samples, top_boxes, classes), coco)
