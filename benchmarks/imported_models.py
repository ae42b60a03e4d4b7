"""Prints one table of accuracy and whole-frame time on this CPU, for imported detectors and edgedet's own weights.

    python benchmarks/imported_models.py --voc VOC2007 yolox-nano.onnx yolox-nano.int8.onnx edgedet-n-voc

Every model is scored on the same images and the same twenty classes, and all are timed in turns.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from edgedet.models.recipes.voc_data import VOC_NAMES

from edgedet import Detector
from edgedet.bench.info import describe
from edgedet.data.images import read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.devices.cpu import cpu_name, usable_cores
from edgedet.inference.pipeline import EVAL_SCORE
from edgedet.inference.timing import frame_timer, time_in_turns
from edgedet.metrics.scoring import score

TIMED_IMAGES = 40


def voc_map(detector, samples):
    pipeline, names = detector.pipeline, tuple(VOC_NAMES.get(name, name) for name in detector.spec.classes)

    def finish(candidates, size):
        return replace(pipeline.suppress(candidates, size, EVAL_SCORE), classes=names)

    found = list(pipeline.each([sample.image for sample in samples], EVAL_SCORE, finish))
    return score(samples, found, metric="voc07").map


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", help="Files or shipped weights. NAME@fp32 overrides the precision.")
    parser.add_argument("--voc", required=True, help="VOC 2007, with its official splits")
    parser.add_argument("--split", default="test")
    parser.add_argument("--every", type=int, default=5, help="Score every Nth image; 0 only times")
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()

    samples = read_usable_dataset(arguments.voc).select([arguments.split])
    names, _, precisions = zip(*(model.partition("@") for model in arguments.models), strict=True)
    detectors = [
        Detector(name, device="cpu", precision=each or None) for name, each in zip(names, precisions, strict=True)
    ]
    images = [read_image(sample.image) for sample in samples[:TIMED_IMAGES]]
    times = time_in_turns([frame_timer(each.backend, each.detect_batch, images) for each in detectors], arguments.runs)

    scored = samples[arguments.every - 1 :: arguments.every] if arguments.every else []
    print(f"{cpu_name()}, {usable_cores()} cores; {len(scored)} images scored; median of {arguments.runs} frames\n")
    print("| Model | Input | Multiply-adds | Precision | VOC07 mAP | Whole frame, ms |\n|---|---|---|---|---|---|")
    for name, detector, timed in zip(names, detectors, times, strict=True):
        spec, accuracy = detector.spec, f"{voc_map(detector, scored):.3f}" if scored else ""
        cells = (
            Path(name).name.partition(".")[0],
            "x".join(map(str, spec.input_wh)),
            f"{describe(name)[1].macs / 1e6:.0f}M",
        )
        cells += (spec.precision.upper(), accuracy, f"{np.median(timed.whole_ms):.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
