"""Benchmarks on the CPU of a board that has edgedet installed, by running `edgedet bench` there."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from edgedet import install
from edgedet.arguments import optional_path
from edgedet.bench.report import Report
from edgedet.devices.shell import Shell
from edgedet.devices.ssh import SshShell
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.quantise.calibration_set import read_calibration_set
from edgedet.sources import Form, Source

_REPORT = "report.json"
_MOST_TO_CHECK = 100
_ERROR_LINES = 6
# A command that ssh runs has no venv active, and often no ~/.local/bin on its PATH.
_FIND = f'PATH="$PATH:$HOME/{install.VENV_FOLDER}/bin:$HOME/.local/bin"; command -v edgedet'


def benchmark_on_cpu_board(
    sources: Sequence[Source], request: BuildRequest, images: Sequence[Path], flags: Sequence[str]
) -> Report:
    """Send the models and images, and give the board's own report. With no `images` it uses its sample photos."""
    with closing(SshShell(str(request.host))) as shell:
        if not (edgedet := shell.output_of("sh", "-c", _FIND).strip()):
            raise EdgedetError(
                f"There is no edgedet on {shell.host}: not on its PATH, in ~/.local/bin or in ~/{install.VENV_FOLDER}. "
                f"There, in a clone of edgedet, run:{install.shown(install.VENV)}{install.shown(install.BASE)}"
            )
        models = [_send_model(shell, source, request, number) for number, source in enumerate(sources)]
        command = [edgedet, "bench", *models, "--device=cpu", f"--batch={request.batch}", f"--report={_REPORT}", *flags]
        command += [f"--{request.precision}"] if request.precision else []
        command += [] if request.max_drop is None else [f"--max-drop={request.max_drop}"]
        command += [] if request.dla_core is None else [f"--dla={request.dla_core}"]
        command += [f"--images={_send_images(shell, 'images', images)}"] if images else []
        if calib := optional_path(request.calib, "calib"):
            chosen = read_calibration_set(calib, trained=True)
            folder = _send_images(shell, "calib", [*chosen.calibrate, *chosen.check[:_MOST_TO_CHECK]])
            command.append(f"--calib={folder}")
        request.on_progress(None, f"Measuring on {shell.host}")
        status, output = shell.run(command)
        request.on_progress(1, "")
        if status or not (written := shell.get(_REPORT)):
            said = output[output.index("Error: ") :] if "Error: " in output and "Traceback" not in output else output
            cause = "\n".join(said.strip().splitlines()[-_ERROR_LINES:]) or f"It ended with status {status}."
            raise EdgedetError(f"edgedet on {shell.host} could not measure that:\n{cause}")
    results = Report.from_json(written, f"The report of {request.host}").results
    named = (each.replace(model=source.name, host=request.host) for each, source in zip(results, sources, strict=True))
    return Report(results=tuple(named))


def _send_model(shell: Shell, source: Source, request: BuildRequest, number: int) -> str:
    """Give the name that the board opens it by. Shipped weights go by name, which keeps their INT8 calibration."""
    if source.form is Form.SHIPPED and request.size is None:
        return source.name
    shell.put(name := f"model{number}.onnx", as_onnx(source, request.size, unimported=True).to_bytes())
    return name


def _send_images(shell: Shell, folder: str, paths: Sequence[Path]) -> str:
    shell.run(["mkdir", folder])
    for number, path in enumerate(paths):
        shell.put(f"{folder}/{number:04}{path.suffix}", path.read_bytes())
    return folder
