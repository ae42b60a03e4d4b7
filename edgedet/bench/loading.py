"""How long a model takes to load and how much memory it needs, measured in a process that does nothing else."""

import json
import logging
import re
import subprocess
import sys
import time
from pathlib import Path

from edgedet.arguments import PathLike
from edgedet.spec import Record

log = logging.getLogger(__name__)

_FRAMES = 3


class LoadCost(Record):
    load_ms: float
    """From nothing imported to a Detector that is ready."""
    peak_memory_mb: float | None
    """The whole process's resident memory; known on Linux only."""


def measure_loading(model: PathLike, device: str, backend: str | None) -> LoadCost | None:
    """Open a model that needs no building in a new process, and run a few frames."""
    # -c would let the current folder shadow an installed package; this one is put first on purpose.
    script = "import sys; sys.path[0] = sys.argv[1]; from edgedet.bench.loading import report; report(*sys.argv[2:])"
    arguments = [str(Path(__file__).parents[2]), str(model), device, backend or ""]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    if done.returncode:
        log.warning("Load time and memory were not measured: %s", "".join(done.stderr.strip().splitlines()[-1:]))
        return None
    return LoadCost(**json.loads(done.stdout.splitlines()[-1]))


def report(model: str, device: str, backend: str) -> None:
    began = time.perf_counter()
    from edgedet import Detector, catalog

    with Detector(model, device=device, backend=backend or None) as detect:
        load_ms = round(1000 * (time.perf_counter() - began), 1)
        for photo in catalog.sample_photos()[:_FRAMES]:
            detect(photo)
    # getrusage would give the parent's peak, which a child inherits.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    print(LoadCost(load_ms=load_ms, peak_memory_mb=round(int(peak[1]) / 1024, 1) if peak else None).model_dump_json())
