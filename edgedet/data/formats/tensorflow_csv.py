"""The CSV of TensorFlow's object detection tutorials and of Roboflow: an image, a class and corners in pixels."""

from pathlib import Path

from edgedet.data.dataset import LabelledBox, split_key
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.tables import CORNERS, Row, Table, cell_number, has_box
from edgedet.data.text import class_name, is_true

_TABLE = Table(
    ("filename", "class", *CORNERS),
    ("width", "height", "difficult", "split"),
    dict.fromkeys(("file", "image", "imagename", "imagepath", "path"), "filename")
    | dict.fromkeys(("label", "classname"), "class"),
)

claim = _TABLE.claim


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            for name, rows in _TABLE.rows_by_image(labels, file).items():
                first = rows[0][1]
                image = labels.image(file, name, stated_wh=(first.get("width"), first.get("height")))
                boxes = [(line, row) for line, row in rows if has_box(row, "class")]
                sample = labels.add(file, name, image, boxes, _box, unit="line")
                for split in {split_key(row["split"]) for _, row in rows if row.get("split")}:
                    labels.splits[split].append(sample)


def _box(row: Row) -> LabelledBox:
    corners = [cell_number(row, name) for name in CORNERS]
    return LabelledBox(class_name(row.get("class")), corners, is_true(row.get("difficult")))
