"""What `predict --save` keeps of the benchmark's frame rate, and the delay on a stream that outruns its detector.

python benchmarks/streams.py MODEL VIDEO... [--seconds 60]
"""

import argparse
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
from edgedet.graph.session import usable_cores
from edgedet.runtime.timing import time_frames

from edgedet import Detector
from edgedet.outputs.pictures import PictureWriter
from edgedet.streams.finding import find_sources

FPS, SLOWED_BY_S, BITS = 30, 0.1, 16


def save_rate(detect: Detector, video: Path) -> None:
    def timed(work) -> tuple[float, float]:
        """Milliseconds a frame, on the clock and of all cores together."""
        began = np.array([time.perf_counter(), time.process_time()])
        work()
        return (np.array([time.perf_counter(), time.process_time()]) - began) * 1000 / len(found)

    def write(results) -> None:
        with tempfile.TemporaryDirectory() as folder, closing(PictureWriter(Path(folder))) as writer:
            for each in results:
                writer.add(each)

    found = list(detect.stream(video))
    rows = []
    for _ in range(5):
        bench_ms = time_frames([detect.backend], [each.image for each in found], len(found))[0].whole_ms.mean()
        decoding, encoding = timed(lambda: list(find_sources(video)[0].frames()))[1], timed(lambda: write(found))[1]
        rows.append([bench_ms, *timed(lambda: write(detect.stream(video))), decoding, encoding])
    bench_ms, wall_ms, cpu_ms, decoding, encoding = np.median(rows, axis=0)
    cells = f"{1000 / bench_ms:.0f} | {1000 / wall_ms:.0f} | {bench_ms / wall_ms:.0%} | {decoding:.1f} | {encoding:.1f}"
    print(f"| {video.name} | {len(found)} | {cells} | {cpu_ms / wall_ms / usable_cores():.0%} |", flush=True)


def live_delay(detect: Detector, seconds: float) -> None:
    """Each frame shows its own number as stripes, so its age is known whatever was dropped on the way."""
    sent: list[float] = []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            began = time.monotonic()
            with suppress(OSError):
                while True:
                    time.sleep(max(0, began + len(sent) / FPS - time.monotonic()))
                    stripes = np.uint8([[255 * (len(sent) >> bit & 1) for bit in range(BITS)]])
                    jpeg = cv2.imencode(".jpg", cv2.resize(stripes, (640, 480), interpolation=cv2.INTER_NEAREST))[1]
                    sent.append(time.monotonic())
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg.tobytes() + b"\r\n")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        delays = []
        for found in detect.stream(f"http://127.0.0.1:{server.server_port}/"):
            time.sleep(SLOWED_BY_S)
            number = sum(1 << bit for bit, level in enumerate(found.image[0, 20::40, 0]) if level > 127)
            delays.append(1000 * (time.monotonic() - sent[number]))
            if time.monotonic() - sent[0] > seconds:
                break
        server.shutdown()
    first, *_, last = (np.median(part) for part in np.array_split(delays, 6))
    print(f"\n{len(delays)} frames served and {found.dropped} dropped in {seconds:g} s.")
    print(f"Median delay: {first:.0f} ms in the first sixth, {last:.0f} ms in the last. Longest: {max(delays):.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", type=Path, nargs="*")
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    print(
        "| Video | Frames | `bench` FPS | Saved FPS | Share | Decoding, core-ms | Drawing and encoding | Cores busy |"
    )
    print("|" + "---|" * 8)
    with Detector(arguments.model) as detect:
        for video in arguments.videos:
            save_rate(detect, video)
        if arguments.seconds:
            live_delay(detect, arguments.seconds)


if __name__ == "__main__":
    main()
