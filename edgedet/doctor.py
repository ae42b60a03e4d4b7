"""What is installed, what works, and the command that mends what does not."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from edgedet import catalog
from edgedet.arguments import OnProgress, no_progress
from edgedet.backends.base import Backend
from edgedet.backends.onnxruntime.gpu import SWAP_COMMAND
from edgedet.backends.registry import choose_backend
from edgedet.bench.measure import benchmark
from edgedet.bench.report import Result
from edgedet.demo import MODEL
from edgedet.devices.cuda import Gpu
from edgedet.devices.machine import power_mode, probe
from edgedet.devices.shell import LocalShell, Shell
from edgedet.devices.ssh import SshShell
from edgedet.devices.target import Target
from edgedet.engines.building import build
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError, require_extra
from edgedet.export.api import as_onnx
from edgedet.files import write_together
from edgedet.runtime.detector import Detector
from edgedet.sources import locate

_PACKAGES = ("edgedet", "numpy", "onnx", "onnxruntime", "onnxruntime-gpu", "torch", "cuda-bindings")


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "absent", "broken"]
    """What is absent is optional, or not for this machine."""
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    results: list[Result]


def diagnose(host: str | None = None, *, test: bool = False, on_progress: OnProgress = no_progress) -> Diagnosis:
    """With `test`, also build, check and time the shipped model on the GPU, in each precision."""
    findings, results = list(_software()) if host is None else [], list[Result]()
    with closing(LocalShell() if host is None else SshShell(host)) as shell:
        backend, about_gpu = _gpu(shell)
        findings += about_gpu
        if test and backend:
            findings += _hardware_tests(backend, results, on_progress)
        elif test:
            findings.append(
                Finding("Hardware tests", "broken", "They need a GPU with TensorRT, here or at --host USER@BOARD.")
            )
    return Diagnosis(findings, results)


def _attempt(name: str, check: Callable[[], object], otherwise: Literal["absent", "broken"] = "broken") -> Finding:
    try:
        return Finding(name, "ok", str(check() or "installed"))
    except (EdgedetError, ImportError, OSError, RuntimeError) as error:
        return Finding(name, otherwise, str(error))


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _software() -> Iterator[Finding]:
    versions = {package: found for package in _PACKAGES if (found := _installed(package))}
    yield Finding("Python", "ok", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    yield Finding("Packages", "ok", ", ".join(f"{package} {found}" for package, found in versions.items()))
    if versions.keys() >= {"onnxruntime", "onnxruntime-gpu"}:
        yield Finding(
            "ONNX Runtime", "broken", f"Its CPU and GPU packages overwrite each other. Keep one: {SWAP_COMMAND}"
        )
    yield _attempt("CPU", lambda: _finds_the_cat("cpu"))
    if "onnxruntime-gpu" in versions:
        yield _attempt("ONNX Runtime on the GPU", lambda: _finds_the_cat("cuda", "onnxruntime"))
    training = _attempt("Training", lambda: require_extra("train", "Training"), "absent")
    yield _attempt("Training", _training_hardware) if training.status == "ok" else training
    yield _attempt("TensorRT-RTX", lambda: require_extra("rtx", "--device rtx"), "absent")
    ssh = shutil.which("ssh")
    yield Finding(
        "ssh", "ok" if ssh else "absent", ssh or "--host needs it. On Ubuntu: sudo apt install openssh-client"
    )


def _finds_the_cat(device: str, backend: str | None = None) -> str:
    with Detector(MODEL, device=device, backend=backend) as detect:
        if detect(catalog.MODELS_DIR / "photos" / "cat.jpg").labels[:1] != ["cat"]:
            raise EdgedetError(f"{MODEL} misses the cat in a sample photo. Install edgedet again, in a new venv.")
        return f"{MODEL} runs in {detect.backend}"


def _training_hardware() -> str:
    try:
        from edgedet.train.hardware import describe_support
        from edgedet.train.matching import Matches  # noqa: F401  (it loads torchvision, which must match torch)
    except (ImportError, RuntimeError) as error:
        raise EdgedetError(
            f"{error}\nInstall a matching pair: pip install --force-reinstall torch torchvision"
        ) from error
    return describe_support()


def _gpu(shell: Shell) -> tuple[Backend | None, list[Finding]]:
    machine = probe(shell)
    if machine.gpu_fault:
        return None, [Finding("GPU", "broken", machine.gpu_fault)]
    if not machine.gpu and not shell.host:
        return None, [Finding("GPU", "absent", "No NVIDIA GPU here. To use a board over SSH, give --host USER@BOARD.")]
    facts = {
        "SM": machine.sm,
        "memory (MiB)": machine.memory_mib,
        "L4T": machine.l4t,
        "profile": machine.profile and machine.profile.name,
    }
    described = ", ".join(
        [machine.gpu or "not identified", *(f"{name} {fact}" for name, fact in facts.items() if fact)]
    )
    findings = [Finding("GPU", "ok" if machine.gpu else "absent", described)]
    if machine.is_jetson:
        mode, meter = power_mode(shell), shell.output_of("sh", "-c", "command -v tegrastats").strip()
        findings.append(Finding("Power mode", "ok" if mode else "absent", mode or "nvpmodel did not answer."))
        findings.append(
            Finding("Energy", "ok" if meter else "absent", meter or "No tegrastats: sudo apt install nvidia-l4t-tools")
        )
    if not shell.host:
        findings.append(_attempt("CUDA", lambda: f"the driver sees {Gpu().name}"))
    try:
        backend = choose_backend(Target("jetson" if machine.is_jetson else "cuda", shell, machine), "tensorrt")
    except EdgedetError as error:
        return None, [*findings, Finding("TensorRT", "broken", str(error))]
    fast = " and ".join(backend.fast_precisions).upper()
    return backend, [*findings, Finding("TensorRT", "ok", f"{backend}; {fast} will help")]


def _hardware_tests(backend: Backend, results: list[Result], on_progress: OnProgress) -> Iterator[Finding]:
    model, target = locate(MODEL), backend.target
    requests = {each.upper(): BuildRequest(each) for each in ("fp32", *backend.fast_precisions)}  # type: ignore[arg-type]
    if target.machine.profile and backend.dla_cores:
        requests["FP16 on the DLA"] = BuildRequest("fp16", dla_core=0)

    def build_and_time(name: str) -> str | None:
        engine, _ = build(as_onnx(model), replace(requests[name], on_progress=on_progress), backend, model.calibration)
        with tempfile.TemporaryDirectory() as folder:
            write_together(engine.files(path := Path(folder, f"test{backend.suffix}")))
            results.append(benchmark(path, target=target).results[0].replace(model=name))
        return backend.facts(engine).checked_on_gpu

    for name in requests:
        yield _attempt(f"Test: {name}", partial(build_and_time, name))
