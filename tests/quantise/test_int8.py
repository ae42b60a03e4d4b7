import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.backends.onnxruntime.session import open_session
from edgedet.backends.registry import reference_runner
from edgedet.data.dataset import FoundImage, LabelledBox, Sample
from edgedet.detections import Detections
from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.int8_layers import find_layers, tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.resize import read_frames
from edgedet.metrics.bootstrap import paired_drop
from edgedet.metrics.voc import voc_ap
from edgedet.quantise import accuracy_check, int8
from edgedet.quantise.accuracy_check import AccuracyCheck
from edgedet.quantise.calibration_set import CalibrationSet, read_calibration_set
from edgedet.quantise.ranges import candidate_ranges, measure_activations
from edgedet.quantise.weights import round_weights
from tests.support import PHOTOS, write

PHOTO_PATHS = list(PHOTOS.values())
CPU = cpu_dialect(seven_bits=False)


@pytest.fixture(scope="module")
def model(quick_onnx):
    return OnnxModel.read(quick_onnx)


@pytest.fixture(scope="module")
def voc(real_data):
    images = read_calibration_set(real_data / "voc2007-320", trained=True)
    return CalibrationSet(images.calibrate[:32], images.check[:80], images.labels[:80])


def test_rounding_weights_together_beats_rounding_each_alone(model):
    stem = find_layers(model)[0]
    frames = list(read_frames(PHOTO_PATHS, model.spec))
    means = {name: each.channel_means for name, each in measure_activations(model, stem.inputs, frames).items()}
    rounded = round_weights(model, [stem], means, CPU.largest_weight)
    exact, together = (structure.constants(each.proto.graph)[stem.node.input[1]] for each in (model, rounded))
    alive = np.abs(exact).max(axis=(1, 2, 3)) > 1e-9
    exact, together = exact[alive], together[alive]
    step = np.abs(exact).max(axis=(1, 2, 3), keepdims=True) / 127
    np.testing.assert_allclose(together / step, np.round(together / step), atol=1e-3)
    np.testing.assert_allclose(np.abs(together / step).max(axis=(1, 2, 3)), 127, atol=1e-3)
    patches = np.lib.stride_tricks.sliding_window_view(frames[0][0], (3, 3), axis=(0, 1)).reshape(-1, 27)

    def error(weights):
        return (patches @ (weights - exact).reshape(-1, 27).T).var(axis=0).sum()

    assert error(together) < error(np.round(exact / step) * step) / 3


def test_the_measured_ranges_are_those_of_the_real_activations(model):
    name = next(layer.output for layer in find_layers(model)[5:] if not layer.activation)
    runner = reference_runner(model.with_proto(structure.with_outputs(model.proto, [name])))
    frames = list(read_frames(PHOTO_PATHS, model.spec))
    real = np.concatenate([runner.execute({"image": each})[name] for each in frames])
    seen = measure_activations(model, [name], frames)[name]
    np.testing.assert_allclose(seen.extremes, [real.min(), real.max()], rtol=1e-4)
    np.testing.assert_allclose(seen.channel_means, real.mean(axis=(0, 2, 3)), atol=1e-3)
    quantiles = seen.centres[np.searchsorted(seen.counts.cumsum() / seen.counts.sum(), [0.05, 0.95])]
    np.testing.assert_allclose(quantiles, np.quantile(real, [0.05, 0.95]), rtol=0.03)
    for ranges in candidate_ranges({name: seen}, 255).values():
        assert seen.extremes[0] <= ranges[name][0] < quantiles[0] < quantiles[1] < ranges[name][1] <= seen.extremes[1]


def test_measuring_keeps_no_activations(model):
    tensors, frames = tensors_of(find_layers(model)), list(read_frames(PHOTO_PATHS, model.spec))

    def peak(count):
        tracemalloc.start()
        measure_activations(model, tensors, frames * count)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(10) < 1.05 * peak(1)


def with_an_outlier(model, layer_name):
    """One channel of a layer's output is made huge, and ignored by its reader: the same in FP32, and ruin in INT8."""
    values, nodes = structure.constants(model.proto.graph), {node.name: node for node in model.proto.graph.node}
    writer = nodes[layer_name]
    (reader,) = structure.consumers(nodes.values())[writer.output[0]]
    bias, weight = values[writer.input[2]].copy(), values[reader.input[1]].copy()
    shift = np.float32(2e4)
    bias[0] += shift
    values |= {writer.input[2]: bias, reader.input[2]: values[reader.input[2]] - weight[:, 0, 0, 0] * shift}
    return model.with_proto(structure.rebuilt(model.proto, nodes.values(), values)), {
        writer.name,
        reader.name,
    }


def test_only_the_layers_that_need_it_stay_in_float(model, voc, monkeypatch):
    monkeypatch.setattr(int8, "choose_gains", lambda *_: {})  # they would remove the outlier
    hurt, culprits = with_an_outlier(model, "backbone.18.project")
    _, check = int8.quantise(hurt, voc, CPU, max_drop=3)
    assert set(check.kept_in_float) == culprits
    assert check.measure == "labels" and check.drop_interval[0] <= check.drop <= 3


def test_a_miss_within_noise_tries_other_ranges_before_any_layer_goes_to_float(model, monkeypatch):
    verdicts, measure = iter(["within noise", "met"]), AccuracyCheck.__call__
    monkeypatch.setattr(AccuracyCheck, "__call__", lambda *given: measure(*given).replace(verdict=next(verdicts)))
    _, check = int8.quantise(model, CalibrationSet(PHOTO_PATHS, PHOTO_PATHS), CPU)
    assert (check.verdict, check.kept_in_float) == ("met", ())


@pytest.fixture
def with_drops(monkeypatch):
    """Makes each try lose the next of these numbers of points, all within noise, and tries no float layers."""

    def install(*drops):
        waiting, measure = iter(drops), AccuracyCheck.__call__
        monkeypatch.setattr(int8, "_with_more_in_float", lambda *_: ())
        monkeypatch.setattr(
            AccuracyCheck,
            "__call__",
            lambda *given: measure(*given).replace(verdict="within noise", drop=next(waiting)),
        )

    return install


def test_by_default_the_best_try_within_noise_is_kept(model, with_drops):
    with_drops(0.9, 0.6, 0.8)
    _, check = int8.quantise(model, CalibrationSet(PHOTO_PATHS, PHOTO_PATHS), CPU)
    assert (check.verdict, check.drop) == ("within noise", 0.6)


def test_when_speed_is_preferred_noise_puts_no_layer_in_float(model, with_drops, monkeypatch):
    with_drops(1.9, 1.6, 1.8)
    monkeypatch.delattr(int8, "_with_more_in_float")
    _, check = int8.quantise(model, CalibrationSet(PHOTO_PATHS, PHOTO_PATHS), CPU, prefer_speed=True)
    assert (check.drop, check.kept_in_float) == (1.6, ())


def test_a_max_drop_that_was_given_is_a_limit(model, with_drops):
    with_drops(0.9, 0.6, 0.8)
    with pytest.raises(CheckFailedError, match="cannot keep its accuracy"):
        int8.quantise(model, CalibrationSet(PHOTO_PATHS, PHOTO_PATHS), CPU, max_drop=0.5)


def test_too_few_images_leave_the_drop_unmeasured_which_no_limit_accepts(cli, quick_onnx):
    build = ("build-engine", quick_onnx, "--int8", "--calib", PHOTOS["cat"].parent, "--device", "cpu", "-o", "m.onnx")
    assert cli(*build, "--max-drop", 5).refused("--max-drop cannot be checked") and not Path("m.onnx").exists()
    check = cli(*build, "--json").json["check"]
    assert (check["verdict"], check["drop"]) == ("unmeasured", None)


def test_onnx_runtime_leaves_a_float_layer_between_int8_ones_in_float():
    proto = onnx.parser.parse_model("""
        <ir_version: 7, opset_import: ["" : 13]>
        between (float[1, 1, 1, 1] x) => (float[1, 2, 1, 1] y)
        <float one = {1}, uint8 zero = {0}, float[2, 1, 1, 1] w = {100, 0.012}, float[2] b = {0, 0}> {
            bytes = QuantizeLinear(x, one, zero)
            read = DequantizeLinear(bytes, one, zero)
            sums = Conv(read, w, b)
            rounded = QuantizeLinear(sums, one, zero)
            y = DequantizeLinear(rounded, one, zero)
        }""")
    (y,) = open_session(proto, "between").run(None, {"x": np.full((1, 1, 1, 1), 250, np.float32)})
    assert y.ravel().tolist() == [255, 3]


def test_a_budget_that_clearly_cannot_be_met_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "_with_more_in_float", lambda *_: ())
    black = write(tmp_path / "black.png", np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(CheckFailedError, match=r"cannot keep its accuracy.*Calibrate on more images"):
        int8.quantise(model, CalibrationSet([black], PHOTO_PATHS), CPU)


class Altered(OnnxRuntimeRunner):
    def __init__(self, model, change):
        super().__init__(model)
        self._change = change

    def candidates(self, pixels, min_score):
        return list(map(self._change, super().candidates(pixels, min_score)))


@pytest.mark.parametrize("labelled", [True, False])
def test_shrunken_scores_are_refused_though_map_holds(model, voc, labelled):
    measure = AccuracyCheck(OnnxRuntimeRunner(model), voc if labelled else replace(voc, labels=()), 0.5)
    same = measure(OnnxRuntimeRunner(model))
    assert (same.verdict, same.drop, same.recall_at_threshold) == ("met", 0, 1)
    assert same.measure == ("labels" if labelled else "FP32's detections")
    shrunken = measure(Altered(model, lambda found: found._replace(scores=found.scores * 0.85)))
    assert shrunken.verdict == "missed" and abs(shrunken.drop) < 0.2


def test_the_check_decodes_again_only_the_images_that_it_had_no_room_to_keep(model, monkeypatch):
    decoded, read = [], accuracy_check.read_frame
    monkeypatch.setattr(accuracy_check, "read_frame", lambda path, spec: decoded.append(path) or read(path, spec))
    monkeypatch.setattr(accuracy_check, "_MOST_CACHED_BYTES", 1)  # full after the first
    check = AccuracyCheck(OnnxRuntimeRunner(model), CalibrationSet(PHOTO_PATHS, PHOTO_PATHS), 0.5)(
        OnnxRuntimeRunner(model)
    )
    assert sorted(decoded) == sorted([*PHOTO_PATHS, *PHOTO_PATHS[1:]])
    assert (check.images, check.lost) == (len(PHOTO_PATHS), 0)


def hits_and_misses(hit):
    """One object in each image, found or not."""
    box, classes = np.array([[0.0, 0, 9, 9]]), ("thing",)
    samples = [Sample.of(str(n), None, FoundImage(None, None), [LabelledBox("thing", box[0])]) for n in range(len(hit))]
    scores = np.random.default_rng(1).random(len(hit))
    return samples, [
        Detections(box + 50 * (not each), scores[n : n + 1], np.zeros(1, int), classes) for n, each in enumerate(hit)
    ]


@pytest.mark.parametrize(("lost", "is_clear"), [(1, False), (30, True)])
def test_the_interval_tells_a_clear_drop_from_noise(lost, is_clear):
    (samples, before), (_, after) = (
        hits_and_misses([True] * 100),
        hits_and_misses([False] * lost + [True] * (100 - lost)),
    )
    base, drop, low, high = paired_drop(samples, before, after)
    assert (base, drop) == (
        pytest.approx(1),
        pytest.approx(1 - voc_ap(samples, after, ("thing",), eleven_point=False)["thing"]),
    )
    assert low <= drop <= high and (low > 0.005) is is_clear
