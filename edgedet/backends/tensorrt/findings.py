"""What `edgedet doctor` says about TensorRT."""

from collections.abc import Iterator

from edgedet import install
from edgedet.backends.boards import Finding, attempt
from edgedet.backends.tensorrt.backend import TensorRTBackend
from edgedet.backends.tensorrt.releases import RTX, import_advice, import_tensorrt
from edgedet.backends.tensorrt.trtexec_runner import require_numpy_and_opencv
from edgedet.devices.shell import Shell
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError


def software_findings() -> Iterator[Finding]:
    yield attempt("TensorRT-RTX", lambda: import_tensorrt(RTX)[1].version, "absent")


def gpu_findings(target: Target) -> tuple[TensorRTBackend | None, list[Finding]]:
    try:
        backend = TensorRTBackend(target)
    except EdgedetError as error:
        return None, [Finding("TensorRT", "broken", str(error))]
    found = [Finding("TensorRT", "ok", f"{backend}; {' and '.join(backend.fast_precisions).upper()} will help")]
    if target.shell.host:
        found.append(attempt("The board's Python", lambda: _python_of(target.shell), "absent"))
    elif backend.out_of_process:  # engines build, but `predict` would run on the CPU
        found.append(Finding("TensorRT in Python", "broken", backend.out_of_process))
    return backend, found


def _python_of(shell: Shell) -> str:
    require_numpy_and_opencv(shell)
    status, output = shell.run(["python3", "-c", "import tensorrt"])
    if status:
        cause = "".join(output.strip().splitlines()[-1:])
        raise EdgedetError(import_advice(cause, install.JETSON_PYTHON))
    return "it imports NumPy, OpenCV and TensorRT"
