"""Traces the deployed module into a skeleton."""

import io
import re
import warnings

import onnx
import torch
from torch import Tensor

from edgedet.graph.assembly import fold_constants
from edgedet.graph.decoding import HEAD_OUTPUTS
from edgedet.graph.onnx_file import IR_VERSION, OPSET, opset_of
from edgedet.nets.deployed import Deployed
from edgedet.nets.network import Network
from edgedet.spec import INPUT, OUTPUTS

_PREFIX = "network."
_BIAS_ENDING = re.compile(r"(\.norm)?[._]bias$")


class _WithHeads(Deployed):
    """Returns the head outputs too, which is the only way to give them fixed names."""

    def select(self, logits: Tensor, offsets: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return *super().select(logits, offsets), logits, offsets


def trace_skeleton(network: Network) -> onnx.ModelProto:
    width, height = network.spec.input_wh
    written = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # shapes are meant to become constants, and the result is checked
        torch.onnx.export(
            _WithHeads(network).eval(),
            (torch.zeros(1, height, width, 3, dtype=torch.uint8),),
            written,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[*OUTPUTS, *HEAD_OUTPUTS],
            opset_version=OPSET,
            dynamo=False,  # the dynamo exporter writes a newer opset than asked for, without saying so
            export_params=False,
            keep_initializers_as_inputs=True,  # or tensors that happen to be equal are merged
            do_constant_folding=False,
        )
    proto = onnx.load_model_from_string(written.getvalue())
    if opset_of(proto) != OPSET:
        raise RuntimeError(f"PyTorch {torch.__version__} wrote opset {opset_of(proto)} instead of {OPSET}.")
    proto.ir_version = IR_VERSION
    del proto.graph.output[len(OUTPUTS) :]
    _use_plain_names(proto.graph)
    return fold_constants(proto, {"anchors": network.anchors.numpy()})


def _use_plain_names(graph: onnx.GraphProto) -> None:
    """Name weights as the checkpoint does, convolutions after their weights, and tensors after their nodes."""
    names = {tensor.name: tensor.name.removeprefix(_PREFIX) for tensor in (*graph.input, *graph.output)}
    names |= {name: name for name in ("", *HEAD_OUTPUTS)}
    for tensor in graph.input:
        tensor.name = names[tensor.name]
    origins = {tensor.name: tensor.name for tensor in graph.input}
    for count, node in enumerate(graph.node):
        node.input[:] = [names[name] for name in node.input]
        # By its bias, since two layers may share a weight.
        node.name = _BIAS_ENDING.sub("", origins[node.input[2]]) if node.op_type == "Conv" else f"{node.op_type}{count}"
        node.output[:] = [names.setdefault(name, f"{node.name}:{place}") for place, name in enumerate(node.output)]
        origins.update(dict.fromkeys(node.output, origins[node.input[0]] if node.input else ""))
