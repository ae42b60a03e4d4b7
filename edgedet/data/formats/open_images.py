"""Open Images' CSV of boxes: an image id, a class id such as /m/01g317, and corners as fractions of the image."""

import re
from functools import partial
from pathlib import Path

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats.labels import Labels, NoBoxError
from edgedet.data.formats.shapes import in_pixels
from edgedet.data.formats.tables import CORNERS, Row, Table, cell_number, has_box, rows_of
from edgedet.data.text import class_name, is_true, read_text

_TABLE = Table(
    ("imageid", "labelname", *CORNERS),
    ("classname", "displayname", "isgroupof", "confidence"),
    {},
)
_NAMES_FILE = re.compile(r"class-descriptions.*\.csv|^classes\.csv", re.IGNORECASE)
_CLASS_ID = re.compile(r"/[mg]/")

claim = _TABLE.claim


def read(labels: Labels, files: list[Path]) -> None:
    names = _class_names(labels)
    for file in files:
        with labels.reading(file):
            for name, rows in _TABLE.rows_by_image(labels, file).items():
                image, boxes = labels.image(file, name), [each for each in rows if has_box(each[1], "labelname")]
                labels.add(file, name, image, boxes, partial(_box, size_wh=image.size_wh, names=names), unit="line")
    for label in sorted({label for sample in labels.samples for label in sample.labels if _CLASS_ID.match(label)}):
        labels.report(labels.tree.path, "no class-descriptions.csv names a class, so it keeps its id", label)
    if not labels.tree.images:
        cause = "the boxes are fractions of their images, and none was found; name their folder with --images"
        labels.report(labels.tree.path, cause, blocks=True)


def _class_names(labels: Labels) -> dict[str, str]:
    tree, names = labels.tree, dict[str, str]()
    for file in {*tree.with_suffix(".csv"), *tree.root.glob("*.csv")}:
        if _NAMES_FILE.search(file.name):
            with labels.reading(file):
                text = read_text(file)
                rows = rows_of(text, max(",;\t|", key=text.count))
                names |= {cells[0].lower(): cells[1] for _, cells in rows if cells[1:]}
    return names


def _box(row: Row, size_wh: tuple[int, int] | None, names: dict[str, str]) -> LabelledBox:
    if row.get("confidence") and not cell_number(row, "confidence"):
        raise NoBoxError("a row has Confidence 0, which says that the object is absent")
    class_id = row.get("labelname", "")
    name = row.get("classname") or row.get("displayname") or names.get(class_id.lower(), class_id)
    xyxy = in_pixels([cell_number(row, column) for column in CORNERS], size_wh)
    return LabelledBox(class_name(name), xyxy, crowd=is_true(row.get("isgroupof")))
