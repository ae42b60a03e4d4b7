"""--host against a real OpenSSH server on loopback, with a trtexec double for each release."""

import json
import os
import signal
from pathlib import Path

import onnx
import pytest

from edgedet import EdgedetError, install
from edgedet.backends.tensorrt.plan import Plan
from edgedet.devices.ssh import SshShell
from edgedet.devices.times import WHOLE_FRAME
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from tests.doubles.board import BOARDS, SYSFS_MHZ
from tests.doubles.plans import VERSIONS, read_plan
from tests.support import PHOTOS

OUTPUT = Path("a 'quoted' $(name); x.engine")


@pytest.mark.parametrize("name", BOARDS)
def test_every_jetpack_builds_checks_and_times_with_one_login_each(cli, board, quick_onnx, name):
    model_name, _, _, sm, release = BOARDS[name]
    board.become(name)
    built = cli("build-engine", quick_onnx, "--fp16", "--device", name, "--host", "board", "-o", OUTPUT, "--json").json
    engine = Plan.read(OUTPUT)
    settings, _ = read_plan(engine.content)
    assert "detections agree" in built["checked_on_gpu"] and built["layer_precisions"] == {"fp16": 1, "fp32": 1}
    assert (engine.sidecar.runtime_version, engine.sidecar.sm, settings["workspace_mib"]) == (
        VERSIONS[release],
        sm,
        1000,
    )
    # Decoding is never in FP16: the graph's types say so, or its layers are pinned, or the host does it.
    assert [release == "11.4", bool(settings["pinned"]), bool(engine.sidecar.host_anchors)].count(True) == 1

    (result,) = cli("bench", OUTPUT, "--device", "jetson", "--host", "board", "--runs", 30, "--json").json["results"]
    assert (result["latency_ms"]["p99"], result["runs"], result["fps"]) == (5, 30, 200)
    assert list(result["stages_ms"]) == ["copy_in", "network", "copy_out"] and "NOT resize, NMS" in result["timed"]
    assert (result["hardware"], result["host"], result["backend"]) == (model_name, "board", "trtexec")
    energy = result["energy"]
    watts = {"nano": 0.933, "xavier-nx": 6.928, "orin-nx": None, "orin-nano": 4.824, "agx-orin": 13.907}.get(
        name, 19.78
    )
    assert (energy["watts"], energy["millijoules_per_image"]) == (watts, watts and pytest.approx(4 * watts))
    assert (energy["gpu_mhz"], energy["power_mode"]) == (SYSFS_MHZ, "15W") and not energy["throttled"]
    assert "NumPy and OpenCV" in result["warnings"][0]
    assert any("only to root" in each for each in result["warnings"]) is (watts is None)
    assert board.logins() == 2


@pytest.mark.parametrize(("name", "can_import"), [("nano", True), ("orin-nano", False)])
def test_with_numpy_and_opencv_the_board_times_whole_frames(cli, board, quick_onnx, tensorrt_api, name, can_import):
    board.become(name, as_root=True).with_tensorrt_in_python(tensorrt_api if can_import else None)
    (result,) = cli("bench", quick_onnx, "--host", "board", "--batch", 2, "--runs", 3, "--json").json["results"]
    stages = result["stages_ms"]
    assert list(stages) == ["resize", "network", "nms"] and result["runs"] == 3 and result["energy"]["watts"]
    assert result["latency_ms"]["mean"] == pytest.approx(sum(each["mean"] for each in stages.values()), abs=0.001)
    if can_import:
        assert (result["backend"], result["timed"], result["energy"]["gpu_mhz"]) == ("tensorrt", WHOLE_FRAME, 76)
    else:
        assert (result["backend"], stages["network"]["p50"]) == ("trtexec", 5) and "plus the network" in result["timed"]
        assert install.DLA_COMPILER in result["warnings"][0]


def test_a_cpu_board_is_measured_by_its_own_edgedet(cli, board, quick_onnx):
    bench = ("bench", quick_onnx, "--host", "board", "--device", "cpu", "--runs", 3)
    assert cli(*bench).refused("no edgedet on board", "pip install .")
    board.become("orin-nano")
    photos = PHOTOS["cat"].parent
    (result,) = cli(*bench, "--int8", "--calib", photos, "--images", photos, "--json").json["results"]
    assert (result["model"], result["host"], result["device"]) == (str(quick_onnx), "board", "cpu")
    assert (result["precision"], result["runs"], result["timed"]) == ("int8", 3, WHOLE_FRAME)
    assert result["images"] == f"4 images from {photos}"
    assert cli(*bench, "--fp16").refused("edgedet on board", "FP16 and the DLA are for GPUs")


def test_a_layer_with_no_int8_kernel_is_kept_in_float(board, quick_onnx, caplog):
    board.become("xavier-nx", "layers:backbone.19")
    request = BuildRequest("int8", calib=PHOTOS["cat"].parent, host="board")
    assert "detections agree" in build_engine(quick_onnx, request, OUTPUT, compare=False).checked_on_gpu
    assert caplog.text.count("no INT8 kernel for backbone.19. Building again") == 1


def test_trtexec_8_2_is_given_an_input_whose_name_has_a_colon(cli, board):
    tensors = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 3, 32, 32]) for name in ("in:0", "y")
    ]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Exp", ["in:0"], ["y"])], "g", tensors[:1], tensors[1:])
    onnx.save(onnx.helper.make_model(graph, ir_version=7, opset_imports=[onnx.helper.make_opsetid("", 13)]), "tf.onnx")
    board.become("nano")
    built = cli("build-engine", "tf.onnx", "--fp32", "--host", "board", "--json").json
    assert "differ by 0.00%" in built["checked_on_gpu"]


def test_trtexec_10_is_refused_on_a_1080_ti_before_any_build(cli, board, quick_onnx):
    board.become("orin-nano")
    (board.programs / "cat").unlink()
    (board.programs / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA GeForce GTX 1080 Ti, 6.1, 11264'")
    (board.programs / "nvidia-smi").chmod(0o755)
    assert cli("build-engine", quick_onnx, "--host", "board").refused("10.3.0 does not support", "8.6.1.post1")


def test_doctor_says_ok_only_for_what_it_saw(cli, board):
    def findings():
        return {each["name"]: each for each in json.loads(cli("doctor", "--host", "board", "--json").out)["findings"]}

    board.become("orin-nx")
    found = findings()
    assert (found["Power"]["status"], found["GPU clock"]["detail"]) == ("absent", f"{SYSFS_MHZ} MHz now")
    assert "root" in found["Power"]["detail"] and "GPU access" not in found
    board.become("orin-nx", as_root=True)
    assert findings()["Power"]["detail"] == "6.7 W now"

    board.become("orin-nx").with_tensorrt_in_python(None)
    board.with_user("uid=1000 gid=0(root) groups=0(root)")  # as `docker run --user 1000` gives
    (board.programs / "ls").unlink()
    assert findings()["GPU clock"]["status"] == "absent"
    (board.programs / "tegrastats").unlink()
    shown = cli("doctor", "--host", "board")
    assert shown.status == 1 and max(map(len, shown.out.splitlines())) <= 80
    assert all(each in shown.out for each in (install.VIDEO_GROUP, install.TEGRASTATS, install.DLA_COMPILER))


def test_bench_builds_once_and_reuses_the_timing_cache(cli, board, quick_onnx):
    board.become("orin-nano")
    for was_built in (True, False):
        shown = cli("bench", quick_onnx, "--host", "board", "--runs", 5)
        assert "Network alone" in shown.out and "Whole frame" not in shown.out
        assert ("Building" in shown.err) is was_built
    cli("build-engine", quick_onnx, "--fp32", "--host", "board", "-o", OUTPUT)
    assert read_plan(OUTPUT.read_bytes())[0]["timings"] == "timed;"
    assert board.logins() == 3


def test_int8_on_the_dla_goes_as_a_calibration_cache_and_is_said_to_lose(cli, board, quick_onnx):
    board.become("xavier-nx")
    outcome = cli(
        "build-engine",
        quick_onnx,
        "--int8",
        "--calib",
        PHOTOS["cat"].parent,
        "--dla",
        0,
        "--host",
        "board",
        "-o",
        OUTPUT,
    )
    settings, graph = read_plan(OUTPUT.read_bytes())
    assert settings["ranges"] > 50 and settings["flags"] == ["fp16", "int8"] and b"QuantizeLinear" not in graph
    assert "INT8 loses here" in outcome.err and "fall back to the GPU: tail" in outcome.out


def test_int8_on_a_nano_is_said_not_to_help(cli, board, small_checkpoint):
    board.become("nano")
    outcome = cli("build-engine", small_checkpoint, "--int8", "--host", "board", "-o", OUTPUT)
    assert outcome.status == 0 and "INT8 will not help" in outcome.err


@pytest.mark.parametrize(
    ("name", "fault", "flags", "words"),
    [
        ("orin-nano", "build", [], ["could not build", "Could not find any implementation"]),
        ("orin-nano", "scores", [], ["the engine differs"]),
        ("orin-nano", "nan", [], ["the engine differs"]),
        ("orin-nano", "", ["--device", "nano"], ["needs Jetson Nano", "Orin Nano"]),
        ("orin-nano", "", ["--fp16", "--dla", 0], ["0 DLA cores"]),
        ("agx-orin", "", ["--fp16", "--dla", 0], ["no DLA support"]),
    ],
)
def test_a_failed_build_leaves_nothing_on_either_side(cli, board, quick_onnx, name, fault, flags, words):
    board.become(name, fault)
    assert cli("build-engine", quick_onnx, "--host", "board", "-o", OUTPUT, *flags).refused(*words)
    assert not list(Path().glob("*.engine*"))


def test_a_cut_connection_is_a_clear_error_and_stops_the_build(board, quick_onnx):
    board.become("orin-nano", "hang")

    def cut(share, doing):
        if doing == "Timing kernels":
            os.kill(int((board.folder / "client/pid").read_text()), signal.SIGKILL)

    with pytest.raises(EdgedetError, match="connection to board was lost"):
        build_engine(quick_onnx, BuildRequest("fp32", host="board", on_progress=cut), OUTPUT)
    assert board.leftovers() == [] and not OUTPUT.exists()


def test_a_plan_for_another_board_is_not_sent(cli, board, quick_onnx):
    board.become("orin-nano")
    cli("build-engine", quick_onnx, "--host", "board", "-o", OUTPUT)
    board.become("xavier-nx")
    assert cli("bench", OUTPUT, "--host", "board").refused(
        "TensorRT 10.3.0", "board has TensorRT 8.5.2", "build-engine"
    )


def test_arguments_and_files_arrive_as_they_are(board):
    words, content = ["$(touch x)", "a 'b' \"c\"", "`id`; *", "two\nlines", "-n"], bytes(range(256)) * 4000
    shell = SshShell("board")
    assert shell.run(["printf", "<%s>", *words]).output == "".join(f"<{word}>" for word in words)
    shell.put("-a 'b' $c", content)
    assert (shell.get("-a 'b' $c"), shell.get("missing"), shell.get("x")) == (content, None, None)
    assert shell.run(["sh", "-c", "exit 3"]).status == 3
    shell.close()


@pytest.mark.parametrize("host", ["-oProxyCommand=touch x", "a b", "$(x)", "", "me@-x"])
def test_a_host_that_is_not_one_never_reaches_ssh(cli, board, host):
    assert cli("doctor", f"--host={host}").refused("is not a host")
    assert not (board.folder / "client/pid").exists()


def test_host_key_checks_stay_in_force(cli, board):
    assert cli("doctor", "--host", "stranger").refused("Cannot reach stranger", "Host key verification failed")
    assert board.logins() == 0


def test_doctor_describes_a_board_and_runs_its_hardware_tests(cli, board, quick_onnx, monkeypatch):
    monkeypatch.setattr("edgedet.doctor.MODEL", quick_onnx)
    board.become("nano")
    diagnosis = cli("doctor", "--host", "board", "--test", "--json").json
    findings = {each["name"]: each["detail"] for each in diagnosis["findings"]}
    assert "L4T 32.7.6" in findings["GPU"] and "8.2.1" in findings["TensorRT"] and findings["Power mode"] == "15W"
    assert [each["model"] for each in diagnosis["results"]] == ["FP32", "FP16"]
    assert board.logins() == 1
    (board.programs / "trtexec").unlink()
    outcome = cli("doctor", "--host", "board")
    assert outcome.status == 1 and "sudo apt install nvidia-jetpack" in outcome.out


def test_the_profile_comes_back_from_the_board(cli, board, quick_onnx):
    board.become("xavier-nx")
    shown = cli("bench", quick_onnx, "--host", "board", "--profile", "--runs", 2).out
    assert "backbone.19" in shown and "75.0%" in shown
