"""A report for the terminal."""

from collections.abc import Callable, Sequence

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from edgedet.bench.report import Report, Result
from edgedet.data.text import printable
from edgedet.units import count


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
    "Parameters": lambda r: count(r.parameters),
    "Multiply-Adds": lambda r: count(r.macs),
    "Input": lambda r: "{}x{}".format(*r.input_wh),
    "Weights": lambda r: r.weights,
    "Precision": lambda r: r.precision.upper(),
    "  by layer": lambda r: ", ".join(f"{layers} {name}" for name, layers in (r.layer_precisions or {}).items()),
    "DLA": lambda r: "" if r.dla_core is None else f"core {r.dla_core}",
    "  layers on the GPU": lambda r: "" if r.gpu_fallback_layers is None else str(len(r.gpu_fallback_layers)),
    "Backend": lambda r: f"{r.backend} {r.backend_version}",
    "Ran on": lambda r: f"{r.host or r.device}: {r.hardware}",
    "Paper's figure": lambda r: f"{r.paper.ms:g} ms, {r.paper.fps:g} FPS" if r.paper else "",
    "  on": lambda r: r.paper.hardware if r.paper else "",
}
_MAIN_ROWS = (
    "Whole frame, p50",
    "FPS",
    "Input",
    "Parameters",
    "Multiply-Adds",
    "Precision",
    "Backend",
    "Ran on",
    "Paper's figure",
    "  on",
)
_ROOM_FOR_MODELS, _LEAST_COLUMN = 56, 22
_LAYERS_SHOWN = 15
_HEADLINES = ("Whole frame, p50", "Network alone, p50", "FPS")


def render(report: Report, *, brief: bool = False) -> Group:
    """A column for each model, in as many tables as 80 columns need. `brief` keeps only the main rows and notes."""
    results = report.results
    rows = {title: cell for title, cell in _ROWS.items() if title in _MAIN_ROWS or not brief}
    tables = [_table(group, rows) for group in _side_by_side(results)]
    notes = [f"Timed: {result.timed}. {result.runs} runs on {result.images}." for result in results]
    if brief:
        return Group(*tables, _text(f"Timed: {results[0].timed}.", style="dim"))
    notes += [f"Power is from {result.energy.source}." for result in results if result.energy]
    notes += [f"{r.paper.name} paper, {r.paper.where}: {r.paper.setting}. {r.paper.note}" for r in results if r.paper]
    warnings = [
        _text(f"{result.model}: {warning}", style="yellow") for result in results for warning in result.warnings
    ]
    layers = [_slowest_layers(result) for result in results if result.layers]
    return Group(*tables, *layers, *(_text(note, style="dim") for note in dict.fromkeys(notes)), *warnings)


def _side_by_side(results: Sequence[Result]) -> list[list[Result]]:
    groups, room = list[list[Result]](), 0
    for result in results:
        width = max(len(result.model), _LEAST_COLUMN) + 3
        if width > room:
            groups.append([])
            room = _ROOM_FOR_MODELS
        groups[-1].append(result)
        room -= width
    return groups


def _table(results: Sequence[Result], rows: dict[str, Callable[[Result], str]]) -> Table:
    columns = (
        Column(_text(each.model), justify="right", overflow="fold", width=_width(each, len(results)))
        for each in results
    )
    table = Table(Column(no_wrap=True), *columns, box=box.SIMPLE_HEAD)
    for title, cell in rows.items():
        if any(cells := [cell(result) for result in results]):
            table.add_row(title, *map(_text, cells), style="bold" if title in _HEADLINES else None)
    return table


def _width(result: Result, columns: int) -> int | None:
    return None if columns == 1 else max(len(result.model), _LEAST_COLUMN)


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
