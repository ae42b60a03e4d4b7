from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from edgedet.cli import options
from edgedet.cli.console import print_error, progress_bar
from edgedet.cli.interrupts import Interrupts
from edgedet.errors import EdgedetError

_SOURCES = "Images, videos, folders, patterns, a camera's number, URLs or GStreamer pipelines."
_LINE = "Count the objects that cross this line, in pixels. May be repeated."
_ZONE = "Count the objects inside these corners, and time their stay. May be repeated."


def predict(
    model: options.Model,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=_SOURCES)],
    score: Annotated[float, Option(help="The lowest score to keep.")] = 0.25,
    classes: Annotated[
        list[str] | None, Option("--classes", "--class", metavar="A,B", help="Keep only these classes.")
    ] = None,
    iou: Annotated[float | None, Option(help="The overlap at which NMS merges boxes. Default: the model's.")] = None,
    track: Annotated[bool, Option("--track", help="Give each object an id that lasts through the video.")] = False,
    lines: Annotated[list[str] | None, Option("--line", metavar="X1,Y1,X2,Y2", help=_LINE)] = None,
    zones: Annotated[list[str] | None, Option("--zone", metavar="X,Y,X,Y,X,Y...", help=_ZONE)] = None,
    counts: Annotated[Path | None, Option(metavar="FILE.json", help="Write the totals of lines and zones.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write pictures and videos with boxes drawn.")] = None,
    show: Annotated[bool, Option("--show", help="Open a live window; Q ends it.")] = False,
    coco: Annotated[Path | None, Option(metavar="FILE.json", help="Write the results as a COCO set.")] = None,
    yolo: Annotated[Path | None, Option(metavar="DIR", help="Write the results as a YOLO set.")] = None,
    every: Annotated[
        float | None, Option(metavar="SECONDS", help="Give --coco and --yolo one frame this often, and not all.")
    ] = None,
    retry: Annotated[str, Option(metavar="N|forever", help="How often to try a lost stream again.")] = "5",
    fp32: options.Fp32 = False,
    fp16: options.Fp16 = False,
    int8: options.Int8 = False,
    size: options.InputSize = None,
    tile: Annotated[bool, Option("--tile", help="Look for small objects in overlapping tiles too.")] = False,
    device: options.Device = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Find, track and count objects in images and video.

    edgedet predict edgedet-n-voc photos/ --save drawn/
    edgedet predict edgedet-n-voc clip.mp4 --track
    """
    from edgedet.cli.predict_report import Printer
    from edgedet.outputs.writers import Writers
    from edgedet.runtime.detector import Detector
    from edgedet.streams.source import Source

    if "://" in model:  # not shown, as it may hold a password
        raise EdgedetError("A URL stands where MODEL belongs. Give the model first: edgedet predict MODEL SOURCE...")
    if counts and not (lines or zones):
        raise EdgedetError("--counts needs a --line or a --zone to count at.")
    failures: list[EdgedetError] = []

    def report(error: EdgedetError) -> None:
        print_error(error)
        failures.append(error)

    def end(source: Source) -> None:
        with interrupts.held():
            writers.end(source)
        printer.end(source)

    with Interrupts() as interrupts, ExitStack() as stack:
        with progress_bar("Building") as on_progress:
            detect = Detector(
                model,
                score=score,
                iou=iou,
                classes=classes,
                device=device,
                backend=backend,
                precision=options.precision(fp32, fp16, int8),
                size=size,
                tile=tile,
                on_progress=on_progress,
            )
        stack.enter_context(detect)
        frames = detect.stream(sources, track=track, lines=lines, zones=zones, retry=retry, on_error=report, on_end=end)
        stack.enter_context(closing(frames))
        printer = stack.enter_context(closing(Printer(as_json, stack.enter_context(progress_bar("Detecting")))))
        window = None
        if show:
            from edgedet.outputs.window import Window

            window = stack.enter_context(closing(Window()))
        writers = Writers(detect.classes, save=save, coco=coco, yolo=yolo, counts=counts, every_s=every)
        try:
            for found in frames:
                with interrupts.held():
                    saved = writers.add(found)
                printer.add(found, saved)
                if window:
                    window.add(found)
                    if not window.is_open:
                        break
        finally:  # before anything else, since a camera may be slow to close and the terminal may be gone
            with interrupts.held():
                writers.close()
    if failures:
        raise Exit(1)
