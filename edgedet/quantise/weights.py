"""Rounds weights to INT8 so that the errors cancel as far as they can."""

from collections.abc import Collection, Mapping

import numpy as np
from onnx import NodeProto

from edgedet.backends.base import LargestWeight
from edgedet.graph import structure
from edgedet.graph.int8_layers import Layer
from edgedet.graph.onnx_file import OnnxModel

_LIKENESS = 0.9


def round_weights(
    model: OnnxModel, layers: Collection[Layer], means: Mapping[str, np.ndarray], largest_weight: LargestWeight
) -> OnnxModel:
    """Round these layers' weights as INT8 will, and take the mean error that this makes out of their biases."""
    values = structure.constants(model.proto.graph)
    for layer in (layer for layer in layers if layer.node.op_type == "Conv"):
        conv, weight = layer.node, values[layer.node.input[1]]
        largest = largest_weight(conv, weight)
        step = np.maximum(np.abs(weight).max(axis=(1, 2, 3), keepdims=True) / largest, 1e-30)
        rounded = (_round_together(weight / step, largest, layer.reads_pixels) * step).astype(np.float32)
        values[conv.input[1]] = rounded
        error = ((rounded - weight) * along_inputs(means[conv.input[0]], conv, values)).sum(axis=(1, 2, 3))
        values[conv.input[2]] = (values[conv.input[2]] - error).astype(np.float32)
    return model.with_proto(structure.rebuilt(model.proto, model.proto.graph.node, values))


def _round_together(levels: np.ndarray, largest: int, reads_pixels: bool) -> np.ndarray:
    """Round a kernel's weights so that each makes up for the errors of those before it.

    That works because neighbouring inputs are alike, and so are a pixel's colours. This is GPTQ's update
    (Frantar et al., 2022), with that likeness in place of a measured covariance.
    """
    if levels.shape[2:] == (1, 1) and not reads_pixels:  # no weight has a neighbour to pass its error to
        return levels.round()
    rows, columns = (_LIKENESS ** np.abs(np.subtract.outer(*[np.arange(side)] * 2)) for side in levels.shape[2:])
    colours = np.eye(levels.shape[1]) * (1 - _LIKENESS) + _LIKENESS if reads_pixels else np.eye(1)
    spread = np.linalg.cholesky(np.linalg.inv(np.kron(colours, np.kron(rows, columns)))).T
    exact = levels.reshape(-1, len(spread))
    waiting = exact.astype(np.float64)
    for tap, shares in enumerate(spread):
        # A channel's largest weight sets its scale, so it has to stay as it is.
        is_largest = np.abs(exact[:, tap]) > largest - 0.1
        rounded = np.round(np.where(is_largest, exact[:, tap], waiting[:, tap])).clip(-largest, largest)
        waiting -= np.outer(waiting[:, tap] - rounded, shares / shares[tap])
    return waiting.round().reshape(levels.shape)


def along_inputs(per_channel: np.ndarray, conv: NodeProto, values: dict[str, np.ndarray]) -> np.ndarray:
    """One value per input channel, laid out as the convolution's weights are."""
    groups = structure.attribute(conv, "group", 1)
    return per_channel.reshape(groups, -1).repeat(len(values[conv.input[1]]) // groups, axis=0)[..., None, None]
