import shlex
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, progress_bar, say
from edgedet.errors import require_extra


def fit(
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    data: Annotated[Path | None, Option(metavar="PATH", help="Labelled images.")] = None,
    max_ms: Annotated[float | None, Option(metavar="MS", help="The most that a frame may take, at p90.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="The time for it all, bar TensorRT's builds.")] = None,
    device: options.Device = None,
    host: options.Host = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="MODEL", help="Weights to choose from. Default: edgedet's own.")
    ] = None,
    classes: Annotated[str, Option(metavar="A,B", help="Classes to learn. Default: all in the data.")] = "",
    resume: Annotated[bool, Option("--resume", help="Continue the fit in --out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train and build the best detector within a time budget.

    edgedet fit --data my-labels/ --max-ms 10 --minutes 20 --out run
    edgedet fit --out run --resume
    """
    require_extra("train", "fit")
    from edgedet.fit.run import fit as run_fit

    with progress_bar("Fitting") as on_progress:
        result = run_fit(
            data,
            max_ms,
            minutes,
            out,
            models=models or (),
            classes=classes,
            device=device,
            host=host,
            resume=resume,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result)
    else:
        rows = [
            [
                each.model,
                "{}x{}".format(*each.size_wh),
                each.precision.upper(),
                f"{each.p90_ms:.2f}",
                "chosen" if each == result.chosen else "",
            ]
            for each in result.candidates
        ]
        print_table(["Candidate", "Input", "Precision", "p90 ms", ""], rows)
        times = result.latency_ms
        say(f"Wrote {result.engine}: {times.p50:.2f} ms at p50 and {times.p90:.2f} ms at p90, of {result.max_ms:g}.")
        say(f"mAP ({result.metric}) of {result.scored} on {result.split}: {result.map:.3f}")
        say(f"The candidates and the mistakes are in {result.page}")
        if result.learnt:
            command = ["bundle", result.engine] if host else ["predict", result.engine, "SOURCE"]
            say(f"Next: edgedet {shlex.join(map(str, command))}")
    if not (result.within_budget and result.learnt):
        raise Exit(1)
