"""A skeleton is a traced graph that takes its weights as inputs. With a checkpoint, it makes an ONNX model."""

from functools import cache, partial

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgedet.checkpoint import Checkpoint
from edgedet.graph import structure
from edgedet.graph.decoding import locate_decoding
from edgedet.graph.onnx_file import OnnxModel


def assemble(skeleton: onnx.ModelProto, checkpoint: Checkpoint) -> OnnxModel:
    proto = fold_constants(skeleton, checkpoint.tensors)
    return OnnxModel(proto, checkpoint.spec, checkpoint.source, locate_decoding(proto.graph))


def fold_constants(proto: onnx.ModelProto, known: dict[str, np.ndarray]) -> onnx.ModelProto:
    """Compute every node that does not depend on the image. This folds each batch norm into its convolution."""
    values = structure.constants(proto.graph) | known
    opsets = {entry.domain: entry.version for entry in proto.opset_import}
    remaining, shapes = [], cache(partial(structure.shapes, proto))
    for node in proto.graph.node:
        inputs = [name for name in node.input if name]
        if node.op_type == "Shape":
            values[node.output[0]] = np.array(shapes()[inputs[0]], np.int64)
        elif all(name in values for name in inputs):
            results = ReferenceEvaluator(node, opsets=opsets).run(None, {name: values[name] for name in inputs})
            values.update(zip(node.output, map(np.asarray, results), strict=True))
        else:
            remaining.append(node)
    return structure.rebuilt(proto, remaining, values)
