import os
from pathlib import Path

import pytest
from hypothesis import settings

from edgedet.cli.app import main
from edgedet.export.api import export
from edgedet.graph.onnx_file import OnnxModel
from edgedet.nets.weights import to_checkpoint, untrained_network
from tests.support import SHIPPED, Outcome, small_spec, write_squares

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if "EDGEDET_TEST_DATA" not in os.environ:
        pytest.skip("EDGEDET_TEST_DATA does not name a folder of real data sets")
    return Path(os.environ["EDGEDET_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edgedet.engines.cache.user_cache_path", lambda name: tmp_path / ".cache" / name)


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def shipped_onnx(tmp_path_factory):
    return export(SHIPPED, tmp_path_factory.mktemp("shipped") / "model.onnx").path


@pytest.fixture(scope="session")
def shipped_model(shipped_onnx):
    return OnnxModel.read(shipped_onnx)


@pytest.fixture(scope="session")
def small_checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.safetensors"
    to_checkpoint(untrained_network(small_spec())).write(path)
    return path


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"))
