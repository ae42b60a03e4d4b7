"""What a SOURCE argument names."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from edgedet.data.folders import list_files
from edgedet.data.images import is_image
from edgedet.errors import EdgedetError
from edgedet.streams.redaction import safe_argument
from edgedet.streams.source import Source, Still

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .ts .mts .m2ts .wmv .asf .flv .3gp .ogv .mxf .dav .y4m "  # noqa: SIM905
    ".h264 .h265 .264 .265 .hevc .mjpeg .mjpg".split()
)
SourceLike = str | Path | int | Source
Sources = SourceLike | Iterable["Sources"]


def find_sources(given: Sources) -> tuple[list[Source], list[EdgedetError]]:
    """The sources that one or more arguments name, and an error for each argument that names none."""
    found, errors, roots = list[Source](), list[EdgedetError](), list[str]()
    for each in _flattened(given):
        try:
            sources = [each] if isinstance(each, Source) else _named_by(each)
        except EdgedetError as error:
            errors.append(error)
            continue
        found += sources
        if sources[0].path and not isinstance(each, Source) and Path(str(each)).is_dir():
            roots.append(os.path.abspath(str(each)))  # noqa: PTH100
    _place_files(found, roots)
    _number_namesakes([source for source in found if not source.path])
    return found, errors


def _flattened(given: Sources) -> Iterator[SourceLike]:
    if isinstance(given, str | Path | int | Source):
        yield given
    elif isinstance(given, Iterable) and not isinstance(given, bytes) and not hasattr(given, "shape"):
        for each in given:
            yield from _flattened(each)
    else:
        raise EdgedetError(
            f"A source must be a path, a URL, a pipeline or a camera's number, not {type(given).__name__}. "
            "For a picture in memory, call the Detector itself."
        )


def _named_by(given: str | Path | int) -> list[Source]:
    """A file that exists wins over any other reading of its name."""
    text = str(given)
    if not isinstance(given, int) and os.path.exists(text):  # noqa: PTH110  (Path's raises on a long URL)
        device = re.fullmatch(r"/dev/video(\d+)", os.path.realpath(text))
        return [_camera(int(device[1]))] if device else _files([Path(text)], text)
    if number := re.fullmatch(r"(?:/dev/video)?(\d{1,3})", text):
        return [_camera(int(number[1]))]
    if re.match(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", text, re.IGNORECASE):
        return [_video(text)]
    if re.match(r"\s*\w+(src|bin\d?)(\s|!|$)", text) or " ! " in text:
        from edgedet.streams.gstreamer import Pipeline

        return [Pipeline(text)]
    if matches := sorted(map(Path, glob.glob(text, recursive=True))):  # noqa: PTH207  (the pattern may be absolute)
        return _files(matches, text, named=False)
    raise EdgedetError(
        f"{safe_argument(text)} does not exist. Give an image, a video, a folder, a pattern such as 'shots/*.jpg', "
        "a camera's number, a URL or a GStreamer pipeline."
    )


def _files(paths: list[Path], given: str, *, named: bool = True) -> list[Source]:
    files = paths if named and not paths[0].is_dir() else list_files(paths, _is_media, given)
    if not files:
        raise EdgedetError(f"{given} holds no images or videos.")
    return [_video(file) if file.suffix.lower() in VIDEO_SUFFIXES else Still(file) for file in files]


def _is_media(path: Path) -> bool:
    return is_image(path) or path.suffix.lower() in VIDEO_SUFFIXES


def _video(target: Path | str) -> Source:
    from edgedet.streams.video import Video  # only now, as PyAV is slow to import

    return Video(target)


def _camera(number: int) -> Source:
    from edgedet.streams.camera import Camera

    return Camera(number)


def _place_files(sources: list[Source], roots: list[str]) -> None:
    """Give each file its folder below the one that they all share."""
    parents = {source: os.path.dirname(source.path) for source in sources if source.path}  # noqa: PTH120
    absolute = {parent: os.path.abspath(parent) for parent in set(parents.values())}  # noqa: PTH100  (keeps links)
    with suppress(ValueError):  # no files, or on two drives
        shared = os.path.commonpath([*roots, *absolute.values()])
        folders = {parent: Path(full).relative_to(shared) for parent, full in absolute.items()}
        for source, parent in parents.items():
            source.folder = folders[parent]


def _number_namesakes(sources: list[Source]) -> None:
    """Two streams may look alike once their secrets are hidden, so number them in the order given."""
    names, stems = Counter[str](), Counter[str]()
    for source in sources:
        names[source.name] += 1
        stems[source.stem] += 1
        source.name += f" ({names[source.name]})" if names[source.name] > 1 else ""
        source.stem += f"-{stems[source.stem]}" if stems[source.stem] > 1 else ""
