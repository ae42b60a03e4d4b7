"""Reads TensorRT's own account of an engine's layers."""

import json
import re
from collections import Counter
from typing import Any, Dict, List, Union

_PRECISIONS = {"int8": r"\bint8\b", "fp16": r"\b(fp16|half)\b", "fp32": r"\b(fp32|float)\b"}
_ONLY_MOVES_DATA = ("Reformat", "NoOp", "Constant", "FinishNvmRegion")


def layer_facts(inspected: Union[str, bytes, None], *, on_dla: bool) -> Dict[str, Any]:
    """The sidecar's fields, from the engine inspector's JSON. What it does not tell stays unknown."""
    layers = [layer for layer in read_layers(inspected) if layer["LayerType"] not in _ONLY_MOVES_DATA]
    if not layers:
        return {}
    fallback = tuple(layer["Name"] for layer in layers if layer["LayerType"] != "DLA")
    return {
        "layer_precisions": dict(Counter(map(precision_of, layers))),
        "gpu_fallback_layers": fallback if on_dla else None,
    }


def read_layers(inspected: Union[str, bytes, None]) -> List[Dict[str, Any]]:
    try:
        return [
            layer for layer in json.loads(inspected or "")["Layers"] if isinstance(layer, dict) and "LayerType" in layer
        ]
    except (ValueError, KeyError, TypeError):
        return []


def precision_of(layer: Dict[str, Any]) -> str:
    """That of its first input: an INT8 convolution may well write floats."""
    tensors = layer.get("Inputs") or layer.get("Outputs") or [{}]
    described = str(tensors[0].get("Format/Datatype") or tensors[0].get("Datatype"))
    return next((name for name, words in _PRECISIONS.items() if re.search(words, described, re.IGNORECASE)), "other")
