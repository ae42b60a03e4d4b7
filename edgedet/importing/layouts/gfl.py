"""NanoDet and PicoDet: for each cell, class scores, and each side's distance as a distribution over bins."""

from collections.abc import Iterator

import numpy as np

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, are_shares
from edgedet.importing.layouts.nodes import BEST, columns, reshaped

_USUAL_BINS = (8, 11, 15, 17)
_STRIDES = (4, 8, 16, 32, 64, 128)


def _levels(outputs: Outputs) -> list[list[int]]:
    """The places of the outputs that have the same number of rows, with the most rows first."""
    rows = [shape[1] for shape in outputs.shapes]
    return [[place for place, own in enumerate(rows) if own == count] for count in sorted(set(rows), reverse=True)]


def _cells(outputs: Outputs) -> np.ndarray | None:
    counts = [outputs.shapes[level[0]][1] for level in _levels(outputs)]
    if len(counts) == 1:
        return outputs.pyramid(counts[0])
    maps = {len(cells): cells for cells in map(outputs.cells, reversed(_STRIDES))}
    return np.concatenate([maps[count] for count in counts]) if maps.keys() >= set(counts) else None


def _pairs(outputs: Outputs) -> list[list[int]]:
    """For each level, the places of its scores and of its bins."""

    def like_bins(place: int) -> tuple[bool, bool, bool]:
        width = outputs.shapes[place][2]
        return width % 4 == 0 and width > 4, not are_shares(outputs.values[place]), width / 4 in _USUAL_BINS

    return [sorted(level, key=like_bins) for level in _levels(outputs)]


def _fits(outputs: Outputs) -> bool:
    if any(len(shape) != 3 for shape in outputs.shapes) or _cells(outputs) is None:
        return False
    if len(outputs.shapes) == 1:
        return bool(_class_counts(outputs))
    first, *others = {tuple(outputs.shapes[place][2] for place in pair) for pair in _pairs(outputs)}
    return not others and len(first) == 2 and first[1] % 4 == 0 and first[1] > 4


def _class_counts(outputs: Outputs) -> list[int]:
    if len(outputs.shapes) > 1:
        return [outputs.shapes[_pairs(outputs)[0][0]][2]]
    (table,), width = outputs.values, outputs.shapes[0][2]
    shares = next((column for column in range(width) if not are_shares(table[..., column])), 0)
    if shares and (width - shares) % 4 == 0:
        return [shares]
    return [width - 4 * bins for bins in _USUAL_BINS if width > 4 * bins]


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    cells, count = _cells(outputs), len(classes)
    assert cells is not None
    if len(outputs.shapes) == 1:
        width, seen = outputs.shapes[0][2] - count, outputs.values[0][..., :count]
        parts = columns("given", "out0", 0, count) + columns("bins", "out0", count, count + width)
    else:
        scores, bins = zip(*_pairs(outputs), strict=True)
        width, seen = outputs.shapes[bins[0]][2], outputs.values[scores[0]]
        parts = "\n".join(
            f"{name} = Concat<axis = 1>({', '.join(f'out{place}' for place in places)})"
            for name, places in (("given", scores), ("bins", bins))
        )
    nodes = f"""
        {parts}
        class_scores = {"Identity" if are_shares(seen) else "Sigmoid"}(given)
        {BEST}
        {reshaped("sides", "bins", len(cells), 4, width // 4)}
        shares = Softmax<axis = 3>(sides)
        weighted = Mul(shares, steps)
        bin_axis = Constant<value = int64[1] {{3}}>()
        distances = ReduceSum<keepdims = 0>(weighted, bin_axis)
        reach = Mul(distances, outwards)
        xyxy = Add(points, reach)
    """
    place, stride = np.split(cells[None], [2], axis=2)
    # NanoDet-Plus measures from a cell's corner. Nothing in a file tells it from NanoDet, but a mirror does.
    for variant, offset in (("from cell centres", 0.5), ("from cell corners", 0)):
        constants = {
            "steps": np.arange(width // 4, dtype=np.float32).reshape(1, 1, 1, -1),
            "outwards": stride * np.array([-1, -1, 1, 1], np.float32),
            "points": np.tile((place + offset) * stride, 2),
        }
        yield Reading(nodes, len(cells), classes, variant, constants)


LAYOUT = Layout(
    looks_like="(1, cells, classes) and (1, cells, 4 x bins), for each level or joined",
    fits=_fits,
    class_counts=_class_counts,
    readings=_readings,
    nms_iou=0.6,
    usually_rgb=False,
)
