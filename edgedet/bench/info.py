"""A model's description and cost, the same whichever form it is in."""

from edgedet import catalog
from edgedet.arguments import PathLike, Size, require_number, size_text
from edgedet.backends.registry import read_plan
from edgedet.catalog import list_models
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.cost import Cost
from edgedet.graph.onnx_file import has_spec, read_proto
from edgedet.importing.unimported import cost_of
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec, Spec

__all__ = ["describe", "list_models"]


def describe(model: PathLike, *, classes: int | None = None, size: Size | None = None) -> tuple[Spec, Cost]:
    """Give a model's spec and cost. With `classes` or `size`, give those of its architecture with that setting."""
    source = locate(model)
    is_unimported = source.form is Form.ONNX and not has_spec(read_proto(source.path))
    if classes is not None or (size is not None and not is_unimported):
        spec = catalog.default_spec(source.name) if source.form is Form.ARCHITECTURE else describe(model)[0]
        if not (isinstance(spec, ModelSpec) and catalog.is_ours(spec)):
            raise EdgedetError(f"{source.name} comes from another tool, so its size and classes cannot be changed.")
        count = len(spec.classes) if classes is None else classes
        require_number(count, "classes", 1, catalog.MOST_CLASSES, whole=True)
        width, height = (round(side / catalog.input_scale(spec)) for side in spec.network_wh or spec.input_wh)
        settings = {
            **catalog.chosen_options(spec),
            "classes": count,
            "size": size_text((width, height) if size is None else size),
        }
        return describe(f"{spec.architecture}:{','.join(f'{key}={value}' for key, value in settings.items())}")
    if source.form is Form.PLAN:
        plan = read_plan(source.path)
        return plan.spec, plan.cost
    graph = as_onnx(source, size, unimported=True)
    return graph.spec, cost_of(graph)
