"""trtexec of one release, as a program. It rejects the flags that its release does not have.

DOUBLE_RELEASE and DOUBLE_SM say what it is. DOUBLE_FAULT makes a build fail or hang, or the scores come out wrong;
"layers:A,B" gives those layers no INT8 kernel.
"""

import json
import os
import sys
import time
from pathlib import Path

RELEASE, SM, FAULT = os.environ["DOUBLE_RELEASE"], os.environ["DOUBLE_SM"], os.environ.get("DOUBLE_FAULT", "")
BANNERS = {"8.2": "8201", "8.5": "8502", "8.6": "8601", "10.3": "100300", "10.16": "101602", "11.4": "110401"}
EVERYWHERE = """onnx saveEngine loadEngine loadInputs timingCacheFile exportTimes exportOutput exportProfile
    exportLayerInfo profilingVerbosity useDLACore allowGPUFallback warmUp duration iterations"""
UNTYPED = "fp16 int8 best calib precisionConstraints useCudaGraph useSpinWait"
PINNING = "memPoolSize layerPrecisions layerOutputTypes"
FLAGS = {
    "8.2": f"{UNTYPED} workspace buildOnly",
    "8.5": f"{UNTYPED} {PINNING} workspace buildOnly",
    "8.6": f"{UNTYPED} {PINNING} workspace buildOnly skipInference",
    "10.3": f"{UNTYPED} {PINNING} skipInference stronglyTyped",
    "10.16": f"{UNTYPED} {PINNING} skipInference stronglyTyped",
    "11.4": "memPoolSize skipInference includeDataTransfers noCudaGraph noSpinWait",
}


def say(message, level="I"):
    print(f"[01/01/2026-00:00:00] [{level}] {message}", flush=True)


def fail(message):
    say(message, "E")
    sys.exit("&&&& FAILED TensorRT.trtexec")


def build(flags, plans):
    assert "buildOnly" in flags or "skipInference" in flags
    if FAULT == "hang":
        Path("hanging").write_text(str(os.getpid()))
        say("Timing kernels")
        time.sleep(120)
    graph, precisions = Path(flags["onnx"]).read_bytes(), set(flags) & {"fp16", "int8"}
    fault = (
        (0, "Error Code 10: Could not find any implementation")
        if FAULT == "build"
        else plans.parse_fault(graph, RELEASE, precisions)
    )
    if fault:
        fail(fault[1])
    no_kernel = plans.build_fault(graph, RELEASE, SM, FAULT.partition("layers:")[2])
    if no_kernel:
        say(no_kernel, "E")
        fail("Engine could not be created from network")
    pins = flags["layerPrecisions"].split(",") if flags.get("precisionConstraints") == "obey" else []
    assert all(pin.count(":") == 1 for pin in pins)
    cache = Path(flags["timingCacheFile"])
    timings = cache.read_text() if cache.exists() else ""
    cache.write_text(timings + "timed;")
    settings = plans.describe_build(
        graph,
        precisions,
        pinned=[pin[: -len(":fp32")] for pin in pins if pin.endswith(":fp32")],
        dla=int(flags["useDLACore"]) if "useDLACore" in flags else None,
        ranges=len(Path(flags["calib"]).read_text().splitlines()) - 1 if "calib" in flags else 0,
        detailed=flags.get("profilingVerbosity") == "detailed",
        workspace_mib=int(flags.get("workspace") or flags["memPoolSize"].split(":")[1]),
        timings=timings,
    )
    Path(flags["saveEngine"]).write_bytes(plans.write_plan(graph, RELEASE, SM, **settings))


def run(flags, plans):
    import numpy as np

    settings, session = plans.open_plan(Path(flags["loadEngine"]).read_bytes(), RELEASE, SM) or fail(
        "Engine set up failed"
    )
    (image,) = session.get_inputs()
    name, _, file = flags["loadInputs"].rpartition(":")
    pixels = np.fromfile(file, plans.DTYPES[image.type]).reshape(image.shape)
    if (name if RELEASE == "8.2" else name.strip("'")) != image.name:
        say(f"Using random values for input {image.name}")
        pixels = np.random.default_rng(0).uniform(-1, 1, pixels.shape).astype(pixels.dtype)
    copies = RELEASE != "11.4" or "includeDataTransfers" in flags
    if "exportLayerInfo" in flags:
        Path(flags["exportLayerInfo"]).write_text(plans.layer_information(settings))
    say("Starting inference")
    outputs = dict(
        zip([output.name for output in session.get_outputs()], session.run(None, {image.name: pixels * copies}))
    )
    if "exportTimes" in flags:
        time.sleep(0.6)  # long enough for tegrastats to be heard
        Path(flags["exportTimes"]).write_text(json.dumps(times(flags, settings, copies)))
    say("Warmup completed 10 queries over 200 ms")
    if "exportProfile" in flags:
        rows = [{"name": name, "averageMs": ms} for name, ms in plans.LAYER_MS.items()]
        Path(flags["exportProfile"]).write_text(json.dumps([{"count": 1}, *rows]))
    if "exportOutput" in flags:
        if FAULT in ("scores", "nan"):
            outputs["scores"] = outputs["scores"] * (0.5 if FAULT == "scores" else np.nan)
        rows = [
            '{{ "name" : "{}", "dimensions" : "{}", "values" : [ {} ] }}'.format(
                name, "x".join(map(str, values.shape)), ", ".join(f"{value:g}" for value in values.ravel())
            )
            for name, values in sorted(outputs.items())
        ]
        Path(flags["exportOutput"]).write_text(f"[{','.join(rows)}]")


def times(flags, settings, copies):
    """Made up: 50 ms a run while it warms up, and then 4 ms, or 5 in INT8."""
    warm_up, compute, copy = int(flags["warmUp"]), 5.0 if settings["quantised"] else 4.0, 0.5 * copies
    early = [(start, 50.0) for start in range(0, warm_up, 50)] if RELEASE == "8.2" else []
    timed = [(warm_up + run * compute, compute) for run in range(int(flags["iterations"]))]
    return [
        {
            "startComputeMs": start,
            "endComputeMs": start + ms,
            "h2dMs": copy,
            "computeMs": ms,
            "d2hMs": copy,
            "latencyMs": ms + 2 * copy,
        }
        for start, ms in early + timed
    ]


def main():
    print(f"&&&& RUNNING TensorRT.trtexec [TensorRT v{BANNERS[RELEASE]}] # trtexec {' '.join(sys.argv[1:])}")
    flags = {name: value for name, _, value in (argument[2:].partition("=") for argument in sys.argv[1:])}
    if "help" in flags:
        return
    for unknown in set(flags) - set(f"{EVERYWHERE} {FLAGS[RELEASE]}".split()):
        fail(f"Unknown option: --{unknown}")
    say("Selected Device: Stand-in")
    say(f"Compute Capability: {SM}")
    from tests.doubles import plans

    (build if "onnx" in flags else run)(flags, plans)


if __name__ == "__main__":
    main()
