"""The totals of lines and zones as a JSON file."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

from edgedet.files import reserved, write_whole
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import Source
from edgedet.tracking.counting import Counts, totals

_SAVE_EVERY_S = 5
_START = b'{\n  "edgedet": "counts"'


class CountsWriter:
    """It is saved every few seconds too, so that a service's totals can be read while it runs, and survive a kill."""

    def __init__(self, path: Path) -> None:
        self._path, self._held, self._sources = path, ExitStack(), dict[Source, Counts]()
        self._saved, self._saved_at = "", time.monotonic()
        self._held.enter_context(reserved(path, replace=_is_counts_file))

    def add(self, found: FrameDetections) -> None:
        if found.counts:
            self._sources[found.origin] = found.counts
            if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                self._save()

    def close(self) -> None:
        with self._held:
            if self._sources:
                self._save()

    def _save(self) -> None:
        each = [{"source": source.name, **counts.to_dict()} for source, counts in self._sources.items()]
        text = json.dumps({"edgedet": "counts", **totals(list(self._sources.values())), "sources": each}, indent=2)
        if text != self._saved:
            write_whole(self._path, text + "\n")
        self._saved, self._saved_at = text, time.monotonic()


def _is_counts_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_START)) == _START
