import textwrap
from typing import Annotated

from typer import Exit, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say, show

_WIDTH, _MARGIN = 80, 7


def doctor(
    host: options.Host = None,
    test: Annotated[
        bool, Option("--test", help="Also build, check and time a model on the GPU, in each precision.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what works, and how to mend what does not.

    edgedet doctor
    edgedet doctor --test --host me@board
    """
    from edgedet.bench.report import Report
    from edgedet.bench.table import render
    from edgedet.doctor import diagnose

    with progress_bar("Testing") as on_progress:
        diagnosis = diagnose(host, test=test, on_progress=on_progress)
    if as_json:
        print_json(diagnosis)
    else:
        for finding in diagnosis.findings:
            say(_wrapped(finding.status, f"{finding.name}: {finding.detail}"))
        if diagnosis.results:
            show(render(Report(results=tuple(diagnosis.results))))
    if any(finding.status == "broken" for finding in diagnosis.findings):
        raise Exit(1)


def _wrapped(status: str, text: str) -> str:
    """An indented line is a command, and stays whole so that it can be copied."""
    lines = []
    for line in text.splitlines():
        is_command = line.startswith(" ") and len(line) <= _WIDTH - _MARGIN
        lines += [line] if is_command else textwrap.wrap(line, _WIDTH - _MARGIN, break_on_hyphens=False)
    return status.ljust(_MARGIN) + ("\n" + " " * _MARGIN).join(lines)
