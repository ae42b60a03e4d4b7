"""An engine's outputs as boxes, scores and class ids, and TensorRT's account of its layers."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgedet.backends.base import LayerTime, Tensors
from edgedet.backends.selection import decode
from edgedet.backends.tensorrt.plan import Sidecar
from edgedet.spec import OUTPUTS, ModelSpec

UNDECODED_OUTPUTS = ("box_offsets", "anchor_ids")
_PRECISIONS = {"int8": r"int8", "fp16": r"fp16|half", "fp32": r"fp32|float"}
_ONLY_MOVES_DATA = ("Reformat", "NoOp", "Constant", "FinishNvmRegion")


def decoded(outputs: Tensors, sidecar: Sidecar) -> Tensors:
    if sidecar.host_anchors is None:
        return outputs
    assert isinstance(sidecar.spec, ModelSpec)
    offsets, anchor_ids = (outputs[name] for name in UNDECODED_OUTPUTS)
    anchors = np.array(sidecar.host_anchors, np.float32)[anchor_ids.astype(int)]
    return {**outputs, OUTPUTS[0]: decode(offsets, anchors, sidecar.spec)}


def layer_facts(inspected: str | bytes | None, *, on_dla: bool) -> dict[str, Any]:
    """The sidecar's fields, from the engine inspector's JSON. What it does not tell stays unknown."""
    layers = [layer for layer in _layers(inspected) if layer["LayerType"] not in _ONLY_MOVES_DATA]
    if not layers:
        return {}
    fallback = tuple(layer["Name"] for layer in layers if layer["LayerType"] != "DLA")
    return {
        "layer_precisions": dict(Counter(map(_precision, layers))),
        "gpu_fallback_layers": fallback if on_dla else None,
    }


def layer_times(times_ms: Mapping[str, float], inspected: str | bytes | None) -> list[LayerTime]:
    """TensorRT names a fused layer after its parts, or lists them in its metadata."""
    known = {layer["Name"]: layer for layer in _layers(inspected)}
    return [
        LayerTime(name, f"{name} {known.get(name, {}).get('Metadata', '')}", _precision(known.get(name, {})), ms)
        for name, ms in times_ms.items()
    ]


def _layers(inspected: str | bytes | None) -> list[dict[str, Any]]:
    try:
        return [
            layer for layer in json.loads(inspected or "")["Layers"] if isinstance(layer, dict) and "LayerType" in layer
        ]
    except (ValueError, KeyError, TypeError):
        return []


def _precision(layer: dict[str, Any]) -> str:
    """That of its first input: an INT8 convolution may well write floats."""
    tensors = layer.get("Inputs") or layer.get("Outputs") or [{}]
    described = str(tensors[0].get("Format/Datatype") or tensors[0].get("Datatype"))
    return next((name for name, words in _PRECISIONS.items() if re.search(words, described, re.IGNORECASE)), "other")
