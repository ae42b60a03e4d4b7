"""Whole commands on a small and a large input, beside Ultralytics' nearest command where it has one.

    python benchmarks/commands.py --small bccd/data.yaml --large aquarium/data.yaml --theirs yolo26n.pt \\
        --foreign yolo11n.onnx yolo11m.onnx --python ULTRALYTICS_VENV/bin/python

Both sets must be in YOLO format. Each time is of one run, from the start of the process to its end.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from against_ultralytics import THEIR_COMMAND, command_seconds

from edgedet.devices.cpu import cpu_name, usable_cores

MANY_RUNS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", type=Path, required=True, help="a data.yaml")
    parser.add_argument("--large", type=Path, required=True, help="a data.yaml")
    parser.add_argument("--ours", default="edgedet-n-coco")
    parser.add_argument("--theirs", type=Path, required=True, help="a .pt file")
    parser.add_argument("--foreign", type=Path, nargs="+", required=True, help="ONNX files that Ultralytics exported")
    parser.add_argument("--python", required=True, help="a Python that has ultralytics, openvino and nncf")
    given = parser.parse_args()
    print(f"{cpu_name()}, {usable_cores()} cores\n")
    print("| Command | Ultralytics | edgedet | Times as fast |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        weights = shutil.copy(given.theirs, work)  # Ultralytics writes its exports beside them

        def row(title: str, ours: list[object], theirs: list[object] | None = None) -> None:
            our_s = command_seconds([sys.executable, "-m", "edgedet", *ours])
            their_s = theirs and command_seconds([given.python, "-c", THEIR_COMMAND, *theirs, "imgsz=320"])
            peer, ratio = (f"{their_s:.1f} s", f"{their_s / our_s:.1f}") if their_s else ("", "")
            print(f"| {title} | {peer} | {our_s:.1f} s | {ratio} |", flush=True)

        for size, data in (("small", given.small), ("large", given.large)):
            run, engine, theirs = work / size, work / f"{size}.onnx", [f"data={data.absolute()}", "project={out}"]
            trained = run / "weights" / "best.pt"
            row(f"`data`, {size} set", ["data", data])
            row(
                f"`train`, one epoch of the {size} set",
                ["train", given.ours, "--data", data, "--out", run / "ours", "--epochs", 1, "--size", 320],
                [
                    "train",
                    f"model={weights}",
                    theirs[0],
                    "epochs=1",
                    f"project={work}",
                    f"name={size}",
                    "exist_ok=True",
                ],
            )
            checkpoint = run / "ours" / "best.safetensors"
            row(
                f"`export`, {size} set's model",
                ["export", checkpoint, "-o", "{out}/model.onnx"],
                ["export", f"model={trained}", "format=onnx"],
            )
            row(
                f"`build-engine --int8`, {size} set",
                ["build-engine", checkpoint, "--int8", "--calib", data, "--device", "cpu", "-o", engine],
                ["export", f"model={trained}", "format=openvino", "int8=True", theirs[0]],
            )
            row(
                f"`eval` of that engine, {size} set",
                ["eval", engine, "--data", data, "--split", "val"],
                ["val", f"model={trained.with_name('best_int8_openvino_model')}", "plots=False", *theirs],
            )
        for path in given.foreign:
            row(f"`import`, {path.stat().st_size / 1e6:.0f} MB", ["import", path, "-o", "{out}/imported.onnx"])
        command_seconds([sys.executable, "-m", "edgedet", "bench", given.ours, "--report", work / "one.json"])
        report = json.loads((work / "one.json").read_text())
        results = [{**report["results"][0], "model": f"model {number}"} for number in range(MANY_RUNS)]
        (work / "many.json").write_text(json.dumps({**report, "results": results}))
        row("`report`, one result", ["report", work / "one.json", "-o", "{out}/page.html"])
        row(f"`report`, {MANY_RUNS} results", ["report", work / "many.json", "-o", "{out}/page.html"])


if __name__ == "__main__":
    main()
