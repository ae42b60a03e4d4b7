import math
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, progress_bar, say
from edgedet.cli.data import LabelLayout
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    from edgedet.bench.accuracy import Evaluation


class Metric(str, Enum):
    VOC07 = "voc07"
    VOC = "voc"
    COCO = "coco"
    KITTI = "kitti"
    KITTI_R40 = "kitti-r40"


def evaluate(
    data: Annotated[Path, Option(help="Labelled images.")],
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A model in any form.")] = None,
    predictions: Annotated[Path | None, Option(help="Score these VOC, COCO or KITTI results instead.")] = None,
    images: options.ImageFolder = None,
    label_layout: LabelLayout = None,
    classes: Annotated[str | None, Option(metavar="A,B", help="Score only these classes.")] = None,
    split: Annotated[str | None, Option(help="Default: test, else val, else all.")] = None,
    metric: Annotated[
        Metric | None, Option(help="voc07, voc, coco, kitti or kitti-r40. Default: the data's own.")
    ] = None,
    iou: Annotated[
        float | None, Option(min=0.01, max=1, help="The overlap that VOC counts as a hit. Default: 0.5.")
    ] = None,
    save_results: Annotated[Path | None, Option(help="Write the model's results in the metric's own format.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page of curves and mistakes.")] = None,
    fp32: options.Fp32 = False,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    size: options.InputSize = None,
    tile: Annotated[bool, Option("--tile", help="Look for small objects in overlapping tiles too.")] = False,
    device: options.Device = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Score a model, or a file of results, on labelled images.

    edgedet eval edgedet-n-voc --data my-labels/ --report mistakes.html
    """
    if bool(model) == bool(predictions):
        raise EdgedetError("Give either MODEL or --predictions PATH.")
    for_a_model = {"save-results": save_results, "fp32": fp32, "fp16": fp16, "int8": int8, "size": size, "tile": tile}
    for flag, value in (for_a_model | {"device": device, "backend": backend}).items():
        if predictions and value:
            raise EdgedetError(f"--{flag} goes with MODEL, and does nothing with --predictions. Leave it out.")
    from edgedet.bench import accuracy
    from edgedet.data import result_files
    from edgedet.data.classes import scoring_classes
    from edgedet.data.reader import read_usable_dataset
    from edgedet.data.results import read_results
    from edgedet.metrics.scoring import default_metric
    from edgedet.reports import evaluation
    from edgedet.runtime.detector import Detector

    dataset = read_usable_dataset(data, images, labels_optional=bool(save_results), layout=label_layout)
    chosen = metric.value if metric else default_metric(dataset.samples)
    with evaluation.reserving(report, inputs=[data, predictions, model]), result_files.reserving(save_results, chosen):
        if predictions:
            results = read_results(predictions, dataset, split)
        else:
            precision = options.precision(fp32, fp16, int8)
            with (
                progress_bar("Building") as building,
                progress_bar("Detecting") as detecting,
                Detector(
                    str(model),
                    device=device,
                    backend=backend,
                    precision=precision,
                    size=size,
                    tile=tile,
                    on_progress=building,
                ) as detector,
            ):
                results = accuracy.detect_all(detector, dataset, split, detecting, classes)
            if save_results:
                result_files.write_results(save_results, results, dataset, chosen, detector.spec.category_ids)
        if any(sample.labels for sample in results.samples) or not save_results:
            _show(scores := accuracy.score_results(results, dataset, metric and metric.value, iou, classes), as_json)
            if report:
                shown = scoring_classes(dataset, results.classes, classes) if classes else None
                evaluation.write_evaluation(report, f"{model or predictions} on {data}", results, scores, shown)
        elif as_json:
            print_json({"metric": chosen, "map": None, "per_class": {}, "images": len(results.samples)})
        else:
            say(f"Wrote {save_results}. The {len(results.samples)} images have no labels, so nothing was scored.")


def _show(result: "Evaluation", as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    rows = [
        [name, f"{each.objects:,}", *map(_figure, (each.precision, each.recall, each.ap50, each.ap50_95))]
        for name, each in result.by_class.items()
    ]
    print_table(["Class", "Objects", "Precision", "Recall", "AP50", "AP50:95"], rows)
    if levels := {name: aps for name, aps in result.per_class.items() if isinstance(aps, dict)}:
        rows = [[name, *map(_figure, aps.values())] for name, aps in levels.items()]
        print_table(["Class", *next(iter(levels.values()))], rows)
    level = ", moderate" if result.metric.startswith("kitti") else ""
    say(f"mAP ({result.metric}{level}): {result.map:.4f} on {result.images} images, split {result.split}")
    say(f"AP50 {_figure(result.map50)}, AP50:95 {_figure(result.map50_95)}")
    best = result.threshold
    say(
        f"Best --score, chosen on {result.threshold_split}: {math.floor(best.score * 1000) / 1000:.3f} "
        f"(precision {best.precision:.3f}, recall {best.recall:.3f})"
    )
    say(f"By size (AP50:95): {', '.join(f'{size} {_figure(ap)}' for size, ap in result.map_by_size.items())}")
    say(f"Recall among the top 64 boxes: {result.recall_top64:.4f}")
    if result.unscored_classes:
        say(f"Not scored, as the model does not know them: {', '.join(result.unscored_classes)}")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
