"""Writes one set in every format, from shapes of every kind that the format has."""

import json
import math
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 200, 100


class Shape(NamedTuple):
    """Whatever its kind, the box around it is `xyxy`."""

    kind: str
    label: str
    xyxy: tuple[int, int, int, int]

    @property
    def centre(self):
        left, top, right, bottom = self.xyxy
        return (left + right) / 2, (top + bottom) / 2

    @property
    def sides(self):
        left, top, right, bottom = self.xyxy
        return right - left, bottom - top

    @property
    def corners(self):
        left, top, right, bottom = self.xyxy
        return (right, bottom, left, top) if self.kind == "swapped" else self.xyxy

    @property
    def points(self):
        (left, top, right, bottom), (x, y) = self.xyxy, self.centre
        return [(x, top), (right, y), (x, bottom), (left, y), (x, top)]

    @property
    def mask(self):
        left, top, right, bottom = self.xyxy
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        mask[top:bottom, left] = mask[top, left:right] = 1
        return mask


def runs(values):
    edges = np.flatnonzero(np.diff(values, prepend=0))
    return np.diff([0, *edges, len(values)]).tolist()


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc(images):
    def shape(s):
        (x, y), (width, height), (left, top, right, bottom) = s.centre, s.sides, s.xyxy
        box = tags(xmin=left + 1, ymin=top + 1, xmax=right, ymax=bottom)
        return {
            "box": tags(bndbox=box),
            "swapped": tags(bndbox=tags(xmin=right, ymin=bottom, xmax=left + 1, ymax=top + 1)),
            "turned": tags(robndbox=tags(cx=x, cy=y, w=height, h=width, angle=math.pi / 2)),
            "polygon": tags(polygon=tags(x1=left + 1, y1=top + 1, x2=right, y2=top + 1, x3=right, y3=bottom)),
            "unknown": tags(blob=box),
        }[s.kind]

    return {
        f"{name}.xml": tags(annotation="\n".join(tags(object=tags(name=s.label) + shape(s)) for s in shapes))
        for name, shapes in images.items()
    }


def coco(images):
    def shape(s):
        left, top, right, bottom = s.corners
        packed = coco_mask.encode(np.asfortranarray(s.mask))
        return {
            "box": {"bbox": [left, top, right - left, bottom - top]},
            "swapped": {"bbox": [left, top, right - left, bottom - top]},
            "turned": {"bbox": [*s.centre, *s.sides[::-1], math.pi / 2]},
            "polygon": {"segmentation": [np.ravel(s.points).tolist()], "bbox": []},
            "mask": {"segmentation": {"size": [HEIGHT, WIDTH], "counts": runs(s.mask.T.ravel())}},
            "packed": {"segmentation": {"size": [HEIGHT, WIDTH], "counts": packed["counts"].decode()}},
            "point": {"keypoints": [left, top, 2]},
            "unknown": {"boxx": [left, top, *s.sides]},
        }[s.kind]

    content = {
        "images": [{"id": name, "file_name": f"{name}.png"} for name in images],
        "categories": [{"id": name, "name": name} for name in LABELS],
        "annotations": [{"image_id": n, "category_id": s.label, **shape(s)} for n in images for s in images[n]],
    }
    return {"boxes.json": json.dumps(content, indent=1)}


def cvat(images):
    def shape(s):
        (x, y), (w, h), (left, top, right, bottom) = s.centre, s.sides, s.corners
        box = f'xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"'
        faces = [
            f'x{a}{b}{n}="{u}" y{a}{b}{n}="{v}"'
            for a, v in (("t", top), ("b", bottom))
            for b, u in (("l", left), ("r", right))
            for n in "12"
        ]
        tag, values = {
            "box": ("box", box),
            "swapped": ("box", box),
            "turned": ("box", f'xtl="{x - h / 2}" ytl="{y - w / 2}" xbr="{x + h / 2}" ybr="{y + w / 2}" rotation="90"'),
            "polygon": ("polygon", f'points="{";".join(f"{u},{v}" for u, v in s.points)}"'),
            "ellipse": ("ellipse", f'cx="{x}" cy="{y}" rx="{h / 2}" ry="{w / 2}" rotation="270"'),
            "mask": ("mask", f'left="0" top="0" width="{WIDTH}" rle="{str(runs(s.mask.ravel()))[1:-1]}"'),
            "cuboid": ("cuboid", " ".join(faces)),
            "point": ("points", f'points="{x},{y}"'),
            "unknown": ("blob", box),
        }[s.kind]
        return f'<{tag} label="{s.label}" {values}/>'

    rows = (f'<image name="{name}.png">{"".join(map(shape, shapes))}</image>' for name, shapes in images.items())
    return {"annotations.xml": tags(annotations="\n".join(rows))}


def brush(mask):
    lengths = runs(np.repeat(mask.ravel(), 4))
    bits = f"{mask.size * 4:032b}{7:05b}" + "1111" * 4
    for place, length in enumerate(lengths):
        for part in filter(None, [2**16] * (length >> 16) + [length % 2**16]):
            bits += f"100{part - 1:016b}{255 * (place % 2):08b}"
    return np.packbits(list(map(int, bits))).tolist()


def label_studio(images):
    def results(place, s):
        (x, y), (w, h), (left, top, right, bottom) = s.centre, s.sides, s.corners
        box = {"x": left / 2, "y": top, "width": (right - left) / 2, "height": bottom - top}
        values = {
            "box": [box | {"rectanglelabels": [s.label]}],
            "swapped": [box | {"rectanglelabels": [s.label]}],
            "separate": [box, box | {"labels": [s.label]}],
            "turned": [box | {"x": right / 2, "width": h / 2, "height": w, "rotation": 90, "labels": [s.label]}],
            "polygon": [{"points": [(u / 2, v) for u, v in s.points], "polygonlabels": [s.label]}],
            "ellipse": [{"x": x / 2, "y": y, "radiusX": w / 4, "radiusY": h / 2, "ellipselabels": [s.label]}],
            "mask": [{"format": "rle", "rle": brush(s.mask), "brushlabels": [s.label]}],
            "point": [{"x": x / 2, "y": y, "width": 0.3, "keypointlabels": [s.label]}],
            "unknown": [{"blob": 1, "bloblabels": [s.label]}],
            "nameless": [box],
        }[s.kind]
        return [{"id": str(place), "value": value} for value in values]

    tasks = [
        {
            "annotations": [{"result": [r for each in enumerate(shapes) for r in results(*each)]}],
            "data": {"image": f"{name}.png"},
        }
        for name, shapes in images.items()
    ]
    return {"export.json": json.dumps(tasks, indent=1)}


def labelme(images):
    def shape(s):
        kind, points = {
            "box": ("rectangle", [s.corners[:2], s.corners[2:]]),
            "swapped": ("rectangle", [s.corners[:2], s.corners[2:]]),
            "polygon": ("polygon", s.points),
            "point": ("point", [s.centre]),
            "unknown": ("blob", s.points),
        }[s.kind]
        return {"label": s.label, "shape_type": kind, "points": points, "group_id": None}

    return {
        f"{name}.json": json.dumps({"shapes": list(map(shape, shapes)), "imagePath": f"..\\{name}.png"}, indent=1)
        for name, shapes in images.items()
    }


def createml(images):
    def shape(s):
        values = dict(zip(("x", "y", "width", "height"), (*s.centre, *s.sides), strict=True))
        return {"label": s.label, {"box": "coordinates", "unknown": "blob"}[s.kind]: values}

    entries = [{"image": f"{name}.png", "annotations": list(map(shape, shapes))} for name, shapes in images.items()]
    return {"boxes.json": json.dumps(entries, indent=1)}


def table(header, images, cells):
    rows = [header]
    for name, shapes in images.items():
        rows += [[f"{name}.png", s.label, *(["?"] if s.kind == "unknown" else cells(s))] for s in shapes] or [[name]]
    return {"boxes.csv": "".join(",".join(map(str, row)) + "\n" for row in rows)}


def tensorflow_csv(images):
    return table(["filename", "class", "xmin", "ymin", "xmax", "ymax"], images, lambda s: s.corners)


def open_images(images):
    header = ["ImageID", "LabelName", "XMin", "XMax", "YMin", "YMax"]
    return table(header, images, lambda s: (np.divide(s.corners, (WIDTH, HEIGHT) * 2))[[0, 2, 1, 3]])


def text_files(images, row):
    return {
        f"{name}.txt": "".join(" ".join(map(str, row(s))) + "\n" for s in shapes) for name, shapes in images.items()
    }


def yolo(images):
    def row(s):
        points = s.points if s.kind == "polygon" else [s.centre, s.sides]
        return [LABELS.index(s.label), *np.divide(points, (WIDTH, HEIGHT)).ravel(), *[7] * (s.kind == "unknown")]

    return text_files(images, row) | {"classes.txt": "\n".join(LABELS)}


def kitti(images):
    return text_files(images, lambda s: [s.label, 0, 0, 0, *s.corners, *[0] * (5 if s.kind == "unknown" else 7)])


def plain(images):
    def row(s):
        return [s.label, *np.add(s.xyxy, (1, 1, 0, 0)), *[7] * (s.kind == "unknown")]

    return text_files(images, row) | {"label-layout.txt": "corners"}


LABELS = ["cat", "traffic light", "café"]
WITHOUT_BOX = ("point", "unknown", "nameless")
KINDS = {
    voc: "box swapped turned polygon unknown",
    coco: "box swapped turned polygon mask packed point unknown",
    cvat: "box swapped turned polygon ellipse mask cuboid point unknown",
    label_studio: "box swapped separate turned polygon ellipse mask point unknown nameless",
    labelme: "box swapped polygon point unknown",
    createml: "box unknown",
    tensorflow_csv: "box swapped unknown",
    open_images: "box swapped unknown",
    yolo: "box polygon unknown",
    kitti: "box swapped unknown",
    plain: "box unknown",
}
