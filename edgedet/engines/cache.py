"""Keeps built engines, each under a key made of everything that shaped it."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from edgedet import catalog, files
from edgedet.backends.base import Engine
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

LARGEST_CACHE_MB = 4000
_PACKAGE = Path(__file__).parents[1]


def cache_key(settings: object, contents: Iterable[bytes]) -> str:
    key = hashlib.sha256(_own_code() + repr(settings).encode())
    for content in contents:
        key.update(hashlib.sha256(content).digest())
    return key.hexdigest()[:24]


def cached(name: str, read: Callable[[Path], Engine], build: Callable[[], Engine]) -> tuple[Engine, Path | None]:
    """Read the engine of this name, or build and store it. The path is None if it could not be stored."""
    path = files.cache_folder() / "engines" / name
    with suppress(OSError, EdgedetError):  # one that is missing or damaged is built again
        engine = read(path)
        with suppress(OSError):
            os.utime(path)
        return engine, path
    engine = build()
    try:
        files.write_together(engine.files(path))
    except EdgedetError as error:
        log.warning("%s The engine will be built on every start; to avoid that, use `edgedet build-engine`.", error)
        return engine, None
    _remove_least_used(path)
    return engine, path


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


def backend_for(model: str, device: str | None, backend: str | None):  # type: ignore[no-untyped-def]
    from edgedet.engines.opening import open_model
    from edgedet.engines.request import BuildRequest

    return open_model(model, BuildRequest(device=device), backend).runner
