import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.numpy

from edgedet import EdgedetError
from edgedet.checkpoint import Checkpoint
from edgedet.files import reserved, reserved_folder, write_together, write_whole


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
    later = json.dumps({**checkpoint.spec.model_dump(), "format_version": 99, "new_field": 1})
    safetensors.numpy.save_file(checkpoint.tensors, tmp_path / "later.safetensors", {"edgedet": later})
    with pytest.raises(EdgedetError, match=r"format version 99.*Upgrade"):
        Checkpoint.read(tmp_path / "later.safetensors")


@pytest.mark.parametrize("spelling", ["labels.json", "sub/../labels.json", "soft.json", "hard.json"])
def test_an_input_is_never_an_output(spelling):
    write_whole(Path("labels.json"), "mine")
    Path("sub").mkdir()
    Path("soft.json").symlink_to("labels.json")
    Path("hard.json").hardlink_to("labels.json")
    with (
        pytest.raises(EdgedetError, match="is an input"),
        reserved(Path(spelling), inputs=["labels.json"], replace=True),
    ):
        pass


def test_only_our_own_file_or_a_named_one_is_replaced():
    write_whole(path := Path("a.json"), "theirs")
    for replace, message in ((False, "already exists"), (lambda path: path.read_text() == "ours", "did not write")):
        with pytest.raises(EdgedetError, match=message), reserved(path, replace=replace):
            pass
    with reserved(path, replace=True):
        write_whole(path, "ours")
    assert [each.read_text() for each in Path().iterdir()] == ["ours"]


@pytest.mark.parametrize("name", ["file/a.json", "file/b/a.json", "folder", "x" * 300])
def test_a_name_that_cannot_be_written_is_found_before_the_work(name):
    write_whole(Path("file"), "")
    Path("folder").mkdir()
    with pytest.raises(EdgedetError, match=name), reserved(Path(name), replace=True):
        pytest.fail("the work began")


@pytest.mark.parametrize("command", [["info"], ["data"], ["bench", "edgedet-n-voc", "--images"]])
def test_an_input_that_cannot_be_reached_is_not_called_missing(cli, command):
    assert cli(*command, "x" * 300).refused(os.strerror(errno.ENAMETOOLONG))


def test_a_name_is_held_against_another_process_until_that_is_killed():
    script = """
from edgedet.files import Path, reserved, reserved_folder
with reserved(Path("out/a.json")), reserved_folder(Path("run")):
    print(flush=True)
    input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        for hold in (reserved(Path("out/a.json").absolute()), reserved_folder(Path("run"))):
            with pytest.raises(EdgedetError, match="Another run is writing"), hold:
                pass
        other.kill()
    with reserved(Path("out/a.json"), Path("new/deep/b.json")), reserved_folder(Path("run")):
        pass
    assert sorted(map(str, Path().rglob("*"))) == ["out", "run"]
