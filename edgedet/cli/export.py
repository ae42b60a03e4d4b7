from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say


def export(
    model: options.Model,
    output: options.Output = None,
    images: options.CheckImages = None,
    size: options.InputSize = None,
    frame_size: Annotated[
        str | None, Option(metavar="WxH", help="Take a camera's frames whole, and resize in the graph.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a checkpoint as one checked ONNX file.

    edgedet export edgedet-n-voc -o exported.onnx
    """
    from edgedet.export import api

    result = api.export(model, output, images=images, size=size, frame_size=frame_size)
    if as_json:
        print_json(result)
    else:
        say(f"Wrote {result.path}{'' if result.trained else ' (UNTRAINED)'}")
        say(f"Against the checkpoint, {result.check}.")
