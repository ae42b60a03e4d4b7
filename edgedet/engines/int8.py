"""INT8 to an accuracy budget: calibrate, choose ranges by their effect, and keep in float only what must be."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from edgedet import boxes
from edgedet.engines.calibration_set import CalibrationSet
from edgedet.engines.int8_judge import Judge
from edgedet.engines.precision import checked
from edgedet.engines.request import BuildRequest
from edgedet.errors import CheckFailedError
from edgedet.graph.calibration import Channels, Ranges, candidate_ranges, measure_channels
from edgedet.graph.int8_cpu import to_cpu_int8
from edgedet.graph.int8_layout import Layer, find_layers, share_ranges, tensors_of
from edgedet.graph.int8_tensorrt import to_tensorrt_int8
from edgedet.graph.int8_weights import round_weights
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import Agreement
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import read_frames
from edgedet.runtime.loading import cpu_backend
from edgedet.runtime.onnx_backend import OnnxBackend

log = logging.getLogger(__name__)

_IMAGES_FOR_RANGES, _IMAGES_FOR_RANKING = 24, 6
_CANDIDATES_COMPARED = 100
_IN_FLOAT = (1, 2, 4, 8, 16, 32)
"""How many of the most sensitive layers to try in float, up to half of them. Beyond that INT8 has little to offer."""
_ADVICE = "Calibrate on more images like those the model will see, allow more with --max-drop, or do without --int8."


@dataclass(frozen=True)
class Dialect:
    lower: Callable[[OnnxModel, Collection[Layer], Ranges], OnnxModel]
    run: Callable[[OnnxModel], Backend]
    takes: Callable[[Layer], bool]
    levels: int
    """Of a tensor that is never negative."""


CPU = Dialect(to_cpu_int8, cpu_backend, lambda layer: True, 255)
# Signed INT8 would cost pixels their lowest bit, and three channels gain nothing from it.
TENSORRT = Dialect(to_tensorrt_int8, OnnxBackend, lambda layer: not layer.is_head and not layer.reads_pixels, 127)


@dataclass(frozen=True)
class Decision:
    model: OnnxModel
    channels: dict[str, Channels]
    layers: list[Layer]
    ranges: Ranges
    dialect: Dialect

    @cached_property
    def rounded(self) -> OnnxModel:
        return round_weights(self.model, self.layers, self.channels)

    @cached_property
    def shared_ranges(self) -> Ranges:
        return share_ranges(self.layers, self.ranges)

    @cached_property
    def graph(self) -> OnnxModel:
        return self.dialect.lower(self.rounded, self.layers, self.shared_ranges)


def quantise(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, dialect: Dialect
) -> tuple[Decision, Agreement]:
    request.on_progress(None, f"Calibrating on {len(images.calibrate)} images")
    options = _calibrated(model, images, dialect)
    if not model.spec.trained:
        decision = options["extremes"]
        return decision, checked(model, decision.graph, images.check, _ADVICE)
    request.on_progress(None, "Choosing ranges by their effect")
    error_of = _OutputError(model, images, _IMAGES_FOR_RANGES)
    best, *others = sorted(options, key=lambda name: error_of(options[name].graph))
    judge = Judge(model, images, request.max_drop)
    within_noise: tuple[Decision, Agreement] | None = None

    def tries() -> Iterator[tuple[str, Decision, tuple[str, ...]]]:
        yield best, options[best], ()
        if within_noise:  # a float layer can cost a quarter of the speed, and other ranges cost none
            yield from ((rule, options[rule], ()) for rule in others)
        yield from ((best, *each) for each in _with_more_in_float(options[best], images, request))

    for rule, decision, in_float in tries():
        request.on_progress(
            None, f"Checking on {len(images.check)} other images, with {len(in_float)} more layers in float"
        )
        check = judge(dialect.run(decision.graph)).replace(range_rule=rule, kept_in_float=in_float)
        if check.verdict == "met":
            return decision, check
        if check.verdict == "within noise":
            within_noise = within_noise or (decision, check)
    if within_noise:
        log.warning(
            "The drop is over the budget, but by less than these images can tell. More of them would settle it."
        )
        return within_noise
    raise CheckFailedError(f"{model.source} cannot keep its accuracy in INT8: {check}. Nothing was written. {_ADVICE}")


def _calibrated(model: OnnxModel, images: CalibrationSet, dialect: Dialect) -> dict[str, Decision]:
    """A decision for each rule of choosing ranges."""
    layers = [layer for layer in find_layers(model.proto.graph) if dialect.takes(layer)]
    channels = measure_channels(model, tensors_of(layers), read_frames(images.calibrate, model.spec))
    rules = {"extremes": {name: each.extremes for name, each in channels.items()}}
    if model.spec.trained:
        rules = candidate_ranges(model, rules["extremes"], read_frames(images.calibrate, model.spec), dialect.levels)
    # Pixels are already 8 bits.
    pixels = [name for layer in layers if layer.reads_pixels for name in layer.inputs]
    exact = {name: (0.0, 255.0) for name in pixels if channels[name].low.min() >= 0 and channels[name].high.max() > 8}
    return {rule: Decision(model, channels, layers, ranges | exact, dialect) for rule, ranges in rules.items()}


def _with_more_in_float(
    decision: Decision, images: CalibrationSet, request: BuildRequest
) -> Iterator[tuple[Decision, tuple[str, ...]]]:
    error_of, errors = _OutputError(decision.model, images, _IMAGES_FOR_RANKING), {}
    convs = [layer for layer in decision.layers if layer.node.op_type == "Conv"]
    for done, layer in enumerate(convs):
        request.on_progress(done / len(convs), "Ranking layers by sensitivity")
        errors[layer.output] = error_of(replace(decision, layers=[layer]).graph)
    ranked = sorted(convs, key=lambda layer: -errors[layer.output])
    for count in (count for count in _IN_FLOAT if count <= len(convs) / 2):
        outputs = {layer.output for layer in ranked[:count]}
        kept = [layer for layer in decision.layers if layer.output not in outputs]
        yield replace(decision, layers=kept), tuple(layer.node.name for layer in ranked[:count])


class _OutputError:
    """How far FP32's best candidates move, in score and in place. Unlike mAP it is smooth, so few images will do."""

    def __init__(self, model: OnnxModel, images: CalibrationSet, count: int) -> None:
        self._frames = list(read_frames(images.calibrate[:count], model.spec))
        self._expected = list(map(OnnxBackend(model).run, self._frames))

    def __call__(self, graph: OnnxModel) -> float:
        total = 0.0
        for expected, actual in zip(self._expected, map(OnnxBackend(graph).run, self._frames), strict=True):
            xyxy, scores, class_ids = (column[:_CANDIDATES_COMPARED] for column in expected)
            overlaps = boxes.iou(xyxy, actual.xyxy) * (class_ids[:, None] == actual.class_ids)
            errors = (actual.scores - scores[:, None]) ** 2 + (scores[:, None] * (1 - overlaps)) ** 2
            total += errors.min(axis=1).sum()
        return total
