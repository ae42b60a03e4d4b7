"""edgedet with default settings beside Ultralytics' fastest CPU path, on six jobs, in one run.

    yolo export model=yolo26n.pt format=openvino int8=True imgsz=320
    python benchmarks/against_ultralytics.py edgedet-n-coco yolo26n_int8_openvino_model --photos VOC/JPEGImages \\
        --python ULTRALYTICS_VENV/bin/python

Each side runs in a process of its own, and they take turns. The large photos and the video are made from `--photos`.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from edgedet.data.images import find_images, read_image
from edgedet.devices.cpu import cpu_name, usable_cores

SETTLE_S = 0.4  # the last side's threads spin for a while
OPEN = {
    "theirs": """
from ultralytics import YOLO
model = YOLO(sys.argv[1], task="detect")
one = lambda image: model(image, imgsz=320, verbose=False)
stream = lambda source: model(source, imgsz=320, verbose=False, stream=True)
""",
    "ours": """
from edgedet import Detector
one = Detector(sys.argv[1])
stream = one.stream
""",
}
WORKER = """
import statistics, sys, time, pathlib, cv2
replies, sys.stdout = sys.stdout, sys.stderr
{open}
for job, path in (line.rstrip("\\n").split(" ", 1) for line in sys.stdin):
    if job == "frame":
        times = []
        for image in [cv2.imread(str(each)) for each in sorted(pathlib.Path(path).iterdir())[:60]]:
            began = time.perf_counter()
            one(image)
            times.append(time.perf_counter() - began)
        print(statistics.median(times), len(times), file=replies, flush=True)
    else:
        began = time.perf_counter()
        count = sum(1 for _ in stream(path))
        print(time.perf_counter() - began, count, file=replies, flush=True)
"""
THEIR_COMMAND = "from ultralytics.cfg import entrypoint; entrypoint()"
OFFLINE = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "CI": "true"}  # CI stops its telemetry


def make_inputs(photos: list[Path], work: Path) -> None:
    rng = np.random.default_rng(0)
    for name in ("photos", "large"):
        (work / name).mkdir(parents=True)
    for photo in photos[:400]:
        shutil.copy(photo, work / "photos")
    grain = rng.integers(0, 9, (3000, 4000, 3), np.uint8)  # a camera's noise is most of a large JPEG
    for photo in photos[:24]:
        large = cv2.add(cv2.resize(read_image(photo), (4000, 3000), interpolation=cv2.INTER_CUBIC), grain)
        cv2.imwrite(str(work / "large" / photo.name), large, [cv2.IMWRITE_JPEG_QUALITY, 92])
    with av.open(str(work / "clip.mp4"), "w") as clip:
        track = clip.add_stream("libx264", 30, width=1920, height=1080, options={"preset": "veryfast"})
        for photo in photos[:10]:
            scene = cv2.resize(read_image(photo), (2100, 1200), interpolation=cv2.INTER_CUBIC)
            for step in range(30):
                view = scene[4 * step : 4 * step + 1080, 6 * step : 6 * step + 1920]
                clip.mux(track.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(view), "bgr24")))
        clip.mux(track.encode())


class Worker:
    def __init__(self, python: str, side: str, model: str) -> None:
        command = [python, "-c", WORKER.format(open=OPEN[side]), model]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=OFFLINE, text=True, **pipes)

    def seconds(self, job: str, path: Path, frames: int) -> float:
        print(job, path, file=self._process.stdin, flush=True)
        seconds, count = self._process.stdout.readline().split()
        if int(count) != frames:
            raise SystemExit(f"{path} gave {count} results, and has {frames} frames.")
        return float(seconds)


def command_seconds(command: list[object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        words = [str(word).replace("{out}", folder) for word in command]
        done = subprocess.run(words, env=OFFLINE, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ours", help="a model in any form")
    parser.add_argument("theirs", help="the folder that Ultralytics exported")
    parser.add_argument("--photos", type=Path, required=True, help="a folder of 400 or more")
    parser.add_argument("--python", required=True, help="a Python that has ultralytics and openvino")
    parser.add_argument("--inputs", type=Path, help="a folder to keep the made inputs in, for the next run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", default="123456", help="which rows to run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = given.inputs or Path(temporary, "inputs")
        if not work.exists():
            make_inputs(find_images(given.photos), work)
        photo, clip = min((work / "photos").iterdir()), work / "clip.mp4"
        workers = [Worker(given.python, "theirs", given.theirs), Worker(sys.executable, "ours", given.ours)]
        yolo = [given.python, "-c", THEIR_COMMAND, "detect", "predict", f"model={given.theirs}", "imgsz=320"]
        edgedet = [sys.executable, "-m", "edgedet", "predict", given.ours]

        def in_workers(*job: object) -> list:
            return [lambda worker=worker: worker.seconds(*job) for worker in workers]

        def as_commands(theirs: list[object], ours: list[object]) -> list:
            return [lambda: command_seconds([*yolo, *theirs]), lambda: command_seconds([*edgedet, *ours])]

        jobs = {
            "One decoded frame": in_workers("frame", work / "photos", 60),
            "A folder of 400 VOC photos": in_workers("stream", work / "photos", 400),
            "24 photos of 12 MP": in_workers("stream", work / "large", 24),
            "300 frames of 1080p H.264": in_workers("stream", clip, 300),
            "The same, drawn and saved, as a command": as_commands(
                [f"source={clip}", "save=True", "project={out}"], [clip, "--save", "{out}"]
            ),
            "One photo, as a command, cache warm": as_commands([f"source={photo}", "save=False"], [photo]),
        }
        for side in jobs["One decoded frame"]:  # loads both models, and fills edgedet's cache
            side()
        print(f"{cpu_name()}, {usable_cores()} cores; median of {given.rounds} rounds\n")
        print("| Job | Ultralytics | edgedet | Times as fast |\n|---|---|---|---|")
        for title, sides in (job for row, job in enumerate(jobs.items(), 1) if str(row) in given.jobs):
            rounds = [[time.sleep(SETTLE_S) or side() for side in sides] for _ in range(given.rounds)]
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            shown = [f"{each * 1000:.1f} ms" if theirs < 0.1 else f"{each:.2f} s" for each in (theirs, ours)]
            print(f"| {title} | {' | '.join(shown)} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
