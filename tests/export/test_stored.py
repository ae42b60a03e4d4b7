import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.export import from_torch
from edgedet.export.api import export
from tests.support import PHOTOS

EXPORT_WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
from edgedet.export.api import export
print(export("run/best.safetensors", "model.onnx").check.images)
"""


@pytest.fixture
def weights():
    shipped = Checkpoint.read(catalog.shipped_weights()["edgedet-n-coco"])
    Checkpoint(shipped.spec.replace(input_wh=(96, 96)), shipped.tensors, "").write(path := Path("own.safetensors"))
    return path


@pytest.fixture
def conversions(monkeypatch, empty_cache):
    monkeypatch.setattr(from_torch, "convert", counted := Mock(wraps=from_torch.convert))
    return counted


def test_a_second_export_is_the_first_one_with_its_check(weights, conversions):
    first, second = export(weights, "first.onnx"), export(weights, "second.onnx")
    assert (conversions.call_count, second.check) == (1, first.check)
    assert second.path.read_bytes() == first.path.read_bytes()


def test_other_weights_another_size_or_own_images_are_exported_afresh(weights, conversions):
    export(weights, "model.onnx")
    assert export(weights, "model.onnx", images=PHOTOS["cat"]).check.images == len(PHOTOS) + 1
    export(weights, "model.onnx", size=128)
    changed = Checkpoint.read(weights)
    changed.tensors["heads.0.2.class_bias"] = changed.tensors["heads.0.2.class_bias"] + 1e-3
    changed.write(weights)
    export(weights, "model.onnx")
    assert conversions.call_count == 4


def test_a_stored_export_with_one_wrong_byte_is_not_used(weights, conversions, empty_cache):
    expected = export(weights, "first.onnx").path.read_bytes()
    (stored,) = empty_cache.rglob("*.onnx")
    damaged = bytearray(expected)
    damaged[len(damaged) // 2] ^= 1
    stored.write_bytes(damaged)
    assert export(weights, "second.onnx").path.read_bytes() == expected


def test_after_the_train_command_an_export_needs_no_pytorch(cli, squares, empty_cache):
    assert cli("train", "edgedet-n-coco", "--data", squares, "--out", "run", "--epochs=1", "--size=96").status == 0
    ran = subprocess.run([sys.executable, "-c", EXPORT_WITHOUT_TORCH], capture_output=True, text=True)
    assert ran.stdout.strip() == str(len(PHOTOS)), ran.stderr
