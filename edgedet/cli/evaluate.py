from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, progress_bar, say


class Metric(str, Enum):
    VOC07 = "voc07"
    VOC = "voc"


def evaluate(
    model: options.Model,
    data: Annotated[Path, Option(help="Labelled images.")],
    images: options.ImageFolder = None,
    split: Annotated[str | None, Option(help="Default: test, else val, else all.")] = None,
    metric: Annotated[Metric, Option(help="voc07 is the 11-point mean; voc is all-point.")] = Metric.VOC07,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled images."""
    from edgedet.bench import accuracy
    from edgedet.data.reader import read_usable_dataset
    from edgedet.runtime.detector import Detector

    with Detector(model, device=device) as detector, progress_bar("Scoring") as on_image:
        result = accuracy.evaluate(detector.backend, read_usable_dataset(data, images), split, metric.value, on_image)
    if as_json:
        print_json(result)
        return
    print_table(["Class", "AP"], [[name, f"{ap:.4f}"] for name, ap in result.per_class.items()])
    say(f"mAP ({result.metric}): {result.map:.4f} on {result.images} images, split {result.split}")
