"""What is installed, what works, and the command that mends what does not."""

import platform
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from edgedet import catalog, install
from edgedet.arguments import OnProgress, no_progress
from edgedet.backends import registry
from edgedet.backends.base import Backend
from edgedet.backends.boards import Finding, attempt
from edgedet.bench.measure import benchmark
from edgedet.bench.report import Result
from edgedet.demo import MODEL
from edgedet.devices import tegrastats
from edgedet.devices.cuda import Gpu
from edgedet.devices.jetson import power_mode
from edgedet.devices.machine import probe
from edgedet.devices.readings import ONLY_FOR_ROOT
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

_PACKAGES = ("edgedet", "numpy", "onnx", "opencv-python-headless", "torch", "cuda-bindings")


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    results: list[Result]


def diagnose(host: str | None = None, *, test: bool = False, on_progress: OnProgress = no_progress) -> Diagnosis:
    """With `test`, also build, check and time the shipped model on the GPU, in each precision."""
    with closing(LocalShell() if host is None else SshShell(host)) as shell:
        findings, results = list(_software(shell)) if host is None else [], list[Result]()
        backend, about_gpu = _gpu(shell)
        findings += about_gpu
        if test and backend:
            findings += _hardware_tests(backend, results, on_progress)
        elif test:
            findings.append(
                Finding("Hardware tests", "broken", "They need a working GPU, here or at --host USER@BOARD.")
            )
    return Diagnosis(findings, results)


def _versions() -> Iterator[str]:
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            yield f"{package} {version(package)}"


def _software(shell: Shell) -> Iterator[Finding]:
    yield Finding("Python", "ok", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    yield Finding("Packages", "ok", ", ".join(_versions()))
    yield attempt("CPU", lambda: _finds_the_cat("cpu"))
    yield from registry.software_findings(partial(_finds_the_cat, "cuda"))
    training = attempt("Training", lambda: require_extra("train", "Training"), "absent")
    yield attempt("Training", _training_hardware) if training.status == "ok" else training
    ssh = shell.output_of("ssh", "-V").partition(",")[0].strip()
    yield Finding("ssh", "ok" if ssh else "absent", ssh or f"--host needs it. On Ubuntu:{install.shown(install.SSH)}")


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
        raise EdgedetError(f"{error}\nInstall a matching pair:{install.shown(install.MATCHING_TORCH)}") from error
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
        findings += _jetson(shell)
    if not shell.host:
        findings.append(attempt("CUDA", lambda: f"the driver sees {Gpu().name}"))
    backend, about_backend = registry.gpu_findings(Target("jetson" if machine.is_jetson else "cuda", shell, machine))
    return backend, findings + about_backend


def _jetson(shell: Shell) -> Iterator[Finding]:
    user = shell.output_of("id")
    if user and not user.startswith("uid=0") and "(video)" not in user:
        yield Finding(
            "GPU access",
            "broken",
            "This user is not in the group 'video', and so sees no GPU. Start a container with --group-add video. "
            f"On the board itself, run this and log in again:{install.shown(install.VIDEO_GROUP)}",
        )
    mode, reading = power_mode(shell), tegrastats.one_reading(shell)
    yield Finding("Power mode", "ok" if mode else "absent", mode or "nvpmodel did not answer.")
    if not reading:
        yield Finding("Power", "absent", f"tegrastats gave no reading. Install it:{install.shown(install.TEGRASTATS)}")
        return
    watts, mhz = reading.watts, reading.gpu_mhz
    yield Finding("Power", "absent", ONLY_FOR_ROOT) if watts is None else Finding("Power", "ok", f"{watts:.1f} W now")
    if mhz is None:
        yield Finding("GPU clock", "absent", "This board shows it only to root, so throttling will not be noticed.")
    else:
        yield Finding("GPU clock", "ok", f"{mhz:.0f} MHz now")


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
        yield attempt(f"Test: {name}", partial(build_and_time, name))
