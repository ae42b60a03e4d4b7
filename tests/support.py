"""Small data sets and models that tests build for themselves."""

import json
import os
from dataclasses import dataclass
from xml.sax.saxutils import escape

import cv2
import numpy as np
import pytest

from edgedet import catalog

SHIPPED = "dualnet-300-voc"
PHOTOS = {path.stem: path for path in catalog.sample_photos()}
COLOURS = {"red": (40, 40, 230), "green": (60, 200, 60)}


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        return self.status != 0 and "Traceback" not in self.err and all(str(word) in self.err for word in words)


def voc_xml(objects, extra=""):
    """`objects` holds (name, xmin, ymin, xmax, ymax), and perhaps a difficult flag."""
    rows = [
        f"<object><name>{escape(name)}</name><difficult>{int(any(flags))}</difficult><bndbox><xmin>{left}</xmin>"
        f"<ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for name, left, top, right, bottom, *flags in objects
    ]
    return f"<annotation>{extra}{''.join(rows)}</annotation>"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def blank(width=100, height=80):
    return np.full((height, width, 3), 128, np.uint8)


def write_squares(root, splits=(("train", 8), ("val", 3), ("test", 2)), seed=0):
    """A VOC folder of red and green squares on noise."""
    rng = np.random.default_rng(seed)
    for split, count in splits:
        names = [f"{split}-{seed}-{index}" for index in range(count)]
        write(root / "ImageSets/Main" / f"{split}.txt", "\n".join(names))
        for name in names:
            image, objects = rng.integers(90, 160, (96, 128, 3), np.uint8), []
            for half, label in enumerate(rng.permutation(list(COLOURS))):
                left, top, side = half * 64 + rng.integers(2, 16), rng.integers(2, 46), rng.integers(30, 46)
                image[top : top + side, left : left + side] = COLOURS[label]
                objects.append((label, left + 1, top + 1, left + side, top + side))
            write(root / "JPEGImages" / f"{name}.jpg", image)
            write(root / "Annotations" / f"{name}.xml", voc_xml(objects))
    return root


def small_spec(architecture="mobilenetv2-ssd-300", **changes):
    return catalog.default_spec(architecture).replace(**{"input_wh": (96, 96), "classes": tuple(COLOURS), **changes})


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("EDGEDET_REQUIRE_TOOLS") else pytest.skip)(reason)


def assert_same_boxes(actual, expected, pixels=0.1):
    assert actual.labels == expected.labels != []
    np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=pixels)
