"""Files are written whole or not at all, under a name that was reserved first."""

import hashlib
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from edgedet.errors import EdgedetError


def cache_folder() -> Path:
    return user_cache_path("edgedet")


def exists(path: Path) -> bool:
    """Whether the path exists. Raises EdgedetError if it cannot be reached, which Path.exists hides from 3.14 on."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    except OSError as error:
        raise EdgedetError(f"Cannot reach {path}: {error.strerror}.") from error
    return True


def draft_of(path: Path) -> Path:
    """A hidden name beside it, to write under and then rename."""
    return path.with_name(f".{uuid.uuid4().hex}.part")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError into an EdgedetError that names `path`."""
    try:
        yield
    except OSError as error:
        raise EdgedetError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def drafting(path: Path, *, sync: bool = True) -> Iterator[IO[bytes]]:
    """Give a file to write, which takes the place of `path` if the block ends well.

    `sync` waits until it is on the disk, which is too slow for a file per frame.
    """
    draft = draft_of(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_whole(path: Path, content: bytes | str, *, sync: bool = True) -> None:
    with drafting(path, sync=sync) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_together(contents: dict[Path, bytes | str]) -> None:
    """Replace no file until all of them are safely on disk."""
    with ExitStack() as drafts:
        files = {path: drafts.enter_context(drafting(path, sync=False)) for path in reversed(contents)}
        for path, content in contents.items():  # the stack renames them in this order too
            with writing(path):
                files[path].write(content.encode() if isinstance(content, str) else content)
                files[path].flush()
                os.fsync(files[path].fileno())


@contextmanager
def reserved(
    *paths: Path, inputs: Iterable[str | Path | None] = (), replace: bool | Callable[[Path], bool] = False
) -> Iterator[None]:
    """Hold the names of output files while the work runs. Enter this before the work, and write inside it.

    Raises EdgedetError if a path is one of `inputs`, cannot be written, is held by another run, or exists and may not
    be replaced. `replace` is True for a file that the user named with -o, or a function that tells whether edgedet
    wrote the file. The files themselves are not created.
    """
    sources = [each for each in inputs if each is not None]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise EdgedetError(f"Two outputs have the same name: {', '.join(map(str, paths))}.")
    with ExitStack() as locks:
        for path in paths:
            locks.enter_context(_locked(path.parent, path.name, path))
            if exists(path) and path.is_dir():
                raise EdgedetError(f"{path} is a folder. Give the name of a file to write.")
            if any(same_file(path, source) for source in sources):
                raise EdgedetError(f"{path} is an input, so it cannot be an output too. Give another name.")
            if os.path.lexists(path) and not (path.is_file() and (replace(path) if callable(replace) else replace)):
                cause = ", and edgedet did not write it" if callable(replace) else ""
                raise EdgedetError(f"{path} already exists{cause}. Remove it, or give another name.")
        yield


@contextmanager
def reserved_folder(folder: Path) -> Iterator[None]:
    """Create an output folder and hold it while the work runs. Look at what it holds only inside this.

    Raises EdgedetError if it cannot be written, or is held by another run.
    """
    with _locked(folder, "", folder):
        yield


def same_file(first: str | Path, second: str | Path) -> bool:
    """Whether both exist and are one file, under any spelling or link."""
    try:
        return Path(first).samefile(second)
    except (OSError, ValueError):
        return False


@contextmanager
def _locked(folder: Path, name: str, output: Path) -> Iterator[None]:
    """Lock a hidden file in `folder`. The system frees it if the process is killed."""
    lock = folder / f".edgedet-{hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:12]}.lock"
    with writing(output):
        if os.path.lexists(folder) and not folder.is_dir():
            raise EdgedetError(f"Cannot write {output}: {folder} is not a folder.")
        created = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = _acquire(lock)
        except (BlockingIOError, FileExistsError) as error:
            raise EdgedetError(f"Another run is writing {output}. Wait for it, or give another name.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)
        with suppress(OSError):  # a run that wrote nothing leaves no empty folders
            for each in created:
                each.rmdir()


def _acquire(lock: Path) -> int:
    if sys.platform == "win32":
        return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
    import fcntl

    while True:
        descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise
        except OSError:  # some network drives have no locks
            return descriptor
        with suppress(FileNotFoundError):  # its last holder may have removed it since it was opened
            if os.path.samestat(os.fstat(descriptor), lock.stat()):
                return descriptor
        os.close(descriptor)
