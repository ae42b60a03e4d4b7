import csv
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from edgedet import Detector, EdgedetError, catalog
from edgedet.checkpoint import Checkpoint, read_tensors
from edgedet.data.reader import read_dataset
from edgedet.nets.registry import create_network
from edgedet.nets.weights import to_checkpoint
from edgedet.runtime.torch_backend import TorchBackend
from edgedet.train import losses
from edgedet.train.fitting import fit_spec
from edgedet.train.hardware import gpu_dtype
from edgedet.train.learner import learning_rate
from edgedet.train.recipe import read_recipe, shipped_recipes
from edgedet.train.run import train
from edgedet.train.start import starting_network, starting_point
from tests.support import PHOTOS, SHIPPED, blank, small_spec, write, write_squares


@pytest.fixture
def quick(small_checkpoint, squares, tmp_path):
    recipe = write(tmp_path / "recipe.yaml", "batch_size: 4\nwarmup_steps: 2")

    def run(name, **options):
        return train(
            str(small_checkpoint),
            options.pop("data", [squares]),
            tmp_path / name,
            recipe=recipe,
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
        20,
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


def test_a_resumed_run_equals_an_unbroken_one(quick, tmp_path):
    def press_ctrl_c(progress, line):  # a real signal would also end the test runner's worker
        if progress >= 0.5:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)

    quick("whole", epochs=3)
    with pytest.raises(KeyboardInterrupt):
        quick("broken", epochs=3, on_step=press_ctrl_c)
    quick("broken", resume=True)
    for name in ("resume.safetensors", "best.safetensors"):  # weights, their average and the optimiser's moments
        np.testing.assert_equal(read_tensors(tmp_path / "broken" / name)[0], read_tensors(tmp_path / "whole" / name)[0])


def test_minutes_ends_with_a_usable_checkpoint(quick):
    result = quick("run", minutes=0.005)
    assert Detector(result.checkpoint).classes == ("green", "red")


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
    result = train(str(small_checkpoint), [squares], tmp_path / "run", epochs=4, device="cuda")
    assert Checkpoint.read(result.checkpoint).spec.trained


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
    assert "Taken from" in caplog.text and "New classes: yeti." in caplog.text
    assert Detector(TorchBackend(network))(PHOTOS["cat"]).labels[0] == "Cat"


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


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_is_valid(name):
    recipe = read_recipe(name)
    assert learning_rate(recipe, 0.0, 10**6) == recipe.learning_rate > learning_rate(recipe, 0.99, 10**6)


def test_a_papers_recipe_runs(cli, real_data):
    flags = ["--recipe", "fire-frd-kitti", "--size", "128x64", "--epochs", 1, "--device", "cpu", "--json"]
    result = cli("train", "squeezedet", "--data", real_data / "kitti", "--out", "run", *flags).json
    assert Checkpoint.read(Path(result["checkpoint"])).spec.classes == ("Car", "Pedestrian", "Cyclist")
    assert learning_rate(read_recipe("fire-frd-kitti"), 0.5, 60_000) == pytest.approx(1e-4)


def test_a_cut_off_image_is_named_once_and_the_run_goes_on(cli, small_checkpoint, tmp_path):
    image = write_squares(tmp_path / "set") / "JPEGImages/train-0-0.jpg"
    image.write_bytes(image.read_bytes()[:1500])
    outcome = cli("train", small_checkpoint, "--data", "set", "--out", "run", "--epochs", 4, "--device", "cpu")
    assert (outcome.status, outcome.err.count("train-0-0.jpg")) == (0, 1)


@pytest.mark.parametrize(("size", "input_wh"), [(None, (352, 256)), ("96x128", (96, 128))])
def test_edgedet_n_takes_the_shape_of_the_images_unless_told(squares, size, input_wh):
    dataset = read_dataset(squares)
    spec = fit_spec(catalog.default_spec("edgedet-n"), read_recipe("default-n"), [dataset], dataset.samples, size)
    assert (spec.input_wh, spec.anchors) == (input_wh, ())
