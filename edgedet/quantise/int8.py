"""INT8 to an accuracy budget: calibrate, choose ranges by their effect, and keep in float only what must be."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from edgedet import boxes
from edgedet.arguments import OnProgress, no_progress
from edgedet.backends.base import Dialect, Runner
from edgedet.backends.registry import fastest_cpu_runner, reference_runner
from edgedet.data.images import read_size
from edgedet.errors import CheckFailedError
from edgedet.graph.cropping import cropped
from edgedet.graph.int8_layers import tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import Agreement, require_like_fp32
from edgedet.inference.resize import read_frame, read_frames
from edgedet.letterbox import placement, usual_crops
from edgedet.quantise.accuracy_check import AccuracyCheck, Int8Check
from edgedet.quantise.calibration import Calibration, layers_for
from edgedet.quantise.calibration_set import CalibrationSet
from edgedet.quantise.equalising import choose_gains, equalised
from edgedet.quantise.ranges import candidate_ranges, measure_activations

log = logging.getLogger(__name__)

DEFAULT_MAX_DROP = 0.5
_IMAGES_FOR_RANGES, _IMAGES_FOR_RANKING = 12, 6
_CANDIDATES_COMPARED = 100
_IN_FLOAT = (1, 2, 4, 8, 16, 32)
"""How many of the most sensitive layers to try in float, up to half of them. Beyond that INT8 has little to offer."""
_ADVICE = "Calibrate on more images like those the model will see, allow more with --max-drop, or build with --fp32."


def quantise_untrained(model: OnnxModel, images: CalibrationSet, dialect: Dialect) -> tuple[Calibration, Agreement]:
    """Calibrate a model that has no accuracy to keep, and check only its raw outputs."""
    calibration = calibrate(model, list(read_frames(images.calibrate, model.spec)), dialect)["extremes"]
    return calibration, require_like_fp32(model, calibration.plan(model, dialect).graph, images.check, _ADVICE)


def quantise(
    model: OnnxModel,
    images: CalibrationSet,
    dialect: Dialect,
    max_drop: float | None = None,
    on_progress: OnProgress = no_progress,
    *,
    batch: int = 1,
    prefer_speed: bool = False,
) -> tuple[Calibration, Int8Check]:
    """Find a calibration that loses at most `max_drop` points of mAP. Raises CheckFailedError if there is none.

    With no `max_drop` the aim is half a point, and the best try will do if its miss is within noise or unmeasured.
    With `prefer_speed` as well, layers are kept in float only if the miss is clear.
    """
    budget = DEFAULT_MAX_DROP if max_drop is None else max_drop
    on_progress(None, f"Calibrating on {len(images.calibrate)} images")
    with ThreadPoolExecutor(2) as pool:  # building or loading a graph is slow, and uses only one core
        frames = [frame for frame, _ in pool.map(partial(read_frame, spec=model.spec), images.calibrate)]
        fp32 = pool.submit(fastest_cpu_runner, model)
        options = calibrate(model, frames, dialect)
        on_progress(None, "Choosing ranges by their effect")
        # The channels were evened out on the first frames, so the last ones are a fairer test.
        error_of = _OutputError(model, frames[-_IMAGES_FOR_RANGES:])
        errors = {rule: pool.submit(error_of, each.plan(model, dialect).graph) for rule, each in options.items()}
        measuring = pool.submit(AccuracyCheck, fp32.result(), images, budget)
        best, *others = sorted(errors, key=lambda rule: errors[rule].result())
        best_runner = _int8_runner(options[best], model, dialect)
    measure = measuring.result()
    within_noise: list[tuple[Calibration, Int8Check]] = []

    def tries() -> Iterator[tuple[str, Calibration, tuple[str, ...]]]:
        yield best, options[best], ()
        if within_noise:  # a float layer can cost a quarter of the speed, and other ranges cost none
            yield from ((rule, options[rule], ()) for rule in others)
        is_close = any(prefer_speed or (check.drop or 0) <= 2 * DEFAULT_MAX_DROP for _, check in within_noise)
        if max_drop is None and is_close:
            return  # more tries would mostly find a lucky one, and make it slower
        yield from ((best, *each) for each in _with_more_in_float(model, options[best], dialect, frames, on_progress))

    def finished(calibration: Calibration, check: Int8Check) -> tuple[Calibration, Int8Check]:
        """Let the engine skip the padding around a picture, if that leaves the verdict as good as it is."""
        if not (dialect.for_cpu and batch == 1 and (crops := _possible_crops(model, images))):
            return calibration, check
        on_progress(None, "Checking whether the padding can be skipped")
        cropping = replace(calibration, crops=crops)
        runner = _int8_runner(cropping, model, dialect)
        if runner.skips_padding and (again := measure(runner)).verdict in ("met", check.verdict):
            return cropping, again.replace(range_rule=check.range_rule, kept_in_float=check.kept_in_float)
        return calibration, check

    for rule, calibration, in_float in tries():
        on_progress(None, f"Checking on {len(images.check)} other images, with {len(in_float)} more layers in float")
        runner = best_runner if calibration is options[best] else _int8_runner(calibration, model, dialect)
        check = measure(runner).replace(range_rule=rule, kept_in_float=in_float)
        if check.verdict == "unmeasured" and max_drop is not None:
            raise CheckFailedError(f"--max-drop cannot be checked: {check}", "Give --calib more images.")
        if check.verdict in ("met", "unmeasured"):
            return finished(calibration, check)
        if check.verdict == "within noise":
            within_noise.append((calibration, check))
    closest = min(within_noise, key=lambda each: each[1].drop or 0, default=(calibration, check))
    if not within_noise or max_drop is not None:
        raise CheckFailedError(f"{model.source} cannot keep its accuracy in INT8: {closest[1]}", _ADVICE)
    log.warning("The drop is over the budget, but by less than these images can tell. More of them would settle it.")
    return finished(*closest)


def calibrate(model: OnnxModel, frames: Sequence[np.ndarray], dialect: Dialect) -> dict[str, Calibration]:
    """Even out and measure the model's activations, and give a calibration for each rule of choosing ranges."""
    gains = choose_gains(model, frames)
    model = equalised(model, gains)
    layers = layers_for(model, dialect)
    measured = measure_activations(model, tensors_of(layers), frames)
    # Pixels are already 8 bits.
    pixels = {name: measured[name].extremes for layer in layers if layer.reads_pixels for name in layer.inputs}
    exact = {name: (0.0, 255.0) for name, (low, high) in pixels.items() if low == 0 and high > 8}
    means = {name: each.channel_means for name, each in measured.items()}
    rules = candidate_ranges(measured, dialect.levels)
    return {rule: Calibration(ranges | exact, means, gains=gains) for rule, ranges in rules.items()}


def _int8_runner(calibration: Calibration, model: OnnxModel, dialect: Dialect) -> Runner:
    graph = calibration.plan(model, dialect).graph
    return fastest_cpu_runner(graph) if dialect.for_cpu else reference_runner(graph)


def _possible_crops(model: OnnxModel, images: CalibrationSet) -> tuple[tuple[int, int], ...]:
    """The smaller inputs that the graph can take. None, unless most of the check images would put them to the test."""
    spec, crops = model.spec, []
    for size_wh in usual_crops(spec.resize, spec.input_wh):
        with suppress(ValueError):
            crops.append(cropped(model, size_wh).spec.input_wh)
    filled = (placement(spec.resize, spec.input_wh, read_size(path))[2:] for path in images.check)
    tested = crops and np.mean([np.less_equal(size_wh, crops).all(axis=1).any() for size_wh in filled]) >= 0.5
    return tuple(crops) if tested else ()


def _with_more_in_float(
    model: OnnxModel, calibration: Calibration, dialect: Dialect, frames: Sequence[np.ndarray], on_progress: OnProgress
) -> Iterator[tuple[Calibration, tuple[str, ...]]]:
    """Yield calibrations that keep more and more of the most sensitive layers in float, with those layers' names."""
    error_of, errors = _OutputError(model, frames[:_IMAGES_FOR_RANKING]), {}
    convs = [layer for layer in layers_for(model, dialect) if layer.node.op_type == "Conv"]
    for done, layer in enumerate(convs):
        on_progress(done / len(convs), "Ranking layers by sensitivity")
        errors[layer.output] = error_of(calibration.plan(model, dialect, layer.output).graph)
    ranked = sorted(convs, key=lambda layer: -errors[layer.output])
    for worst in (ranked[:count] for count in _IN_FLOAT if count <= len(convs) / 2):
        outputs, names = zip(*((layer.output, layer.node.name) for layer in worst), strict=True)
        yield replace(calibration, in_float=outputs), names


class _OutputError:
    """How far FP32's best candidates move, in score and in place. Unlike mAP it is smooth, so few images will do."""

    def __init__(self, model: OnnxModel, frames: Sequence[np.ndarray]) -> None:
        self._frames = frames
        self._expected = list(map(reference_runner(model).run, self._frames))

    def __call__(self, graph: OnnxModel) -> float:
        total = 0.0
        for expected, actual in zip(self._expected, map(reference_runner(graph).run, self._frames), strict=True):
            xyxy, scores, class_ids = (column[:_CANDIDATES_COMPARED] for column in expected)
            overlaps = boxes.iou(xyxy, actual.xyxy) * (class_ids[:, None] == actual.class_ids)
            errors = (actual.scores - scores[:, None]) ** 2 + (scores[:, None] * (1 - overlaps)) ** 2
            total += errors.min(axis=1).sum()
        return total
