"""Videos, loopback cameras and a detector of coloured squares, for the tests of streams and tracking."""

import threading
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2
import numpy as np

from edgedet import Detections
from edgedet.runtime.stream import stream
from edgedet.streams.finding import find_sources
from tests.support import PHOTOS

PASSWORD = "hunter2"


def encode(
    path, frames, *, fps=10, times=None, codec="libx264", pix_fmt="yuv420p", options=None, muxer=None, setup=None
):
    """`times` are in seconds. `setup` gets the container before anything is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w", container_options=muxer) as container:
        video = container.add_stream(codec, fps, options or ({"preset": "veryfast"} if codec == "libx264" else {}))
        coder = video.codec_context
        (coder.height, coder.width), coder.pix_fmt = frames[0].shape[:2], pix_fmt
        if times:
            coder.time_base = Fraction(1, 1000)
        if setup:
            setup(container)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24" if pixels.ndim == 3 else "gray16le")
            frame.pts = round(times[number] * 1000) if times else number
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
    return path


def cats(count, size_wh=(160, 120)):
    cat = cv2.resize(cv2.imread(str(PHOTOS["cat"])), size_wh, interpolation=cv2.INTER_AREA)
    return [np.roll(cat, number % 5, axis=1) for number in range(count)]


def write_video(path, frames=12, **settings):
    return encode(path, cats(frames), **settings)


def shots_in(path):
    (source,), _ = find_sources(path)
    return list(source.frames())


def frames_in(path):
    return [shot.picture.whole() for shot in shots_in(path)]


class Squares:
    """Stands in for a Detector. It finds red and green patches on black; a dim one gets a low score."""

    classes, score = ("green", "red"), 0.25

    def __init__(self, batch=1):
        self.spec, self.pipeline = SimpleNamespace(batch=batch), SimpleNamespace(fit_wh=lambda size_wh: size_wh)
        self.batches = []

    def parallel(self):
        return nullcontext(2)

    def stream(self, *sources, **options):
        return stream(self, sources, **options)

    def detect_batch(self, images, sizes, score):
        self.batches.append(len(images))
        return [self._detect(bgr, score) for bgr in images]

    def _detect(self, bgr, lowest):
        rows = []
        for class_id in range(2):
            plane = cv2.subtract(bgr[..., class_id + 1], bgr[..., 2 - class_id])
            for x, y, w, h, area in cv2.connectedComponentsWithStats(np.uint8(plane > 50))[2][1:]:
                score = 0.9 if plane[y + h // 2, x + w // 2] > 160 else 0.15
                rows += [(x, y, x + w, y + h, score, class_id)] if area > 99 and score >= lowest else []
        table = np.float32(sorted(rows, key=lambda row: -row[4])).reshape(-1, 6)
        return Detections(table[:, :4], table[:, 4], np.int32(table[:, 5]), self.classes)


@contextmanager
def camera(connection):
    """Motion JPEG over HTTP on loopback. `connection` takes the count of earlier ones, and gives JPEGs or None."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            jpegs = connection(len(asked) - 1)
            self.send_response(503 if jpegs is None else 200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for jpeg in jpegs or ():
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/video?sig={PASSWORD}", asked
        finally:
            server.shutdown()
