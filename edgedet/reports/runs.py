"""Benchmark results, from one run or merged from several, as a page, Markdown, CSV or JSON."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import compress
from pathlib import Path

from edgedet.arguments import as_list, as_path
from edgedet.bench.report import Report, Result
from edgedet.data.names import split_name
from edgedet.data.text import naming, read_bytes, read_head, read_json
from edgedet.errors import EdgedetError
from edgedet.files import reserved, write_together
from edgedet.reports.page import is_our_page, render

_LONGEST_NAME = 36
_COLUMNS: dict[str, Callable[[Result], object]] = {
    "Model": lambda r: r.model,
    "Weights": lambda r: r.weights,
    "Hardware": lambda r: r.hardware,
    "Backend": lambda r: f"{r.backend} {r.backend_version}",
    "Precision": lambda r: r.precision.upper(),
    "Input": lambda r: "{}x{}".format(*r.input_wh),
    "Batch": lambda r: r.batch,
    "Timed": lambda r: r.scope,
    "p50 ms": lambda r: round(r.latency_ms.p50, 2),
    "p90 ms": lambda r: round(r.latency_ms.p90, 2),
    "p99 ms": lambda r: round(r.latency_ms.p99, 2),
    "FPS": lambda r: round(r.fps, 1),
    "mAP": lambda r: r.accuracy and round(r.accuracy.map, 4),
    "Scored on": lambda r: r.accuracy and r.accuracy.basis,
    "mJ per image": lambda r: r.energy and r.energy.millijoules_per_image,
    "Parameters": lambda r: r.parameters,
    "Multiply-Adds": lambda r: r.macs,
    "Paper's ms": lambda r: r.paper and r.paper.ms,
    "Paper's hardware": lambda r: r.paper and r.paper.hardware,
    "Warnings": lambda r: " ".join(r.warnings) or None,
}


def read_report(path: str | Path) -> Report:
    path = as_path(path, "A benchmark")
    with naming(path):
        content = read_json(path)
    if not isinstance(content, dict) or "results" not in content:
        raise EdgedetError(f"{path} is not a benchmark. Save one with: edgedet bench MODEL --report run.json")
    return Report.from_json(read_bytes(path), path)


def merge(reports: Sequence[Report]) -> Report:
    if not reports:
        raise EdgedetError("There are no benchmarks to merge.")
    return reports[0].replace(results=[result for report in reports for result in report.results])


def reserving(
    paths: Sequence[Path], inputs: Iterable[str | Path | None] = (), *, named_with_o: bool = False
) -> AbstractContextManager[None]:
    """Hold the reports' names while the work runs. Without -o, only a report that edgedet wrote may be replaced."""
    _check_suffixes(paths)
    return reserved(*paths, inputs=inputs, replace=named_with_o or _is_our_report)


def _check_suffixes(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in _FORMATS or path.is_dir():
            raise EdgedetError(f"Cannot write {path}: give a file name that ends in {', '.join(_FORMATS)}.")


def write_report(report: Report, paths: str | Path | Sequence[str | Path]) -> None:
    """Write each file in the format that its name ends in."""
    files = [as_path(path, "A report") for path in as_list(paths)]
    _check_suffixes(files)
    write_together({path: _FORMATS[path.suffix.lower()](report) for path in files})


def _is_our_report(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return is_our_page(path) or re.findall(r"\w+", read_head(path, 64))[:3] == list(_COLUMNS)[:3]
    try:
        return bool(read_report(path))
    except EdgedetError:
        return False


def _point_names(results: Sequence[Result]) -> list[str]:
    """Each model's name, and whatever else differs among these results."""
    facts = [(r.precision.upper(), "{}x{}".format(*r.input_wh), r.backend, r.host or r.device) for r in results]
    differ = [len(set(column)) > 1 for column in zip(*facts, strict=True)]
    return [
        ", ".join([split_name(r.model)[1][:_LONGEST_NAME], *compress(own, differ)])
        for r, own in zip(results, facts, strict=True)
    ]


def _page(report: Report) -> str:
    scored = defaultdict(list)  # scores on different images, or times of different things, share no chart
    for place, result in enumerate(report.results):
        if result.accuracy:
            scored[result.accuracy.basis, result.scope].append((place, result))
    papers = {(r.architecture, r.paper.where, r.paper.setting): r for r in report.results if r.paper}
    return render("bench.html", results=report.results, scored=scored, papers=papers.values(), point_names=_point_names)


def _markdown(report: Report) -> str:
    def cell(value: object) -> str:
        return "" if value is None else re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", " ".join(str(value).split()))

    used = {title: of for title, of in _COLUMNS.items() if any(of(each) is not None for each in report.results)}
    rows = [list(used), ["---"] * len(used), *([cell(of(each)) for of in used.values()] for each in report.results)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _csv(report: Report) -> str:
    def cell(value: object) -> object:  # a spreadsheet runs what starts like a formula
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value

    text = io.StringIO()
    rows = ([cell(of(each)) for of in _COLUMNS.values()] for each in report.results)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([list(_COLUMNS), *rows])
    return text.getvalue()


_FORMATS: dict[str, Callable[[Report], str]] = {
    ".html": _page,
    ".md": _markdown,
    ".csv": _csv,
    ".json": lambda report: report.model_dump_json(indent=2) + "\n",
}
