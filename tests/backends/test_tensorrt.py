"""The builder and the runner against a double of each TensorRT release."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from edgedet import Detector, EdgedetError, catalog, install
from edgedet.backends.onnxruntime import gpu, session
from edgedet.backends.tensorrt.plan import Plan, digest
from edgedet.backends.tensorrt.releases import import_tensorrt
from edgedet.backends.tensorrt.standalone.building import with_float_fallback
from edgedet.backends.tensorrt.standalone.layers import layer_facts, precision_of
from edgedet.backends.tensorrt.standalone.trtexec import TensorRTError
from edgedet.data.images import read_image
from edgedet.files import write_together
from edgedet.graph import structure
from edgedet.graph.decoding import HEAD_OUTPUTS
from edgedet.graph.shipped import load_shipped
from tests.doubles.board import Board
from tests.doubles.plans import read_plan
from tests.support import PHOTOS, assert_same_boxes

RELEASES = ["8.6", "10.3", "10.16", "11.4", "rtx-1.7"]
TYPED = ("11.4", "rtx-1.7")
CALIB = ["--calib", PHOTOS["cat"].parent]
TI = ("NVIDIA GeForce GTX 1080 Ti", "6.1")


@pytest.fixture
def build(cli, quick_onnx):
    def run(*flags):
        outcome = cli("build-engine", quick_onnx, "-o", "m.engine", *flags)
        assert outcome.status == 0, outcome.err
        settings, graph = read_plan(Path("m.engine").read_bytes())
        return SimpleNamespace(**settings, graph=onnx.load_model_from_string(graph), out=outcome.out, err=outcome.err)

    return run


@pytest.mark.parametrize("release", RELEASES)
def test_an_fp16_engine_finds_what_its_onnx_file_finds(with_gpu, build, quick_onnx, release):
    card = with_gpu(release)
    built = build("--fp16")
    assert built.flags == ([] if release in TYPED else ["fp16"]) and built.half
    assert built.workspace_mib == 2048
    assert "1 FP16, 1 FP32" in built.out and "On the GPU, against the ONNX file" in built.out
    if release not in TYPED:
        after_heads = built.graph.graph.node[
            max(map(len, (structure.ancestors(built.graph.graph, [name]) for name in HEAD_OUTPUTS))) :
        ]
        assert {
            node.name for node in after_heads if node.op_type in ("Exp", "Softmax") or node.output[0] == "boxes"
        } <= set(built.pinned)
        assert not any(name.startswith("backbone") for name in built.pinned)
    with Detector("m.engine") as detect:
        for photo in ("cat", "astronaut"):
            expected = Detector(quick_onnx, device="cpu")(PHOTOS[photo])[:1]  # another class may nearly tie with it
            assert_same_boxes(detect(PHOTOS[photo]).only(expected.labels[0])[:1], expected, pixels=1.5)
    assert (card.live, card.retained) == ({}, 0)


@pytest.mark.parametrize("release", ["10.3", "11.4"])
def test_int8_is_calibrated_outside_tensorrt_with_fp16_between_and_timed_against_it(with_gpu, build, release):
    with_gpu(release)
    built = build("--int8", *CALIB)
    assert built.quantised and built.half and built.ranges == 0
    assert built.graph.opset_import[0].version == (19 if release in TYPED else 13)
    assert "times as fast as FP16" in built.out and "1 INT8" in built.out
    assert Detector("m.engine")(PHOTOS["cat"]).labels[0] == "cat"


def test_the_1080_ti_is_told_what_helps_and_keeps_its_float_layers_in_fp32(with_gpu, build, cli, quick_onnx):
    with_gpu("8.6", *TI)
    assert "FP16 will not help" in build("--fp16", "--device", "1080ti").err
    built = build("--int8", *CALIB)
    assert built.flags == ["int8"] and "times as fast as FP32" in built.out
    assert built.timings.startswith("timed;")
    assert cli("build-engine", quick_onnx, "--device", "nano").refused("Jetson Nano", "1080 Ti", "--host")
    with_gpu("10.3", *TI)
    assert cli("build-engine", quick_onnx, "--device", "cuda").refused(*install.TENSORRT_FOR_PASCAL.splitlines())


def test_one_engine_serves_many_threads_and_allocates_once(with_gpu, build):
    card = with_gpu("10.3")
    build("--fp32")
    images = [read_image(path) for path in PHOTOS.values()] * 4
    detect = Detector("m.engine", score=0.05)
    expected, made, launches = list(map(detect, images)), card.made, card.graph_launches
    with ThreadPoolExecutor(4) as threads:
        for actual, alone in zip(threads.map(detect, images), expected, strict=True):
            np.testing.assert_array_equal(actual.xyxy, alone.xyxy)
    assert (card.made, card.graph_launches) == (made, launches + len(images))
    del detect
    gc.collect()
    assert (card.live, card.retained) == ({}, 0)


def test_a_batch_engine_keeps_its_images_apart_even_without_a_cuda_graph(with_gpu, build, quick_onnx):
    card = with_gpu("10.16")
    card.can_capture = False
    build("--fp32", "--batch", 3)
    photos = list(PHOTOS.values())
    for actual, photo in zip(Detector("m.engine", score=0.05).each(photos), photos, strict=True):
        assert_same_boxes(actual, Detector(quick_onnx, device="cpu", score=0.05)(photo))
    assert card.graph_launches == 0


@pytest.mark.parametrize("gain", [0.5, np.nan])
def test_an_engine_that_differs_on_the_gpu_is_not_written(with_gpu, cli, quick_onnx, gain):
    with_gpu("10.3").gain = gain
    assert cli("build-engine", quick_onnx, "-o", "m.engine").refused("the engine differs", "Nothing was written")
    assert not list(Path().glob("m.*"))


def test_a_foreign_or_corrupt_plan_is_refused_with_the_rebuild_command(with_gpu, build):
    with_gpu("10.3")
    build("--fp16")
    for other, words in (
        (["8.6"], "TensorRT 10.3.0, but this machine has TensorRT 8.6.1"),
        (["10.3", "Orin", "8.7"], r"SM 8.6.*Orin"),
    ):
        card = with_gpu(*other)
        with pytest.raises(EdgedetError, match=rf"(?s){words}.*edgedet build-engine '.*quick.onnx' --fp16"):
            Detector("m.engine")
        assert card.made == 0
    card, sidecar = with_gpu("10.3"), Plan.read(Path("m.engine")).sidecar
    write_together(Plan(b"junk", sidecar.replace(plan_sha256=digest(b"junk")), "").files(Path("m.engine")))
    with pytest.raises(EdgedetError, match="could not be loaded"):
        Detector("m.engine")
    assert (card.live, card.retained) == ({}, 0)


def test_running_an_engine_needs_neither_onnx_runtime_nor_numpys_old_names(with_gpu, build, monkeypatch):
    with_gpu("8.6")
    build("--fp32")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert not hasattr(sys.modules["tensorrt"], "nptype")
    assert Detector("m.engine")(PHOTOS["cat"]).labels[0] == "cat"


def test_a_parser_error_names_the_layer(with_gpu, cli, quick_onnx):
    with_gpu("10.3")
    proto = onnx.load(quick_onnx)
    (node,) = [node for node in proto.graph.node if node.op_type == "Exp"]
    node.op_type = "Det"
    onnx.save(proto, "odd.onnx")
    assert cli("build-engine", "odd.onnx", "--fp32").refused(f"its Det layer '{node.name}'", "No importer")
    with_gpu("8.6")
    assert cli("build-engine", "odd.onnx", "--fp32").refused(
        "TensorRT 8.6.1 cannot build", "newer TensorRT for the operator Det"
    )


def test_bench_on_a_desktop_gpu_has_cuda_events_and_nvml_energy(with_gpu, cli, quick_onnx, monkeypatch):
    import pynvml

    with_gpu("11.4")
    answers = {
        "PowerUsage": 150_000,
        "CurrentClocksThrottleReasons": 0x20,
        "Temperature": 83,
        "ClockInfo": 1500,
        "HandleByPciBusId": 1,
    }
    for name, answer in {
        "nvmlInit": 0,
        "nvmlShutdown": 0,
        **{f"nvmlDeviceGet{key}": value for key, value in answers.items()},
    }.items():
        monkeypatch.setattr(pynvml, name, lambda *_, answer=answer: answer)
    (result,) = cli("bench", quick_onnx, "--fp16", "--runs", 4, "--json").json["results"]
    assert (result["device"], result["backend"], result["precision"]) == ("cuda", "tensorrt", "fp16")
    assert 0 < result["gpu_ms"]["mean"] < result["latency_ms"]["mean"]
    assert (result["energy"]["watts"], result["energy"]["throttled"]) == (150, True)
    assert "throttled" in result["warnings"][-1]


def test_on_a_jetson_the_dla_lists_its_fallback_layers_and_bench_reads_tegrastats(
    with_gpu, build, cli, tmp_path, monkeypatch
):
    with_gpu("8.6", "Orin", "8.7")
    monkeypatch.setenv(
        "PATH", str(Board(tmp_path / "board").become("orin-nx", as_root=True).programs), prepend=os.pathsep
    )
    built = build("--int8", *CALIB, "--dla", 1, "--device", "jetson")
    assert built.dla == 1 and built.ranges > 50
    assert "QuantizeLinear" not in {node.op_type for node in built.graph.graph.node}
    assert "fall back to the GPU: tail" in built.out and "saves energy" in built.out
    (result,) = cli("bench", "m.engine", "--device", "jetson", "--runs", 4, "--json").json["results"]
    assert (result["dla_core"], result["energy"]["watts"], result["energy"]["power_mode"]) == (1, 6.708, "15W")
    assert "Orin NX" in result["hardware"] and list(result["stages_ms"]) == ["resize", "network", "nms"]


def test_the_demo_uses_the_gpu_where_there_is_one(with_gpu, monkeypatch, tmp_path):
    from edgedet.demo import run_demo

    with_gpu("10.3")
    results = run_demo(tmp_path, runs=2).report.results
    assert [(each.backend, each.precision) for each in results] == [("tensorrt", "fp16")] * 2


@pytest.mark.parametrize("backend", ["onnxruntime", "onnxruntime-tensorrt"])
def test_onnx_runtime_may_not_fall_back_to_the_cpu(no_gpu, with_gpu, quick_onnx, monkeypatch, backend):
    import onnxruntime

    card = with_gpu("10.3")
    # Listed as available, and unable to load: what a missing cuDNN looks like.
    monkeypatch.setattr("edgedet.backends.onnxruntime.gpu.has_cuda_provider", lambda: True)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    for device in ("cuda", None):
        with pytest.raises(EdgedetError, match=r"could not start.*would have used its CPUExecutionProvider"):
            Detector(quick_onnx, device=device, backend=backend)
    assert (card.live, card.retained) == ({}, 0)


def test_pytorch_may_not_fall_back_to_the_cpu(no_gpu, with_gpu, small_checkpoint):
    with_gpu("10.3")
    with pytest.raises(EdgedetError, match="PyTorch sees no CUDA GPU"):
        Detector(small_checkpoint, device="cuda", backend="pytorch")


def test_a_failed_import_explains_jetpacks_python(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(EdgedetError, match=r"(?s)system's Python only.*3\.6.*--host.*--system-site-packages"):
        import_tensorrt(is_jetson=True)
    with pytest.raises(EdgedetError, match=r"(?s)cudnn-cu12<9.*post1"):
        import_tensorrt(sm="6.1")


@pytest.mark.parametrize("release", ["8.6", "11.4"])
def test_layers_with_no_int8_kernel_are_kept_in_float_one_by_one(with_gpu, cli, release):
    model = catalog.shipped_weights()["edgedet-n-voc"]
    grouped = [node.name for node in load_shipped(model).proto.graph.node if node.name.startswith("shrink")]
    with_gpu(release).no_kernel_for = ",".join(grouped)
    outcome = cli("bench", "edgedet-n-voc", "--int8", "--runs", 1)
    assert outcome.status == 0 and len(grouped) == 2
    assert all(f"no INT8 kernel for {name}. Building again" in outcome.err for name in grouped)


def test_the_failed_layer_is_found_in_a_real_log(real_data):
    log = (real_data / "board-output/trtexec-8.6-depthwise-add-failure.txt").read_text()
    names = ["/model.10/attn/pe/conv/Conv", "/model.1/attn/pe/conv/Conv", "/model.10/attn/pe/conv", "model.10"]

    def build(graph):
        if graph[0] == 0:
            raise TensorRTError("It failed.", log)
        return graph

    forms = {name: (f"{place:02}", "ff") for place, name in enumerate(names)}
    assert with_float_fallback(build, b"\0\1\2\3", forms, print) == b"\xff\1\2\3"
    with pytest.raises(TensorRTError):
        with_float_fallback(build, b"\0", {names[1]: ("00", "ff")}, print)


def test_layer_formats_are_read_as_whole_words(real_data):
    inspected = (real_data / "board-output/trtexec-graph.head.json").read_text()
    assert set(layer_facts(inspected, on_dla=False)["layer_precisions"]) == {"int8"}
    for described in ("Row major linear UInt8 format", "UInt8", "BFloat16"):
        assert precision_of({"Inputs": [{"Format/Datatype": described}]}) == "other"


@pytest.mark.parametrize(
    ("machine", "python", "sm", "words"),
    [
        ("aarch64", 10, "8.7", "no onnxruntime-gpu"),
        ("x86_64", 10, "6.1", "]<1.27"),
        ("x86_64", 12, "8.6", "cuda,cudnn"),
    ],
)
def test_onnx_runtimes_gpu_package_is_advised_only_where_it_exists(monkeypatch, machine, python, sm, words):
    monkeypatch.setattr(gpu, "platform", SimpleNamespace(machine=lambda: machine))
    monkeypatch.setattr(gpu, "sys", SimpleNamespace(version_info=(3, python)))
    assert words in gpu.install_advice(sm)


@pytest.mark.parametrize(
    ("version", "aborts"), [("1.18.1", False), ("1.19.2", True), ("1.26.0", True), ("1.27.0", False)]
)
def test_an_onnx_runtime_that_would_abort_is_never_imported(monkeypatch, version, aborts):
    monkeypatch.setattr(session, "platform", SimpleNamespace(machine=lambda: "aarch64"))
    monkeypatch.setattr(session, "has_offline_cores", lambda: True)
    monkeypatch.setattr(session, "installed_packages", lambda: {"onnxruntime-gpu": version})
    with pytest.raises(EdgedetError, match="core is offline") if aborts else nullcontext():
        assert session.import_onnxruntime().InferenceSession


@pytest.mark.parametrize("device", ["jetson", "cuda", "orin-nano", "1080ti"])
def test_with_no_board_there_is_no_timing(no_gpu, cli, quick_onnx, device):
    outcome = cli("bench", quick_onnx, "--fp16", "--device", device)
    assert outcome.refused("--host") and outcome.out == ""


def test_the_double_refuses_what_its_release_lacks(with_gpu):
    with_gpu("11.4")
    trt = sys.modules["tensorrt"]
    config = trt.Builder(trt.Logger(trt.Logger.ERROR)).create_builder_config()
    with pytest.raises(AttributeError):
        config.max_workspace_size = 1
    with pytest.raises(AttributeError):
        config.set_flag(trt.BuilderFlag.FP16)
    with pytest.raises(TypeError):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, size=1)
    with pytest.raises(TypeError):
        config.set_flag(1)


def test_the_profile_gives_each_engine_layers_precision_and_rate(with_gpu, cli, quick_onnx):
    with_gpu("10.3")
    slowest, _ = cli("bench", quick_onnx, "--fp16", "--profile", "--runs", 2, "--json").json["results"][0]["layers"]
    assert (slowest["name"], slowest["precision"], slowest["share"]) == ("backbone.19", "fp16", 0.75)
    assert slowest["macs_per_s"] == pytest.approx(320 * 1280 * 6 * 5 / 0.003)
