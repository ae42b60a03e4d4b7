from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import out, print_json, progress_bar


def bench(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Models in any form; they are timed in turns.")],
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    calib: options.Calib = None,
    max_drop: options.MaxDrop = 0.5,
    device: options.Device = None,
    host: options.Host = None,
    backend: options.Backend = None,
    batch: options.Batch = 1,
    dla: options.Dla = None,
    size: options.DynamicSize = None,
    images: Annotated[Path | None, Option(help="Images to time on. Default: the sample photos.")] = None,
    data: Annotated[Path | None, Option(help="Labelled images, to report accuracy too.")] = None,
    runs: Annotated[int, Option(min=1, max=10_000_000, help="Timed frames per model.")] = 200,
    profile: Annotated[bool, Option("--profile", help="List the slowest layers too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Measure ms per image, FPS, parameters and Multiply-Adds, beside the paper's figure."""
    from edgedet.bench.measure import benchmark
    from edgedet.bench.table import render
    from edgedet.engines.request import BuildRequest

    with progress_bar("Building") as on_progress:
        request = BuildRequest(
            options.precision(fp16, int8), device, calib, host, batch, dla, on_progress, max_drop, size
        )
        report = benchmark(models, request, backend=backend, images=images, data=data, runs=runs, profile=profile)
    if as_json:
        print_json(report)
    else:
        out.print(render(report))
