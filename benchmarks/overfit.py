"""Shows that each architecture can learn: it must fit a handful of real images to AP50 above 0.9, through ONNX.

python benchmarks/overfit.py --kitti KITTI_DIR --voc VOC_DIR [--full-size] [ARCHITECTURE...]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from edgedet import boxes, catalog
from edgedet.bench.accuracy import evaluate
from edgedet.data.reader import read_dataset
from edgedet.export.api import export
from edgedet.train.run import train

IMAGES = 4
STILL = {"flip": False, "zoom": [1, 1], "stretch": 1, "colour": 0, "mosaic": 0}
RECIPE = {
    "inherit": False,
    "batch_size": IMAGES,
    "learning_rate": 0.001,
    "backbone_rate_scale": 1,
    "warmup_steps": 10,
    "augmentation": STILL,
}
CPU_SIZE_FOR_FIRE = "414x125"


def copy_handful(source: Path, folder: Path) -> Path:
    """The first few images with two to five objects."""
    chosen = [sample for sample in read_dataset(source).samples if sample.image and 2 <= (~sample.difficult).sum() <= 5]
    folder.mkdir()
    for sample in [each for each in chosen if boxes.sides(each.xyxy[~each.difficult]).min() >= 25][:IMAGES]:
        shutil.copy(sample.require_image(), folder)
        shutil.copy(sample.label_file, folder)
    return folder


def fit(name: str, source: Path, size: str | None, steps: int, work: Path) -> float:
    data, recipe = copy_handful(source, work / "data"), work / "recipe.yaml"
    recipe.write_text(yaml.safe_dump({**RECIPE, "steps": steps, "size": size}))
    result = train(name, [data], work / "run", splits=["all"], val_split="all", recipe=recipe)
    assert result
    dataset = read_dataset(data)
    ap50 = evaluate(export(result.checkpoint).path, dataset, "all", "voc").map
    objects = sum(int((~sample.difficult).sum()) for sample in dataset.samples)
    print(f"| `{name}` | {size or 'its own'} | {objects} | {steps} | {ap50:.3f} |", flush=True)
    return ap50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=list(catalog.architectures()))
    parser.add_argument("--kitti", type=Path, required=True, help="for the fire models")
    parser.add_argument("--voc", type=Path, required=True, help="for the others")
    parser.add_argument("--full-size", action="store_true", help="run the fire models at full size, which wants a GPU")
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    print("| Architecture | Size | Objects | Steps | AP50 |\n|---|---|---|---|---|")
    scores = []
    for name in arguments.architectures:
        is_fire = catalog.architecture(name)["family"] == "fire"
        size = CPU_SIZE_FOR_FIRE if is_fire and not arguments.full_size else None
        with tempfile.TemporaryDirectory() as work:
            scores.append(
                fit(
                    name,
                    arguments.kitti if is_fire else arguments.voc,
                    size,
                    arguments.steps * (1 + is_fire),
                    Path(work),
                )
            )
    sys.exit(min(scores) <= 0.9)


if __name__ == "__main__":
    main()
