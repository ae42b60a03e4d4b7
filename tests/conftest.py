import copy
import logging
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from edgedet.cli.app import main
from edgedet.devices.cuda import gpu_present
from edgedet.export import from_torch
from edgedet.export.api import export
from edgedet.graph.onnx_file import OnnxModel
from edgedet.nets.registry import create_network
from edgedet.nets.weights import load_fitting, to_checkpoint, untrained_network
from edgedet.train.start import starting_point
from tests.doubles.board import Board, find_sshd
from tests.doubles.gpu import Card
from tests.doubles.tensorrt import make_tensorrt
from tests.support import SHIPPED, Outcome, skip_outside_ci, small_spec, write_squares

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import it themselves
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # a wait of over 24 days overflows in its HTTP library
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if "EDGEDET_TEST_DATA" not in os.environ:
        skip_outside_ci("EDGEDET_TEST_DATA does not name a folder of real data sets")
    return Path(os.environ["EDGEDET_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True, scope="session")
def _shared_cache(tmp_path_factory):
    """One for the whole run, and not the user's, so that each default engine is built once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        patch.setattr("edgedet.files.user_cache_path", lambda name: folder / name)
        yield


@pytest.fixture(autouse=True, scope="session")
def _one_trace_for_each_spec():
    """A skeleton holds no weights, and takes seconds to trace. Every export is still checked against its network."""
    trace, skeletons = from_torch.trace_skeleton, {}

    def remembered(network):
        if (spec := network.spec.model_dump_json()) not in skeletons:
            skeletons[spec] = trace(network)
        return copy.deepcopy(skeletons[spec])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(from_torch, "trace_skeleton", remembered)
        yield


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("edgedet.files.user_cache_path", lambda name: folder / name)
    return folder / "edgedet"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _plain_logging():
    """The command line takes over edgedet's logger, which would hide later messages from caplog."""
    logger = logging.getLogger("edgedet")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def _no_load_cost(request, monkeypatch):
    """It starts a process for every benchmark, so only the tests that look at it pay for it."""
    if not request.node.get_closest_marker("load_cost"):
        monkeypatch.setattr("edgedet.bench.measure.measure_loading", lambda *_: None)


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


@pytest.fixture(scope="session")
def quick_onnx(tmp_path_factory):
    """The shipped backbone and heads alone, on a smaller image: real detections at a fraction of the cost."""
    spec, checkpoint = starting_point(SHIPPED, None)
    network = create_network(spec.replace(architecture="mobilenetv2-ssd-300", options={}, input_wh=(192, 160)))
    load_fitting(network, checkpoint)
    folder = tmp_path_factory.mktemp("it's a $(model) folder")
    to_checkpoint(network).write(folder / "quick.safetensors")
    return export(folder / "quick.safetensors").path


@pytest.fixture(scope="session")
def tensorrt_api(real_data):
    """The recorded names and signatures of each TensorRT release, which lie beside the data sets."""
    return (real_data.parent / "tensorrt-api").resolve(strict=True)


@pytest.fixture
def with_gpu(monkeypatch, tensorrt_api, empty_cache):
    """Puts a stand-in card and one release of TensorRT into this process."""

    def install(release, *identity):
        from tests.doubles.cuda_driver import make_driver

        card = Card(*identity)
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", make_driver(card))
        monkeypatch.setitem(sys.modules, "tensorrt", None)
        module = "tensorrt_rtx_bindings" if release.startswith("rtx") else "tensorrt"
        monkeypatch.setitem(sys.modules, module, make_tensorrt(tensorrt_api, release, card))
        monkeypatch.setattr("edgedet.bench.measure.ENERGY_SECONDS", 0.3)
        return card

    pytest.importorskip("cuda.bindings", reason="cuda-bindings is not published for this system")
    return install


@pytest.fixture
def board(tmp_path_factory, monkeypatch, empty_cache):
    """A stand-in Jetson behind a real OpenSSH server, reached as --host board."""
    if not find_sshd():
        skip_outside_ci("OpenSSH's server is not installed")
    stand_in = Board(tmp_path_factory.mktemp("board"))
    with stand_in.served() as client:
        monkeypatch.setenv("PATH", str(client), prepend=os.pathsep)
        yield stand_in
        assert stand_in.leftovers() == []


@pytest.fixture
def no_gpu():
    if gpu_present():
        pytest.skip("this is about a machine with no GPU")


@pytest.fixture
def quick_fit(monkeypatch, tmp_path_factory):
    """Gives `fit` only its two smallest candidates, and a few steps of training. Returns the recipe's path."""
    from edgedet.fit import run

    list_candidates, train = run.list_candidates, run.train
    monkeypatch.setattr(run, "_LEAST_TIMED_MS", 0)
    monkeypatch.setattr(run, "list_candidates", lambda *given: list_candidates(*given)[-2:])
    (recipe := tmp_path_factory.mktemp("quick") / "recipe.yaml").write_text("{steps: 30, batch_size: 4}")
    monkeypatch.setattr(
        run, "train", lambda *given, minutes=None, **options: train(*given, recipe=minutes and recipe, **options)
    )
    return recipe
