"""An engine's outputs as boxes, scores and class ids, and its layers' times."""

from collections.abc import Mapping

import numpy as np

from edgedet.backends.base import LayerTime, Tensors
from edgedet.backends.selection import decode
from edgedet.backends.tensorrt.plan import Sidecar
from edgedet.backends.tensorrt.standalone.layers import precision_of, read_layers
from edgedet.spec import OUTPUTS, ModelSpec

UNDECODED_OUTPUTS = ("box_offsets", "anchor_ids")


def decoded(outputs: Tensors, sidecar: Sidecar) -> Tensors:
    if sidecar.host_anchors is None:
        return outputs
    assert isinstance(sidecar.spec, ModelSpec)
    offsets, anchor_ids = (outputs[name] for name in UNDECODED_OUTPUTS)
    anchors = np.array(sidecar.host_anchors, np.float32)[anchor_ids.astype(int)]
    return {**outputs, OUTPUTS[0]: decode(offsets, anchors, sidecar.spec)}


def layer_times(times_ms: Mapping[str, float], inspected: str | bytes | None) -> list[LayerTime]:
    """TensorRT names a fused layer after its parts, or lists them in its metadata."""
    known = {layer["Name"]: layer for layer in read_layers(inspected)}
    return [
        LayerTime(name, f"{name} {known.get(name, {}).get('Metadata', '')}", precision_of(known.get(name, {})), ms)
        for name, ms in times_ms.items()
    ]
