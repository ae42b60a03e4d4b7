"""Another tool's graph on its way in: as it came, to check against, and simplified, to wrap."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnx import ModelProto

from edgedet.graph import structure
from edgedet.graph.batch import rebatched
from edgedet.importing import ends, nms_cut, simplify
from edgedet.importing.layouts.layout import Outputs
from edgedet.importing.normalisation import Normalisation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Foreign:
    proto: ModelProto
    """With fixed shapes, and the image as its only input."""
    source: str
    nms_iou: float | None = None
    """Of the NMS that was taken off its end."""

    @property
    def input_wh(self) -> tuple[int, int]:
        return ends.batch_and_size(self.proto)[1]

    @property
    def has_nms(self) -> bool:
        return bool(nms_cut.nms_nodes(self.proto))

    @cached_property
    def _as_it_came(self) -> ModelProto:
        return ends.with_plain_outputs(self.proto, self.source)

    @cached_property
    def _folded(self) -> ModelProto:
        return simplify.folded(ends.in_fp32(self.proto), self.source)

    def outputs(self, frames: Sequence[np.ndarray], rule: Normalisation) -> Outputs:
        """Run the graph as it came, on pixels that NumPy prepares."""
        results = ends.run(self._as_it_came, list(map(rule.apply, frames)), self.source)
        return Outputs([np.concatenate(each) for each in zip(*results, strict=True)], self.input_wh)

    def cuts(self) -> list["Foreign"]:
        """The graph up to each place where its NMS might be taken off."""
        overlap = nms_cut.own_overlap(self._folded)
        return [replace(self, proto=each, nms_iou=overlap) for each in nms_cut.cuts(self._folded)]

    def simplified(self) -> ModelProto:
        """In FP32, for one image, at the oldest opset that it allows."""
        proto, batch = self._folded, ends.batch_and_size(self.proto)[0]
        if batch > 1:
            with suppress(ValueError):
                proto = rebatched(structure.rebuilt(proto, proto.graph.node, structure.constants(proto.graph)), 1)
            if proto is self._folded:
                log.warning(
                    "%s only runs on %d images at once, so each frame costs that many. Export it with a batch of 1.",
                    *(self.source, batch),
                )
        return simplify.simplified(ends.with_plain_outputs(proto, self.source), self.source)


def open_foreign(
    proto: ModelProto, source: str, size_wh: tuple[int, int] | None, usual_wh: tuple[int, int] | None
) -> Foreign:
    """`size_wh` is the size that was asked for, and `usual_wh` the one to take if the graph leaves it open."""
    fixed = simplify.with_fixed_shapes(proto, size_wh, source, usual_wh)
    runnable, overlap = nms_cut.without_plugin(fixed)
    return Foreign(ends.with_image_input_only(runnable, source), source, overlap)
