from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say


def import_model(
    model: Annotated[str, Argument(metavar="MODEL", help="An ONNX file, or a Hugging Face folder or id.")],
    output: options.Output = None,
    layout: Annotated[
        str | None,
        Option(help="yolov5, yolov8, yolo26, yolox, gfl, ssd, detr, rtdetr or final. Default: found out."),
    ] = None,
    classes: Annotated[str | None, Option(help="A data.yaml, config.json or .txt file, or cat,dog.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The input size, if the model leaves it open.")] = None,
    resize: Annotated[str | None, Option(help="letterbox, letterbox-corner, stretch or stretch-smooth.")] = None,
    colour: Annotated[str | None, Option(help="rgb or bgr: the order that the network takes.")] = None,
    normalise: Annotated[str | None, Option(help="unit (0 to 1), imagenet or none.")] = None,
    mean: Annotated[str | None, Option(metavar="R,G,B", help="Taken from each pixel; with --std.")] = None,
    std: Annotated[str | None, Option(metavar="R,G,B", help="What each pixel is then divided by.")] = None,
    nms_iou: Annotated[float | None, Option(help="The overlap for NMS. Default: the layout's.")] = None,
    images: Annotated[Path | None, Option(help="Pictures to check on. With labels, the mAP is printed.")] = None,
    as_json: options.Json = False,
) -> None:
    """Import another tool's detector, and check it.

    edgedet import yolo.onnx
    edgedet import yolo.onnx --images my-labels/ -o checked.onnx
    """
    from edgedet.importing.api import import_detector

    result = import_detector(
        model,
        output,
        layout=layout,
        size=size,
        resize=resize,
        normalise=normalise,
        mean=mean,
        std=std,
        colour=colour,
        classes=classes,
        nms_iou=nms_iou,
        images=images,
    )
    if as_json:
        print_json(result)
        return
    (width, height), rule = result.input_wh, result.normalisation
    means, spreads = (", ".join(f"{value:g}" for value in each) for each in (rule.mean, rule.spread))
    variant = f" ({result.variant})" if result.variant else ""
    nms = f"NMS at IoU {result.nms_iou:g}" if result.nms_iou < 1 else "no NMS added"
    say(f"Wrote {result.path}")
    say(f"Outputs: {result.layout}{variant}, {len(result.classes)} classes, {nms}.")
    if result.nms_removed:
        say("The graph's own NMS was taken off, so that every backend can build it.")
    say(f"Input: {width}x{height} by {result.resize}, in {rule.colour.upper()} order.")
    say(f"Red, green and blue: less ({means}), over ({spreads}).")
    say(f"Proof: {result.proof}." if result.proof else "The model states its layout.")
    say(f"Against the original, {result.check}.")
    if scores := result.accuracy:
        say(f"mAP ({scores.metric}) on {scores.images} images: {scores.map:.3f}")
        for flag, other in scores.others.items():
            say(f"  with {flag}: {other:.3f}{', clearly better' if flag in scores.better else ''}")
