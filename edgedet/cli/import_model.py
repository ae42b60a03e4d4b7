from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say


def import_model(
    model: Annotated[str, Argument(metavar="OTHER.onnx", help="A detector that another tool exported.")],
    output: options.Output = None,
    layout: Annotated[str | None, Option(help="yolov5, yolov8 (also YOLO11), yolo26 or detr.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The input size, if the file leaves it open.")] = None,
    resize: Annotated[str | None, Option(help="letterbox, stretch or stretch-smooth.")] = None,
    normalise: Annotated[str | None, Option(help="unit (0 to 1), imagenet or none.")] = None,
    classes: Annotated[str | None, Option(help="A data.yaml, config.json or .txt file, or cat,dog.")] = None,
    images: options.CheckImages = None,
    as_json: options.Json = False,
) -> None:
    """Wrap a YOLO or DETR ONNX file so that every other command takes it."""
    from edgedet.importing.api import import_detector

    result = import_detector(
        model, output, layout=layout, size=size, resize=resize, normalise=normalise, classes=classes, images=images
    )
    if as_json:
        print_json(result)
        return
    (width, height), rule = result.input_wh, result.normalisation
    mean, spread = (", ".join(f"{value:g}" for value in each) for each in (rule.mean, rule.spread))
    say(f"Wrote {result.path}: {result.layout} outputs, {len(result.classes)} classes")
    say(f"Input: {width}x{height} by {result.resize}; RGB less ({mean}), over ({spread}).")
    say(f"Against the original, {result.check}.")
