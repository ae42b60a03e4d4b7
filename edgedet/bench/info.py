"""A model's description and cost, the same whichever form it is in."""

from dataclasses import dataclass
from pathlib import Path

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.as_it_is import cost_of
from edgedet.graph.cost import Cost, count_cost
from edgedet.graph.onnx_file import is_own, read_proto
from edgedet.sidecar import Engine
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec


def describe(model: str | Path, *, classes: int | None = None, size: str | None = None) -> tuple[ModelSpec, Cost]:
    """With `classes` or `size`, describe the model's architecture as it would be with those."""
    source = locate(model)
    if source.form is Form.ONNX and not is_own(read_proto(source.path)) and classes is None:
        model_as_is = as_onnx(source, size, foreign=True)
        return model_as_is.spec, cost_of(model_as_is)
    if classes is not None or size:
        spec = catalog.default_spec(str(model)) if source.form is Form.ARCHITECTURE else describe(model)[0]
        if not catalog.is_ours(spec):
            raise EdgedetError(f"{model} comes from another tool, so its size and classes cannot be changed here.")
        own_size = "x".join(str(round(side / catalog.input_scale(spec))) for side in spec.network_wh or spec.input_wh)
        settings = {
            **spec.options,
            "classes": len(spec.classes) if classes is None else classes,
            "size": size or own_size,
        }
        return describe(f"{spec.architecture}:{','.join(f'{key}={value}' for key, value in settings.items())}")
    if source.form is Form.PLAN:
        sidecar = Engine.read(source.path).sidecar
        return sidecar.spec, sidecar.cost
    exported = as_onnx(source)
    return exported.spec, count_cost(exported.proto)


@dataclass(frozen=True)
class Listing:
    name: str
    trained: bool
    input_wh: tuple[int, int]
    classes: int
    summary: str
    options: dict[str, list[str]]


def list_models() -> list[Listing]:
    listed = []
    for name, path in catalog.shipped_weights().items():
        spec = Checkpoint.read(path).spec
        listed.append(
            Listing(name, True, spec.input_wh, len(spec.classes), f"Shipped weights of {spec.architecture}", {})
        )
    for name, entry in catalog.architectures().items():
        spec = catalog.default_spec(name)
        listed.append(
            Listing(name, False, spec.input_wh, len(spec.classes), entry["summary"], entry.get("options", {}))
        )
    return listed
