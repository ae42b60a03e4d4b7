"""Prints the papers' size, cost and speed tables with edgedet's column beside theirs, and the ablations' costs.

python benchmarks/paper_tables.py [--runs N] [--device D] [--fp16 | --int8]
"""

import argparse
from functools import cache

from edgedet.bench.info import describe
from edgedet.bench.measure import benchmark
from edgedet.bench.papers import published
from edgedet.engines.request import BuildRequest
from edgedet.graph.cost import Cost


@cache
def cost(model: str) -> Cost:
    return describe(model)[1]


def macs(row: dict) -> int:
    return sum(layer.macs for layer in cost(row["model"]).layers if layer.name.startswith(row.get("part", "")))


def print_table(title: str, columns: list[str], rows: list[dict], cells: list[list[str]]) -> None:
    """Markdown, ready to paste."""
    lines = [["Model", "Source", *columns], ["---"] * (len(columns) + 2)]
    for row, own in zip(rows, cells, strict=True):
        source = f"{published()['papers'][row['paper']]['name']}, {row['where']}"
        lines.append([f"`{row['model']}` {row.get('part', '')}".strip(), source, *own])
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--device")
    for precision in ("fp16", "int8"):
        parser.add_argument(f"--{precision}", dest="precision", action="store_const", const=precision, default="fp32")
    arguments = parser.parse_args()

    rows = published()["size"]
    print_table(
        "Parameters",
        ["Paper", "Counted"],
        rows,
        [[f"{r['millions']}M", f"{cost(r['model']).parameters:,}"] for r in rows],
    )
    rows = published()["cost"]
    print_table("Multiply-Adds", ["Paper", "Counted"], rows, [[f"{r['millions']}M", f"{macs(r):,}"] for r in rows])
    rows = published()["ablations"]
    cells = [[str(r.get("map", "-")), f"{cost(r['model']).parameters:,}", f"{macs(r):,}"] for r in rows]
    print_table("Ablations", ["Paper's mAP", "Parameters", "Multiply-Adds"], rows, cells)

    rows = published()["speed"]
    request = BuildRequest(arguments.precision, arguments.device)
    results = benchmark([row["model"] for row in rows], request, runs=arguments.runs).results
    cells = [
        [f"{r.paper.ms:g} ms, {r.paper.fps:g} FPS", r.paper.hardware, f"{r.latency_ms.p50:.1f} ms, {r.fps:.1f} FPS"]
        for r in results
        if r.paper
    ]
    print_table("Speed", ["Paper", "Paper's hardware", "Measured"], rows, cells)
    ran = results[0]
    print(f"Untrained weights on {ran.hardware}: {ran.backend} {ran.backend_version}, {ran.precision.upper()}.")
    print(f"Timed: {ran.timed}.")


if __name__ == "__main__":
    main()
