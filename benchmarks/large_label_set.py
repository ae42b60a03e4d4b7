"""CPU time and peak memory of `data`, `eval` and `train` on made-up sets, at one size and at ten times that.

python benchmarks/large_label_set.py [data] [eval] [train] [--images 40000]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

BOX = "<object><name>thing</name><bndbox><xmin>9</xmin><ymin>9</ymin><xmax>40</xmax><ymax>50</ymax></bndbox></object>"
PER_IMAGE = {
    "voc": (".xml", f"<annotation>{BOX * 3}</annotation>"),
    "yolo": (".txt", "0 0.4 0.4 0.3 0.5\n" * 3),
    "kitti": (".txt", "Car 0 0 0 9 9 40 50 0 0 0 0 0 0 0\n" * 3),
}
FRAMES_PER_CAMERA = 10
# A child's peak memory starts from its parent's, so a small process must start the command.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:,.0f} MB")
"""


def write_set(folder: Path, label_format: str, count: int) -> None:
    """Frames are named alike in every camera's folder, and list files give the splits."""
    Image.new("RGB", (64, 64)).save(folder / ".blank.jpg")
    jpeg = (folder / ".blank.jpg").read_bytes()
    names = [f"c{number // FRAMES_PER_CAMERA}/{number % FRAMES_PER_CAMERA:03}.jpg" for number in range(count)]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(jpeg + name.encode())  # so that no two are the same picture
        if label_format in PER_IMAGE:
            suffix, content = PER_IMAGE[label_format]
            (folder / name).with_suffix(suffix).write_text(content)
    (folder / "train.txt").write_text("\n".join(names[count // 5 :]))
    (folder / "val.txt").write_text("\n".join(names[: count // 5]))
    if label_format == "coco":
        boxes = [{"image_id": number // 3, "category_id": 0, "bbox": [9, 9, 31, 41]} for number in range(3 * count)]
        write_coco(folder, names, boxes, 1)


def write_coco(folder: Path, names: list[str], boxes: list[dict], classes: int) -> None:
    content = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": boxes,
        "categories": [{"id": number, "name": f"class {number}"} for number in range(classes)],
    }
    (folder / "labels.json").write_text(json.dumps(content))


def write_results(folder: Path, images: int, objects: int, results: int, classes: int) -> Path:
    """Each result lies near an object, and half of them have its class."""
    rng, boxes, side = random.Random(0), [], 150 * objects**0.5

    def near(own: list[dict]) -> Iterator[dict]:
        for box in rng.choices(own, k=results):
            bbox = [round(value + rng.gauss(0, 4), 3) for value in box["bbox"]]
            class_id = rng.choice([box["category_id"], rng.randrange(classes)])
            yield box | {"category_id": class_id, "bbox": bbox, "score": round(rng.random(), 7)}

    with (folder / "results.json").open("w") as file:
        for image_id in range(images):
            bboxes = ([rng.uniform(0, side), rng.uniform(0, side), *[rng.uniform(20, 120)] * 2] for _ in range(objects))
            own = [{"image_id": image_id, "category_id": rng.randrange(classes), "bbox": bbox} for bbox in bboxes]
            file.write(("," if image_id else "[") + json.dumps(list(near(own)))[1:-1])
            boxes += own
        file.write("]")
    write_coco(folder, [f"{number}.jpg" for number in range(images)], boxes, classes)
    return folder / "results.json"


def cost(*command: object) -> str:
    arguments = [sys.executable, "-c", METER, sys.executable, "-m", "edgedet", *map(str, command)]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.strip()


def measure(job: str, case: str, count: int, folder: Path) -> str:
    if job == "eval":
        shape = (count // 2, 7, 100, 80) if case == "sparse" else (count // 200, 1000, 1000, 1)
        results = write_results(folder, *shape)
        size = f"{shape[0]:,} images of {shape[1]:,} objects, {results.stat().st_size / 1e6:.0f} MB of results"
        return f"{size}: {cost('eval', '--predictions', results, '--data', folder / 'labels.json')}"
    write_set(folder, case, count)
    if job == "data":
        return f"{case}, {count:,} images: {cost('data', folder)}"
    (recipe := folder / "recipe.yml").write_text("steps: 2")
    flags = ["--data", folder, "--recipe", recipe, "--out", folder / ".run"]
    return f"{count:,} images: {cost('train', 'squeezedet:size=64', *flags)}"


def main() -> None:
    cases = {"data": [*PER_IMAGE, "coco"], "eval": ["sparse", "dense"], "train": ["voc"]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(cases))
    parser.add_argument("--images", type=int, default=40_000)
    arguments = parser.parse_args()
    for job in arguments.jobs:
        for case in cases[job]:
            for count in (arguments.images // 10, arguments.images):
                with tempfile.TemporaryDirectory() as name:
                    print(job, measure(job, case, count, Path(name)), flush=True)


if __name__ == "__main__":
    main()
