import csv
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import timm
import torch

from edgedet import Detector, EdgedetError
from edgedet.backends.pytorch import TorchRunner
from edgedet.checkpoint import Checkpoint, read_tensors
from edgedet.files import reserved_folder
from edgedet.nets.registry import create_network
from edgedet.nets.weights import to_checkpoint
from edgedet.train import losses
from edgedet.train.batches import Batches
from edgedet.train.folder import RunFolder
from edgedet.train.hardware import Hardware, gpu_dtype
from edgedet.train.run import train
from edgedet.train.start import starting_network, starting_point
from edgedet.train.trainer import Trainer
from tests.support import PHOTOS, SHIPPED, blank, small_spec, voc_xml, write, write_squares


@pytest.fixture
def quick(small_checkpoint, squares, tmp_path):
    recipe = write(tmp_path / "recipe.yaml", "batch_size: 4\nwarmup_steps: 2\nfreeze: []")

    def run(name, **options):
        options.setdefault("recipe", recipe)
        return train(
            small_checkpoint,
            options.pop("data", [squares]),
            tmp_path / name,
            device="cpu",
            **options,
        )

    return run


def test_a_run_from_imagenet_weights_learns(cli, tmp_path):
    data = write_squares(tmp_path / "data", [("train", 32), ("val", 6), ("test", 6)])
    recipe = write(tmp_path / "recipe.yaml", 'batch_size: 8\nwarmup_steps: 5\nfreeze: ["backbone.[1-7]"]')
    result = cli(
        "train",
        "mobilenetv2-ssd-300",
        "--size",
        "128x128",
        "--data",
        data,
        "--out",
        "run",
        "--epochs",
        30,
        "--recipe",
        recipe,
        "--json",
    ).json
    assert cli("export", result["checkpoint"]).status == 0
    through_onnx = cli("eval", "run/best.onnx", "--data", data, "--json").json
    assert through_onnx["map"] > 0.9 and through_onnx["split"] == "test"
    log = list(csv.DictReader((tmp_path / "run/metrics.csv").open()))
    assert float(log[-1]["class_loss"]) < float(log[0]["class_loss"]) / 2
    assert (tmp_path / "run/curves.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "run/settings.json").read_text())["training_images"] == 32


@pytest.mark.parametrize("fields", ["", "optimiser: muon\nbalance: 0.5\nsmall_start: 0.7"])
def test_a_resumed_run_equals_an_unbroken_one(quick, tmp_path, fields):
    write(tmp_path / "recipe.yaml", f"batch_size: 4\nwarmup_steps: 2\n{fields}")

    def press_ctrl_c(progress, line):  # a real signal would also end the test runner's worker
        if progress >= 0.5:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)

    quick("whole", epochs=3)
    with pytest.raises(KeyboardInterrupt):
        quick("broken", epochs=3, on_step=press_ctrl_c)
    quick("broken", resume=True)
    for name in ("resume.safetensors", "best.safetensors"):  # weights, their average and the optimiser's moments
        np.testing.assert_equal(read_tensors(tmp_path / "broken" / name)[0], read_tensors(tmp_path / "whole" / name)[0])


@pytest.fixture
def clock(monkeypatch):
    """Training's clock, which moves only by `spend`. That returns scores, so it can stand in for a validation."""

    def spend(seconds):
        clock.now += seconds
        return {"map50": 0.5, "map50_95": 0.25}

    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, spend=spend)
    for module in ("loop", "run"):
        monkeypatch.setattr(f"edgedet.train.{module}.time", clock)
    return clock


def test_a_slow_start_costs_neither_validation_images_nor_the_start_of_the_schedule(
    quick, tmp_path, monkeypatch, clock
):
    first_of_its_size, shares, step = cache(lambda size: clock.spend(10)), [], Trainer.step

    def slow_first_step(trainer, batch, progress):
        clock.spend(10 if trainer.steps else 70)
        shares.append(progress)
        return step(trainer, batch, progress)

    monkeypatch.setattr("edgedet.train.loop.validate", lambda _, samples: first_of_its_size(len(samples) % 8))
    monkeypatch.setattr(Trainer, "step", slow_first_step)
    quick("run", data=write_squares(tmp_path / "data", [("train", 4), ("val", 42)]), minutes=2)
    assert json.loads((tmp_path / "run/settings.json").read_text())["validation_images"] == 42
    assert (shares, clock.now) == ([0, 0, 0.25, 0.5, 0.75], 120)


@pytest.mark.parametrize(("image_s", "images", "validations"), [(0.001, 40, 7), (0.24, 20, 3), (1, 10, 2)])
def test_minutes_holds_however_slow_validation_is(quick, tmp_path, monkeypatch, clock, image_s, images, validations):
    monkeypatch.setattr("edgedet.train.loop.validate", lambda _, samples: clock.spend(image_s * len(samples)))
    data = write_squares(tmp_path / "data", [("train", 4), ("val", 40)])
    result = quick("run", data=data, minutes=2, on_step=lambda *_: clock.spend(9))
    assert 120 <= clock.now <= 120 + 2 * 9  # on_step runs after the step's progress is read
    assert json.loads((tmp_path / "run/settings.json").read_text())["validation_images"] == images
    assert len((tmp_path / "run/metrics.csv").read_text().splitlines()) - 1 == validations
    assert Checkpoint.read(result.checkpoint).spec.classes == ("green", "red")


def test_an_earlier_run_is_never_overwritten(quick, tmp_path):
    before = quick("run", epochs=1).checkpoint.read_bytes()
    with pytest.raises(EdgedetError, match="--resume"):
        quick("run", epochs=1)
    with pytest.raises(EdgedetError, match="other images"):
        quick("run", resume=True, data=[write_squares(tmp_path / "other", seed=1)])
    assert quick("run", resume=True).checkpoint.read_bytes() == before
    assert quick("run", resume=True, epochs=2).epochs == 2


def test_repeated_nan_stops_the_run_and_keeps_the_last_good_checkpoint(quick, tmp_path, monkeypatch):
    dtypes = []

    def failing(network, logits, offsets, targets):
        dtypes.append(logits.dtype)
        return {"class": logits.mean() * (1 if len(dtypes) < 6 else torch.nan), "box": offsets.mean()}

    monkeypatch.setitem(losses.LOSSES, "quality", failing)
    with pytest.raises(EdgedetError, match="NaN or infinite for 10 steps"):
        quick("run", epochs=10)
    assert set(dtypes) == {torch.float32}
    assert Checkpoint.read(tmp_path / "run/best.safetensors").spec.trained


def test_half_precision_is_used_only_where_it_is_fast():
    assert [gpu_dtype(major) for major in (6, 7, 8)] == [torch.float32, torch.float16, torch.bfloat16]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_training_on_a_gpu(small_checkpoint, squares, tmp_path):
    train(small_checkpoint, squares, tmp_path / "run", epochs=60, device="cuda")
    log = list(csv.DictReader((tmp_path / "run/metrics.csv").open()))
    assert float(log[-1]["class_loss"]) < float(log[0]["class_loss"])
    assert torch.cuda.get_device_name() in json.loads((tmp_path / "run/settings.json").read_text())["hardware"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork")
def test_a_script_with_no_main_guard_can_train_with_loader_workers(small_checkpoint, squares, tmp_path):
    script = f"""
from edgedet.train.hardware import Hardware
from edgedet.train.run import train
from edgedet.train.trainer import Trainer
Hardware.loader_workers = 2
print("began", flush=True)
print(train({str(small_checkpoint)!r}, {str(squares)!r}, "run", epochs=2, device="cpu").epochs)
"""
    ran = subprocess.run([sys.executable, write(tmp_path / "script.py", script)], capture_output=True, text=True)
    assert ran.stdout.split() == ["began", "2.0"], ran.stderr


def test_two_processes_over_gloo_share_the_work(small_checkpoint, squares, tmp_path):
    recipe = write(tmp_path / "recipe.yaml", "batch_size: 2")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [
        "-m",
        "edgedet",
        "train",
        small_checkpoint,
        "--data",
        squares,
        "--out",
        "run",
        "--epochs=2",
        "--recipe",
        recipe,
        "--device=cpu",
        "--json",
    ]
    done = subprocess.run(
        [*torchrun, *command],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["epochs"] == 2
    settings = json.loads((tmp_path / "run/settings.json").read_text())
    assert settings["steps"] == 4 and "2 processes" in settings["hardware"]


def test_fine_tuning_keeps_known_classes_by_name_and_says_what_it_took(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("edgedet"), "propagate", True)
    spec, checkpoint = starting_point(SHIPPED, None)
    with caplog.at_level(logging.INFO, "edgedet"):
        network, loaded = starting_network(spec.replace(classes=("yeti", "Cat")), checkpoint, 0)
    assert loaded == set(network.state_dict())
    assert "New classes: yeti." in caplog.text
    assert Detector(TorchRunner(network))(PHOTOS["cat"]).labels[0] == "Cat"


def test_init_takes_the_layers_that_fit():
    donor = to_checkpoint(create_network(small_spec("squeezedet-plus")))
    _, loaded = starting_network(small_spec("fire-frd"), donor, 0)
    assert {f"backbone.fire{number}.squeeze.conv.weight" in loaded for number in range(2, 8)} == {True}
    assert not any(name.startswith("backbone.fire8.") for name in loaded)


def test_sparse_coco_ids_train_and_are_kept(quick, tmp_path):
    for number in range(4):
        write(tmp_path / f"set/{number}.png", blank(100 + number))
    labels = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in range(4)],
        "categories": [{"id": 90, "name": "far"}, {"id": 3, "name": "near"}, {"id": 50, "name": "unused"}],
        "annotations": [
            {"image_id": n, "category_id": key, "bbox": [5, 5, 40, 40]} for n in range(4) for key in (3, 90)
        ],
    }
    write(tmp_path / "set/labels.json", json.dumps(labels))
    spec = Checkpoint.read(quick("run", data=[tmp_path / "set"], epochs=1).checkpoint).spec
    assert (spec.classes, spec.category_ids) == (("far", "near"), {"far": 90, "near": 3})


def test_a_papers_recipe_runs(cli, real_data):
    flags = ["--recipe", "fire-frd-kitti", "--size", "128x64", "--epochs", 1, "--device", "cpu", "--json"]
    result = cli("train", "squeezedet", "--data", real_data / "kitti", "--out", "run", *flags).json
    assert Checkpoint.read(Path(result["checkpoint"])).spec.classes == ("Car", "Pedestrian", "Cyclist")


def test_a_cut_off_image_is_named_once_and_the_run_goes_on(cli, small_checkpoint, tmp_path):
    image = write_squares(tmp_path / "set") / "JPEGImages/train-0-0.jpg"
    image.write_bytes(image.read_bytes()[:1500])
    outcome = cli("train", small_checkpoint, "--data", "set", "--out", "run", "--epochs", 4, "--device", "cpu")
    assert (outcome.status, outcome.err.count("train-0-0.jpg")) == (0, 1)


@pytest.mark.parametrize(
    ("model", "size", "input_wh"), [("edgedet-n:size=96x64", None, (96, 64)), ("edgedet-n", 64, (64, 64))]
)
def test_a_size_that_was_asked_for_is_kept(squares, tmp_path, model, size, input_wh):
    recipe = write(tmp_path / "r.yaml", "pretrained: false")
    result = train(model, str(squares), "run", size=size, epochs=1, recipe=recipe, classes="RED", device="cpu")
    spec = Checkpoint.read(result.checkpoint).spec
    assert (spec.input_wh, spec.classes) == (result.input_wh, result.classes) == (input_wh, ("red",))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": "aq/x"}, "aq/x does not exist"),
        ({"data": []}, "needs a model and data"),
        ({"data": 3}, "data"),
        ({"epochs": 0}, "epochs"),
        ({"minutes": float("nan")}, "minutes"),
        ({"epochs": 1, "minutes": 1}, "not both"),
        ({"size": 3.5}, "WIDTHxHEIGHT"),
        ({"classes": ["yeti"]}, "no class 'yeti'"),
        ({"classes": [14]}, "classes"),
    ],
)
def test_wrong_input_is_refused_and_leaves_no_folder(quick, tmp_path, options, cause):
    with pytest.raises(EdgedetError, match=cause):
        quick("run", **options)
    assert not (tmp_path / "run").exists()


def test_a_failed_download_is_an_error(squares, monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setattr("timm.create_model", offline)
    with pytest.raises(EdgedetError, match=r"Cannot download.*mobilenetv4_conv_small"):
        train("edgedet-n", squares, "run", epochs=1)


def test_init_from_another_backbone_takes_imagenets_and_not_a_random_one(monkeypatch):
    reference = timm.create_model("mobilenetv4_conv_small")
    monkeypatch.setattr("timm.create_model", lambda *_, **__: reference)
    donor = to_checkpoint(create_network(small_spec("edgedet-s")))
    network, _ = starting_network(small_spec("edgedet-n"), donor, 0)
    assert torch.equal(network.backbone["18"].conv.weight, reference.blocks[4][0].conv.weight)


def test_resume_needs_only_the_folder_and_refuses_a_change(quick, cli, tmp_path):
    quick("run", epochs=1, splits="train,val", val_split="test")
    for change, cause in (("--size=128", "an input of 96x96"), ("--classes=red", "green, red"), ("edgedet-n", "model")):
        assert cli("train", "--resume", "--out", "run", change).refused("began with", cause)
    same = ["--size=96", "--classes=red,green", "--device=cpu"]
    assert cli("train", "--resume", "--out", "run", "--epochs=4", *same, "--json").json["epochs"] == 4


def test_a_run_of_format_1_resumes(quick, tmp_path):
    quick("run", epochs=1)
    settings = json.loads((tmp_path / "run/settings.json").read_text())
    for record, names in (
        (settings, ("crop_wh", "images", "label_layout", "splits", "val_split")),
        (settings["recipe"], ("crops", "pretrained", "balance", "small_start")),
    ):
        for name in names:
            del record[name]
    write(tmp_path / "run/settings.json", json.dumps(settings))
    arrays, metadata = read_tensors(tmp_path / "run/resume.safetensors")
    state = json.loads(metadata["edgedet_run"])
    state["learner"], _ = state.pop("trainer"), state.pop("starting_scores")
    write(tmp_path / "run/resume.safetensors", safetensors.numpy.save(arrays, {"edgedet_run": json.dumps(state)}))
    quick("run", resume=True, epochs=2)
    assert [row["step"] for row in csv.DictReader((tmp_path / "run/metrics.csv").open())] == ["2", "4"]


def test_a_run_that_could_not_save_can_start_again(quick, tmp_path, monkeypatch):
    def full_disk(*_):
        raise EdgedetError("No space left")

    with monkeypatch.context() as patched:
        patched.setattr(RunFolder, "write_state", full_disk)
        with pytest.raises(EdgedetError, match="No space"):
            quick("run", epochs=1)
    with pytest.raises(EdgedetError, match="Leave out --resume"):
        quick("run", resume=True)
    assert quick("run", epochs=1).epochs == 1


@pytest.mark.parametrize("name", ["settings.json", "best.safetensors"])
@pytest.mark.parametrize("resume", [False, True])
def test_files_that_cannot_be_resumed_are_kept(quick, tmp_path, name, resume):
    mine = write(tmp_path / "run" / name, "{}")
    with pytest.raises(EdgedetError, match=f"{name} exists.*another --out"):
        quick("run", epochs=1, resume=resume)
    assert mine.read_text() == "{}"


def test_a_second_run_cannot_take_the_same_folder(quick, tmp_path):
    with reserved_folder(tmp_path / "run"), pytest.raises(EdgedetError, match="Another run"):
        quick("run", epochs=1)


def test_it_says_what_it_chose_and_what_to_run_next(cli, squares, tmp_path):
    write(tmp_path / "cats/a.xml", voc_xml([("cat", 60, 10, 400, 290)]))
    write(tmp_path / "cats/a.jpg", PHOTOS["cat"].read_bytes())
    splits = ["--split=all", "--val-split=all"]
    outcome = cli("train", "edgedet-n-voc", "--data", "cats", "--out", "run", "--size=160", "--epochs=1", *splits)
    for words in ("Input: 160x160", "Before training: AP50 1.000", "no longer detect: aeroplane"):
        assert words in outcome.err
    assert "site-packages" not in outcome.err and "backbone 1, 2" not in outcome.err
    assert outcome.out.endswith("Next: edgedet eval run/best.safetensors --data cats\n")


def test_the_label_layout_is_asked_for_and_remembered(cli, small_checkpoint, tmp_path):
    for number in range(6):
        write(tmp_path / f"set/{number}.png", blank(100 + number))
        write(tmp_path / f"set/{number}.txt", "red 10 10 40 40")
    command = ["train", small_checkpoint, "--data", "set", "--out", "run", "--epochs=1", "--device=cpu"]
    assert cli(*command).refused("--label-layout")
    assert cli(*command, "--label-layout=corners").out.endswith("--data set --label-layout corners\n")
    assert cli("train", "--resume", "--out", "run", "--json").json["classes"] == ["red"]


@pytest.mark.parametrize(("epochs", "steps"), [(1, ["2"]), (6, ["4", "8", "12"])])
def test_a_short_run_is_not_mostly_validation(quick, tmp_path, epochs, steps):
    quick("run", epochs=epochs)
    assert [row["step"] for row in csv.DictReader((tmp_path / "run/metrics.csv").open())] == steps


def test_processes_whose_clocks_differ_train_at_one_size(quick, monkeypatch):
    of_the_slowest, asked, load = iter([0.6, 0.7, 1]), [], Batches.__getitem__
    monkeypatch.setattr(Hardware, "largest", lambda _, progress, *others: [next(of_the_slowest), *others])
    monkeypatch.setattr(Batches, "__getitem__", lambda self, key: asked.append(key[1]) or load(self, key))
    quick("run", minutes=60)
    assert asked == [0.6, 0.7]
