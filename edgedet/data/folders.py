"""Listing the pictures below folders, and saying what was left out."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_KINDS_SHOWN = 6


def list_files(roots: Iterable[Path], is_wanted: Callable[[Path], bool], name: object) -> list[Path]:
    """The wanted files among and below `roots`, in order and once each. The rest are counted in one message.

    Linked folders are followed. Raises EdgedetError if a folder cannot be listed.
    """
    found, skipped, seen = dict[Path, None](), dict[Path, str](), set[Path]()
    waiting = [(root, True) for root in reversed(list(roots))]
    while waiting:
        path, is_root = waiting.pop()
        if not is_root and path.name.startswith((".", "__MACOSX")):
            if not path.name.startswith(".edgedet-"):
                skipped[path] = "hidden"
        elif path.is_dir():
            if (real := path.resolve()) in seen:
                skipped.update({path: "linked twice"} if path.is_symlink() else {})
                continue
            seen.add(real)
            try:
                waiting += [(each, False) for each in sorted(path.iterdir(), reverse=True)]
            except OSError as error:
                raise EdgedetError(f"Cannot list {path}: {error.strerror}.") from error
        elif is_wanted(path):
            found[path] = None
        else:
            skipped[path] = (path.suffix.lower() or "with no extension") if path.exists() else "broken link"
    if skipped:
        kinds = Counter(skipped.values()).most_common()
        shown = ", ".join(f"{count:,} {kind}" for kind, count in kinds[:_KINDS_SHOWN])
        more = ", and others" if len(kinds) > _KINDS_SHOWN else ""
        log.info("In %s, %s found and %s skipped: %s%s.", name, f"{len(found):,}", f"{len(skipped):,}", shown, more)
    return list(found)
