"""Runs programs on a machine. Once a file is put, they run in its folder, which is removed afterwards."""

import os
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

OnLine = Callable[[str], None]

NOT_FOUND = 127


class Finished(NamedTuple):
    status: int
    output: str
    """Standard output and standard error, as they came."""


class Shell(ABC):
    host: str | None = None

    @abstractmethod
    def run(self, command: Sequence[str], on_line: OnLine | None = None) -> Finished: ...

    @abstractmethod
    def put(self, name: str, content: bytes) -> None:
        """Write a file in the working folder."""

    @abstractmethod
    def get(self, name: str) -> bytes | None:
        """Read a file in the working folder, if it is there."""

    @abstractmethod
    def close(self) -> None: ...

    def output_of(self, *command: str) -> str:
        """What a program prints, or nothing if it is missing or fails."""
        status, output = self.run(command)
        return "" if status else output


class LocalShell(Shell):
    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory | None = None

    def _path(self, name: str) -> Path:
        # Made on first use, so that finding the device works where nothing can be written.
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="edgedet.")
        return Path(self._folder.name, name)

    def run(self, command: Sequence[str], on_line: OnLine | None = None) -> Finished:
        try:
            process = subprocess.Popen(
                command,
                cwd=self._folder.name if self._folder else None,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return Finished(NOT_FOUND, str(error))
        with process:
            try:
                lines = []
                for line in process.stdout or ():
                    lines.append(line)
                    if on_line:
                        on_line(line.rstrip())
                return Finished(process.wait(), "".join(lines))
            finally:
                if process.returncode is None:
                    _kill_with_children(process)

    def put(self, name: str, content: bytes) -> None:
        self._path(name).write_bytes(content)

    def get(self, name: str) -> bytes | None:
        path = self._path(name)
        return path.read_bytes() if path.is_file() else None

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


def _kill_with_children(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
