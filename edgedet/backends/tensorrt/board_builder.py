"""Builds a plan with a board's own Python, where its trtexec cannot pin layers to FP32."""

import json
from pathlib import Path

from edgedet.backends.base import BuildJob
from edgedet.backends.tensorrt.api_builder import build_settings
from edgedet.backends.tensorrt.installation import Installation
from edgedet.backends.tensorrt.lowering import Lowered
from edgedet.backends.tensorrt.standalone import builder
from edgedet.backends.tensorrt.trtexec_runner import cause_of_failure
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError


def build_plan(
    target: Target, installation: Installation, lowered: Lowered, job: BuildJob, workspace_mib: int, timings: bytes
) -> tuple[bytes, bytes | None]:
    """Build the plan. Also give the timing cache, with what this build added to it."""
    shell, script = target.shell, Path(builder.__file__)
    job.on_progress(None, f"Building on {target.place}")
    shell.put(script.name, script.read_bytes())
    shell.put(builder.GRAPH, lowered.graph.proto.SerializeToString())
    shell.put(builder.TIMINGS, timings)
    shell.put(builder.SETTINGS, json.dumps({**build_settings(lowered, job), "workspace_mib": workspace_mib}).encode())
    finished = shell.run(["python3", script.name])
    if finished.status or not (plan := shell.get(builder.PLAN)):
        raise EdgedetError(
            f"{installation.release} on {target.place} could not build {lowered.graph.source}:\n"
            + cause_of_failure(finished)
        )
    return plan, shell.get(builder.TIMINGS)
