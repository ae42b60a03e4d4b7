"""--host against a real OpenSSH server on loopback, with a trtexec double for each release."""

import os
import signal
from pathlib import Path

import pytest

from edgedet import EdgedetError
from edgedet.backends.tensorrt.plan import Plan
from edgedet.devices.ssh import SshShell
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from tests.doubles.board import BOARDS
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
    assert (energy["watts"], energy["millijoules_per_image"], energy["power_mode"]) == (12, 48, "15W")
    assert (energy["gpu_mhz"], energy["celsius"], energy["throttled"]) == (621, 53.5, False)
    assert board.logins() == 2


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
