"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from edgedet.errors import EdgedetError


def model_names(incomplete: str) -> list[str]:
    """For the shell's completion, which offers files when no name fits."""
    from edgedet import catalog

    names = [*catalog.shipped_weights(), *catalog.architectures()]
    return [name for name in names if incomplete and name.startswith(incomplete)]


Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A checkpoint, ONNX file or engine; shipped weights; or an architecture.",
        autocompletion=model_names,
    ),
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Device = Annotated[
    str | None, Option(help="Where to run: cpu, cuda, jetson or a board. Default: the best one present.")
]
Backend = Annotated[str | None, Option(help="tensorrt, openvino, onnxruntime, onnxruntime-tensorrt or pytorch.")]
Host = Annotated[str | None, Option(metavar="USER@BOARD", help="Work on this machine's GPU, over ssh.")]
Batch = Annotated[int, Option(help="Images per run; fixed in the engine.")]
Dla = Annotated[int | None, Option(metavar="CORE", help="Run on this DLA core of a Xavier or Orin: 0 or 1.")]
Output = Annotated[Path | None, Option("--output", "-o", help="The file to write. Default: named after MODEL.")]
ImageFolder = Annotated[Path | None, Option("--images", help="Where the images are, if not with the labels.")]
Size = Annotated[str | None, Option(metavar="WxH", help="The image size that the backbone sees.")]
InputSize = Annotated[str | None, Option("--size", metavar="WxH", help="The input size. Default: the model's own.")]
CheckImages = Annotated[Path | None, Option(help="Your own images to check on, beside the sample photos.")]
Fp32 = Annotated[bool, Option("--fp32", help="Use 32-bit floats, and not the fastest precision.")]
Fp16 = Annotated[bool, Option("--fp16", help="Use 16-bit floats. For GPUs.")]
Int8 = Annotated[bool, Option("--int8", help="Use 8-bit integers.")]
MaxDrop = Annotated[
    float | None,
    Option(
        min=0, max=100, metavar="POINTS", help="Fail if INT8 loses more mAP points than this. Default: aim for 0.5."
    ),
]
Calib = Annotated[Path | None, Option(help="Images or a data set for INT8 to calibrate and check on.")]


def precision(fp32: bool, fp16: bool, int8: bool) -> Literal["fp32", "fp16", "int8"] | None:
    if fp32 + fp16 + int8 > 1:
        raise EdgedetError("Give only one of --fp32, --fp16 and --int8.")
    return "fp32" if fp32 else "fp16" if fp16 else "int8" if int8 else None
