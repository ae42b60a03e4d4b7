"""The install commands: each resolves for the machine that it is meant for, and the docs give no others."""

import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from edgedet import install
from tests.doubles.board import ROOT
from tests.support import skip_outside_ci

JETPACK_6, JETPACK_7 = ("3.10", "aarch64-manylinux_2_35"), ("3.12", "aarch64-manylinux_2_39")
PI_OS = "3.11", "aarch64-manylinux_2_36"
UBUNTU_22, UBUNTU_24 = ("3.10", "x86_64-manylinux_2_35"), ("3.12", "x86_64-manylinux_2_39")
COMMANDS = [value for name, value in vars(install).items() if name.isupper()]
# The commands, where they are run, and what they must bring.
PIP_COMMANDS = {
    "JetPack 6": (install.CUDA_12, JETPACK_6, r"numpy==1\..*onnxruntime==1\.18\.1"),
    "JetPack 6, mended": (install.ONNXRUNTIME_FOR_OFFLINE_CORES, JETPACK_6, r"onnxruntime==1\.18\.1"),
    "JetPack 7": (install.CUDA_13, JETPACK_7, r"cuda-bindings==13.*onnxruntime==1\.(2[7-9]|[3-9]\d)"),
    "Raspberry Pi OS": (install.BASE, PI_OS, r"onnxruntime==1\.(2[7-9]|[3-9]\d)"),
    "1080 Ti": (install.TENSORRT_FOR_PASCAL, UBUNTU_22, r"cuda-bindings==12.*nvidia-cudnn-cu12==8"),
    "1080 Ti, ONNX Runtime": (install.ONNXRUNTIME_GPU_FOR_PASCAL, UBUNTU_22, r"nvidia-cuda-runtime-cu12==12"),
    "desktop": (f"{install.CUDA_13}\n{install.TENSORRT}\n{install.extra('rtx')}", UBUNTU_24, "tensorrt-rtx"),
    "desktop, ONNX Runtime": (f"{install.ONNXRUNTIME_GPU}\n{install.TENSORRT_FOR_ONNXRUNTIME}", UBUNTU_24, "cudnn"),
    "training": (f"{install.extra('hub')}\n{install.MATCHING_TORCH}", UBUNTU_24, "torchvision.*transformers"),
}


@pytest.fixture(scope="module")
def tensorrt_releases():
    command = [sys.executable, "-m", "pip", "index", "versions", "--retries=1", "tensorrt"]
    listed = subprocess.run(command, capture_output=True, text=True)
    if listed.returncode:
        skip_outside_ci("the package index cannot be reached")
    return re.search(r"Available versions: (.*)", listed.stdout)[1].split(", ")


def resolve(name, tensorrt_releases):
    commands, (python, platform), _ = PIP_COMMANDS[name]
    wanted, named = [], []
    for line in re.findall(r"^pip install (.*)", commands, re.MULTILINE):
        for word in (each for each in shlex.split(line) if not each.startswith("-")):
            if word.startswith("."):
                wanted += [ROOT / "pyproject.toml", *(f"--extra={extra}" for extra in re.findall(r"\w+", word))]
            elif word.startswith("tensorrt"):  # only a script, which fetches the rest from NVIDIA when it is run
                assert list(Requirement(word).specifier.filter(tensorrt_releases))
            else:
                named.append(word)
    flags = [f"--python-version={python}", f"--python-platform={platform}", "--only-binary=:all:", "--no-annotate"]
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", *flags, "-", *dict.fromkeys(wanted)]
    return subprocess.run(command, input="\n".join(named), capture_output=True, text=True)


def test_each_command_resolves_from_wheels(tensorrt_releases):
    with ThreadPoolExecutor(len(PIP_COMMANDS)) as threads:  # they mostly wait for the network
        outcomes = threads.map(lambda name: resolve(name, tensorrt_releases), PIP_COMMANDS)
    for (name, (*_, brings)), resolved in zip(PIP_COMMANDS.items(), outcomes, strict=True):
        assert re.search(brings, resolved.stdout, re.DOTALL), f"{name}: {resolved.stderr}"
        assert "does not have an extra" not in resolved.stderr


def test_every_pip_command_is_resolved_above():
    resolved = "\n".join(commands for commands, *_ in PIP_COMMANDS.values()).splitlines()
    lines = {line for each in COMMANDS for line in each.splitlines() if line.startswith("pip install")}
    assert lines - set(resolved) == {"pip install --upgrade pip"}


def test_the_docs_and_the_gpu_code_take_their_commands_from_one_place():
    known = {line for each in (*COMMANDS, install.extra("rtx")) for line in each.splitlines()}
    command = r"(?:sudo apt|pip3?) (?:un)?install[^`#\n]*"
    assert {line.strip() for line in re.findall(command, (ROOT / "docs/gpus.md").read_text())} <= known
    for part in ("backends/tensorrt/**/*.py", "backends/onnxruntime/*.py", "devices/*.py", "doctor.py", "errors.py"):
        assert not [path for path in (ROOT / "edgedet").glob(part) if re.search(command, path.read_text())]


def test_the_jetson_container_is_started_in_the_group_that_may_use_the_gpu():
    (command,) = re.findall(r"docker run.*", (ROOT / "docker/jetpack6.Dockerfile").read_text())
    assert "--user" in command and "--group-add video" in command
