"""What `edgedet doctor` says about ONNX Runtime."""

from collections.abc import Callable, Iterator

from edgedet import install
from edgedet.backends.boards import Finding, attempt
from edgedet.backends.onnxruntime.backend import OnnxRuntimeBackend
from edgedet.backends.onnxruntime.session import import_onnxruntime, installed_packages


def software_findings(run_on_gpu: Callable[[str], str]) -> Iterator[Finding]:
    packages = installed_packages()
    if len(packages) > 1:
        advice = f"Keep one:{install.shown(install.ONNXRUNTIME_GPU)}"
        yield Finding("ONNX Runtime", "broken", f"Its CPU and GPU packages overwrite each other. {advice}")
    else:
        yield attempt("ONNX Runtime", lambda: import_onnxruntime().__version__)
    if "onnxruntime-gpu" in packages:
        yield attempt("ONNX Runtime on the GPU", lambda: run_on_gpu(OnnxRuntimeBackend.name))
