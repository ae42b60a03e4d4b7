"""Lays out the data that the VOC weights learnt from. Images are linked, not copied.

    python models/recipes/voc_data.py VOC2007 HELD_OUT_IDS OUT PER_CLASS COCO [COCO ...]

OUT/voc is VOC 2007 trainval, with the ids in the file HELD_OUT_IDS as its val split. OUT/coco holds the photos of the
COCO sets (in YOLO format) that show VOC's classes large, up to PER_CLASS for each class, under VOC's names.
"""

import random
import sys
from pathlib import Path

import yaml

from edgedet import catalog

VOC_NAMES = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}
CLASSES = catalog.default_spec("dualnet-300").classes
LEAST_AREA = 0.015
MOST_BOXES = 12


def write_voc(source: Path, held_out: list[str], out: Path) -> None:
    (lists := out / "ImageSets/Main").mkdir(parents=True)
    trainval = (source / "ImageSets/Main/trainval.txt").read_text().split()
    (lists / "train.txt").write_text("\n".join(sorted(set(trainval) - set(held_out))))
    (lists / "val.txt").write_text("\n".join(held_out))
    for folder, suffix in (("Annotations", "xml"), ("JPEGImages", "jpg")):
        (out / folder).mkdir()
        for name in trainval:
            (out / folder / f"{name}.{suffix}").symlink_to(source / folder / f"{name}.{suffix}")


def voc_rows(source: Path) -> dict[Path, list[tuple[int, list[str]]]]:
    """For each training photo, the VOC class and the four numbers of each box that has such a class."""
    names = yaml.safe_load((source / "data.yaml").read_text())["names"]
    names = [VOC_NAMES.get(names[place], names[place]) for place in range(len(names))]
    photos = {}
    for path in sorted((source / "labels/train").glob("*.txt")):
        rows = [(names[int(first)], box) for first, *box in map(str.split, path.read_text().splitlines())]
        image = source / "images/train" / f"{path.stem}.jpg"
        photos[image] = [(CLASSES.index(name), box) for name, box in rows if name in CLASSES]
    return photos


def write_coco(sources: list[Path], per_class: int, out: Path) -> None:
    """Photos of the earlier sources are taken first."""
    for folder in ("images", "labels"):
        (out / folder / "train").mkdir(parents=True)
    (out / "data.yaml").write_text(yaml.safe_dump({"train": "images/train", "names": list(CLASSES)}))
    taken = [0] * len(CLASSES)
    for source in sources:
        photos = list(voc_rows(source).items())
        random.Random(0).shuffle(photos)
        for image, rows in photos:
            large = {place for place, box in rows if float(box[2]) * float(box[3]) >= LEAST_AREA}
            rarest = min(large, key=taken.__getitem__, default=None)
            if rarest is None or taken[rarest] >= per_class or len(rows) > MOST_BOXES:
                continue
            taken[rarest] += 1
            stem = f"{source.name}-{image.stem}"
            (out / f"images/train/{stem}.jpg").symlink_to(image)
            (out / f"labels/train/{stem}.txt").write_text("".join(f"{place} {' '.join(box)}\n" for place, box in rows))


if __name__ == "__main__":
    count = int(sys.argv.pop(4))
    voc, ids, folder, *coco = (Path(argument).resolve() for argument in sys.argv[1:])
    write_voc(voc, ids.read_text().split(), folder / "voc")
    write_coco(coco, count, folder / "coco")
