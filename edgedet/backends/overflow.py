"""A probe for INT8 overflow. Without VNNI, an x86 CPU adds pairs of products in 16 bits, which is too few."""

from collections.abc import Callable

import numpy as np
import onnx

_PROBE = """
    <ir_version: 7, opset_import: ["" : 13]>
    probe (float[1, 16, 4, 4] x) => (float[1, 16, 4, 4] y)
    <float one = {1}, float step = {2032}, uint8 unsigned = {0}, int8 signed = {0}> {
        bytes = QuantizeLinear(x, one, unsigned)
        pixels = DequantizeLinear(bytes, one, unsigned)
        weights = DequantizeLinear(w, one, signed)
        sums = Conv(pixels, weights)
        rounded = QuantizeLinear(sums, step, unsigned)
        y = DequantizeLinear(rounded, step, unsigned)
    }"""


def adds_exactly(run: Callable[[onnx.ModelProto, np.ndarray], np.ndarray]) -> bool:
    proto = onnx.parser.parse_model(_PROBE)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.full((16, 16, 1, 1), 127, np.int8), "w"))
    return bool(np.allclose(run(proto, np.full((1, 16, 4, 4), 255, np.float32)), 16 * 127 * 255))
