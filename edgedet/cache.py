"""Keeps exports and built engines, each under a key made of everything that shaped it."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from edgedet import catalog, files
from edgedet.errors import EdgedetError

Stored = TypeVar("Stored")

LARGEST_CACHE_MB = 4000
_PACKAGE = Path(__file__).parent


def cache_key(settings: object, contents: Iterable[bytes]) -> str:
    key = hashlib.sha256(_own_code() + repr(settings).encode())
    for content in contents:
        key.update(hashlib.sha256(content).digest())
    return key.hexdigest()[:24]


def find(name: str, read: Callable[[Path], Stored]) -> Stored | None:
    """Read the entry of this name. None if it is missing or damaged."""
    with suppress(OSError, EdgedetError, ValueError, KeyError):
        found = read(path_of(name))
        with suppress(OSError):
            os.utime(path_of(name))
        return found
    return None


def store(contents: dict[Path, bytes | str]) -> None:
    """Write an entry's files, and make room for them. Raises EdgedetError if the cache cannot be written."""
    files.write_together(contents)
    _remove_least_used(next(iter(contents)))


def path_of(name: str) -> Path:
    return files.cache_folder() / "engines" / name


@cache
def _own_code() -> bytes:
    digest = hashlib.sha256((catalog.MODELS_DIR / "architectures.yaml").read_bytes())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _remove_least_used(newest: Path) -> None:
    total = 0
    with suppress(OSError):  # another process may be doing the same
        for path in sorted(newest.parent.iterdir(), key=lambda each: -each.stat().st_mtime):
            total += path.stat().st_size
            if total > LARGEST_CACHE_MB * 1e6 and not path.name.startswith(newest.name):
                path.unlink()
