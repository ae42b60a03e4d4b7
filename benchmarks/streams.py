"""Four loopback cameras at once, memory over a long video, and the share of a frame that tracking takes. Linux only.

python benchmarks/streams.py MODEL [--seconds 60] [--frames 10000]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np

from edgedet import Detections, Detector, catalog
from edgedet.outputs.writers import Writers
from edgedet.runtime.following import Follower

CAMERAS, FPS, BITS, SLOWED_BY_S = 4, 30, 20, 0.02
PHOTO = cv2.resize(cv2.imread(str(catalog.sample_photos()[0])), (640, 480))


def memory_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def clock_ms() -> int:
    return round(time.monotonic() * 1000)


def camera_server(seconds: float) -> ThreadingHTTPServer:
    """Each frame shows the time that it was sent, as stripes. Camera 0 is silent for the second quarter of the run."""
    began = time.monotonic()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while True:
                    time.sleep(-time.monotonic() % (1 / FPS))
                    if self.path == "/0" and 0.25 < (time.monotonic() - began) / seconds < 0.5:
                        continue
                    frame, now = PHOTO.copy(), clock_ms()
                    frame[:32] = np.repeat([255 * (now >> bit & 1) for bit in range(BITS)], 32)[:, None]
                    jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")

        def log_message(self, *_: object) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Camera)


def cameras(detect: Detector, seconds: float) -> None:
    """The loop is slowed, so that the cameras send more than it can take."""
    server, rows, memory = camera_server(seconds), defaultdict(list), []
    sender = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    sender.start()
    urls, began = [f"http://127.0.0.1:{server.server_port}/{number}" for number in range(CAMERAS)], time.monotonic()
    with closing(detect.stream(urls, track=True, retry="forever")) as frames:
        for found in frames:
            if (share := (time.monotonic() - began) / seconds) >= 1:
                break
            sent = sum(1 << bit for bit, level in enumerate(found.image[16, 16::32, 0]) if level > 127)
            rows[found.source[-1]].append((int(4 * share), (clock_ms() - sent) % 2**BITS))
            memory.append(memory_mb())
            time.sleep(SLOWED_BY_S)
    sender.terminate()
    print("| Camera | Frames in each quarter | Median delay in each quarter, ms | Longest |\n|---|---|---|---|")
    for name, pairs in sorted(rows.items()):
        quarters = [[delay for quarter, delay in pairs if quarter == each] for each in range(4)]
        counts, medians = (", ".join(f"{how(each or [0]):.0f}" for each in quarters) for how in (len, np.median))
        print(f"| {name} | {counts} | {medians} | {max(delay for _, delay in pairs)} |")
    print("\nMemory in each quarter, MB:", *(f"{np.median(part):.0f}" for part in np.array_split(memory, 4)))


def long_video(detect: Detector, count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, small, memory = Path(name), cv2.resize(PHOTO, (320, 240)), []
        with av.open(str(folder / "long.mp4"), "w") as container:
            video = container.add_stream("libx264", FPS, {"preset": "ultrafast"}, width=320, height=240)
            for number in range(count):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.roll(small, 3 * number, 1), "bgr24")))
            container.mux(video.encode(None))
        outputs = {"save": folder / "drawn", "coco": folder / "set.json", "counts": folder / "counts.json"}
        with closing(Writers(detect.classes, **outputs, every_s=1)) as writers:
            for found in detect.stream(folder / "long.mp4", lines="160,0,160,240", zones="0,0,99,0,99,240,0,240"):
                writers.add(found)
                memory.append(memory_mb())
    medians = (f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
    print(f"Memory in each fifth of {count:,} frames, tracked, counted and saved, MB:", *medians)


def tracking_share(detect: Detector, objects: int = 50, frames: int = 1000) -> None:
    """Objects wander over a 1080p frame and through each other, and one box in a hundred is missed."""
    rng, follower, times = np.random.default_rng(0), Follower(detect.score, None), []
    start, speed = rng.uniform(0, 1, (objects, 2)), rng.normal(0, 0.002, (objects, 2))
    sides = rng.uniform(40, 120, (objects, 2))
    for frame in range(frames):
        corners = np.abs((start + speed * frame) % 2 - 1) * (1800, 960) + rng.normal(0, 1.5, (objects, 2))
        xyxy = np.float32(np.hstack([corners, corners + sides]))[rng.random(objects) > 0.01]
        found = Detections(xyxy, np.full(len(xyxy), 0.8, np.float32), np.zeros(len(xyxy), np.int32), detect.classes)
        began = time.perf_counter()
        detect(PHOTO)
        detected = time.perf_counter()
        follower.follow(found, frame / FPS, (1920, 1080))
        times.append((detected - began, time.perf_counter() - detected))
    frame_ms, tracking_ms = np.median(times, axis=0) * 1000
    print(
        f"Tracking {objects} objects: {tracking_ms:.3f} ms, {tracking_ms / frame_ms:.1%} of a {frame_ms:.2f} ms frame."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--frames", type=int, default=10_000)
    arguments = parser.parse_args()
    with Detector(arguments.model) as detect:
        tracking_share(detect)
        if arguments.seconds:
            cameras(detect, arguments.seconds)
        if arguments.frames:
            long_video(detect, arguments.frames)


if __name__ == "__main__":
    main()
