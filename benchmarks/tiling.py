"""AP50 on frames apart, and on the same frames joined two by two, with and without tiles. All must have one size.

python benchmarks/tiling.py MODEL DATA [--split test]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgedet import Detections, Detector
from edgedet.data.images import read_image
from edgedet.data.reader import read_dataset
from edgedet.inference.pipeline import EVAL_SCORE
from edgedet.metrics.scoring import score


def joined(detect: Detector, frames: list[np.ndarray]) -> list[Detections]:
    """Detect in four frames as one picture, and give each frame the boxes whose centres it holds."""
    found, size_wh = detect(np.vstack([np.hstack(frames[:2]), np.hstack(frames[2:])])), frames[0].shape[1::-1]
    places = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2 >= size_wh
    parts = {place: found[(places == place).all(1)] for place in ((0, 0), (1, 0), (0, 1), (1, 1))}
    return [replace(part, xyxy=part.xyxy - np.tile(np.multiply(place, size_wh), 2)) for place, part in parts.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    samples = list(read_dataset(arguments.data).splits[arguments.split])
    samples = samples[: len(samples) // 4 * 4]
    plain, tiled = (Detector(arguments.model, precision="fp32", score=EVAL_SCORE, tile=tile) for tile in (False, True))
    results = {"Apart": [], "Joined": [], "Joined, with tiles": []}
    for start in range(0, len(samples), 4):
        frames = [read_image(sample.require_image()) for sample in samples[start : start + 4]]
        for found, more in zip(
            results.values(), (plain(frames), joined(plain, frames), joined(tiled, frames)), strict=True
        ):
            found += more
    for name, found in results.items():
        print(f"{name}: {score(samples, found, metric='voc').map:.3f}")


if __name__ == "__main__":
    main()
