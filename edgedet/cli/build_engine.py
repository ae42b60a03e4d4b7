from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say


def build_engine(
    model: options.Model,
    fp32: options.Fp32 = False,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    calib: options.Calib = None,
    max_drop: options.MaxDrop = None,
    device: Annotated[
        str | None, Option(help="cpu, cuda, jetson, rtx or a board. Default: the best one present.")
    ] = None,
    host: options.Host = None,
    batch: options.Batch = 1,
    dla: options.Dla = None,
    size: options.InputSize = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Build an engine for a device, checked against FP32.

    edgedet build-engine model.onnx --int8 --calib photos/
    edgedet build-engine model.onnx --fp16 --host me@board
    """
    from edgedet.engines import build
    from edgedet.engines.request import BuildRequest

    with progress_bar("Building") as on_progress:
        request = BuildRequest(
            options.precision(fp32, fp16, int8), device, calib, host, batch, dla, on_progress, max_drop, size
        )
        result = build.build_engine(model, request, output)
    if as_json:
        print_json(result)
        return
    mark = ", UNTRAINED" if result.trained is False else ""
    say(f"Wrote {result.path}: {result.precision.upper()} for {result.device}{mark}")
    if result.check:
        say(f"Its graph against FP32: {result.check}.")
    if result.skips_padding:
        say("In OpenVINO it skips the padding around wide and tall pictures. The check above includes that.")
    if result.device != "cpu":
        say(f"On the GPU, against the ONNX file: {result.checked_on_gpu or 'not run, as there is no GPU here'}.")
    if result.layer_precisions:
        say(f"Its layers: {', '.join(f'{count} {name.upper()}' for name, count in result.layer_precisions.items())}.")
    if dla is not None:
        say("The DLA saves energy, and is usually slower than the GPU; `edgedet bench` measures both.")
        layers = result.gpu_fallback_layers
        say(f"Layers that fall back to the GPU: {'not reported' if layers is None else ', '.join(layers) or 'none'}.")
    if result.speedup:
        say(f"It runs {result.speedup:.2f} times as fast as {str(result.speedup_over).upper()} here.")
