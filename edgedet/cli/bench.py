from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, show
from edgedet.errors import EdgedetError


def bench(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Models in any form; they are timed in turns.")],
    fp32: options.Fp32 = False,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    calib: options.Calib = None,
    max_drop: options.MaxDrop = None,
    device: options.Device = None,
    host: options.Host = None,
    backend: options.Backend = None,
    batch: options.Batch = 1,
    dla: options.Dla = None,
    size: options.InputSize = None,
    images: Annotated[Path | None, Option(help="Images to time on. Default: the sample photos.")] = None,
    data: Annotated[Path | None, Option(help="Labelled images, to report accuracy too.")] = None,
    runs: Annotated[int, Option(min=1, max=10_000_000, help="Timed frames per model.")] = 200,
    profile: Annotated[bool, Option("--profile", help="List the slowest layers too.")] = False,
    reports: Annotated[
        list[Path] | None, Option("--report", help="Write an .html page, or .md, .csv or .json; may be repeated.")
    ] = None,
    baseline: Annotated[Path | None, Option(metavar="OLD.json", help="Fail if slower or less accurate.")] = None,
    max_slowdown: Annotated[float, Option(min=0, help="The percent by which p50 may pass the baseline's.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Measure the time per image, FPS and cost.

    edgedet bench model.onnx --report laptop.json
    edgedet bench model.onnx --fp16 --host me@board
    """
    from edgedet.bench.measure import benchmark
    from edgedet.bench.regression import regressions
    from edgedet.bench.table import render
    from edgedet.engines.request import BuildRequest
    from edgedet.reports.runs import read_report, reserving, write_report

    earlier = read_report(baseline) if baseline else None
    inputs = [baseline, data, images, calib, *models]
    with reserving(reports or [], inputs=inputs), progress_bar("Building") as on_progress:
        request = BuildRequest(
            options.precision(fp32, fp16, int8), device, calib, host, batch, dla, on_progress, max_drop, size
        )
        report = benchmark(models, request, backend=backend, images=images, data=data, runs=runs, profile=profile)
        write_report(report, reports or [])
    if as_json:
        print_json(report)
    else:
        show(render(report))
    if earlier and (found := regressions(report, earlier, max_slowdown, baseline)):
        raise EdgedetError("\n".join([f"A regression against {baseline}:", *found]))
