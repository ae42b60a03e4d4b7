"""Runs programs on a machine. Once a file is put, they run in its folder, which is removed afterwards.

This file also runs on a board, on Python 3.6.
"""

import os
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Callable, NamedTuple, Optional, Sequence

OnLine = Callable[[str], None]

NOT_FOUND = 127


class Finished(NamedTuple):
    status: int
    output: str
    """Standard output and standard error, as they came."""


class Shell(ABC):
    host: Optional[str] = None

    @property
    def place(self) -> str:
        return self.host or "this machine"

    @abstractmethod
    def run(self, command: Sequence[str], on_line: Optional[OnLine] = None) -> Finished: ...

    @abstractmethod
    def put(self, name: str, content: bytes) -> None:
        """Write a file in the working folder."""

    @abstractmethod
    def get(self, name: str) -> Optional[bytes]:
        """Read a file in the working folder, if it is there."""

    @abstractmethod
    def close(self) -> None: ...

    def output_of(self, *command: str) -> str:
        """What a program prints, or nothing if it is missing or fails."""
        status, output = self.run(command)
        return "" if status else output


class LocalShell(Shell):
    def __init__(self, folder: Optional[Path] = None) -> None:
        """A `folder` that is given is not removed."""
        self._folder = folder
        self._temporary: Optional[tempfile.TemporaryDirectory] = None

    def path(self, name: str) -> Path:
        if not self._folder:  # made on first use, so that finding the device works where nothing can be written
            self._temporary = tempfile.TemporaryDirectory(prefix="edgedet.")
            self._folder = Path(self._temporary.name)
        return self._folder / name

    def run(self, command: Sequence[str], on_line: Optional[OnLine] = None) -> Finished:
        try:
            process = subprocess.Popen(
                command,
                cwd=self._folder,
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
                    kill_with_children(process)

    def put(self, name: str, content: bytes) -> None:
        self.path(name).write_bytes(content)

    def get(self, name: str) -> Optional[bytes]:
        path = self.path(name)
        return path.read_bytes() if path.is_file() else None

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()


def kill_with_children(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
