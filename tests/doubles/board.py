"""Programs that make a shell look like a Jetson's, and a real OpenSSH server on loopback in front of it."""

import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support import skip_outside_ci

ROOT = Path(__file__).parents[2]
# Model name, SoC, L4T, SM and TensorRT.
BOARDS = {
    "nano": ("NVIDIA Jetson Nano Developer Kit", "tegra210", "32 7.6", "5.3", "8.2"),
    "xavier-nx": ("NVIDIA Jetson Xavier NX Developer Kit", "tegra194", "35 4.1", "7.2", "8.5"),
    "orin-nx": ("NVIDIA Jetson Orin NX Engineering Reference Developer Kit", "tegra234", "36 3.0", "8.7", "8.6"),
    "orin-nano": (
        "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
        "tegra234",
        "36 4.3",
        "8.7",
        "10.3",
    ),
    "agx-orin": ("NVIDIA Jetson AGX Orin Developer Kit", "tegra234", "39 2.0", "8.7", "10.16"),
    "thor": ("NVIDIA Jetson AGX Thor Developer Kit", "tegra264", "39 2.2", "11.0", "11.4"),
}
# The recorded line that each board's tegrastats prints, and its GPU's name in sysfs.
METERS = {
    "nano": ("Nano", "57000000.gpu"),
    "xavier-nx": ("Xavier", "17000000.gv11b"),
    "orin-nx": ("Orin", "17000000.ga10b"),
    "orin-nano": ("OrinNano-JP6", "17000000.gpu"),
    "agx-orin": ("AGXOrin-JP7.2", "17000000.gpu"),
    "thor": ("Thor", "gpu-gpc-0"),
}
SYSFS_MHZ = 918
_THOR = "RAM 2/125772MB GR3D_FREQ @[314,314,314] VDD_GPU 1962mW/1962mW VIN 19780mW/19780mW"  # none was recorded whole


def recorded_tegrastats():
    if "EDGEDET_TEST_DATA" not in os.environ:
        skip_outside_ci("EDGEDET_TEST_DATA does not name a folder with the output of real boards")
    rows = Path(os.environ["EDGEDET_TEST_DATA"], "board-output/tegrastats.tsv").read_text().splitlines()
    return dict(row.split("\t") for row in rows if not row.startswith("#"))


def _tegrastats_line(label, as_root):
    lines = recorded_tegrastats()
    if f"{label}-user" in lines:
        return lines[f"{label}-{'root' if as_root else 'user'}"]
    if label == "OrinNano-JP6":
        return lines[f"{label}-{'with' if as_root else 'no'}-clock"]
    line = _THOR if label == "Thor" else lines[label]
    return line if as_root else re.sub(r"(_FREQ \d*%?)@\S+", r"\1", line)


class Board:
    def __init__(self, folder):
        self.folder, self.programs = folder, folder / "bin"
        self.temporary = folder / 'it\'s a $(tmp) "folder"'
        self.programs.mkdir(parents=True)
        self.temporary.mkdir()

    def become(self, name, fault="", *, as_root=False):
        """Its python3 has only the standard library, until `with_tensorrt_in_python`."""
        model, soc, l4t, sm, release = BOARDS[name]
        facts = {
            "/proc/device-tree/model": model + "\\0",
            "/proc/device-tree/compatible": f"nvidia,p0000\\0nvidia,{soc}\\0",
            "/etc/nv_tegra_release": "# R{} (release), REVISION: {}, GCID: 1, BOARD: generic\\n".format(*l4t.split()),
            "/proc/meminfo": "MemTotal:        4096000 kB\\n",
        }
        cases = "".join(f"{path}) printf '{content}';;\n" for path, content in facts.items())
        self._program("cat", f'case "$1" in\n{cases}*) exec /bin/cat "$@";;\nesac')
        self._release, self._sm, (label, gpu) = release, sm, METERS[name]
        line = _tegrastats_line(label, as_root)
        self._program("tegrastats", f'[ "$1" = --interval ] && while echo "{line}"; do sleep 0.05; done')
        devfreq = self.folder / "devfreq"
        shutil.rmtree(devfreq, ignore_errors=True)
        for part, mhz in (("15340000.vic", 115), (gpu, SYSFS_MHZ)):
            (devfreq / part).mkdir(parents=True)
            (devfreq / part / "cur_freq").write_text(f"{mhz}000000\n")
        listed = f"{shlex.quote(str(devfreq))}/*/cur_freq"
        self._program("ls", f'case "$1" in /sys/class/devfreq/*) set -- {listed};; esac\nexec /bin/ls "$@"')
        self.with_user("uid=0(root) gid=0(root)" if as_root else "uid=1000(me) gid=1000(me) groups=1000(me),44(video)")
        self._program("python3", f'exec {shlex.quote(sys.executable)} -I -S "$@"')
        edgedet = f"PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.quote(sys.executable)} -m edgedet"
        self._program("edgedet", f'XDG_CACHE_HOME={shlex.quote(str(self.folder))} {edgedet} "$@"')
        self._program(
            "nvpmodel", '[ "$*" = -q ] || : > "$0.changed"\nprintf "NVPM WARN: no fan\\nNV Power Mode: 15W\\n0\\n"'
        )
        settings = f"DOUBLE_RELEASE={release} DOUBLE_SM={sm} DOUBLE_FAULT={fault} PYTHONPATH={shlex.quote(str(ROOT))}"
        self._program("trtexec", f'{settings} exec {shlex.quote(sys.executable)} -m tests.doubles.trtexec "$@"')
        return self

    def with_tensorrt_in_python(self, api_folder, python=sys.executable):
        """Give its python3 NumPy and OpenCV too. With no `api_folder`, importing TensorRT fails."""
        command = shlex.join(
            [python, "-B", "-m", "tests.doubles.python", str(api_folder or ""), self._release, self._sm]
        )
        self._program("python3", f'PYTHONPATH={shlex.quote(str(ROOT))} exec {command} "$@"')

    def with_user(self, described):
        self._program("id", f"echo '{described}'")

    def _program(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def leftovers(self):
        """Files in its temporary folder, and processes that work there, once they have had a moment to go."""
        for _ in range(100):
            processes = [link for link in Path("/proc").glob("[0-9]*/cwd") if str(self.temporary) in _target_of(link)]
            found = processes + list(self.temporary.iterdir()) + list(self.programs.glob("*.changed"))
            if not found:
                break
            time.sleep(0.05)
        return found

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    @contextmanager
    def served(self):
        """Gives a folder whose `ssh` knows the hosts `board` and, with a host key it does not trust, `stranger`."""
        folder = self.folder
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        environment = f"PATH={shlex.quote(str(self.programs))}:$PATH TMPDIR={shlex.quote(str(self.temporary))}"
        self._program("login", f'echo "Welcome, and mind this banner"\n{environment} exec $SSH_ORIGINAL_COMMAND')
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
            f"PasswordAuthentication no\nStrictModes no\nPidFile none\nForceCommand exec {self.programs}/login\n"
        )
        (folder / "known_hosts").write_text("board " + (folder / "host_key.pub").read_text())
        (folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user_key\n"
            f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking yes\nBatchMode yes\n"
            "Host board\nHostKeyAlias board\n"
        )
        client = folder / "client"
        client.mkdir()
        (client / "ssh").write_text(
            f'#!/bin/sh\necho $$ > {client}/pid\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n'
        )
        (client / "ssh").chmod(0o755)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        (folder / "sshd.log").touch()
        server = subprocess.Popen([find_sshd(), "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"])
        try:
            while "Server listening" not in (folder / "sshd.log").read_text():
                assert server.poll() is None, (folder / "sshd.log").read_text()
                time.sleep(0.02)
            yield client
        finally:
            server.terminate()
            server.wait()


def find_sshd():
    return shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def _target_of(link):
    try:
        return os.readlink(link)
    except OSError:
        return ""
