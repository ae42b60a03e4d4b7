import signal
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from edgedet.cli import options
from edgedet.cli.console import note, print_error, print_json, say
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    from edgedet.detections import Detections
    from edgedet.runtime.stream import FrameDetections

_SOURCES = "Images, videos, folders, patterns, a camera's number, URLs or GStreamer pipelines."


def predict(
    model: options.Model,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=_SOURCES)],
    score: Annotated[float, Option(help="The lowest score to keep.")] = 0.25,
    classes: Annotated[list[str] | None, Option("--classes", "--class", help="Keep only these: person,car.")] = None,
    iou: Annotated[float | None, Option(help="The overlap at which NMS merges boxes. Default: the model's.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write pictures and videos with boxes drawn.")] = None,
    show: Annotated[bool, Option("--show", help="Open a live window; Q ends it.")] = False,
    coco: Annotated[Path | None, Option(metavar="FILE.json", help="Write the results as a COCO file.")] = None,
    yolo: Annotated[Path | None, Option(metavar="DIR", help="Write the results as YOLO labels.")] = None,
    device: options.Device = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images, videos and live streams."""
    from edgedet.engines.cache import backend_for
    from edgedet.outputs.labels import CocoWriter, YoloWriter
    from edgedet.outputs.pictures import PictureWriter
    from edgedet.outputs.window import Window
    from edgedet.runtime.detector import Detector

    failures: list[EdgedetError] = []

    def report(error: EdgedetError) -> None:
        print_error(error)
        failures.append(error)

    with ExitStack() as stack:
        # `kill` and `docker stop` then finish the files, as Ctrl-C does.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        runner = stack.enter_context(closing(backend_for(model, device, backend)))
        detect = Detector(runner, score=score, iou=iou, classes=classes)
        stream, tally = detect.stream(*sources, on_error=report), stack.enter_context(closing(_Tally()))
        window = stack.enter_context(closing(Window())) if show else None
        labels = [
            stack.enter_context(closing(make(to, detect.classes)))
            for make, to in ((CocoWriter, coco), (YoloWriter, yolo))
            if to
        ]
        pictures = stack.enter_context(closing(PictureWriter(save))) if save else None
        for found in stack.enter_context(closing(stream)):
            saved = pictures.add(found) if pictures else None
            for writer in labels:
                writer.add(found)
            tally.add(found, saved)
            _print(found, saved, as_json)
            if window:
                window.add(found)
                if not window.is_open:
                    break
    if failures:
        raise Exit(1)


def _print(found: "FrameDetections", saved: Path | None, as_json: bool) -> None:
    if as_json:
        place = {"frame": found.frame, "dropped": found.dropped} if found.origin.is_video else {}
        print_json({"source": found.source, **place, **found.to_dict(), "saved": saved}, one_line=True)
    elif found.origin.is_video:
        say(f"{found.source}, frame {found.frame}: {summary(found)}")
    else:
        say(f"{found.source}: {summary(found)}{f'  -> {saved}' if saved else ''}")


def summary(found: "Detections") -> str:
    pairs = zip(found.labels, found.scores, strict=True)
    return ", ".join(f"{label} {score:.2f}" for label, score in pairs) or "nothing"


class _Tally:
    """A last line for each video or stream."""

    def __init__(self) -> None:
        self._frames, self._began, self._lines = Counter[object](), dict[object, float](), dict[object, str]()

    def add(self, found: "FrameDetections", saved: Path | None) -> None:
        if (origin := found.origin).is_video:
            seconds = time.perf_counter() - self._began.setdefault(origin, time.perf_counter())
            rate = f" at {self._frames[origin] / seconds:.1f} FPS" if self._frames[origin] else ""
            self._frames[origin] += 1
            ending = f"  -> {saved}" if saved else ""
            self._lines[origin] = (
                f"{found.source}: {self._frames[origin]} frames{rate}, {found.dropped} dropped{ending}"
            )

    def close(self) -> None:
        for line in self._lines.values():
            note(line)
