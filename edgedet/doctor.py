"""What is installed, what works, and the command that mends what does not."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from edgedet import catalog
from edgedet.bench.measure import benchmark_on
from edgedet.bench.report import Result
from edgedet.demo import MODEL
from edgedet.devices.cuda import Gpu
from edgedet.devices.machine import power_mode, probe
from edgedet.devices.profiles import fast_precisions
from edgedet.devices.shell import LocalShell, Shell
from edgedet.devices.ssh import SshShell
from edgedet.devices.target import Target, with_tensorrt
from edgedet.engines.build import build_from_onnx
from edgedet.engines.request import BuildRequest, OnProgress
from edgedet.errors import EdgedetError, require_extra
from edgedet.export.api import as_onnx
from edgedet.runtime.detector import Detector
from edgedet.runtime.onnx_gpu_backend import SWAP_COMMAND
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


def diagnose(
    host: str | None = None, *, test: bool = False, on_progress: OnProgress = lambda share, doing: None
) -> Diagnosis:
    """With `test`, also build, check and time the shipped model on the GPU, in each precision."""
    findings, results = list(_software()) if host is None else [], list[Result]()
    with closing(LocalShell() if host is None else SshShell(host)) as shell:
        target, about_gpu = _gpu(shell)
        findings += about_gpu
        if test and target:
            findings += _hardware_tests(target, results, on_progress)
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
        yield _attempt("ONNX Runtime on the GPU", lambda: _finds_the_cat("cuda"))
    training = _attempt("Training", lambda: require_extra("train", "Training"), "absent")
    yield _attempt("Training", _training_hardware) if training.status == "ok" else training
    yield _attempt("TensorRT-RTX", lambda: require_extra("rtx", "--device rtx"), "absent")
    ssh = shutil.which("ssh")
    yield Finding(
        "ssh", "ok" if ssh else "absent", ssh or "--host needs it. On Ubuntu: sudo apt install openssh-client"
    )


def _finds_the_cat(device: str) -> str:
    with Detector(MODEL, device=device) as detect:
        if detect(catalog.MODELS_DIR / "photos" / "cat.jpg").labels[:1] != ["cat"]:
            raise EdgedetError(f"{MODEL} misses the cat in a sample photo. Install edgedet again, in a new venv.")
        return f"{MODEL} runs on {detect.backend.name} {detect.backend.version}"


def _training_hardware() -> str:
    try:
        from edgedet.train.hardware import describe_support
        from edgedet.train.matching import Matches  # noqa: F401  (it loads torchvision, which must match torch)
    except (ImportError, RuntimeError) as error:
        raise EdgedetError(
            f"{error}\nInstall a matching pair: pip install --force-reinstall torch torchvision"
        ) from error
    return describe_support()


def _gpu(shell: Shell) -> tuple[Target | None, list[Finding]]:
    machine = probe(shell)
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
        target = with_tensorrt(Target("jetson" if machine.is_jetson else "cuda", shell, machine))
    except EdgedetError as error:
        return None, [*findings, Finding("TensorRT", "broken", str(error))]
    fast = " and ".join(fast_precisions(machine.sm)).upper()
    return target, [
        *findings,
        Finding("TensorRT", "ok", f"{target.tensorrt} through {target.trtexec or 'Python'}; {fast} will help"),
    ]


def _hardware_tests(target: Target, results: list[Result], on_progress: OnProgress) -> Iterator[Finding]:
    model = as_onnx(locate(MODEL))
    plain = BuildRequest(calib=catalog.sample_photos()[0].parent, on_progress=on_progress)
    requests = {
        precision.upper(): replace(plain, precision=precision)
        for precision in ("fp32", *fast_precisions(target.machine.sm))
    }  # type: ignore[arg-type]
    if target.machine.profile and target.machine.profile.dla_cores and target.tensorrt and target.tensorrt.has_dla:
        requests["FP16 on the DLA"] = replace(plain, precision="fp16", dla_core=0)

    def build_and_time(name: str) -> str | None:
        with tempfile.TemporaryDirectory() as folder:
            built = build_from_onnx(model, requests[name], target, Path(folder, "test.engine"), race=False)
            results.append(benchmark_on(target, [built.path], BuildRequest()).results[0].replace(model=name))
        return built.checked_on_gpu

    for name in requests:
        yield _attempt(f"Test: {name}", lambda name=name: build_and_time(name))  # type: ignore[misc]
