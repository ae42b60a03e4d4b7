import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say


def bundle(
    model: options.Model,
    device: Annotated[
        str | None, Option(metavar="BOARD", help="The board that a kit is for, such as orin-nano.")
    ] = None,
    fp32: options.Fp32 = False,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    calib: options.Calib = None,
    max_drop: options.MaxDrop = None,
    size: options.InputSize = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Default: named after MODEL.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write a kit or a built engine as a folder for a board.

    edgedet bundle model.onnx --device orin-nano --int8 --calib photos/
    edgedet bundle model.fp16.engine -o detector
    """
    from edgedet.engines.bundle import write_bundle
    from edgedet.engines.request import BuildRequest

    with progress_bar("Building") as on_progress:
        precision = options.precision(fp32, fp16, int8)
        request = BuildRequest(precision, device, calib, on_progress=on_progress, max_drop=max_drop, size=size)
        result = write_bundle(model, output, request)
    folder = shlex.quote(result.path.resolve().name)
    if as_json:
        print_json(result)
    elif not result.images:
        say(f"Wrote {result.path}. Copy it to the board, and there run: python3 {folder}/detector.py IMAGE")
    else:
        say(f"Wrote {result.path}: a kit in {result.precision.upper()} for {device}.")
        if result.check:
            say(f"Its graph against FP32: {result.check}.")
        origin = f"your images from {calib}" if calib else "edgedet's sample photos"
        say(f"It holds the model's weights, and copies of {len(result.images)} of {origin}.")
        say(f"On the board, run: python3 {folder}/run.py")
        say("Then read the report that it writes: edgedet report report.json")
