from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from edgedet.cli import options
from edgedet.cli.console import print_error, print_json, say
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    from edgedet.detections import Detections


def predict(
    model: options.Model,
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Images, or folders of them.")],
    score: Annotated[float, Option(help="The lowest score to keep.")] = 0.25,
    iou: Annotated[float | None, Option(help="The overlap at which NMS merges boxes. Default: the model's.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write pictures with their boxes drawn.")] = None,
    device: options.Device = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images."""
    from edgedet.data.images import find_images, read_image
    from edgedet.engines.cache import backend_for
    from edgedet.runtime.detector import Detector
    from edgedet.runtime.drawing import save_drawn, unused_name

    images, failed = [image for source in sources for image in find_images(source)], False
    with closing(backend_for(model, device, backend)) as runner, Detector(runner, score=score, iou=iou) as detect:
        for image in images:
            try:
                bgr = read_image(image)
            except EdgedetError as error:
                print_error(error)
                failed = True
                continue
            found, saved = detect(bgr), unused_name(save, image) if save else None
            if saved:
                save_drawn(bgr, found, saved)
            if as_json:
                print_json({"source": image, **found.to_dict(), "saved": saved}, one_line=True)
            else:
                say(f"{image}: {summary(found)}{f'  -> {saved}' if saved else ''}")
    if failed:
        raise Exit(1)


def summary(found: "Detections") -> str:
    return (
        ", ".join(f"{label} {score:.2f}" for label, score in zip(found.labels, found.scores, strict=True)) or "nothing"
    )
