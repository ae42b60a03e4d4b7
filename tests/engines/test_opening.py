"""Every interface opens the same engine: the fastest checked one for the machine."""

import hashlib
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from edgedet import Detector, EdgedetError, boxes, cache, catalog
from edgedet.backends.registry import int8_dialects
from edgedet.checkpoint import read_tensors
from edgedet.engines import building
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from edgedet.errors import CheckFailedError
from edgedet.graph.onnx_file import OnnxModel
from edgedet.quantise.calibration import read_calibration
from tests.doubles import toy_backend  # noqa: F401  (it registers itself)
from tests.doubles.board import Board
from tests.importing.graphs import Yolov8, write_graph
from tests.support import PHOTOS, assert_same_boxes, voc_xml, write

NANO = "edgedet-n-voc"


@pytest.fixture
def cats():
    write(Path("cats/cat.jpg"), PHOTOS["cat"].read_bytes())
    write(Path("cats/cat.xml"), voc_xml([("cat", 1, 1, 430, 300)]))
    return Path("cats")


@pytest.fixture
def builds(monkeypatch):
    """The precision of each engine that is built."""
    built, build = [], building.build

    def counted(*arguments):
        result = build(*arguments)
        built.append(result.engine.spec.precision)
        return result

    monkeypatch.setattr(building, "build", counted)
    return built


def what_each_runs(cli, model, data, *flags, **options):
    with Detector(model, **options) as detect:
        backend, precision = detect.backend.name, detect.precision
    predicted = cli("predict", model, PHOTOS["cat"], *flags)
    assert f"{precision.upper()} at" in predicted.err and backend in predicted.err
    scored = cli("eval", model, "--data", data, *flags, "--json").json
    (timed,) = cli("bench", model, "--runs", 2, *flags, "--json").json["results"]
    return {(backend, precision), *((each["backend"], each["precision"]) for each in (scored, timed))}


def test_on_a_cpu_shipped_weights_run_in_int8_built_once(no_gpu, cli, cats, empty_cache, builds):
    ((_, precision),) = what_each_runs(cli, NANO, cats)
    assert builds == [precision] == ["int8"]
    (cached,) = empty_cache.glob("engines/*.onnx")
    assert build_engine(NANO, BuildRequest("INT8", "cpu")).path.read_bytes() == cached.read_bytes()
    assert any("Quantize" in node.op_type for node in OnnxModel.read(cached).proto.graph.node)
    assert Detector(NANO, precision="fp32").precision == "fp32"


@pytest.mark.parametrize(
    ("gpu", "precision"), [(["10.3"], "fp16"), (["8.6", "NVIDIA GeForce GTX 1080 Ti", "6.1"], "int8")]
)
def test_with_tensorrt_every_interface_uses_it(cli, cats, with_gpu, builds, gpu, precision):
    with_gpu(*gpu)
    assert what_each_runs(cli, NANO, cats) == {("tensorrt", precision)}
    assert builds == [precision]


def test_a_backend_is_one_file(cli, cats):
    write_graph(Yolov8, "yolo.onnx")
    model = cli("import", "yolo.onnx", "--classes", "cat,dog,hen", "--json").json["path"]
    assert what_each_runs(cli, model, cats, "--backend", "toy", backend="toy") == {("toy", "fp32")}
    assert_same_boxes(*(Detector(model, backend=name)(PHOTOS["cat"])[:3] for name in ("toy", "onnxruntime")))


def test_a_checkpoint_is_exported_once_and_again_when_it_or_our_code_changes(
    small_checkpoint, empty_cache, builds, monkeypatch
):
    assert [Detector(small_checkpoint, device="cpu").backend.name != "pytorch" for _ in range(2)] == [True] * 2
    assert len(builds) == 1
    (engine,), (runner,) = (empty_cache.glob(f"engines/*.{suffix}") for suffix in ("onnx", "runner"))
    engine.write_bytes(engine.read_bytes()[:1000])
    runner.write_bytes(runner.read_bytes()[:-5000] + bytes(5000))
    Detector(small_checkpoint, device="cpu")
    assert len(builds) == 2
    monkeypatch.setattr(cache, "_own_code", lambda: b"edited")
    Detector(small_checkpoint, device="cpu")
    changed = write(Path(small_checkpoint.name), small_checkpoint.read_bytes().replace(b"green", b"brown"))
    assert Detector(changed, device="cpu").classes == ("red", "brown") and len(builds) == 4


def test_the_cache_drops_what_was_least_recently_used(empty_cache, monkeypatch):
    old, recent = (write(empty_cache / "engines" / name, bytes(2_000_000)) for name in ("old.onnx", "recent.onnx"))
    os.utime(old, (0, 0))
    monkeypatch.setattr(cache, "LARGEST_CACHE_MB", 5)
    cache.store({cache.path_of("new.onnx"): bytes(2_000_000)})
    assert set(recent.parent.iterdir()) == {cache.path_of("new.onnx"), recent}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO is installed on x86-64 only")
def test_a_second_start_finds_the_same_and_imports_nothing_that_builds(empty_cache):
    first = Detector(NANO, device="cpu")(PHOTOS["cat"])
    script = (
        "import sys; from edgedet import Detector; detect = Detector(sys.argv[1], device='cpu');"
        "print(*{str(each.to_dict()) for each in (detect(sys.argv[2]), *detect([sys.argv[2]] * 50))});"
        "assert not {'onnx', 'onnxruntime', 'torch', 'av'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, NANO, PHOTOS["cat"]], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{first.to_dict()}\n"), done.stderr


def test_a_home_that_cannot_be_written_still_works(empty_cache, caplog):
    write(empty_cache, "a file where the folder should be")
    detect = Detector(NANO, device="cpu")
    assert (detect.precision, detect(PHOTOS["cat"]).labels[0]) == ("int8", "cat")
    assert "built on every start" in caplog.text


def test_an_engine_runs_as_it_is_and_refuses_to_be_something_else(with_gpu):
    engine = build_engine(NANO, BuildRequest(device="cpu")).path
    with_gpu("10.3")
    assert (Detector(engine).precision, Detector(engine).backend.gpu) == ("int8", None)
    for options in ({"precision": "fp32"}, {"device": "cuda"}, {"size": 640}):
        with pytest.raises(EdgedetError, match=engine.name):
            Detector(engine, **options)


def test_a_gpu_without_tensorrt_is_not_passed_over_in_silence(with_gpu, quick_onnx, monkeypatch, caplog):
    with_gpu("10.3", "Tesla V100", "7.0")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert Detector(quick_onnx, device="cpu").backend.gpu is None and not caplog.text
    assert Detector(quick_onnx).backend.gpu is None
    assert "Using the CPU, because the Tesla V100" in caplog.text and "TensorRT cannot be imported" in caplog.text
    with pytest.raises(EdgedetError, match="TensorRT cannot be imported"):
        Detector(quick_onnx, device="cuda")


def test_a_jetson_whose_python_lacks_tensorrt_says_so(no_gpu, quick_onnx, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(Board(tmp_path / "board").become("orin-nx").programs), prepend=os.pathsep)
    assert Detector(quick_onnx).backend.gpu is None
    assert "Orin NX" in caplog.text and "--system-site-packages" in caplog.text


def test_a_broken_driver_is_named(no_gpu, quick_onnx, tmp_path, monkeypatch, caplog):
    write(tmp_path / "nvidia-smi", "#!/bin/sh\necho Driver/library version mismatch; exit 18").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert Detector(quick_onnx).backend.gpu is None and "version mismatch" in caplog.text


def test_a_default_precision_that_fails_its_check_gives_way_to_fp32(with_gpu, quick_onnx, monkeypatch, caplog):
    def overflow(*_):
        raise CheckFailedError("It overflows")

    with_gpu("10.3")
    monkeypatch.setattr(building, "check_fp16", overflow)
    assert Detector(quick_onnx).precision == "fp32" and "FP16 fails its check" in caplog.text
    with pytest.raises(CheckFailedError):
        Detector(quick_onnx, precision="fp16")


@pytest.mark.parametrize("weights", catalog.shipped_weights().values(), ids=catalog.shipped_weights())
def test_shipped_weights_carry_a_current_calibration_for_every_dialect(weights):
    path = weights.with_suffix(".calibration")
    assert read_tensors(path)[1]["checkpoint_sha256"] == hashlib.sha256(weights.read_bytes()).hexdigest()
    for dialect in int8_dialects():
        _, check = read_calibration(path, dialect)
        assert check.measure == "labels" and check.drop <= 0.5


def test_trained_weights_run_at_another_size():
    usual, larger = (Detector(NANO, size=size, device="cpu") for size in (None, "416x384"))
    assert (larger.spec.input_wh, larger.spec.trained, larger.precision) == ((416, 384), True, "int8")
    first, second = (detect(PHOTOS["cameraman"]).only("person").xyxy[:1] for detect in (usual, larger))
    assert boxes.iou(first, second) > 0.8


def test_a_built_int8_engine_is_left_compiled_for_its_first_use(no_gpu, empty_cache, monkeypatch):
    path = build_engine(NANO, BuildRequest("int8", "cpu")).path
    monkeypatch.setattr("edgedet.backends.openvino.runner.compile_graph", lambda *_: pytest.fail("it was compiled"))
    assert Detector(path)(PHOTOS["cat"]).labels[0] == "cat"
