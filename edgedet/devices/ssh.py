"""A board's shell over the system's `ssh`.

One `sh` serves the whole command and reads its orders from standard input. Programs run in its background, so it is
always reading: when the connection ends for any reason, it sees that at once, stops them and removes its folder.
"""

import re
import shlex
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress

from edgedet.devices.shell import Finished, OnLine, Shell
from edgedet.errors import EdgedetError

_BEAT_EVERY_S = 20
_CLOSE_WITHIN_S = 20

# A link that dies in silence closes nothing, so a watcher cleans up once the laptop has not been heard for 3 minutes.
_SET_UP = r"""
folder=$(mktemp -d "${TMPDIR:-/tmp}/edgedet.XXXXXX") && cd "$folder" || exit 1
trap 'for job in *.pid; do kill -9 "-$(cat "$job")"; done 2>/dev/null; cd /; rm -rf "$folder"' EXIT
trap exit HUP INT TERM PIPE
: > beat
setsid sh -c 'while sleep 20 && [ -n "$(find . -name "beat*" -mmin -3)" ]; do :; done
  kill -9 "-$(cat job.pid)" "$1"; rm -rf "$2"' watcher $$ "$folder" </dev/null >/dev/null 2>&1 &
echo $! > watcher.pid
"""


class SshShell(Shell):
    def __init__(self, host: str) -> None:
        if not re.fullmatch(r"[\w\[][\w.@:%/\[\]+-]*", host) or "@-" in host:
            raise EdgedetError(
                f"{host!r} is not a host. Give USER@BOARD, ssh://USER@BOARD:PORT or a name from your ssh config."
            )
        self.host = host
        self._mark = uuid.uuid4().hex
        self._sending, self._closed = threading.RLock(), threading.Event()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the shell)
        self._connected = False
        # Passwords and host-key questions go to the terminal, by the user's own settings.
        command = ["ssh", "-T", "-o", "ServerAliveInterval=15", "--", host, "sh"]
        try:
            self._ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)
        except FileNotFoundError as error:
            self._errors.close()
            raise EdgedetError("--host needs the `ssh` program. Install OpenSSH's client.") from error
        assert self._ssh.stdin and self._ssh.stdout
        self._orders, self._answers = self._ssh.stdin, self._ssh.stdout
        try:
            self._send(_SET_UP + self._say("0"))
            self._await()
        except BaseException:
            self.close()
            raise
        self._connected = True
        threading.Thread(target=self._beat, daemon=True).start()

    def run(self, command: Sequence[str], on_line: OnLine | None = None) -> Finished:
        job = f"setsid {shlex.join(command)} </dev/null 2>&1 & echo $! > job.pid; wait $!; status=$?"
        self._send(f"{{ {job}; kill -9 -$!; rm job.pid; {self._say('$status')}; }} 2>/dev/null &")
        return self._await(on_line)

    def put(self, name: str, content: bytes) -> None:
        with self._sending:
            # The shell must have read its whole order before the bytes follow, and must never go on to run them.
            receive = f"head -c {len(content)} > beat.part && mv beat.part ./{shlex.quote(name)} || exit 1"
            self._send(f"{self._say('0')}; {receive}; {self._say('0')}")
            self._await()
            self._write(content)
            self._await()

    def get(self, name: str) -> bytes | None:
        file = f"./{shlex.quote(name)}"
        self._send(f"if [ -f {file} ]; then {self._say(f'$(wc -c < {file})')}; cat {file}; else {self._say('-1')}; fi")
        size = self._await().status
        if size < 0:
            return None
        if len(content := self._answers.read(size)) < size:
            raise self._lost()
        return content

    def close(self) -> None:
        self._closed.set()
        for pipe in (self._orders, self._answers):
            with suppress(OSError):
                pipe.close()
        try:
            self._ssh.wait(_CLOSE_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._ssh.kill()
            self._ssh.wait()
        self._errors.close()

    def _say(self, number: str) -> str:
        return f"printf '\\n{self._mark} %s\\n' {number}"

    def _send(self, order: str) -> None:
        self._write(f"{order}\n".encode())

    def _write(self, content: bytes) -> None:
        try:
            with self._sending:
                self._orders.write(content)
                self._orders.flush()
        except OSError as error:
            raise self._lost() from error

    def _await(self, on_line: OnLine | None = None) -> Finished:
        """Read up to the next mark, and give its number."""
        lines: list[str] = []
        for raw in self._answers:
            line = raw.decode(errors="replace")
            if line.startswith(self._mark):
                return Finished(int(line.split()[1]), "".join(lines).removesuffix("\n"))
            lines.append(line)
            if on_line and line.strip():
                on_line(line.rstrip())
        raise self._lost()

    def _beat(self) -> None:
        with suppress(EdgedetError, ValueError):  # the main thread meets the same broken pipe, and reports it
            while not self._closed.wait(_BEAT_EVERY_S):
                self._send(": > beat")

    def _lost(self) -> EdgedetError:
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(2)
        self._errors.seek(0)
        said = " ".join(self._errors.read().decode(errors="replace").splitlines()[-3:]) or "it gave no reason"
        if self._connected:
            return EdgedetError(
                f"The connection to {self.host} was lost ({said}). Nothing was written; run the command again."
            )
        return EdgedetError(
            f"Cannot reach {self.host} ({said}). Check that this works: ssh {shlex.quote(str(self.host))}"
        )
