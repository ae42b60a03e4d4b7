import json
import subprocess
import sys
import zipfile
from pathlib import Path
from shutil import copytree, ignore_patterns

import numpy as np
import onnx
import pytest
import safetensors.numpy

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.data.images import read_image
from edgedet.demo import MODEL, run_demo
from tests.support import PHOTOS, Outcome, write

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "matplotlib", "tensorrt_rtx_bindings"]))
from edgedet.cli.app import main
main()
"""


def base_install(*arguments):
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)], capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def test_the_demo_runs_without_extras():
    result = base_install("demo", "--json").json
    best = {Path(each["source"]).stem: each["labels"][:1] for each in result["pictures"]}
    assert (best["cat"], best["astronaut"]) == (["cat"], ["person"])
    assert (read_image(Path("edgedet-demo/cat.jpg")) != read_image(PHOTOS["cat"])).any()
    assert [each["paper"] and each["paper"]["ms"] for each in result["results"]] == [None, 10.7]
    assert {each["precision"] for each in result["results"]} == {"int8"}


def test_the_demo_replaces_no_file(tmp_path):
    mine = [write(tmp_path / name, "mine") for name in ("cat.jpg", f"{MODEL}.onnx")]
    assert tmp_path / "cat-2.jpg" in run_demo(tmp_path, runs=1).pictures
    assert [path.read_text() for path in mine] == ["mine"] * 2


def test_a_missing_extra_gives_the_install_command(small_checkpoint, squares, shipped_onnx, tmp_path):
    assert base_install("train", "dualnet-300", "--data", squares, "--out", "run").refused('pip install ".[train]"')
    assert base_install("export", small_checkpoint, "-o", "m.onnx").refused('pip install ".[train]"')
    assert base_install("build-engine", shipped_onnx, "--device", "rtx", "-o", "m.engine").refused('".[rtx]"')
    assert not list(tmp_path.iterdir())


def test_the_wheel_holds_every_file_and_the_weights_once(tmp_path):
    root = Path(__file__).parents[2]
    source = copytree(
        root,
        tmp_path / "source",
        ignore=ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "runs", "edgedet-demo"),
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source],
        check=True,
        capture_output=True,
    )
    packed = {entry.filename: entry.file_size for entry in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).infolist()}
    for folder, prefix in (("edgedet", ""), ("models", "edgedet/")):
        files = {
            prefix + path.relative_to(source).as_posix() for path in (source / folder).rglob("*") if path.is_file()
        }
        assert files <= set(packed)
    large = {Path(name).name: size for name, size in packed.items() if size > 1e6}
    assert set(large) == {path.name for path in catalog.shipped_weights().values()}
    assert large["edgedet-n-voc.safetensors"] < 7e6


@pytest.fixture
def broken_models(tmp_path, small_checkpoint, shipped_onnx):
    write(tmp_path / "empty.onnx", b"")
    write(tmp_path / "cut.onnx", shipped_onnx.read_bytes()[:100_000])
    write(tmp_path / "cut.safetensors", small_checkpoint.read_bytes()[:100_000])
    write(tmp_path / "pickle.pt", b"\x80\x04")
    safetensors.numpy.save_file({"w": np.ones(2)}, tmp_path / "foreign.safetensors")
    small = Checkpoint.read(small_checkpoint)
    Checkpoint(small.spec, {**small.tensors, "heads.0.1.box.bias": np.full(36, np.nan)}, "").write(
        tmp_path / "nan.safetensors"
    )
    Checkpoint(small.spec.replace(classes=("one",)), small.tensors, "").write(tmp_path / "misfit.safetensors")
    onnx.save(onnx.load(shipped_onnx), tmp_path / "outside.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    return ["missing.onnx", *(path.name for path in tmp_path.glob("*.*"))]


def test_a_broken_model_is_named_and_nothing_is_written(cli, broken_models, tmp_path):
    before = set(tmp_path.iterdir())
    for model in broken_models:
        for command, *rest in (["info"], ["bench"], ["build-engine"], ["predict", PHOTOS["cat"], "--save", "out"]):
            assert cli(command, model, *rest).refused(model), (command, model)
    assert set(tmp_path.iterdir()) == before


def test_predict_goes_past_a_broken_image_and_overwrites_nothing(cli, shipped_onnx, tmp_path):
    original = PHOTOS["cat"].read_bytes()
    for name, content in (("a/cat.jpg", original), ("a/b/cat.jpg", original), ("a/broken.jpg", b"")):
        write(tmp_path / name, content)
    result = cli("predict", shipped_onnx, "a", "--save", "a", "--json")
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert result.refused("broken.jpg")
    assert [(line["labels"][0], line["saved"]) for line in lines] == [("cat", "a/cat-2.jpg"), ("cat", "a/cat-3.jpg")]
    assert (tmp_path / "a/cat.jpg").read_bytes() == original


def test_help_loads_nothing_heavy():
    script = "import sys; from edgedet.cli.app import make_app; make_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "cv2", "onnx", "torch", "yaml"} & set(loaded)
