"""A model's description and cost, the same whichever form it is in."""

from pathlib import Path

from edgedet.export.api import as_onnx
from edgedet.graph.cost import Cost, count_cost
from edgedet.sidecar import read_engine
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec


def describe(model: str | Path) -> tuple[ModelSpec, Cost]:
    source = locate(model)
    if source.form is Form.PLAN:
        _, sidecar = read_engine(source.path)
        return sidecar.spec, sidecar.cost
    exported = as_onnx(source)
    return exported.spec, count_cost(exported.proto)
