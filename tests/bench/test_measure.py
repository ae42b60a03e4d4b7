import itertools

import numpy as np
import pytest

from edgedet.backends.base import Runner
from edgedet.bench import measure
from edgedet.inference import timing
from edgedet.inference.pipeline import Pipeline
from tests.support import PHOTOS, SHIPPED, blank, small_spec


def test_the_report_leads_with_the_whole_frame_and_says_what_it_leaves_out(cli):
    (result,) = cli("bench", SHIPPED, "--runs", 5, "--device", "cpu", "--json").json["results"]
    whole = result["latency_ms"]
    assert list(result["stages_ms"]) == ["resize", "network", "nms"]
    assert whole["mean"] == pytest.approx(sum(stage["mean"] for stage in result["stages_ms"].values()), abs=0.01)
    assert result["fps"] == pytest.approx(1000 / whole["mean"], abs=0.02)
    assert 0 < whole["p50"] <= whole["p90"] <= whole["p99"]
    assert "not capture, decoding" in result["timed"]
    assert (result["device"], result["precision"], result["parameters"]) == ("cpu", "int8", 7_392_446)
    assert (result["paper"]["ms"], result["paper"]["hardware"]) == (10.7, "GTX 1080 Ti")


def test_warm_up_is_left_out(monkeypatch):
    class SlowAtFirst(Runner):
        spec, now, costs = small_spec(), 0.0, itertools.chain([5.0, 1.0], itertools.repeat(0.002))

        def execute(self, inputs):
            self.now += next(self.costs)
            return {"boxes": np.zeros((1, 1, 4)), "scores": np.zeros((1, 1)), "class_ids": np.zeros((1, 1))}

    backend = SlowAtFirst()
    monkeypatch.setattr(timing.time, "perf_counter", lambda: backend.now)
    (times,) = timing.time_in_turns([timing.frame_timer(backend, Pipeline(backend).detect, [blank()])], 30)
    np.testing.assert_allclose(times.stages_ms, [[0, 2, 0]] * 30, atol=1e-6)


def test_bench_builds_what_is_missing_and_keys_it_by_the_calibration_images(
    cli, small_checkpoint, squares, empty_cache
):
    for calib, engines in ((squares, 1), (squares, 1), (PHOTOS["cat"].parent, 2)):
        shown = cli("bench", small_checkpoint, "--int8", "--calib", calib, "--runs", 2, "--device", "cpu")
        assert "INT8" in shown.out and "UNTRAINED" in shown.out
        assert len(list(empty_cache.rglob("*.onnx"))) == engines


@pytest.mark.load_cost
@pytest.mark.parametrize("backend", ["onnxruntime", None])
@pytest.mark.parametrize("flags", [[], ["--int8"]], ids=["fp32", "int8"])
def test_the_profile_credits_each_layer_with_its_work(cli, small_checkpoint, backend, flags):
    chosen = ["--backend", backend] if backend else []
    (result,) = cli(
        "bench", small_checkpoint, *flags, *chosen, "--device", "cpu", "--profile", "--runs", 3, "--json"
    ).json["results"]
    layers = result["layers"]
    assert [each["ms"] for each in layers] == sorted((each["ms"] for each in layers), reverse=True)
    assert sum(each["macs"] for each in layers) == pytest.approx(result["macs"], rel=0.02)
    largest = max(layers, key=lambda each: each["macs"])
    assert (largest["name"], largest["precision"]) == ("backbone.19", result["precision"])
    assert largest["macs_per_s"] > 0 and result["load_ms"] > 0 and 30 < result["peak_memory_mb"] < 1000


def test_a_batch_is_reported_per_batch_and_per_image(cli, small_checkpoint):
    (result,) = cli("bench", small_checkpoint, "--batch", 4, "--device", "cpu", "--runs", 3, "--json").json["results"]
    assert (result["batch"], result["fps"]) == (4, pytest.approx(4000 / result["latency_ms"]["mean"], rel=0.01))


def test_a_noisy_run_is_flagged():
    assert "noisy" in measure._warnings(np.tile([5.0, 5, 5, 9], 25), None)[0]
