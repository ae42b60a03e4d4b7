"""A report for the terminal."""

from collections.abc import Callable

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from edgedet.bench.report import Report, Result

_ROWS: dict[str, Callable[[Result], str]] = {
    "Whole frame, p50": lambda r: f"{r.latency_ms.p50:.2f} ms",
    "  p90 / p99": lambda r: f"{r.latency_ms.p90:.2f} / {r.latency_ms.p99:.2f} ms",
    "FPS": lambda r: f"{r.fps:.1f}",
    "Stages, p50": lambda r: "\n".join(f"{stage} {times.p50:.2f} ms" for stage, times in r.stages_ms.items()),
    "Accuracy": lambda r: f"{r.accuracy.map:.3f} {r.accuracy.metric} mAP ({r.accuracy.split})" if r.accuracy else "",
    "Parameters": lambda r: f"{r.parameters:,}",
    "Multiply-Adds": lambda r: f"{r.macs:,}",
    "Weights": lambda r: "trained" if r.trained else "UNTRAINED",
    "Precision": lambda r: r.precision.upper(),
    "Backend": lambda r: f"{r.backend} {r.backend_version}",
    "Ran on": lambda r: f"{r.device}: {r.hardware}",
    "Paper's figure": lambda r: f"{r.paper.ms:g} ms, {r.paper.fps:g} FPS" if r.paper else "",
    "  on": lambda r: r.paper.hardware if r.paper else "",
}


def render(report: Report) -> Group:
    results = report.results
    table = Table(
        Column(no_wrap=True),
        *(Column(Text(r.model), justify="right", overflow="fold") for r in results),
        box=box.SIMPLE_HEAD,
    )
    for title, cell in _ROWS.items():
        if any(cells := [cell(result) for result in results]):
            table.add_row(title, *map(Text, cells), style="bold" if title in ("Whole frame, p50", "FPS") else None)
    notes = [f"Timed: {result.timed}. {result.runs} runs over {report.images}." for result in results]
    notes += [f"{r.paper.name} paper, {r.paper.where}: {r.paper.setting}. {r.paper.note}" for r in results if r.paper]
    return Group(table, *(Text(note, style="dim") for note in dict.fromkeys(notes)))
