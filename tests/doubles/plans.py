"""A stand-in plan: how it was built, and then the ONNX graph, which ONNX Runtime runs."""

import json
import os
from functools import lru_cache

import numpy as np

MAGIC = b"DOUBLE"
VERSIONS = {
    "8.2": "8.2.1",
    "8.5": "8.5.2",
    "8.6": "8.6.1",
    "10.3": "10.3.0",
    "10.16": "10.16.2",
    "11.4": "11.4.1",
    "rtx-1.7": "1.7.1",
}
LAYER_MS = {"tail": 1.0, "body": 3.0}
DTYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(int32)": np.int32, "tensor(int64)": np.int64}


def write_plan(graph, release, sm, **settings):
    return MAGIC + json.dumps({"release": release, "sm": sm, **settings}).encode() + b"\n" + graph


def read_plan(plan):
    header, _, graph = bytes(plan)[len(MAGIC) :].partition(b"\n")
    return json.loads(header.decode()), graph


@lru_cache(maxsize=1)
def _onnxruntime():
    """Kept, so that a test can hide it from edgedet."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_plan(plan, release, sm):
    """The plan's settings and a session; None where TensorRT would refuse the plan."""
    if not bytes(plan).startswith(MAGIC):
        return None
    settings, graph = read_plan(plan)
    if (settings["release"], settings["sm"]) != (release, sm):
        return None
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return settings, onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def parse_fault(graph, release, flags):
    """What this release's parser or builder is known to refuse: a node's place and a message."""
    import onnx

    model = onnx.load_model_from_string(graph)
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    typed = release in ("11.4", "rtx-1.7")
    if model.opset_import[0].version > {"8.2": 13, "8.5": 17, "8.6": 17}.get(release, 20):
        return -1, "the opset is too new"
    if release == "8.2" and model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8:
        return -1, "Unsupported ONNX data type: UINT8 (2)"
    for place, node in enumerate(model.graph.node):
        if node.op_type == "Det" or (release == "8.2" and node.op_type in ("Mod", "HardSwish")):
            return place, f"No importer registered for op: {node.op_type}"
        if node.op_type.endswith("uantizeLinear"):
            zero = stored[node.input[2]]
            if zero.dtype != np.int8 or zero.any():
                return place, "Assertion failed: Non-zero zero point is not supported"
            if flags is not None and not typed and "int8" not in flags:
                return place, "Int8 precision has been set for a layer, but int8 is not configured in the builder"
    return None


def build_fault(graph, release, sm, no_kernel_for=""):
    """What this release's builder is known to refuse after it has parsed a graph, in its own words."""
    import onnx

    if not release.startswith("8") and float(sm) < 7:
        return f"Error Code 1: Internal Error (Target GPU SM {sm.replace('.', '')} is not supported by this release)"
    nodes = onnx.load_model_from_string(graph).graph.node
    makers = {node.output[0]: node for node in nodes}
    for conv in (node for node in nodes if node.op_type == "Conv" and node.input[1] in makers):
        if makers[conv.input[1]].op_type != "DequantizeLinear":
            continue
        rounding = makers[makers[conv.input[1]].input[0]]
        readers = [node for node in nodes if conv.output[0] in node.input]
        grouped = any(each.name == "group" and each.i > 1 for each in conv.attribute)
        fuses_with_add = release.startswith("8") and grouped and [each.op_type for each in readers] == ["Add"]
        if fuses_with_add or conv.name in no_kernel_for.split(","):
            fused = " + ".join([rounding.input[0], rounding.name, conv.name, readers[0].name])
            return f"Error[10]: Could not find any implementation for node {fused}."
    return None


def layer_information(settings):
    precision = "Int8" if settings["quantised"] else "Channel major FP16 format" if settings["half"] else "Float"
    layers = [
        {"Name": "Reformatting CopyNode", "LayerType": "Reformat", "Inputs": [{"Format/Datatype": "Float"}]},
        {
            "Name": "body",
            "Metadata": "[ONNX Layer: backbone.19]\x1f[ONNX Layer: Clip9]",
            "LayerType": "CaskConvolution" if settings["dla"] is None else "DLA",
            "Inputs": [{"Format/Datatype": precision}],
        },
        {"Name": "tail", "LayerType": "TopK", "Inputs": [{"Format/Datatype": "Row major linear FP32"}]},
    ]
    return json.dumps({"Layers": layers if settings["detailed"] else [layer["Name"] for layer in layers]})


def describe_build(graph, flags, **settings):
    half = "fp16" in flags or b".fp16" in graph
    return dict(settings, flags=sorted(flags), half=half, quantised="int8" in flags or b"QuantizeLinear" in graph)
