from typing import Annotated

from typer import Exit, Option

from edgedet.cli import options
from edgedet.cli.console import out, print_json, progress_bar, say


def doctor(
    host: options.Host = None,
    test: Annotated[
        bool, Option("--test", help="Also build, check and time a model on the GPU, in each precision.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what is installed, what works, and how to mend what does not."""
    from edgedet.bench.report import Report
    from edgedet.bench.table import render
    from edgedet.doctor import diagnose

    with progress_bar("Testing") as on_progress:
        diagnosis = diagnose(host, test=test, on_progress=on_progress)
    if as_json:
        print_json(diagnosis)
    else:
        for finding in diagnosis.findings:
            say(f"{finding.status:<7}{finding.name}: {finding.detail}".replace("\n", "\n" + " " * 9))
        if diagnosis.results:
            out.print(render(Report(results=tuple(diagnosis.results))))
    if any(finding.status == "broken" for finding in diagnosis.findings):
        raise Exit(1)
