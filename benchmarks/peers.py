"""edgedet beside its peers on the CPU, in one run. It needs the `train` and `peers` extras.

    python benchmarks/peers.py dualnet-300-voc --data VOC_DIR
    python benchmarks/peers.py fire-frd --data KITTI_DIR --runs 20

A peer runs the network alone, from a float tensor to raw head outputs, exported and quantised the stock way.
edgedet's time is the whole frame. Everything is calibrated on the same training images, and timed in turns.
"""

import argparse
import functools
import logging
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from edgedet import Detector, catalog
from edgedet.backends.base import Runner, Tensors
from edgedet.backends.onnxruntime.session import import_onnxruntime
from edgedet.backends.openvino.compiler import import_openvino
from edgedet.bench.accuracy import detect_all, score_results
from edgedet.checkpoint import Checkpoint
from edgedet.data import roles
from edgedet.data.images import read_image
from edgedet.data.reader import read_dataset
from edgedet.devices.cpu import cpu_name, usable_cores
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from edgedet.inference.resize import read_frames, resize
from edgedet.nets.deployed import Deployed
from edgedet.nets.network import Network
from edgedet.nets.weights import from_checkpoint, untrained_network
from edgedet.quantise.calibration_set import read_calibration_set
from edgedet.sources import Form, locate
from edgedet.spec import INPUT, OUTPUTS

STOCK = "ONNX Runtime FP32 (stock)"
ROUND = 10
SETTLE_S = 0.25  # the last library's threads spin for a while after its last call

RunNetwork = Callable[[np.ndarray], Sequence[np.ndarray]]


def as_tensor(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


class Peer(Runner):
    """A peer's network with our decoding after it, to score it."""

    def __init__(self, run: RunNetwork, network: Network) -> None:
        self.spec, self._run, self._select = network.spec, run, Deployed(network).select

    def execute(self, inputs: Tensors) -> Tensors:
        chosen = self._select(*map(torch.from_numpy, self._run(as_tensor(inputs[INPUT]))))
        return {name: each.numpy() for name, each in zip(OUTPUTS, chosen, strict=True)}


def peers(network: Network, tensors: list[np.ndarray], work: Path) -> dict[str, RunNetwork]:
    onnxruntime, openvino = import_onnxruntime(), import_openvino()
    sys.modules["openvino_telemetry"] = None  # NNCF would report too
    import nncf
    from onnxruntime import quantization

    nncf.disable_logging()
    stock, quantised = work / "stock.onnx", work / "stock-int8.onnx"
    torch.onnx.export(
        network, (torch.from_numpy(tensors[0]),), stock, input_names=["x"], opset_version=13, dynamo=False
    )
    quantization.quant_pre_process(stock, stock, skip_symbolic_shape=True)  # its own advice; it folds the batch norms

    class Reader(quantization.CalibrationDataReader):
        waiting = iter(tensors)

        def get_next(self) -> dict | None:
            return next(({"x": tensor} for tensor in self.waiting), None)

    quantization.quantize_static(
        stock, quantised, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )

    def in_onnxruntime(path: Path) -> RunNetwork:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda tensor: session.run(None, {"x": tensor})

    def in_openvino(model: object) -> RunNetwork:
        compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda tensor: compiled(tensor).to_tuple()

    read = openvino.Core().read_model
    return {
        "PyTorch eager FP32": lambda tensor: [each.numpy() for each in network(torch.from_numpy(tensor))],
        STOCK: in_onnxruntime(stock),
        "ONNX Runtime INT8": in_onnxruntime(quantised),
        "OpenVINO FP32": in_openvino(read(stock)),
        "OpenVINO INT8 (NNCF)": in_openvino(
            nncf.quantize(read(stock), nncf.Dataset(tensors), subset_size=len(tensors))
        ),
    }


def medians_ms(calls: dict[str, list[Callable[[], object]]], runs: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(0, runs, ROUND):
        for name, per_image in calls.items():
            time.sleep(SETTLE_S)
            for run in range(first - 2, first + ROUND):  # the first two warm it up
                began = time.perf_counter()
                per_image[run % len(per_image)]()
                times[name] += [1000 * (time.perf_counter() - began)] * (run >= first)
    return {name: float(np.median(each)) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="shipped weights, a checkpoint or an architecture")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_grad_enabled(False)

    source, dataset = locate(arguments.model), read_dataset(arguments.data)
    untrained = source.form is Form.ARCHITECTURE
    network = (
        untrained_network(catalog.default_spec(arguments.model))
        if untrained
        else from_checkpoint(Checkpoint.read(source.path))
    )
    spec, split = network.spec, roles.default_scoring_split(dataset, network.spec.trained_on)
    calibration = read_calibration_set(arguments.data, trained=spec.trained).calibrate
    images = [read_image(sample.require_image()) for sample in dataset.select([split])[:20]]
    with tempfile.TemporaryDirectory() as name:
        others = peers(network, list(map(as_tensor, read_frames(calibration, spec))), Path(name))
        requests = {precision: BuildRequest(precision, "cpu", arguments.data) for precision in ("fp32", "int8")}
        built = {
            precision: build_engine(arguments.model, request, Path(name, f"{precision}.onnx"))
            for precision, request in requests.items()
        }
        ours = {f"edgedet {precision.upper()}": Detector(each.path, device="cpu") for precision, each in built.items()}

    tensors = [as_tensor(resize(image, spec)) for image in images]
    calls = {name: [functools.partial(run, tensor) for tensor in tensors] for name, run in others.items()}
    calls |= {name: [functools.partial(detect, image) for image in images] for name, detect in ours.items()}
    times = medians_ms(calls, arguments.runs)
    print(
        f"{arguments.model} on {cpu_name()}, {usable_cores()} cores; median of {arguments.runs} runs; {split} split\n"
    )
    print("| Runtime | Timed | ms | Times the stock speed | All-point mAP |\n|---|---|---|---|---|")
    for name, ms in times.items():
        detector = ours[name] if name in ours else Detector(Peer(others[name], network))
        score = (
            f"{score_results(detect_all(detector, dataset, split), dataset, 'voc').map:.4f}"
            if spec.trained
            else "untrained"
        )
        timed = "whole frame" if name in ours else "network alone"
        print(f"| {name} | {timed} | {ms:.1f} | {times[STOCK] / ms:.2f} | {score} |", flush=True)


if __name__ == "__main__":
    main()
