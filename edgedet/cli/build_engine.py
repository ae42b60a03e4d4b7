from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say


def build_engine(
    model: options.Model,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    calib: options.Calib = None,
    device: Annotated[str | None, Option(help="cpu or rtx. Default: the best one present.")] = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Build an engine for a device, checked against FP32."""
    from edgedet.engines import build

    result = build.build_engine(model, build.BuildRequest(options.precision(fp16, int8), device, calib), output)
    if as_json:
        print_json(result)
        return
    say(f"Wrote {result.path}: {result.precision.upper()} for {result.device}{'' if result.trained else ', UNTRAINED'}")
    if result.check:
        say(f"Against FP32, {result.check}.")
    if result.speedup:
        say(f"It runs {result.speedup:.1f} times as fast as FP32 here.")
