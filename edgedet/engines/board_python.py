"""Builds a plan with a board's own Python, where its trtexec cannot pin layers to FP32."""

import json
from pathlib import Path

from edgedet.devices.target import Target
from edgedet.engines.lowering import Lowered
from edgedet.engines.request import BuildRequest
from edgedet.engines.standalone import builder
from edgedet.engines.tensorrt_api import build_settings
from edgedet.errors import EdgedetError
from edgedet.runtime.trtexec_backend import cause_of_failure


def build_plan(
    target: Target, lowered: Lowered, request: BuildRequest, workspace_mib: int, timings: bytes
) -> tuple[bytes, bytes | None]:
    """The plan, and the timing cache with what this build added."""
    shell, script = target.shell, Path(builder.__file__)
    request.on_progress(None, f"Building on {target.place}")
    shell.put(script.name, script.read_bytes())
    shell.put(builder.GRAPH, lowered.graph.proto.SerializeToString())
    shell.put(builder.TIMINGS, timings)
    shell.put(
        builder.SETTINGS, json.dumps({**build_settings(lowered, request), "workspace_mib": workspace_mib}).encode()
    )
    finished = shell.run(["python3", script.name])
    if finished.status or not (plan := shell.get(builder.PLAN)):
        raise EdgedetError(
            f"{target.tensorrt} on {target.place} could not build {lowered.graph.source}:\n{cause_of_failure(finished)}"
        )
    return plan, shell.get(builder.TIMINGS)
