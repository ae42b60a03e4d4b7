"""Rewrites a convolutional detector with a fixed input so that it takes a smaller one."""

import numpy as np
import onnx
from onnx import ModelProto

from edgedet.graph import structure
from edgedet.graph.onnx_file import OnnxModel

Grid = tuple[int, int]
"""The rows and columns of a feature map."""

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_PLACE_OF_SHAPE = {"Reshape": 1, "Resize": 3}


def cropped(model: OnnxModel, size_wh: tuple[int, int]) -> OnnxModel:
    """The model for the top left `size_wh` of its input. Raises ValueError if the graph cannot take that size.

    Shapes and tables of cells are recognised by their sizes alone, so check the result on images.
    """
    proto, shapes = model.copy(), structure.shapes(model.proto)
    values, grids = structure.constants(proto.graph), _grids(model, shapes, size_wh)
    for dim, side in zip(proto.graph.input[0].type.tensor_type.shape.dim[1:3], size_wh[::-1], strict=True):
        dim.dim_value = side
    for node in proto.graph.node:
        for place, name in enumerate(node.input):
            if name not in values:
                continue
            if node.op_type in _ARITHMETIC:
                value = _cropped_table(values[name], grids)
            elif place == _PLACE_OF_SHAPE.get(node.op_type) and all(shapes.get(node.output[0], [0])):
                value = _cropped_shape(shapes[node.output[0]], grids)
            else:
                continue
            node.input[place] = f"{node.output[0]}.cropped.{place}"
            values[node.input[place]] = value
    result = model.with_proto(structure.rebuilt(proto, proto.graph.node, values), input_wh=size_wh)
    _require_shapes_fit(structure.with_outputs(result.proto, [model.decoding.boxes, str(model.decoding.best_scores)]))
    return result


def _grids(model: OnnxModel, shapes: dict[str, tuple[int, ...]], size_wh: tuple[int, int]) -> dict[Grid, Grid]:
    """Each head's grid before and after, from the finest to the coarsest."""
    heads = sorted({shapes.get(name, ())[2:] for name in model.decoding.starts_at}, reverse=True)
    if any(len(grid) != 2 for grid in heads):
        raise ValueError("its last layers are not convolutions")
    scaled = np.multiply(heads, size_wh[::-1]) / model.spec.input_wh[::-1]
    if (scaled % 1).any():
        raise ValueError("that is not a whole number of cells")
    return dict(zip(heads, map(tuple, scaled.astype(int).tolist()), strict=True))  # type: ignore[arg-type]


def _grid_axis(shape: tuple[int, ...], grids: dict[Grid, Grid]) -> int | None:
    return next((axis for axis in reversed(range(1, len(shape) - 1)) if shape[axis : axis + 2] in grids), None)


def _cropped_table(table: np.ndarray, grids: dict[Grid, Grid]) -> np.ndarray:
    """Keep the entries of the remaining cells, if the constant has one for each cell."""
    if (axis := _grid_axis(table.shape, grids)) is not None:
        rows, columns = grids[table.shape[axis], table.shape[axis + 1]]
        return table.take(range(rows), axis).take(range(columns), axis + 1)
    kept = np.concatenate([(new > np.indices(old).T).all(-1).T.ravel() for old, new in grids.items()])
    return table.compress(kept, table.shape.index(len(kept))) if len(kept) in table.shape else table


def _cropped_shape(shape: tuple[int, ...], grids: dict[Grid, Grid]) -> np.ndarray:
    sides, counts = np.array(shape, np.int64), [rows * columns for rows, columns in grids]
    if (axis := _grid_axis(shape, grids)) is not None:
        sides[axis : axis + 2] = grids[shape[axis], shape[axis + 1]]
    elif of_cells := [side for side in shape if any(side % count == 0 for count in (*counts, sum(counts)))]:
        exact = [side for side in of_cells if side in (*counts, sum(counts))]
        sides[len(shape) - 1 - shape[::-1].index(max(exact or of_cells))] = -1
    return sides


def _require_shapes_fit(proto: ModelProto) -> None:
    try:
        onnx.shape_inference.infer_shapes(proto, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        raise ValueError("a layer fixes its size") from error
