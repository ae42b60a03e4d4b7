from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, say, show


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN.json...", help="What bench --json or --report saved.")],
    outputs: Annotated[
        list[Path] | None, Option("--output", "-o", help="An .html, .md, .csv or .json file; may be repeated.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Merge saved benchmarks into one page or table.

    edgedet report laptop.json board.json -o all.html
    """
    from edgedet.bench.table import render
    from edgedet.reports.runs import merge, read_report, reserving, write_report

    with reserving(outputs or [], inputs=runs, named_with_o=True):
        merged = merge(list(map(read_report, runs)))
        write_report(merged, outputs or [])
    if as_json:
        print_json(merged)
    elif outputs:
        say(f"Wrote {', '.join(map(str, outputs))}")
    else:
        show(render(merged))
