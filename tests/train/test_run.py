import csv
import json
import signal

import numpy as np
import pytest
import torch

from edgedet import Detector, EdgedetError
from edgedet.checkpoint import Checkpoint, read_tensors
from edgedet.train import losses
from edgedet.train.hardware import gpu_dtype
from edgedet.train.run import train
from tests.support import write, write_squares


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
    quick("whole", epochs=3)
    with pytest.raises(KeyboardInterrupt):
        quick("broken", epochs=3, on_step=lambda progress, _: progress >= 0.5 and signal.raise_signal(signal.SIGINT))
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
