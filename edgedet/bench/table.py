"""A report for the terminal."""

from collections.abc import Callable

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from edgedet.bench.report import Report, Result
from edgedet.data.text import printable


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def _energy(result: Result, template: str, field: str) -> str:
    value = getattr(result.energy, field, None)
    return (
        ""
        if value is None
        else template.format({True: "yes", False: "no"}[value] if isinstance(value, bool) else value)
    )


_ROWS: dict[str, Callable[[Result], str]] = {
    "Whole frame, p50": lambda r: f"{r.latency_ms.p50:.2f} ms" if "resize" in r.stages_ms else "",
    "Network alone, p50": lambda r: "" if "resize" in r.stages_ms else f"{r.latency_ms.p50:.2f} ms",
    "  p90 / p99": lambda r: f"{r.latency_ms.p90:.2f} / {r.latency_ms.p99:.2f} ms",
    "Batch": lambda r: f"{r.batch} ({r.latency_ms.p50 / r.batch:.2f} ms each)" if r.batch > 1 else "",
    "FPS": lambda r: f"{r.fps:.1f}",
    "Stages, p50": lambda r: "\n".join(f"{stage} {times.p50:.2f} ms" for stage, times in r.stages_ms.items()),
    "CUDA events, p50": lambda r: f"{r.gpu_ms.p50:.2f} ms" if r.gpu_ms and "resize" in r.stages_ms else "",
    "Accuracy": lambda r: f"{r.accuracy.map:.3f} {r.accuracy.metric} mAP ({r.accuracy.split})" if r.accuracy else "",
    "Power": lambda r: _energy(r, "{:.1f} W", "watts"),
    "Energy per image": lambda r: _energy(r, "{:.1f} mJ", "millijoules_per_image"),
    "Power mode": lambda r: _energy(r, "{}", "power_mode"),
    "GPU clock": lambda r: _energy(r, "{:.0f} MHz", "gpu_mhz"),
    "CPU clock": lambda r: _energy(r, "{:.0f} MHz", "cpu_mhz"),
    "Hottest sensor": lambda r: _energy(r, "{:.0f} C", "celsius"),
    "Throttled": lambda r: _energy(r, "{}", "throttled"),
    "Load time": lambda r: f"{r.load_ms / 1000:.2f} s" if r.load_ms else "",
    "Peak memory": lambda r: f"{r.peak_memory_mb:.0f} MB" if r.peak_memory_mb else "",
    "Parameters": lambda r: f"{r.parameters:,}",
    "Multiply-Adds": lambda r: f"{r.macs:,}",
    "Weights": lambda r: r.weights,
    "Precision": lambda r: r.precision.upper(),
    "  by layer": lambda r: ", ".join(f"{count} {name}" for name, count in (r.layer_precisions or {}).items()),
    "DLA": lambda r: "" if r.dla_core is None else f"core {r.dla_core}",
    "  layers on the GPU": lambda r: "" if r.gpu_fallback_layers is None else str(len(r.gpu_fallback_layers)),
    "Backend": lambda r: f"{r.backend} {r.backend_version}",
    "Ran on": lambda r: f"{r.host or r.device}: {r.hardware}",
    "Paper's figure": lambda r: f"{r.paper.ms:g} ms, {r.paper.fps:g} FPS" if r.paper else "",
    "  on": lambda r: r.paper.hardware if r.paper else "",
}
_LAYERS_SHOWN = 15
_HEADLINES = ("Whole frame, p50", "Network alone, p50", "FPS")


def render(report: Report) -> Group:
    results = report.results
    columns = (Column(_text(result.model), justify="right", overflow="fold") for result in results)
    table = Table(Column(no_wrap=True), *columns, box=box.SIMPLE_HEAD)
    for title, cell in _ROWS.items():
        if any(cells := [cell(result) for result in results]):
            table.add_row(title, *map(_text, cells), style="bold" if title in _HEADLINES else None)
    notes = [f"Timed: {result.timed}. {result.runs} runs on {result.images}." for result in results]
    notes += [f"Power is from {result.energy.source}." for result in results if result.energy]
    notes += [f"{r.paper.name} paper, {r.paper.where}: {r.paper.setting}. {r.paper.note}" for r in results if r.paper]
    warnings = [
        _text(f"{result.model}: {warning}", style="yellow") for result in results for warning in result.warnings
    ]
    layers = [_slowest_layers(result) for result in results if result.layers]
    return Group(table, *layers, *(_text(note, style="dim") for note in dict.fromkeys(notes)), *warnings)


def _slowest_layers(result: Result) -> Table:
    figures = (Column(title, justify="right") for title in ("Precision", "ms", "Share", "G Multiply-Adds/s"))
    table = Table(
        Column("Layer", overflow="fold"),
        *figures,
        title=_text(f"Slowest layers of {result.model}"),
        box=box.SIMPLE_HEAD,
    )
    for layer in result.layers[:_LAYERS_SHOWN]:
        rate = f"{layer.macs_per_s / 1e9:.1f}" if layer.macs_per_s else ""
        table.add_row(_text(layer.name), layer.precision, f"{layer.ms:.3f}", f"{layer.share:.1%}", rate)
    return table
