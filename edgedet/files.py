"""Files are written whole or not at all."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path

from edgedet.errors import EdgedetError


def cache_folder() -> Path:
    return user_cache_path("edgedet")


def draft_of(path: Path) -> Path:
    """A hidden name beside it, to write under and then rename."""
    return path.with_name(f".{uuid.uuid4().hex}.part")


def write_whole(path: Path, content: bytes | str) -> None:
    write_together({path: content})


def write_together(contents: dict[Path, bytes | str]) -> None:
    """Replace no file until all of them are safely on disk."""
    drafts = {path: draft_of(path) for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as draft:
                draft.write(content.encode() if isinstance(content, str) else content)
                draft.flush()
                os.fsync(draft.fileno())
        for path in contents:
            drafts[path].replace(path)
    except OSError as error:
        raise EdgedetError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        for draft_path in filter(Path.exists, drafts.values()):
            draft_path.unlink()
