"""A whole backend in one file. It runs graphs in ONNX's own slow evaluator."""

import onnx
from onnx.reference import ReferenceEvaluator

from edgedet.backends.base import Backend, Runner
from edgedet.backends.registry import register


@register
class ToyBackend(Backend):
    name = "toy"

    def open(self, engine):
        return ToyRunner(engine)


class ToyRunner(Runner):
    name, version = "toy", onnx.__version__

    def __init__(self, model):
        self.spec, self._evaluator = model.spec, ReferenceEvaluator(model.proto)

    def execute(self, inputs):
        return dict(zip(self._evaluator.output_names, self._evaluator.run(None, inputs)))
