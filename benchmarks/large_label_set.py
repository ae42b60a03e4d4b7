"""Loading time and training memory against the number of images, for each label format.

python benchmarks/large_label_set.py [--images 100000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from edgedet.data.reader import read_dataset

BOX = "<object><name>thing</name><bndbox><xmin>9</xmin><ymin>9</ymin><xmax>40</xmax><ymax>50</ymax></bndbox></object>"
PER_IMAGE = {
    "voc": (".xml", f"<annotation>{BOX * 3}</annotation>"),
    "yolo": (".txt", "0 0.4 0.4 0.3 0.5\n" * 3),
    "kitti": (".txt", "Car 0 0 0 9 9 40 50 0 0 0 0 0 0 0\n" * 3),
}


def write_set(folder: Path, label_format: str, count: int) -> None:
    Image.new("RGB", (64, 64)).save(folder / "0.jpg")
    jpeg = (folder / "0.jpg").read_bytes()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(jpeg + str(number).encode())  # so that no two are the same picture
        if label_format in PER_IMAGE:
            suffix, content = PER_IMAGE[label_format]
            (folder / f"{number}{suffix}").write_text(content)
    if label_format == "coco":
        content_json = {
            "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)],
            "annotations": [
                {"image_id": number // 3, "category_id": 1, "bbox": [9, 9, 31, 41]} for number in range(3 * count)
            ],
            "categories": [{"id": 1, "name": "thing"}],
        }
        (folder / "labels.json").write_text(json.dumps(content_json))


def training_peak_mb(folder: Path, steps: int) -> float:
    (folder / "recipe.yml").write_text(f"steps: {steps}")
    command = [
        "train",
        "squeezedet:size=64",
        "--data",
        folder,
        "--recipe",
        folder / "recipe.yml",
        "--out",
        folder / f".run{steps}",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "edgedet", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    largest = parser.parse_args().images
    for label_format in (*PER_IMAGE, "coco"):
        for count in (largest // 10, largest):
            with tempfile.TemporaryDirectory() as name:
                write_set(Path(name), label_format, count)
                began = time.perf_counter()
                assert len(read_dataset(Path(name)).samples) == count
                seconds = time.perf_counter() - began
                print(
                    f"{label_format}, {count:,} images: {seconds:.1f} s, {seconds / count * 1e6:.0f} us each",
                    flush=True,
                )
                if label_format == "voc":
                    print(f"  training peaks at {training_peak_mb(Path(name), 2):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
