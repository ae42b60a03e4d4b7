"""One Ultralytics model, in Ultralytics and in edgedet: boxes, whole-frame time and mAP, in one run on the CPU.

    python benchmarks/ultralytics_comparison.py best.onnx --data DATA --python OTHER_VENV/bin/python

Ultralytics is no dependency of edgedet, so it runs in the other environment, as a worker that is told what to do.
Its INT8 file, if given, is one that its own exporter wrote. Both sides are scored by edgedet's evaluator.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from edgedet import Detections, Detector, boxes
from edgedet.bench.accuracy import score_results
from edgedet.data import roles
from edgedet.data.images import read_image
from edgedet.data.reader import read_dataset
from edgedet.data.results import Results
from edgedet.devices.cpu import cpu_name, usable_cores
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from edgedet.importing.api import import_detector

ROUND, ROUNDS, SETTLE_S = 20, 12, 0.3
WORKER = """
import json, sys, time, cv2
replies, sys.stdout = sys.stdout, sys.stderr
from ultralytics import YOLO
model = YOLO(sys.argv[1], task="detect")
for paths, score in map(json.loads, sys.stdin):
    rows = []
    for image in [cv2.imread(path) for path in paths]:
        began = time.perf_counter()
        (result,) = model(image, conf=score, verbose=False)
        rows.append([1000 * (time.perf_counter() - began), result.boxes.data.tolist()])
    print(json.dumps(rows), file=replies, flush=True)
"""

Timed = list[tuple[float, Detections]]


class Theirs:
    def __init__(self, python: str, model: Path, classes: tuple[str, ...]) -> None:
        offline = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._worker, self._classes = (
            subprocess.Popen([python, "-c", WORKER, model], env=offline, text=True, **pipes),
            classes,
        )

    def __call__(self, paths: list[Path], score: float) -> Timed:
        print(json.dumps([list(map(str, paths)), score]), file=self._worker.stdin, flush=True)
        tables = [(ms, np.reshape(rows, (-1, 6))) for ms, rows in json.loads(self._worker.stdout.readline())]
        return [(ms, Detections(t[:, :4], t[:, 4], t[:, 5].astype(int), self._classes)) for ms, t in tables]


class Ours:
    def __init__(self, model: Path) -> None:
        self._detect = Detector(model, device="cpu")

    def __call__(self, paths: list[Path], score: float) -> Timed:
        self._detect.score, timed = score, []
        for image in list(map(read_image, paths)):
            began = time.perf_counter()
            found = self._detect(image)
            timed.append((1000 * (time.perf_counter() - began), found))
        return timed


def agreement(reference: Timed, other: Timed) -> str:
    """For each reference box, the other's best overlap in its class."""
    overlaps = np.concatenate(
        [
            (boxes.iou(a.xyxy, b.xyxy) * (a.class_ids[:, None] == b.class_ids)).max(axis=1, initial=0)
            for (_, a), (_, b) in zip(reference, other, strict=True)
        ]
    )
    total = sum(len(found) for _, found in other)
    return f"{total} | {(overlaps > 0.999).sum()} | {(overlaps > 0.7).sum()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="as `yolo export format=onnx` wrote it")
    parser.add_argument("--their-int8", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--python", required=True, help="a Python that has ultralytics and onnxruntime")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.data)
    split = roles.default_scoring_split(dataset, ())
    samples = dataset.select([split])
    paths = [sample.require_image() for sample in samples]
    with tempfile.TemporaryDirectory() as folder:
        imported = import_detector(arguments.model, Path(folder, "m.onnx"))
        engine = build_engine(imported.path, BuildRequest("int8", "cpu", arguments.data))
        files = {"Ultralytics FP32": arguments.model, "Ultralytics INT8": arguments.their_int8}
        sides = {name: Theirs(arguments.python, file, imported.classes) for name, file in files.items() if file}
        sides |= {"edgedet FP32": Ours(imported.path), "edgedet INT8": Ours(engine.path)}
    shown = {name: side(paths, 0.25) for name, side in sides.items()}
    times = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, side in sides.items():
            time.sleep(SETTLE_S)  # the last side's threads spin for a while
            times[name] += [ms for ms, _ in side(paths[:ROUND], 0.25)[2:]]
    print(
        f"{cpu_name()}, {usable_cores()} cores; {imported.layout} at {imported.input_wh}; {len(paths)} {split} images"
    )
    print(f"INT8: {engine.check}\n")
    print(
        "| Runs in | Whole frame, ms | Speed | AP50:95 | Boxes | Same as the first row's | Within IoU 0.7 |"
        + "\n|"
        + "---|" * 7
    )
    for name, side in sides.items():
        score = score_results(
            Results(split, samples, [found for _, found in side(paths, 0.01)], imported.classes), dataset, "coco"
        )
        ms, first = np.median(times[name]), next(iter(sides))
        cells = f"{ms:.1f} | {np.median(times[first]) / ms:.2f} | {score.map:.4f}"
        print(f"| {name} | {cells} | {agreement(shown[first], shown[name])} |")


if __name__ == "__main__":
    main()
