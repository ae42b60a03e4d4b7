import errno
import json
import os

import pytest
import safetensors.numpy

from edgedet import EdgedetError
from edgedet.checkpoint import Checkpoint
from edgedet.files import write_together


def test_a_full_disk_leaves_every_earlier_file_as_it_was(tmp_path, monkeypatch):
    plan, sidecar = tmp_path / "plan", tmp_path / "sidecar"
    write_together({plan: b"old plan", sidecar: "old sidecar"})
    room = iter([True, False])

    def fsync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(EdgedetError, match="sidecar: No space"):
        write_together({plan: b"new", sidecar: "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "plan": "old plan",
        "sidecar": "old sidecar",
    }


def test_a_file_from_a_later_release_asks_for_an_upgrade(small_checkpoint, tmp_path):
    checkpoint = Checkpoint.read(small_checkpoint)
    later = json.dumps({**checkpoint.spec.model_dump(), "format_version": 2, "new_field": 1})
    safetensors.numpy.save_file(checkpoint.tensors, tmp_path / "later.safetensors", {"edgedet": later})
    with pytest.raises(EdgedetError, match=r"format version 2.*Upgrade"):
        Checkpoint.read(tmp_path / "later.safetensors")
